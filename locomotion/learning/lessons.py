"""What a teacher has answered so far. A decision is dear and a gradient is cheap, so each is used often."""

import bisect
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

FILE_NAME = "lessons.npy"
_BYTES = 5_000_000_000  # Beyond this, new lessons replace old ones at random. Unused room costs nothing.
_CHUNK = 8192


class Lessons:
    """Rows of float16: what the learner saw, the answer, and what the teacher saw, if that was more."""

    def __init__(self, seen: int, taught: int, asked: int, rng: np.random.Generator) -> None:
        # The flag comes last, so that the file is whole after a kill.
        sizes = {"seen": seen, "taught": taught, "asked": asked, "is_filled": 1}
        layout = np.dtype([(name, np.float16, (size,)) for name, size in sizes.items()])
        self._rows: np.ndarray = np.zeros(_BYTES // layout.itemsize, layout)
        self._rng, self.count = rng, 0

    def keep_in(self, path: Path) -> None:
        """Take up that file's lessons in place of these, and write new ones to it."""
        mode = "r+" if path.exists() else "w+"
        self._rows = np.lib.format.open_memmap(path, mode, self._rows.dtype, self._rows.shape)
        self.count = bisect.bisect(self._rows["is_filled"][:, 0], False, key=lambda flag: not flag)

    def ask_again(self, teacher: Callable[[list[np.ndarray]], np.ndarray]) -> None:
        """It may have learnt more since."""
        for first in range(0, self.count, _CHUNK):
            rows = self._rows[first : min(first + _CHUNK, self.count)]
            rows["taught"] = teacher([rows["asked"]])

    def add(self, seen: np.ndarray, taught: np.ndarray, asked: np.ndarray) -> None:
        rows, places = self._rows, self.count + np.arange(len(seen))
        places = np.where(places < len(rows), places, self._rng.integers(len(rows), size=len(seen)))
        rows["seen"][places], rows["taught"][places], rows["asked"][places] = seen, taught, asked
        rows["is_filled"][places], self.count = 1, min(self.count + len(seen), len(rows))

    def draw(self, count: int) -> list[torch.Tensor]:
        """What was seen, and what was taught."""
        places = self._rng.integers(self.count, size=count)
        return [torch.from_numpy(self._rows[name][places]).float() for name in ("seen", "taught")]
