"""How observations and actions change when the robot is mirrored left to right, or front to back."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Mirrors(NamedTuple):
    """Mirror image g of a vector x is `signs[g] * x[sources[g]]`.

    Bit 0 of g swaps left and right, and bit 1 front and back, so leg n becomes leg n ^ g.
    """

    sources: np.ndarray  # (4, size)
    signs: np.ndarray  # (4, size)

    @property
    def size(self) -> int:
        return self.sources.shape[1]

    def only(self, kept: np.ndarray) -> "Mirrors":
        """Of the numbers in a (size,) mask, which every mirror must leave as it is."""
        return Mirrors((np.cumsum(kept) - 1)[self.sources[:, kept]], self.signs[:, kept])

    def images(self, x: np.ndarray) -> np.ndarray:
        """(..., size) to (..., 4, size)."""
        return self.signs * x[..., self.sources]


def in_place(left_right: Sequence[int], front_back: Sequence[int]) -> Mirrors:
    """Numbers that keep their places, and take these signs."""
    signs = np.array([np.ones(len(left_right)), left_right, front_back, np.multiply(left_right, front_back)])
    return Mirrors(np.tile(np.arange(len(left_right)), (4, 1)), signs.astype(np.float32))


def scalars(count: int) -> Mirrors:
    return in_place([1] * count, [1] * count)


def by_leg(leg: Mirrors) -> Mirrors:
    sources = [[(n ^ g) * leg.size + leg.sources[g] for n in range(4)] for g in range(4)]
    return Mirrors(np.reshape(sources, (4, -1)), np.tile(leg.signs, 4))


def grid(rows: int, columns: int) -> Mirrors:
    """Heights about the base, with y the fast axis."""
    cells = np.arange(rows * columns).reshape(rows, columns)
    sources = np.reshape([cells, cells[:, ::-1], cells[::-1], cells[::-1, ::-1]], (4, -1))
    return Mirrors(sources, np.ones(sources.shape, np.float32))


def joined(*parts: Mirrors) -> Mirrors:
    starts = np.cumsum([0, *(part.size for part in parts)])
    sources = [part.sources + start for part, start in zip(parts, starts, strict=False)]
    return Mirrors(np.hstack(sources), np.hstack([part.signs for part in parts]))


VECTOR = in_place((1, -1, 1), (-1, 1, 1))
SPIN = in_place((-1, 1, -1), (1, -1, -1))
JOINTS = by_leg(in_place((-1, 1, 1), (1, -1, -1)))
FEET = by_leg(scalars(1))
