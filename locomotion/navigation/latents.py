"""The latents of many robots in training, from noisy sensors through a `SceneBatch`."""

import numpy as np
from scipy.spatial.transform import Rotation

from locomotion.evaluation.sensors import Sensors
from locomotion.navigation.environment import Navigation
from locomotion.navigation.skills import DECISION_STEPS
from locomotion.tasks.observation import own_axes
from neural_scene import SceneBatch

_AGE = 0.03, 0.12  # seconds from a cloud to the decision that reads its map


class Latents:
    """Each map gets one cloud a decision, which is half of what it gets in `evaluate`."""

    def __init__(self, count: int, device: str, rng: np.random.Generator) -> None:
        self._batch, self._rng = SceneBatch(count, device=device), rng
        self.weights_id = self._batch.weights_id
        self._sensors: dict[int, Sensors] = {}
        self._episodes = np.zeros(count, int)

    def update(self, environment: Navigation) -> None:
        """Call it once a decision."""
        begun = np.flatnonzero(environment.episodes != self._episodes)
        self._episodes = environment.episodes.copy()
        self._batch.reset(begun)
        for robot, rng in zip(begun.tolist(), self._rng.spawn(len(begun)), strict=True):
            boxes = environment.boxes[robot].copy()
            self._sensors[robot] = Sensors(boxes, environment.robot, rng, pose_steps=DECISION_STEPS)
        state, robots = environment.state, sorted(self._sensors.items())
        poses = np.stack([sensors.pose(state, robot) for robot, sensors in robots])
        points, origins = zip(*(sensors.cloud(state, robot) for robot, sensors in robots), strict=True)
        feet = tuple(sensors.feet(state, robot) for robot, sensors in robots)
        self._batch.update(_padded(points), poses, _padded(origins), feet=_padded(feet))
        self._poses, self._state = poses, state

    def look(self, moves: np.ndarray | None = None) -> np.ndarray:
        """(N, 512), from the bases or from (N, 4, 4) `moves` of them. Each is a little late, as in use."""
        state, late = self._state, np.tile(np.eye(4), (len(self._poses), 1, 1))
        ages = self._rng.uniform(*_AGE, (len(late), 1))
        late[:, :3, 3] = -ages * own_axes(state, state.velocity)
        late[:, :3, :3] = Rotation.from_rotvec(-ages * own_axes(state, state.spin)).as_matrix()
        poses = self._poses @ (late if moves is None else late @ moves)
        return self._batch.latent_at(poses).flatten(1).cpu().numpy()


def _padded(clouds: tuple[np.ndarray, ...]) -> np.ndarray:
    padded = np.full((len(clouds), max(1, *map(len, clouds)), 3), np.nan, np.float32)
    for row, cloud in zip(padded, clouds, strict=True):
        row[: len(cloud)] = cloud
    return padded
