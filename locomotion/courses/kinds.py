"""The kinds of course. Each is a function of a difficulty, where 1 is the parkour paper's full size.

The robot starts at x = y = 0. The skills' own courses run along x.
"""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from locomotion.courses import scenarios
from locomotion.courses.boxes import MAX_BOXES, Box, block, ramp
from locomotion.courses.course import BOX_HEIGHT, FLOOR, GAP, SKILLS, SLOPE, STEP, Course, opening

_WIDE = (-3.0, 3.0)
_LANDING = 6.0


def flat(difficulty: float, rng: np.random.Generator) -> Course:
    return Course([FLOOR], 0.0, (rng.uniform(0, 5), 0.0))


def stairs(difficulty: float, rng: np.random.Generator, *, up: bool) -> Course:
    """Three to seven steps, with treads of 0.3 to 0.4 m."""
    count, rise, tread = int(rng.integers(3, 8)), STEP * difficulty, rng.uniform(0.3, 0.4)
    first = rng.uniform(0.7, 1.2)
    edges = [first + tread * step for step in range(count)]
    treads = itertools.pairwise([*edges, edges[-1] + _LANDING] if up else [-_LANDING, *edges])
    steps = [block(x, _WIDE, (-0.5, rise * (n + 1 if up else count - n))) for n, x in enumerate(treads)]
    return Course([FLOOR, *steps], 0.0 if up else rise * count, _beyond(edges[-1], rng), extra_seconds=0.5)


def slope(difficulty: float, rng: np.random.Generator, *, up: bool) -> Course:
    start = rng.uniform(0.7, 1.2)
    end = start + rng.uniform(1.2, 2.2)
    height = (end - start) * math.tan(SLOPE * difficulty)
    landing = block((end, end + _LANDING) if up else (-_LANDING, start), _WIDE, (-0.5, height))
    incline = ramp((start, end), _WIDE, (0, height) if up else (height, 0))
    return Course([FLOOR, landing, incline], 0.0 if up else height, _beyond(end, rng), extra_seconds=0.5)


def obstacles(difficulty: float, rng: np.random.Generator) -> Course:
    """Turned blocks, up to a step high, strewn over the way and the target."""
    boxes = [FLOOR, *_blocks(difficulty, rng, count=MAX_BOXES - 1, start=0.65, length=2.8)]
    return Course(boxes, 0.0, (rng.uniform(2.5, 4.5), rng.uniform(-0.7, 0.7)), extra_seconds=0.5)


def mixed(difficulty: float, rng: np.random.Generator) -> Course:
    """Four steps up, a landing, a slope down, and blocks: longer than any course that is trained on."""
    rise, tread, first = STEP * difficulty, rng.uniform(0.3, 0.4), rng.uniform(0.9, 1.2)
    brink = first + 3 * tread + 1.4
    foot = brink + 4 * STEP / math.tan(SLOPE) + 0.2
    steps = [block((first + tread * n, brink), _WIDE, (-0.5, rise * (n + 1))) for n in range(4)]
    boxes = [FLOOR, *steps, ramp((brink, foot), _WIDE, (4 * rise, 0))]
    boxes += _blocks(difficulty, rng, count=MAX_BOXES - len(boxes), start=foot + 0.3, length=1.2)
    return Course(boxes, 0.0, _beyond(foot + 2.4, rng), extra_seconds=1.5)


def box_up(difficulty: float, rng: np.random.Generator) -> Course:
    edge, half_width = rng.uniform(0.9, 1.5), rng.uniform(0.8, 1.5)
    box = block(
        (edge, edge + rng.uniform(1.8, 3)), (-half_width, half_width), (-0.5, BOX_HEIGHT * difficulty)
    )
    target = (edge + rng.uniform(0.8, 1.1), rng.uniform(-0.2, 0.2))
    return Course([FLOOR, box], 0.0, target, extra_seconds=SKILLS["climb_up"])


