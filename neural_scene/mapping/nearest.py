"""A first guess at the ground: the height of the nearest level surface that was measured.

Convolutions carry an exact height across unseen ground poorly, so the networks are given this one, and
learn where to believe it. All is in window coordinates, over the coarse grid's 64×64 fine columns.
"""

import math

import numpy as np

from neural_scene.base.compiled import compiled, inlined
from neural_scene.base.memory import prefetch
from neural_scene.grids.lattice import COARSE_INSET, COLUMNS, FINE_VOXEL, WINDOW_HEIGHT
from neural_scene.mapping.evidence import WEIGHT_BITS, Evidence, centroid_of, index_of, ring_start

FOOTFALL = 2.0  # the support of a column that a foot stood in; a measured one has 1, and others less
_HALF_SUPPORT = 0.4 / FINE_VOXEL  # the distance at which the support is a half
# A column's height counts if enough of those around it are level with it; fewer may be stray points.
_LEVEL, _AROUND, _LEAST_AGREEING = 0.03 / FINE_VOXEL, 2, 3
_CLEARANCE = 4  # voxels; a tread has free space this near above it, and an overhang below
_AHEAD = 6  # columns by which memory is asked for early
_THICKEST = 2  # voxels; noise spreads a floor over two, and more are a wall


@compiled
def guess_ground(out: np.ndarray, evidence: Evidence, level: float, footfalls: np.ndarray) -> None:
    """Fill (2, 64, 64) with each column's support, 0 if nothing was measured anywhere, and its height.

    `level` is the base's height, and `footfalls` are (F, 3).
    """
    words = evidence.cells.view(np.uint64)
    tops = np.full((COLUMNS + 2 * _AROUND, COLUMNS + 2 * _AROUND), -1, np.float32)
    for i in range(COLUMNS):
        for j in range(COLUMNS):
            tops[i + _AROUND, j + _AROUND] = _top(
                evidence, words, i + COARSE_INSET, j + COARSE_INSET, int(level)
            )
    _agree(out, tops)
    for n in range(len(footfalls)):
        x, y = footfalls[n, 0] - COARSE_INSET, footfalls[n, 1] - COARSE_INSET
        if 0 <= x < COLUMNS and 0 <= y < COLUMNS and 0 <= footfalls[n, 2] < WINDOW_HEIGHT:
            out[0, int(x), int(y)], out[1, int(x), int(y)] = FOOTFALL, footfalls[n, 2]
    _spread(out)


@inlined
def _top(evidence: Evidence, words: np.ndarray, x: int, y: int, level: int) -> float:
    """Of the first surface below `level` or, with none, of a tread above; -1 for a wall or none."""
    cells, start = evidence.cells, ring_start(evidence)
    for layer in range(0, WINDOW_HEIGHT, 8):
        prefetch(cells, index_of(start, x, y + _AHEAD, layer))
    z, first_above = _nearest_surfaces(words, start, x, y, level)
    if z < 0:
        z, above, below = first_above, 0, 0
        for step in range(1, _CLEARANCE + 1):
            above += cells[index_of(start, x, y, z + step)].passes
            below += cells[index_of(start, x, y, z - step)].passes
        if z == WINDOW_HEIGHT or below or not above:
            return -1.0
    while z > 0 and cells[index_of(start, x, y, z - 1)].weight:
        z -= 1
    total, weight = 0.0, 0.0
    for layer in range(z, min(z + _THICKEST + 1, WINDOW_HEIGHT)):
        index = index_of(start, x, y, layer)
        if not cells[index].weight:
            return total / weight
        prefetch(evidence.surfaces, index_of(start, x, y + _AHEAD, layer))
        total += cells[index].weight * (layer + centroid_of(evidence.surfaces[index], 2))
        weight += cells[index].weight
    return -1.0


@inlined
def _nearest_surfaces(
    words: np.ndarray, start: tuple[int, int, int], x: int, y: int, level: int
) -> tuple[int, int]:
    """The first layers with one, down from `level` or -1, and up or WINDOW_HEIGHT. It runs in lanes."""
    column, below, above = index_of((start[0], start[1], 0), x, y, 0), -1, WINDOW_HEIGHT
    for place in range(WINDOW_HEIGHT):
        z, is_surface = (
            place - start[2] & WINDOW_HEIGHT - 1,
            words[column + np.uint64(place)] & WEIGHT_BITS > 0,
        )
        below = max(below, z if is_surface & (z <= level) else -1)
        above = min(above, z if is_surface & (z > level) else WINDOW_HEIGHT)
    return below, above


@compiled
def _agree(out: np.ndarray, tops: np.ndarray) -> None:
    """Each column's support, and the mean of the `tops` around it that are level with its own."""
    out[:] = 0
    for i in range(COLUMNS):
        counts, totals, own = out[0, i], out[1, i], tops[i + _AROUND, _AROUND:]
        for u in range(2 * _AROUND + 1):
            for v in range(2 * _AROUND + 1):
                around = tops[i + u, v:]
                for j in range(COLUMNS):  # Innermost, so that the compiler gives each column a lane.
                    agrees = np.float32(abs(around[j] - own[j]) < np.float32(_LEVEL))
                    counts[j] += agrees
                    totals[j] += agrees * (around[j] - own[j])
        for j in range(COLUMNS):
            totals[j] = own[j] + totals[j] / counts[j] if own[j] >= 0 else 0
            counts[j] = (own[j] >= 0) & (counts[j] >= _LEAST_AGREEING)


@compiled
def _spread(out: np.ndarray) -> None:
    """Give each column the height of the nearest supported one, in a sweep from each of two corners."""
    far = 4 * COLUMNS
    ways = np.full((COLUMNS + 2, COLUMNS + 2, 2), far, np.int32)  # to that column, with a margin of one
    for i in range(COLUMNS):
        for j in range(COLUMNS):
            if out[0, i, j]:
                ways[i + 1, j + 1, 0] = ways[i + 1, j + 1, 1] = 0
    for first, last, step in ((1, COLUMNS + 1, 1), (COLUMNS, 0, -1)):
        for i in range(first, last, step):
            for j in range(first, last, step):
                _offer(ways, i, j, -step, 0)
                _offer(ways, i, j, 0, -step)
            for j in range(last - step, first - step, -step):
                _offer(ways, i, j, 0, step)
    for i in range(COLUMNS):
        for j in range(COLUMNS):
            u, v = ways[i + 1, j + 1, 0], ways[i + 1, j + 1, 1]
            if 0 < max(abs(u), abs(v)) < COLUMNS:
                out[0, i, j] = _HALF_SUPPORT / (_HALF_SUPPORT + math.sqrt(u * u + v * v))
                out[1, i, j] = out[1, i + u, j + v]


@inlined
def _offer(ways: np.ndarray, i: int, j: int, di: int, dj: int) -> None:
    u, v = ways[i + di, j + dj, 0] + di, ways[i + di, j + dj, 1] + dj
    if u * u + v * v < ways[i, j, 0] ** 2 + ways[i, j, 1] ** 2:
        ways[i, j, 0], ways[i, j, 1] = u, v
