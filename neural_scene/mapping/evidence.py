"""The memory of measurements: a ring buffer of fine voxels that rolls with the robot.

Predictions never enter it, so a guess cannot become a fact.
Loops address it in window coordinates: fine voxels from the window's lowest corner.
"""

from typing import NamedTuple

import numpy as np

from neural_scene.base.compiled import inlined
from neural_scene.base.memory import aligned_empty
from neural_scene.grids.lattice import WINDOW_HEIGHT, WINDOW_WIDTH

FRAME_WEIGHT = 16  # what one frame adds to a voxel at close range
MAX_WEIGHT = 8 * FRAME_WEIGHT
MAX_PASSES = 12
STEPS = 2**16 - 1  # across a voxel
OLDEST = 2**15  # frames; `forgetting` holds ages there, before a frame number can come round again
LINE = 8  # cells in a line of the processor's cache
SURE_LOOKS = 8  # frames with a hit, after which a surface is no stray return

# Small, because every ray step touches one. All zero means never seen.
_CELL = np.dtype(
    [
        ("weight", "u1"),  # of the surface measured here
        ("clear_weight", "u1"),  # the part measured out of the legs' reach
        ("passes", "u1"),  # frames in which a returning ray crossed
        ("depth", "u1"),  # how far below the voxel's top the lowest of them went, of 255
        ("silence", "u1"),  # how surprising the silence of a ray through here was, of 255
        ("touched", "u1"),  # the last frame that hit or crossed it, modulo 255, plus 1
        ("confirmed", "u1"),  # the odometer when its surface was last hit or, with none, a ray last crossed
        ("padding", "u1"),
    ],
    align=True,
)
KNOWN = np.array([(255, 0, 255, 255, 255, 0, 0, 0)], _CELL).view(np.uint64)[0]  # the bits that features read
WEIGHT_BITS = np.array([(255, 0, 0, 0, 0, 0, 0, 0)], _CELL).view(np.uint64)[0]
# A quarter of a cache line. Meaningful only where the cell has weight. Positions are in STEPS.
_SURFACE = np.dtype(
    [
        ("centroid", "u2", 3),
        ("latest", "u2", 3),  # the centroid of the latest frame's points
        ("looks", "i1"),  # frames with a hit, up to SURE_LOOKS
        ("idle", "i1"),  # sweeps of `forgetting` since the last of them
        ("frame", "u2"),  # the last 16 bits of that frame's number
    ],
    align=True,
)

# Padded, since strides that are powers of two make a ray's voxels compete for the same cache lines.
_SHAPE = (WINDOW_WIDTH, WINDOW_WIDTH + 1, WINDOW_HEIGHT + 2)
_STRIDE_X, _STRIDE_Y = _SHAPE[1] * _SHAPE[2], _SHAPE[2]
_SIZES = (WINDOW_WIDTH, WINDOW_WIDTH, WINDOW_HEIGHT)


class Evidence(NamedTuple):
    cells: np.ndarray
    surfaces: np.ndarray
    written: np.ndarray  # bool: the lines of cells that may hold something, so that parking need not search
    origin: np.ndarray  # (3,) int64: the window's lowest corner, in fine voxels of the map frame
    odometer: np.ndarray  # (1,) uint8: the distance walked, as `forgetting` counts it


def empty_evidence() -> Evidence:
    size = WINDOW_WIDTH * _STRIDE_X
    cells, surfaces = aligned_empty(size, _CELL), aligned_empty(size, _SURFACE)
    evidence = Evidence(
        cells, surfaces, np.zeros(size // LINE, bool), np.zeros(3, np.int64), np.zeros(1, np.uint8)
    )
    # Writing now, unlike np.zeros, keeps page faults out of the first updates.
    evidence.surfaces.view(np.uint8).fill(0)
    clear(evidence)
    return evidence


def clear(evidence: Evidence) -> None:
    evidence.cells.view(np.uint8).fill(0)


def roll(evidence: Evidence, origin: np.ndarray) -> None:
    """Move the window, forgetting what leaves it."""
    cells = evidence.cells.view(np.uint64).reshape(_SHAPE)
    for axis, size in enumerate(_SIZES):
        low, high = sorted((int(evidence.origin[axis]), int(origin[axis])))
        for layer in range(low, min(high, low + size)):
            cells.swapaxes(0, axis)[layer % size] = 0
    evidence.origin[:] = origin


@inlined
def in_window(x: float, y: float, z: float) -> bool:
    return (x >= 0) & (x < WINDOW_WIDTH) & (y >= 0) & (y < WINDOW_WIDTH) & (z >= 0) & (z < WINDOW_HEIGHT)


@inlined
def ring_start(evidence: Evidence) -> tuple[int, int, int]:
    """The window's corner as plain numbers, for `index_of`."""
    return evidence.origin[0], evidence.origin[1], evidence.origin[2]


@inlined
def index_of(start: tuple[int, int, int], x: int, y: int, z: int) -> np.uint64:
    """Where the voxel at window coordinates (x, y, z) is stored."""
    return np.uint64(
        ((x + start[0]) & (WINDOW_WIDTH - 1)) * _STRIDE_X
        + ((y + start[1]) & (WINDOW_WIDTH - 1)) * _STRIDE_Y
        + ((z + start[2]) & (WINDOW_HEIGHT - 1))
    )


@inlined
def column_of(start: tuple[int, int, int], index: int) -> tuple[int, int]:
    """The x and y of `index_of`."""
    x, y = index // _STRIDE_X, index % _STRIDE_X // _STRIDE_Y
    return (x - start[0]) & (WINDOW_WIDTH - 1), (y - start[1]) & (WINDOW_WIDTH - 1)


@inlined
def note_written(written: np.ndarray, index: np.uint64) -> None:
    """Call it for any cell that may have been empty."""
    written[np.uint64(index) // np.uint64(LINE)] = True


@inlined
def touch_mark(frame: int) -> int:
    return frame % 255 + 1


@inlined
def centroid_of(surface: np.record, axis: int) -> float:
    """As a fraction of the voxel."""
    return surface.centroid[axis] / STEPS


@inlined
def age_of(surface: np.record, frame: int) -> np.int64:
    """Frames since it was last hit."""
    return (frame - np.int64(surface.frame)) & 0xFFFF
