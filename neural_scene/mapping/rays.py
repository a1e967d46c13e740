"""Marking the space that returning rays crossed as free.

All positions are in window coordinates, so lengths are in fine voxels.
"""

import numpy as np

from neural_scene.base.compiled import brief, compiled, inlined
from neural_scene.base.memory import prefetch
from neural_scene.grids.lattice import WINDOW_WIDTH
from neural_scene.mapping.cloud import Cloud, origin_of, point_of, transformed
from neural_scene.mapping.evidence import (
    FRAME_WEIGHT,
    MAX_PASSES,
    Evidence,
    age_of,
    centroid_of,
    in_window,
    index_of,
    note_written,
    ring_start,
    touch_mark,
)
from neural_scene.mapping.mirrors import MIRROR_DEPTH, judge_floor

_END_MARGIN, _END_MARGIN_SHARE = 1.0, 0.03  # a noisy return may lie this far behind its surface
_BELOW_CENTROID, _BESIDE_CENTROID = 0.12, 0.4  # A ray weakens a surface at least this low, at most this wide.
_WAS_FREE, _NEW_LOOKS = 2, 3  # A surface is an arrival with at least these passes, and at most these looks.
_SHADOW = 6  # voxels behind an arrival
_MOST_STEPS, _OUTSIDE = WINDOW_WIDTH, -1  # A step is a whole voxel along one axis.
_GROUP = 4  # rays

_Vector = tuple[float, float, float]


@compiled
def mark_free(
    evidence: Evidence, cloud: Cloud, to_window: np.ndarray, hits: np.ndarray, distant: np.ndarray, frame: int
) -> None:
    """Cast one ray to each voxel hit, and one in each direction with returns beyond the window."""
    mirror = judge_floor(evidence, cloud, to_window, hits, frame)
    # From the base instead of the sensor, only a ray's far half is close to its true path.
    carve_from = 0.0 if cloud.has_origins else 0.5
    ends = np.concatenate((hits[:, 3].copy(), distant.ravel()[distant.ravel() >= 0]))
    paths = np.empty((_GROUP, 2, _MOST_STEPS + 16), np.int32)
    for first in range(0, len(ends), _GROUP):
        # The paths of a few rays first, so that all their cells are on their way at once.
        for n in range(min(_GROUP, len(ends) - first)):
            ahead = 3 * ends[min(first + n + _GROUP, len(ends) - 1)]
            prefetch(cloud.points, ahead)
            prefetch(cloud.origins, ahead)
            begin, end = _ray(cloud, to_window, ends[first + n])
            _trace(evidence, paths, n, begin, end)
        for n in range(min(_GROUP, len(ends) - first)):
            begin, end = _ray(cloud, to_window, ends[first + n])
            spared_below = mirror + 2.0 if end[2] < mirror - MIRROR_DEPTH else -1.0
            _cast(evidence, paths, n, begin, end, frame, carve_from, spared_below)


@brief
def mark_shadows(
    evidence: Evidence, cloud: Cloud, to_window: np.ndarray, hits: np.ndarray, frame: int
) -> None:
    """Behind a surface that has just arrived in free space, the space may no longer be free."""
    cells, start = evidence.cells, ring_start(evidence)
    for hit in hits:
        index = index_of(start, hit[0], hit[1], hit[2])
        if cells[index].passes < _WAS_FREE or evidence.surfaces[index].looks > _NEW_LOOKS:
            continue
        begin, (x, y, z) = _ray(cloud, to_window, hit[3])
        dx, dy, dz = _steps(begin, (x, y, z))[:3]
        for _ in range(_SHADOW):
            x, y, z = x + dx, y + dy, z + dz
            if not in_window(x, y, z):
                break
            cell = cells[index_of(start, int(x), int(y), int(z))]
            if cell.touched != touch_mark(frame):
                cell.passes //= 4
                cell.depth = cell.depth if cell.passes else 0


