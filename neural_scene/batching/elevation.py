"""As little of `inference.decoding.decode` as a policy reads. What it saves pays for the parking."""

import numpy as np

from neural_scene.base.compiled import compiled
from neural_scene.grids.lattice import GRID
from neural_scene.grids.outputs import CHANNELS, GROUND, GROUND_OFFSET, OCCUPANCY
from neural_scene.inference.decoding import _SLAB, _STRIDE, _height, _normalise, _quantiles
from neural_scene.inference.lanes import copy_four


@compiled
def fill_elevation(
    out: np.ndarray, surfaces: np.ndarray, predictions: np.ndarray, voxel: float, quantile: float
) -> None:
    """Fill (64, 64) in metres above the grid's bottom. Unless `surfaces` is empty, it receives the
    (32, 32, 32, 4) predictions that `decode_voxels` reads."""
    chances = np.zeros((GRID, _STRIDE), np.float32)
    for i in range(GRID):
        for j in range(GRID):
            for k in range(GRID):
                number = (i * GRID + j) * GRID + k
                copy_four(chances, k * _STRIDE + 4 * j, predictions, number * CHANNELS + GROUND)
                if len(surfaces):
                    copy_four(surfaces, 4 * number, predictions, number * CHANNELS + OCCUPANCY)
        _normalise(chances)
        medians = _quantiles(chances, np.float32(0.5))
        cautious = _quantiles(chances, np.float32(quantile)) if quantile < 0.5 else medians
        for n in range(_SLAB):
            (j, part), k = divmod(n, 4), cautious[n] if cautious[n] < medians[n] - 1 else medians[n]
            height = _height(k, predictions[i, j, k, GROUND_OFFSET + part])
            out[2 * i + (part >> 1), 2 * j + (part & 1)] = min(max(height, 0.0), GRID) * voxel
