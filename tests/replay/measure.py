"""The measurements that docs/bags.md quotes. They take minutes, so they are not tests.

python -m tests.replay.measure warnings
python -m tests.replay.measure memory
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from data_gen.robots import PRESETS
from data_gen.simulate import DatasetSettings, simulate
from data_gen.stream import CorruptionSettings, stream
from neural_scene import SceneModel
from neural_scene.replay.monitor import Monitor
from neural_scene.sensors import FrameMerger, InputSettings, SensorSettings
from tests.bags.walks import Ros

ROS = Ros()
_WALKS = 12
_OTHER_FAULTS = CorruptionSettings(
    mounting_share=0, lag_share=0, no_origins_share=0, mirror_share=0, dropout_share=0
)


def blamed(origins, observations, scene, victim, turn=(0, 0, 0), late=0.0):
    """The sensors that get a warning, and which, when one is turned or stamped late."""
    sensors = {str(i): SensorSettings(mounting=(*origin, 0, 0, 0, 1)) for i, origin in enumerate(origins)}
    merger = FrameMerger(InputSettings(topics=tuple(sensors), sensors=sensors, rate=10))
    monitor = Monitor(merger)
    for seen in observations:
        frames = merger.push("/tf", ROS.tf(seen.stamp, ("odom", "base_link", seen.pose)))
        for index, origin in enumerate(origins):
            points, stamp = seen.points[seen.sensor_ids == index] - origin, seen.stamp
            if index == victim:
                points, stamp = points @ Rotation.from_rotvec(turn, degrees=True).as_matrix(), stamp + late
            frames += merger.push(str(index), ROS.cloud(stamp, str(index), points))
        for frame in frames:
            monitor.add(frame, scene)
    errors = monitor.conclude()[0]["calibration"]
    return {
        (int(topic), fault)
        for topic, each in errors.items()
        for fault in ("is_askew", "is_mistimed")
        if each[fault]
    }


def measure_warnings():
    scene = SceneModel().update(np.empty((0, 3)), np.eye(4))  # These checks do not look at the map.
    tally = Counter()
    for index in range(_WALKS):
        settings = DatasetSettings(steps=100, seed=6, rates=(10, 10), min_points=6000)
        walk = simulate(replace(settings, robots=(PRESETS[index % 4],)), index)
        rng = np.random.default_rng(index)
        victim = rng.integers(len(walk.robot.sensors))
        case = walk.robot.origins, list(stream(walk, _OTHER_FAULTS, rng)), scene, victim
        for name, found, right in (
            ("no fault", blamed(*case), set()),
            ("3° off", blamed(*case, turn=3 * np.eye(3)[index % 3]), {(victim, "is_askew")}),
            ("100 ms late", blamed(*case, late=0.1), {(victim, "is_mistimed")}),
        ):
            print(index, walk.robot.name, name, found, file=sys.stderr)
            tally[
                name, "exactly right" if found == right else "blames wrongly" if found - right else "missed"
            ] += 1
    for (name, outcome), count in sorted(tally.items()):
        print(f"{name}: {outcome} in {count} of {_WALKS}")


def measure_memory():
    for seconds in (37.3, 373):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", __spec__.name, "write", f"{folder}/walk.mcap", str(seconds)]
            subprocess.run(command, check=True)  # Apart, since a child's peak starts from its parent's.
            program = Path(sys.executable).with_name("neural-scene")
            process = subprocess.Popen([program, "replay", f"{folder}/walk.mcap", "-o", folder, "--quiet"])
            print(f"peak memory: {os.wait4(process.pid, 0)[2].ru_maxrss / 1024:.0f} MB")


def write_walk(path, seconds):
    ROS.save(path, ROS.walk(float(seconds)), chunk=1 << 20)


if __name__ == "__main__":
    {"warnings": measure_warnings, "memory": measure_memory, "write": write_walk}[sys.argv[1]](*sys.argv[2:])
