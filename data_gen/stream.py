"""A trajectory as a robot would report it, with the truth beside it. Each stream differs."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.transform import Rotation

from data_gen.chance import chance
from data_gen.corruptions import CorruptionSettings, clouds, depth
from data_gen.corruptions.delivery import Delivery
from data_gen.corruptions.feet import Feet
from data_gen.corruptions.legs import swinging_legs
from data_gen.corruptions.odometry import Odometry
from data_gen.corruptions.scan import Fault, Scan, as_rays
from data_gen.trajectory import Trajectory

_FLIP = np.array([1, -1, 1], np.float32)
_FLIP_POSE = np.outer([1, -1, 1, 1], [1, -1, 1, 1])
_FLIP_MOTION = np.array([1, -1, 1, -1, 1, -1])


class _Truth:
    """A stream's geometry. While nothing moves, each call returns the same array."""

    def __init__(self, trajectory: Trajectory, mirrored: bool) -> None:
        self._trajectory, self._mirrored = trajectory, mirrored
        self._latest: dict[str, tuple[bytes, np.ndarray]] = {}

    def get(self, name: str, frame: int) -> np.ndarray:
        state = b"".join(mover.positions[frame].tobytes() for mover in self._trajectory.movers)
        if name not in self._latest or self._latest[name][0] != state:
            array = getattr(self._trajectory, name)(frame)
            if self._mirrored:
                array = (array[:, ::-1] if name == "triangles" else array) * _FLIP
            self._latest[name] = state, array
        return self._latest[name][1]


@dataclass(frozen=True, kw_only=True, eq=False)
class Observation:
    points: np.ndarray  # (N, 3) float32 in the base frame
    origins: np.ndarray | None  # (N, 3) float32: where the rig says that each point's sensor is
    sensor_ids: np.ndarray | None  # (N,) indices into the robot's sensors
    pose: np.ndarray  # (4, 4) base to odometry, as reported
    true_pose: np.ndarray  # (4, 4) base to world
    stamp: float  # seconds since the stream began
    frame: int  # of the trajectory
    feet: np.ndarray | None = None  # (K, 3) float32 soles in contact, in the base frame; K may be 0
    # (D, 4) x, y, z and radius, in the world, of the floor that a reliable sensor has so far been blind to
    dark: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    _truth: _Truth = field(repr=False)

    def triangles(self) -> np.ndarray:
        """(M, 3, 3) float32 outward faces of all solids now, in the world. Solids may overlap."""
        return self._truth.get("triangles", self.frame)

    def surface(self) -> np.ndarray:
        """(K, 3) float32 points on the exposed surfaces now, seen or not, in the world."""
        return self._truth.get("surface", self.frame)


def stream(
    trajectory: Trajectory,
    corruptions: CorruptionSettings,
    rng: np.random.Generator,
    *,
    order: Iterable[int] | None = None,
) -> Iterator[Observation]:
    """One observation for each frame index in `order`, which may repeat or go back; by default each once.

    A low-rate stream yields the first and then every k-th: `stamp` times the rate is the place in `order`.
    """
    settings = _settings_of_a_stream(corruptions, rng)
    delivery = Delivery(settings, trajectory.robot.origins.astype(np.float32), trajectory.rate, rng)
    dark: list[np.ndarray] = []
    faults = _draw_faults(trajectory, settings, dark, rng)
    odometry = Odometry(settings, trajectory.rate / delivery.stride, rng)
    mirrored = chance(rng, settings.mirror_share)
    feet = Feet(trajectory, rng) if chance(rng, settings.feet_share) else None
    truth, motions = _Truth(trajectory, mirrored), _motions(trajectory)
    flip_pose, flip_motion = (_FLIP_POSE, _FLIP_MOTION) if mirrored else (1, 1)
    sensors = trajectory.robot.origins.astype(np.float32)
    frames = range(len(trajectory)) if order is None else order
    for count, (previous, frame) in enumerate(itertools.pairwise(itertools.chain([-1], frames))):
        if not delivery.wants(count):
            continue
        scan = _scan(trajectory, frame, sensors, motions[frame] * np.sign(frame - previous))
        for fault in faults:
            fault(scan)
        if not (returned := scan.ranges > 0).all():
            scan.select(np.flatnonzero(returned))
        if (cloud := delivery.deliver(scan, count)) is None:
            continue
        (points, origins, ids), stamp = cloud, count / trajectory.rate
        soles = feet.report(scan.pose, scan.motion, scan.height, stamp) if feet else None
        patches, true_pose = np.reshape(dark, (-1, 4)), scan.pose * flip_pose
        for array in (points, origins, soles, patches):
            if mirrored and array is not None:
                array[:, 1] *= -1
        yield Observation(
            points=points,
            origins=origins,
            sensor_ids=ids,
            pose=odometry.report(true_pose, scan.motion * flip_motion),
            true_pose=true_pose,
            stamp=stamp,
            frame=frame,
            feet=soles,
            dark=patches,
            _truth=truth,
        )


