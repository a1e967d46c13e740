"""Pieces of a course: stepping stones, tiles and rubble."""

import numpy as np

from data_gen.chance import chance, log_uniform, pick
from data_gen.geometry import shapes
from data_gen.terrain import props
from data_gen.terrain.course import Course


def _stone(
    rng: np.random.Generator, kind: str, size: float, tilt: float, z: tuple[float, float]
) -> np.ndarray:
    """A column whose top is at `z[1]` in its middle, and leans by up to `tilt`."""
    if kind == "round":
        outline = shapes.circle(size / 2, 10)
    elif kind == "irregular":
        angles = (np.arange(5) + rng.uniform(0, 0.7, 5)) * 2 * np.pi / 5 + rng.uniform(0, 6)
        outline = np.column_stack([np.cos(angles), np.sin(angles)]) * size * 0.6
    else:
        outline = size / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], float)
    if kind == "turned":
        outline = outline * rng.uniform(0.7, 1.3, 2) @ shapes.rotation(rng.uniform(0, np.pi))[:2, :2]
    top = z[1] + outline @ rng.uniform(-tilt, tilt, 2)
    return shapes.prism(outline, min(z[0], top.min() - 0.02), top)


def _field(course: Course, rng: np.random.Generator, kind: str, size: float, spacing: float) -> None:
    """Rows of stones across the course, with one of each row under the route."""
    rows = max(2, round(rng.uniform(1.5, 3.5) / spacing))
    spread, tilt = log_uniform(rng, 0.02, 0.2), rng.uniform(0.05, 0.35) * chance(rng, 0.35)
    lift = spread + rng.uniform(0.02, 0.25) if course.on_floor else 0.0
    jitter = (spacing - size) * rng.uniform(0, 0.6) * chance(rng, 0.7)
    missing = rng.uniform(0.05, 0.4) * chance(rng, 0.5)
    reach = min(2.6, 7 * spacing)
    right, left = np.clip(course.sides, -reach, reach) if not course.on_floor else (-reach, reach)
    lanes = range(round(right / spacing), round(left / spacing) + 1)
    for y in ((course.sides[0], (lanes[0] - 0.5) * spacing), ((lanes[-1] + 0.5) * spacing, course.sides[1])):
        if y[1] - y[0] > spacing:
            course.deck((0, rows * spacing), y)
    level = 0.0
    for _ in range(rows):
        tops = {
            lane: lift + rng.uniform(-spread, spread)
            for lane in lanes
            if lane == 0 or not chance(rng, missing)
        }
        for lane, top in tops.items():
            x, y0 = rng.uniform(-jitter, jitter, 2) + np.array([spacing / 2, lane * spacing])
            stone = _stone(rng, kind, size, tilt, (course.underside(top - level), top - level))
            course.add(shapes.placed(stone, (x, y0, 0)))
        top = max(tops[0], level - course.height)
        course.advance(0, 0, top - level)
        course.advance(spacing)
        level = top
    course.advance(0, 0, -level)


def stepping_stones(course: Course, rng: np.random.Generator) -> None:
    size = log_uniform(rng, 0.2, 0.8)
    kind = pick(rng, ("square", "square", "turned", "turned", "round", "irregular"))
    _field(course, rng, kind, size, size + rng.uniform(0.08, 0.4))


def tiles(course: Course, rng: np.random.Generator) -> None:
    """Blocks of random heights, side by side."""
    size = log_uniform(rng, 0.25, 0.9)
    _field(course, rng, "square", size, size)


