"""Measurement beats the prior: what was measured again and again is in the map, whatever the networks say."""

import math

import numpy as np

from neural_scene.mapping import features
from neural_scene.mapping.compiled import compiled, inlined
from neural_scene.mapping.lattice import GRID
from neural_scene.networks import outputs

# In the inputs' units: three close looks out of the legs' reach, and not mostly seen through.
_WELL_MEASURED, _MOSTLY_PASSED = 0.9, 0.75
_LOGIT = math.log(9)  # nine to one


@compiled
def keep_measured(predictions: np.ndarray, inputs: np.ndarray) -> None:
    """Correct one grid's predictions in place."""
    for i in range(GRID):
        for j in range(GRID):
            for k in range(GRID):
                if inputs[i, j, k, features.CLEAR_WEIGHT] < _WELL_MEASURED:
                    continue
                if inputs[i, j, k, features.PASSES] < _MOSTLY_PASSED:
                    _keep_surface(predictions[i, j, k], inputs[i, j, k])
                    if _is_top_in_view(inputs, i, j, k):
                        _raise_ground(predictions[i, j], k, inputs[i, j, k, features.CENTROID + 2] / 2)


@inlined
def _keep_surface(predicted: np.ndarray, given: np.ndarray) -> None:
    if predicted[outputs.OCCUPANCY] < 0:
        predicted[outputs.OCCUPANCY] = _LOGIT
        for axis in range(3):
            predicted[outputs.CENTROID + axis] = given[features.CENTROID + axis] / 2


@inlined
def _is_top_in_view(inputs: np.ndarray, i: int, j: int, k: int) -> bool:
    """Whether this frame sees the voxel within a level surface below the base, away from its edges."""
    if not (0 < i < GRID - 1 and 0 < j < GRID - 1 and k < GRID - 1):
        return False
    around = (
        inputs[i - 1, j, k, features.MEASURED]
        + inputs[i + 1, j, k, features.MEASURED]
        + inputs[i, j - 1, k, features.MEASURED]
        + inputs[i, j + 1, k, features.MEASURED]
    )
    is_open = inputs[i, j, k + 1, features.MEASURED] == 0
    return (
        around == 4 and is_open and inputs[i, j, k, features.HIT] > 0 and inputs[i, j, k, features.HEIGHT] < 0
    )


@inlined
def _raise_ground(column: np.ndarray, k: int, offset: float) -> None:
    """The ground cannot be under such a surface, though the memory of an obstacle's absence says so."""
    for part in range(4):
        logits = column[:, outputs.GROUND + part]
        best = logits.argmax()
        if best < k - 1:
            logits[k] = logits[best] + _LOGIT
            column[k, outputs.GROUND_OFFSET + part] = offset
