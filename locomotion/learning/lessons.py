"""What a teacher has answered so far. A decision is dear and a gradient is cheap, so each is used often."""

import bisect
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from neural_scene import InputError

FILE_NAME = "lessons.npy"
PARTS = "seen", "taught", "asked"
_BYTES = 5_000_000_000  # Beyond this, new lessons replace old ones at random.
_CHUNK = 8192


class Lessons:
    """Rows of float16: what the learner saw, the answer, and what the teacher saw, if that was more."""

    def __init__(self, sizes: dict[str, int], most: int, rng: np.random.Generator) -> None:
        """`sizes` are those of `PARTS`."""
        # The flag is written last, so that a kill leaves no half row at the end.
        layout = np.dtype([(name, np.float16, (size,)) for name, size in (sizes | {"is_filled": 1}).items()])
        self._rows: np.ndarray = np.zeros(min(most, _BYTES // layout.itemsize), layout)
        self._rng, self.count = rng, 0

    def keep_in(self, path: Path, *, anew: bool) -> None:
        """Write lessons to that file, after those that it has. It keeps the size that it began with."""
        layout, mode = self._rows.dtype, "w+" if anew or not path.exists() else "r+"
        refusal = InputError(f"{path} holds no lessons of this learner and teacher; delete it")
        try:
            self._rows = np.lib.format.open_memmap(path, mode, layout, self._rows.shape)
        except ValueError:
            raise refusal from None
        if self._rows.dtype != layout:
            raise refusal
        self.count = bisect.bisect(self._rows["is_filled"][:, 0], False, key=lambda flag: not flag)

    def ask_again(self, teacher: Callable[[list[np.ndarray]], np.ndarray]) -> None:
        """It may have learnt more since."""
        for first in range(0, self.count, _CHUNK):
            rows = self._rows[first : min(first + _CHUNK, self.count)]
            rows["taught"] = teacher([rows["asked"]])

    def add(self, seen: np.ndarray, taught: np.ndarray, asked: np.ndarray) -> None:
        is_sound = np.isfinite(np.hstack([seen, taught, asked])).all(axis=1)
        seen, taught, asked = seen[is_sound], taught[is_sound], asked[is_sound]
        rows, places = self._rows, self.count + np.arange(len(seen))
        places = np.where(places < len(rows), places, self._rng.integers(len(rows), size=len(seen)))
        rows["seen"][places], rows["taught"][places], rows["asked"][places] = seen, taught, asked
        rows["is_filled"][places], self.count = 1, min(self.count + len(seen), len(rows))

    def draw(self, count: int) -> list[torch.Tensor]:
        """Its `PARTS`."""
        places = self._rng.integers(self.count, size=count)
        return [torch.from_numpy(self._rows[name][places]).float() for name in PARTS]
