"""Top views of measured, predicted and true heights, side by side."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from data_gen.stream import Observation
from neural_scene.training.scoring import Truth

_REACH = 2.0
_COLOURS = {"cmap": "turbo", "vmin": -1.5, "vmax": 0.8}


@dataclass(frozen=True)
class Example:
    """One frame, with everything in metres from the base along the odometry frame's axes."""

    title: str
    points: np.ndarray
    heading: np.ndarray
    heights: dict[str, np.ndarray]

    @classmethod
    def of(
        cls,
        title: str,
        observation: Observation,
        truth: Truth,
        maps: Mapping[str, Callable[[np.ndarray], np.ndarray]],
    ) -> "Example":
        """`maps` names functions from (K, 2) points to their heights."""
        base, size = observation.pose[:3, 3], len(truth.ground)
        steps = (np.arange(size) + 0.5) * 2 * _REACH / size - _REACH
        xy = np.stack(np.meshgrid(steps, steps, indexing="ij"), -1).reshape(-1, 2) + base[:2]
        heights = {"truth": truth.ground, **{name: at(xy).reshape(size, size) for name, at in maps.items()}}
        points = observation.points @ observation.pose[:3, :3].T
        return cls(title, points, observation.pose[:2, 0], {name: h - base[2] for name, h in heights.items()})


def comparison_figure(examples: list[Example]) -> Figure:
    """One row for each example. White is unknown, and the arrow is the robot."""
    columns = 1 + len(examples[0].heights)
    figure = Figure(figsize=(2.3 * columns + 1, 2.3 * len(examples) + 0.3), layout="constrained")
    grid = figure.subplots(len(examples), columns, squeeze=False, sharex=True, sharey=True)
    for row, example in zip(grid, examples, strict=True):
        x, y, z = example.points.T
        row[0].scatter(x, y, c=z, s=2, linewidths=0, **_COLOURS)
        row[0].set_ylabel(example.title, parse_math=False)
        for axes, heights in zip(row[1:], example.heights.values(), strict=True):
            image = axes.imshow(heights.T, origin="lower", extent=(-_REACH, _REACH) * 2, **_COLOURS)
        for axes in row:
            axes.arrow(0, 0, *(0.3 * example.heading), width=0.03, color="black")
            axes.set(xlim=(-_REACH, _REACH), ylim=(-_REACH, _REACH), aspect="equal", xticks=[], yticks=[])
    for axes, title in zip(grid[0], ["this frame's points", *examples[0].heights], strict=True):
        axes.set_title(title, fontsize=10)
    figure.colorbar(image, ax=grid, label="height from the base (m); each view is 4 m wide", aspect=40)
    return figure
