"""A batch under the square's eight symmetries. Networks learn by heart a frame that comes again unchanged."""

import functools
from typing import Any

import torch
from torch import Tensor

from neural_scene.grids import features
from neural_scene.grids.lattice import COARSE_VOXEL, GRID

SYMMETRIES = 8  # Bits 0 and 1 mirror x and y, and bit 2 then swaps them.


def turned(batch: dict[str, Any], symmetry: int) -> dict[str, Any]:
    """A batch of `Rollouts`, with no feedback in it, about the grids' upright axis."""
    base, middle = batch["base"], GRID * COARSE_VOXEL / 2
    return batch | {
        "inputs": [_turned_input(grids, symmetry) for grids in batch["inputs"]],
        "targets": [_turned_targets(targets, symmetry) for targets in batch["targets"]],
        "base": middle + (base - middle) @ _axes(symmetry, base.device).to(base).T,
    }


def _turned_input(grids: Tensor, symmetry: int) -> Tensor:
    columns = grids.flatten(1, 2).index_select(1, _sources(GRID, symmetry, grids.device))
    # A product reorders the last axis many times faster than indexing does.
    return (columns @ _channels(grids.shape[4], symmetry, grids.device).to(grids).T).reshape(grids.shape)


def _turned_targets(targets: dict[str, Tensor], symmetry: int) -> dict[str, Tensor]:
    patches = targets["patches"]
    quarters = _sources(2, symmetry, patches.device)
    columns = (4 * torch.arange(patches.shape[1], device=patches.device)[:, None] + quarters).flatten()
    centroid = targets["centroid"][:, :, columns]
    return {
        **{name: targets[name][:, columns] for name in ("occupancy", "solid", "ceiling", "weight")},
        "centroid": torch.einsum("ij,bjnz->binz", _axes(symmetry, centroid.device).to(centroid), centroid),
        "ground": targets["ground"][:, quarters][:, :, columns],
        "patches": _sources(GRID // 2, symmetry, patches.device).argsort()[patches],
    }


# These stay on their device, since each copy to a GPU waits for all of its work.
@functools.cache
def _sources(size: int, symmetry: int, device: torch.device) -> Tensor:
    """For each cell of a flattened square, the cell that it comes from."""
    cells = torch.arange(size**2).reshape(size, size).flip([axis for axis in (0, 1) if symmetry >> axis & 1])
    return (cells.T if symmetry & 4 else cells).flatten().to(device)


@functools.cache
def _axes(symmetry: int, device: torch.device) -> Tensor:
    mirror = torch.diag(torch.tensor([(-1.0) ** (symmetry & 1), (-1.0) ** (symmetry >> 1 & 1), 1]))
    return (mirror[[1, 0, 2]] if symmetry & 4 else mirror).to(device)


@functools.cache
def _channels(count: int, symmetry: int, device: torch.device) -> Tensor:
    matrix = torch.eye(count, device=device)
    for first in (features.HIT_CENTROID, features.CENTROID):
        matrix[first : first + 3, first : first + 3] = _axes(symmetry, device)
    if count == features.COARSE_CHANNELS:
        tops = slice(features.COLUMN_TOPS, features.COLUMN_TOPS + 4)
        matrix[tops, tops] = torch.eye(4, device=device)[_sources(2, symmetry, device)]
    return matrix
