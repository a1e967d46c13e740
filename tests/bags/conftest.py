import pytest

from neural_scene.bags import read_frames
from neural_scene.sensors import InputSettings
from tests.bags.poses import CAMERAS, MOUNTINGS, ODOMETRY
from tests.bags.walks import Ros


@pytest.fixture
def frames_of(tmp_path):
    """Saves ROS 2 messages as walk.mcap, and reads its frames with the given settings."""

    def read(entries, **settings):
        return list(read_frames(Ros().save(tmp_path / "walk.mcap", entries), InputSettings(**settings)))

    return read


@pytest.fixture
def expected(frames_of):
    """The frames of the plain walk."""
    return frames_of(MOUNTINGS + ODOMETRY + CAMERAS)
