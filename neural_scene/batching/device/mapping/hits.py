"""The twin of `mapping.hits`."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from neural_scene.batching.device.mapping.cloud import Clouds, in_leg_reach, transformed
from neural_scene.batching.device.mapping.directions import direction_bins
from neural_scene.batching.device.mapping.evidence import Evidence
from neural_scene.batching.device.tensors import counting, ranks, rows_of, where_true
from neural_scene.grids.lattice import WINDOW_HEIGHT, WINDOW_WIDTH
from neural_scene.mapping import forgetting
from neural_scene.mapping import hits as single
from neural_scene.mapping.directions import BINS
from neural_scene.mapping.evidence import FRAME_WEIGHT, MAX_WEIGHT, SURE_LOOKS, in_window, touch_mark


class Rays(NamedTuple):
    """One row each, of any robot."""

    robot: Tensor
    point: Tensor  # (R, 3) in the base frame
    origin: Tensor
    end: Tensor  # the same in window coordinates
    begin: Tensor


class Sorted(NamedTuple):
    """A frame's points, by voxel and by direction."""

    rays: Rays  # to every point
    hits: Tensor  # (H,) one of them for each voxel that was hit, by robot
    latest: Tensor  # (H, 3) the centroid of that voxel's points, within it
    returned: Tensor  # (B, sensors, bins): one of them in each direction, or -1
    distant: Tensor  # the same, of those that end beyond the window


def voxelise(clouds: Clouds, to_window: Tensor, body_boxes: np.ndarray, frames: Tensor) -> Sorted:
    count, size = clouds.sensors.shape
    places = [transformed(to_window.float(), each) for each in (clouds.points, clouds.origins)]
    robot = counting(count * size, frames) // size
    rays = Rays(robot, *(each.flatten(0, 1) for each in (clouds.points, clouds.origins, *places)))
    rows = where_true(clouds.returns().flatten())
    bins = direction_bins(rays.point[rows] - rays.origin[rows])
    bins += (robot[rows] * clouds.sensor_count + clouds.sensors.flatten()[rows]) * BINS
    is_usable = ~clouds.in_body(body_boxes).flatten()[rows]
    is_inside = in_window.py_func(*rays.end[rows].unbind(1))
    returned, distant = (
        _last_of(each, bins, count * clouds.sensor_count * BINS).view(count, -1, BINS)
        for each in (rows, rows.masked_fill(is_inside | ~is_usable, -1))
    )

    rows = rows[is_inside & is_usable]
    x, y, z = rays.end[rows].long().unbind(1)
    keys, order = (((robot[rows] * WINDOW_WIDTH + x) * WINDOW_WIDTH + y) * WINDOW_HEIGHT + z).sort(
        stable=True
    )
    rows, counts = rows[order], keys.unique_consecutive(return_counts=True)[1]
    voxel, rank = ranks(counts)
    sums = rays.end.new_zeros(len(counts), 3).index_add_(0, voxel, rays.end[rows].frac())
    is_drawn = (
        single._scrambled.py_func(rows % size, touch_mark.py_func(frames)[robot[rows]]) * (rank + 1) < 0x10000
    )
    hits = _last_of(rows.masked_fill(~is_drawn, -1), voxel, len(counts))
    met = rows[counts.cumsum(0) - counts].argsort()  # The original's order, since `mirrors` samples by it.
    return Sorted(rays, hits[met], (sums / counts[:, None])[met], returned, distant)


def add_hits(evidence: Evidence, frame: Sorted) -> tuple[Rays, Tensor]:
    """Returns the rays to the voxels that are kept, and those voxels' indices."""
    kept = where_true(evidence.holds(frame.rays.end[frame.hits]))
    rays, latest = rows_of(frame.rays, frame.hits[kept]), frame.latest[kept]
    index, odometer = evidence.index_of(rays.robot, *rays.end.long().unbind(1)), evidence.odometer[rays.robot]
    nearness = single._FULL_WEIGHT_RANGE**2 / (rays.point - rays.origin).square().sum(1)
    gain = (FRAME_WEIGHT * nearness.clamp(max=1)).ceil()
    walked = (odometer - evidence.confirmed[index]) & 255
    faded = (evidence.weight[index] * (-walked.float() / forgetting._FADING).exp()).ceil()
    evidence.note_hits(
        index, evidence.centroids(index).lerp(latest, (gain / (faded + gain))[:, None]), latest
    )
    evidence.looks[index] = (evidence.looks[index] * (faded > 0) + 1).clamp(max=SURE_LOOKS)

    weight = faded.maximum((faded + gain).minimum(gain * (MAX_WEIGHT // FRAME_WEIGHT)))
    clear_weight = faded.minimum(evidence.clear_weight[index]) + gain * ~in_leg_reach(rays.point)
    evidence.weight[index], evidence.clear_weight[index] = weight.byte(), clear_weight.minimum(weight).byte()
    evidence.set_passes(index, evidence.passes[index] // 2)
    evidence.silence[index] = evidence.idle[index] = 0
    evidence.confirmed[index] = odometer.byte()
    return rays, index


def _last_of(rows: Tensor, groups: Tensor, count: int) -> Tensor:
    return torch.full((count,), -1, device=rows.device).scatter_reduce_(0, groups, rows, "amax")
