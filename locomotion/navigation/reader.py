"""A student's first layers, which turn the latent into the heights that its teacher sees.

Each layer but the first is shared by all squares of the map. A plain MLP of the same cost blurs the map's
rim, where the far side of a gap is.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from locomotion.navigation.geometry import CEILING, GROUND

LATENT = 512  # 2 × 2 squares, each of two halves in height
_INPUTS = 10 + LATENT
LAYERS = {
    "whole": (_INPUTS, 4 * 64),
    "context": (64, 384),
    "quarter": (128, 384),
    "split": (384, 4 * 96),
    "sixteenth": (96, 192),
    "cells": (192, 8 * 8 * 2),
}
SHAPES = LAYERS | {f"{name}_bias": shape[1:] for name, shape in LAYERS.items()}
# The last layer's ground and ceiling, from squares within squares to 31 × 31 cells.
_CELLS = (
    np.arange(2048).reshape(2, 2, 2, 2, 8, 8, 2).transpose(0, 2, 4, 1, 3, 5, 6).reshape(32, 32, 2)[1:, 1:]
)
ORDER = np.concatenate([_CELLS[..., 0].ravel()[GROUND], _CELLS[..., 1].ravel()[CEILING]])


def read(weights: Mapping[str, np.ndarray], seen: np.ndarray) -> np.ndarray:
    """(N, `GEOMETRY`) from (N, 522) of `OWN` and the latent."""
    return all_cells(weights, seen, lambda x: x.clip(min=0))[:, ORDER]


def all_cells(weights: Mapping[str, Any], seen: Any, relu: Callable[[Any], Any]) -> Any:
    """(N, 2048), of which `ORDER` picks the geometry. It takes arrays, or tensors."""

    def layer(name: str, x: Any) -> Any:
        return x.reshape(-1, LAYERS[name][0]) @ weights[name] + weights[f"{name}_bias"]

    x = relu(layer("context", layer("whole", seen)) + layer("quarter", seen[:, -LATENT:]))
    return layer("cells", relu(layer("sixteenth", layer("split", x)))).reshape(len(seen), -1)
