"""ROS messages in, frames for `SceneModel.update` out. Messages may come from a bag, rclpy or rospy."""

from neural_scene.sensors.frame import Frame
from neural_scene.sensors.merger import FrameMerger
from neural_scene.sensors.settings import InputSettings, SensorSettings, load_settings

__all__ = ["Frame", "FrameMerger", "InputSettings", "SensorSettings", "load_settings"]
