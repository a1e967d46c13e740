import pytest

from neural_scene.bags import read_frames
from neural_scene.sensors import InputSettings
from tests.bags.walks import Ros


@pytest.fixture
def frames_of(tmp_path):
    """Saves ROS 2 messages as walk.mcap, and reads its frames with the given settings."""

    def read(entries, **settings):
        return list(read_frames(Ros().save(tmp_path / "walk.mcap", entries), InputSettings(**settings)))

    return read
