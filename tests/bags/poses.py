"""One short walk, and other ways to record its poses."""

from dataclasses import replace

import numpy as np

from tests.bags.recorder import Entry
from tests.bags.room import base_pose, rigid
from tests.bags.walks import Ros, ticks

ROS = Ros()
MOUNTINGS, ODOMETRY, CAMERAS = ROS.mountings(), ROS.odometry(), ROS.camera()
DEPTH = "/camera/depth/image_rect_raw"
TIMES = ticks(2.2, 50)
inv = np.linalg.inv


def jump(t):
    return rigid(int(t * 2), 0.3 * int(t * 2), yaw=20 * int(t * 2))


def tf_of(links):
    return [Entry("/tf", t, ROS.tf(t, *links(t))) for t in TIMES]


def poses_on(topic, kind="nav_msgs/Odometry", parent="odom", pose=base_pose, **options):
    return [Entry(topic, t, ROS.pose(t, parent, pose(t), kind, **options)) for t in TIMES]


def delayed(entries, seconds):
    return [replace(entry, time=entry.time + seconds) for entry in entries]
