"""A ROS 2 node that maps live, with the merging and the YAML of `neural-scene replay`.

    neural-scene inspect my_walk.mcap --save robot.yaml
    python examples/ros2_node.py robot.yaml

It publishes `~/height_scan` at every update and `~/grid_map`, which needs the grid_map_msgs package.
It has not been run under ROS: its test feeds it a bag through a stand-in for rclpy.
"""

import argparse
from functools import partial
from typing import Any

import rclpy
from grid_map_msgs.msg import GridMap
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.utilities import remove_ros_args
from rosidl_runtime_py.utilities import get_message
from std_msgs.msg import Float32MultiArray

from neural_scene import InputError, SceneModel, Settings
from neural_scene.export import grid_map_message, serialize
from neural_scene.sensors import FrameMerger, load_settings


class Mapper(Node):
    def __init__(self, settings_file: str, preset: str) -> None:
        super().__init__("neural_scene")
        self.preset = preset
        self.merger = FrameMerger(load_settings(settings_file))
        self.model = SceneModel(Settings(body_boxes=self.merger.body_boxes))
        self.scans = self.create_publisher(Float32MultiArray, "~/height_scan", 1)
        self.maps = self.create_publisher(GridMap, "~/grid_map", 1)
        for topic, kind in self.merger.subscriptions.items():
            self.create_subscription(get_message(kind), topic, partial(self.receive, topic), qos(topic, kind))
        self.create_timer(5.0, self.report_skipped)

    def receive(self, topic: str, message: Any) -> None:
        for frame in self.merger.push(topic, message):
            try:
                scene = self.model.update(
                    frame.points, frame.pose, frame.origins, frame.stamp, sensor_ids=frame.sensor_ids
                )
            except InputError as error:  # One wild pose must not end the node. The map is as it was.
                self.get_logger().warning(f"skipped an update: {error}")
                continue
            self.scans.publish(Float32MultiArray(data=scene.height_scan(preset=self.preset).tolist()))
            grid = grid_map_message(scene.elevation_map(), stamp=frame.stamp, frame_id=self.merger.odom_frame)
            self.maps.publish(serialize(grid))

    def report_skipped(self) -> None:
        for topic, reasons in self.merger.skipped.items():
            self.get_logger().warning(f"skipped on {topic}: {dict(reasons)}")
        self.merger.skipped.clear()


def qos(topic: str, kind: str) -> QoSProfile:
    if topic.endswith("tf_static"):  # sent once, perhaps before this node started
        return QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    # Best effort connects to every publisher. Old scans may be dropped, but poses should not be.
    is_pose = kind.startswith(("tf2_msgs", "nav_msgs", "geometry_msgs"))
    return QoSProfile(depth=200 if is_pose else 2, reliability=ReliabilityPolicy.BEST_EFFORT)


def main() -> None:
    parser = argparse.ArgumentParser(description="Map live under ROS 2.")
    parser.add_argument("settings", help="the YAML file that `neural-scene inspect --save` writes")
    presets = ("legged_gym", "isaac_lab", "mjlab", "extreme_parkour")
    parser.add_argument("--preset", choices=presets, default=presets[0], help="the height scan's convention")
    args = parser.parse_args(remove_ros_args()[1:])
    rclpy.init()
    try:
        rclpy.spin(Mapper(args.settings, args.preset))
    except (KeyboardInterrupt, ExternalShutdownException):
        pass
    except InputError as error:
        parser.exit(1, f"error: {error}\n")
    finally:
        rclpy.try_shutdown()


if __name__ == "__main__":
    main()
