"""A navigator or the scripted baseline at the controls of an environment's robots."""

import numpy as np

from locomotion.evaluation.perception import MappedSight
from locomotion.navigation.geometry import geometry
from locomotion.navigation.navigator import Agent, Navigator
from locomotion.navigation.scripted import Scripted, Waypoints
from locomotion.navigation.skills import DECISION_STEPS, Orders, Skills
from locomotion.policy import Policy
from locomotion.tasks.commands import Destination
from locomotion.tasks.environment import Environment
from locomotion.tasks.sight import Sight
from neural_scene import InputError


class Piloted:
    """Like a `Policy`, it takes an observation's parts to actions. It lasts for one episode of each robot."""

    def __init__(self, pilot: Navigator | Scripted, environment: Environment, sight: Sight) -> None:
        assert isinstance(environment.command, Destination)
        self._pilot, self._environment, self._goal = pilot, environment, environment.command
        self.skills, self._steps = Skills(pilot.skills, environment.count), 0
        self._maps: MappedSight | None = None
        if isinstance(pilot, Scripted):
            self._waypoints = Waypoints(self._goal.routes, self.skills.index)
        elif pilot.weights_id:
            if not isinstance(sight, MappedSight) or not sight.weights_id:
                raise InputError("this navigator reads neural_scene's latent; use --perception model")
            pilot.check_perception(sight.weights_id)
            self._maps = sight

    def __call__(self, parts: list[np.ndarray]) -> np.ndarray:
        if self._steps % DECISION_STEPS == 0:
            self.skills.order(self._decide(parts))
        self._steps += 1
        return self.skills.act(parts, self._environment.state)

    def _decide(self, parts: list[np.ndarray]) -> Orders:
        state, count = self._environment.state, self._environment.count
        if isinstance(self._pilot, Scripted):
            return self._waypoints(state)
        if self._maps:
            view = np.stack([self._maps.readers[robot].map.latent for robot in range(count)])
        else:
            view = geometry(state, self._environment.boxes)
        return self._pilot.decide(parts, state, self._goal, view)


def controller(agent: Agent, environment: Environment, sight: Sight) -> Policy | Piloted:
    return agent if isinstance(agent, Policy) else Piloted(agent, environment, sight)
