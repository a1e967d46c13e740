"""The networks' inputs, built from the evidence. Training and inference both use this code."""

import math

import numpy as np

from neural_scene.base.compiled import compiled, inlined
from neural_scene.base.memory import prefetch
from neural_scene.grids.features import (
    ABOVE_GUESS,
    CENTROID,
    CLEAR_WEIGHT,
    COLUMN_TOPS,
    DISTANCE,
    GUESS,
    GUESS_OFFSET,
    GUESSED_ORIGINS,
    HEIGHT,
    HIT,
    HIT_CENTROID,
    MEASURED,
    PASS_DEPTH,
    PASSES,
    SILENCE,
    TRAIL,
    WEIGHT,
)
from neural_scene.grids.lattice import COARSE_INSET, FINE_INSET, FINE_VOXEL, GRID
from neural_scene.mapping.evidence import (
    KNOWN,
    MAX_PASSES,
    MAX_WEIGHT,
    STEPS,
    Evidence,
    age_of,
    centroid_of,
    index_of,
    ring_start,
)

_BODY, _LONGEST_LEGS = 0.1, 1.5  # metres above and below the base's path
_PASS_LEVELS, _POOLED_PASS_LEVELS = (
    np.sqrt(np.linspace(0, 1, most + 1, dtype=np.float32)) for most in (MAX_PASSES, 32)
)
_AHEAD = 4  # columns by which memory is asked for early


@compiled
def fill_fine(
    out: np.ndarray, evidence: Evidence, priors: np.ndarray, base: np.ndarray, frame: int, guessed: float
) -> None:
    """`priors` are (4, 64, 64): the layers of `guess_ground`, then those of `draw_path`.

    `base` is the robot's position in window coordinates. Each column is finished while it is in the cache.
    """
    cells, surfaces, start = evidence.cells, evidence.surfaces, ring_start(evidence)
    inset, lift = COARSE_INSET + 2 * FINE_INSET, 2 * FINE_INSET
    for i in range(GRID):
        for j in range(GRID):
            distance = _metres(i + inset + 0.5 - base[0], j + inset + 0.5 - base[1])
            _clear_column(out, i, j)
            for k in range(GRID):
                index = index_of(start, i + inset, j + inset, k + lift)
                cell = cells[index]
                out[i, j, k, HEIGHT] = (k + lift + 0.5 - base[2]) * FINE_VOXEL
                out[i, j, k, DISTANCE] = distance
                out[i, j, k, GUESSED_ORIGINS] = guessed
                out[i, j, k, PASSES] = _PASS_LEVELS[cell.passes]
                out[i, j, k, PASS_DEPTH] = cell.depth / 255
                out[i, j, k, SILENCE] = cell.silence / 255
                if not cell.weight:
                    continue
                surface = surfaces[index]
                out[i, j, k, MEASURED] = 1
                out[i, j, k, WEIGHT] = _weight_level(cell.weight)
                out[i, j, k, CLEAR_WEIGHT] = _weight_level(cell.clear_weight)
                out[i, j, k, HIT] = age_of(surface, frame) == 0
                for axis in range(3):
                    out[i, j, k, CENTROID + axis] = 2 * centroid_of(surface, axis) - 1
                    if age_of(surface, frame) == 0:
                        out[i, j, k, HIT_CENTROID + axis] = 2 * surface.latest[axis] / STEPS - 1
            _fill_priors(out, i, j, priors, i + lift, j + lift, lift, 1)


