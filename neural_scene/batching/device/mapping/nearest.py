"""The twin of `mapping.nearest`."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from neural_scene.batching.device.mapping.evidence import Evidence
from neural_scene.batching.device.tensors import counting
from neural_scene.grids.lattice import COARSE_INSET, COLUMNS, WINDOW_HEIGHT
from neural_scene.mapping import nearest as single


def guess_ground(
    evidence: Evidence, is_measured: Tensor, levels: Tensor, feet: Tensor
) -> tuple[Tensor, Tensor]:
    """The (B, 64, 64) supports and heights. `is_measured` is (B, 64, 64, 64), and `feet` (B, F, 3)."""
    tops = _tops(evidence, is_measured, levels)
    side = 2 * single._AROUND + 1
    around = pad(tops, (single._AROUND,) * 4, value=-1).unfold(1, side, 1).unfold(2, side, 1).flatten(3)
    agrees = (around - tops[..., None]).abs() < single._LEVEL
    supports = ((tops >= 0) & (agrees.sum(3) >= single._LEAST_AGREEING)).float().flatten(1)
    heights = ((around * agrees).sum(3) / agrees.sum(3)).flatten(1)

    place = feet - feet.new_tensor([COARSE_INSET, COARSE_INSET, 0])
    is_inside = ((place >= 0) & (place < feet.new_tensor([COLUMNS, COLUMNS, WINDOW_HEIGHT]))).all(2)
    x, y, z = place.masked_fill(~is_inside[..., None], 0).unbind(2)
    count = feet.shape[1]
    newest = torch.full_like(heights, count, dtype=torch.int64)
    newest.scatter_reduce_(
        1, x.long() * COLUMNS + y.long(), counting(count, x).where(is_inside, count), "amin"
    )
    heights = torch.where(newest < count, z.gather(1, newest.clamp(max=count - 1)).float(), heights)
    return _spread(supports.masked_fill(newest < count, single.FOOTFALL), heights)


def _tops(evidence: Evidence, is_measured: Tensor, levels: Tensor) -> Tensor:
    numbers = counting(WINDOW_HEIGHT, levels).byte() + 1  # of the layers, from 1
    level = levels.byte()[:, None, None, None]
    under = (numbers * (is_measured & (numbers <= level + 1))).amax(3, True).long() - 1
    over = WINDOW_HEIGHT - (numbers.flip(0) * is_measured).amax(3, True).long()
    sides = counting(COLUMNS, levels) + COARSE_INSET
    robot = counting(len(levels), levels)[:, None, None, None]
    columns = evidence.index_of(robot, sides[:, None, None], sides[:, None], 0)
    steps = counting(single._CLEARANCE, levels) + 1
    above, below = (
        evidence.passes[columns + (over + way) % WINDOW_HEIGHT].sum(3) > 0 for way in (steps, -steps)
    )
    is_found = (under[..., 0] >= 0) | ((over[..., 0] < WINDOW_HEIGHT) & above & ~below)

    highest = torch.where(under >= 0, under, over).byte()
    layers = (numbers * (~is_measured & (numbers <= highest))).amax(3, True) + counting(
        single._THICKEST + 1, level
    )
    index = columns + layers.clamp(max=WINDOW_HEIGHT - 1)
    weights = evidence.weight[index].float()
    for layer in range(single._THICKEST):  # On a GPU, `cumprod` over so few takes far longer.
        weights[..., layer + 1] *= weights[..., layer] > 0
    tops = (weights * (layers + evidence.centroids(index)[..., 2])).sum(3) / weights.sum(3)
    return torch.where(is_found & (weights[..., -1] == 0), tops, -1)


def _spread(supports: Tensor, heights: Tensor) -> tuple[Tensor, Tensor]:
    """One number holds a squared distance and the column that it leads to, so one minimum finds both."""
    count, far, sides = COLUMNS**2, 2 * COLUMNS**2, counting(COLUMNS, supports).int()
    ways = (counting(count, supports) + count * far * (supports == 0)).int().view(-1, COLUMNS, COLUMNS)
    costs = count * (sides[:, None] - sides) ** 2
    for _ in range(2):
        ways = (ways[:, :, None] + costs).amin(3).mT.contiguous()
    squares, source = ways.flatten(1) // count, ways.flatten(1).long() % count
    nearness = single._HALF_SUPPORT / (single._HALF_SUPPORT + squares.float().sqrt()) * (squares < far)
    supports, shape = torch.where(squares == 0, supports, nearness), (-1, COLUMNS, COLUMNS)
    return supports.view(shape), heights.gather(1, source).view(shape)
