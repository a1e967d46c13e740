"""Voxelising: one compiled pass over the points, then one update for each voxel that was hit."""

import math

import numpy as np

from neural_scene.base.compiled import compiled, inlined
from neural_scene.base.memory import prefetch
from neural_scene.mapping.cloud import (
    Cloud,
    in_body,
    in_leg_reach,
    is_return,
    origin_of,
    point_of,
    sensor_of,
)
from neural_scene.mapping.directions import direction_bin
from neural_scene.mapping.evidence import (
    FRAME_WEIGHT,
    MAX_WEIGHT,
    STEPS,
    SURE_LOOKS,
    Evidence,
    in_window,
    index_of,
    note_written,
    ring_start,
    touch_mark,
)
from neural_scene.mapping.forgetting import fade

_FULL_WEIGHT_RANGE = 1.4  # metres; beyond it, weight falls as depth noise grows
_CHUNK = 256  # points that are placed together, several at a time
_AHEAD = 16  # hits by which memory is asked for early
_POINT, _COUNT = 3, 4  # columns of the hits, after x, y and z
_NO_RETURN, _BEYOND = -2, -1  # in place of a voxel's index


@compiled
def voxelise(
    evidence: Evidence,
    cloud: Cloud,
    to_window: np.ndarray,
    body_boxes: np.ndarray,
    frame: int,
    returned: np.ndarray,
    distant: np.ndarray,
) -> np.ndarray:
    """Average the points of each voxel. Returns the hits, (H, 5): x, y, z, a point's index, their count.

    `returned` and `distant`, (sensors, bins), receive the index of a point in each direction that has
    any, and of one that lies beyond the window.
    """
    most, count, mark = min(len(cloud.points), len(evidence.cells)), 0, touch_mark(frame)
    hits, sums = np.empty((most + 1, 5), np.int32), np.empty((most, 3), np.float32)
    # These name each other where a voxel was hit, so neither has to be cleared.
    rows, voxels = np.empty(len(evidence.cells), np.uint32), np.empty(most, np.int32)
    given, places = np.empty((6, _CHUNK), np.float32), np.empty((3, _CHUNK), np.float32)
    found = np.empty((5, _CHUNK), np.int32)
    for first in range(0, len(cloud.points), _CHUNK):
        size = min(_CHUNK, len(cloud.points) - first)
        for n in range(size):
            given[0, n], given[1, n], given[2, n] = point_of(cloud, first + n)
            given[3, n], given[4, n], given[5, n] = origin_of(cloud, first + n)
        _place(found, places, given, size, to_window, ring_start(evidence))
        for n in range(size):
            prefetch(rows, found[3, n])
            prefetch(cloud.points, 3 * (first + _CHUNK + n))
        for n in range(size):
            i, voxel, direction = first + n, found[3, n], np.uint32(found[4, n])
            if voxel == _NO_RETURN:
                continue
            returned[sensor_of(cloud, i), direction] = i
            if len(body_boxes) and in_body(body_boxes, given[0, n], given[1, n], given[2, n]):
                continue
            if voxel == _BEYOND:
                distant[sensor_of(cloud, i), direction] = i
                continue
            row = rows[np.uint32(voxel)]
            if row >= count or voxels[row] != voxel:
                row = rows[np.uint32(voxel)] = np.uint32(count)
                count, voxels[row], hits[row, _COUNT] = count + 1, voxel, 0
                for axis in range(3):
                    hits[row, axis], sums[row, axis] = found[axis, n], 0
            for axis in range(3):
                sums[row, axis] += places[axis, n]
            hits[row, _COUNT] += 1
            # Another point each frame, or a standing robot would cast the same few rays for ever.
            is_chosen = _scrambled(i, mark) * hits[row, _COUNT] < 0x10000
            hits[row if is_chosen else np.uint32(most), _POINT] = i  # The spare row saves a branch.
    for row in range(count):
        prefetch(evidence.surfaces, voxels[min(row + _AHEAD, count - 1)])
        surface = evidence.surfaces[voxels[row]]
        surface.frame = frame & 0xFFFF
        for axis in range(3):
            surface.latest[axis] = min(sums[row, axis] / hits[row, _COUNT], 1.0) * STEPS + 0.5
    return hits[:count]


