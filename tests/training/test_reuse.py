import numpy as np
import pytest
import torch
from lightning_utilities import apply_to_collection

from neural_scene.cli import main
from neural_scene.training.packing import Compressed, Sparse, from_rows, to_rows
from neural_scene.training.reuse import Reuse

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.mark.parametrize(
    "packing",
    [Compressed(), Sparse(torch.device("cpu")), pytest.param(Sparse(torch.device("cuda")), marks=NO_GPU)],
)
def test_any_packed_frames_come_back_whole_in_little_memory(packing):
    generator = torch.Generator().manual_seed(0)
    grids = torch.randn(5, 9, 9, 101, generator=generator)
    batch = {
        "fresh": torch.tensor([True, False, True, True, False]),
        "inputs": [(grids * (grids > 1.5)).abs().bfloat16(), torch.zeros(5, 3)],
        "slot": torch.arange(5) - 2,
        "targets": [{"ground": grids[:, :3, 0, :7], "weight": torch.full((5, 1), torch.inf)}],
    }
    layout, rows = to_rows(batch)
    frames, order = packing.frames(packing.pack(rows)), [4, 0, 0, 2]
    found = from_rows(layout, packing.unpack([frames[n][0] for n in order]).cpu())
    wanted = apply_to_collection(batch, torch.Tensor, lambda tensor: tensor[order])
    torch.testing.assert_close(found, wanted, rtol=0, atol=0)
    assert sum(size for _, size in frames) < rows.numel() / 4


def drawn_numbers(frames, kept):
    packing = Sparse(torch.device("cpu"))
    reuse = Reuse(uses=6, batch_size=2, packing=packing, memory=3 * kept)  # A mask's byte, and one word.
    source = (reuse.pack({"slot": numbers}) for numbers in torch.arange(1, frames + 1).split(4))
    return torch.cat([batch["slot"] for batch in reuse.batches(source, np.random.default_rng(0))]).numpy()


def test_frames_are_used_as_often_as_asked_at_steps_far_apart_and_then_forgotten():
    numbers = drawn_numbers(1500, kept=200)
    assert np.bincount(numbers)[300:1200].mean() == pytest.approx(6, rel=0.03)
    assert np.median([np.ptp(np.flatnonzero(numbers == n)) for n in np.unique(numbers)]) > 600
    assert (np.maximum.accumulate(numbers) - numbers).max() in range(190, 200)


def test_the_first_frames_are_not_learned_by_heart():
    assert np.bincount(drawn_numbers(1000, kept=1000))[1:21].mean() < 3 * 6


def test_frames_with_feedback_are_not_reused(quick, capsys):
    assert main(["fit", "-c", "configs/paper.yaml", *quick, "--data.uses", "2"]) != 0
    assert "data.uses must be 1" in capsys.readouterr().err
