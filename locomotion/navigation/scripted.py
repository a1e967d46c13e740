"""The parkour paper's baseline: a course's own waypoints and skills, in turn. It is told the way."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from locomotion.courses.course import SKILLS, Waypoint
from locomotion.navigation.skills import DECISION_STEPS, Orders, shared_senses
from locomotion.physics.interface import STEP_SECONDS, State
from locomotion.policy import Policy
from locomotion.tasks.commands import SETTLING
from locomotion.tasks.settings import Task
from neural_scene import InputError

REACHED = 0.3  # metres from a waypoint at which the next skill takes over
LEVEL = 0.97  # and the cosine of the base's tilt, so that no leg is still on the last obstacle
SPEED = 0.9


@dataclass(frozen=True)
class Scripted:
    """It stands where a `Navigator` would."""

    skills: dict[str, Policy]
    steps = 0

    def __post_init__(self) -> None:
        if unused := self.skills.keys() - SKILLS.keys():
            raise InputError(f"no route uses a skill {min(unused)!r}; name one of {', '.join(SKILLS)}")

    @property
    def task(self) -> Task:
        return Task(
            senses=dataclasses.replace(shared_senses(self.skills), command="destination"),
            courses={"scenario_a": 1, "scenario_b": 1, "scenario_c": 1},
            rewards={},
        )


class Waypoints:
    """Call it at each decision. `index` gives a skill's number."""

    def __init__(self, routes: Sequence[Sequence[Waypoint]], index: Callable[[str], int]) -> None:
        self._routes = [list(route) for route in routes]
        self._indices = {point.skill: index(point.skill) for route in routes for point in route}
        count = len(routes)
        self._orders = Orders(np.zeros(count, int), np.zeros((count, 2)), np.zeros(count), np.zeros(count))

    def __call__(self, state: State) -> Orders:
        orders = self._orders
        orders.seconds[:] -= DECISION_STEPS * STEP_SECONDS
        for robot, (route, place, yaw) in enumerate(
            zip(self._routes, state.position[:, :2], state.yaw, strict=True)
        ):
            level = state.rotation[robot, 2, 2] > LEVEL
            if len(route) > 1 and math.dist(place, route[0][:2]) < REACHED and level:
                del route[0]
            elif orders.seconds[robot] > 0:
                continue
            # A new leg, or another try at one whose time ran out.
            orders.skill[robot], orders.target[robot] = self._indices[route[0].skill], route[0][:2]
            orders.heading[robot], orders.seconds[robot] = _heading_and_seconds(route[0], place, yaw)
        return orders


def turn_onto(way: float, yaw: float) -> float:
    """The least turn that lines the robot up with a way. The skills go as well backward as forward."""
    return (way - yaw + math.pi / 2) % math.pi - math.pi / 2


def _heading_and_seconds(goal: Waypoint, place: np.ndarray, yaw: float) -> tuple[float, float]:
    distance, way = math.dist(place, goal[:2]), math.atan2(goal.y - place[1], goal.x - place[0])
    along = yaw + turn_onto(way, yaw)
    return along if distance > REACHED else yaw, distance / SPEED + SKILLS[goal.skill] + SETTLING
