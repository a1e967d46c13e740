"""Read ROS 1 and ROS 2 bags without ROS."""

from neural_scene.bags.playback import read_frames
from neural_scene.bags.reader import Bag, Message, Topic

__all__ = ["Bag", "Message", "Topic", "read_frames"]
