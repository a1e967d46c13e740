"""A scan thinned to a few hundred surface patches, which is what the checks on a run look at."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from neural_scene.sensors.frame import PlacedScan

_REACH = 3.5  # metres from the base
_CELL = 0.06
_MAX_POINTS = 20_000
_PATCHES = 400
_NEIGHBOURS = 14
_LARGEST_PATCH = 0.5


class Patches(NamedTuple):
    """In the base frame at the scan's stamp. Normals face the sensor, and are zero where nothing is flat."""

    points: np.ndarray
    normals: np.ndarray


def find_patches(scan: PlacedScan, rng: np.random.Generator) -> Patches:
    points = scan.points
    if len(points) > _MAX_POINTS:
        points = points[rng.integers(len(points), size=_MAX_POINTS)]
    centroids = _centroids(points[np.linalg.norm(points, axis=1) < _REACH].astype(np.float64))
    chosen = centroids[rng.permutation(len(centroids))[:_PATCHES]]
    if len(centroids) < _NEIGHBOURS:
        return Patches(chosen, np.zeros_like(chosen))
    distances, indices = KDTree(centroids).query(chosen, _NEIGHBOURS)
    offsets = centroids[indices] - centroids[indices].mean(axis=1, keepdims=True)
    spreads, axes = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets)
    # A LiDAR's ring is a line, which lies in every plane.
    is_flat = (spreads[:, 0] < 0.06 * spreads[:, 1]) & (spreads[:, 1] > 0.08 * spreads[:, 2])
    normals = axes[:, :, 0] * (is_flat & (distances[:, -1] < _LARGEST_PATCH))[:, None]
    origin = np.zeros(3) if scan.origins is None else scan.origins[0]
    return Patches(chosen, normals * np.sign(np.sum(normals * (origin - chosen), axis=1, keepdims=True)))


def _centroids(points: np.ndarray) -> np.ndarray:
    cells = np.floor((points + _REACH) / _CELL).astype(np.int64) @ (1 << 20, 1 << 10, 1)
    _, members, counts = np.unique(cells, return_inverse=True, return_counts=True)
    return np.stack([np.bincount(members, axis) for axis in points.T], axis=1) / counts[:, None]