def box_down(difficulty: float, rng: np.random.Generator) -> Course:
    edge, half_width, top = rng.uniform(0.7, 1.3), rng.uniform(0.8, 1.5), BOX_HEIGHT * difficulty
    box = block((-rng.uniform(0.8, 1.5), edge), (-half_width, half_width), (-0.5, top))
    target = (edge + rng.uniform(1.1, 1.8), rng.uniform(-0.3, 0.3))
    return Course([FLOOR, box], top, target, extra_seconds=SKILLS["climb_down"])


def gap(difficulty: float, rng: np.random.Generator) -> Course:
    """Two boxes of one height, about 1.6 m wide."""
    edge, half_width, top = rng.uniform(0.8, 1.3), rng.uniform(0.8, 1.0), rng.uniform(0.6, 1.0)
    far, y, z = edge + GAP * difficulty, (-half_width, half_width), (-0.5, top)
    boxes = [FLOOR, block((-0.9, edge), y, z), block((far, far + rng.uniform(1.8, 2.4)), y, z)]
    target = (far + rng.uniform(0.8, 1.1), rng.uniform(-0.15, 0.15))
    return Course(boxes, top, target, lowest=0.1, extra_seconds=SKILLS["jump"])


def passage(difficulty: float, rng: np.random.Generator) -> Course:
    """A slab on two walls, too wide to walk around in time."""
    start, room = rng.uniform(1.0, 1.5), opening(difficulty)
    x, side = (start, start + rng.uniform(0.5, 1.3)), rng.uniform(0.8, 1.3)
    top = room + rng.uniform(0.05, 0.3)
    walls = [block(x, (sign * side, sign * 4), (-0.5, top)) for sign in (-1, 1)]
    slab = block(x, (-side, side), (room, top))
    target = (x[1] + rng.uniform(0.8, 1.3), rng.uniform(-0.3, 0.3))
    return Course([FLOOR, slab, *walls], 0.0, target, extra_seconds=SKILLS["crouch"])


def _blocks(
    difficulty: float, rng: np.random.Generator, *, count: int, start: float, length: float
) -> list[Box]:
    boxes = []
    for along, across, depth, width, height, yaw in rng.random((count, 6)).tolist():
        dx, dy = 0.15 + 0.3 * depth, 0.15 + 0.3 * width
        x, y = start + math.hypot(dx, dy) + length * along, 2.4 * across - 1.2
        top = STEP * difficulty * (0.3 + 0.7 * height)
        boxes.append(block((x - dx, x + dx), (y - dy, y + dy), (-0.5, top), yaw * math.pi))
    return boxes


def _beyond(x: float, rng: np.random.Generator) -> tuple[float, float]:
    return x + rng.uniform(0.6, 1.3), rng.uniform(-0.8, 0.8)


Kind = Literal[
    "flat",
    "stairs_up",
    "stairs_down",
    "slope_up",
    "slope_down",
    "obstacles",
    "mixed",
    "box_up",
    "box_down",
    "gap",
    "passage",
    "scenario_a",
    "scenario_b",
    "scenario_c",
    "box_or_steps",
    "under_or_over",
    "leg_walk",
    "leg_climb_up",
    "leg_climb_down",
    "leg_jump",
    "leg_crouch",
]
KINDS: dict[Kind, Callable[[float, np.random.Generator], Course]] = {
    "flat": flat,
    "stairs_up": partial(stairs, up=True),
    "stairs_down": partial(stairs, up=False),
    "slope_up": partial(slope, up=True),
    "slope_down": partial(slope, up=False),
    "obstacles": obstacles,
    "mixed": mixed,
    "box_up": box_up,
    "box_down": box_down,
    "gap": gap,
    "passage": passage,
    "scenario_a": scenarios.arrangement,
    "scenario_b": scenarios.winding_line,
    "scenario_c": scenarios.straight_line,
    "box_or_steps": scenarios.box_or_steps,
    "under_or_over": scenarios.under_or_over,
    "leg_walk": partial(scenarios.leg, skill="walk"),
    "leg_climb_up": partial(scenarios.leg, skill="climb_up"),
    "leg_climb_down": partial(scenarios.leg, skill="climb_down"),
    "leg_jump": partial(scenarios.leg, skill="jump"),
    "leg_crouch": partial(scenarios.leg, skill="crouch"),
}
