"""Two checks on real sensor data, for which the recordings are not part of this repository."""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import binned_statistic_2d

from neural_scene import SceneModel
from neural_scene.bags import read_frames

_CELL, _FLAT, _LEAST_POINTS = 0.08, 0.04, 8


def floor_under_base(model: SceneModel, bag: Path) -> float:
    """For a walk on a floor at z = 0: the share of maps with the floor under the base within 4 cm of it."""
    model.reset()
    heights = [
        model.update(frame.points, frame.pose, frame.origins).heights_at(frame.pose[None, :2, 3])[0]
        for frame in read_frames(bag)
    ]
    return float((np.abs(heights) < 0.04).mean())


def flat_cells(model: SceneModel, cloud: Path) -> float:
    """For one level cloud fed five times: the share of flat cells within 3 cm of their points' median."""
    model.reset()
    points = np.load(cloud, allow_pickle=False)
    for _ in range(5):
        scene = model.update(points, np.eye(4), origins=(0, 0, 0))
    edges = np.arange(-1.76, 1.77, _CELL)
    x, y, z = points.T
    count, low, high, median = (
        binned_statistic_2d(x, y, z, statistic, [edges, edges]).statistic
        for statistic in ("count", "min", "max", "median")
    )
    flat = (count >= _LEAST_POINTS) & (high - low < _FLAT)
    centres = edges[np.argwhere(flat)] + _CELL / 2
    return float((np.abs(scene.heights_at(centres) - median[flat]) < 0.03).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with room_walk.bag and kinect_stairs.npy")
    parser.add_argument("--checkpoint", help="the shipped one by default")
    args = parser.parse_args()
    model = SceneModel(checkpoint=args.checkpoint)
    print(f"Floor under the base: {100 * floor_under_base(model, args.folder / 'room_walk.bag'):.1f} %")
    print(f"Flat cells on the stairs: {100 * flat_cells(model, args.folder / 'kinect_stairs.npy'):.1f} %")


if __name__ == "__main__":
    main()
