"""The channels that the networks are given for each voxel.

Arrays are (32, 32, 32, channels) float32. Centroids run from -1 to 1 across their voxel.
"""

from typing import Any

import numpy as np

from neural_scene.grids.lattice import GRID, overlap

HIT = 0  # by this frame
HIT_CENTROID = 1
HEIGHT = 4  # above the base, in metres
DISTANCE = 5  # from the base, sideways
MEASURED = 6  # this and all up to FEEDBACK come from the evidence
WEIGHT = 7
CLEAR_WEIGHT = 8
CENTROID = 9
PASSES = 12
PASS_DEPTH = 13
SILENCE = 14
GUESSED_ORIGINS = 15
COLUMN_TOPS = 16  # coarse only: the highest centroid in each of a voxel's 2×2 columns
FEEDBACK = slice(20, 24)  # coarse only: the previous occupancy and centroid
PRIORS = 4  # The last channels of both grids, which weights of format 1 do not read:
GUESS = -4  # the nearest measured ground's height is in this voxel; less with distance, and 2 at a footfall
GUESS_OFFSET = -3  # that height, in voxels from the centre
ABOVE_GUESS = -2  # in metres, up to 1
TRAIL = -1  # 1 on the base's path, and falling below it
FINE_CHANNELS = 20
COARSE_CHANNELS = 28


def empty_features() -> tuple[np.ndarray, np.ndarray]:
    """Buffers for the coarse and the fine input."""
    shape = (GRID, GRID, GRID)
    return np.empty((*shape, COARSE_CHANNELS), np.float32), np.empty((*shape, FINE_CHANNELS), np.float32)


def add_feedback(coarse: Any, feedback: Any, shift: np.ndarray) -> None:
    """Copy the last output into a coarse input that has rolled by `shift`. Both are arrays, or tensors."""
    new, old = overlap(shift)
    target, source = coarse[(*new, FEEDBACK)], feedback[old]
    if isinstance(target, np.ndarray):  # NumPy is many times faster with the four channels as one value.
        target, source = target.view(np.complex128), np.asarray(source, np.float32).view(np.complex128)
    target[...] = source
