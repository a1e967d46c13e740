"""The ways to command a robot: a pose by a deadline, a far place by a deadline, or a velocity."""

import math
from typing import TYPE_CHECKING

import numpy as np

from locomotion.courses.course import Course, Waypoint, beside, seconds_along
from locomotion.courses.kinds import Kind
from locomotion.physics.interface import STEP_SECONDS, State
from locomotion.tasks import mirrors

if TYPE_CHECKING:
    from locomotion.tasks.settings import Task

NEAR, ALIGNED = 0.25, 0.5  # metres and radians from the goal that count as there
ARRIVED = 0.4  # metres from a destination
SETTLING = 1.5  # seconds before the deadline at which the robot should arrive


def wrapped(angle: np.ndarray) -> np.ndarray:
    return (angle + np.pi) % (2 * np.pi) - np.pi


def turned(xy: np.ndarray, yaw: np.ndarray) -> np.ndarray:
    """(N, 2) vectors, each turned by its own angle."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.stack([cos * xy[:, 0] - sin * xy[:, 1], sin * xy[:, 0] + cos * xy[:, 1]], axis=1)


class Goal:
    """Be at a position and heading when the time runs out."""

    MIRRORS = mirrors.joined(mirrors.in_place((1, -1, -1), (-1, 1, -1)), mirrors.scalars(3))
    ENDS_BY_DEADLINE = True

    def __init__(self, count: int) -> None:
        self.target = np.zeros((count, 2))
        self.heading = np.zeros(count, np.float32)
        self.steps_left = np.zeros(count, int)

    def draw(
        self,
        robot: int,
        task: "Task",
        kind: Kind,
        course: Course,
        difficulty: float,
        rng: np.random.Generator,
    ) -> float:
        """Command one robot's new episode, and return the heading that it starts with."""
        slowest, fastest = task.speed
        turn = task.turn
        if kind == "flat":
            fastest, turn = max(fastest, task.flat_speed * difficulty), math.pi
        seconds = math.hypot(*course.target) / rng.uniform(slowest, fastest) + course.extra_seconds + SETTLING
        self.target[robot], self.heading[robot] = course.target, rng.uniform(-turn, turn)
        self.steps_left[robot] = round((seconds + 0.5) / STEP_SECONDS)
        return rng.uniform(-turn, turn)

    def follow(self, state: State) -> None:
        """Work out how things stand. `way` is the direction to go in, in the world."""
        yaw = state.yaw
        self.offset = turned(self.target - state.position[:, :2], -yaw)
        self.distance = np.hypot(*self.offset.T)
        self.way = (self.target - state.position[:, :2]) / np.maximum(self.distance, 0.3)[:, None]
        self.heading_error = wrapped(self.heading - yaw)
        self.seconds_left = np.maximum(self.steps_left, 0).astype(np.float32) * STEP_SECONDS
        self.pace = np.clip(self.distance / np.maximum(self.seconds_left - SETTLING - 0.5, 0.7), 0.5, 2.2)
        self.should_stand = (self.distance < NEAR) & (np.abs(self.heading_error) < ALIGNED)

    def encoded(self) -> np.ndarray:
        """(N, 6). The offset saturates, so that the last decimetres are as legible as the direction."""
        way = 2 * self.offset / (self.distance + 0.3)[:, None]
        far, late = np.minimum(self.distance, 5) * 0.4, np.minimum(self.seconds_left, 10) * 0.3
        return np.column_stack([way, self.heading_error, far, late, self.pace])

    def tally(self) -> None:
        self.steps_left -= 1

    def succeeded(self) -> np.ndarray:
        return self.should_stand

    def memories(self) -> list[np.ndarray]:
        """What changes within an episode, and does not follow from the state."""
        return [self.steps_left]


