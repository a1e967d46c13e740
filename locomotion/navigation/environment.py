"""The task of navigation: one step is a decision, which the real skills then carry out."""

import copy
import dataclasses

import numpy as np

from locomotion.navigation.geometry import geometry
from locomotion.navigation.navigator import orders, own_inputs
from locomotion.navigation.skills import DECISION_STEPS, Skills
from locomotion.navigation.vagueness import Vagueness
from locomotion.physics.interface import Simulator
from locomotion.tasks import mirrors
from locomotion.tasks.commands import Destination
from locomotion.tasks.environment import Environment, Outcome
from locomotion.tasks.episodes import Schedule
from locomotion.tasks.settings import Task
from locomotion.tasks.sight import FaultySight

SECRETS = mirrors.scalars(3)  # See `Navigation.secrets`.


class Navigation(Environment):
    """`sizes` gives the obstacles' difficulty, and `reaches` the share of the route at which the goal is.

    With `is_vague`, the geometry has a student's errors.
    """

    command: Destination

    def __init__(
        self,
        task: Task,
        simulator: Simulator,
        skills: Skills,
        sizes: Schedule,
        reaches: Schedule,
        rng: np.random.Generator,
        *,
        is_vague: bool,
    ) -> None:
        self.skills, self._reaches = skills, reaches
        self._vagueness = Vagueness(len(sizes.kinds), rng) if is_vague else None
        self.episodes = np.zeros(len(sizes.kinds), int)  # that each robot has begun
        super().__init__(task, simulator, sizes, FaultySight(task.noise, len(sizes.kinds), rng), rng)

    def reset(self, robots: np.ndarray, headings: np.ndarray | None = None) -> None:
        self.command.reach[robots] = self._reaches.difficulties(robots)
        self.episodes[robots] += 1
        if self._vagueness:
            self._vagueness.reset(robots)
        super().reset(robots, headings)

    def observe(self) -> list[np.ndarray]:
        """A teacher's input: the parts of `OWN`, and last the `GEOMETRY`."""
        self._parts = super().observe()
        look = self._vagueness.geometry if self._vagueness else geometry
        return [*own_inputs(self._parts, self.command), look(self.state, self.boxes)]

    def observe_from(self, moves: np.ndarray) -> list[np.ndarray]:
        """The last `observe`, had the bases been moved by (N, 4, 4) that turn only about their own z."""
        state, goal, turns = self.state, copy.copy(self.command), moves[:, :3, :3]
        position = state.position + np.einsum("nij,nj->ni", state.rotation, moves[:, :3, 3])
        state = dataclasses.replace(state, position=position, rotation=state.rotation @ turns)
        goal.follow(state)
        parts = [np.einsum("ni,nij->nj", part, turns) for part in self._parts[:3]]
        return [*own_inputs(parts, goal), geometry(state, self.boxes)]

    def secrets(self) -> list[np.ndarray]:
        """How much of the route is left, how far it is from the robot, and whether that has strayed."""
        command = self.command
        return [np.column_stack([command.route_left * 0.2, command.off_route, command.strayed])]

    def step(self, actions: np.ndarray) -> Outcome:
        """Apply (N, 5) actions: a `COMMAND`, and a skill's number. The loads are the last control step's."""
        self.skills.order(orders(actions[:, :-1], actions[:, -1], self.state))
        fell, timed_out, succeeded = np.zeros((3, self.count), bool)
        rewards: dict[str, np.ndarray] = {}
        for step in range(DECISION_STEPS):
            running = ~(fell | timed_out)
            outcome = super().step(self.skills.act(super().observe() if step else self._parts, self.state))
            for name, reward in outcome.rewards.items():
                rewards[name] = rewards.get(name, 0) + np.where(running, reward, 0)
            fell |= running & outcome.fell
            timed_out |= running & outcome.timed_out
            succeeded |= running & outcome.succeeded
        return Outcome(fell, timed_out, succeeded, outcome.loads, rewards)
