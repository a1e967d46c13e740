"""How far new points lie from the ground that earlier ones showed.

The networks state the deviation that they met in training. Real sensors are also miscalibrated, warped and
late, and real ground is rough or soft. No single cloud shows that, but the next one does. Noise that the map
averages away counts too: a sensor's bias cannot be measured, and is of the size of its scatter.
"""

import numpy as np

from neural_scene.base.compiled import compiled
from neural_scene.mapping.cloud import transformed
from neural_scene.terrain.ground import ELEVATION, OBSERVED, VARIANCE, Ground

_SAMPLED, _REMEMBERED = 200, 1000  # points of a cloud; of all clouds
_NEW_VIEWPOINT = 0.05  # metres, or radians
_SAME_SURFACE = 0.12  # metres; a point that is farther from the ground lies on something else
_AROUND = 0.07 * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])  # metres
_LEVEL = 0.07  # metres of height around a point; with more, it may lie on a riser
# These shares of normal errors lie within so many deviations. The median alone misses real errors' tails.
_DEVIATIONS = {0.5: 0.6745, 0.9: 1.645}


class Disagreement:
    """One robot's distances from points to the map before them.

    Clouds from one place share their bias and agree, however wrong they are. So the distances from new
    viewpoints are also kept apart, where standing still does not displace them.
    """

    def __init__(self) -> None:
        self._last: tuple[Ground, np.ndarray] | None = None
        self._viewpoint = np.eye(4)
        self._latest = self._on_the_way = np.empty(0)

    def widen(self, ground: Ground, points: np.ndarray, pose: np.ndarray, drift: np.ndarray) -> None:
        """Hold (N, 3) points in the base frame against the last ground, and add to this one's variance."""
        has_moved = np.abs(pose - self._viewpoint).max() > _NEW_VIEWPOINT
        if self._last is not None:
            last, earlier_drift = self._last
            xy, heights = np.empty((len(_AROUND) * _SAMPLED, 2)), np.empty(_SAMPLED)
            count = _place(xy, heights, points, pose, drift - earlier_drift)
            distances = _distances(last.sample(xy[: len(_AROUND) * count]), heights[:count])
            self._latest = np.concatenate((self._latest, distances))[-_REMEMBERED:]
            if has_moved:
                self._on_the_way = np.concatenate((self._on_the_way, distances))[-_REMEMBERED:]
        self._last = ground, drift
        if has_moved:
            self._viewpoint = pose.copy()
        variance = max(_deviation(self._latest), _deviation(self._on_the_way)) ** 2
        for layers in (ground.coarse, ground.fine):
            layers[VARIANCE] += variance


def _deviation(distances: np.ndarray) -> float:
    if not len(distances):
        return 0.0
    ordered = np.sort(distances)
    return max(ordered.item(int(share * len(ordered))) / size for share, size in _DEVIATIONS.items())


@compiled
def _place(
    xy: np.ndarray, heights: np.ndarray, points: np.ndarray, pose: np.ndarray, shift: np.ndarray
) -> int:
    """Fill in the heights of a sample of the points, and the places `_AROUND` each. Returns their count."""
    count = 0
    for i in range(0, len(points), len(points) // _SAMPLED + 1):
        x, y, z = transformed(pose, points[i, 0], points[i, 1], points[i, 2])
        if abs(x + y + z) < np.inf:
            for n in range(len(_AROUND)):
                row = count * len(_AROUND) + n
                xy[row, 0], xy[row, 1] = x + shift[0] + _AROUND[n, 0], y + shift[1] + _AROUND[n, 1]
            heights[count], count = z + shift[2], count + 1
    return count


@compiled
def _distances(layers: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Of those points that lie on level, observed ground. `layers` are sampled around each."""
    distances, count = np.empty(len(heights)), 0
    for i in range(len(heights)):
        around = layers[ELEVATION, i * len(_AROUND) : (i + 1) * len(_AROUND)]
        distances[count] = abs(heights[i] - around[0])
        is_level, is_observed = around.max() - around.min() < _LEVEL, layers[OBSERVED, i * len(_AROUND)] > 0
        count += is_level & is_observed & (distances[count] < _SAME_SURFACE)
    return distances[:count]
