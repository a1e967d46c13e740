"""Finding and undoing the pitch error of each sensor's mounting.

The slope that a sensor sees is the floor's plus this error. The slope that the odometry climbs is the floor's
plus its drift. Each of the three is usually zero, so the least sum of their sizes explains both: the floor's
slope is the median of zero, the seen one and the climbed one.
"""

import math

import numpy as np

from neural_scene.base.checks import MAX_SENSORS
from neural_scene.base.compiled import brief, compiled
from neural_scene.mapping.cloud import Cloud, is_return, origin_of, point_of, sensor_of
from neural_scene.registration.view import View

_LEAST, _GREATEST = math.radians(0.6), math.radians(3.5)
_FEWEST_POINTS, _MOST_POINTS, _RANGE = 40, 200, 2.0
_ROBUST_SCALES = (0.08, 0.04, 0.02)  # metres, narrowing
_LEAST_SHARE = 0.75  # of the low points
_LEAST_SPREAD = 0.12  # metres of standard deviation, along the heading
_SAME_FLOOR = 0.03  # metres from one stride to the next, beyond what the slope explains
_STRIDE, _LONGEST_STRIDE = 0.05, 1.0  # metres; less may be the odometry's jitter, which climbs no slope
_LEAST_WALK, _LEAST_STRIDES, _MEMORY = 0.4, 3, 6.0  # metres, strides, metres
_DEVIATIONS = 5.0  # of the mean seen slope, with one independent sample for each least walk


class PitchErrors:
    """Compares the floor's slope, as each sensor sees it, with the rise of that floor along the walk."""

    def __init__(self) -> None:
        # Strides; and sums over the distance walked of 1, the seen slope, its square, and the climbed slope.
        self._sums, self._angles = np.zeros((5, MAX_SENSORS)), np.zeros(MAX_SENSORS)
        self._position, self._last = np.full(2, np.inf), np.full((2, MAX_SENSORS), np.nan)

    def learn(self, view: View, pose: np.ndarray) -> bool:
        """`view` is of the cloud as it was measured. True if a sensor's correction has changed abruptly."""
        step = pose[:2, 3] - self._position
        if np.hypot(*step) < _STRIDE or pose[2, 2] < 0.8:
            return False
        ahead = np.array([pose[1, 1], -pose[0, 1]]) / math.hypot(pose[0, 1], pose[1, 1])
        reaches, heights, slopes = _floors(view, ahead)
        forward, heights = float(np.nan_to_num(step, neginf=9) @ ahead), heights + pose[2, 3]
        # Heights are compared amid the points. Under the sensor, an uneven floor's would be guesswork.
        rises = heights - self._last[1] - slopes * (reaches - self._last[0])
        self._position, self._last = pose[:2, 3].copy(), np.array([reaches, heights])
        if (distance := abs(forward)) > _LONGEST_STRIDE:
            return False
        ones = np.ones(MAX_SENSORS)
        terms = np.array(
            [ones, distance * ones, distance * slopes, distance * slopes**2, rises * np.sign(forward)]
        )
        is_same_floor = np.abs(rises) < _SAME_FLOOR + _GREATEST * distance
        self._sums += np.where(is_same_floor, terms - self._sums * distance / _MEMORY, 0)
        seen, squares, climbed = self._sums[2:] / np.maximum(self._sums[1], _LEAST_WALK)
        angles = seen - np.clip(climbed, np.minimum(seen, 0), np.maximum(seen, 0))
        # An uneven floor's slope varies along the walk, and a mounting's error does not.
        doubt = _DEVIATIONS**2 * (squares - seen**2) * _LEAST_WALK / np.maximum(self._sums[1], _LEAST_WALK)
        doubt += (seen - angles) ** 2  # A real slope is seen and climbed in other places, so never alike.
        is_sure = (angles**2 > doubt) & (self._sums[0] > _LEAST_STRIDES) & (self._sums[1] > _LEAST_WALK)
        before, self._angles = self._angles, angles * (is_sure & (np.abs(angles) > _LEAST))
        return bool(np.abs(self._angles - before).max() > _LEAST)

    def corrected(self, cloud: Cloud) -> Cloud:
        """The cloud as well-mounted sensors would have measured it; the same object if they are."""
        points = _levelled(cloud, self._angles)  # Always called, so that warming up compiles it.
        return cloud._replace(points=points) if len(points) else cloud


@brief
def _floors(view: View, ahead: np.ndarray) -> np.ndarray:
    """(3, sensors), of a near-level plane through most low points: its middle's reach and height, slope."""
    points, counts = np.ones((MAX_SENSORS, _MOST_POINTS, 4)), np.zeros(MAX_SENSORS, np.int64)
    for i in view.seeds:
        x, y = view.points[0, i] - view.origins[0, i], view.points[1, i] - view.origins[1, i]
        sensor, z = view.sensors[i], view.points[2, i]
        if counts[sensor] < _MOST_POINTS and z < 0 and x * x + y * y < _RANGE**2:
            point = points[sensor, counts[sensor]]
            point[1], point[2], point[3] = x * ahead[0] + y * ahead[1], y * ahead[0] - x * ahead[1], z
            counts[sensor] += 1
    floors = np.full((3, MAX_SENSORS), np.nan)
    for sensor in range(MAX_SENSORS):
        if counts[sensor] >= _FEWEST_POINTS:
            floors[0, sensor], floors[1, sensor], floors[2, sensor] = _floor(points[sensor, : counts[sensor]])
    return floors


@compiled
def _floor(points: np.ndarray) -> tuple[float, float, float]:
    """`points` are rows of 1, ahead, aside and height."""
    height, slope, lean = np.median(points[:, 3]), 0.0, 0.0
    for scale in _ROBUST_SCALES:
        moments, pull, inliers = 1e-6 * np.eye(3), np.zeros(3), 0
        for point in points:
            residual = (point[3] - height - slope * point[1] - lean * point[2]) / scale
            inliers += abs(residual) < 1
            for row in range(3):
                weighted = point[row] / (1 + residual**2) ** 2
                pull[row] += weighted * point[3]
                for column in range(3):
                    moments[row, column] += weighted * point[column]
        height, slope, lean = np.linalg.solve(moments, pull)
    reach = moments[0, 1] / moments[0, 0]
    is_wide = moments[1, 1] / moments[0, 0] - reach**2 > _LEAST_SPREAD**2
    is_floor = is_wide and max(abs(slope), abs(lean)) < _GREATEST and inliers > _LEAST_SHARE * len(points)
    return (reach, height + slope * reach, slope) if is_floor else (np.nan, np.nan, np.nan)


@compiled
def _levelled(cloud: Cloud, angles: np.ndarray) -> np.ndarray:
    """The points, each turned nose down about its sensor by that sensor's error; none without errors."""
    points = cloud.points[: len(cloud.points) * angles.any()].copy()
    cosines, sines = np.cos(angles), np.sin(angles)
    for i in range(len(points)):
        (px, py, pz), (ox, oy, oz), sensor = point_of(cloud, i), origin_of(cloud, i), sensor_of(cloud, i)
        if is_return(px, py, pz, px - ox, py - oy, pz - oz):
            points[i, 0] = ox + cosines[sensor] * (px - ox) + sines[sensor] * (pz - oz)
            points[i, 2] = oz + cosines[sensor] * (pz - oz) - sines[sensor] * (px - ox)
    return points
