"""Layers for the fast path. A table of the voxels that each row reads and writes replaces every copy."""

import hashlib
import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from neural_scene.base.memory import aligned_empty
from neural_scene.inference import kernel
from neural_scene.inference.dots import processor
from neural_scene.inference.kernel import LAYER, VALUES, WORDS
from neural_scene.inference.lanes import LANES
from neural_scene.inference.packing import packed_weights, words_for
from neural_scene.inference.tiles import ROWS, SKIPPED

# Many layers have the same tables of voxels, and one copy is likelier to be in the cache.
_TABLES: weakref.WeakValueDictionary[object, np.ndarray] = weakref.WeakValueDictionary()


def _aligned(values: np.ndarray) -> np.ndarray:
    copy = aligned_empty(values.size, values.dtype).reshape(values.shape)
    copy[...] = values
    return copy


class Grid:
    """A cube of voxels, channels last, in flat arrays. A voxel of zeros follows the last, as padding.

    Attributes:
        values: In float32, `stride` to a voxel; empty if they are not kept.
        words: The same packed into int8; empty unless layers read them so.
        spacing: From voxel to voxel in the one that layers read.
        addresses: Of those two, for the kernel.
    """

    def __init__(self, size: int, channels: int, stride: int | None = None, *, packed: bool = False) -> None:
        self.size, self.channels, self.stride, self.zero = size, channels, stride or channels, size**3
        self.packed, self.spacing = packed, words_for(channels) if packed else self.stride
        self.values, self.words = np.zeros(0, np.float32), self._zeros(self.spacing if packed else 0)
        self.addresses = np.zeros(2, np.int64)
        self.addresses[WORDS] = self.words.ctypes.data if packed else 0

    @classmethod
    def allocate(cls, size: int, channels: int, *, packed: bool = False, exact: bool = True) -> "Grid":
        """A grid that layers can write, in whole vectors. A `packed` one keeps its values only if `exact`."""
        grid = cls(size, channels + -channels % LANES, packed=packed)
        grid.channels = channels
        if exact or not packed:
            grid.values = grid._zeros(grid.stride)
            grid.addresses[VALUES] = grid.values.ctypes.data
        return grid

    def hold(self, values: np.ndarray) -> None:
        """Take an input. It has no padding, so only layers that need none may read it."""
        self.values = np.ascontiguousarray(values, np.float32).reshape(self.zero * self.stride)
        self.addresses[VALUES] = self.values.ctypes.data

    def _zeros(self, count: int) -> np.ndarray:
        return _aligned(np.zeros((self.zero + 1) * count, np.float32))

    def array(self) -> np.ndarray:
        """A (size, size, size, stride) view."""
        return self.values[: self.zero * self.stride].reshape(self.size, self.size, self.size, self.stride)

    def voxels(self, along: slice = slice(None)) -> np.ndarray:
        """(V, 1): each voxel's number, in the cube that `along` cuts from every axis."""
        return self._numbers()[along, along, along].reshape(-1, 1)

    def patches(self) -> np.ndarray:
        """(V / 8, 8): the voxels of each 2×2×2 patch, in the order of `to_patches`."""
        half = self.size // 2
        return self._numbers().reshape(half, 2, half, 2, half, 2).transpose(0, 2, 4, 1, 3, 5).reshape(-1, 8)

    def neighbours(self, window: Sequence[int]) -> np.ndarray:
        """(V, taps): the window around each voxel."""
        padded = np.pad(self._numbers(), [(side // 2,) * 2 for side in window], constant_values=self.zero)
        return np.lib.stride_tricks.sliding_window_view(padded, tuple(window)).reshape(self.size**3, -1)

    def _numbers(self) -> np.ndarray:
        return np.arange(self.size**3, dtype=np.int32).reshape(self.size, self.size, self.size)


@dataclass(frozen=True)
class Term:
    """A linear map of gathered voxels.

    Attributes:
        source: The grid that is read.
        voxels: (rows, groups, taps), the voxels that each row reads. One group stands for all.
        weight: (groups, channels out, taps, channels in). One group stands for all.
    """

    source: Grid
    voxels: np.ndarray
    weight: np.ndarray


class Layer:
    """out[targets] = bias + one or two terms. With no terms, it packs the input `out`.

    `targets` is (rows, groups), and `bias` has all groups'.
    """

    def __init__(
        self,
        out: Grid,
        targets: np.ndarray,
        bias: np.ndarray,
        terms: Sequence[Term],
        *,
        residual: bool = False,
        relu: bool = False,
    ) -> None:
        self.out, self.sources = out, [term.source for term in terms]
        self._arrays: list[np.ndarray] = []
        self.tiles, groups = len(targets) // ROWS, targets.shape[1]
        fields = {
            "tiles": self.tiles,
            "groups": groups,
            "width": out.stride,
            "channels": out.stride if terms else out.channels,
            "out": out.addresses.ctypes.data,
            "targets": self._kept(_tiled(targets)),
            "bias": self._kept(_blocked(bias.reshape(groups, -1), groups)),
            "residual": residual,
            "relu": relu,
            "terms": len(terms),
        }
        self.record = np.zeros((), LAYER)
        for name, value in fields.items():
            self.record[name] = value
        for n, term in enumerate(terms):
            self.record["sources"][n] = term.source.addresses.ctypes.data
            self.record["rows"][n] = self._kept(_rows(term, groups))
            self.record["weights"][n] = self._kept(_weights(term, groups))
            self.record["taps"][n], self.record["depths"][n] = term.voxels.shape[2], _depth(term.source)

    def _kept(self, array: np.ndarray) -> int:
        """The address of a copy that lives as long as the layer."""
        key = array.dtype, hashlib.sha256(array.tobytes()).digest()
        self._arrays.append(_TABLES.setdefault(key, _aligned(array)))
        return self._arrays[-1].ctypes.data


class Program:
    """Layers that run in order. It holds addresses, so it cannot be copied."""

    def __init__(self, layers: Iterable[Layer], *, packed: bool = False) -> None:
        self.layers, self._run = list(layers), kernel.run_packed if packed else kernel.run_floats
        self._records = np.stack([layer.record for layer in self.layers])

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Program cannot be pickled or copied")

    def run(self) -> None:
        self._run(self._records, 0, 1)

    def run_part(self, layer: int, part: int, parts: int) -> None:
        self._run(self._records[layer : layer + 1], part, parts)


def _depth(source: Grid) -> int:
    return words_for(source.channels) if source.packed else source.channels


def _rows(term: Term, groups: int) -> np.ndarray:
    voxels = _tiled(term.voxels.repeat(groups // term.voxels.shape[1], 1))
    rows = voxels * np.int32(term.source.spacing)
    rows[(voxels == term.source.zero).all(-1)] = SKIPPED
    return rows


def _weights(term: Term, groups: int) -> np.ndarray:
    blocked = _blocked(term.weight, groups)
    if term.source.packed:
        return packed_weights(blocked, processor().dot.offset)
    return np.pad(
        blocked.reshape(*blocked.shape[:2], -1, LANES), [(0, 0), (0, 0), (0, 1), (0, 0)]
    )  # no scales


def _tiled(voxels: np.ndarray) -> np.ndarray:
    """(rows, ...) to (tiles, ..., ROWS). The smallest grid fills one tile."""
    split = voxels.reshape(len(voxels) // ROWS, ROWS, *voxels.shape[1:])
    return np.ascontiguousarray(np.moveaxis(split, 1, -1), np.int32)


def _blocked(weight: np.ndarray, groups: int) -> np.ndarray:
    """(groups or 1, channels, ...) to (groups, blocks, ..., LANES)."""
    channels, rest = weight.shape[1], weight.shape[2:]
    blocks = -(-channels // LANES)
    padded = np.zeros((groups, blocks * LANES, *rest), np.float32)
    padded[:, :channels] = weight
    return np.ascontiguousarray(np.moveaxis(padded.reshape(groups, blocks, LANES, *rest), 2, -1))
