"""A walk through a room of boxes, as ROS messages in any container. It shares no code with the readers."""

import io
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import mcap.writer
import numpy as np
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

EPOCH = 1_700_000_000.0
OPTICAL = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])
WIDTH, HEIGHT, FOCAL = 48, 36, 30.0
INTRINSICS = (FOCAL, FOCAL, 23.5, 17.5)
BOXES = np.array(
    [
        [-20, -20, -1, 20, 20, 0],
        [1.5, 0.9, 0, 2.2, 1.6, 0.3],
        [2.6, -1.5, 0, 3.4, -0.6, 0.2],
        [-1.8, -0.4, 0, -1.2, 0.9, 0.6],
        [4.5, -3, 0, 4.7, 3, 2],
        [-3, 2.3, 0, 5, 2.5, 2],
        [-3, -2.2, 0, 5, -2.0, 2],
    ]
)
_LIVOX_POINT = (
    "uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z\nuint8 reflectivity\nuint8 tag\nuint8 line"
)
_LIVOX = (
    "std_msgs/Header header\nuint64 timebase\nuint32 point_num\nuint8 lidar_id\nuint8[3] "
    "rsvd\nCustomPoint[] points"
)


def rigid(x=0.0, y=0.0, z=0.0, roll=0.0, pitch=0.0, yaw=0.0):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", [roll, pitch, yaw], degrees=True).as_matrix()
    matrix[:3, 3] = x, y, z
    return matrix


CAMERA = rigid(0.3, 0, 0.1, 0, 30, 0)
LIDAR = rigid(-0.1, 0, 0.2, 0, 0, 90)


def base_pose(t):
    """A trot that weaves, and goes back and forth so that it can last any time."""
    sway = np.sin(2 * np.pi * 1.5 * t)
    return rigid(
        1 - 1.6 * np.cos(0.5 * t + 0.9),
        0.3 * np.sin(0.8 * t),
        0.5 + 0.01 * sway,
        2 * np.sin(4.7 * t),
        2 * sway,
        25 * np.sin(1.1 * t),
    )


def cast(pose, directions):
    """How many times its length each direction runs before it hits; inf beyond 8."""
    with np.errstate(divide="ignore", invalid="ignore"):
        hits = (BOXES.reshape(-1, 2, 1, 3) - pose[:3, 3]) / (directions @ pose[:3, :3].T)
    enter, leave = hits.min(axis=1).max(axis=2), hits.max(axis=1).min(axis=2)
    return np.where((enter < leave) & (enter > 0) & (enter < 8), enter, np.inf).min(axis=0)


def off_surface(points):
    """Each point's distance from the nearest face of the room."""
    outside = np.maximum(BOXES[:, None, :3] - points, points - BOXES[:, None, 3:])
    return np.abs(np.linalg.norm(outside.clip(0), axis=2) + outside.max(axis=2).clip(None, 0)).min(axis=0)


def in_world(frame):
    return frame.points @ frame.pose[:3, :3].T + frame.pose[:3, 3]


def worst_error(frames):
    return max(off_surface(in_world(frame)).max() for frame in frames if len(frame.points))


def pixel_rays():
    v, u = np.mgrid[:HEIGHT, :WIDTH]
    return np.stack([(u - INTRINSICS[2]) / FOCAL, (v - INTRINSICS[3]) / FOCAL, np.ones(u.shape)], -1).reshape(
        -1, 3
    )


def depth_at(t, mounting=CAMERA):
    """Millimetres, 0 where nothing is hit."""
    depth = cast(base_pose(t) @ mounting @ OPTICAL, pixel_rays())
    return np.rint(np.nan_to_num(depth, posinf=0) * 1000).astype(np.uint16).reshape(HEIGHT, WIDTH)


def camera_points(t, mounting=CAMERA):
    depth = depth_at(t, mounting).reshape(-1, 1) / 1000
    return (pixel_rays() * depth)[depth[:, 0] > 0]


def sweep_at(t, duration=0.1, mounting=LIDAR):
    """Points in the LiDAR's frame at their own times, and those times after `t`."""
    points, delays = [], []
    for delay, turn in zip(np.linspace(0, duration, 10), np.arange(10) * 36, strict=True):
        azimuth, elevation = np.radians(
            np.meshgrid(turn + np.arange(0, 36, 3), np.linspace(-55, 5, 16))
        ).reshape(2, -1)
        rays = (
            np.stack([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)], axis=1)
            * np.cos(elevation)[:, None]
        )
        ranges = cast(base_pose(t + delay) @ mounting, rays)
        points.append(rays[np.isfinite(ranges)] * ranges[np.isfinite(ranges), None])
        delays.append(np.full(len(points[-1]), delay))
    return np.concatenate(points), np.concatenate(delays)


