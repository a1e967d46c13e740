"""How likely the ground is to be a drop: more than a step below where walking straight at it leads."""

import math

import numpy as np

from neural_scene.base.compiled import compiled, inlined
from neural_scene.grids.lattice import COARSE_VOXEL, COLUMNS, FINE_INSET, FINE_VOXEL, GRID
from neural_scene.terrain.elevation import STEP_HEIGHT
from neural_scene.terrain.ground import ELEVATION, Ground

_STRIDE = 0.125
_STANCE = 0.3  # metres from the base along each axis
_BASE_HEIGHT = 0.5  # taken where it is not known


def drop_chances(ground: Ground, base: np.ndarray, xy: np.ndarray, step: float = STEP_HEIGHT) -> np.ndarray:
    """(K,) from 0 to 1 at (K, 2) points, for a base at (3,) in the odometry frame; NaN outside the map."""
    return chances_below(ground, xy, ground_levels(ground, base, xy, step) - step)


def chances_below(ground: Ground, xy: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """(K,) that the ground at (K, 2) points is under (K,) heights."""
    found = np.full(len(xy), np.nan)
    grids = (0.0, COARSE_VOXEL), (FINE_INSET * COARSE_VOXEL, FINE_VOXEL)
    for chances, (inset, voxel) in zip(ground.chances, grids, strict=False):
        # The refiner puts all ground below its range into its lowest voxel.
        _fill_shares_below(
            found, chances, ground.corner + inset, voxel, xy, limits, 1.0 if inset else -np.inf
        )
    return found


def normal_chances_below(elevation: np.ndarray, variance: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """For maps that have lost the networks' distribution: a normal one of the same variance stands in."""
    from scipy.special import ndtr

    return ndtr((limits - elevation) / np.sqrt(np.maximum(variance, 1e-12)))


def ground_levels(ground: Ground, base: np.ndarray, xy: np.ndarray, step: float) -> np.ndarray:
    """`reached_levels` on the coarse grid."""
    column = COARSE_VOXEL / 2
    heights = ground.coarse[ELEVATION].astype(np.float64) + ground.corner[2]
    return reached_levels(heights, ground.corner[:2] + column / 2, column, base, xy, step)


def reached_levels(
    elevation: np.ndarray,
    origin: np.ndarray,
    resolution: float,
    base: np.ndarray | None,
    xy: np.ndarray,
    step: float,
) -> np.ndarray:
    """(K,) heights at which a robot would arrive at (K, 2) points, passing over pits and through walls.

    `elevation` is a grid whose first cell is centred at `origin`. Without a `base`, the robot stands in
    its middle.
    """
    heights = np.array(elevation, np.float64, order="C")
    start = (np.array(heights.shape) - 1) / 2 if base is None else (base[:2] - origin) / resolution
    (i, j), reach = start.round().astype(int), round(_STANCE / resolution)
    stance = np.sort(heights[max(i - reach, 0) : i + reach + 1, max(j - reach, 0) : j + reach + 1], None)
    stance = stance[np.isfinite(stance)]
    if base is not None:
        top = float(base[2])
    else:
        top = float(stance[len(stance) // 2]) + _BASE_HEIGHT if len(stance) else -math.inf
    below = stance[stance < top]
    # The upper part, since the robot may be stepping over a gap.
    level = float(below[len(below) * 3 // 4]) if len(below) else top
    return _walk(heights, start, level, xy, np.array(origin, np.float64), resolution, step)


@compiled
def _walk(
    heights: np.ndarray,
    start: np.ndarray,
    level: float,
    xy: np.ndarray,
    origin: np.ndarray,
    width: float,
    step: float,
) -> np.ndarray:
    """Along a fan of rays, once, and not to each point: that would take five times as long."""
    last_i, last_j = heights.shape[0] - 1.0, heights.shape[1] - 1.0
    i, j, stride = min(max(start[0], 0.0), last_i), min(max(start[1], 0.0), last_j), _STRIDE / width
    reach = math.hypot(max(i, last_i - i), max(j, last_j - j))
    rays, strides = 4 * int(reach + 1), int(reach / stride) + 1
    fan, levels = np.full((strides, rays), level), np.empty(len(xy))
    for ray in range(rays):
        angle = 2 * math.pi * ray / rays
        di, dj = stride * math.cos(angle), stride * math.sin(angle)
        for k in range(1, strides):
            u, v = min(max(i + k * di, 0.0), last_i), min(max(j + k * dj, 0.0), last_j)
            height = heights[np.uint32(u + 0.5), np.uint32(v + 0.5)]
            fan[k, ray] = height if abs(height - fan[k - 1, ray]) <= step else fan[k - 1, ray]
    for n in range(len(xy)):
        di, dj = (xy[n, 0] - origin[0]) / width - i, (xy[n, 1] - origin[1]) / width - j
        if abs(di) + abs(dj) < np.inf:  # Fast maths folds `isfinite` to True.
            short = math.sqrt(di * di + dj * dj) / stride - 0.5  # No point sets its own level.
            k = int(min(max(short, 0.0), strides - 1.0))
            levels[n] = fan[k, int((_turns(di, dj) + 1) * rays + 0.5) % rays]
        else:
            levels[n] = np.nan
    return levels


@inlined
def _turns(x: float, y: float) -> float:
    """atan2(y, x) / 2π within 0.001, at a fifth of its cost."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), 1e-12)
    turns = ratio * (0.125 + 0.0435 * (1 - ratio))
    turns = 0.25 - turns if abs(y) > abs(x) else turns
    return math.copysign(0.5 - turns if x < 0 else turns, y)


@compiled
def _fill_shares_below(
    found: np.ndarray,
    chances: np.ndarray,
    corner: np.ndarray,
    voxel: float,
    xy: np.ndarray,
    limits: np.ndarray,
    lowest: float,
) -> None:
    for n in range(len(xy)):
        u, v = (xy[n, 0] - corner[0]) / (voxel / 2), (xy[n, 1] - corner[1]) / (voxel / 2)
        layer = (limits[n] - corner[2]) / voxel
        if 0 <= u < COLUMNS and 0 <= v < COLUMNS and layer > lowest:
            i, j, below = np.uint32(u), np.uint32(v), 0
            for k in range(math.ceil(min(layer - 0.5, GRID))):
                below += chances[i >> 1, k, j >> 1, i & 1, j & 1]
            found[n] = min(below, 255) / 255
