"""Robots as tensors. They are updated a group at a time, which bounds the scratch memory."""

import numpy as np
import torch
from torch import Tensor

from neural_scene.batching.device import legacy
from neural_scene.batching.device.decoding import elevations_of, in_heading_frames, surfaces_of
from neural_scene.batching.device.mapping.cloud import clouds_of
from neural_scene.batching.device.mapping.mapper import Mappers
from neural_scene.batching.device.registration.pitch import PitchErrors
from neural_scene.batching.device.registration.tracker import Trackers
from neural_scene.batching.device.registration.view import views_of
from neural_scene.batching.device.tensors import Store, roll
from neural_scene.batching.frames import Frames
from neural_scene.batching.robots import Replay
from neural_scene.batching.scans import nest
from neural_scene.grids import features
from neural_scene.grids.lattice import COARSE_VOXEL, FINE_VOXEL, GRID, Placement
from neural_scene.networks.checkpoint import networks_of
from neural_scene.networks.completion import Networks, feedback_from
from neural_scene.networks.weights import Weights
from neural_scene.settings import Settings

SCRATCH_BYTES = 48_000_000  # for each robot of a group


class DeviceRobots:
    """`Robots` on any torch device, in groups of `size`. The two completing networks run in `dtype`."""

    def __init__(
        self,
        count: int,
        weights: Weights,
        settings: Settings,
        device: torch.device,
        size: int,
        dtype: torch.dtype,
    ) -> None:
        self._has_refiner = weights.has("refiner")
        networks = networks_of(weights).eval().requires_grad_(False).to(device, torch.float32)
        for network in filter(None, (networks.coarse, networks.refiner)):
            network.to(dtype)
        self._size, self._parts = (
            size,
            [slice(first, min(first + size, count)) for first in range(0, count, size)],
        )
        self._groups = [Group(part.stop - part.start, networks, settings, device) for part in self._parts]

    def update(self, frames: Frames, elevations: Tensor, corners: Tensor) -> None:
        for part, group in zip(self._parts, self._groups, strict=True):
            group.measure(frames.of(part))
            group.complete(elevations[part])
            corners[part] = group.mappers.corners
        nest(elevations, self._has_refiner)

    def reset(self, indices: np.ndarray) -> None:
        for number in np.unique(indices // self._size):
            self._groups[number].reset(indices[indices // self._size == number] % self._size)

    def latents(self, poses: Tensor) -> Tensor:
        return torch.cat(
            [group.latents(poses[part]) for part, group in zip(self._parts, self._groups, strict=True)]
        )

    def replay(self, index: int) -> Replay:
        return self._groups[index // self._size].replay(index % self._size)


class Group:
    """The twin of `RegisteredMapper` and `Completer`."""

    def __init__(self, count: int, networks: Networks, settings: Settings, device: torch.device) -> None:
        self._robot, self._place = robot, place = Store(count, device), Store(count, device)
        self._networks, self._quantile = networks, (1 - settings.caution) / 2
        self._align = settings.align and networks.architecture.evidence
        self.mappers, self.trackers = Mappers(robot, place, settings.body_boxes), Trackers(robot, place)
        self._pitch_errors, self._updates_since_points = PitchErrors(robot), robot.new(dtype=torch.int64)
        self._feedback, self._earlier_feedback = (
            place.new(GRID, GRID, GRID, 4, dtype=torch.half) for _ in range(2)
        )
        self._surfaces = robot.new(GRID, GRID, GRID, 2, dtype=torch.half)

    def reset(self, rows: np.ndarray) -> None:
        for store in (self._robot, self._place):
            store.forget(torch.as_tensor(rows, device=store.device))

    def measure(self, frames: Frames) -> None:
        mappers, poses, origin = self.mappers, frames.poses, self.mappers.origin.clone()
        clouds, feet = clouds_of(frames, mappers.positions), frames.feet
        is_withheld = torch.zeros_like(clouds.totals, dtype=torch.bool)
        if self._align:
            views = views_of(clouds, poses, mappers.body_boxes)
            is_levelled_anew = self._pitch_errors.learn(views, poses, clouds.sensor_count)
            self.trackers.drop_patches(is_levelled_anew)
            mappers.outdate(is_levelled_anew)
            if (levelled := self._pitch_errors.corrected(clouds)) is not clouds:
                clouds, views = levelled, views_of(levelled, poses, mappers.body_boxes)
            self.trackers.follow(views, poses)
            is_misfit = (self.trackers.misfits > 0)[:, None, None]
            is_withheld = is_misfit.flatten() & views.has_points
            clouds = clouds._replace(points=clouds.points.masked_fill(is_misfit, torch.nan))
            feet = None if feet is None else feet.masked_fill(is_misfit, torch.nan)
        has_points = mappers.measure(clouds, poses, self.trackers.drift, feet) | is_withheld
        self._updates_since_points.add_(1).mul_(~has_points)
        roll(self._earlier_feedback.copy_(self._feedback).view(torch.int64)[..., 0], mappers.origin - origin)

    def complete(self, elevations: Tensor) -> None:
        coarse, fine, feedback = self._predict(*self._inputs())
        self._feedback.copy_(feedback)
        self._surfaces.copy_(surfaces_of(coarse))
        elevations[:, 0] = elevations_of(coarse, COARSE_VOXEL, self._quantile)
        if fine is not None:
            elevations[:, 1] = elevations_of(fine, FINE_VOXEL, self._quantile)

    def latents(self, poses: Tensor) -> Tensor:
        assert self._networks.latent is not None
        return self._networks.latent.encode(in_heading_frames(self._surfaces, self.mappers.corners, poses))

    def replay(self, row: int) -> Replay:
        def array(tensor: Tensor, index: int = row) -> np.ndarray:
            return tensor[index].cpu().numpy().copy()

        inputs = [grid[row : row + 1] for grid in self._inputs()]
        coarse, fine, _ = self._predict(*inputs)
        return Replay(
            (array(inputs[0], 0), array(inputs[1], 0)),
            (array(coarse, 0), None if fine is None else array(fine, 0)),
            Placement(array(self.mappers.origin), array(self.mappers.offset)),
            int(self._updates_since_points[row]),
            array(self.trackers.drift),
            bool(self.trackers.is_tracking[row]),
        )

    def _inputs(self) -> tuple[Tensor, Tensor]:
        coarse, fine = self.mappers.features()
        coarse[..., features.FEEDBACK] = self._earlier_feedback
        return coarse, fine

    def _predict(self, *inputs: Tensor) -> tuple[Tensor, Tensor | None, Tensor]:
        coarse, fine = self._networks(*(grid.to(self._networks.coarse.stem.weight.dtype) for grid in inputs))
        coarse, fine = coarse.float(), None if fine is None else fine.float()
        feedback, architecture = feedback_from(coarse), self._networks.architecture
        for predictions, given in zip((coarse, fine), inputs, strict=True):
            if architecture.evidence and not architecture.priors and predictions is not None:
                legacy.keep_measured(predictions, given)
                legacy.open_silent_ground(predictions, given)
        return coarse, fine, feedback
