"""What a teacher sees: the heights of the ground and of the ceilings around it."""

import numpy as np

from locomotion.courses.boxes import ground_and_ceiling
from locomotion.physics.interface import State
from locomotion.tasks import mirrors

# The latent reaches no farther and sees no finer, so a student can know what its teacher knows.
_CELLS, _REACH = 31, 1.94
_GRID = (np.mgrid[:_CELLS, :_CELLS].reshape(2, -1).T - _CELLS // 2) * 0.125
GROUND = np.hypot(*_GRID.T) < _REACH
CEILING = GROUND & (_GRID % 0.25 == 0).all(axis=1)
GEOMETRY = mirrors.joined(*(mirrors.grid(_CELLS, _CELLS).only(kept) for kept in (GROUND, CEILING)))
POINTS = _GRID[GROUND].astype(np.float32)
_LEAST_REACH, _SHIFT, _JITTER = 1.7, 0.05, 0.08


def geometry(state: State, boxes: np.ndarray, points: np.ndarray = POINTS) -> np.ndarray:
    """`GEOMETRY`, seen from just above the feet, so that a table is no box. `points` may be (N, K, 2)."""
    along, across = points[..., 0], points[..., 1]
    cos, sin = np.cos(state.yaw)[:, None], np.sin(state.yaw)[:, None]
    x = state.position[:, :1] + cos * along - sin * across
    y = state.position[:, 1:2] + sin * along + cos * across
    level = np.nan_to_num(state.feet[:, :, 2].min(axis=1))
    ground, ceiling = ground_and_ceiling(boxes, x, y, level + 0.15) - level[:, None]
    return np.hstack([ground.clip(-1.5, 1.5), 2 * (1 - ceiling[:, CEILING[GROUND]].clip(0, 1))])


def vague_points(count: int, rng: np.random.Generator) -> np.ndarray:
    """(N, K, 2) for `POINTS`, as a student sees: with unsure edges, and sometimes without the rim."""
    reach = rng.uniform(_LEAST_REACH, _REACH, (count, 1, 1))
    points = POINTS * reach / np.maximum(np.linalg.norm(POINTS, axis=1, keepdims=True), reach)
    return points + rng.uniform(-_SHIFT, _SHIFT, (count, 1, 2)) + rng.uniform(-_JITTER, _JITTER, points.shape)
