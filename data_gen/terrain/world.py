"""What a terrain family is asked for, and what it returns."""

from dataclasses import dataclass

import numpy as np

from data_gen.geometry.columns import Columns

SPARE_ROUTE = 6.0  # metres by which a route is longer than the walk on it
DEPTH = 8.0  # how far solids reach below a bottomless world: out of every map
FLOOR_RADIUS = 14.0
_SURROUNDINGS = 6.0


@dataclass(frozen=True, kw_only=True)
class Brief:
    """What the robot needs of its route, in metres."""

    length: float
    headroom: float  # the lowest opening that it fits through
    half_width: float  # the space to keep free on each side


@dataclass(frozen=True)
class World:
    triangles: np.ndarray  # (M, 3, 3)
    route: np.ndarray  # (W, 3) waypoints at about the height of the ground; it may jump gaps

    def columns(self) -> Columns:
        """Answers for points near the route."""
        low, high = self.route.min(axis=0) - _SURROUNDINGS, self.route.max(axis=0) + _SURROUNDINGS
        return Columns(self.triangles, low, high)

    def dense_route(self, spacing: float) -> np.ndarray:
        """(S, 3) points along the route, evenly spaced in plan."""
        along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(self.route[:, :2], axis=0), axis=1) + 1e-9)]
        wanted = np.arange(0, along[-1] + spacing, spacing)
        return np.column_stack([np.interp(wanted, along, axis) for axis in self.route.T])
