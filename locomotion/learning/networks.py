"""An MLP whose weights are tied over the robot's mirror images, so that it is exactly symmetric.

A layer has one block of units for each mirror image, and mirroring the input permutes the blocks. After a
Hadamard transform over the blocks, such a layer is one small matrix for each block. So it takes a quarter of
the arithmetic of an untied layer, where the parkour paper's mirrored copies take four times as much.
"""

import itertools
from collections.abc import Sequence

import numba
import numpy as np
import scipy.linalg
import torch
from torch import nn

from locomotion.tasks.mirrors import Mirrors


def hadamard(images: int) -> np.ndarray:
    """Orthogonal, and its own inverse."""
    return (scipy.linalg.hadamard(images) / np.sqrt(images)).astype(np.float32)


class Spectrum:
    """The linear map from a plain vector to the (images, orbits) numbers that a `TiedMLP` works on."""

    def __init__(self, mirrors: Mirrors, images: int) -> None:
        sources, signs = mirrors.sources[:images], mirrors.signs[:images]
        self.firsts = np.flatnonzero(sources.min(axis=0) == np.arange(mirrors.size))  # of each orbit
        self.images, self.size, self.orbits = images, mirrors.size, len(self.firsts)
        self._sources = np.ascontiguousarray(sources[:, self.firsts])
        self._signs = np.ascontiguousarray(signs[:, self.firsts])
        self._mix = torch.from_numpy(hadamard(images))

    def __call__(self, x: np.ndarray) -> torch.Tensor:
        """(N, size) float32 to (N, images * orbits)."""
        blocks = torch.from_numpy(_gather(x, self._sources, self._signs))
        return (self._mix @ blocks.flatten(1)).view_as(blocks).transpose(0, 1).flatten(1)

    def of_tensor(self, x: torch.Tensor) -> torch.Tensor:
        """The same, but slower and with gradients."""
        sources, signs = (torch.as_tensor(array, device=x.device) for array in (self._sources, self._signs))
        blocks = x.gather(1, sources.long().flatten().expand(len(x), -1)).view(len(x), self.images, -1)
        return (self._mix.to(x) @ (blocks * signs.to(x))).flatten(1)

    def matrix(self) -> torch.Tensor:
        """(size, images, orbits)."""
        return self(np.eye(self.size, dtype=np.float32)).view(self.size, self.images, -1)


@numba.njit
def _gather(x: np.ndarray, sources: np.ndarray, signs: np.ndarray) -> np.ndarray:
    blocks = np.empty((len(sources), len(x), sources.shape[1]), np.float32)
    for n in range(len(x)):
        for image in range(len(sources)):
            for k in range(sources.shape[1]):
                blocks[image, n, k] = signs[image, k] * x[n, np.uint64(sources[image, k])]
    return blocks


class TiedMLP(nn.Module):
    """Takes a `Spectrum`'s output, of which it reads the first `orbits`. Its own output is plain."""

    mix: torch.Tensor
    readout: torch.Tensor

    def __init__(
        self, inputs: int, outputs: int, *, orbits: int, hidden: Sequence[int], output: Spectrum, gain: float
    ) -> None:
        """rsl-rl passes `inputs` and `outputs`. `gain` scales the last layer's first weights."""
        super().__init__()
        self.images, self.orbits = output.images, orbits
        sizes = [orbits, *(width // self.images for width in hidden), output.orbits]
        pairs = list(itertools.pairwise(sizes))
        weights = [torch.randn(self.images, a, b) / a**0.5 for a, b in pairs]
        weights[-1] *= gain
        self.weights = nn.ParameterList(weights)
        self.biases = nn.ParameterList(torch.zeros(b) for _, b in pairs)
        self.register_buffer("mix", torch.from_numpy(hadamard(self.images)), persistent=False)
        self.register_buffer("readout", output.matrix().flatten(1).T.clone(), persistent=False)

    def forward(self, spectrum: torch.Tensor) -> torch.Tensor:
        x = spectrum.view(len(spectrum), self.images, -1)[:, :, : self.orbits].transpose(0, 1)
        for layer in range(len(self.weights) - 1):
            x = self._mixed(self._mixed(self._linear(layer, x)).relu_())
        with torch.autocast(spectrum.device.type, enabled=False):
            return self._linear(-1, x.float()).transpose(0, 1).flatten(1) @ self.readout

    @torch.no_grad()
    def untied(self, spectrum: Spectrum) -> list[tuple[np.ndarray, np.ndarray]]:
        """The same function as a ReLU MLP on plain vectors: (inputs, outputs) weights, and biases."""
        into = spectrum.matrix().to(self.mix.device)
        layers = []
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            blocks = torch.kron(self.mix, torch.eye(len(bias), device=bias.device))
            out = self.readout if layer == len(self.weights) - 1 else blocks
            matrix = torch.einsum("igk,gkh->igh", into, weight).flatten(1) @ out
            layers.append((matrix.cpu().numpy(), (bias @ out[: len(bias)]).cpu().numpy()))
            into = blocks.view(len(blocks), self.images, -1)
        return layers

    @torch.no_grad()
    def tie(self, layers: list[tuple[np.ndarray, np.ndarray]], spectrum: Spectrum) -> None:
        """The inverse of `untied`. Inputs after those that `layers` takes are left unheeded."""
        into = spectrum.matrix()[: len(layers[0][0])]
        for layer, (matrix, offset) in enumerate(layers):
            width = len(self.biases[layer])
            blocks = torch.kron(self.mix.cpu(), torch.eye(width))
            back = torch.linalg.pinv(self.readout.cpu() if layer == len(layers) - 1 else blocks)
            products = (torch.from_numpy(matrix) @ back).view(-1, self.images, width)
            self.weights[layer].copy_(torch.linalg.pinv(into.transpose(0, 1)) @ products.transpose(0, 1))
            self.biases[layer].copy_((torch.from_numpy(offset) @ back)[:width])
            into = blocks.view(len(blocks), self.images, -1)

    def _linear(self, layer: int, x: torch.Tensor) -> torch.Tensor:
        # Only the first block is the same in every mirror image, so only it may have a bias.
        bias = nn.functional.pad(self.biases[layer][None, None], (0, 0, 0, 0, 0, self.images - 1))
        return torch.baddbmm(bias, x, self.weights[layer])

    def _mixed(self, x: torch.Tensor) -> torch.Tensor:
        return (self.mix @ x.flatten(1)).view_as(x)
