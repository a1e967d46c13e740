"""What a course is. The robot starts at x = y = 0."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from locomotion.courses.boxes import Box, block

STEP, SLOPE, BOX_HEIGHT, GAP = 0.25, math.radians(40), 1.0, 1.0  # at difficulty 1
FLOOR = block((-30, 30), (-30, 30), (-2, 0))
# The skills, and the seconds that each is given for its obstacle, beyond the walk.
SKILLS = {"walk": 0.5, "climb_up": 2.0, "climb_down": 1.5, "jump": 1.0, "crouch": 1.5}


class Waypoint(NamedTuple):
    """A place where the robot can stand, and the skill that gets it there from the one before."""

    x: float
    y: float
    skill: str = "walk"


class Course(NamedTuple):
    boxes: list[Box]
    start_height: float  # of the ground under the robot
    target: tuple[float, float]
    lowest: float = -1.0  # a foot below this height has fallen off the course
    extra_seconds: float = 0.0  # that the obstacle is given, beyond the walk
    route: tuple[Waypoint, ...] = ()  # one way to the target, which is its last point; none if it is a walk
    corridor: float = math.inf  # a robot that is farther from the route has gone around the course


def opening(difficulty: float) -> float:
    """The height of a passage."""
    return 0.8 - 0.4 * difficulty


def seconds_along(route: Sequence[Waypoint], speed: float) -> float:
    """The time that a route is given: the walk, each skill's own, and a second a leg for turning."""
    line = [(0, 0), *(point[:2] for point in route)]
    return sum(map(math.dist, line, line[1:])) / speed + sum(SKILLS[point.skill] + 1 for point in route)


def beside(lines: np.ndarray, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (N, K, 2) polylines and (N, 2) places: the distance to each, and its length from there on."""
    legs = np.diff(lines, axis=1)
    lengths, offsets = np.linalg.norm(legs, axis=2), xy[:, None] - lines[:, :-1]
    shares = np.clip((offsets * legs).sum(axis=2) / np.maximum(lengths**2, 1e-9), 0, 1)
    distances = np.linalg.norm(offsets - shares[..., None] * legs, axis=2)
    left = np.cumsum(lengths[:, ::-1], axis=1)[:, ::-1] - shares * lengths
    nearest = np.arange(len(xy)), distances.argmin(axis=1)
    return distances[nearest], left[nearest]
