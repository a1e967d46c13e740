"""Whether the variance tells the truth about the errors."""

import numpy as np

from neural_scene import Scene
from neural_scene.training.scoring import Truth

_FALSE_FLOOR = 0.2


class Calibration:
    def __init__(self) -> None:
        self._rows: dict[str, list[np.ndarray]] = {"scan": [], "map": []}

    def add(self, scene: Scene, truth: Truth) -> None:
        for name, xy in (("scan", truth.scan_xy), ("map", truth.map_xy)):
            errors = truth.height_errors(xy, scene.heights_at(xy))
            rows = np.column_stack([errors, np.sqrt(scene.variance_at(xy)), scene.observed_at(xy)])
            self._rows[name].append(rows[~np.isnan(errors)])

    def summary(self) -> str:
        return "\n".join(
            f"Of the {name}: {_summary(np.concatenate(rows))}" for name, rows in self._rows.items()
        )


def _summary(rows: np.ndarray) -> str:
    errors, sigmas, observed = rows.T
    within = np.abs(errors) <= 2 * sigmas
    doubted = sigmas >= np.quantile(sigmas, 0.9)
    return (
        f"{100 * within[observed > 0].mean():.1f} % of observed cells and "
        f"{100 * within[observed == 0].mean():.1f} % of inferred ones are within two sigma. The most "
        f"uncertain tenth holds {100 * doubted[errors > _FALSE_FLOOR].mean():.0f} % of the false floors."
    )
