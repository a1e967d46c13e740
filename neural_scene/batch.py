"""`SceneBatch`: the maps of many simulated robots, with one set of networks and tensors in and out."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
import psutil
import torch
from torch import Tensor

from neural_scene.base.checks import checked_number
from neural_scene.base.cores import cores
from neural_scene.base.errors import InputError
from neural_scene.batching.device.robots import SCRATCH_BYTES, DeviceRobots
from neural_scene.batching.frames import checked_frames, checked_poses, checked_robots
from neural_scene.batching.host import BENCH_BYTES, HostRobots
from neural_scene.batching.robots import STATE_BYTES, Robots
from neural_scene.batching.scans import height_scans
from neural_scene.grids.lattice import COLUMNS, Placement
from neural_scene.inference.assembly import assemble
from neural_scene.inference.summary import Summariser
from neural_scene.inference.torch_backend import checked_device
from neural_scene.networks.weights import Weights, read_weights
from neural_scene.settings import Settings
from neural_scene.terrain.ground import OBSERVED
from neural_scene.terrain.scans import Misses, ScanPattern, checked_misses, scan_pattern
from neural_scene.terrain.scene import Health, Scene

_SMALLEST_GROUP, _LARGEST_GROUP = 8, 512  # robots that go through each torch operation together
_BOTTOM = float(Placement.around(np.zeros(3), np.zeros(3)).coarse_corner[2])  # of a map, from the base


class SceneBatch:
    """The maps of `count` robots, each as `SceneModel` would make it. Call it from one thread at a time.

    Args:
        count: The number of robots, B. Each takes at most 8 MB.
        settings: The defaults if None. `threads` above 1 limits the cores, which are otherwise all used.
            `backend="torch"` runs the GPU's code on the CPU.
        checkpoint: A folder written by `lightning fit`; the shipped weights if None.
        device: Where the whole update runs, and where results lie: "cpu", "cuda" or "cuda:N".

    Attributes:
        count, settings, device: As given.
        weights_id: A digest of the weights in use.

    Raises:
        InputError: If that many robots cannot fit in the device's free memory. Nothing is allocated.
    """

    def __init__(
        self,
        count: int,
        settings: Settings | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        device: str | torch.device = "cpu",
    ) -> None:
        if checked_number(count, "count", 1, 1e15) % 1:
            raise InputError(f"count must be a whole number of robots, not {count!r}")
        if not isinstance(settings, Settings | None):
            raise InputError(f"settings must be a Settings, not {settings!r}; weights go in checkpoint=")
        self.count, self.settings, self.device = int(count), settings or Settings(), checked_device(device)
        self._weights = read_weights(checkpoint)
        self.weights_id, self._summarise = self._weights.id, Summariser(self._weights)
        self._latent: Tensor | None = None
        self._is_torn = False  # True while the state changes, so that one left half changed is never used.
        with self._working():
            self._robots = _robots_that_fit(self.count, self._weights, self.settings, self.device)
            self._poses = torch.empty(self.count, 4, 4, dtype=torch.float64, device=self.device)
            self._corners = self._poses.new_empty(self.count, 3)
            self._elevations = self._poses.new_empty(self.count, 2, COLUMNS, COLUMNS, dtype=torch.float32)
            self._has_map = np.zeros(self.count, bool)
            self._forget(np.arange(self.count))

    def __len__(self) -> int:
        return self.count

    def __reduce__(self) -> NoReturn:
        raise TypeError("a SceneBatch cannot be pickled or copied; construct one where it is needed")

    def update(self, points: Any, poses: Any, origins: Any = None, *, feet: Any = None) -> None:
        """Add one frame for each robot.

        Args:
            points: (B, N, 3) floats in metres, each in its robot's base frame, padded with NaN.
            poses: (B, 4, 4) from each base to its odometry frame. A robot whose pose is not finite and rigid
                is updated with no points at its last good pose, and a warning says so.
            origins: The sensors' positions in the base frame: (3,), (N, 3), (B, 1, 3) or (B, N, 3). A point
                whose origin is NaN is padding too.
            feet: (B, K, 3) soles in the base frame, with NaN for those in the air.

        Raises:
            InputError: For a wrong shape or type. The batch stays as it was.
        """
        with self._working():
            frames = checked_frames(points, poses, origins, feet, self._poses)
            is_given = frames.is_given.cpu().numpy()
            self._is_torn, self._latent = True, None
            self._robots.update(frames, self._elevations, self._corners)
            self._poses = frames.poses
            self._has_map |= is_given
            self._forget(np.flatnonzero(~self._has_map))
        if not is_given.all():
            message = "some poses are not finite, rigid (4, 4) transforms; those robots' points were ignored"
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    def reset(self, indices: Any = None) -> None:
        """Forget all about some robots: an index, several, a (B,) mask, or None for every robot."""
        robots = checked_robots(indices, self.count)
        with self._working():
            self._forget(robots)

    def height_scan(
        self, poses: Any = None, preset: str | ScanPattern = "legged_gym", *, misses: Misses = "drop"
    ) -> Tensor:
        """(B, K) finite float32, each row as `Scene.height_scan`. A robot with no map yet reads a drop.

        `poses` (B, 4, 4) may be newer than the last update's, which also stand in for bad ones.
        """
        pattern, misses = scan_pattern(preset), checked_misses(misses)
        with self._working():
            now = self._poses if poses is None else checked_poses(poses, self._poses)[0]
            # With no map, the drop is as deep as a map around the base would be.
            is_blank, corners = self._elevations[:, 0, 0, 0].isnan(), self._corners.clone()
            corners[:, 2] = torch.where(is_blank, now[:, 2, 3] + _BOTTOM, corners[:, 2])
            mapped_at = torch.where(is_blank[:, None, None], now, self._poses)
            scans = height_scans(self._elevations, corners, mapped_at, now, pattern, misses)
        return scans.clone()  # Autograd refuses tensors that were made in inference mode.

    @property
    def latent(self) -> Tensor:
        """(B, 2, 2, 2, 64) float32, each as `Scene.latent`, computed on first use; zero with no map yet."""
        with self._working():
            if self._latent is None:
                self._latent = self.latent_at(self._poses)
        return self._latent.clone()

    def latent_at(self, poses: Any) -> Tensor:
        """As `latent`, but about (B, 4, 4) `poses`, as `height_scan` takes them."""
        with self._working():
            self._summarise.check()
            latent = self._robots.latents(checked_poses(poses, self._poses)[0])
            latent = latent.masked_fill(self._elevations[:, :1, :1, :1, None].isnan(), 0)
        return latent.clone()

    def scene(self, index: int) -> Scene:
        """One robot's whole `Scene`, in NumPy, to look at. It costs about as much as that robot's update."""
        robots = checked_robots(index, self.count)
        if len(robots) != 1:
            raise InputError(f"scene takes the index of one robot, from 0 to {self.count - 1}")
        index = int(robots[0])
        with self._working():
            if not self._has_map[index]:
                raise InputError(f"robot {index} has no map yet; call update with a good pose for it first")
            last, pose = self._robots.replay(index), self._poses[index].cpu().numpy().copy()
        coarse, fine, ground = assemble(last.inputs, last.predictions, last.placement, self.settings.caution)
        observed_share = float(ground.fine[OBSERVED].mean())
        return Scene(
            coarse=coarse,
            fine=fine,
            pose=pose,
            stamp=None,
            health=Health(last.updates_since_points, observed_share, last.drift, last.is_tracking),
            occupancy_threshold=self.settings.occupancy_threshold,
            _ground=ground,
            _summarise=self._summarise,
        )

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        with torch.inference_mode(), torch.autocast(self.device.type, enabled=False):
            if self._is_torn:
                self._forget(np.arange(self.count))
            yield

    def _forget(self, robots: np.ndarray) -> None:
        self._is_torn = True
        if len(robots):
            self._robots.reset(robots)
            self._has_map[robots], self._elevations[robots], self._corners[robots] = False, torch.nan, 0
            self._poses[robots] = torch.eye(4, dtype=torch.float64, device=self.device)
            self._latent = None
        self._is_torn = False


def _robots_that_fit(count: int, weights: Weights, settings: Settings, device: torch.device) -> Robots:
    if settings.backend == "spconv":
        raise InputError("a SceneBatch has no backend 'spconv'; use 'auto'")
    if device.type == "cuda" and settings.backend not in ("auto", "torch"):
        raise InputError(f"backend {settings.backend!r} runs on the CPU, not on '{device}'; use 'auto' there")
    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available
    if device.type == "cpu" and settings.backend != "torch":
        benches = min(count, settings.threads if settings.threads > 1 else cores())
        _refuse_beyond(free, count, benches * BENCH_BYTES, device)
        return HostRobots(count, weights, settings, benches)
    _refuse_beyond(free, count, min(count, _SMALLEST_GROUP) * SCRATCH_BYTES, device)
    spare = (free - count * STATE_BYTES) // 2  # The simulator and the learner need memory too.
    size = min(spare // SCRATCH_BYTES, _LARGEST_GROUP) if device.type == "cuda" else 0
    dtype = torch.float16 if settings.backend == "auto" else torch.float32
    return DeviceRobots(count, weights, settings, device, max(size, _SMALLEST_GROUP), dtype)


def _refuse_beyond(free: int, count: int, scratch: int, device: torch.device) -> None:
    if (needed := count * STATE_BYTES + scratch) > free:
        raise InputError(
            f"{count:,} robots need up to {needed / 1e9:,.1f} GB, and '{device}' has "
            f"{free / 1e9:.1f} GB free; use at most {max(free - scratch, 0) // STATE_BYTES:,}"
        )