def _settings_of_a_stream(settings: CorruptionSettings, rng: np.random.Generator) -> CorruptionSettings:
    if not settings.enabled:
        return CorruptionSettings.only()
    if not chance(rng, settings.clean_share):
        return settings
    kept = ("range_noise", "range_noise_growth", "feet_share", "mirror_share", "turn", "square_share")
    return CorruptionSettings.only(**{name: getattr(settings, name) for name in kept})


def _draw_faults(
    trajectory: Trajectory, settings: CorruptionSettings, dark: list[np.ndarray], rng: np.random.Generator
) -> list[Fault]:
    """In the order in which they act: on the light, in the sensor, then in the driver."""
    robot, is_patchy = trajectory.robot, chance(rng, settings.patchy_share)
    menu: list[tuple[float, Callable[[], Fault]]] = [
        (settings.sparse_share, lambda: clouds.sparse(rng)),
        # A patchy sensor's silence misleads nobody, so its black floor does not count as dark.
        (settings.black_floor_share, lambda: clouds.bad_floor(rng, [] if is_patchy else dark, mirrors=False)),
        (is_patchy, lambda: depth.patchy(rng, robot)),
        (settings.wet_floor_share, lambda: clouds.bad_floor(rng, dark, mirrors=True)),
        (settings.legs_share, lambda: swinging_legs(rng, robot, trajectory.rate)),
        (settings.flying_pixels_share, lambda: clouds.flying_pixels(rng)),
        (settings.patches_share, lambda: clouds.removed_patch(rng)),
        (settings.dense_share, lambda: clouds.dense(rng)),
        (settings.blobs_share, lambda: clouds.blobs(rng)),
        (1, lambda: clouds.outliers(rng, settings.min_outliers, settings.outliers)),
        (1, lambda: clouds.range_noise(rng, settings, robot)),
        (settings.warp_share, lambda: depth.warped(rng, settings.warp, robot)),
        (settings.cropped_share, lambda: depth.cropped(rng, robot)),
        (settings.mounting_share, lambda: clouds.mounting_errors(rng, settings.mounting_degrees, robot)),
        (settings.lag_share / 2, lambda: clouds.sensor_lag(rng, settings.lag_seconds, robot)),
        (settings.dropout_share, lambda: clouds.sensor_dropout(rng, robot)),
        (settings.blackout_share, lambda: clouds.blackout(rng)),
    ]
    return [make() for share, make in menu if chance(rng, share)]


def _scan(trajectory: Trajectory, frame: int, sensors: np.ndarray, motion: np.ndarray) -> Scan:
    points, ids = trajectory.cloud(frame)
    ranges = as_rays(points, sensors, ids)
    return Scan(
        sensor_origins=sensors,
        ids=ids,
        directions=points,
        ranges=ranges,
        pose=trajectory.poses[frame],
        motion=motion,
        height=float(trajectory.heights[frame]),
    )


def _motions(trajectory: Trajectory) -> np.ndarray:
    """(T, 6) velocities of the base in its own frame: linear, then angular."""
    if len(trajectory) == 1:
        return np.zeros((1, 6))
    steps = np.linalg.inv(trajectory.poses[:-1]) @ trajectory.poses[1:]
    motions = np.column_stack([steps[:, :3, 3], Rotation.from_matrix(steps[:, :3, :3]).as_rotvec()])
    return np.concatenate([motions[:1], motions]) * trajectory.rate
