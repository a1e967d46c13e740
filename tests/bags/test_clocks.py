"""Stamps: gaps, steps, different clocks, and the span that is read."""

import numpy as np
import pytest

from neural_scene import InputError
from neural_scene.bags import Bag
from neural_scene.bags.guess.plan import make_plan
from neural_scene.sensors import InputSettings, SensorSettings
from tests.bags.messages import EPOCH
from tests.bags.poses import CAMERAS, DEPTH, MOUNTINGS, ODOMETRY, ROS
from tests.bags.recorder import Entry
from tests.bags.room import assert_same_frames, base_pose, depth_at, worst_error
from tests.bags.walks import ticks

pytestmark = pytest.mark.filterwarnings("error")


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


def test_start_end_and_rate(frames_of, expected):
    entries = MOUNTINGS + ODOMETRY + CAMERAS
    assert_same_frames(frames_of(entries, start=0.5, end=1.2), expected[5:13])
    slow = frames_of(entries, rate=2)
    np.testing.assert_allclose(np.diff([frame.stamp for frame in slow[:-1]]), 0.5, atol=1e-5)
    assert worst_error(slow) < 0.002
    with pytest.raises(InputError, match="between start and end"):
        frames_of(entries, start=60)
