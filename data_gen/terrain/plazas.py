"""Wide level floor, on which the robot walks straight up to one thing at each end of its route."""

from collections.abc import Callable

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
    half = float(np.clip((brief.length - SPARE_ROUTE) * rng.uniform(0.2, 0.5), 0.8, 4))
    edge = half + rng.uniform(0.5, 1.0)
    solids = [shapes.box((-edge, edge), _ACROSS, (-DEPTH, 0))]
    for yaw in (0.0, np.pi):
        solids += [
            shapes.placed(shapes.placed(solid, (edge, 0, 0)), yaw=yaw) for solid in pick(rng, _ENDINGS)(rng)
        ]
    aside = half * np.tan(rng.uniform(-_MOST_ASKEW, _MOST_ASKEW) * rng.random())
    world = World(np.concatenate(solids), np.array([[-half, -aside, 0], [half, aside, 0]]))
    return props.scatter(world, brief, rng, props.CLUTTER, rng.uniform(0, 0.15) * chance(rng, 0.6))


def _floor(start: float = 0.0, level: float = 0.0) -> np.ndarray:
    return shapes.box((start, FLOOR_RADIUS), _ACROSS, (-DEPTH, level))


def _cliff(rng: np.random.Generator) -> list[np.ndarray]:
    return [_floor(level=-log_uniform(rng, 0.2, 5))] if chance(rng, 0.55) else []


def _gap(rng: np.random.Generator) -> list[np.ndarray]:
    beyond = _floor(log_uniform(rng, 0.15, 0.8), rng.uniform(-0.15, 0.15) * chance(rng, 0.25))
    return [beyond, *_cliff(rng)]


def _block(rng: np.random.Generator) -> list[np.ndarray]:
    """Often too tall to look onto."""
    width, depth, height = rng.uniform(0.6, 2.5), rng.uniform(0.6, 2), rng.uniform(0.15, 1.3)
    right = -width * rng.uniform(0.1, 0.9)
    return [_floor(), shapes.box((0, depth), (right, right + width), (-0.05, height))]


def _parapet(rng: np.random.Generator) -> list[np.ndarray]:
    """It hides whether the floor goes on."""
    thickness = log_uniform(rng, 0.05, 0.4)
    behind = [_floor()] if chance(rng, 0.4) else _cliff(rng)
    return [shapes.box((0, thickness), _ACROSS, (-DEPTH, rng.uniform(0.3, 1.3))), *behind]


def _prop(rng: np.random.Generator) -> list[np.ndarray]:
    solid = shapes.placed(pick(rng, props.CLUTTER)(rng), yaw=rng.uniform(0, 2 * np.pi))
    return [_floor(), shapes.placed(solid, (-solid[..., 0].min(), rng.normal(0, 0.3), 0))]


_ENDINGS: tuple[_Ending, ...] = (*(_cliff, _gap, _block) * 3, _block, _parapet, _prop)
