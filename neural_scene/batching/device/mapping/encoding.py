"""The twin of `mapping.encoding`."""

from collections.abc import Callable

import torch
from torch import Tensor

from neural_scene.batching.device.mapping.evidence import Evidence
from neural_scene.batching.device.mapping.nearest import guess_ground
from neural_scene.batching.device.mapping.trail import draw_paths
from neural_scene.batching.device.tensors import counting, where_true
from neural_scene.grids import features
from neural_scene.grids.lattice import COARSE_INSET, FINE_INSET, FINE_VOXEL, GRID
from neural_scene.mapping import encoding as single
from neural_scene.mapping.evidence import MAX_PASSES, MAX_WEIGHT

_INSET = 2 * FINE_INSET  # of the fine grid in the coarse one, in fine voxels
_MIDDLE = slice(_INSET, _INSET + GRID)


def encode(evidence: Evidence, paths: Tensor, footfalls: Tensor, guessed: Tensor) -> tuple[Tensor, Tensor]:
    """The coarse and the fine inputs. `paths` begin with the bases; all is in window coordinates."""
    bases, fields = paths[:, 0], (evidence.weight, evidence.passes, evidence.depth, evidence.silence)
    weight, passes, depth, silence = (evidence.middle(field, COARSE_INSET).contiguous() for field in fields)
    supports, guesses = guess_ground(evidence, weight > 0, bases[:, 2], footfalls)
    priors = torch.stack([supports, guesses, *draw_paths(paths)], 3)

    fine = _blank(features.FINE_CHANNELS, bases, guessed, priors[:, _MIDDLE, _MIDDLE], _INSET, 1)
    inner = slice(None), _MIDDLE, _MIDDLE, _MIDDLE
    fine[..., features.PASSES] = (passes[inner] / MAX_PASSES).sqrt()
    fine[..., features.PASS_DEPTH], fine[..., features.SILENCE] = depth[inner] / 255, silence[inner] / 255

    parts = priors.view(-1, GRID, 2, GRID, 2, 4).transpose(2, 3).flatten(3, 4)
    best = parts.take_along_dim(parts[..., :1].argmax(3, True), 3)[:, :, :, 0]
    coarse = _blank(features.COARSE_CHANNELS, bases, guessed, best, 0, 2)
    depth = (depth + (255 * (1 - counting(2 * GRID, bases) % 2)).short()) * (passes > 0)
    coarse[..., features.PASSES] = (_pooled(passes.clamp(max=4), torch.add) / 32).sqrt()
    coarse[..., features.PASS_DEPTH] = _pooled(depth, torch.maximum) / 510
    coarse[..., features.SILENCE] = _pooled(silence, torch.maximum) / 255
    coarse, fine = coarse.contiguous(), fine.contiguous()
    _add_surfaces(coarse, fine, evidence, weight.nonzero())
    return coarse, fine


def _blank(channels: int, bases: Tensor, guessed: Tensor, priors: Tensor, inset: int, size: int) -> Tensor:
    """A grid with all that does not come from its own voxels. `inset` and `size` are in fine voxels."""
    # A channel at a time is written many times faster where it lies in one piece.
    out = priors.new_zeros(len(bases), channels, GRID, GRID, GRID).movedim(1, 4)
    z, (bx, by, bz) = (
        inset + (counting(GRID, bases).float() + 0.5) * size,
        bases.float().T[..., None, None, None],
    )
    sideways = z + COARSE_INSET
    out[..., features.HEIGHT] = (z - bz) * FINE_VOXEL
    out[..., features.DISTANCE] = (sideways[:, None, None] - bx).hypot(sideways[:, None] - by) * FINE_VOXEL
    out[..., features.GUESSED_ORIGINS] = guessed[:, None, None, None]

    support, guess, passed, path = priors.split(1, 3)
    offset, below = (guess - z) / size, (path - z) * FINE_VOXEL
    out[..., features.ABOVE_GUESS] = ((z - guess) * FINE_VOXEL).clamp(-1, 1) * (support > 0)
    out[..., features.GUESS] = support * (2 - 2 * offset.abs()).clamp(0, 1)
    out[..., features.GUESS_OFFSET] = offset * ((offset.abs() < 1) & (support > 0))
    is_swept = (below > -single._BODY) & (below < single._LONGEST_LEGS)
    out[..., features.TRAIL] = passed * (1 - below / single._LONGEST_LEGS) * is_swept
    return out


def _pooled(grid: Tensor, join: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    for axis in (1, 2, 3):
        grid = join(*grid.unflatten(axis, (GRID, 2)).unbind(axis + 1))
    return grid


def _add_surfaces(coarse: Tensor, fine: Tensor, evidence: Evidence, measured: Tensor) -> None:
    """`measured` are rows of a robot and a fine voxel of its coarse grid."""
    robot, voxel = measured[:, 0], measured[:, 1:]
    index = evidence.index_of(robot, voxel[:, 0] + COARSE_INSET, voxel[:, 1] + COARSE_INSET, voxel[:, 2])
    weights = torch.stack([evidence.weight[index], evidence.clear_weight[index]], 1).float()
    is_hit, centroid, latest = (
        (evidence.ages(index) == 0)[:, None],
        evidence.centroids(index),
        evidence.latest(index),
    )

    inner = where_true(((voxel >= _INSET) & (voxel < _INSET + GRID)).all(1))
    values = (weights, 2 * centroid - 1, is_hit, (2 * latest - 1) * is_hit)
    _write(fine, _row(robot[inner], voxel[inner] - _INSET), *(each[inner] for each in values))

    rows, group = _row(robot, voxel // 2).unique(return_inverse=True)
    corner = voxel % 2
    parts = [weights, weights[:, :1] * (corner + centroid - 1), is_hit, (corner + latest - 1) * is_hit]
    sums = weights.new_zeros(len(rows), 9).index_add_(0, group, torch.cat(parts, 1))
    weights, centroids, hits, latest = sums.split([2, 3, 1, 3], 1)
    _write(coarse, rows, weights / 4, centroids / weights[:, :1], hits > 0, latest / hits.clamp(min=1))
    column, top = 4 * group + 2 * corner[:, 0] + corner[:, 1], 0.5 + (corner[:, 2] + centroid[:, 2]) / 2
    tops = sums.new_zeros(4 * len(rows)).scatter_reduce_(0, column, top, "amax")
    coarse.flatten(0, 3)[rows, features.COLUMN_TOPS : features.COLUMN_TOPS + 4] = tops.view(-1, 4)


def _row(robot: Tensor, voxel: Tensor) -> Tensor:
    return ((robot * GRID + voxel[:, 0]) * GRID + voxel[:, 1]) * GRID + voxel[:, 2]


def _write(
    grid: Tensor, rows: Tensor, weights: Tensor, centroid: Tensor, is_hit: Tensor, latest: Tensor
) -> None:
    levels, out = 1.5 * (weights / MAX_WEIGHT).sqrt(), grid.flatten(0, 3)
    out[rows, features.MEASURED], out[rows, features.HIT] = 1, is_hit[:, 0].float()
    out[rows, features.WEIGHT], out[rows, features.CLEAR_WEIGHT] = levels.unbind(1)
    out[rows, features.CENTROID : features.CENTROID + 3] = centroid
    out[rows, features.HIT_CENTROID : features.HIT_CENTROID + 3] = latest
