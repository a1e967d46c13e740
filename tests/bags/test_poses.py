"""However the poses were recorded, the points must land on the room's surfaces."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neural_scene import InputError
from neural_scene.bags import Bag, read_frames
from neural_scene.bags.guess.plan import make_plan
from neural_scene.bags.pose_file import read_pose_file
from neural_scene.sensors import InputSettings, SensorSettings
from tests.bags.messages import EPOCH
from tests.bags.recorder import Entry
from tests.bags.room import CAMERA, OPTICAL, assert_same_frames, base_pose, depth_at, rigid, worst_error
from tests.bags.walks import Ros, ticks, tum_text

ROS = Ros()
MOUNTINGS, ODOMETRY, CAMERAS = ROS.mountings(), ROS.odometry(), ROS.camera()
DEPTH = "/camera/depth/image_rect_raw"
TIMES = ticks(2.2, 50)
inv = np.linalg.inv
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def expected(frames_of):
    return frames_of(MOUNTINGS + ODOMETRY + CAMERAS)


def jump(t):
    return rigid(int(t * 2), 0.3 * int(t * 2), yaw=20 * int(t * 2))


def tf_of(links):
    return [Entry("/tf", t, ROS.tf(t, *links(t))) for t in TIMES]


def poses_on(topic, kind="nav_msgs/Odometry", parent="odom", pose=base_pose, **options):
    return [Entry(topic, t, ROS.pose(t, parent, pose(t), kind, **options)) for t in TIMES]


def delayed(entries, seconds):
    return [replace(entry, time=entry.time + seconds) for entry in entries]


def footprint(t):
    return rigid(*base_pose(t)[:2, 3])


SAME_WALK = {
    "odometry alone": lambda: MOUNTINGS + poses_on("/odom"),
    "odometry of another link": lambda: (
        MOUNTINGS + poses_on("/odom", child="camera_link", pose=lambda t: base_pose(t) @ CAMERA)
    ),
    "odometry beside a localiser and a goal": lambda: (
        MOUNTINGS
        + poses_on("/state")
        + poses_on("/amcl", parent="map", pose=jump)
        + poses_on("/goal", pose=jump)
    ),
    "odometry, with only the jumping map in tf": lambda: (
        MOUNTINGS + poses_on("/odom") + tf_of(lambda t: [("map", "base_link", jump(t) @ base_pose(t))])
    ),
    "odometry, with only legs in tf": lambda: (
        MOUNTINGS + poses_on("/odom") + tf_of(lambda t: [("base_link", "foot", rigid(np.sin(9 * t) / 4))])
    ),
    "a map that jumps": lambda: MOUNTINGS + ODOMETRY + tf_of(lambda t: [("map", "odom", jump(t))]),
    "a map above an unusual name": lambda: (
        MOUNTINGS + tf_of(lambda t: [("map", "local", jump(t)), ("local", "base_link", base_pose(t))])
    ),
    "a map on another clock": lambda: (
        MOUNTINGS + ODOMETRY + [Entry("/tf", t, ROS.tf(t + 9000, ("map", "odom", jump(t)))) for t in TIMES]
    ),
    "a footprint between": lambda: (
        MOUNTINGS
        + tf_of(
            lambda t: [
                ("odom", "base_footprint", footprint(t)),
                ("base_footprint", "base_link", inv(footprint(t)) @ base_pose(t)),
            ]
        )
    ),
    "spot": lambda: (
        ROS.mountings("body")
        + tf_of(
            lambda t: [("body", "vision", inv(jump(t) @ base_pose(t))), ("body", "odom", inv(base_pose(t)))]
        )
    ),
    "unusual names": lambda: ROS.mountings("rumpf") + ROS.odometry(parent="start", child="rumpf"),
    "unusual names, inverted": lambda: (
        ROS.mountings("rumpf") + tf_of(lambda t: [("rumpf", "start", inv(base_pose(t)))])
    ),
    "a prefix": lambda: (
        ROS.mountings("dog/base")
        + ROS.odometry(parent="dog/odom", child="dog/base")
        + tf_of(lambda t: [("cat/odom", "cat/base_link", jump(t))])
    ),
    "an arm with its own base_link": lambda: (
        ROS.mountings("body")
        + tf_of(lambda t: [("odom", "body", base_pose(t)), ("body", "arm/base_link", CAMERA)])
    ),
    "leading slashes": lambda: ROS.mountings("/base_link") + ROS.odometry(parent="/odom"),
    "tf recorded late": lambda: MOUNTINGS + delayed(ODOMETRY, 30),
    "tf recorded early": lambda: MOUNTINGS + delayed(ODOMETRY, -30),
    "tf recorded all at once": lambda: MOUNTINGS + [replace(entry, time=5) for entry in ODOMETRY],
    "tf_static recorded last": lambda: delayed(MOUNTINGS, 100) + ODOMETRY,
    "a burst of tf recorded late": lambda: (
        MOUNTINGS + ODOMETRY[:20] + [replace(entry, time=1.7) for entry in ODOMETRY[20:60]] + ODOMETRY[60:]
    ),
    "tf out of order": lambda: (
        MOUNTINGS
        + [replace(entry, time=entry.time + 0.03 * (i % 5 == 0)) for i, entry in enumerate(ODOMETRY)]
    ),
    "tf twice": lambda: MOUNTINGS + ODOMETRY + delayed(ODOMETRY, 0.1),
    "mountings once on /tf": lambda: [*ODOMETRY, Entry("/tf", 1.0, MOUNTINGS[0].message)],
    "wild stamps in tf": lambda: (
        MOUNTINGS
        + ODOMETRY
        + [
            Entry("/tf", t, ROS.tf(stamp, ("odom", "base_link", jump(9))))
            for t, stamp in ((0.51, -EPOCH), (0.91, 5), (1.31, 1e6))
        ]
    ),
}


@pytest.mark.parametrize("name", SAME_WALK)
def test_the_same_walk_gives_the_same_frames(frames_of, expected, name):
    assert_same_frames(frames_of(SAME_WALK[name]() + CAMERAS), expected)


@pytest.mark.parametrize("kind", ["geometry_msgs/PoseStamped", "geometry_msgs/PoseWithCovarianceStamped"])
def test_a_pose_without_a_child_is_taken_for_the_base_with_a_warning(frames_of, expected, kind):
    entries = MOUNTINGS + CAMERAS + poses_on("/pose", kind)
    with pytest.warns(UserWarning, match="taken for that of 'base_link'"):
        assert_same_frames(frames_of(entries), expected)
    of_camera = MOUNTINGS + CAMERAS + poses_on("/pose", kind, pose=lambda t: base_pose(t) @ CAMERA)
    assert_same_frames(frames_of(of_camera, pose_frame="camera_link"), expected)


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


@settings(max_examples=25, deadline=None, derandomize=True)
@given(data=st.data())
def test_any_tf_tree_places_the_points(tmp_path_factory, data):
    """Chains of any depth, static or moving, with links either way up, spare branches and slashes."""
    rng = np.random.default_rng(data.draw(st.integers(0, 1000)))
    base = data.draw(st.sampled_from(["base_link", "trunk", "robot/base", "hull"]))
    path = [base, *(f"link{i}" for i in range(data.draw(st.integers(0, 3)))), "camera_optical"]
    in_base = [lambda t: np.eye(4)]
    for _ in path[2:]:
        offset, swing = (
            rigid(*rng.uniform(-0.3, 0.3, 3), *rng.uniform(-180, 180, 3)),
            data.draw(st.sampled_from([0, 20])),
        )
        in_base.append(lambda t, offset=offset, swing=swing: offset @ rigid(yaw=swing * t))
    in_base.append(lambda t: CAMERA @ OPTICAL)
    links = [("odom", base, base_pose), ("map", "odom", jump), (base, "leg", lambda t: rigid(pitch=90 * t))]
    links += [
        (path[i], path[i + 1], lambda t, i=i: inv(in_base[i](t)) @ in_base[i + 1](t))
        for i in range(len(path) - 1)
    ]
    entries = list(CAMERAS)
    for parent, child, pose in links:
        slash, flip, lag = (
            data.draw(st.sampled_from(["", "/"])),
            data.draw(st.booleans()),
            data.draw(st.sampled_from([0, 0.3, 4])),
        )
        static = np.allclose(pose(0), pose(1)) and data.draw(st.booleans())
        for t in [0] if static else ticks(2.2, 10):
            link = (child, slash + parent, inv(pose(t))) if flip else (slash + parent, child, pose(t))
            entries.append(Entry("/tf_static" if static else "/tf", t + lag, ROS.tf(t, link)))
    frames = list(read_frames(ROS.save(tmp_path_factory.mktemp("tree") / "walk.mcap", entries)))
    assert len(frames) == 20
    assert worst_error(frames) < 0.002
    np.testing.assert_allclose(frames[-1].pose, base_pose(1.9), atol=1e-5)


def test_a_short_gap_is_bridged_and_a_long_one_is_not_guessed(frames_of):
    assert len(frames_of(MOUNTINGS + CAMERAS + ODOMETRY[:24] + ODOMETRY[32:])) == 20
    entries = MOUNTINGS + CAMERAS + ODOMETRY[:24] + ODOMETRY[74:]
    with pytest.warns(UserWarning, match="10 message.* no pose at its stamp"):
        frames = frames_of(entries)
    assert len(frames) == 10
    assert worst_error(frames) < 0.002
    assert len(frames_of(entries, max_gap=2)) == 20


@pytest.mark.parametrize("step", [0.35, 1.0, 500.0])
def test_a_clock_that_steps_back_never_mixes_its_two_times(frames_of, step):
    def stamp(t):
        return t - step * (t > 1.45)

    entries = [Entry("/tf", t, ROS.tf(stamp(t), ("odom", "base_link", base_pose(t)))) for t in ticks(4.2, 50)]
    entries += [Entry(DEPTH, t, ROS.image(stamp(t), "camera_optical", depth_at(t))) for t in ticks(4, 10)]
    with pytest.warns(UserWarning) as caught:
        frames = frames_of(MOUNTINGS + CAMERAS[:1] + entries)
    assert any("stepped backwards 1 time" in str(warning.message) for warning in caught)
    assert len(frames) >= 36
    assert worst_error(frames) < 0.002


@pytest.mark.parametrize("stamp", [-EPOCH, 0.25, 1e6])
def test_one_wild_stamp_costs_one_message(frames_of, expected, stamp):
    wild = Entry(DEPTH, 1.05, ROS.image(stamp, "camera_optical", depth_at(1.05)))
    with pytest.warns(UserWarning, match="1 message"):
        assert_same_frames(frames_of([*MOUNTINGS, *ODOMETRY, *CAMERAS, wild]), expected)


def restamped(stamp):
    return CAMERAS[:1] + [
        Entry(DEPTH, t, ROS.image(stamp(t), "camera_optical", depth_at(t))) for t in ticks(2, 10)
    ]


def test_different_clocks_are_refused_with_the_offset_that_mends_them(frames_of, expected):
    entries = MOUNTINGS + ODOMETRY + restamped(lambda t: t - 3600)
    with pytest.raises(InputError, match=f"walk.mcap: .*different clocks.*--time-offset {DEPTH}=3600.000"):
        frames_of(entries)
    assert_same_frames(frames_of(entries, sensors={DEPTH: SensorSettings(time_offset=3600)}), expected)


def test_clocks_that_still_overlap_get_a_warning(tmp_path):
    with Bag(ROS.save(tmp_path / "walk.mcap", MOUNTINGS + ODOMETRY + restamped(lambda t: t + 1))) as bag:
        (warning,) = make_plan(bag, InputSettings()).warnings
    assert f"--time-offset {DEPTH}=-1.000" in warning


def test_stamps_of_zero_need_the_record_time(frames_of, expected):
    entries = MOUNTINGS + ODOMETRY + restamped(lambda t: -EPOCH)
    with pytest.raises(InputError, match="--record-time"):
        frames_of(entries)
    assert_same_frames(frames_of(entries, record_time=True), expected)


def test_what_is_missing_is_named_with_its_remedy(frames_of):
    with pytest.raises(InputError, match=r"no poses.*--fixed"):
        frames_of(MOUNTINGS + CAMERAS)
    with pytest.raises(InputError, match=r"'base_link' to its frame 'camera_optical' is broken.*--mounting"):
        frames_of(ODOMETRY + CAMERAS)
    with pytest.raises(InputError, match=r"from 'odon' to 'base_link' is broken.*odom, base_link"):
        frames_of(MOUNTINGS + ODOMETRY + CAMERAS, odom_frame="odon")
    with pytest.raises(InputError, match="gives no poses"):
        frames_of(MOUNTINGS + ODOMETRY + CAMERAS, pose_topic=DEPTH)


def test_a_fixed_sensor_needs_no_poses(frames_of):
    for entries, mounting in ((MOUNTINGS, None), ([], (0.3, 0, 0.1, 0, 30, 0))):
        frame = frames_of(entries + CAMERAS, fixed=True, sensors={"*": SensorSettings(mounting=mounting)})[0]
        np.testing.assert_array_equal(frame.pose, np.eye(4))
        assert worst_error([replace(frame, pose=base_pose(0))]) < 0.002


def test_only_a_map_frame_is_used_with_a_warning(frames_of, expected):
    with pytest.warns(UserWarning, match="'map', which may jump"):
        assert_same_frames(frames_of(MOUNTINGS + CAMERAS + ROS.odometry(parent="map")), expected)


def test_start_end_and_rate(frames_of, expected):
    entries = MOUNTINGS + ODOMETRY + CAMERAS
    assert_same_frames(frames_of(entries, start=0.5, end=1.2), expected[5:13])
    slow = frames_of(entries, rate=2)
    np.testing.assert_allclose(np.diff([frame.stamp for frame in slow[:-1]]), 0.5, atol=1e-5)
    assert worst_error(slow) < 0.002
    with pytest.raises(InputError, match="between start and end"):
        frames_of(entries, start=60)


@pytest.mark.parametrize("source", ["/tf", "/Odometry"])
def test_a_world_that_is_fixed_above_lidar_odometry_levels_it(frames_of, source):
    start = rigid(0.1, 0, 0.5, 180, 13, 0)
    entries = ROS.mountings("body") + ROS.camera(0.5)
    entries.append(Entry("/tf_static", 0, ROS.tf(0, ("world", "camera_init", start))))
    for t in ticks(0.7, 50):
        pose = np.linalg.inv(start) @ base_pose(t)
        odometry = ROS.pose(t, "camera_init", pose, "nav_msgs/Odometry", "body")
        entries.append(
            Entry(source, t, ROS.tf(t, ("camera_init", "body", pose)) if source == "/tf" else odometry)
        )
    assert worst_error(frames_of(entries)) < 0.005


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


def test_a_static_link_that_changes_gets_a_warning_before_the_first_frame(frames_of, tmp_path):
    def again(child, pose):
        return Entry("/tf_static", 1.5, ROS.tf(1.5, ("base_link", child, pose)))

    walk = MOUNTINGS + ODOMETRY + CAMERAS
    assert len(frames_of([*walk, again("camera_link", CAMERA), again("lidar", CAMERA)])) == 20
    path = ROS.save(tmp_path / "moved.mcap", [*walk, again("camera_link", rigid(pitch=2) @ CAMERA)])
    with pytest.warns(UserWarning, match="'base_link' to 'camera_link' changes"):
        next(read_frames(path))


def test_two_publishers_of_the_odometry_get_a_warning(frames_of):
    rival = [
        Entry("/tf", t, ROS.tf(t, ("odom", "base_link", rigid(0, 0, 0.06 * t) @ base_pose(t))))
        for t in ticks(2, 10) + 0.007
    ]
    with pytest.warns(UserWarning, match="as if two sources published it"):
        frames_of(MOUNTINGS + ODOMETRY + CAMERAS + rival)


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


def test_a_rocking_body_far_from_its_inverted_odometry_is_one_publisher(frames_of):
    def rocking(t):
        return rigid(30, 0, 0.5, pitch=round(t * 50) % 2)

    assert (
        len(frames_of(MOUNTINGS + CAMERAS + tf_of(lambda t: [("base_link", "odom", inv(rocking(t)))]))) == 20
    )
