"""The sample of a frame that registration works on, so that its cost does not grow with the cloud."""

import math
from typing import NamedTuple

import numpy as np

from neural_scene.base.compiled import brief
from neural_scene.base.memory import prefetch
from neural_scene.mapping.cloud import Cloud, in_body, in_leg_reach, is_return, origin_of, point_of, sensor_of

_POINTS, _MOST_LOOKS = 2500, 60_000
_AHEAD = 16  # looks by which memory is asked for early
REACH = 3.0  # metres from the base


class View(NamedTuple):
    """Positions are (3, N) float32 in metres from the base, along the odometry's axes, and sorted by x."""

    points: np.ndarray
    origins: np.ndarray
    sensors: np.ndarray  # (N,)
    seeds: np.ndarray  # indices of the points out of the legs' reach, in an order that spreads evenly


def view_of(cloud: Cloud, rotation: np.ndarray, body_boxes: np.ndarray) -> View:
    rows = _sample(cloud, rotation.astype(np.float32), body_boxes)
    order = np.argsort(rows[:, 0])
    columns, sensors = np.empty((6, len(rows)), np.float32), np.empty(len(rows), np.uint8)
    return View(columns[:3], columns[3:], sensors, _arrange(columns, sensors, rows, order))


@brief
def _arrange(columns: np.ndarray, sensors: np.ndarray, rows: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Fill in `rows` in that order, and return the seeds."""
    seeds, count = np.empty_like(order), 0
    for place in range(len(order)):
        for column in range(6):
            columns[column, place] = rows[order[place], column]
        sensors[place], seeds[order[place]] = rows[order[place], 6], place
    for row in range(len(rows)):
        seeds[count], count = seeds[row], count + (rows[row, 7] > 0)
    return seeds[:count]


@brief
def _sample(cloud: Cloud, turn: np.ndarray, body_boxes: np.ndarray) -> np.ndarray:
    """(N, 8): point and origin, turned; sensor, and whether it is out of the legs' reach."""
    rows, count, total = np.empty((_POINTS, 8), np.float32), 0, len(cloud.points)
    stride = int(0.618034 * total) + 1  # The golden ratio does not beat against an image's rows.
    while math.gcd(stride, total) > 1:
        stride += 1
    for look in range(min(total, _MOST_LOOKS)):
        i, ahead = look * stride % total, (look + _AHEAD) * stride % total
        prefetch(cloud.points, 3 * ahead)
        prefetch(cloud.origins, 3 * ahead)
        (x, y, z), (ox, oy, oz) = point_of(cloud, i), origin_of(cloud, i)
        is_usable = is_return(x, y, z, x - ox, y - oy, z - oz) and x * x + y * y + z * z < REACH**2
        if is_usable and not in_body(body_boxes, x, y, z):
            row = rows[count]
            for axis in range(3):
                u, v, w = turn[axis, 0], turn[axis, 1], turn[axis, 2]
                row[axis], row[3 + axis] = u * x + v * y + w * z, u * ox + v * oy + w * oz
            row[6], row[7] = sensor_of(cloud, i), not in_leg_reach(x, y, z)
            count += 1
            if count == _POINTS:
                break
    return rows[:count]
