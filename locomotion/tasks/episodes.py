"""How episodes begin: the curriculum's choice of course, and the robot's first state."""

from typing import Protocol

import numpy as np
from scipy.spatial.transform import Rotation

from locomotion.courses.kinds import Kind
from locomotion.physics.interface import Start, State
from locomotion.robots import Robot
from locomotion.tasks.settings import Task


class Schedule(Protocol):
    kinds: list[Kind]  # of each robot's courses

    def difficulties(self, robots: np.ndarray) -> np.ndarray:
        """For these robots' next episodes."""

    def record(self, robots: np.ndarray, succeeded: np.ndarray) -> None: ...


def share_out(weights: dict[Kind, float], count: int) -> list[Kind]:
    """A kind for each robot, in proportion. Like stays with like, which lets the stepper skip more."""
    bounds = np.cumsum(list(weights.values())) / sum(weights.values())
    return [list(weights)[n] for n in np.searchsorted(bounds, (np.arange(count) + 0.5) / count)]


class Levels:
    """A `Schedule` that follows a task's `Curriculum`."""

    def __init__(self, task: Task, count: int, rng: np.random.Generator) -> None:
        self._curriculum, self._rng = task.curriculum, rng
        self.kinds = share_out(task.courses, count)
        self.lasts = np.array(
            [task.curriculum.last_of.get(kind, task.curriculum.last) for kind in self.kinds]
        )
        self.levels = np.minimum(task.curriculum.first, self.lasts)
        self._reviewing = np.zeros(count, bool)

    def difficulties(self, robots: np.ndarray) -> np.ndarray:
        chance, share = self._rng.random((2, len(robots)))
        self._reviewing[robots] = chance < self._curriculum.review
        return self.levels[robots] * np.where(self._reviewing[robots], share, 1)

    def record(self, robots: np.ndarray, succeeded: np.ndarray) -> None:
        change = np.where(succeeded, self._curriculum.up, -self._curriculum.down) * ~self._reviewing[robots]
        self.levels[robots] = np.clip(self.levels[robots] + change, 0, self.lasts[robots])

    def means(self) -> dict[Kind, float]:
        return {
            kind: float(self.levels[np.equal(self.kinds, kind)].mean()) for kind in dict.fromkeys(self.kinds)
        }


class Fixed:
    """A `Schedule` with a given kind and difficulty for each robot."""

    def __init__(self, kinds: list[Kind], difficulties: np.ndarray | float) -> None:
        self.kinds, self._difficulties = kinds, np.broadcast_to(difficulties, len(kinds))

    def difficulties(self, robots: np.ndarray) -> np.ndarray:
        return self._difficulties[robots]

    def record(self, robots: np.ndarray, succeeded: np.ndarray) -> None:
        pass


class Varied(Fixed):
    """A `Schedule` that draws each episode's difficulty from a range."""

    def __init__(self, kinds: list[Kind], span: tuple[float, float], rng: np.random.Generator) -> None:
        self.kinds, self._span, self._rng = kinds, span, rng

    def difficulties(self, robots: np.ndarray) -> np.ndarray:
        return self._rng.uniform(*self._span, len(robots))


def standing(
    task: Task, robot: Robot, boxes: np.ndarray, ground: np.ndarray, yaw: np.ndarray, rng: np.random.Generator
) -> Start:
    """Robots that stand at x = y = 0 on (N,) heights of ground, each a little differently."""
    count, zeros, dynamics = len(yaw), np.zeros_like(yaw), task.dynamics
    return Start(
        boxes=boxes,
        position=np.column_stack([zeros, zeros, ground + robot.standing_height + 0.02]),
        wxyz=np.column_stack([np.cos(yaw / 2), zeros, zeros, np.sin(yaw / 2)]),
        velocity=rng.uniform(-0.2, 0.2, (count, 3)),
        spin=rng.uniform(-0.2, 0.2, (count, 3)),
        angles=robot.rest + rng.uniform(-0.1, 0.1, (count, 12)),
        speeds=np.zeros((count, 12)),
        friction=rng.uniform(*dynamics.friction, count),
        payload=rng.uniform(-dynamics.payload, dynamics.payload, count),
        strength=rng.uniform(*dynamics.strength, count),
    )


def take_over(start: Start, rows: np.ndarray, robot: Robot, state: State, donors: np.ndarray) -> None:
    """Give these rows of a standing start the donors' motion, with their lowest foot on the ground."""
    yaw = 2 * np.arctan2(start.wxyz[rows, 3], start.wxyz[rows, 0])
    turn = Rotation.from_rotvec(np.outer(yaw - state.yaw[donors], [0, 0, 1]))
    start.wxyz[rows] = np.roll((turn * Rotation.from_matrix(state.rotation[donors])).as_quat(), 1, axis=1)
    start.velocity[rows], start.spin[rows] = (
        turn.apply(state.velocity[donors]),
        turn.apply(state.spin[donors]),
    )
    start.angles[rows], start.speeds[rows] = state.angles[donors], state.speeds[donors]
    start.position[rows, 2] += state.position[donors, 2] - state.feet[donors, :, 2].min(axis=1)
    start.position[rows, 2] += robot.foot_radius - robot.standing_height - 0.02
