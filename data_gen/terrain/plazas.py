"""Wide level floor, on which the robot walks straight up to one thing at each end of its route."""

from collections.abc import Callable, Sequence

import numpy as np

from data_gen.chance import chance, log_uniform, pick
from data_gen.geometry import shapes
from data_gen.terrain import props
from data_gen.terrain.world import DEPTH, FLOOR_RADIUS, SPARE_ROUTE, Brief, World

_ACROSS = (-FLOOR_RADIUS, FLOOR_RADIUS)
_MOST_ASKEW = 0.9  # radians from head-on

# What lies past x = 0, where the floor ends at z = 0.
_Ending = Callable[[np.random.Generator], list[np.ndarray]]


def plaza(brief: Brief, rng: np.random.Generator) -> World:
    return _between(brief, rng, (*(_cliff, _gap, _block, _riser) * 3, _block, _parapet, _prop))


def cliffs(brief: Brief, rng: np.random.Generator) -> World:
    """Most ends have nothing below, which only silence shows. Some go on, so that no end is a sure cliff."""
    return _between(brief, rng, (*[lambda _: []] * 4, _cliff, _cliff, _gap, _riser, lambda _: [_floor()]))


def tall_boxes(brief: Brief, rng: np.random.Generator) -> World:
    return _between(brief, rng, (_tall_block,))


def _between(brief: Brief, rng: np.random.Generator, endings: Sequence[_Ending]) -> World:
    half = float(np.clip((brief.length - SPARE_ROUTE) * rng.uniform(0.2, 0.5), 0.8, 4))
    edge = half + rng.uniform(0.5, 1.0)
    solids = [shapes.box((-edge, edge), _ACROSS, (-DEPTH, 0))]
    for yaw in (0.0, np.pi):
        solids += [
            shapes.placed(shapes.placed(solid, (edge, 0, 0)), yaw=yaw) for solid in pick(rng, endings)(rng)
        ]
    aside = half * np.tan(rng.uniform(-_MOST_ASKEW, _MOST_ASKEW) * rng.random())
    world = World(np.concatenate(solids), np.array([[-half, -aside, 0], [half, aside, 0]]))
    return props.scatter(world, brief, rng, props.CLUTTER, rng.uniform(0, 0.15) * chance(rng, 0.6))


def _floor(start: float = 0.0, level: float = 0.0, thickness: float | None = None) -> np.ndarray:
    return shapes.box((start, FLOOR_RADIUS), _ACROSS, (level - thickness if thickness else -DEPTH, level))


def _cliff(rng: np.random.Generator) -> list[np.ndarray]:
    return [_floor(level=-log_uniform(rng, 0.2, 5))] if chance(rng, 0.55) else []


def _gap(rng: np.random.Generator) -> list[np.ndarray]:
    """Before a thin deck it has no far wall to be seen by."""
    thickness = log_uniform(rng, 0.03, 0.2) if chance(rng, 0.35) else None
    beyond = _floor(log_uniform(rng, 0.08, 0.8), rng.uniform(-0.15, 0.15) * chance(rng, 0.25), thickness)
    return [beyond, *_cliff(rng)]


def _riser(rng: np.random.Generator) -> list[np.ndarray]:
    """With its foot out of view, it looks much like a gap's far wall."""
    return [_floor(level=rng.uniform(0.06, 0.35))]


def _block(rng: np.random.Generator) -> list[np.ndarray]:
    """Often too tall to look onto."""
    width, depth, height = rng.uniform(0.6, 2.5), rng.uniform(0.6, 2), rng.uniform(0.15, 1.3)
    right = -width * rng.uniform(0.1, 0.9)
    return [_floor(), shapes.box((0, depth), (right, right + width), (-0.05, height))]


def _tall_block(rng: np.random.Generator) -> list[np.ndarray]:
    """Against the sky, or before a wall; and now and then only a wall, which has no top to guess."""
    width, depth = log_uniform(rng, 0.7, 4), rng.uniform(0.6, 2)
    height = rng.uniform(0.5, 1.3) if chance(rng, 0.88) else rng.uniform(1.6, 2.8)
    right = -width * rng.uniform(0.25, 0.75)
    solids = [_floor(), shapes.box((0, depth), (right, right + width), (-0.05, height))]
    if chance(rng, 0.4):
        start = depth + rng.uniform(0, 3) * chance(rng, 0.6)
        solids.append(shapes.box((start, start + 0.2), _ACROSS, (-0.05, rng.uniform(2, 4))))
    return solids


def _parapet(rng: np.random.Generator) -> list[np.ndarray]:
    """It hides whether the floor goes on."""
    thickness = log_uniform(rng, 0.05, 0.4)
    behind = [_floor()] if chance(rng, 0.4) else _cliff(rng)
    return [shapes.box((0, thickness), _ACROSS, (-DEPTH, rng.uniform(0.3, 1.3))), *behind]


def _prop(rng: np.random.Generator) -> list[np.ndarray]:
    solid = shapes.placed(pick(rng, props.CLUTTER)(rng), yaw=rng.uniform(0, 2 * np.pi))
    return [_floor(), shapes.placed(solid, (-solid[..., 0].min(), rng.normal(0, 0.3), 0))]
