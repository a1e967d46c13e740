"""Whether the variance tells the truth about the errors."""

import numpy as np

from neural_scene import Scene
from neural_scene.training.scoring import Truth

_FALSE_FLOOR = 0.2


class Calibration:
    def __init__(self) -> None:
        self._rows: list[np.ndarray] = []

    def add(self, scene: Scene, truth: Truth) -> None:
        xy = truth.map_xy
        errors = truth.height_errors(xy, scene.heights_at(xy))
        rows = np.column_stack([errors, np.sqrt(scene.variance_at(xy)), scene.observed_at(xy)])
        self._rows.append(rows[~np.isnan(errors)])

    def summary(self) -> str:
        errors, sigmas, observed = np.concatenate(self._rows).T
        within = np.abs(errors) <= 2 * sigmas
        doubted = sigmas >= np.quantile(sigmas, 0.9)
        return (
            f"Within two sigma: {100 * within[observed > 0].mean():.1f} % of observed cells, "
            f"{100 * within[observed == 0].mean():.1f} % of inferred ones. The most uncertain tenth holds "
            f"{100 * doubted[errors > _FALSE_FLOOR].mean():.0f} % of the false floors."
        )
