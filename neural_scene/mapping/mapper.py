"""One robot's measured state, and the steps that bring it up to date."""

import numpy as np

from neural_scene.mapping import evidence, features
from neural_scene.mapping.alignment import Aligner
from neural_scene.mapping.cloud import MAX_SENSORS, Cloud
from neural_scene.mapping.directions import BINS, no_directions, sensors_by_origin, silent_rays
from neural_scene.mapping.forgetting import Forgetting
from neural_scene.mapping.hits import add_hits, voxelise
from neural_scene.mapping.lattice import Placement
from neural_scene.mapping.pitch import PitchErrors
from neural_scene.mapping.rays import mark_free, mark_shadows, mark_silent

# Keeps round coordinates, such as a floor at z = 0, away from the voxels' faces.
_FIRST_OFFSET = np.array([0.0293, 0.0293, 0.0293])


class Mapper:
    """Accumulates evidence from checked clouds, and turns it into the networks' inputs."""

    def __init__(self, *, align: bool = True, body_boxes: tuple[tuple[float, ...], ...] = ()) -> None:
        self._align = align
        self._boxes = np.array(body_boxes, np.float64).reshape(-1, 6)
        self._evidence = evidence.empty_evidence()
        self._frame = 0  # Never reset, so that old surfaces cannot pass for this frame's.
        self.reset()

    def reset(self) -> None:
        evidence.clear(self._evidence)
        self._frame += 255 - self._frame % 255
        self._directions = no_directions()
        self._aligner = Aligner()
        self._pitch_errors = PitchErrors()
        self._forgetting = Forgetting()
        self._base = np.zeros(3)
        self._has_origins = True
        self.placement = Placement.around(self._base, _FIRST_OFFSET)
        self._evidence.origin[:] = self.placement.window_origin

    @property
    def drift(self) -> np.ndarray:
        """The correction added to the odometry so far, in metres."""
        return self.placement.offset - _FIRST_OFFSET

    def update(
        self, points: np.ndarray, pose: np.ndarray, origins: np.ndarray | None, sensors: np.ndarray | None
    ) -> bool:
        """Add one frame, typed as the fields of `Cloud`. Returns whether any of its points was usable."""
        cloud = self._cloud(points, origins, sensors)
        if self._align:
            cloud = self._pitch_errors.corrected(cloud, pose)
        self._frame += 1
        self._place(cloud, pose)
        to_window = self.placement.base_to_window(pose)
        self._base = to_window[:, 3].copy()
        self._forgetting.follow(self._evidence, pose[:3, 3] + self.drift, pose[:3, 0], self._frame)

        returned, distant = np.full((2, MAX_SENSORS, BINS), -1, np.int32)
        hits = voxelise(self._evidence, cloud, to_window, self._boxes, self._frame, returned, distant)
        add_hits(self._evidence, cloud, hits, self._frame)
        mark_free(self._evidence, cloud, to_window, hits, distant, self._frame)
        mark_shadows(self._evidence, cloud, to_window, hits, self._frame)
        mark_silent(self._evidence, silent_rays(self._directions.habits, cloud, returned), to_window)
        usable = len(hits) > 0 or bool(distant.max() >= 0)
        if usable:
            self._has_origins = cloud.has_origins
            self._forgetting.sweep(self._evidence, self._base, self._frame)
        return usable

    def fill_features(self, coarse: np.ndarray, fine: np.ndarray) -> None:
        """Write the networks' inputs into buffers from `features.empty_features`."""
        guessed = float(not self._has_origins)
        features.fill_coarse(coarse, self._evidence, self._base, self._frame, guessed)
        features.fill_fine(fine, self._evidence, self._base, self._frame, guessed)

    def _cloud(self, points: np.ndarray, origins: np.ndarray | None, sensors: np.ndarray | None) -> Cloud:
        known = np.zeros((1, 3), np.float32) if origins is None else origins
        if sensors is None:
            sensors = sensors_by_origin(self._directions.positions, known)
        return Cloud(points, known, sensors, origins is not None)

    def _place(self, cloud: Cloud, pose: np.ndarray) -> None:
        position, offset = pose[:3, 3], self.placement.offset
        if self._align:
            to_window = self.placement.base_to_window(pose)
            offset = offset + self._aligner.correction(
                self._evidence, cloud, to_window, self._boxes, position
            )
        self.placement = Placement.around(position, offset)
        evidence.roll(self._evidence, self.placement.window_origin)
