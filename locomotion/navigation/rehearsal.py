"""The skills' task at a navigator's orders: one step is a control step, and one episode a whole route."""

import numpy as np

from locomotion.courses.course import Course
from locomotion.courses.kinds import Kind
from locomotion.navigation.navigator import Navigator
from locomotion.navigation.skills import DECISION_STEPS
from locomotion.navigation.vagueness import Vagueness
from locomotion.physics.interface import STEP_SECONDS, Simulator, State
from locomotion.tasks import mirrors
from locomotion.tasks.commands import Destination, Goal
from locomotion.tasks.environment import Environment, Outcome
from locomotion.tasks.episodes import Schedule
from locomotion.tasks.observation import motion
from locomotion.tasks.settings import Task
from locomotion.tasks.sight import FaultySight

SECRETS = mirrors.scalars(2)  # after an `Environment`'s; see `Rehearsal.secrets`
_FORESIGHT = 3.0  # metres and seconds, beyond which an episode's end is nothing to a skill


class Relayed(Goal):
    """The last order on the way to a destination. Only there should the robot stand, and succeed."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self.destination = Destination(count)

    def draw(
        self, robot: int, task: Task, kind: Kind, course: Course, difficulty: float, rng: np.random.Generator
    ) -> float:
        """The robot stays where it is until the next decision."""
        yaw = self.destination.draw(robot, task, kind, course, difficulty, rng)
        self.target[robot], self.heading[robot], self.steps_left[robot] = 0, yaw, 4 / STEP_SECONDS
        return yaw

    def follow(self, state: State) -> None:
        super().follow(state)
        self.destination.follow(state)
        self.should_stand = self.destination.should_stand

    def tally(self) -> None:
        super().tally()
        self.destination.tally()

    def memories(self) -> list[np.ndarray]:
        return [self.target, self.heading, self.steps_left, *self.destination.memories()]


class Rehearsal(Environment):
    """`active` is the skill whose actions each robot awaits. The navigator sees as vaguely as a student."""

    command: Relayed

    def __init__(
        self, task: Task, simulator: Simulator, pilot: Navigator, sizes: Schedule, rng: np.random.Generator
    ) -> None:
        count = len(sizes.kinds)
        self._pilot, self.active = pilot, np.zeros(count, int)
        self._vagueness = Vagueness(count, rng)
        super().__init__(task, simulator, sizes, FaultySight(task.noise, count, rng), rng, Relayed(count))

    def reset(self, robots: np.ndarray, headings: np.ndarray | None = None) -> None:
        self.active[robots] = 0
        self._vagueness.reset(robots)
        super().reset(robots, headings)

    def observe(self) -> list[np.ndarray]:
        if self._steps % DECISION_STEPS == 0:
            view = self._vagueness.geometry(self.state, self.boxes)
            orders = self._pilot.decide(motion(self.measured()), self.state, self.command.destination, view)
            self.active = orders.give(self.command)
            self.command.follow(self.state)
        return super().observe()

    def secrets(self) -> list[np.ndarray]:
        """Also how far off the destination and its deadline are."""
        end = self.command.destination
        return [*super().secrets(), np.column_stack([end.distance, end.seconds_left]).clip(0, _FORESIGHT) / 2]

    def step(self, actions: np.ndarray) -> Outcome:
        outcome, end = super().step(actions), self.command.destination
        timed_out = (end.steps_left <= 0) & ~outcome.fell
        return outcome._replace(timed_out=timed_out, succeeded=timed_out & end.succeeded())

    def _memories(self) -> list[np.ndarray]:
        return [*super()._memories(), self.active]
