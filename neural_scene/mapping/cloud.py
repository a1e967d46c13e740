"""One update's points, and which of them are worth keeping."""

from typing import NamedTuple

import numpy as np

from neural_scene.base.compiled import inlined

_NEAREST_RETURN = 1e-3
_FARTHEST_RETURN = 1e6

# Where a robot's own legs can be, in the base frame. Points here are kept, but trusted less.
_LEG_REACH_X, _LEG_REACH_Y, _LEG_TOP = 0.68, 0.42, 0.2


class Cloud(NamedTuple):
    """Checked input, in the base frame, as the compiled loops take it."""

    points: np.ndarray  # (N, 3) float32
    origins: np.ndarray  # (N, 3) or (1, 3) float32; zero where they are not known
    sensors: np.ndarray  # (N,) or (1,) uint8, below MAX_SENSORS
    has_origins: bool


@inlined
def point_of(cloud: Cloud, i: int) -> tuple[float, float, float]:
    row = np.uint64(i)  # Unsigned, or each index is checked for counting from the end.
    return float(cloud.points[row, 0]), float(cloud.points[row, 1]), float(cloud.points[row, 2])


@inlined
def origin_of(cloud: Cloud, i: int) -> tuple[float, float, float]:
    row = np.uint64(min(i, len(cloud.origins) - 1))
    return float(cloud.origins[row, 0]), float(cloud.origins[row, 1]), float(cloud.origins[row, 2])


@inlined
def sensor_of(cloud: Cloud, i: int) -> int:
    return cloud.sensors[np.uint64(min(i, len(cloud.sensors) - 1))]


@inlined
def is_return(x: float, y: float, z: float, dx: float, dy: float, dz: float) -> bool:
    """False for a point that is NaN, infinite, all zero, or at its sensor (d is point minus sensor)."""
    size = abs(x) + abs(y) + abs(z)
    return (size > 0.0) & (size < _FARTHEST_RETURN) & (abs(dx) + abs(dy) + abs(dz) > _NEAREST_RETURN)


@inlined
def in_body(boxes: np.ndarray, x: float, y: float, z: float) -> bool:
    """Whether a point lies in one of the (B, 6) body boxes."""
    inside = False
    for b in range(len(boxes)):
        above = (x >= boxes[b, 0]) & (y >= boxes[b, 1]) & (z >= boxes[b, 2])
        inside |= above & (x <= boxes[b, 3]) & (y <= boxes[b, 4]) & (z <= boxes[b, 5])
    return inside


@inlined
def in_leg_reach(x: float, y: float, z: float) -> bool:
    return (abs(x) < _LEG_REACH_X) & (abs(y) < _LEG_REACH_Y) & (z < _LEG_TOP)


@inlined
def transformed(matrix: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3],
        matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3],
        matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3],
    )