def png_of(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png")
    return file.getvalue()


def rvl_of(pixels):
    flat, numbers, previous, index = pixels.astype(np.int16).ravel().tolist(), [], 0, 0
    while index < len(flat):
        start = next((i for i in range(index, len(flat)) if flat[i]), len(flat))
        end = next((i for i in range(start, len(flat)) if not flat[i]), len(flat))
        numbers += [start - index, end - start]
        for value in flat[start:end]:
            numbers.append(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
        index = end
    digits = ""
    for number in numbers:
        octal = f"{number:o}"[::-1]
        digits += "".join(f"{int(digit) + 8:x}" for digit in octal[:-1]) + octal[-1]
    words = [int(digits[i : i + 8].ljust(8, "0"), 16) for i in range(0, len(digits), 8)]
    return struct.pack(f"<II{len(words)}I", *pixels.shape[::-1], *words)


@cache
def typestore(version):
    store = get_typestore(Stores.ROS1_NOETIC if version == 1 else Stores.ROS2_HUMBLE)
    if version == 1:
        store.register(
            get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
        )
    for package in ("livox_ros_driver", "livox_ros_driver2"):
        store.register(get_types_from_msg(_LIVOX_POINT, f"{package}/msg/CustomPoint"))
        store.register(get_types_from_msg(_LIVOX, f"{package}/msg/CustomMsg"))
    return store


@dataclass
class Entry:
    topic: str
    time: float  # of recording, after EPOCH
    message: object
    raw: bytes | None = None  # stored in place of the message


class Ros:
    """Makes messages. Times are in seconds after EPOCH."""

    def __init__(self, version=2):
        self.version, self.store = version, typestore(version)

    def new(self, name, /, *values, **fields):
        return self.store.types[name.replace("/", "/msg/")](*values, **fields)

    def header(self, t, frame):
        stamp = self.new("builtin_interfaces/Time", *divmod(nanoseconds(t), 10**9))
        return self.new("std_msgs/Header", *([0] if self.version == 1 else []), stamp, frame)

    def _parts(self, matrix, position_type):
        turn = self.new("geometry_msgs/Quaternion", *Rotation.from_matrix(matrix[:3, :3]).as_quat())
        return self.new(position_type, *matrix[:3, 3]), turn

    def tf(self, t, *links):
        """Each link is (parent, child, matrix)."""
        stamped = [
            self.new(
                "geometry_msgs/TransformStamped",
                self.header(t, parent),
                child,
                self.new("geometry_msgs/Transform", *self._parts(matrix, "geometry_msgs/Vector3")),
            )
            for parent, child, matrix in links
        ]
        return self.new("tf2_msgs/TFMessage", stamped)

    def pose(self, t, parent, matrix, kind="geometry_msgs/PoseStamped", child="base_link"):
        pose = self.new("geometry_msgs/Pose", *self._parts(matrix, "geometry_msgs/Point"))
        if kind != "geometry_msgs/PoseStamped":
            pose = self.new("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
        if kind != "nav_msgs/Odometry":
            return self.new(kind, self.header(t, parent), pose)
        still = self.new("geometry_msgs/Twist", *[self.new("geometry_msgs/Vector3", 0, 0, 0)] * 2)
        return self.new(
            kind,
            self.header(t, parent),
            child,
            pose,
            self.new("geometry_msgs/TwistWithCovariance", still, np.zeros(36)),
        )

    def cloud(self, t, frame, points, /, dtype="<f4", **extra):
        columns = dict(zip("xyz", np.asarray(points, dtype).reshape(-1, 3).T, strict=True)) | extra
        rows = np.rec.fromarrays(list(columns.values()), names=list(columns))
        codes = ["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"]
        fields = [
            self.new("sensor_msgs/PointField", name, offset, codes.index(kind.str[1:]) + 1, 1)
            for name, (kind, offset) in rows.dtype.fields.items()
        ]
        data = np.frombuffer(rows.tobytes(), np.uint8)
        return self.new(
            "sensor_msgs/PointCloud2",
            self.header(t, frame),
            1,
            len(rows),
            fields,
            False,
            rows.itemsize,
            len(data),
            data,
            True,
        )

    def livox(self, t, frame, points, delays, package="livox_ros_driver2"):
        rows = [
            self.new(f"{package}/CustomPoint", round(delay * 1e9), *point, 7, 0, 1)
            for point, delay in zip(points.tolist(), delays, strict=True)
        ]
        return self.new(
            f"{package}/CustomMsg",
            self.header(t, frame),
            nanoseconds(t),
            len(rows),
            0,
            np.zeros(3, np.uint8),
            rows,
        )

    def image(self, t, frame, pixels, encoding="16UC1"):
        data = np.frombuffer(pixels.tobytes(), np.uint8)
        big = int(pixels.dtype.byteorder == ">")
        return self.new(
            "sensor_msgs/Image",
            self.header(t, frame),
            *pixels.shape[:2],
            encoding,
            big,
            len(data) // len(pixels),
            data,
        )

    def compressed(self, t, frame, form, data):
        return self.new(
            "sensor_msgs/CompressedImage", self.header(t, frame), form, np.frombuffer(data, np.uint8)
        )

    def info(self, t, frame, intrinsics=INTRINSICS, size=(WIDTH, HEIGHT), d=(0,) * 5, model="plumb_bob"):
        fx, fy, cx, cy = intrinsics
        p = np.array([[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 1, 0.0]])
        roi = self.new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
        matrices = np.array(d, float), p[:, :3].flatten(), np.eye(3).ravel(), p.flatten()
        return self.new(
            "sensor_msgs/CameraInfo", self.header(t, frame), *size[::-1], model, *matrices, 0, 0, roi
        )

    def odometry(self, seconds=2.0, parent="odom", child="base_link"):
        return [Entry("/tf", t, self.tf(t, (parent, child, base_pose(t)))) for t in ticks(seconds + 0.2, 50)]

    def mountings(self, base="base_link"):
        links = (
            (base, "camera_link", CAMERA),
            ("camera_link", "camera_optical", OPTICAL),
            (base, "lidar", LIDAR),
        )
        return [Entry("/tf_static", 0, self.tf(-256, *links))]

    def camera(
        self, seconds=2.0, name="/camera", frame="camera_optical", mounting=CAMERA, rate=10, phase=0.0
    ):
        entries = []
        for t in ticks(seconds, rate) + phase:
            entries.append(Entry(f"{name}/depth/camera_info", t, self.info(t, frame)))
            entries.append(
                Entry(f"{name}/depth/image_rect_raw", t, self.image(t, frame, depth_at(t, mounting)))
            )
        return entries

    def lidar(self, seconds=2.0, frame="lidar", mounting=LIDAR, phase=0.0):
        sweeps = [(t, *sweep_at(t, mounting=mounting)) for t in ticks(seconds, 10) + phase]
        return [
            Entry("/points", t + 0.1, self.cloud(t, frame, points, t=(delays * 1e9).astype("<u4")))
            for t, points, delays in sweeps
        ]

    def walk(self, seconds=2.0):
        """tf, and one depth camera at 10 Hz."""
        return self.mountings() + self.odometry(seconds) + self.camera(seconds)

    def serialize(self, entry):
        serialize = self.store.serialize_ros1 if self.version == 1 else self.store.serialize_cdr
        return bytes(serialize(entry.message, entry.message.__msgtype__)) if entry.raw is None else entry.raw

    def save(self, path, entries, **options):
        """A .bag for ROS 1, and an .mcap for ROS 2."""
        return (self.save_bag if self.version == 1 else self.save_mcap)(path, entries, **options)

    def save_bag(self, path, entries, compression=None, chunk=30_000, in_order=True):
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = chunk
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
        return self._write(path, writer, entries, in_order)

    def save_folder(self, path, entries, storage="SQLITE3", compression=None):
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
        return self._write(path, writer, entries, True)

    def save_mcap(self, path, entries, compression="NONE", chunk=30_000, **options):
        with Path(path).open("wb") as file:
            writer = mcap.writer.Writer(file, chunk, mcap.writer.CompressionType[compression], **options)
            writer.start(f"ros{self.version}")
            channels = {}
            for entry in sorted(entries, key=lambda entry: entry.time):
                if entry.topic not in channels:
                    name = entry.message.__msgtype__
                    text = self.store.generate_msgdef(name, ros_version=self.version)[0].encode()
                    schema = writer.register_schema(
                        name.replace("/msg/", "/") if self.version == 1 else name,
                        f"ros{self.version}msg",
                        text,
                    )
                    channels[entry.topic] = writer.register_channel(
                        entry.topic, "ros1" if self.version == 1 else "cdr", schema
                    )
                writer.add_message(channels[entry.topic], nanoseconds(entry.time), self.serialize(entry), 0)
            writer.finish()
        return path

    def _write(self, path, writer, entries, in_order):
        connections = {}
        with writer:
            for entry in sorted(entries, key=lambda entry: entry.time) if in_order else entries:
                if entry.topic not in connections:
                    connections[entry.topic] = writer.add_connection(
                        entry.topic, entry.message.__msgtype__, typestore=self.store
                    )
                writer.write(connections[entry.topic], nanoseconds(entry.time), self.serialize(entry))
        return path


def ticks(seconds, rate):
    return np.arange(round(seconds * rate)) / rate


def nanoseconds(t):
    return int(EPOCH) * 10**9 + round(t * 1e9)


def tum_text(seconds=2.0):
    rows = [
        (EPOCH + t, *base_pose(t)[:3, 3], *Rotation.from_matrix(base_pose(t)[:3, :3]).as_quat())
        for t in ticks(seconds + 0.2, 50)
    ]
    return "# timestamp tx ty tz qx qy qz qw\n" + "".join(
        " ".join(f"{value:.7f}" for value in row) + "\n" for row in rows
    )


def assert_same_frames(frames, expected, tolerance=1e-5):
    assert len(frames) == len(expected)
    for frame, other in zip(frames, expected, strict=True):
        np.testing.assert_allclose(frame.stamp, other.stamp, rtol=0, atol=1e-5)
        np.testing.assert_allclose(frame.pose, other.pose, atol=tolerance)
        np.testing.assert_allclose(frame.points, other.points, atol=tolerance)
        np.testing.assert_allclose(frame.origins, other.origins, atol=tolerance)
