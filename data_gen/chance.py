"""Short names for the random draws that the generators share."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")


def chance(rng: np.random.Generator, probability: float) -> bool:
    return rng.random() < probability


def pick(rng: np.random.Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.integers(len(choices)))]


def either_sign(rng: np.random.Generator) -> int:
    return pick(rng, (-1, 1))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def mild(rng: np.random.Generator, most: float) -> float:
    """From 0 to `most`, and under a quarter of it half of the time."""
    return most * rng.random() ** 2


def unit_vectors(rng: np.random.Generator, count: int) -> np.ndarray:
    vectors = rng.normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
