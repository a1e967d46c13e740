"""Marking the space that rays crossed without returning, with how much that silence means.

It means little from a sensor that often fails to return from surfaces that are known to be there.
"""

import math

import numpy as np

from neural_scene.base.checks import MAX_SENSORS
from neural_scene.base.compiled import brief, compiled
from neural_scene.grids.lattice import FINE_VOXEL
from neural_scene.mapping.cloud import Cloud, transformed
from neural_scene.mapping.directions import BINS, LONG_HABIT, learn_returns, no_directions, strength_of
from neural_scene.mapping.evidence import Evidence, in_window, index_of, note_written, ring_start
from neural_scene.mapping.trail import Trail

_REACH, _SKY_REACH = 3.0, 4.5  # metres
_MEMORY = 50  # frames over which a sensor's dropped returns are counted
_RELIABLE = 0.01  # the share of dropped returns up to which silence counts in full
_STEADY_GAP = 1.5  # frames from return to return; a rarer direction may have missed by chance


class Silence:
    """What each sensor usually hears, and how often it drops a return."""

    def __init__(self) -> None:
        self.directions = no_directions()
        self._counts = np.zeros((MAX_SENSORS, 2))  # of dropped returns, and of all that were due

    def mark(
        self,
        evidence: Evidence,
        cloud: Cloud,
        to_window: np.ndarray,
        returned: np.ndarray,
        trail: Trail,
        frame: int,
    ) -> int:
        """Learn from a frame's `returned` directions, and mark. Returns a bit for each sensor present."""
        habits = self.directions.habits
        present = learn_returns(habits, cloud, returned, frame)
        _mark_silent(evidence, habits, present, self._counts, to_window)
        _mark_sky(evidence, habits, present, trail.poses, trail.looks)
        return present


@compiled
def _mark_silent(
    evidence: Evidence, habits: np.ndarray, present: int, counts: np.ndarray, to_window: np.ndarray
) -> None:
    for sensor in range(len(habits)):
        if not present >> sensor & 1:
            continue  # A sensor with no points at all is off or late, and says nothing of the scene.
        drop_rate = max(counts[sensor, 0] / max(counts[sensor, 1], 1.0), _RELIABLE)
        strongest = math.log(drop_rate) / math.log(_RELIABLE)
        dropped, returned, own = 0.0, 0, habits[sensor]
        for direction in range(BINS):
            habit = own[direction]
            returned += habit.returns > 0 and not habit.misses
            strength = strength_of(own, direction) if habit.misses else 0.0
            if strength and _follow(evidence, to_window, habit, _REACH, min(strength, strongest)):
                dropped += strength**2  # Squared, since a sparse scan gives weak silence by chance.
        counts[sensor, 0] += dropped - counts[sensor, 0] / _MEMORY
        counts[sensor, 1] += dropped + returned - counts[sensor, 1] / _MEMORY


@brief
def _mark_sky(
    evidence: Evidence, habits: np.ndarray, present: int, poses: np.ndarray, looks: np.ndarray
) -> None:
    """A direction that has begun to return was in view all along, so it was silent from the earlier poses.

    Those earlier rays passed over the obstacle that it now hits, and may be all that shows its height. Only
    rising rays are marked: a falling one would cut a hole in the floor if the sensor had simply not sent it.
    """
    to_window = poses / FINE_VOXEL
    for axis in range(3):
        to_window[:, axis, 3] -= evidence.origin[axis]
    for sensor in range(len(habits)):
        if not present >> sensor & 1:
            continue
        reach = 0.0
        for direction in range(BINS):
            reach = max(reach, min(habits[sensor, direction].farthest, _SKY_REACH))
        for direction in range(BINS):
            habit = habits[sensor, direction]
            if habit.returns < LONG_HABIT or not habit.since:
                continue
            for n in range(len(poses) if habit.gap < _STEADY_GAP else 0):
                x, y, z = habit.vector[0], habit.vector[1], habit.vector[2]
                rises = poses[n, 2, 0] * x + poses[n, 2, 1] * y + poses[n, 2, 2] * z > 0
                if rises and looks[n, 0] < habit.since - 2 and looks[n, 1] >> sensor & 1:
                    _follow(evidence, to_window[n], habit, reach, 1.0)
            habit.since = 0


@compiled
def _follow(
    evidence: Evidence, to_window: np.ndarray, habit: np.record, reach: float, strength: float
) -> bool:
    """Mark a silent ray up to the first measured surface. True if it met one."""
    cells, start = evidence.cells, ring_start(evidence)
    ox, oy, oz = habit.origin[0], habit.origin[1], habit.origin[2]
    x, y, z = transformed(to_window, ox, oy, oz)
    ex, ey, ez = transformed(to_window, ox + habit.vector[0], oy + habit.vector[1], oz + habit.vector[2])
    steps_a_metre = max(abs(ex - x), abs(ey - y), abs(ez - z))
    dx, dy, dz = (ex - x) / steps_a_metre, (ey - y) / steps_a_metre, (ez - z) / steps_a_metre
    silence = np.uint8(strength * 255)
    for _ in range(int(reach * steps_a_metre)):
        x, y, z = x + dx, y + dy, z + dz
        if not in_window(x, y, z):
            break
        index = index_of(start, int(x), int(y), int(z))
        cell = cells[index]
        if cell.weight:
            return True
        cell.silence = max(cell.silence, silence)
        note_written(evidence.written, index)
    return False
