"""Muon for the hidden layers and Adam for the rest. It needs far fewer frames than Adam alone."""

import collections
import functools
from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor, nn

_MOMENTUM = 0.93
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.AdamW):
    """torch's own Muon takes no convolutions, and always computes in bfloat16, which many CPUs emulate."""

    def __init__(self, networks: nn.Module, learning_rate: float, weight_decay: float) -> None:
        trained = [(name, weight) for name, weight in networks.named_parameters() if weight.requires_grad]
        hidden = {name for name, weight in trained if weight.ndim > 1 and not _is_head(name)}
        groups: list[dict[str, Any]] = [
            {"params": [weight for name, weight in trained if name not in hidden], "weight_decay": 0.0},
            {"params": [weight for name, weight in trained if name in hidden], "weight_decay": weight_decay},
        ]
        super().__init__(groups, lr=learning_rate, betas=(0.9, 0.98))

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None if closure is None else closure()
        group = self.param_groups.pop()
        try:
            super().step()
        finally:
            self.param_groups.append(group)
        # Layers of one shape go together, since a GPU's time goes into starting operations.
        alike = collections.defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                alike[weight.shape].append(weight)
        for weights in alike.values():
            self._step_hidden(weights, group)
        return loss

    @torch.no_grad()
    def _step_hidden(self, weights: list[Tensor], group: dict[str, Any]) -> None:
        directions = _orthogonalised(torch.stack([self._ahead(weight) for weight in weights]).flatten(2))
        adam_size = 0.2 * max(directions.shape[1:]) ** 0.5  # so that one learning rate serves both
        for weight, direction in zip(weights, directions, strict=True):
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.add_(direction.reshape(weight.shape), alpha=-group["lr"] * adam_size)

    def _ahead(self, weight: Tensor) -> Tensor:
        """Nesterov's momentum."""
        state, gradient = self.state[weight], cast(Tensor, weight.grad)
        if not state:
            state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
        return gradient.lerp(state["momentum"].lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)


def _is_head(name: str) -> bool:
    return ".head." in name and ".up." not in name


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Newton and Schulz's iteration, on the small Gram matrices alone. That needs all of float32's digits."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    gram = matrices @ matrices.mT
    factors: list[Tensor] = []
    for _ in range(5):
        if factors:
            gram = factors[-1] @ gram @ factors[-1]
        factors.append(torch.baddbmm(gram, gram, gram, beta=b, alpha=c))
        factors[-1].diagonal(0, 1, 2).add_(a)
    return functools.reduce(torch.matmul, reversed(factors)) @ matrices
