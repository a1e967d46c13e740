"""Keeping a robot's evidence small between its updates.

Most of the window is empty. So the robots of a core take turns in one full window, and each keeps only the
lines of cells that hold something. If even those do not fit, the farthest columns are forgotten.
"""

import contextlib
from collections.abc import Iterator

import numpy as np

from neural_scene.base.compiled import brief, compiled, inlined
from neural_scene.base.memory import prefetch
from neural_scene.grids.lattice import WINDOW_WIDTH
from neural_scene.inference.lanes import copier
from neural_scene.mapping.evidence import (
    KNOWN,
    LINE,
    WEIGHT_BITS,
    Evidence,
    column_of,
    note_written,
    ring_start,
)

_SURFACE = 2  # words, of which a cell is one
_copy_line, _copy_surface = copier(8 * LINE), copier(8 * _SURFACE)
_AHEAD = 24  # records by which memory is asked for early
_INDEX_BITS = 24  # A place holds a voxel's index, and above it its column's distance from the middle.
_INDEX = 2**_INDEX_BITS - 1


def scratch_for(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """What `Parked.spread_in` works in. Allocated at each update, its page faults would cost a tenth."""
    size = len(evidence.cells)
    return np.empty((2, size), np.uint32), np.empty((size // LINE, LINE), np.uint64)


class Parked:
    """One robot's evidence in at most `size` bytes: the places and the words of lines, and of surfaces."""

    def __init__(self, size: int) -> None:
        self._memory = np.empty(size, np.uint8)
        self._places: list[np.ndarray] = [np.empty(0, np.uint32)] * 2
        self._words: list[np.ndarray] = [np.empty((0, 0), np.uint64)] * 2

    @contextlib.contextmanager
    def spread_in(self, evidence: Evidence, scratch: tuple[np.ndarray, np.ndarray]) -> Iterator[None]:
        """Within the block, the empty window of `evidence` holds it. Afterwards the window is empty again."""
        cells, surfaces = evidence.cells.view(np.uint64), evidence.surfaces.view(np.uint64)
        _put(cells, surfaces, evidence.written, *self._places, *self._words)
        try:
            yield
        finally:
            (found, more), earlier = scratch, self._places[1].copy()
            lines = np.ndarray((len(self._memory) // (8 * LINE), LINE), np.uint64, self._memory)
            counts = _take_lines(found, lines, more, cells, evidence)
            if counts[0] > len(lines):
                lines = np.concatenate([lines, more[: counts[0] - len(lines)]])
            self._places = [found[0, : counts[0]], found[1, : counts[1]]]
            self._words = [lines[: counts[0]], _take_surfaces(surfaces, self._places[1])]
            _take_surfaces(surfaces, earlier)  # Weightless ones would sway the next's rounding.
            self._shrink()
            self._store()

    def _store(self) -> None:
        """In memory of its own, since arrays that change their size at each update churn the heap."""
        free = self._memory
        for arrays in self._words, self._places:
            for n, array in enumerate(arrays):
                arrays[n], free = np.ndarray(array.shape, array.dtype, free), free[array.nbytes :]
                if arrays[n].ctypes.data != array.ctypes.data:
                    arrays[n][...] = array

    def _shrink(self) -> None:
        if sum(each.nbytes for each in (*self._places, *self._words)) <= len(self._memory):
            return
        rings = [places >> _INDEX_BITS for places in self._places]
        sizes = [
            np.bincount(ring, minlength=WINDOW_WIDTH) * (ring.itemsize + words.itemsize * words.shape[1])
            for ring, words in zip(rings, self._words, strict=True)
        ]
        fitting = np.searchsorted(np.add(*sizes).cumsum(), len(self._memory), "right")
        self._places, self._words = (
            [array[ring < fitting] for array, ring in zip(arrays, rings, strict=True)]
            for arrays in (self._places, self._words)
        )


@compiled
def _take_lines(
    found: np.ndarray, lines: np.ndarray, more: np.ndarray, cells: np.ndarray, evidence: Evidence
) -> tuple[int, int]:
    """Move the lines that hold something into `lines`, then `more`. `found` lists them, and the surfaces."""
    count, voxels, nothing, start = 0, 0, np.zeros(LINE, np.uint64), ring_start(evidence)
    written = np.flatnonzero(evidence.written)
    evidence.written[:] = False
    for n in range(len(written)):
        prefetch(cells, written[min(n + _AHEAD, len(written) - 1)] * LINE)
        first, bits = written[n] * LINE, np.uint64(0)
        for cell in range(LINE):
            bits |= cells[np.uint64(first + cell)]
        x, y = column_of(start, first)
        ring = max(abs(2 * x + 1 - WINDOW_WIDTH), abs(2 * y + 1 - WINDOW_WIDTH)) << _INDEX_BITS
        for cell in range(LINE if bits & WEIGHT_BITS else 0):
            found[1, voxels] = ring | first + cell
            voxels += cells[np.uint64(first + cell)] & WEIGHT_BITS > 0
        if count < len(lines):
            _copy_line(lines, count * LINE, cells, first)
        else:
            _copy_line(more, (count - len(lines)) * LINE, cells, first)
        _copy_line(cells, first, nothing, 0)
        found[0, count], count = ring | first, count + (bits & KNOWN > 0)
    return count, voxels


@brief
def _take_surfaces(surfaces: np.ndarray, places: np.ndarray) -> np.ndarray:
    words, nothing = np.empty((len(places), _SURFACE), np.uint64), np.zeros(_SURFACE, np.uint64)
    for n in range(len(places)):
        prefetch(surfaces, _ahead(places, n) * _SURFACE)
        _copy_surface(words, n * _SURFACE, surfaces, (places[n] & _INDEX) * _SURFACE)
        _copy_surface(surfaces, (places[n] & _INDEX) * _SURFACE, nothing, 0)
    return words


@compiled
def _put(
    cells: np.ndarray,
    surfaces: np.ndarray,
    written: np.ndarray,
    starts: np.ndarray,
    voxels: np.ndarray,
    lines: np.ndarray,
    words: np.ndarray,
) -> None:
    for n in range(len(starts)):
        prefetch(cells, _ahead(starts, n))
        _copy_line(cells, starts[n] & _INDEX, lines, n * LINE)
        note_written(written, starts[n] & _INDEX)
    for n in range(len(voxels)):
        prefetch(surfaces, _ahead(voxels, n) * _SURFACE)
        _copy_surface(surfaces, (voxels[n] & _INDEX) * _SURFACE, words, n * _SURFACE)


@inlined
def _ahead(places: np.ndarray, n: int) -> int:
    return places[min(n + _AHEAD, len(places) - 1)] & _INDEX
