"""The fast CPU path. With a batch of one, torch's conv3d avoids oneDNN, which is several times quicker."""

import copy
import platform
from typing import Any

import torch
from torch import Tensor, nn

from neural_scene.networks.completion import Networks
from neural_scene.networks.unet import Block


class _FusedBlock(nn.Module):
    """`Block`, with its ReLU and its sum done inside the convolutions."""

    def __init__(self, block: Block) -> None:
        super().__init__()
        self._block = block
        self._packed: list[tuple[Any, ...]] = []

    def forward(self, grid: Tensor) -> Tensor:
        grid = grid.permute(0, 4, 1, 2, 3)
        if not self._packed:  # oneDNN's preferred weight order depends on the grid's size.
            self._packed = [_pack(layer, grid) for layer in (self._block.sideways, self._block.vertical)]
        convolve = torch.ops.mkldnn._convolution_pointwise
        hidden = convolve.default(grid, *self._packed[0], "relu", [], "")
        summed = convolve.binary(hidden, grid, *self._packed[1], "add", 1.0, None, [], None)
        return summed.permute(0, 2, 3, 4, 1)


def _pack(layer: nn.Conv3d, grid: Tensor) -> tuple[Any, ...]:
    """A convolution's arguments, with its weights reordered once instead of at every call."""
    geometry = (list(layer.padding), [1, 1, 1], [1, 1, 1], 1)
    weight = torch.ops.mkldnn._reorder_convolution_weight(layer.weight.detach(), *geometry, list(grid.shape))
    return (weight, layer.bias, *geometry)


def fast_path_works() -> bool:
    """These operators are private to torch, so try them rather than trust a version number."""
    if not torch.backends.mkldnn.is_available() or platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        block, grid = Block(8), torch.randn(1, 4, 4, 4, 8)
        try:
            return torch.allclose(_FusedBlock(block)(grid), block(grid), atol=1e-4)
        except (AttributeError, RuntimeError):
            return False


def fused(networks: Networks) -> Networks:
    """A copy for inference on the CPU, with every block fused."""
    networks = copy.deepcopy(networks)
    for module in list(networks.modules()):
        for name, child in module.named_children():
            if isinstance(child, Block):
                setattr(module, name, _FusedBlock(child))
    return networks
