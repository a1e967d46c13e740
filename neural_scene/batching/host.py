"""Robots on the CPU: `SceneModel`'s own mapper and kernel, with a bench of large buffers for each core."""

import concurrent.futures
import contextlib
import math
import queue
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from neural_scene.base import checks
from neural_scene.base.compiled import compiled
from neural_scene.base.forks import now_and_after_forks
from neural_scene.batching.elevation import fill_elevation
from neural_scene.batching.frames import Frames
from neural_scene.batching.parking import Parked, scratch_for
from neural_scene.batching.robots import Replay
from neural_scene.batching.scans import nest
from neural_scene.grids import outputs
from neural_scene.grids.lattice import COARSE_VOXEL, FINE_VOXEL, GRID
from neural_scene.inference.completer import Completer
from neural_scene.inference.decoding import decode_voxels
from neural_scene.inference.summary import Summariser
from neural_scene.mapping.evidence import Evidence, empty_evidence
from neural_scene.networks.weights import Weights
from neural_scene.registration.registrar import RegisteredMapper
from neural_scene.settings import Settings
from neural_scene.terrain.voxels import VoxelGrid

BENCH_BYTES = 100_000_000
_PARKED_BYTES = 4_400_000  # what the rest of a robot leaves of STATE_BYTES
# Robots that are registered in a row. That is mostly Python, which holds the GIL, and is slow on cold caches.
_GROUP = 8
_FARTHEST_SENSOR = checks._FARTHEST_SENSOR

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class _Bench:
    """All that an update needs only while it runs."""

    def __init__(self, weights: Weights, settings: Settings) -> None:
        self.evidence, self.completer = empty_evidence(), Completer(weights, "cpu", 1, settings.backend)
        self.scratch = scratch_for(self.evidence)


class _Robot:
    """All that lasts from one update to the next."""

    def __init__(self, window: Evidence, settings: Settings, align: bool) -> None:
        own = window._replace(origin=window.origin.copy(), odometer=window.odometer.copy())
        self.mapper, self.parked = (
            RegisteredMapper(settings.body_boxes, own, align=align),
            Parked(_PARKED_BYTES),
        )
        self.feedback: tuple[np.ndarray, np.ndarray] | None = None
        self.earlier_feedback: tuple[np.ndarray, np.ndarray] | None = None
        self.voxels = np.empty((GRID, GRID, GRID, outputs.CENTROID + 3), np.float32)  # coarse predictions
        self.updates_since_points = 0

    def at(self, bench: _Bench) -> contextlib.AbstractContextManager[None]:
        own = self.mapper.evidence
        self.mapper.evidence = bench.evidence._replace(origin=own.origin, odometer=own.odometer)
        return self.parked.spread_in(self.mapper.evidence, bench.scratch)


