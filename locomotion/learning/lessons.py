"""What a teacher has answered so far. A decision is dear and a gradient is cheap, so each is used often."""

from pathlib import Path

import numpy as np
import torch

FILE_NAME = "lessons.npy"
_BYTES = 1_500_000_000  # Beyond this, new lessons replace old ones at random.


class Lessons:
    """Rows of float16. The first column says that a row is filled, so the file is whole after a kill."""

    def __init__(self, width: int, most: int, rng: np.random.Generator) -> None:
        self._rows: np.ndarray = np.zeros((min(most, _BYTES // (2 * width)), 1 + width), np.float16)
        self._rng, self.count = rng, 0

    def keep_in(self, path: Path) -> None:
        """Take up that file's lessons in place of these, and write new ones to it."""
        old = np.load(path) if path.exists() else self._rows[:0]
        old = old[old[:, 0] > 0][-len(self._rows) :]
        self._rows = np.lib.format.open_memmap(path, "w+", np.float16, self._rows.shape)
        self._rows[: len(old)], self.count = old, len(old)

    def add(self, rows: np.ndarray) -> None:
        places = self.count + np.arange(len(rows))
        places = np.where(
            places < len(self._rows), places, self._rng.integers(len(self._rows), size=len(rows))
        )
        self._rows[places, 1:] = rows
        self._rows[places, 0], self.count = 1, min(self.count + len(rows), len(self._rows))

    def draw(self, count: int) -> torch.Tensor:
        return torch.from_numpy(self._rows[self._rng.integers(self.count, size=count)])[:, 1:].float()
