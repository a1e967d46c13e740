"""Deciding where each frame belongs in the map, before it is measured."""

from collections.abc import Callable

import numpy as np

from neural_scene.mapping.evidence import Evidence
from neural_scene.mapping.mapper import Mapper
from neural_scene.registration.pitch import PitchErrors
from neural_scene.registration.tracker import Tracker
from neural_scene.registration.view import view_of


class RegisteredMapper(Mapper):
    """The first half of an update. With `align` off, it trusts the poses as given."""

    def __init__(
        self,
        body_boxes: tuple[tuple[float, ...], ...] = (),
        lent: Evidence | None = None,
        *,
        align: bool = True,
    ) -> None:
        self._align = align
        super().__init__(body_boxes, lent)

    def reset(self) -> None:
        super().reset()
        self.tracker, self._pitch_errors = Tracker(), PitchErrors()

    def update(
        self,
        points: np.ndarray,
        pose: np.ndarray,
        origins: np.ndarray | None,
        sensors: np.ndarray | None,
        feet: np.ndarray | None = None,
    ) -> bool:
        """Register and measure a checked frame. True if a point was usable."""
        return self.register(points, pose, origins, sensors, feet)()

    def register(
        self,
        points: np.ndarray,
        pose: np.ndarray,
        origins: np.ndarray | None,
        sensors: np.ndarray | None,
        feet: np.ndarray | None = None,
    ) -> Callable[[], bool]:
        """The part of `update` that needs no cells. It returns the rest."""
        cloud, is_kept = self.cloud(points, origins, sensors), True
        if self._align:
            view = view_of(cloud, pose[:3, :3], self.body_boxes)
            if self._pitch_errors.learn(view, pose):
                self.tracker.drop_patches()
                self._forgetting.outdate(self.evidence)  # No ray would clear a floor that was put too low.
            if (levelled := self._pitch_errors.corrected(cloud)) is not cloud:
                cloud, view = levelled, view_of(levelled, pose[:3, :3], self.body_boxes)
            is_kept = self.tracker.follow(view, pose)

        def measure() -> bool:
            if not is_kept:
                self.restart()
            elif self.tracker.misfits:  # Until it is known whether the map or the frame is wrong
                self.measure(cloud._replace(points=cloud.points[:0]), pose, self.tracker.drift)
                return bool(view.points.size)
            return self.measure(cloud, pose, self.tracker.drift, feet)

        return measure