class HostRobots:
    """`Robots` that take turns on `cores` threads. The longer compiled loops release the GIL."""

    def __init__(self, count: int, weights: Weights, settings: Settings, cores: int) -> None:
        self._settings, self._align = settings, settings.align and weights.architecture.evidence
        self._robots: list[_Robot | None] = [None] * count
        self._benches = [_Bench(weights, settings) for _ in range(cores)]
        self._summarise, self._has_refiner = Summariser(weights), weights.has("refiner")
        now_and_after_forks(self._new_pool)

    def update(self, frames: Frames, elevations: Tensor, corners: Tensor) -> None:
        arrays = Frames(*(each if each is None else each.numpy() for each in frames))  # type: ignore[arg-type]
        grounds, places = elevations.numpy(), corners.numpy()

        def update_group(indices: np.ndarray) -> None:
            with self._bench() as bench:
                registered = []
                for index in indices:
                    robot = self._robots[index] or _Robot(bench.evidence, self._settings, self._align)
                    self._robots[index] = robot
                    registered.append((index, robot, robot.mapper.register(*_frame_of(arrays, index))))
                for index, robot, measure in registered:
                    self._update(robot, bench, measure, grounds[index])
                    places[index] = robot.mapper.placement.coarse_corner
            # For all robots at once, torch would wake its own threads, which then spin on these cores.
            nest(torch.from_numpy(grounds[indices[0] : indices[-1] + 1]), self._has_refiner)

        count, cores = len(self._robots), len(self._benches)
        self._each(update_group, np.array_split(np.arange(count), cores * math.ceil(count / cores / _GROUP)))

    def reset(self, indices: np.ndarray) -> None:
        for index in indices:
            self._robots[index] = None

    def latents(self, poses: Tensor) -> Tensor:
        def latent_of(index: int) -> np.ndarray:
            if (robot := self._robots[index]) is None:
                return np.zeros((2, 2, 2, 64), np.float32)
            corner = robot.mapper.placement.coarse_corner
            grid = VoxelGrid(*decode_voxels(robot.voxels, corner, COARSE_VOXEL), corner, COARSE_VOXEL)
            return self._summarise(grid, poses[index].numpy())

        return torch.from_numpy(np.stack(self._each(latent_of, range(len(self._robots)))))

    def replay(self, index: int) -> Replay:
        return self._each(self._replay, [index])[0]

    def _update(self, robot: _Robot, bench: _Bench, measure: Callable[[], bool], ground: np.ndarray) -> None:
        mapper, completer, restarts = robot.mapper, bench.completer, robot.mapper.restarts
        with robot.at(bench):
            has_points = measure()
            robot.earlier_feedback = robot.feedback if mapper.restarts == restarts else None
            completer.feedback = robot.earlier_feedback
            predictions = completer.complete(mapper)
        robot.updates_since_points = 0 if has_points else robot.updates_since_points + 1
        if completer.feedback is not None:
            robot.feedback = completer.feedback[0].copy(), completer.feedback[1]
        (coarse, fine), quantile = predictions, (1 - self._settings.caution) / 2
        fill_elevation(ground[0], robot.voxels, np.ascontiguousarray(coarse), COARSE_VOXEL, quantile)
        if fine is not None:
            fill_elevation(ground[1], robot.voxels[:0], np.ascontiguousarray(fine), FINE_VOXEL, quantile)

    def _replay(self, index: int) -> Replay:
        robot = self._robots[index]
        assert robot is not None
        with self._bench() as bench, robot.at(bench):
            bench.completer.feedback = robot.earlier_feedback
            coarse, fine = bench.completer.complete(robot.mapper)
        tracker = robot.mapper.tracker
        return Replay(
            bench.completer.inputs,
            (coarse, fine),
            robot.mapper.placement,
            robot.updates_since_points,
            tracker.drift,
            tracker.is_tracking,
        )

    def _new_pool(self) -> None:
        self._pool = concurrent.futures.ThreadPoolExecutor(len(self._benches), "neural_scene")
        self._free: queue.SimpleQueue[_Bench] = queue.SimpleQueue()
        for bench in self._benches:
            self._free.put(bench)

    @contextlib.contextmanager
    def _bench(self) -> Iterator[_Bench]:
        bench = self._free.get()
        try:
            yield bench
        finally:
            self._free.put(bench)

    def _each(self, function: Callable[[_Job], _Result], arguments: Iterable[_Job]) -> list[_Result]:
        """Even after Ctrl-C, no robot is still at a bench when this ends."""
        jobs = []
        try:
            for argument in arguments:
                jobs.append(self._pool.submit(function, argument))
            concurrent.futures.wait(jobs)
            return [job.result() for job in jobs]
        finally:
            concurrent.futures.wait([job for job in jobs if not job.cancel()])


def _frame_of(
    frames: Frames, index: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, None, np.ndarray | None]:
    """The arguments of `RegisteredMapper.register`, from `frames` that hold arrays."""
    rows = slice(None if frames.is_given[index] else 0)
    points = np.require(frames.points[index, rows], requirements=["C", "W"])
    given = np.zeros((1, 3), np.float32) if frames.origins is None else frames.origins[index]
    origins = np.require(given, requirements=["C", "W"])
    kept = _unpadded(points, origins)
    if len(kept) and kept[-1] < len(kept):  # All the padding is at the end.
        points, origins = points[: len(kept)], origins[: len(kept)]
    else:
        points, origins = points.take(kept, 0), origins.take(kept if len(origins) > 1 else kept[:1] * 0, 0)
    feet = None if frames.feet is None else checks.checked_feet(frames.feet[index])
    return points, np.array(frames.poses[index]), None if frames.origins is None else origins, None, feet


@compiled
def _unpadded(points: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """The rows that are not padding, so that the amount of it changes nothing."""
    kept, count = np.empty(len(points), np.int64), 0
    for i in range(len(points)):
        row, is_kept = min(i, len(origins) - 1), True
        for axis in range(3):
            is_kept &= (abs(points[i, axis]) < np.inf) & (abs(origins[row, axis]) < _FARTHEST_SENSOR)
        kept[count], count = i, count + is_kept
    return kept[:count]
