"""A student's network: a teacher's, behind a reader of the latent."""

from typing import Any

import torch
from torch import nn

from locomotion.learning.networks import Spectrum, TiedMLP
from locomotion.navigation import reader


class Student(TiedMLP):
    """Takes plain vectors of `OWN` and the latent."""

    geometry: torch.Tensor  # as it was read last

    def __init__(self, inputs: int, outputs: int, *, spectrum: Spectrum, **teacher: Any) -> None:
        super().__init__(inputs, outputs, **teacher)
        self._spectrum, self.reader = spectrum, nn.ParameterDict()
        for name, (before, after) in reader.LAYERS.items():
            self.reader[name] = nn.Parameter(torch.randn(before, after) / (2 * before) ** 0.5)
            self.reader[f"{name}_bias"] = nn.Parameter(torch.zeros(after))

    def forward(self, seen: torch.Tensor) -> torch.Tensor:
        if torch.is_autocast_enabled(seen.device.type):  # Or each bias would turn a layer back into float32.
            seen = seen.bfloat16()
        weights = {name: each.to(seen) for name, each in self.reader.items()}
        order = torch.as_tensor(reader.ORDER, device=seen.device).expand(len(seen), -1)
        self.geometry = reader.all_cells(weights, seen, torch.relu_).gather(1, order)
        own = seen[:, : -reader.LATENT]
        return super().forward(self._spectrum.of_tensor(torch.hstack([own, self.geometry])))
