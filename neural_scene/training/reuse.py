"""Training on each frame several times, since learning from a frame costs less than making it.

The networks learn a few hundred worlds by heart. So batches are drawn from as many of the latest frames as
the device can keep, and at a lower rate while those are still few.
"""

import collections
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from neural_scene.training.packing import Compressed, Packing, Sparse, from_rows, to_rows

_HOST_BYTES = 2_500_000_000
_GPU_SHARE = 0.68  # of its free memory; the rest is for the step
_ENOUGH = 0.25  # the share of the memory at which frames have their full rate of use


@dataclass
class Reuse:
    uses: float  # on average
    batch_size: int
    packing: Packing
    memory: float  # bytes

    @classmethod
    def on(cls, device: torch.device, uses: float, batch_size: int) -> "Reuse":
        if device.type == "cuda":
            return cls(uses, batch_size, Sparse(device), _GPU_SHARE * torch.cuda.mem_get_info(device)[0])
        return cls(uses, batch_size, Compressed(), _HOST_BYTES)

    def pack(self, batch: dict[str, Any]) -> tuple[dict[str, Any], Any]:
        """The loader's last step."""
        layout, rows = to_rows(batch)
        return layout, self.packing.pack(rows)

    def batches(
        self, source: Iterable[tuple[dict[str, Any], Any]], rng: np.random.Generator
    ) -> Iterator[dict[str, Any]]:
        """From what `pack` returned."""
        kept: collections.deque[tuple[Any, int]] = collections.deque()
        held, due = 0, 0.0
        for layout, packed in source:
            kept.extend(frames := self.packing.frames(packed))
            held += sum(size for _, size in frames)
            while held > self.memory:
                held -= kept.popleft()[1]
            due += self.uses * len(frames) * min(held / (_ENOUGH * self.memory), 1)
            while due >= self.batch_size:
                due -= self.batch_size
                chosen = [kept[index][0] for index in rng.integers(len(kept), size=self.batch_size)]
                yield from_rows(layout, self.packing.unpack(chosen))
