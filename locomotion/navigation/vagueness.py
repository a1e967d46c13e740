"""The geometry with errors like a student's, so that a teacher does not rely on what that misses."""

import numpy as np
from scipy.ndimage import gaussian_filter

from locomotion.navigation.geometry import CELLS, GROUND, POINTS, REACH, geometry
from locomotion.physics.interface import State

_LEAST_REACH, _SHIFT, _JITTER = 1.7, 0.05, 0.08  # metres
_WARP, _HEIGHT = 0.05, 0.13  # deviations in metres, at a level of 1; a student's success fits that level
_MOST_LEVEL, _FIELDS, _SMOOTH_CELLS = 1.4, 1024, 2.5


class Vagueness:
    """Edges are unsure and bent, the rim may be missing, and other ground than the robot's own is uneven.

    Half of each smooth error lasts for the episode.
    """

    def __init__(self, count: int, rng: np.random.Generator) -> None:
        white = rng.standard_normal((_FIELDS, CELLS, CELLS), np.float32)
        fields = gaussian_filter(white, _SMOOTH_CELLS, mode="wrap", axes=(1, 2)).reshape(_FIELDS, -1)
        self._fields, self._rng = fields[:, GROUND] / (fields.std() * 2**0.5), rng
        self._points = np.tile(POINTS, (count, 1, 1))
        self._lasting, self._levels = np.zeros((3, count), int), np.zeros((count, 1), np.float32)

    def reset(self, robots: np.ndarray) -> None:
        rng, count = self._rng, len(robots)
        reach = rng.uniform(_LEAST_REACH, REACH, (count, 1, 1))
        points = POINTS * reach / np.maximum(np.linalg.norm(POINTS, axis=1, keepdims=True), reach)
        points += rng.uniform(-_SHIFT, _SHIFT, (count, 1, 2)) + rng.uniform(-_JITTER, _JITTER, points.shape)
        self._points[robots], self._levels[robots, 0] = points, rng.uniform(0, _MOST_LEVEL, count)
        self._lasting[:, robots] = rng.integers(_FIELDS, size=(3, count))

    def geometry(self, state: State, boxes: np.ndarray) -> np.ndarray:
        passing = self._rng.integers(_FIELDS, size=self._lasting.shape)
        errors = (self._fields[self._lasting] + self._fields[passing]) * self._levels
        seen = geometry(state, boxes, self._points + _WARP * np.moveaxis(errors[:2], 0, 2))
        ground = seen[:, : len(POINTS)]
        ground += _HEIGHT * errors[2] * np.minimum(1.5 * np.abs(ground), 1)
        return seen