@inlined
def _ray(cloud: Cloud, to_window: np.ndarray, i: int) -> tuple[_Vector, _Vector]:
    (ox, oy, oz), (px, py, pz) = origin_of(cloud, i), point_of(cloud, i)
    return transformed(to_window, ox, oy, oz), transformed(to_window, px, py, pz)


@inlined
def _steps(begin: _Vector, end: _Vector) -> tuple[float, float, float, float]:
    """A step of one voxel along the ray's longest axis, and how many of them reach its end."""
    dx, dy, dz = end[0] - begin[0], end[1] - begin[1], end[2] - begin[2]
    count = max(abs(dx), abs(dy), abs(dz), 1e-6)
    return dx / count, dy / count, dz / count, count


@inlined
def _trace(evidence: Evidence, paths: np.ndarray, ray: int, begin: _Vector, end: _Vector) -> None:
    """Note each step's cell, and its depth in that. `_OUTSIDE` ends the path."""
    start, (dx, dy, dz, length) = ring_start(evidence), _steps(begin, end)
    last = max(int(min(length * (1 - _END_MARGIN_SHARE) - _END_MARGIN, _MOST_STEPS)), 0)
    for n in range(last + 15 & -16):  # whole vectors
        x, y, z = begin[0] + (n + 1) * dx, begin[1] + (n + 1) * dy, begin[2] + (n + 1) * dz
        layer = np.int32(z)
        index = np.int32(index_of(start, np.int32(x), np.int32(y), layer))
        paths[ray, 0, n] = index if in_window(x, y, z) else _OUTSIDE
        paths[ray, 1, n] = np.int32((layer + 1 - z) * 255)
    for n in range(last):
        prefetch(evidence.cells, paths[ray, 0, n])
    paths[ray, 0, last] = _OUTSIDE


@inlined
def _cast(
    evidence: Evidence,
    paths: np.ndarray,
    ray: int,
    begin: _Vector,
    end: _Vector,
    frame: int,
    carve_from: float,
    spared_below: float,
) -> None:
    cells, surfaces = evidence.cells, evidence.surfaces
    odometer, mark = evidence.odometer[0], touch_mark(frame)
    dx, dy, dz, length = _steps(begin, end)
    for n in range(_MOST_STEPS):
        if paths[ray, 0, n] == _OUTSIDE:
            break
        index, step = np.uint32(paths[ray, 0, n]), n + 1
        cell = cells[index]
        cell.depth = max(cell.depth, np.uint8(paths[ray, 1, n]))
        if cell.weight and step >= carve_from * length:
            x, y, z = begin[0] + step * dx, begin[1] + step * dy, begin[2] + step * dz
            ix, iy, iz = int(x), int(y), int(z)
            surface = surfaces[index]
            spared = z < spared_below and cell.weight >= 2 * FRAME_WEIGHT
            if age_of(surface, frame) and not spared:
                cx, cy, cz = (
                    ix + centroid_of(surface, 0),
                    iy + centroid_of(surface, 1),
                    iz + centroid_of(surface, 2),
                )
                if _undercuts(cx - x, cy - y, cz - z, dx, dy, dz):
                    _weaken(cell)
        cell.passes = min(cell.passes + (cell.touched != mark), MAX_PASSES)
        cell.touched, cell.silence = mark, 0
        note_written(evidence.written, index)
        cell.confirmed = cell.confirmed if cell.weight else odometer


@inlined
def _undercuts(cx: float, cy: float, cz: float, dx: float, dy: float, dz: float) -> bool:
    """Whether a ray along d passes right below the centroid at c.

    Rays that graze a floor pass above it, and rays that just miss a pole pass beside it.
    """
    level = dx * dx + dy * dy + 1e-6
    along = (cx * dx + cy * dy) / level
    aside = (cx - along * dx) ** 2 + (cy - along * dy) ** 2
    return (aside < _BESIDE_CENTROID**2) & (along * dz < cz - _BELOW_CENTROID)


@inlined
def _weaken(cell: np.record) -> None:
    weight = max(int(cell.weight) * 2 // 3 - FRAME_WEIGHT * 3 // 4, 0)
    cell.weight = weight
    cell.clear_weight = min(cell.clear_weight, weight)
