"""From the networks' raw predictions to heights, occupancies and centroids.

The loops take one slab of x at a time, laid out so that the innermost runs over many columns without a
branch. The compiler then gives each column a lane, as long as all stays in float32.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from neural_scene.base.compiled import compiled, inlined
from neural_scene.base.memory import prefetch
from neural_scene.grids.features import CENTROID as MEASURED_CENTROID
from neural_scene.grids.features import GUESS, GUESS_OFFSET, MEASURED, PASSES
from neural_scene.grids.lattice import COLUMNS, GRID
from neural_scene.grids.outputs import (
    CEILING,
    CEILING_OFFSET,
    CENTROID,
    CHANNELS,
    GROUND,
    GROUND_LOG_SCALE,
    GROUND_OFFSET,
    OCCUPANCY,
    SOLID,
)
from neural_scene.inference.lanes import copy_four
from neural_scene.terrain import voxels
from neural_scene.terrain.ground import CEILING as CEILING_HEIGHT
from neural_scene.terrain.ground import ELEVATION, OBSERVED, VARIANCE

_float: Any = np.float32
_ZERO, _HALF, _ONE = _float(0), _float(0.5), _float(1)
_CUBE, _AHEAD = (GRID, GRID, GRID), 48  # voxels by which memory is asked for early
_SLAB = 2 * COLUMNS  # columns of ground; 4 j + part is that part of the voxels at y = j
_STRIDE = _SLAB + 16  # A power of two would make a column's voxels compete for the same cache lines.
_NEGLIGIBLE = _float(8)  # a logit this far below another
_OBSERVED_WITHIN = 0.06  # metres of height between the ground and a measured centroid
_OBSERVED_BESIDE = 0.105  # from a column's centre, so that none of an observed one is 15 cm past a lip
_SURE = 0.8  # A lip of a narrow gap is measured too, but the ground there is in doubt.
_TAIL, _INSIDE = _float(0.02), _float(0.499)
_LEAST_HEADROOM = 0.05
_POWERS_OF_TWO = tuple(_float(math.log(2) ** n / math.factorial(n)) for n in range(6, -1, -1))  # Taylor's


class Decoded(NamedTuple):
    """One grid."""

    occupancy: np.ndarray  # (32, 32, 32) float32
    centroids: np.ndarray  # (32, 32, 32, 3) float64
    states: np.ndarray  # (32, 32, 32) uint8: what distances and free space need of the networks' buffers
    layers: np.ndarray  # (4, 64, 64) float32, in metres above the grid's bottom
    shares: np.ndarray  # (32, 32, 32, 2, 2) uint8, as `Ground.chances`


def decode(
    predictions: np.ndarray, inputs: np.ndarray, corner: np.ndarray, voxel: float, quantile: float
) -> Decoded:
    """In one pass, since reading the predictions and the inputs costs as much as the arithmetic.

    The elevation is a quantile of each column's distribution and never its mean, which would lie in
    mid-air between a floor and a pit.
    """
    layers, shares = np.empty((4, COLUMNS, COLUMNS), np.float32), np.empty((*_CUBE, 2, 2), np.uint8)
    out = Decoded(
        np.empty(_CUBE, np.float32), np.empty((*_CUBE, 3)), np.empty(_CUBE, np.uint8), layers, shares
    )
    _fill(out, np.ascontiguousarray(predictions, np.float32), inputs, corner, voxel, quantile)
    return out


def decode_ground(
    predictions: np.ndarray, inputs: np.ndarray, voxel: float, quantile: float
) -> tuple[np.ndarray, np.ndarray]:
    """The `layers` and `shares` of `decode`."""
    return decode(predictions, inputs, np.zeros(3), voxel, quantile)[3:]


@compiled
def _fill(
    out: Decoded,
    predictions: np.ndarray,
    inputs: np.ndarray,
    corner: np.ndarray,
    voxel: float,
    quantile: float,
) -> None:
    occupancy, centroids, states, layers, shares = out
    chances, heights = np.zeros((GRID, _STRIDE), np.float32), np.empty((GRID, _STRIDE), np.float32)
    is_measured, tails = np.empty(_SLAB, np.bool_), np.empty(_SLAB, np.float32)
    for i in range(GRID):
        for j in range(GRID):
            for k in range(GRID):
                number = (i * GRID + j) * GRID + k
                prefetch(predictions, (number + _AHEAD) * CHANNELS)
                prefetch(inputs, (number + _AHEAD) * inputs.shape[3] + MEASURED)
                prefetch(inputs, (number + _AHEAD) * inputs.shape[3] + PASSES)
                copy_four(chances, k * _STRIDE + 4 * j, predictions, number * CHANNELS + GROUND)
                copy_four(heights, k * _STRIDE + 4 * j, predictions, number * CHANNELS + GROUND_OFFSET)
                _read_voxel(
                    occupancy, centroids, predictions, (i, j, k), (corner[0], corner[1], corner[2]), voxel
                )
                states[i, j, k] = (
                    voxels.CROSSED * (inputs[i, j, k, PASSES] > 0)
                    + voxels.MEASURED * (inputs[i, j, k, MEASURED] > 0)
                    + voxels.SOLID * (predictions[i, j, k, SOLID] > 0)
                )
        _squash(occupancy[i], -_NEGLIGIBLE)
        for k in range(GRID):
            for n in range(_SLAB):
                heights[k, n] = _height(k, heights[k, n])
        _normalise(chances)
        chosen = _quantiles(chances, _HALF)
        if quantile < 0.5:
            cautious = _quantiles(chances, _float(quantile))
            for n in range(_SLAB):
                if cautious[n] < chosen[n] - 1:  # The next voxel down is the same surface.
                    chosen[n] = cautious[n]
        for n in range(_SLAB):
            j, k = n // 4, chosen[n]
            is_measured[n] = _is_measured(inputs, (i, j, k), n % 4, heights[k, n], voxel)
            tails[n] = _TAIL * (_ONE if is_measured[n] else min(inputs[i, j, k, GUESS], _ONE) ** 4)
        spreads = _spreads(chances, heights, chosen, tails)
        _fill_shares(shares[i].reshape(GRID, _SLAB), chances)
        for j in range(GRID):
            ceiling = _ceiling(predictions, i, j) * voxel
            for part in range(4):
                n, x, y = 4 * j + part, 2 * i + (part >> 1), 2 * j + (part & 1)
                k = chosen[n]
                height, log_scale = heights[k, n], min(predictions[i, j, k, GROUND_LOG_SCALE], _ONE)
                layers[ELEVATION, x, y] = min(max(height, 0.0), GRID) * voxel
                layers[VARIANCE, x, y] = (spreads[n] + 2 * math.exp(log_scale + log_scale)) * voxel**2
                near = (
                    chances[k, n] + (k > 0) * chances[k - 1, n] + (k < GRID - 1) * chances[(k + 1) % GRID, n]
                )
                layers[OBSERVED, x, y] = (near > _SURE) & is_measured[n]
                above = ceiling > layers[ELEVATION, x, y] + _LEAST_HEADROOM
                layers[CEILING_HEIGHT, x, y] = ceiling if above else np.inf


@compiled
def _normalise(logits: np.ndarray) -> None:
    """Into chances along z, in place. It runs over the padding too, which must be finite."""
    tops, totals = np.full(_SLAB, -np.inf, np.float32), np.zeros(_SLAB, np.float32)
    for k in range(GRID):
        for n in range(_SLAB):
            tops[n] = max(tops[n], logits[k, n])
    for k in range(GRID):
        for n in range(_SLAB):
            logits[k, n] -= tops[n]
    values = logits.reshape(-1)
    for n in range(len(values)):  # On its own and in one run, or it gets half the lanes.
        values[n] = _weight(values[n])
    for k in range(GRID):
        for n in range(_SLAB):
            totals[n] += logits[k, n]
    for k in range(GRID):
        for n in range(_SLAB):
            logits[k, n] /= totals[n]


@compiled
def _quantiles(chances: np.ndarray, wanted: float) -> np.ndarray:
    """The lowest voxels at which the chances add up to `wanted`; GRID - 1 where they never do."""
    reached, found = np.zeros(_SLAB, np.float32), np.zeros(_SLAB, np.int32)
    for k in range(GRID - 1):
        for n in range(_SLAB):
            reached[n] += chances[k, n]
            found[n] += reached[n] < wanted
    return found


@compiled
def _spreads(chances: np.ndarray, heights: np.ndarray, chosen: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """The variances about the chosen voxels' heights, without a share `tails` at each end.

    One chance in a hundred of a pit 2 m deep gives 20 cm of deviation. That is wrong for a measured floor,
    but right for a guess far from any, where the networks are too sure of what is usual.
    """
    middles, below, sums = (
        np.empty(_SLAB, np.float32),
        np.zeros(_SLAB, np.float32),
        np.zeros(_SLAB, np.float32),
    )
    for n in range(_SLAB):
        middles[n] = heights[chosen[n], n]
    for k in range(GRID):
        for n in range(_SLAB):
            reached, apart = below[n] + chances[k, n], heights[k, n] - middles[n]
            kept = max(min(reached, _ONE - tails[n]) - max(below[n], tails[n]), _ZERO)
            sums[n] += kept * apart * apart / (_ONE - tails[n] - tails[n])
            below[n] = reached
    return sums


@compiled
def _fill_shares(shares: np.ndarray, chances: np.ndarray) -> None:
    for k in range(GRID):
        for n in range(_SLAB):
            shares[k, n] = np.uint8(chances[k, n] * _float(255) + _HALF)


@inlined
def _exp(x: float) -> float:
    """Within a millionth. The C library's takes one value at a time."""
    power = min(max(x, _float(-80)), _float(80)) * _float(1 / math.log(2))
    exponent, result = np.int32(power + _float(127.5)), _ZERO
    for factor in _POWERS_OF_TWO:
        result = result * (power - _float(np.int32(exponent - 127))) + factor
    return result * np.int32(exponent << 23).view(np.float32)


