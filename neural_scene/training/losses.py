"""The networks' losses."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from neural_scene.batching.device.decoding import in_heading_frames, surfaces_of
from neural_scene.grids import outputs
from neural_scene.grids.lattice import GRID

_WEIGHTS = {
    "occupancy": 12.0,
    "centroid": 1.0,
    "ground": 1.5,
    "false_floor": 0.5,
    "offset": 2.5,
    "scale": 0.1,
    "ceiling": 0.5,
    "solid": 1.5,
}
_GROUPS = (
    outputs.CENTROID,
    outputs.GROUND,
    outputs.GROUND_OFFSET,
    outputs.GROUND_LOG_SCALE,
    outputs.CEILING,
    outputs.CEILING_OFFSET,
    outputs.SOLID,
    outputs.CHANNELS,
)
_SIZES = [end - begin for begin, end in zip((0, *_GROUPS), _GROUPS, strict=False)]
_HEADINGS = 3  # views of each scene for the autoencoder, which is cheap beside the scene itself
_FALSE_FLOOR = 0.2  # metres too high; a foot put there steps into nothing
_BLUR = 0.3  # voxels; ground this near a voxel's face is shared with the next voxel


def losses(predictions: Tensor, targets: dict[str, Tensor], voxel: float) -> dict[str, Tensor]:
    """Weighted terms for (B, 16, N, 32) predictions along N columns, and a batch of `make_targets`."""
    # One split: slicing channel by channel would build a full gradient for each.
    parts = predictions.float().split(_SIZES, 1)
    occupancy, centroid, ground, offset, log_scale, ceiling, ceiling_offset, solid = parts
    columns = {
        "occupancy": _cross_entropy(occupancy[:, 0], targets["occupancy"]),
        "centroid": _centroid_loss(centroid, targets),
        **_ground_losses(ground, offset, log_scale, targets["ground"], voxel),
        "ceiling": _ceiling_loss(ceiling[:, 0], ceiling_offset[:, 0], targets["ceiling"]),
        "solid": _cross_entropy(solid[:, 0], targets["solid"]),
    }
    return {name: _WEIGHTS[name] * (term * targets["weight"]).mean() for name, term in columns.items()}


def latent_loss(autoencoder: Any, predictions: Tensor, bases: Tensor, rng: np.random.Generator) -> Tensor:
    """Of reconstructing the coarse predictions at random headings. `bases` are from the grids' corners."""
    poses = torch.eye(4, device=bases.device).repeat(_HEADINGS * len(bases), 1, 1)
    yaw = poses.new_tensor(rng.uniform(0, 2 * np.pi, len(poses)))
    poses[:, 0, 0], poses[:, 1, 0], poses[:, :3, 3] = yaw.cos(), yaw.sin(), bases.repeat(_HEADINGS, 1)
    surfaces = surfaces_of(predictions.float()).repeat(_HEADINGS, 1, 1, 1, 1)
    occupancy = in_heading_frames(surfaces, poses.new_zeros(3), poses)
    logits = autoencoder.decode(autoencoder.encode(occupancy))
    return _WEIGHTS["occupancy"] * functional.binary_cross_entropy_with_logits(logits.float(), occupancy)


def _cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    """As all the terms below, (B, N): one for each column."""
    return functional.binary_cross_entropy_with_logits(logits, truth, reduction="none").mean(-1)


def _centroid_loss(centroid: Tensor, targets: dict[str, Tensor]) -> Tensor:
    distance = ((centroid - targets["centroid"]).square().sum(1) + 1e-4).sqrt()
    return (distance * targets["occupancy"]).sum(-1) / targets["occupancy"].sum(-1).mean().clamp(min=0.1)


def _ground_losses(
    logits: Tensor, offset: Tensor, log_scale: Tensor, height: Tensor, voxel: float
) -> dict[str, Tensor]:
    lower = (height - 0.5).floor().clamp(0, GRID - 2)
    pair = torch.stack([lower, lower + 1], -1)
    true_offset = height[..., None] - (pair + 0.5)
    shares = ((0.5 - true_offset.abs()) / (2 * _BLUR) + 0.5).clamp(0, 1)
    shares = shares / shares.sum(-1, keepdim=True)
    index = pair.long()
    error = (offset.gather(-1, index) - true_offset).abs()
    log_scale = log_scale.expand_as(logits).gather(-1, index).clamp(-5, 1)
    # Either voxel of the pair may win the vote, so both must know the height.
    offset_weights = shares + 0.15 * (true_offset.abs() < 1)
    log_chances = logits.log_softmax(-1)
    is_safe = torch.arange(GRID, device=height.device) < (height[..., None] + _FALSE_FLOOR / voxel)
    terms = {
        "ground": -(shares * log_chances.gather(-1, index)).sum(-1),
        "false_floor": -((log_chances.exp() * is_safe).sum(-1) + 1e-4).log(),
        "offset": (offset_weights * error).sum(-1),
        "scale": (shares * (error.detach() * (-log_scale).exp() + log_scale + 5)).sum(-1),
    }
    return {name: term.mean(1) for name, term in terms.items()}


def _ceiling_loss(logits: Tensor, offset: Tensor, height: Tensor) -> Tensor:
    index = height.long()[..., None]
    log_chance = functional.pad(logits, (0, 1)).log_softmax(-1).gather(-1, index)
    error = offset.gather(-1, index.clamp(max=GRID - 1)) - (height[..., None] - index - 0.5)
    return (error.abs() * (index < GRID) - log_chance)[..., 0]
