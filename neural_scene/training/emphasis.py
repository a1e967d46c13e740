"""How much each column's label counts.

Weights follow from the inputs, so that they do not bias the predicted chances. The exception is meant to:
floor that looks just like a drop has no weight, since calling it floor teaches the networks to pave cliffs.
"""

import numpy as np
from scipy.ndimage import binary_opening, maximum_filter, minimum_filter

from data_gen.stream import Observation
from neural_scene.grids import features
from neural_scene.grids.lattice import GRID
from neural_scene.training.targets import CENTRES, world_to_grid

_TRUSTED_SILENCE = 0.6  # A sensor that drops more than one return in 16 never reaches it.
_RIM = 0.5  # metres that a ray may run past an edge before it is a voxel below it
_LEAST_DROP = 0.25  # metres across; stray silence pierces less, and can be told from a drop
_DOUBTED, _TABLE_HIGH = 3.0, 1.6  # Both are rare, and easily got wrong by a whole storey.
_TABLE_HEIGHTS = (-0.15, 0.6)  # metres above the base; just below it, a seat is ground
_LEAST_SUPPORT = 0.2


def column_weights(
    observation: Observation, corner: np.ndarray, inputs: np.ndarray, ground: np.ndarray, voxel: float
) -> np.ndarray:
    """(32, 32) for the grid at `corner`, whose true `ground` is that of `make_targets`."""
    support, heights = inputs[..., features.GUESS].max(-1), inputs[0, 0, :, features.HEIGHT]
    is_unseen = (support < 1) & (inputs[..., features.TRAIL].max(-1) <= 0.5)
    is_sunk = (inputs[..., features.SILENCE] > _TRUSTED_SILENCE) & (inputs[..., features.ABOVE_GUESS] < 0)
    tabletops = inputs[:, :, slice(*np.searchsorted(heights, _TABLE_HEIGHTS)), features.CLEAR_WEIGHT]
    # Far from all that was measured a label is mostly luck, and its noise drowns what can be learnt.
    weights = np.sqrt(support.clip(_LEAST_SUPPORT, 1))
    weights[tabletops.any(-1)] = _TABLE_HIGH
    weights[is_unseen & maximum_filter(is_sunk.any(-1), _with_rim(voxel))] *= _DOUBTED
    is_pierced = _pierced(is_sunk & is_unseen[..., None], ground.min(0), voxel)
    weights[is_unseen & (is_pierced | _dark(observation, corner, voxel))] = 0
    return weights.astype(np.float32)


def _with_rim(voxel: float) -> int:
    return 2 * round(_RIM / voxel) + 1


def _pierced(is_silent: np.ndarray, ground: np.ndarray, voxel: float) -> np.ndarray:
    """Ground that silent rays ran under, with its rim: were that floor, a cliff's edge would move out."""
    tops, side = np.arange(GRID) + 1, round(_LEAST_DROP / voxel)
    lowest = np.where(is_silent, tops, GRID).min(-1)
    is_wide = binary_opening(lowest < ground, np.ones((side, side)))
    return minimum_filter(np.where(is_wide, lowest, GRID), _with_rim(voxel)) < ground


def _dark(observation: Observation, corner: np.ndarray, voxel: float) -> np.ndarray:
    """Floor that is black or mirroring."""
    to_grid = world_to_grid(observation, corner)
    centres = observation.dark[:, :3] @ to_grid[:2, :3].T + to_grid[:2, 3]
    distances = np.linalg.norm(CENTRES[:, :, None] * voxel - centres, axis=-1)
    return (distances <= observation.dark[:, 3]).any(-1)
