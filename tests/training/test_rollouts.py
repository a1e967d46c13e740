from types import SimpleNamespace

import numpy as np
import pytest

from data_gen.trajectory import Mover
from neural_scene.training.rollouts import _eventful_steps


@pytest.mark.parametrize(
    ("order", "frames"), [(list(range(10)), [6, 7, 8]), (list(range(9, -1, -1)), [5, 4, 3])]
)
def test_the_frames_right_after_a_change_are_trained_on_in_either_direction(order, frames):
    positions = np.zeros((10, 3))
    positions[:6] = np.nan
    trajectory = SimpleNamespace(movers=[Mover(triangles=np.zeros((1, 3, 3)), positions=positions)])
    assert [order[step] for step in sorted(_eventful_steps(trajectory, order))] == frames
