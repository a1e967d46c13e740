"""Checks on what callers pass in. Each returns a clean array or raises `InputError`."""

import math
import numbers
import reprlib
import sys
from typing import Any

import numpy as np

from neural_scene.base.compiled import compiled
from neural_scene.base.errors import InputError

MAX_SENSORS = 16
MAX_POINTS = 20_000_000
_FARTHEST_POSITION = 1e9
_FARTHEST_SENSOR = 100.0
_MOST_FEET, _FARTHEST_FOOT = 32, 3.0
_RIGID_TOLERANCE = 5e-3  # admits rotations written with three decimals


def checked_frame(
    points: Any, pose: Any, origins: Any, sensor_ids: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, np.ndarray | None]:
    """The arguments of one update, typed as the compiled loops take them."""
    points = checked_points(points)
    return (
        points,
        checked_pose(pose),
        _checked_origins(origins, len(points)),
        _checked_ids(sensor_ids, len(points)),
    )


def checked_points(points: Any) -> np.ndarray:
    """(N, 3) float32."""
    shape = getattr(points, "shape", None)
    count = shape[0] if shape else len(points) if isinstance(points, list | tuple) else 0
    if count > MAX_POINTS:
        raise InputError(f"points has {count:,} rows, over the limit of {MAX_POINTS:,}; subsample the cloud")
    array = _array(points, "points")
    if array.ndim != 2 or array.shape[1] < 3:
        raise InputError(f"points must have shape (N, 3), not {array.shape}; reshape it to one point a row")
    if array.shape[0] in (3, 4) and array.shape[1] > 64:
        raise InputError(f"points must have shape (N, 3), not {array.shape}; transpose it")
    if array.dtype.kind != "f":
        raise InputError(f"points must be floats in metres, not {array.dtype}; convert them")
    return _for_compiled_code(array[:, :3], np.float32)


def checked_pose(pose: Any) -> np.ndarray:
    """A new (4, 4) float64 rigid transform."""
    matrix = _array(pose, "pose").astype(np.float64, order="C")
    if matrix.shape != (4, 4):
        raise InputError(f"pose must be a 4×4 matrix from the base to the odometry frame, not {matrix.shape}")
    # On so few numbers, Python's own are several times as fast as NumPy's.
    (a, b, c, _), (d, e, f, _), (g, h, i, _), last = matrix.tolist()
    if not all(abs(value) < _FARTHEST_POSITION for value in matrix.ravel().tolist()):
        raise InputError(f"pose must be finite and within {_FARTHEST_POSITION:g} m; check the odometry")
    if max(*map(abs, last[:3]), abs(last[3] - 1)) > 1e-6:
        raise InputError(f"pose must end with the row [0, 0, 0, 1], not {last}; is it transposed?")
    lengths = a * a + d * d + g * g - 1, b * b + e * e + h * h - 1, c * c + f * f + i * i - 1
    shears = a * b + d * e + g * h, a * c + d * f + g * i, b * c + e * f + h * i
    volume = a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    if max(map(abs, lengths + shears)) > _RIGID_TOLERANCE or volume < 0:
        raise InputError(
            "pose is not a rigid transform: it scales, shears or mirrors; normalise its quaternion"
        )
    return matrix


def _checked_origins(origins: Any, count: int) -> np.ndarray | None:
    """(1, 3) or (count, 3) float32."""
    if origins is None:
        return None
    array = _array(origins, "origins")
    if array.shape not in ((3,), (1, 3), (count, 3)):
        raise InputError(
            f"origins must have shape (3,) or ({count}, 3), one for each point, not {array.shape}"
        )
    array = _for_compiled_code(array.reshape(-1, 3), np.float32)
    if not _are_near(array.reshape(-1)):
        raise InputError(
            f"origins must be finite and within {_FARTHEST_SENSOR:g} m; give them in metres in the base frame"
        )
    return array


@compiled
def _are_near(coordinates: np.ndarray) -> bool:
    near = True
    for n in range(len(coordinates)):
        near &= abs(coordinates[n]) < np.float32(_FARTHEST_SENSOR)
    return near


