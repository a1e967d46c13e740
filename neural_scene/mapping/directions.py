"""Which directions each sensor usually hears back from, and which have fallen silent.

Past a cliff there are no points, just as outside the field of view. Only a direction that usually
returns tells the two apart. So each direction has a habit: how often it returns. A frame without a return is
a miss, and the less likely a run of misses is under the habit, the greater its surprise.
"""

import math
from typing import NamedTuple

import numpy as np

from neural_scene.base.checks import MAX_SENSORS
from neural_scene.base.compiled import brief, compiled, inlined
from neural_scene.mapping.cloud import Cloud, origin_of, point_of

_SIDE = 48
BINS = _SIDE * _SIDE  # about 4° each
LONG_HABIT = 8  # returns over which a direction's habit is averaged
_LEAST_RETURNS = 3  # in a direction or a neighbour; fewer may be outliers outside the field of view
_PATIENCE = 32  # misses for each return, after which a direction with under LONG_HABIT is forgotten
_LEAST_SURPRISE, _FULL_SURPRISE = 2.5, 10.0  # in nats
_MOST_SURPRISE_A_FRAME = math.log(LONG_HABIT + 1)  # One frame of lost returns must not read as a drop.
_SAME_SENSOR = 0.04  # metres between origins
_RUN = 256  # origins that are compared at once; most clouds are sorted by sensor

_DIRECTION = np.dtype(
    [
        ("returns", "i4"),  # up to LONG_HABIT
        ("misses", "i4"),  # since the last return
        ("gap", "f4"),  # the usual number of frames from return to return
        ("origin", "f4", 3),  # of the last return's ray, in the base frame
        ("vector", "f4", 3),
        ("farthest", "f4"),  # of its returns, in metres
        ("since", "i8"),  # the frame of the first return; 0 once `silence._mark_sky` has used it
    ]
)


class Directions(NamedTuple):
    habits: np.ndarray  # (sensors, bins)
    positions: np.ndarray  # (sensors, 3): origins met so far, NaN for unused rows


def no_directions() -> Directions:
    return Directions(
        np.zeros((MAX_SENSORS, BINS), _DIRECTION), np.full((MAX_SENSORS, 3), np.nan, np.float32)
    )


@inlined
def direction_bin(x: float, y: float, z: float) -> int:
    """The bin of a non-zero vector on an unfolded octahedron, which needs no trigonometry."""
    scale = 1.0 / (abs(x) + abs(y) + abs(z))
    u, v = x * scale, y * scale
    if z > 0:
        u, v = math.copysign(1 - abs(v), u), math.copysign(1 - abs(u), v)
    half = _SIDE / 2 - 1e-3
    return int(u * half + _SIDE / 2) * _SIDE + int(v * half + _SIDE / 2)


@compiled
def sensors_by_origin(positions: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """Number each origin by the sensor it belongs to, adding new ones to `positions` while there is room."""
    sensors = np.empty(len(origins), np.uint8)
    sensor, flat = 0, origins.ravel()
    for first in range(0, len(origins), _RUN):
        last = min(first + _RUN, len(origins))
        if first and _repeats(flat[3 * first - 3 : 3 * last]):
            sensors[first:last] = sensor
            continue
        for i in range(first, last):
            sensor = sensors[i] = _sensor_at(positions, sensor, origins, i)
    return sensors


@inlined
def _repeats(flat: np.ndarray) -> bool:
    """Whether all these origins are one. It runs in lanes."""
    differs = False
    for n in range(len(flat) - 3):
        differs |= flat[n] != flat[n + 3]
    return not differs


@inlined
def _sensor_at(positions: np.ndarray, sensor: int, origins: np.ndarray, i: int) -> int:
    """`sensor` is that of the origin before."""
    if _separation(positions, sensor, origins, i) < _SAME_SENSOR:
        return sensor
    nearest = np.inf
    for candidate in range(len(positions)):
        separation = _separation(positions, candidate, origins, i)
        if math.isnan(separation):
            if nearest >= _SAME_SENSOR:
                positions[candidate], sensor = origins[i], candidate
            break
        if separation < nearest:
            nearest, sensor = separation, candidate
    return sensor


@inlined
def _separation(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    return abs(a[i, 0] - b[j, 0]) + abs(a[i, 1] - b[j, 1]) + abs(a[i, 2] - b[j, 2])


@brief
def learn_returns(habits: np.ndarray, cloud: Cloud, returned: np.ndarray, frame: int) -> int:
    """`returned` (sensors, bins) holds a point's index or -1. Returns a bit for each sensor that has any."""
    present = 0
    for sensor in range(len(habits)):
        if returned[sensor].max() < 0:
            continue
        present |= 1 << sensor
        for direction in range(BINS):
            habit, i = habits[sensor, direction], returned[sensor, direction]
            if i >= 0:
                habit.since = habit.since if habit.returns else frame
                _learn_return(habit, point_of(cloud, i), origin_of(cloud, i))
            elif habit.returns:
                _learn_miss(habit)
    return present


@compiled
def strength_of(habits: np.ndarray, direction: int) -> float:
    """Of the silence in one of a sensor's directions, up to 1; 0 if it may well be chance."""
    surprise = _surprise(habits, direction)
    return min(surprise / _FULL_SURPRISE, 1.0) if surprise > _LEAST_SURPRISE else 0.0


@inlined
def _surprise(habits: np.ndarray, direction: int) -> float:
    """Of a bin's silence, in nats. A sparse LiDAR often misses one bin, but rarely its neighbours too."""
    own = habits[direction]
    row, column = divmod(direction, _SIDE)
    frames, together, most_returns = own.misses, 0.0, 0
    for i in range(max(row - 1, 0), min(row + 2, _SIDE)):
        for j in range(max(column - 1, 0), min(column + 2, _SIDE)):
            habit = habits[i * _SIDE + j]
            if habit.returns:
                frames, together = min(frames, habit.misses), together + _chance(habit)
                most_returns = max(most_returns, habit.returns)
    if most_returns < _LEAST_RETURNS:
        return 0.0
    return max(-own.misses * math.log(1 - _chance(own)), frames * min(together, _MOST_SURPRISE_A_FRAME))


@inlined
def _chance(habit: np.record) -> float:
    """Of a return in one frame."""
    return habit.returns / (habit.returns + 1) / habit.gap


@inlined
def _learn_miss(habit: np.record) -> None:
    habit.misses = min(habit.misses + 1, 1000)
    if habit.returns < LONG_HABIT and habit.misses > _PATIENCE * habit.returns:
        habit.returns = habit.misses = 0


@inlined
def _learn_return(habit: np.record, point: tuple[float, ...], origin: tuple[float, ...]) -> None:
    # Capped, or one long silence, such as a look over an edge, would make later ones seem usual.
    gap = min(habit.misses + 1, 2 * max(habit.gap, 1.0) + 1)
    habit.returns = min(habit.returns + 1, LONG_HABIT)
    habit.gap += (gap - habit.gap) / habit.returns
    habit.misses = 0
    length = math.sqrt(
        (point[0] - origin[0]) ** 2 + (point[1] - origin[1]) ** 2 + (point[2] - origin[2]) ** 2
    )
    habit.farthest = max(habit.farthest, length)
    for axis in range(3):
        habit.origin[axis] = origin[axis]
        habit.vector[axis] = (point[axis] - origin[axis]) / length
