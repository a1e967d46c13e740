"""Frames in a fraction of their memory, since most of a grid is empty.

A loader process packs a batch. Its frames are then kept one by one, and any of them unpack into a new batch.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
import zstandard
from lightning_utilities import apply_to_collection
from torch import Tensor

from neural_scene.base.compiled import compiled

_ALIGNMENT = 16  # bytes


@dataclass(frozen=True)
class _Field:
    """Where a tensor lies in a frame's row of bytes."""

    start: int
    shape: tuple[int, ...]
    dtype: torch.dtype

    @property
    def end(self) -> int:
        return self.start + math.prod(self.shape) * self.dtype.itemsize

    def of(self, rows: Tensor) -> Tensor:
        return rows[:, self.start : self.end].view(self.dtype).view(len(rows), *self.shape)


def to_rows(batch: dict[str, Any]) -> tuple[dict[str, Any], Tensor]:
    """A layout for `from_rows`, and (B, bytes) with all of each frame."""
    fields, tensors = [_Field(0, (0,), torch.uint8)], []

    def place(tensor: Tensor) -> _Field:
        fields.append(_Field(_aligned(fields[-1].end), tuple(tensor.shape[1:]), tensor.dtype))
        tensors.append(tensor)
        return fields[-1]

    layout = apply_to_collection(batch, Tensor, place)
    rows = torch.zeros(len(tensors[0]), _aligned(fields[-1].end), dtype=torch.uint8)
    for field, tensor in zip(fields[1:], tensors, strict=True):
        field.of(rows).copy_(tensor)
    return layout, rows


def from_rows(layout: dict[str, Any], rows: Tensor) -> dict[str, Any]:
    return apply_to_collection(layout, _Field, _Field.of, rows)


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


class Packing(Protocol):
    def pack(self, rows: Tensor) -> Any:
        """In a loader process, on the CPU."""

    def frames(self, packed: Any) -> list[tuple[Any, int]]:
        """Each frame as it is kept, and the bytes that it takes."""

    def unpack(self, frames: Sequence[Any]) -> Tensor:
        """Their rows."""


class Compressed:
    """For a CPU: a tenth of the memory."""

    def pack(self, rows: Tensor) -> list[bytearray]:
        # The library's own result holds on to as much memory as its input.
        return [bytearray(zstandard.compress(row.data, 1)) for row in rows.numpy()]

    def frames(self, packed: list[bytearray]) -> list[tuple[Any, int]]:
        return [(frame, len(frame)) for frame in packed]

    def unpack(self, frames: Sequence[bytearray]) -> Tensor:
        rows = torch.empty(len(frames), zstandard.frame_content_size(frames[0]), dtype=torch.uint8)
        for frame, row in zip(frames, rows.numpy(), strict=True):
            zstandard.ZstdDecompressor().stream_reader(frame).readinto(row)
        return rows


@dataclass
class Sparse:
    """For a GPU: the 16-bit words that are not zero, and a bit for each word. A quarter of the memory."""

    device: torch.device

    def pack(self, rows: Tensor) -> tuple[Tensor, Tensor, list[int]]:
        masks, words, counts = _without_zeros(rows.numpy().view(np.int16))
        return torch.from_numpy(masks), torch.from_numpy(words), counts.tolist()

    def frames(self, packed: tuple[Tensor, Tensor, list[int]]) -> list[tuple[Any, int]]:
        masks, words = packed[0].to(self.device), packed[1].to(self.device).split(packed[2])
        return [(frame, frame[0].nbytes + frame[1].nbytes) for frame in zip(masks, words, strict=True)]

    def unpack(self, frames: Sequence[tuple[Tensor, Tensor]]) -> Tensor:
        masks, words = zip(*frames, strict=True)
        bits = 1 << torch.arange(8, dtype=torch.uint8, device=self.device)
        is_kept = (torch.stack(masks)[..., None] & bits).flatten(1).bool()
        rows = torch.zeros_like(is_kept, dtype=torch.int16).masked_scatter_(is_kept, torch.cat(words))
        return rows.view(torch.uint8)


@compiled
def _without_zeros(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    masks, counts = np.empty((len(rows), rows.shape[1] // 8), np.uint8), np.empty(len(rows), np.int64)
    words, total = np.empty(rows.size, np.int16), 0
    for n in range(len(rows)):
        before = total
        for byte in range(masks.shape[1]):
            mask = 0
            for bit in range(8):
                word = rows[n, np.uint64(8 * byte + bit)]
                words[np.uint64(total)] = word
                total += word != 0
                mask |= (word != 0) << bit
            masks[n, byte] = mask
        counts[n] = total - before
    return masks, words[:total].copy(), counts
