"""Forgetting what is never confirmed, so that a robot can stay in one place.

No ray clears what lies behind a surface or out of view, so outliers and drifted copies would pile up
there. Time alone forgets nothing: what a robot saw on its way stays for as long as it stands.
"""

import math

import numpy as np

from neural_scene.base.compiled import brief, inlined
from neural_scene.grids.lattice import FINE_VOXEL, WINDOW_HEIGHT, WINDOW_WIDTH
from neural_scene.mapping.evidence import (
    OLDEST,
    SURE_LOOKS,
    Evidence,
    age_of,
    index_of,
    ring_start,
)

_STRIDE = 0.125  # metres for each count of the odometer
_LIFETIME = 64  # counts; walking straight on, all has left the window by then
_FADING = 32  # counts after which a surface that is hit again keeps 1/e of its weight
_KEPT = np.exp(-np.arange(256) / _FADING)
_MOST_COUNTS = 4  # an update, so that the odometer cannot wrap around within one sweep
_TURN = 0.2  # radians that end a standstill
_SWEEP = 32  # updates in which each voxel is visited once
_SWEEPS_A_LOOK = 4  # that an unconfirmed surface survives, for each frame in which it was hit
_UNDERFOOT = 0.75 / FINE_VOXEL  # Within this, the sensors of many robots cannot see the ground again.


class Forgetting:
    """Counts how far the robot has walked, and sweeps a slice of the evidence at each update."""

    def __init__(self) -> None:
        self._position: np.ndarray | None = None
        self._heading = np.zeros(3)
        self._still_since = 0
        self._sweeps = 0

    def follow(self, evidence: Evidence, position: np.ndarray, heading: np.ndarray, frame: int) -> None:
        """Note the base's position in metres and its unit x axis, both in the map frame."""
        if self._position is None:
            self._position = position
        counts = min(int(np.linalg.norm(position - self._position) / _STRIDE), _MOST_COUNTS)
        if counts:
            self._position = position
            evidence.odometer[0] = (int(evidence.odometer[0]) + counts) % 256
        if counts or heading @ self._heading < math.cos(_TURN):
            self._heading, self._still_since = heading.copy(), frame

    def outdate(self, evidence: Evidence) -> None:
        """Treat all that is known as old: the next sweep keeps what is hit again, or underfoot."""
        evidence.odometer[0] = (int(evidence.odometer[0]) + _LIFETIME + 1) % 256

    def sweep(self, evidence: Evidence, base: np.ndarray, frame: int) -> None:
        """`base` is in window coordinates."""
        stood = min(frame - self._still_since, OLDEST)
        _sweep(evidence, self._sweeps % _SWEEP, base, frame, stood if stood > _SWEEP else OLDEST + 1)
        self._sweeps += 1


@inlined
def fade(cell: np.record, odometer: int) -> None:
    """Before a new hit is blended in, trust the old ones less by the distance over which they drifted."""
    cell.weight = math.ceil(cell.weight * _KEPT[_walked_since(cell, odometer)])
    cell.clear_weight = min(cell.clear_weight, cell.weight)


@inlined
def _walked_since(cell: np.record, odometer: int) -> np.int64:
    return (np.int64(odometer) - np.int64(cell.confirmed)) & 255


@brief
def _sweep(evidence: Evidence, part: int, base: np.ndarray, frame: int, spared_age: int) -> None:
    """Surfaces of at least `spared_age` do not grow idle."""
    cells, surfaces, start = evidence.cells, evidence.surfaces, ring_start(evidence)
    now = int(evidence.odometer[0])
    for x in range((part - start[0]) % _SWEEP, WINDOW_WIDTH, _SWEEP):
        for y in range(WINDOW_WIDTH):
            underfoot = math.hypot(x - base[0], y - base[1]) < _UNDERFOOT
            for z in range(WINDOW_HEIGHT):
                index = index_of(start, x, y, z)
                cell = cells[index]
                if cell.weight | cell.passes | cell.depth and _walked_since(cell, now) > _LIFETIME:
                    if not underfoot:  # Silence is kept, since a drop with no returns leaves no other trace.
                        cell.weight = cell.clear_weight = cell.passes = cell.depth = 0
                    cell.confirmed = (now - _LIFETIME) & 255
                if not cell.weight:
                    continue
                surface = surfaces[index]
                age = min(age_of(surface, frame), OLDEST)
                surface.frame = (frame - age) & 0xFFFF
                is_sure = surface.looks >= (2 if underfoot else SURE_LOOKS)
                if not is_sure and age < spared_age:
                    surface.idle += 1
                    if surface.idle > _SWEEPS_A_LOOK * surface.looks:
                        cell.weight = cell.clear_weight = 0