class Destination(Goal):
    """Be at a place along a course's route when the time runs out, facing any way."""

    _POINTS = 6  # of the longest route, with its start

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self.reach = np.ones(count)  # the share of a route's waypoints that the next episode covers
        self.routes: list[tuple[Waypoint, ...]] = [()] * count
        self.strayed = np.zeros(count, bool)
        self._lines, self.corridor = np.zeros((count, self._POINTS, 2)), np.zeros(count)

    def draw(
        self,
        robot: int,
        task: "Task",
        kind: Kind,
        course: Course,
        difficulty: float,
        rng: np.random.Generator,
    ) -> float:
        route = course.route or (Waypoint(*course.target),)
        self.routes[robot] = route = route[: max(math.ceil(self.reach[robot] * len(route)), 1)]
        line = self._lines[robot]
        line[1:] = self.target[robot] = route[-1][:2]
        line[1 : len(route) + 1] = [point[:2] for point in route]
        seconds = seconds_along(route, rng.uniform(*task.speed)) + course.extra_seconds + SETTLING
        self.steps_left[robot] = round(seconds / STEP_SECONDS)
        self.corridor[robot], self.strayed[robot] = course.corridor, False
        return rng.uniform(-task.turn, task.turn)

    def follow(self, state: State) -> None:
        super().follow(state)
        self.off_route, self.route_left = beside(self._lines, state.position[:, :2])
        self.strayed = self.strayed | (self.off_route > self.corridor)
        self.should_stand = (self.distance < NEAR) & ~self.strayed

    def succeeded(self) -> np.ndarray:
        return (self.distance < ARRIVED) & ~self.strayed

    def memories(self) -> list[np.ndarray]:
        return [self.steps_left, self.strayed]


class Velocity:
    """Keep a forward, sideways and turning speed."""

    MIRRORS = mirrors.in_place((1, -1, -1), (-1, 1, -1))
    ENDS_BY_DEADLINE = False
    _STEPS = 300

    def __init__(self, count: int) -> None:
        self.twist = np.zeros((count, 3), np.float32)
        self.steps_left = np.zeros(count, int)
        self._summed_error = np.zeros((count, 2), np.float32)

    def draw(
        self,
        robot: int,
        task: "Task",
        kind: Kind,
        course: Course,
        difficulty: float,
        rng: np.random.Generator,
    ) -> float:
        """Command one robot's new episode, and return a heading that takes it across the course."""
        speed = rng.uniform(*task.speed)
        direction = rng.uniform(-math.pi, math.pi) if kind == "flat" else rng.normal(0, 0.4)
        turning = rng.uniform(-1, 1) * (1 if kind == "flat" else 0.2)
        moves = kind != "flat" or rng.random() > 0.1
        self.twist[robot] = np.multiply(
            [speed * math.cos(direction), speed * math.sin(direction), turning], moves
        )
        self.steps_left[robot], self._summed_error[robot] = self._STEPS, 0
        return rng.uniform(-0.3, 0.3) - direction

    def follow(self, state: State) -> None:
        self.error = turned(state.velocity[:, :2], -state.yaw) - self.twist[:, :2]
        self.way = (
            turned(self.twist[:, :2], state.yaw) / np.maximum(np.hypot(*self.twist.T[:2]), 0.3)[:, None]
        )
        self.turning_error = state.spin[:, 2] - self.twist[:, 2]
        self.should_stand = ~self.twist.any(axis=1)

    def encoded(self) -> np.ndarray:
        return self.twist * 2

    def tally(self) -> None:
        self.steps_left -= 1
        self._summed_error += self.error

    def succeeded(self) -> np.ndarray:
        """Whether the episode's mean velocity was near the command."""
        return np.hypot(*self._summed_error.T) / self._STEPS < 0.05 + 0.25 * np.hypot(*self.twist[:, :2].T)

    def memories(self) -> list[np.ndarray]:
        return [self.steps_left, self._summed_error]


COMMANDS: dict[str, type[Goal] | type[Velocity]] = {
    "goal": Goal,
    "destination": Destination,
    "velocity": Velocity,
}
