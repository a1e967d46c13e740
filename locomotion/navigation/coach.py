"""What a teacher imitates before PPO: the route's skills, with each obstacle met head on.

The scripted baseline turns while it approaches an obstacle, and often meets it sideways.
"""

import cmath
from collections.abc import Callable, Sequence
from itertools import takewhile

import numpy as np

from locomotion.courses.course import Waypoint
from locomotion.navigation.scripted import LEVEL, REACHED, SPEED, turn_onto
from locomotion.navigation.skills import Orders
from locomotion.physics.interface import State
from locomotion.tasks.commands import Destination

_COMMITTED = 0.45  # metres along a leg, from where it is too late to line up
_ASKEW, _ASIDE = 0.4, 0.35  # radians and metres from a leg's line, that are good enough
_TURN_SECONDS = 1.5
_LOOK_AHEAD = 0.9  # metres along a walk
_SPARE_SECONDS = {"climb_up": 3.5}  # beyond the walk; a hurried climb rams the box


def advice(destination: Destination, state: State, index: Callable[[str], int]) -> Orders:
    """Orders from where the robots are now, so that they suit robots that something else has steered."""
    level, places = state.rotation[:, 2, 2] > LEVEL, state.position[:, :2] @ [1, 1j]
    robots = (values.tolist() for values in (destination.route_left, places, state.yaw, level))
    skills, targets, headings, seconds = zip(*map(_order, destination.routes, *robots), strict=True)
    xy = np.column_stack([np.real(targets), np.imag(targets)])
    return Orders(np.array([index(skill) for skill in skills]), xy, np.array(headings), np.array(seconds))


def _order(
    route: Sequence[Waypoint], left: float, place: complex, yaw: float, level: bool
) -> tuple[str, complex, float, float]:
    line, leg = [0j, *(complex(point.x, point.y) for point in route)], len(route) - 1
    left -= REACHED if level else -REACHED
    while leg and (left := left - abs(line[leg + 1] - line[leg])) > 0:
        leg -= 1
    start, end, skill = line[leg], line[leg + 1], route[leg].skill
    if skill == "walk":
        legs = len(list(takewhile(lambda point: point.skill == skill, route[leg:])))
        target = _pursued(line[leg : leg + legs + 1], place)
        askew = turn_onto(cmath.phase(target - place), yaw) * (abs(target - place) > REACHED)
        return skill, target, yaw + askew, abs(target - place) / SPEED + 2.0
    way = cmath.phase(end - start)
    askew = turn_onto(way, yaw)
    gone = (place - start) * cmath.rect(1, -way)
    if level and gone.real < _COMMITTED and (abs(askew) > _ASKEW or abs(gone.imag) > _ASIDE):
        return skill, start + cmath.rect(0.1, way), yaw + askew, _TURN_SECONDS
    return skill, end, yaw + askew, abs(end - place) / SPEED + _SPARE_SECONDS.get(skill, 2.0)


def _pursued(line: Sequence[complex], place: complex) -> complex:
    """A target toward a little farther along the line. A learner stalls where its target jumps."""
    ends, first = np.append(0, np.abs(np.diff(line)).cumsum()), line[1] - line[0]
    gone = min(((place - line[0]) * first.conjugate()).real / (ends[1] + 1e-9), ends[1])
    way = complex(np.interp(max(gone, 0) + _LOOK_AHEAD, ends, line)) - place
    return place + way * min(max(abs(line[-1] - place) / (abs(way) + 1e-9), 1), 2)
