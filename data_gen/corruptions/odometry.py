"""Odometry that is noisy and late, drifts, tilts and jumps."""

import numpy as np

from data_gen.chance import chance, either_sign, log_uniform, mild, pick, unit_vectors
from data_gen.corruptions.settings import CorruptionSettings
from data_gen.geometry.shapes import rotation

_MEMORY = 20.0  # seconds over which the drift and the tilt change their direction


class Odometry:
    """Turns each true pose of a stream into the pose that the robot reports."""

    def __init__(self, settings: CorruptionSettings, rate: float, rng: np.random.Generator) -> None:
        self._rng, self._dt = rng, 1 / rate
        drifts = chance(rng, settings.odometry_share)
        self._noise = mild(rng, settings.pose_noise) * drifts
        self._drift = settings.drift * rng.random() ** 1.5 * drifts * np.array([1, 1, 1, 1 / 3])
        self._tilt = np.radians(mild(rng, settings.tilt_degrees)) * drifts
        self._delay = settings.lag_seconds * rng.uniform(0.2, 1) * chance(rng, settings.lag_share / 2)
        self._jump = settings.jump * chance(rng, settings.jumps_share)
        self._jump_chance = 1 / log_uniform(rng, 20, 80)
        self._wander = rng.normal(size=6)
        self._yaw = rng.uniform(-np.pi, np.pi) * settings.turn
        if settings.square_share and chance(rng, settings.square_share):
            self._yaw = 0.0
        self._position = rng.uniform(-1, 1, 3) * [20, 20, 2] * settings.turn
        self._last = np.zeros(3)

    def report(self, pose: np.ndarray, motion: np.ndarray) -> np.ndarray:
        """(4, 4) base to odometry, from base to world and the base's (6,) velocity in its own frame."""
        rng, fade = self._rng, self._dt / _MEMORY
        self._wander += -fade * self._wander + np.sqrt(2 * fade) * rng.normal(size=6)
        bounded = np.tanh(self._wander)
        creep = self._drift * bounded[:4] * self._dt
        self._yaw += creep[3]
        error = rotation(self._yaw, *(self._tilt * bounded[4:]))
        self._position += error @ (pose[:3, 3] - self._last) + creep[:3] + self._leap()
        self._last = pose[:3, 3]
        slip = rng.normal(0, self._noise, 6) * [1, 1, 1, 0.5, 0.5, 0.5] - self._delay * motion
        reported = np.eye(4)
        reported[:3, :3] = error @ pose[:3, :3] @ rotation(*slip[:2:-1])
        reported[:3, 3] = self._position + error @ pose[:3, :3] @ slip[:3]
        return reported

    def _leap(self) -> np.ndarray:
        rng = self._rng
        if not self._jump or not chance(rng, self._jump_chance):
            return np.zeros(3)
        direction = pick(rng, (unit_vectors(rng, 1)[0], np.array([0.0, 0.0, either_sign(rng)])))
        return direction * self._jump * rng.uniform(0.25, 1)
