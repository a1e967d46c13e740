"""One frame's rays, as the faults work on them."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from data_gen.chance import chance


@dataclass(kw_only=True)
class Scan:
    """Rays in the base frame, ordered by sensor. A fault removes one by setting its range to NaN."""

    sensor_origins: np.ndarray  # (S, 3) float32
    ids: np.ndarray  # (N,)
    directions: np.ndarray  # (N, 3) float32, unit
    ranges: np.ndarray  # (N,) float32
    pose: np.ndarray  # (4, 4) base to world
    motion: np.ndarray  # (6,) the base's velocity in its own frame: linear, then angular
    height: float  # of the base above the ground
    origins: np.ndarray = field(init=False)  # (N, 3) float32

    def __post_init__(self) -> None:
        self.origins = self.sensor_origins.take(self.ids, axis=0)

    def points(self) -> np.ndarray:
        return self.origins + self.directions * self.ranges[:, None]

    def of_sensor(self, sensor: int) -> slice:
        return slice(*np.searchsorted(self.ids, [sensor, sensor + 1]))

    def select(self, rays: np.ndarray) -> None:
        """Keep these rays; ascending indices, which may repeat."""
        self.ids, self.ranges = self.ids[rays], self.ranges[rays]
        self.origins, self.directions = self.origins.take(rays, axis=0), self.directions.take(rays, axis=0)


Fault = Callable[[Scan], None]


def now_and_then(
    rng: np.random.Generator,
    start: Callable[[Scan], Fault],
    *,
    every: float,
    lasting: tuple[int, int],
    after: int = 0,
) -> Fault:
    """A fault that `start` makes anew about `every` frames, never in the first `after`."""
    current: Fault | None = None
    remaining = after

    def apply(scan: Scan) -> None:
        nonlocal current, remaining
        if remaining <= 0:
            current = start(scan) if chance(rng, 1 / every) else None
            remaining = int(rng.integers(*lasting, endpoint=True)) if current else 0
        remaining -= 1
        if current:
            current(scan)

    return apply
