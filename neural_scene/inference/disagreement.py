"""How far new points lie from the ground that earlier ones showed.

The networks state the deviation that they met in training. Real sensors are also miscalibrated, warped and
late, and real ground is rough or soft. No single cloud shows that, but the next one does. Noise that the map
averages away counts too: a sensor's bias cannot be measured, and is of the size of its scatter.
"""

import numpy as np

from neural_scene.terrain.ground import ELEVATION, OBSERVED, VARIANCE, Ground

_SAMPLED, _REMEMBERED = 200, 1000  # points of a cloud; of all clouds
_NEW_VIEWPOINT = 0.05  # metres, or radians
_SAME_SURFACE = 0.12  # metres; a point that is farther from the ground lies on something else
_AROUND = 0.07 * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])  # metres
_LEVEL = 0.07  # metres of height around a point; with more, it may lie on a riser
# These shares of normal errors lie within so many deviations. The median alone misses real errors' tails.
_SHARES, _DEVIATIONS = np.array([0.5, 0.9]), np.array([0.6745, 1.645])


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
            sampled = points[:: len(points) // _SAMPLED + 1]
            placed = (
                sampled[np.isfinite(sampled).all(1)] @ pose[:3, :3].T + pose[:3, 3] + drift - earlier_drift
            )
            distances = _distances(last, placed)
            self._latest = np.append(self._latest, distances)[-_REMEMBERED:]
            if has_moved:
                self._on_the_way = np.append(self._on_the_way, distances)[-_REMEMBERED:]
        self._last = ground, drift
        if has_moved:
            self._viewpoint = pose.copy()
        variance = max(_deviation(self._latest), _deviation(self._on_the_way)) ** 2
        for layers in (ground.coarse, ground.fine):
            layers[VARIANCE] += variance


def _deviation(distances: np.ndarray) -> float:
    if not len(distances):
        return 0.0
    return float((np.sort(distances)[(_SHARES * len(distances)).astype(int)] / _DEVIATIONS).max())


def _distances(ground: Ground, points: np.ndarray) -> np.ndarray:
    """Of those (N, 3) points that lie on level, observed ground."""
    layers = ground.sample((points[:, :2] + _AROUND[:, None]).reshape(-1, 2)).reshape(4, len(_AROUND), -1)
    distances = np.abs(points[:, 2] - layers[ELEVATION, 0])
    is_level = np.ptp(layers[ELEVATION], axis=0) < _LEVEL
    return distances[is_level & (layers[OBSERVED, 0] > 0) & (distances < _SAME_SURFACE)]