def scattered_blocks(course: Course, rng: np.random.Generator) -> None:
    """Blocks that overlap at any angle, low under the route and higher beside it."""
    length, tilt = rng.uniform(1.5, 3.5), rng.uniform(0.05, 0.4) * chance(rng, 0.4)
    course.deck((0, length))
    for _ in range(int(length * rng.uniform(2, 8))):
        size, y = log_uniform(rng, 0.2, 1.2), rng.uniform(-2.4, 2.4)
        beside = abs(y) > size + course.brief.half_width
        top = rng.uniform(0.04, rng.uniform(0.3, 1.2) if beside else 0.3)
        stone = _stone(
            rng, pick(rng, ("turned", "turned", "irregular", "round")), size, tilt, (course.underside(0), top)
        )
        course.add(shapes.placed(stone, (rng.uniform(0, length), y, 0)))
    course.advance(length)


def pillars(course: Course, rng: np.random.Generator) -> None:
    """Columns of any size at random places, with nothing between them and no rows to learn."""
    spread, tilt = log_uniform(rng, 0.04, 0.3), rng.uniform(0.05, 0.35) * chance(rng, 0.35)
    kind, crowding = pick(rng, ("square", "turned", "turned", "irregular", "round")), rng.uniform(2, 7)
    reach, typical = rng.uniform(1, 2.6), rng.uniform(0.3, 0.7)
    for _ in range(rng.integers(3, 8)):
        size, gap = typical * rng.uniform(0.7, 1.4), rng.uniform(0, 0.3)
        course.advance(gap, rng.normal(0, 0.08), max(rng.uniform(-spread, spread), 0.1 - course.height))
        course.add(shapes.placed(_stone(rng, kind, size, tilt, (course.underside(0), 0)), (size / 2, 0, 0)))
        for _ in range(rng.poisson(crowding)):
            other, y = typical * rng.uniform(0.5, 1.5), rng.uniform(-reach, reach)
            top = rng.normal(0, 1.5 * spread)
            top = top if abs(y) > other + course.brief.half_width else min(top, 0.1)
            stone = _stone(rng, kind, other, tilt, (course.underside(top), top))
            course.add(shapes.placed(stone, (rng.uniform(-gap, size), y, 0)))
        course.advance(size)


def rubble(course: Course, rng: np.random.Generator) -> None:
    """Rocks, planks and pipes to walk over."""
    length = rng.uniform(1.5, 3)
    right, left = (-2, 2) if course.on_floor else np.clip(course.sides, -2, 2)
    course.deck((0, length))
    for _ in range(int(length * (left - right) * rng.uniform(1, 4)) + 1):
        at = (rng.uniform(0, length), rng.uniform(right, left), 0)
        course.add(shapes.placed(props.debris(rng), at, yaw=rng.uniform(0, np.pi)))
    course.advance(length)


def shards(course: Course, rng: np.random.Generator) -> None:
    """The ground itself is a chain of irregular polyhedra, with others around it."""
    for _ in range(rng.integers(2, 5)):
        size, rise = rng.uniform(0.6, 1.8), max(rng.normal(0.03, 0.17), 0.08 - course.height)
        course.advance(rng.uniform(0, 0.25) * chance(rng, 0.4), 0, rise)
        for y in (0, *rng.uniform(-2.5, 2.5, rng.integers(0, 5))):
            angles = (np.arange(6) + rng.uniform(0, 0.8, 6)) * np.pi / 3
            rim = (
                np.column_stack([np.cos(angles), np.sin(angles), np.zeros(6)]) * size * rng.uniform(0.5, 0.7)
            )
            rim[:, 2] = rim[:, :2] @ rng.normal(0, 0.13, 2) + rng.normal(0, 0.04, 6) * chance(rng, 0.5)
            depth = -log_uniform(rng, 0.1, 1.0) if chance(rng, 0.4) else course.bottom - 0.3
            foot = rim * [*rng.uniform(0.5, 1.4, 2), 0] + [0, 0, depth]
            z = rng.normal(0, 0.4) if abs(y) > size + 0.3 else -abs(rng.normal(0, 0.2)) * (y != 0)
            course.add(shapes.placed(shapes.hull(np.concatenate([rim, foot])), (size / 2, y, z)))
        course.advance(size)
