"""Keeping a robot's evidence small between its updates.

Most of the window is empty. So the robots of a core take turns in one full window, and each keeps only the
lines of cells that hold something. If even those do not fit, the farthest columns are forgotten.
"""

import contextlib
from collections.abc import Iterator

import numpy as np

from neural_scene.base.compiled import compiled
from neural_scene.base.memory import prefetch
from neural_scene.grids.lattice import WINDOW_HEIGHT, WINDOW_WIDTH
from neural_scene.mapping.evidence import KNOWN, WEIGHT_BITS, Evidence, index_of

_LINE = 8  # cells
_AHEAD = 24  # records by which memory is asked for early
_INDEX_BITS = 24  # A place holds a voxel's index, and above it its column's distance from the middle.
_INDEX = 2**_INDEX_BITS - 1


class Parked:
    """One robot's evidence in at most `size` bytes: the places and the words of lines, and of surfaces."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._places: list[np.ndarray] = [np.empty(0, np.uint32)] * 2
        self._words: list[np.ndarray] = [np.empty((0, 0), np.uint64)] * 2

    @contextlib.contextmanager
    def spread_in(self, evidence: Evidence) -> Iterator[None]:
        """Within the block, the empty window of `evidence` holds it. Afterwards the window is empty again."""
        cells, surfaces = evidence.cells.view(np.uint64), evidence.surfaces.view(np.uint64)
        width = len(surfaces) // len(cells)
        _put(cells, self._places[0], 1, self._words[0])
        _put(surfaces, self._places[1], width, self._words[1])
        try:
            yield
        finally:
            found = np.empty((2, len(cells)), np.uint32)
            counts = _survey(found, cells, evidence.origin)
            lines, voxels = (places[:count].copy() for places, count in zip(found, counts, strict=True))
            words = [_take(cells, lines, 1, _LINE), _take(surfaces, voxels, width, width)]
            _take(surfaces, self._places[1], width, width)  # Weightless ones would sway the next's rounding.
            self._places, self._words = [lines, voxels], words
            self._shrink()

    def _shrink(self) -> None:
        if sum(each.nbytes for each in (*self._places, *self._words)) <= self._size:
            return
        rings = [places >> _INDEX_BITS for places in self._places]
        sizes = [
            np.bincount(ring, minlength=WINDOW_WIDTH) * (ring.itemsize + words.itemsize * words.shape[1])
            for ring, words in zip(rings, self._words, strict=True)
        ]
        fitting = np.searchsorted(np.add(*sizes).cumsum(), self._size, "right")
        self._places, self._words = (
            [array[ring < fitting] for array, ring in zip(arrays, rings, strict=True)]
            for arrays in (self._places, self._words)
        )


@compiled
def _survey(found: np.ndarray, cells: np.ndarray, origin: np.ndarray) -> tuple[int, int]:
    """List the lines that hold something and the voxels with a surface, and clear the other lines."""
    lines = voxels = 0
    for x in range(WINDOW_WIDTH):
        for y in range(WINDOW_WIDTH):
            column = np.int64(index_of((origin[0], origin[1], 0), x, y, 0))
            ring = max(abs(2 * x + 1 - WINDOW_WIDTH), abs(2 * y + 1 - WINDOW_WIDTH)) << _INDEX_BITS
            for first in range(column, column + WINDOW_HEIGHT, _LINE):
                prefetch(cells, first + _AHEAD * _LINE)
                bits = np.uint64(0)
                for cell in range(_LINE):
                    bits |= cells[np.uint64(first + cell)]
                if bits & KNOWN:
                    found[0, lines], lines = ring | first, lines + 1
                    for cell in range(_LINE if bits & WEIGHT_BITS else 0):
                        found[1, voxels] = ring | first + cell
                        voxels += cells[np.uint64(first + cell)] & WEIGHT_BITS > 0
                elif bits:
                    cells[first : first + _LINE] = 0
    return lines, voxels


@compiled
def _take(source: np.ndarray, places: np.ndarray, stride: int, width: int) -> np.ndarray:
    """Move `width` words out of each place, where a voxel has `stride` words."""
    words = np.empty((len(places), width), np.uint64)
    for n in range(len(places)):
        prefetch(source, (places[min(n + _AHEAD, len(places) - 1)] & _INDEX) * stride)
        for word in range(width):
            at = np.uint64((places[n] & _INDEX) * stride + word)
            words[n, word], source[at] = source[at], 0
    return words


@compiled
def _put(target: np.ndarray, places: np.ndarray, stride: int, words: np.ndarray) -> None:
    for n in range(len(places)):
        prefetch(target, (places[min(n + _AHEAD, len(places) - 1)] & _INDEX) * stride)
        for word in range(words.shape[1]):
            target[np.uint64((places[n] & _INDEX) * stride + word)] = words[n, word]
