"""Poses that the user chooses in place of tf's odometry: a topic, a file, or none."""

import re
from dataclasses import replace

import numpy as np
import pytest

from neural_scene import InputError
from neural_scene.bags.pose_file import read_pose_file
from neural_scene.sensors import SensorSettings
from tests.bags.poses import (
    CAMERAS,
    MOUNTINGS,
    ODOMETRY,
    ROS,
    delayed,
    inv,
    jump,
    poses_on,
    tf_of,
)
from tests.bags.recorder import Entry
from tests.bags.room import assert_same_frames, base_pose, rigid, worst_error
from tests.bags.walks import ticks, tum_text

pytestmark = pytest.mark.filterwarnings("error")


def test_a_chosen_pose_source_wins_over_tf(frames_of, expected, tmp_path):
    entries = MOUNTINGS + CAMERAS + tf_of(lambda t: [("odom", "base_link", jump(t))]) + poses_on("/lio")
    assert_same_frames(frames_of(entries, pose_topic="lio"), expected)
    (tmp_path / "poses.txt").write_text(tum_text())
    assert_same_frames(frames_of(entries, pose_file=str(tmp_path / "poses.txt")), expected, tolerance=1e-4)


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (lambda text: text.replace("\n", "\r\n"), "utf-8-sig"),
        (lambda text: text.replace(" ", "\t"), "utf-16"),
        (lambda text: text[2:].replace(" ", ", "), "utf-8"),
        (lambda text: text[2:].replace(" ", ";").replace(".", ","), "cp1252"),
        (lambda text: re.sub(r"(?m)^(\d+)\.(\d+)", r"\g<1>\g<2>00", text), "utf-8"),
        (lambda text: "\n\n".join(reversed(text.splitlines())), "utf-8"),
    ],
)
def test_a_pose_file_may_be_saved_in_any_way(tmp_path, change, encoding):
    (tmp_path / "clean").write_text(tum_text())
    (tmp_path / "other").write_bytes(change(tum_text()).encode(encoding))
    other, clean = (read_pose_file(tmp_path / name)[0] for name in ("other", "clean"))
    np.testing.assert_allclose(other, clean, rtol=1e-15)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no poses"),
        ("1 0 0 0 0 0 0 1\n2 0 0 0 0 0 1\n", "line 2: expected `stamp x y z qx qy qz qw`"),
        ("1 0 0 0 0 0 0 0\n", "unit quaternion"),
        ("# t x y z qw qx qy qz\n1 0 0 0 1 0 0 0\n", "put them in the order"),
    ],
)
def test_a_bad_pose_file_is_named(tmp_path, text, cause):
    (tmp_path / "poses.txt").write_text(text)
    with pytest.raises(InputError, match=f"poses.txt.*{cause}"):
        read_pose_file(tmp_path / "poses.txt")


def test_a_fixed_sensor_needs_no_poses(frames_of):
    for entries, mounting in ((MOUNTINGS, None), ([], (0.3, 0, 0.1, 0, 30, 0))):
        frame = frames_of(entries + CAMERAS, fixed=True, sensors={"*": SensorSettings(mounting=mounting)})[0]
        np.testing.assert_array_equal(frame.pose, np.eye(4))
        assert worst_error([replace(frame, pose=base_pose(0))]) < 0.002


@pytest.mark.parametrize("inverted", [False, True])
def test_a_chosen_pose_source_wins_over_tf_below_a_fixed_world(frames_of, expected, inverted):
    def link(t):
        return (
            ("base_link", "camera_init", inv(jump(t))) if inverted else ("camera_init", "base_link", jump(t))
        )

    world = Entry("/tf_static", 0, ROS.tf(0, ("world", "camera_init", np.eye(4))))
    entries = [*MOUNTINGS, *CAMERAS, world, *tf_of(lambda t: [link(t)])]
    chosen = delayed(poses_on("/lio", parent="camera_init"), 0.01)
    assert_same_frames(frames_of(entries + chosen, pose_topic="/lio"), expected)


def test_other_poses_for_a_cloud_that_tf_has_placed_get_a_warning(frames_of, tmp_path):
    points = np.random.default_rng(0).uniform((-2, -2, 0), (2, 2, 0), (20, 50, 3))
    clouds = [
        Entry("/points", t, ROS.cloud(t, "odom", each)) for t, each in zip(ticks(2, 10), points, strict=True)
    ]
    (tmp_path / "same.txt").write_text(tum_text())
    assert len(frames_of(ODOMETRY + clouds, pose_file=str(tmp_path / "same.txt"))) == 20
    raised = poses_on("/lio", pose=lambda t: rigid(0, 0, 0.3) @ base_pose(t))
    with pytest.warns(UserWarning, match=r"/points is already in 'odom'.* 0\.30 m apart"):
        frames_of(ODOMETRY + clouds + raised, pose_topic="/lio")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"pose_frame": "lidar"}, "--pose-frame is for a pose topic or file"),
        ({"sensors": {"/tf": SensorSettings(max_range=3)}}, "/tf cannot be used"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(frames_of, given, cause):
    with pytest.raises(InputError, match=cause):
        frames_of(MOUNTINGS + ODOMETRY + CAMERAS, **given)


@pytest.mark.parametrize("child", ["body", "base_link"])
def test_a_chosen_pose_source_wins_over_inverted_tf(frames_of, expected, child):
    alias = Entry("/tf_static", 0, ROS.tf(0, ("body", "base_link", np.eye(4))))
    entries = [*ROS.mountings("body"), alias, *CAMERAS, *tf_of(lambda t: [("body", "odom", jump(t))])]
    assert_same_frames(frames_of(entries + poses_on("/lio", child=child), pose_topic="/lio"), expected)


def test_a_chosen_pose_source_keeps_the_links_between_world_frames(frames_of, expected):
    world = Entry("/tf_static", 0, ROS.tf(0, ("world", "map", np.eye(4))))
    entries = [*MOUNTINGS, *CAMERAS, world, *tf_of(lambda t: [("map", "odom", np.eye(4))]), *poses_on("/lio")]
    assert_same_frames(frames_of(entries, pose_topic="/lio", odom_frame="world"), expected)
