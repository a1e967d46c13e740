"""SOAP (Vyas et al., 2024): Adam, in the eigenvectors of each weight matrix's gradient covariances.

Neighbouring heights and successive joint states are nearly the same input. Adam spends a batch's allowance of
KL divergence on the few directions that they share, and hardly moves along the rest.
"""

from collections.abc import Iterable
from typing import Any

import torch

_MOMENTUM, _MEMORY = 0.9, 0.99
_REFRESH = 16  # steps between eigendecompositions


class Soap(torch.optim.Optimizer):
    """Parameters are (..., inputs, outputs) matrices, or vectors, which get plain Adam."""

    def __init__(self, parameters: Iterable[torch.nn.Parameter], lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    parameter.sub_(_direction(parameter.grad, self.state[parameter]), alpha=group["lr"])


def _direction(gradient: torch.Tensor, state: dict[str, torch.Tensor]) -> torch.Tensor:
    def average(name: str, value: torch.Tensor, memory: float) -> torch.Tensor:
        state[name] = state.get(name, value).lerp(value, (1 - memory) / (1 - memory**step))
        return state[name]

    step = int(state.get("step", 0)) + 1
    state["step"] = torch.tensor(step)
    mean = average("mean", gradient, _MOMENTUM)
    if gradient.ndim == 1:
        return mean / (average("square", gradient**2, _MEMORY).sqrt() + 1e-8)
    for side, product in ("left", gradient @ gradient.mT), ("right", gradient.mT @ gradient):
        covariance = average(side, product, _MEMORY)
        if step % _REFRESH == 1:  # They come sorted, so the squares stay with nearly the same vectors.
            state[f"{side}_axes"] = torch.linalg.eigh(covariance.double()).eigenvectors.float()
    left, right = state["left_axes"], state["right_axes"]
    square = average("square", (left.mT @ gradient @ right) ** 2, _MEMORY)
    return left @ (left.mT @ mean @ right / (square.sqrt() + 1e-8)) @ right.mT
