"""Results out: run files, ROS messages, point clouds and pictures."""

from neural_scene.bags.writer import serialize
from neural_scene.export.convert import export_run
from neural_scene.export.messages import grid_map_message, height_map_message
from neural_scene.export.run import Run, RunFrame
from neural_scene.export.run_writer import RunWriter

__all__ = [
    "Run",
    "RunFrame",
    "RunWriter",
    "export_run",
    "grid_map_message",
    "height_map_message",
    "serialize",
]