@compiled
def fill_coarse(
    out: np.ndarray, evidence: Evidence, priors: np.ndarray, base: np.ndarray, frame: int, guessed: float
) -> None:
    """As `fill_fine`, pooling 2×2×2 voxels of evidence."""
    cells, words, start = evidence.cells, evidence.cells.view(np.uint64), ring_start(evidence)
    for i in range(GRID):
        for j in range(GRID):
            x, y = COARSE_INSET + 2 * i, COARSE_INSET + 2 * j
            for line in range(0, 2 * GRID, 8):
                for part in range(4):
                    prefetch(cells, index_of(start, x + (part >> 1), y + _AHEAD + (part & 1), line))
            distance = _metres(x + 1 - base[0], y + 1 - base[1])
            _clear_column(out, i, j)
            for k in range(GRID):
                out[i, j, k, HEIGHT] = (2 * k + 1 - base[2]) * FINE_VOXEL
                out[i, j, k, DISTANCE] = distance
                out[i, j, k, GUESSED_ORIGINS] = guessed
                passes = depth = silence = weight = 0
                if not _is_touched(words, start, x, y, 2 * k):
                    continue
                for part in range(8):
                    cell = cells[index_of(start, x + (part >> 2), y + (part >> 1 & 1), 2 * k + (part & 1))]
                    passes += min(cell.passes, 4)
                    depth = max(depth, (cell.depth + 255 * (1 - (part & 1))) * (cell.passes > 0))
                    silence = max(silence, cell.silence)
                    weight += cell.weight
                out[i, j, k, PASSES] = _POOLED_PASS_LEVELS[passes]
                out[i, j, k, PASS_DEPTH] = depth / 510
                out[i, j, k, SILENCE] = silence / 255
                if weight:
                    _pool_surfaces(out[i, j, k], evidence, x, y, 2 * k, frame)
            u, v = 2 * i, 2 * j
            for part in range(1, 4):  # The best supported of four fine columns stands for a coarse one.
                if priors[0, 2 * i + (part >> 1), 2 * j + (part & 1)] > priors[0, u, v]:
                    u, v = 2 * i + (part >> 1), 2 * j + (part & 1)
            _fill_priors(out, i, j, priors, u, v, 0, 2)


@inlined
def _metres(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y) * FINE_VOXEL  # `hypot` takes ten times as long.


@inlined
def _clear_column(out: np.ndarray, i: int, j: int) -> None:
    column = out[i, j].reshape(-1)
    for n in range(len(column)):
        column[n] = 0


@inlined
def _is_touched(words: np.ndarray, start: tuple[int, int, int], x: int, y: int, z: int) -> bool:
    """Whether any cell of a coarse voxel holds anything. Its two layers never straddle the ring's end."""
    bits, one = np.uint64(0), np.uint64(1)
    for part in range(4):
        index = index_of(start, x + (part >> 1), y + (part & 1), z)
        bits |= words[index] | words[index + one]
    return bool(bits & KNOWN)


@inlined
def _fill_priors(
    out: np.ndarray, i: int, j: int, priors: np.ndarray, u: int, v: int, bottom: int, size: int
) -> None:
    """The last channels of column (i, j), from that at (u, v). `bottom` and `size` are in fine voxels."""
    support, guess, passed, path = priors[0, u, v], priors[1, u, v], priors[2, u, v], priors[3, u, v]
    for k in range(GRID):
        z = bottom + (k + 0.5) * size
        if support:
            offset = (guess - z) / size
            out[i, j, k, ABOVE_GUESS] = min(max((z - guess) * FINE_VOXEL, -1.0), 1.0)
            if abs(offset) < 1:
                out[i, j, k, GUESS], out[i, j, k, GUESS_OFFSET] = (
                    support * min(2 - 2 * abs(offset), 1.0),
                    offset,
                )
        below = (path - z) * FINE_VOXEL
        if -_BODY < below < _LONGEST_LEGS:
            out[i, j, k, TRAIL] = passed * (1 - below / _LONGEST_LEGS)


@inlined
def _pool_surfaces(out: np.ndarray, evidence: Evidence, x: int, y: int, z: int, frame: int) -> None:
    cells, surfaces, start = evidence.cells, evidence.surfaces, ring_start(evidence)
    weight = clear_weight = count = 0
    for part in range(8):
        corner = (part >> 2, part >> 1 & 1, part & 1)
        index = index_of(start, x + corner[0], y + corner[1], z + corner[2])
        cell, surface = cells[index], surfaces[index]
        prefetch(surfaces, index_of(start, x + corner[0], y + corner[1] + _AHEAD, z + corner[2]))
        if not cell.weight:
            continue
        weight, clear_weight = weight + cell.weight, clear_weight + cell.clear_weight
        count += age_of(surface, frame) == 0
        out[COLUMN_TOPS + (part >> 1)] = 0.5 + (corner[2] + centroid_of(surface, 2)) / 2
        for axis in range(3):
            out[CENTROID + axis] += cell.weight * (corner[axis] + centroid_of(surface, axis) - 1)
            if age_of(surface, frame) == 0:
                out[HIT_CENTROID + axis] += corner[axis] + surface.latest[axis] / STEPS - 1
    out[MEASURED], out[HIT] = 1, count > 0
    out[WEIGHT], out[CLEAR_WEIGHT] = _weight_level(weight / 4), _weight_level(clear_weight / 4)
    for axis in range(3):
        out[CENTROID + axis] /= weight
        out[HIT_CENTROID + axis] /= max(count, 1)


@inlined
def _weight_level(weight: float) -> float:
    return 1.5 * math.sqrt(weight / MAX_WEIGHT)
