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
    rows = _sample(cloud, body_boxes)
    turn = rotation.astype(np.float32)
    order = np.argsort(rows[:, :3] @ turn[0])
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    picked = rows.take(order, axis=0).T
    return View(turn @ picked[:3], turn @ picked[3:6], picked[6].astype(np.uint8), places[rows[:, 7] > 0])


@brief
def _sample(cloud: Cloud, body_boxes: np.ndarray) -> np.ndarray:
    """(N, 8): point, origin, sensor, and whether it is out of the legs' reach."""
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
            row[0], row[1], row[2], row[3], row[4], row[5] = x, y, z, ox, oy, oz
            row[6], row[7] = sensor_of(cloud, i), not in_leg_reach(x, y, z)
            count += 1
            if count == _POINTS:
                break
    return rows[:count]
