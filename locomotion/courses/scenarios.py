"""Courses for navigation, after the parkour paper's figures 5 and 6. Each comes with a route."""

import math
from collections.abc import Sequence

import numpy as np

from locomotion.courses.boxes import MAX_BOXES, Box, block, ground_and_ceiling, padded
from locomotion.courses.course import (
    BOX_HEIGHT,
    FLOOR,
    GAP,
    SKILLS,
    Course,
    Waypoint,
    beside,
    opening,
    seconds_along,
)

_SIDE = 2.2  # of a platform
_RISE, _TREAD, _MOST_STEPS = 0.17, 0.33, 8
_HIGHEST_CLIMB, _LOWEST_CROUCH = 0.83, 0.38  # beyond which a route takes the other way
_LOOKOUT = 1.2  # metres before a box, from where its height and its steps are in the map
_STRAYS = 3
_AHEAD, _LEFT = np.array([1.0, 0.0]), np.array([0.0, 1.0])
_HANDOVER = 0.4  # metres along each axis from a waypoint, within which a leg begins
_STANCE = 0.65 * np.exp(1j * np.linspace(0, 2 * np.pi, 32))[None]  # a circle around a standing robot's feet


def arrangement(difficulty: float, rng: np.random.Generator) -> Course:
    """A: onto a box or down from it, directly or by steps to a second box, which may be across a gap."""
    height = BOX_HEIGHT * difficulty * rng.uniform(0.5, 1.25)
    gap = GAP * difficulty * rng.uniform(0.5, 1) * (rng.random() < 0.7)
    return _with_strays(_two_ways(height, gap, rng, up=rng.random() < 0.5), rng)


def winding_line(difficulty: float, rng: np.random.Generator) -> Course:
    """B: five raised platforms, with a gap, a climb up, a climb down and a table between them."""
    links = rng.permutation(["jump", "climb_up", "climb_down", "crouch"]).tolist()
    ways, turn = [_AHEAD], 0
    for _ in links[1:]:
        # Two like turns in a row would bring the line back beside itself, and open a short cut.
        turn = (-turn or rng.choice([-1, 1])) * (rng.random() < 0.8)
        ways.append(turn * ways[-1][::-1] * (-1, 1) if turn else ways[-1])
    height = 0.6 + BOX_HEIGHT * difficulty * (links.index("climb_down") < links.index("climb_up"))
    course = _line(links, ways, height, difficulty, opening(difficulty), rng)
    return _with_strays(course._replace(lowest=0.1), rng)


def straight_line(difficulty: float, rng: np.random.Generator) -> Course:
    """C: two boxes with a gap, and a table that may be too low to pass under. Going around is no success."""
    boxes = ["climb_up", "jump", "climb_down"]
    links = [*boxes, "crouch"] if rng.random() < 0.5 else ["crouch", *boxes]
    room = min(0.25, opening(difficulty)) if rng.random() < 0.25 else opening(difficulty)
    return _with_strays(_line(links, [_AHEAD] * 4, 0.0, difficulty, room, rng), rng)


def box_or_steps(difficulty: float, rng: np.random.Generator) -> Course:
    """A box with the target on it, and a longer way by steps."""
    return _two_ways(BOX_HEIGHT * difficulty, 0.0, rng, up=True)


def under_or_over(difficulty: float, rng: np.random.Generator) -> Course:
    """A table across the way."""
    return _line(["crouch"], [_AHEAD], 0.0, difficulty, opening(difficulty), rng)


def leg(difficulty: float, rng: np.random.Generator, *, skill: str) -> Course:
    """From near one waypoint of a scenario to the next, which this skill reaches.

    A skill that knows only its own obstacle falls where it also sees a cliff, or the next obstacle.
    """
    scenarios = [arrangement, winding_line, winding_line, straight_line]
    if skill == "climb_down":
        scenarios += [_low_table, _low_table]
    if skill == "walk":
        scenarios = [arrangement]
    if skill == "crouch":  # The routes lead over any lower table.
        difficulty = min(difficulty, 1.0)
    while True:
        course = scenarios[rng.integers(len(scenarios))](difficulty, rng)
        if not (legs := [n for n, point in enumerate(course.route) if point.skill == skill]):
            continue
        before, goal = (Waypoint(0, 0), *course.route)[(n := rng.choice(legs)) : n + 2]
        x, y = (before[:2] + rng.uniform(-_HANDOVER, _HANDOVER, 2)).tolist()
        boxes: list[Box] = [((at[0] - x, at[1] - y, at[2]), half, turn) for at, half, turn in course.boxes]
        ground = ground_and_ceiling(padded(boxes)[None], _STANCE.real, _STANCE.imag, np.array([np.inf]))[0]
        if np.ptp(ground) < 1e-3:
            return Course(boxes, float(ground.max()), (goal.x - x, goal.y - y), course.lowest, SKILLS[skill])


