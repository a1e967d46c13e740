"""The walk through the room as a robot would record it. It shares no code with the readers."""

import numpy as np
from scipy.spatial.transform import Rotation

from tests.bags.messages import EPOCH
from tests.bags.recorder import Entry, Recorder
from tests.bags.room import CAMERA, LIDAR, OPTICAL, base_pose, depth_at, sweep_at


class Ros(Recorder):
    """Gives each of the robot's topics as a list of entries, for a test to mix, spoil and save."""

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


def ticks(seconds, rate):
    return np.arange(round(seconds * rate)) / rate


def tum_text(seconds=2.0):
    rows = [
        (EPOCH + t, *base_pose(t)[:3, 3], *Rotation.from_matrix(base_pose(t)[:3, :3]).as_quat())
        for t in ticks(seconds + 0.2, 50)
    ]
    return "# timestamp tx ty tz qx qy qz qw\n" + "".join(
        " ".join(f"{value:.7f}" for value in row) + "\n" for row in rows
    )
