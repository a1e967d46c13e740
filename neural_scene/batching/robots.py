"""What a `SceneBatch` asks of its robots, wherever they run."""

from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from neural_scene.batching.frames import Frames
from neural_scene.grids.lattice import Placement

STATE_BYTES = 8_000_000  # at most, for each robot


class Replay(NamedTuple):
    """One robot's last update, as far as a scene needs it. Pairs are coarse, then fine."""

    inputs: tuple[np.ndarray, np.ndarray]
    predictions: tuple[np.ndarray, np.ndarray | None]
    placement: Placement
    updates_since_points: int
    drift: np.ndarray
    is_tracking: bool


class Robots(Protocol):
    def update(self, frames: Frames, elevations: Tensor, corners: Tensor) -> None:
        """Fill (B, 2, 64, 64) with the ground as `nest` leaves it, and (B, 3) with the maps' corners."""

    def reset(self, indices: np.ndarray) -> None: ...

    def latents(self, poses: Tensor) -> Tensor:
        """(B, 2, 2, 2, 64); those of robots that have had no update mean nothing."""

    def replay(self, index: int) -> Replay:
        """Run the networks again, since keeping their whole output would take half of the memory."""