def _low_table(difficulty: float, rng: np.random.Generator) -> Course:
    """Rare in the scenarios. A skill that knows only boxes leans on their sides, which a table lacks."""
    return under_or_over(rng.uniform(1.2, 1.5), rng)


def _line(
    links: Sequence[str],
    ways: Sequence[np.ndarray],
    start_height: float,
    difficulty: float,
    room: float,
    rng: np.random.Generator,
) -> Course:
    """Platforms, each reached along a way by a skill. A table has `room` under it."""
    centre, height, route = np.zeros(2), start_height, []
    boxes = [FLOOR, *_platform(centre, height)]
    for link, way in zip(links, ways, strict=True):
        space = GAP * difficulty * (link == "jump")
        height += BOX_HEIGHT * difficulty * ((link == "climb_up") - (link == "climb_down"))
        skill = link
        if link == "crouch":
            space = 1.8 if room < _LOWEST_CROUCH else rng.uniform(0.6, 1.2)
            middle, size = centre + way * (_SIDE + space) / 2, np.where(way, space, _SIDE)
            slab = height + room, height + room + rng.uniform(0.05, 0.2)
            boxes += [*_platform(middle, height, size), _patch(middle, size, slab)]
            if room < _LOWEST_CROUCH:
                route.append(Waypoint(middle[0], middle[1], "climb_up"))
                skill = "climb_down"
        centre = centre + way * (_SIDE + space)
        boxes += _platform(centre, height)
        route.append(Waypoint(centre[0], centre[1], skill))
    return Course(boxes, start_height, route[-1][:2], route=tuple(route), corridor=_SIDE / 2)


def _two_ways(height: float, gap: float, rng: np.random.Generator, *, up: bool) -> Course:
    """Between the floor and a box. Beside the box is a landing, to which steps lead."""
    count = min(math.ceil(height / _RISE), _MOST_STEPS)
    apart = _AHEAD * (_SIDE / 2 + max(_TREAD * (count - 1) + 0.9, 1.7) + rng.uniform(0, 0.5))
    floor, box = (np.zeros(2), apart) if up else (-apart, np.zeros(2))
    aside = _LEFT * rng.choice([-1, 1]) * (_SIDE + gap)
    boxes = [FLOOR, *_platform(box, height), *_platform(box + aside, height)]
    for n in range(1, count):
        centre = box + aside - _AHEAD * (_SIDE / 2 + _TREAD * (n - 0.5))
        boxes += _platform(centre, height * (1 - n / count), np.array([_TREAD, _SIDE]))
    lookout, landing = box - _AHEAD * (_SIDE / 2 + _LOOKOUT), box + aside
    foot, across = landing - _AHEAD * (_SIDE / 2 + _TREAD * (count - 1) + 0.6), "jump" if gap else "walk"
    if up:
        direct = [(lookout, "walk"), (box, "climb_up")]
        around = [(lookout, "walk"), (foot, "walk"), (landing, "walk"), (box, across)]
    else:
        direct = [(lookout, "climb_down"), (floor, "walk")]
        around = [(landing, across), (foot, "walk"), (floor, "walk")]
    short, long = (tuple(Waypoint(x, y, skill) for (x, y), skill in legs) for legs in (direct, around))
    route = short if height <= _HIGHEST_CLIMB else long
    # Either way gets the longer one's time, so that the deadline does not tell which to take.
    spare = seconds_along(long, 0.85) - seconds_along(route, 0.85)
    return Course(boxes, 0.0 if up else height, route[-1][:2], extra_seconds=spare, route=route)


def _with_strays(course: Course, rng: np.random.Generator) -> Course:
    """Add walls and boxes that are in view, but not in the way."""
    line = np.array([(0, 0), *(point[:2] for point in course.route)])
    centres = line[rng.integers(len(line), size=12)] + rng.uniform(-3, 3, (12, 2))
    sizes = rng.uniform((0.1, 0.4), (0.8, 1.6), (12, 2))
    clear = beside(np.tile(line, (12, 1, 1)), centres)[0] > 1.2 + np.hypot(*sizes.T) / 2
    strays = [
        _patch(centre, size, (-0.5, rng.uniform(0.3, 2.5)), rng.uniform(0, math.pi))
        for centre, size in zip(centres[clear][:_STRAYS], sizes[clear][:_STRAYS], strict=True)
    ]
    return course._replace(boxes=[*course.boxes, *strays][:MAX_BOXES])


def _platform(centre: np.ndarray, height: float, size: np.ndarray | float = _SIDE) -> list[Box]:
    return [_patch(centre, size, (-0.5, height))] if height > 1e-6 else []


def _patch(centre: np.ndarray, size: np.ndarray | float, z: tuple[float, float], yaw: float = 0.0) -> Box:
    low, high = centre - size / 2, centre + size / 2
    return block((low[0], high[0]), (low[1], high[1]), z, yaw)