@inlined
def _weight(logit: float) -> float:
    """`logit` is relative to the greatest."""
    weight = _exp(logit)
    return weight if logit > -_NEGLIGIBLE else _ZERO


@inlined
def _height(k: int, offset: float) -> float:
    return _float(k) + _HALF + min(max(offset, -_ONE), _ONE)


@compiled
def _ceiling(predictions: np.ndarray, i: int, j: int) -> float:
    """The median, if a ceiling is likelier than none, whose logit is 0."""
    top = predictions[i, j, 0, CEILING]
    for k in range(GRID):
        top = max(top, predictions[i, j, k, CEILING])
    if top < -math.log(GRID):  # The usual case: the weights cannot add up to 1.
        return np.inf
    top, total, reached = max(top, _ZERO), _ZERO, _ZERO
    for k in range(GRID):
        total += _weight(predictions[i, j, k, CEILING] - top)
    for k in range(GRID if total > _weight(-top) else 0):
        reached += _weight(predictions[i, j, k, CEILING] - top)
        if reached >= total / 2:
            return _height(k, predictions[i, j, k, CEILING_OFFSET])
    return np.inf


@compiled
def _is_measured(
    inputs: np.ndarray, index: tuple[int, int, int], part: int, height: float, voxel: float
) -> bool:
    """Whether a footfall or a measured centroid lies at `height` in that `part` of a voxel, or near it."""
    (i, j, k), tolerance = index, _OBSERVED_WITHIN / voxel
    footfall = k + 0.5 + inputs[i, j, k, GUESS_OFFSET]
    measured = (inputs[i, j, k, GUESS] > 1) & (abs(footfall - height) < tolerance)
    for near in range(max(k - 1, 0), min(k + 2, GRID)):
        x = inputs[i, j, near, MEASURED_CENTROID] + 0.5 - (part >> 1)
        y = inputs[i, j, near, MEASURED_CENTROID + 1] + 0.5 - (part & 1)
        z = near + 0.5 + inputs[i, j, near, MEASURED_CENTROID + 2] / 2
        is_near = (abs(z - height) < tolerance) & (x * x + y * y < (2 * _OBSERVED_BESIDE / voxel) ** 2)
        measured |= (inputs[i, j, near, MEASURED] > 0) & is_near
    return measured


