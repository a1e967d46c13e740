"""Scans of several sensors and times, put together as one input of the model."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from neural_scene.sensors.rig import Rig
from neural_scene.sensors.scan import Scan
from neural_scene.sensors.transforms import inverted

# A sweep is cut into slices of this many seconds, each placed by its own pose.
_SLICE_SECONDS = 5e-4
_MAX_SLICES = 256
_SLICES_PER_CHECK = 16
_FARTHEST_RETURN = 1e6


class PlacedScan(NamedTuple):
    scan: Scan
    sensor_id: int
    base_pose: np.ndarray  # at the scan's stamp
    points: np.ndarray  # (N, 3) float32 in the base frame at that stamp
    origins: np.ndarray | None  # (N, 3) or (1, 3), in the same frame


@dataclass(frozen=True, eq=False)
class Frame:
    """The arguments of one `SceneModel.update`. Points and origins are in the base frame at `stamp`."""

    stamp: float  # seconds: the stamp of its newest message
    pose: np.ndarray  # (4, 4), base to odometry frame
    points: np.ndarray  # (N, 3) float32, metres
    origins: np.ndarray | None  # (N, 3) where each point's sensor was; None if no sensor's place is known
    sensor_ids: np.ndarray  # (N,) index of each point's sensor in `FrameMerger.topics`
    # For replay's checks; not a stable part of the API.
    scans: tuple[PlacedScan, ...] = field(default=(), repr=False)


def place(scan: Scan, sensor_id: int, rig: Rig) -> PlacedScan:
    """Move a scan into the base frame at its stamp, which `rig` must cover."""
    stamp = np.array([scan.stamp])
    base_pose = rig.base_poses(stamp)[0]
    origin = rig.ray_origin(scan)
    if scan.delays is None or rig.is_world_frame(scan.frame):
        transform = inverted(base_pose) @ rig.scan_poses(scan, stamp)[0]
        points = _moved(scan.points, transform)
        origins = None if origin is None else _moved(origin[None], transform)
    else:
        points, origins = _deskew(scan, scan.delays, inverted(base_pose), origin, rig)
    settings = rig.settings.for_topic(scan.topic)
    offsets = points if origins is None else points - origins
    with np.errstate(over="ignore", invalid="ignore"):
        distance = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    kept = (distance >= (settings.min_range or 0)) & (distance <= (settings.max_range or _FARTHEST_RETURN))
    if not kept.all():
        origins = origins[kept] if origins is not None and len(origins) == len(kept) else origins
        points = points[kept]
    return PlacedScan(scan, sensor_id, base_pose, points, origins)


def join(scans: list[PlacedScan]) -> Frame:
    """One frame at the time of the last scan."""
    pose, to_base = scans[-1].base_pose, inverted(scans[-1].base_pose)
    points, origins = [], []
    for placed in scans:
        transform = to_base @ placed.base_pose
        points.append(placed.points if placed is scans[-1] else _moved(placed.points, transform))
        origin = _moved(np.zeros((1, 3)) if placed.origins is None else placed.origins, transform)
        origins.append(np.broadcast_to(origin, placed.points.shape))
    ids = np.array([placed.sensor_id for placed in scans], np.uint8).repeat([len(part) for part in points])
    known = any(placed.origins is not None for placed in scans)
    all_origins = np.concatenate(origins) if known else None
    return Frame(scans[-1].scan.stamp, pose, np.concatenate(points), all_origins, ids, tuple(scans))


def _moved(points: np.ndarray, transform: np.ndarray) -> np.ndarray:
    """In float32, unless the points or the shift are too large for it, as UTM coordinates are."""
    if points.dtype == np.float32 and np.abs(transform[:3, 3]).max() < 100:
        transform = transform.astype(np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        return (points @ transform[:3, :3].T + transform[:3, 3]).astype(np.float32, copy=False)


def _deskew(
    scan: Scan, delays: np.ndarray, to_base: np.ndarray, origin: np.ndarray | None, rig: Rig
) -> tuple[np.ndarray, np.ndarray | None]:
    """Place each point by the pose at its own time. Points whose time has no pose become NaN."""
    first, span = delays.min(), np.ptp(delays)
    count = min(int(span / _SLICE_SECONDS) + 1, _MAX_SLICES)
    times = scan.stamp + first + np.linspace(0, span, count + 1)
    poses = (to_base @ rig.scan_poses(scan, times))[:, :3].astype(np.float32)
    if not all(rig.covers(scan, time) for time in (*times[::_SLICES_PER_CHECK], times[-1])):
        poses[[not rig.covers(scan, time) for time in times]] = np.nan
    slices = np.rint((delays - first) * (count / max(span, 1e-9))).astype(np.intp)
    with np.errstate(over="ignore", invalid="ignore"):
        each = poses.take(slices, axis=0)
        points = np.einsum("nij,nj->ni", each[:, :, :3], scan.points.astype(np.float32)) + each[:, :, 3]
    if origin is None:
        return points, None
    return points, (poses @ np.append(origin, 1).astype(np.float32)).take(slices, axis=0)
