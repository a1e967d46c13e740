"""What a teacher sees: the heights of the ground and of the ceilings around it."""

import numpy as np

from locomotion.courses.boxes import ground_and_ceiling
from locomotion.physics.interface import State
from locomotion.tasks import mirrors

# The latent reaches no farther and sees no finer, so a student can know what its teacher knows.
CELLS, REACH = 31, 1.94
_GRID = (np.mgrid[:CELLS, :CELLS].reshape(2, -1).T - CELLS // 2) * 0.125
GROUND = np.hypot(*_GRID.T) < REACH
CEILING = GROUND & (_GRID % 0.25 == 0).all(axis=1)
GEOMETRY = mirrors.joined(*(mirrors.grid(CELLS, CELLS).only(kept) for kept in (GROUND, CEILING)))
POINTS = _GRID[GROUND].astype(np.float32)
# Metres above the feet. A table that is too low to pass under is then a box, and any ceiling can be passed.
# A student cannot read a ceiling's height finely enough to tell the two apart.
_LOOKOUT = 0.32


def geometry(state: State, boxes: np.ndarray, points: np.ndarray = POINTS) -> np.ndarray:
    """`GEOMETRY` at `points`, which may be (N, K, 2)."""
    along, across = points[..., 0], points[..., 1]
    cos, sin = np.cos(state.yaw)[:, None], np.sin(state.yaw)[:, None]
    x = state.position[:, :1] + cos * along - sin * across
    y = state.position[:, 1:2] + sin * along + cos * across
    level = np.nan_to_num(state.feet[:, :, 2].min(axis=1))
    ground, ceiling = ground_and_ceiling(boxes, x, y, level + _LOOKOUT) - level[:, None]
    return np.hstack([ground.clip(-1.5, 1.5), 2 * (1 - ceiling[:, CEILING[GROUND]].clip(0, 1))])
