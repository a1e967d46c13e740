"""Input that is valid, though not of the tidiest type."""

import numpy as np
import pytest
import torch

from neural_scene import InputError, ScanPattern, SceneModel, Settings


def test_numbers_may_be_tensors_and_a_pattern_keeps_its_own():
    model = SceneModel(Settings(occupancy_threshold=torch.tensor(0.5), caution=torch.tensor(0.25)))
    scene = model.update(np.mgrid[-1:1:0.03, -1:1:0.03, -0.5:0].reshape(3, -1).T, np.eye(4))
    clip = [-1, 1]
    pattern = ScanPattern(points=[[0.8, 0]], offset=torch.tensor(0.25), scale=torch.tensor(2.0), clip=clip)
    clip[1] = 0
    assert scene.height_scan(preset=pattern) == pytest.approx(2 * (-0.25 - scene.heights_at([[0.8, 0]])))
    assert len(scene.points)


@pytest.mark.parametrize("clip", [1, (1, [2, 3]), (0, 1, 2), (1, 1), "ab"])
def test_a_bad_clip_is_named(clip):
    with pytest.raises(InputError, match="clip"):
        ScanPattern(points=[[0, 0]], clip=clip)
