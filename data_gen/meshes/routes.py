"""Find a random route over solids that come with none."""

import itertools

import numpy as np

from data_gen.geometry import shapes
from data_gen.geometry.columns import Columns
from data_gen.geometry.rays import ray_caster
from data_gen.terrain import Brief, World

_STRIDE = 0.2
_STEP = 0.35  # the highest step up or down
_TURNS = np.radians([0, 15, -15, 30, -30, 50, -50, 75, -75, 100, -100, 140, -140, 180])
_AROUND = np.column_stack([shapes.circle(1, 12), np.zeros(12)])
_MARGIN = 0.8  # of floor around the mesh that may be walked
_SIGHT = 11.0  # faces farther from the route than any sensor reaches are left out
_STARTS = 50
_CANDIDATES = 3  # routes, of which the least level is taken


def mesh_world(solids: np.ndarray, brief: Brief, rng: np.random.Generator, *, floor: bool) -> World | None:
    """A part of the solids and a route over it; None if the robot found no room."""
    low, high = solids.min(axis=(0, 1)), solids.max(axis=(0, 1))
    starts = _starts(solids, rng, float(np.prod((high - low)[:2])) * floor)
    if floor:
        x, y = ((low[axis] - _SIGHT, high[axis] + _SIGHT) for axis in (0, 1))
        solids = np.concatenate([solids, shapes.box(x, y, (-8, 0))])
    walker = _Walker(solids, brief, low - _MARGIN, high + _MARGIN)
    attempts = (walker.wander(start, rng) for start in starts)
    routes = list(itertools.islice((route for route in attempts if route is not None), _CANDIDATES))
    if not routes:
        return None
    route = max(routes, key=lambda each: np.abs(np.diff(each[:, 2])).clip(max=0.1).sum())
    near = (solids.max(axis=1) > route.min(axis=0) - _SIGHT) & (
        solids.min(axis=1) < route.max(axis=0) + _SIGHT
    )
    return World(solids[near[:, :2].all(axis=1)], route)


def _starts(solids: np.ndarray, rng: np.random.Generator, floor_area: float) -> np.ndarray:
    """Points on faces that are level enough to stand on, and on the floor between them."""
    outward = shapes.normals(solids)
    areas = np.where(outward[:, 2] > 0.7 * np.linalg.norm(outward, axis=1), outward[:, 2] / 2, 0)
    weights = np.append(areas, 0.3 * floor_area)
    if not weights.any():
        return np.empty((0, 3))
    chosen = rng.choice(len(weights), _STARTS, p=weights / weights.sum())
    on_faces = np.einsum("nk,nkj->nj", rng.dirichlet(np.ones(3), _STARTS), solids[chosen % len(solids)])
    on_floor = rng.uniform(solids.min(axis=(0, 1)), solids.max(axis=(0, 1)), (_STARTS, 3)) * [1, 1, 0]
    return np.where((chosen < len(solids))[:, None], on_faces, on_floor)


class _Walker:
    def __init__(self, solids: np.ndarray, brief: Brief, low: np.ndarray, high: np.ndarray) -> None:
        self._columns, self._caster = Columns(solids, low, high), ray_caster(solids)
        self._brief, self._low, self._high = brief, low[:2], high[:2]

    def wander(self, start: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
        """Go on in gentle curves, turning no more than it takes to avoid walls and drops."""
        route, heading, curve = [start], rng.uniform(0, 2 * np.pi), 0.0
        for _ in range(int(self._brief.length / _STRIDE)):
            curve = 0.8 * curve + rng.normal(0, 0.05)
            headings = heading + curve + _TURNS
            ahead = np.column_stack([np.cos(headings), np.sin(headings), np.zeros(len(headings))])
            places, free = self._try_steps(route[-1], ahead)
            if not free.any():
                return None
            route.append(places[free.argmax()])
            heading = headings[free.argmax()]
        return np.array(route[1:]) if np.ptp(route, axis=0)[:2].max() > 2 * _STRIDE else None

    def _try_steps(self, place: np.ndarray, ahead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where a stride in each direction lands, and whether the robot can take it."""
        knee = np.array([0, 0, _STEP])
        places = place + _STRIDE * ahead
        probe = self._columns.probe(places + knee)
        free = (np.abs(probe.floor - place[2]) < _STEP) & (
            probe.ceiling > probe.floor + self._brief.headroom + 0.05
        )
        free &= ((places[:, :2] > self._low) & (places[:, :2] < self._high)).all(axis=1)
        free &= self._caster.distances(np.tile(place + knee, (len(ahead), 1)), ahead) > _STRIDE + 0.1
        places[:, 2] = np.where(free, probe.floor, place[2])
        room = self._caster.distances(
            np.repeat(places + knee, len(_AROUND), axis=0), np.tile(_AROUND, (len(ahead), 1))
        )
        return places, free & (room.reshape(len(ahead), -1).min(axis=1) > self._brief.half_width + 0.05)
