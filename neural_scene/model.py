"""`SceneModel`: points and a pose in, a scene out.

An update checks, registers, measures, completes and decodes.
"""

import os
import threading
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from neural_scene.base import checks
from neural_scene.base.errors import InputError
from neural_scene.base.forks import now_and_after_forks
from neural_scene.grids.lattice import COLUMNS
from neural_scene.inference.assembly import assemble
from neural_scene.inference.completer import Completer
from neural_scene.inference.disagreement import Disagreement
from neural_scene.inference.summary import Summariser
from neural_scene.networks.weights import read_weights
from neural_scene.registration.registrar import RegisteredMapper
from neural_scene.settings import Settings
from neural_scene.terrain.ground import OBSERVED
from neural_scene.terrain.scene import Health, Scene

if TYPE_CHECKING:
    import torch


class SceneModel:
    """The map of one robot. It works offline, and is warmed up on construction.

    Args:
        settings: The defaults if None.
        checkpoint: A folder written by `lightning fit`; the shipped weights if None.
        device: Where the networks run: "cpu", "cuda" or "cuda:N". The mapping always runs on the CPU.

    Attributes:
        settings: As given.
        weights_id: A digest of the weights in use.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        checkpoint: str | os.PathLike[str] | None = None,
        device: "str | torch.device" = "cpu",
    ) -> None:
        if not isinstance(settings, Settings | None):
            raise InputError(f"settings must be a Settings, not {settings!r}; weights go in checkpoint=")
        self.settings = settings or Settings()
        weights = read_weights(checkpoint)
        self.weights_id = weights.id
        self._summarise = Summariser(weights)
        align = self.settings.align and weights.architecture.evidence
        self._mapper = RegisteredMapper(self.settings.body_boxes, align=align)
        self._completer = Completer(weights, device, self.settings.threads, self.settings.backend)
        self._updates_since_points = 0
        self._is_torn = False  # True while the state changes, so that one left half changed is never used.
        now_and_after_forks(self._new_lock)
        self._warm_up()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a SceneModel cannot be pickled or copied; construct one where it is needed")

    def reset(self) -> None:
        """Forget everything, as after construction."""
        with self._lock:
            self._forget()

    def update(
        self,
        points: Any,
        pose: Any,
        origins: Any = None,
        stamp: float | None = None,
        *,
        sensor_ids: Any = None,
        feet: Any = None,
    ) -> Scene:
        """Add one frame of measurements, and return the completed scene.

        Args:
            points: (N, 3) floats in metres in the base frame, NumPy or torch; further columns are ignored.
                N may be 0, and at most 20 million. Points that are NaN, infinite, all zero or at their own
                sensor are dropped.
            pose: (4, 4) from the base to the odometry frame, whose z is up.
            origins: The sensor's position in the base frame, (3,) or (N, 3). Optional, but it sharpens
                free space.
            stamp: In seconds. It is only passed on to the scene.
            sensor_ids: One integer from 0 to 15, or (N,), that stays the same for each sensor. Needed only
                where origins do not tell sensors apart, as in merged and de-skewed clouds.
            feet: (K, 3) soles that are on the ground, in the base frame; rows with NaN are dropped. They
                count as measured ground.

        Raises:
            InputError: For a wrong shape or type, or a pose that is not rigid. The model stays as it was.
        """
        points, pose, origins, sensor_ids = checks.checked_frame(points, pose, origins, sensor_ids)
        feet = checks.checked_feet(feet)
        stamp = None if stamp is None else checks.checked_number(stamp, "stamp (seconds)")
        with self._lock:
            if self._is_torn:
                self._forget()
            self._is_torn = True
            restarts = self._mapper.restarts
            has_points = self._mapper.update(points, pose, origins, sensor_ids, feet)
            if self._mapper.restarts != restarts:
                self._completer.reset()
            self._updates_since_points = 0 if has_points else self._updates_since_points + 1
            predictions = self._completer.complete(self._mapper)
            scene = self._decode(predictions, points, pose, stamp)
            self._is_torn = False
            return scene

    def _decode(
        self,
        predictions: tuple[np.ndarray, np.ndarray | None],
        points: np.ndarray,
        pose: np.ndarray,
        stamp: float | None,
    ) -> Scene:
        placement, caution = self._mapper.placement, self.settings.caution
        coarse, fine, ground = assemble(self._completer.inputs, predictions, placement, caution)
        tracker, observed_share = self._mapper.tracker, np.count_nonzero(ground.fine[OBSERVED]) / COLUMNS**2
        self._disagreement.widen(ground, points, pose, tracker.drift)
        return Scene(
            coarse=coarse,
            fine=fine,
            pose=pose,
            stamp=stamp,
            health=Health(self._updates_since_points, observed_share, tracker.drift, tracker.is_tracking),
            occupancy_threshold=self.settings.occupancy_threshold,
            _ground=ground,
            _summarise=self._summarise,
        )

    def _new_lock(self) -> None:
        self._lock = threading.Lock()

    def _forget(self) -> None:
        self._is_torn = True
        self._mapper.reset()
        self._completer.reset()
        self._disagreement = Disagreement()
        self._updates_since_points = 0
        self._is_torn = False

    def _warm_up(self) -> None:
        """Compile or load every loop, and let the allocator settle, before a robot depends on it."""
        self.reset()
        floor = np.mgrid[-2:2:0.05, -2:2:0.05, -0.5:0].reshape(3, -1).T
        for origin in None, np.zeros(3), None:
            scene = self.update(floor, np.eye(4), origin)
            scene.height_scan()
        scene.elevation_map()
        self.reset()