def _checked_ids(sensor_ids: Any, count: int) -> np.ndarray | None:
    """(1,) or (count,) uint8."""
    if sensor_ids is None:
        return None
    array = _array(sensor_ids, "sensor_ids")
    if array.shape not in ((), (count,)):
        raise InputError(f"sensor_ids must be one number or have shape ({count},), not {array.shape}")
    if array.size and (array.dtype.kind == "f" or array.min() < 0 or array.max() >= MAX_SENSORS):
        raise InputError(f"sensor_ids must be integers from 0 to {MAX_SENSORS - 1}; renumber the sensors")
    return _for_compiled_code(array.reshape(-1), np.uint8)


def checked_feet(feet: Any) -> np.ndarray | None:
    """(K, 3) float64, without the rows that hold NaN."""
    if feet is None:
        return None
    array = _array(feet, "feet").astype(np.float64)
    if array.shape != (0,) and (array.ndim != 2 or array.shape[1] != 3 or len(array) > _MOST_FEET):
        raise InputError(f"feet must have shape (K, 3), with K up to {_MOST_FEET}, not {array.shape}")
    array = array.reshape(-1, 3)
    array = array[~np.isnan(array).any(1)]
    if (np.abs(array) > _FARTHEST_FOOT).any():
        raise InputError(f"feet must be within {_FARTHEST_FOOT:g} m; give them in metres in the base frame")
    return array


def checked_xy(xy: Any, name: str = "xy") -> np.ndarray:
    """(K, 2) float64."""
    return checked_rows(xy, name, 2)


def checked_rows(rows: Any, name: str, width: int) -> np.ndarray:
    """(K, width) float64."""
    array = _array(rows, name)
    if array.ndim != 2 or array.shape[1] != width:
        raise InputError(f"{name} must have shape (K, {width}), not {array.shape}")
    return _for_compiled_code(array, np.float64)


def checked_number(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite float from `low` to `high`."""
    if getattr(value, "shape", None) == ():
        value = value.item()
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or not abs(value) < 1e300 or not low <= value <= high:
        limits = f" from {low:g} to {high:g}" if math.isfinite(low) else ""
        shown = " ".join(reprlib.repr(value).split())  # An array would fill many lines.
        raise InputError(f"{name} must be a finite number{limits}, not {shown}")
    return float(value)


def checked_boxes(
    boxes: Any, *, most: float = math.inf, reach: float = sys.float_info.max
) -> tuple[tuple[float, ...], ...]:
    """Body boxes as rows of six floats, none farther than `reach` from the base."""
    form = "(xmin, ymin, zmin, xmax, ymax, zmax)"
    try:
        array = np.array(boxes, np.float64).reshape(len(boxes), 6)
    except (ValueError, TypeError) as error:
        raise InputError(f"body_boxes must be rows of {form}, in metres") from error
    if len(array) > most:
        raise InputError(f"body_boxes has {len(array)} rows, over the limit of {most}; merge some")
    for box in array:
        if not ((np.abs(box) <= reach).all() and (box[:3] < box[3:]).all()):
            limit = f"within {reach:g} m of the base" if reach < sys.float_info.max else "finite"
            raise InputError(
                f"body_boxes: the body box {box.tolist()} must be {form} in metres, {limit}, "
                "and each minimum below its maximum"
            )
    return tuple(map(tuple, array.tolist()))


def _array(value: Any, name: str) -> np.ndarray:
    try:
        if hasattr(value, "detach"):  # A torch tensor; NumPy has no bfloat16.
            value = value.detach().cpu()
            value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
            value = value.numpy()
        if isinstance(value, np.ma.MaskedArray) and value.dtype.kind == "f":
            value = value.filled(np.nan)
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers ({error})") from error
    if array.dtype.kind not in "fiu":
        kind = type(value).__name__ if array.dtype == object else array.dtype
        raise InputError(f"{name} must be a plain NumPy array or torch tensor of numbers, not {kind}")
    return array


def _for_compiled_code(array: np.ndarray, dtype: type) -> np.ndarray:
    """Numba would compile again, in mid-walk, for an array that is strided or read-only."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.require(array, dtype, ["C", "A", "W", "E"])
