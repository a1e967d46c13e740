"""The ground's layers at two resolutions, and how a point is looked up in them."""

import math
from dataclasses import dataclass

import numpy as np

from neural_scene.base.compiled import compiled, inlined
from neural_scene.grids.lattice import COARSE_VOXEL, COLUMNS, FINE_INSET, FINE_VOXEL, GRID

ELEVATION, VARIANCE, OBSERVED, CEILING = range(4)
Decoded = tuple[np.ndarray, np.ndarray]  # one grid's layers and chances

_COARSE_COLUMN, _FINE_COLUMN = COARSE_VOXEL / 2, FINE_VOXEL / 2
_INSET = FINE_INSET * COARSE_VOXEL
STEEPEST_SLOPE = 1.2  # rise over a column's width; anything steeper is a step


@dataclass(frozen=True)
class Ground:
    """Both grids' (4, 64, 64) layers, with heights in metres above `corner`, the coarse grid's lowest.

    `chances` are each grid's, of 255, that a column's ground is in a voxel. They are (32, 32, 32, 2, 2), in
    the order of decoding: the voxel's x, z and y, and the column's x and y within it.
    """

    coarse: np.ndarray
    fine: np.ndarray
    corner: np.ndarray
    chances: tuple[np.ndarray, ...]  # without a refiner, only the coarse grid's

    @classmethod
    def nested(cls, outer: Decoded, inner: Decoded | None, corner: np.ndarray) -> "Ground":
        """Join the coarse and the fine layers, each measured from its own grid's bottom. The coarse ones
        stand in beyond the fine grid's height range."""
        coarse, middle = outer[0], slice(COLUMNS // 4, 3 * COLUMNS // 4)
        joined = coarse[:, middle, middle].repeat(2, 2).repeat(2, 1)
        if inner is not None:
            _refine(joined, inner[0])
        return cls(coarse, joined, corner, tuple(each[1] for each in (outer, inner) if each is not None))

    def sample(self, xy: np.ndarray) -> np.ndarray:
        """The (4, K) layers at (K, 2) float64 points of the odometry frame; NaN outside the map."""
        return _sample(self.coarse, self.fine, self.corner, xy)


@compiled
def _refine(joined: np.ndarray, fine: np.ndarray) -> None:
    """Replace the coarse network's layers over the fine columns, in place."""
    inset, top = np.float32(_INSET), (GRID - 1) * FINE_VOXEL
    for i in range(COLUMNS):
        for j in range(COLUMNS):
            height, ceiling = fine[ELEVATION, i, j], joined[CEILING, i, j]
            # Where the refiner sees no ground in range, the coarse network may not put one there.
            agrees = (joined[ELEVATION, i, j] > height + inset) == (height > FINE_VOXEL)
            if FINE_VOXEL < height < top or not agrees:
                joined[ELEVATION, i, j] = height + inset
                joined[VARIANCE, i, j], joined[OBSERVED, i, j] = fine[VARIANCE, i, j], fine[OBSERVED, i, j]
            ceiling = min(fine[CEILING, i, j] + inset, ceiling if ceiling > _INSET + top else np.inf)
            joined[CEILING, i, j] = ceiling if ceiling > joined[ELEVATION, i, j] else np.inf


@compiled
def _sample(coarse: np.ndarray, fine: np.ndarray, corner: np.ndarray, xy: np.ndarray) -> np.ndarray:
    out = np.full((4, len(xy)), np.nan)
    for n in range(len(xy)):
        x, y = xy[n, 0] - corner[0], xy[n, 1] - corner[1]
        layers, width, u, v = fine, _FINE_COLUMN, (x - _INSET) / _FINE_COLUMN, (y - _INSET) / _FINE_COLUMN
        if not (0 <= u < COLUMNS and 0 <= v < COLUMNS):
            layers, width, u, v = coarse, _COARSE_COLUMN, x / _COARSE_COLUMN, y / _COARSE_COLUMN
        if 0 <= u < COLUMNS and 0 <= v < COLUMNS:
            out[ELEVATION, n] = corner[2] + elevation_between(layers, u, v, STEEPEST_SLOPE * width)
            out[VARIANCE, n] = layers[VARIANCE, int(u), int(v)]
            out[OBSERVED, n] = layers[OBSERVED, int(u), int(v)]
            out[CEILING, n] = corner[2] + layers[CEILING, int(u), int(v)]
    return out


@inlined
def elevation_between(layers: np.ndarray, u: float, v: float, step: float) -> float:
    """Bilinear between column centres, but the nearest column's height wherever there is a step."""
    i = min(max(math.floor(u - 0.5), 0), layers.shape[1] - 2)
    j = min(max(math.floor(v - 0.5), 0), layers.shape[2] - 2)
    a, b = layers[ELEVATION, i, j], layers[ELEVATION, i, j + 1]
    c, d = layers[ELEVATION, i + 1, j], layers[ELEVATION, i + 1, j + 1]
    if max(a, b, c, d) - min(a, b, c, d) > step:
        return layers[ELEVATION, int(u), int(v)]
    s, t = u - 0.5 - i, v - 0.5 - j
    return (a * (1 - t) + b * t) * (1 - s) + (c * (1 - t) + d * t) * s