@compiled
def _place(
    found: np.ndarray,
    places: np.ndarray,
    given: np.ndarray,
    size: int,
    to_window: np.ndarray,
    start: tuple[int, int, int],
) -> None:
    """From columns of point and origin, find x, y, z, the voxel's index and the direction; and the place
    within that voxel. It has no branch, so that the compiler gives each point a lane."""
    a, b, c = _row(to_window, 0), _row(to_window, 1), _row(to_window, 2)
    for n in range(size):
        px, py, pz = given[0, n], given[1, n], given[2, n]
        dx, dy, dz = px - given[3, n], py - given[4, n], pz - given[5, n]
        x, y, z = _along(a, px, py, pz), _along(b, px, py, pz), _along(c, px, py, pz)
        is_inside = in_window(x, y, z)
        x, y, z = x if is_inside else 0.0, y if is_inside else 0.0, z if is_inside else 0.0
        ix, iy, iz = np.int32(x), np.int32(y), np.int32(z)
        voxel = np.int32(index_of(start, ix, iy, iz)) if is_inside else _BEYOND
        found[0, n], found[1, n], found[2, n], found[4, n] = ix, iy, iz, direction_bin(dx, dy, dz)
        found[3, n] = voxel if is_return(px, py, pz, dx, dy, dz) else _NO_RETURN
        places[0, n], places[1, n], places[2, n] = x - ix, y - iy, z - iz


@inlined
def _row(matrix: np.ndarray, row: int) -> tuple[float, float, float, float]:
    return matrix[row, 0], matrix[row, 1], matrix[row, 2], matrix[row, 3]


@inlined
def _along(row: tuple[float, float, float, float], x: float, y: float, z: float) -> float:
    return row[0] * x + row[1] * y + row[2] * z + row[3]


@inlined
def _scrambled(point: int, mark: int) -> int:
    """Sixteen bits, as if at random, but the same in every run."""
    return (point + 7919 * mark) * 2654435761 & 0xFFFF


@compiled
def add_hits(evidence: Evidence, cloud: Cloud, hits: np.ndarray, frame: int) -> None:
    """Blend this frame's centroids in. Weight is added once a frame, so density does not matter."""
    cells, surfaces, start = evidence.cells, evidence.surfaces, ring_start(evidence)
    for h in range(len(hits)):
        index = index_of(start, hits[h, 0], hits[h, 1], hits[h, 2])
        cell, surface = cells[index], surfaces[index]
        ahead = min(h + _AHEAD, len(hits) - 1)
        prefetch(cells, index_of(start, hits[ahead, 0], hits[ahead, 1], hits[ahead, 2]))
        prefetch(surfaces, index_of(start, hits[ahead, 0], hits[ahead, 1], hits[ahead, 2]))
        px, py, pz = point_of(cloud, hits[h, _POINT])
        ox, oy, oz = origin_of(cloud, hits[h, _POINT])
        range_squared = (px - ox) ** 2 + (py - oy) ** 2 + (pz - oz) ** 2
        gain = math.ceil(FRAME_WEIGHT * min(1.0, _FULL_WEIGHT_RANGE**2 / range_squared))
        if cell.weight:
            fade(cell, evidence.odometer[0])
        share = gain / (cell.weight + gain)
        for axis in range(3):
            surface.centroid[axis] = (1 - share) * surface.centroid[axis] + share * surface.latest[axis] + 0.5
        surface.looks, surface.idle = min(surface.looks + 1, SURE_LOOKS) if cell.weight else 1, 0

        # Distant looks have a lower cap, so that the first close ones outweigh them.
        cap = gain * (MAX_WEIGHT // FRAME_WEIGHT)
        cell.weight = max(cell.weight, min(cell.weight + gain, cap))
        if not in_leg_reach(px, py, pz):
            cell.clear_weight = min(cell.clear_weight + gain, cell.weight)
        cell.passes //= 2
        cell.depth = cell.depth if cell.passes else 0
        cell.silence = 0
        note_written(evidence.written, index)
        cell.touched, cell.confirmed = touch_mark(frame), evidence.odometer[0]
