"""Files as their own tools wrote them."""

import numpy as np
import pytest

from neural_scene import InputError
from neural_scene.bags import Bag, read_frames
from neural_scene.bags.guess.plan import make_plan
from neural_scene.sensors import InputSettings, SensorSettings

FIXED = InputSettings(fixed=True)


@pytest.fixture
def formats(shared):
    return shared / "recordings" / "formats"


def test_room_walk(shared):
    frames = list(read_frames(shared / "recordings" / "room_walk.bag"))
    heights = np.concatenate([frame.points[::20] @ frame.pose[2, :3] + frame.pose[2, 3] for frame in frames])
    assert len(frames) == 373
    assert abs(np.median(heights[heights < 0.1])) < 0.02


def test_kinect_organised_cloud(formats):
    (frame,) = read_frames(formats / "kinect_organised_cloud.bag", FIXED)
    assert len(frame.points) == 233_301
    assert frame.points[:, 0].min() > 0.3  # Its optical z became forward.


def test_ouster_ros1_profile(formats):
    frames = list(read_frames(formats / "ouster_ros1_profile.mcap", FIXED))
    assert len(frames) == 2
    assert len(frames[0].points) / (64 * 2048) == pytest.approx(0.35, abs=0.01)
    assert np.ptp(frames[0].scans[0].scan.sweep) == pytest.approx(0.1, abs=0.005)


def test_realsense_mono16(formats):
    with Bag(formats / "realsense_mono16.bag") as bag:
        (sensor,) = make_plan(bag, FIXED).sensors
    assert (sensor.topic, sensor.settings.depth_scale) == ("/device_0/sensor_0/Depth_0/image/data", 0.001)
    points = next(read_frames(formats / "realsense_mono16.bag", FIXED)).points
    assert np.degrees(np.ptp(np.arctan2(points[:, 2], points[:, 0]))) == pytest.approx(63, abs=1)


def test_spot_compressed_depth_and_png_agree(formats):
    settings = InputSettings(fixed=True, sensors={"*": SensorSettings(intrinsics=(215, 215, 212, 120))})
    clouds = []
    for name in ("spot_compressed_depth.bag", "spot_png_depth.bag"):
        with pytest.raises(InputError, match=f"{name}: .*no CameraInfo"):
            next(read_frames(formats / name))
        clouds += [frame.points for frame in read_frames(formats / name, settings)]
    np.testing.assert_array_equal(*clouds)
    assert len(clouds[0]) / (424 * 240) == pytest.approx(0.64, abs=0.01)


@pytest.mark.parametrize("name", ["turtlebot_tf_odom.mcap", "tf_example"])
def test_poses_without_a_sensor(formats, name):
    with Bag(formats / name) as bag:
        plan = make_plan(bag, InputSettings())
    assert (plan.settings.odom_frame, plan.settings.base_frame, plan.pose_source) == (
        "odom",
        "base_link",
        "tf",
    )
    assert [problem.split(":")[0] for problem in plan.problems] == ["no sensor"]


def test_turtlebots_tf_agrees_with_its_odometry(formats):
    with Bag(formats / "turtlebot_tf_odom.mcap") as bag:
        rigs = [make_plan(bag, InputSettings(pose_topic=topic)).rig for topic in (None, "/odom")]
    np.testing.assert_allclose(*(rig.base_poses(np.linspace(929, 937, 50)) for rig in rigs), atol=1e-3)


def test_grid_map_ros1(formats):
    with Bag(formats / "grid_map_ros1.bag") as bag:
        assert [message.decode().layers for message in bag.messages()] == [["elevation"]]
    with pytest.raises(InputError, match=r"grid_map_ros1.bag: no sensor.*GridMap"):
        next(read_frames(formats / "grid_map_ros1.bag"))


def test_grid_map_bag_without_definitions(formats):
    with Bag(formats / "grid_map_bag") as bag:
        messages = list(bag.messages())
        assert [b"elevation" in message.data for message in messages] == [True] * 4
        with pytest.raises(InputError, match="no definition of grid_map_msgs/msg/GridMap"):
            messages[0].decode()


def test_anymal_stairs_is_not_a_bag(formats):
    with pytest.raises(InputError, match=r"anymal_stairs.pcd: not a bag"):
        Bag(formats / "anymal_stairs.pcd")


def test_real_files_cut_inside_their_last_chunk(formats, tmp_path):
    for name, share, topic, count in (
        ("realsense_mono16.bag", 0.9, "/device_0/sensor_0/Depth_0/image/data", 1),
        ("ouster_ros1_profile.mcap", 0.8, "/os1_cloud_node/points", 1),
        ("turtlebot_tf_odom.mcap", 0.5, "/odom", 1200),
    ):
        data = (formats / name).read_bytes()
        (tmp_path / name).write_bytes(data[: int(len(data) * share)])
        with Bag(tmp_path / name) as bag:
            assert bag.truncated
            assert sum(bool(message.decode()) for message in bag.messages(topic)) >= count
