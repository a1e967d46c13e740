"""`SceneModel`: points and a pose in, a scene out."""

import copy
import functools
import math
import os
import threading
from typing import Any, NoReturn

import numpy as np
import torch

from neural_scene import checks
from neural_scene.assembly import assemble
from neural_scene.errors import InputError
from neural_scene.forks import now_and_after_forks
from neural_scene.ground import OBSERVED
from neural_scene.mapping import features
from neural_scene.mapping.mapper import Mapper
from neural_scene.networks.checkpoint import load_checkpoint, weights_id
from neural_scene.networks.latent import Autoencoder, in_heading_frame
from neural_scene.networks.runner import Runner
from neural_scene.overrule import keep_measured, open_silent_ground
from neural_scene.scene import Health, Scene
from neural_scene.settings import Settings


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
        device: str | torch.device = "cpu",
    ) -> None:
        if not isinstance(settings, Settings | None):
            raise InputError(f"settings must be a Settings, not {settings!r}; weights go in checkpoint=")
        self.settings = settings or Settings()
        networks = load_checkpoint(checkpoint)
        self.weights_id = weights_id(networks)
        self._summarise = functools.partial(_latent, copy.deepcopy(networks.latent), self.settings.threads)
        self._run = Runner(networks, device, self.settings.threads, self.settings.backend)
        self._has_evidence = networks.architecture.evidence
        align = self.settings.align and self._has_evidence
        self._mapper = Mapper(align=align, body_boxes=self.settings.body_boxes)
        self._inputs = features.empty_features()
        self._feedback: np.ndarray | None = None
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

        Raises:
            InputError: For a wrong shape or type, or a pose that is not rigid. The model stays as it was.
        """
        points, pose, origins, sensor_ids = checks.checked_frame(points, pose, origins, sensor_ids)
        stamp = None if stamp is None else checks.checked_number(stamp, "stamp (seconds)")
        with self._lock:
            if self._is_torn:
                self._forget()
            self._is_torn = True
            before = self._mapper.placement
            usable = self._mapper.update(points, pose, origins, sensor_ids)
            self._updates_since_points = 0 if usable else self._updates_since_points + 1
            predictions = self._predict(self._mapper.placement.origin - before.origin)
            coarse, fine, ground = assemble(
                self._inputs, predictions, self._mapper.placement, self.settings.caution
            )
            self._is_torn = False
            return Scene(
                coarse=coarse,
                fine=fine,
                pose=pose,
                stamp=stamp,
                health=Health(
                    self._updates_since_points, float(ground.fine[OBSERVED].mean()), self._mapper.drift
                ),
                occupancy_threshold=self.settings.occupancy_threshold,
                _ground=ground,
                _summarise=self._summarise,
            )

    def _new_lock(self) -> None:
        self._lock = threading.Lock()

    def _forget(self) -> None:
        self._is_torn = True
        self._mapper.reset()
        self._feedback, self._updates_since_points = None, 0
        self._is_torn = False

    def _predict(self, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        self._mapper.fill_features(*self._inputs)
        if self._feedback is not None:
            features.add_feedback(self._inputs[0], self._feedback, shift)
        coarse, fine, self._feedback = self._run(*self._inputs)
        for predictions, inputs in zip((coarse, fine), self._inputs, strict=True):
            if self._has_evidence and predictions is not None:
                keep_measured(predictions, inputs)
                open_silent_ground(predictions, inputs)
        return coarse, fine

    def _warm_up(self) -> None:
        """Compile or load every loop, and let the allocator settle, before a robot depends on it."""
        self.reset()
        floor = np.mgrid[-2:2:0.05, -2:2:0.05, -0.5:0].reshape(3, -1).T
        for _ in range(3):
            self.update(floor, np.eye(4)).height_scan()
        self.reset()


def _latent(autoencoder: Autoencoder | None, threads: int, scene: Scene) -> np.ndarray:
    if autoencoder is None:
        raise InputError(
            "this checkpoint has no latent network; train one with "
            "`lightning fit -c configs/latent.yaml --model.start_from CHECKPOINT`"
        )
    return autoencoder.encode_array(latent_input(scene), threads)


def latent_input(scene: Scene) -> np.ndarray:
    """The (32, 32, 32) coarse occupancy in the robot's heading frame."""
    grid, yaw = scene.coarse, math.atan2(scene.pose[1, 0], scene.pose[0, 0])
    return in_heading_frame(grid.occupancy, grid.centroids, grid.corner, scene.pose[:3, 3], yaw)