def decode_voxels(predictions: np.ndarray, corner: np.ndarray, voxel: float) -> tuple[np.ndarray, np.ndarray]:
    """Occupancy (32, 32, 32) float32, and centroids (32, 32, 32, 3) float64 in the frame of `corner`."""
    occupancy, centroids = np.empty(_CUBE, np.float32), np.empty((*_CUBE, 3))
    _fill_voxels(occupancy, centroids, predictions, corner, voxel)
    return occupancy, centroids


@compiled
def _fill_voxels(
    occupancy: np.ndarray, centroids: np.ndarray, predictions: np.ndarray, corner: np.ndarray, voxel: float
) -> None:
    for i in range(GRID):
        for j in range(GRID):
            for k in range(GRID):
                _read_voxel(
                    occupancy, centroids, predictions, (i, j, k), (corner[0], corner[1], corner[2]), voxel
                )
    _squash(occupancy, -_NEGLIGIBLE)


@inlined
def _read_voxel(
    logits: np.ndarray,
    centroids: np.ndarray,
    predictions: np.ndarray,
    index: tuple[int, int, int],
    corner: tuple[float, float, float],
    voxel: float,
) -> None:
    i, j, k = index
    logits[i, j, k] = predictions[i, j, k, OCCUPANCY]
    for axis in range(3):
        offset = min(max(predictions[i, j, k, CENTROID + axis], -_INSIDE), _INSIDE)
        centroids[i, j, k, axis] = corner[axis] + (index[axis] + 0.5 + offset) * voxel


@compiled
def fill_feedback(feedback: np.ndarray, predictions: np.ndarray) -> None:
    """As `completion.feedback_from`."""
    occupancy = np.empty((GRID, GRID), np.float32)
    for i in range(GRID):
        for j in range(GRID):
            for k in range(GRID):
                prefetch(predictions, ((i * GRID + j) * GRID + k + _AHEAD) * CHANNELS)
                occupancy[j, k] = predictions[i, j, k, OCCUPANCY]
        _squash(occupancy, _float(-np.inf))
        for j in range(GRID):
            for k in range(GRID):
                chance = feedback[i, j, k, OCCUPANCY] = occupancy[j, k]
                for channel in range(CENTROID, CENTROID + 3):
                    offset = min(max(predictions[i, j, k, channel], -_HALF), _HALF)
                    feedback[i, j, k, channel] = (chance + chance) * offset


@inlined
def _squash(logits: np.ndarray, least: float) -> None:
    """Into chances, in place. Those up to `least` become 0."""
    values = logits.reshape(-1)
    for n in range(len(values)):
        chance = _ONE / (_ONE + _exp(-values[n]))
        values[n] = chance if values[n] > least else _ZERO
