"""Every staged situation, for every rig and seed, with the shipped weights."""

from itertools import product

import numpy as np
import pytest

from eval.behaviour import CHECKS
from eval.boxworld import FLOOR, RIGS, Walker
from eval.recordings import flat_cells, floor_under_base
from neural_scene import SceneModel, Settings

SEEDS = (0, 1, 2)  # Each draws other sizes, and another angle to the lattice.
KNOWN_FAILURES = {
    ("confident_hidden_floor_percent", "one camera"): (0,),
    ("arrived_obstacle_cm", "chin LiDAR"): (2,),
    ("ceiling_under_table_cm", "one camera"): SEEDS,
    ("hidden_box_top_cm", "chin LiDAR"): SEEDS,
    ("stairs_up_cm", "chin LiDAR"): (2,),
    ("pit_in_next_tread_percent", "chin LiDAR"): (2,),
    ("blob_bumps_cm", "chin LiDAR"): (1, 2),
}
# Strict, so that a case that is mended must leave the list. A crash is never an expected failure.
KNOWN = pytest.mark.xfail(strict=True, raises=AssertionError, reason="see the model card")
CASES = [
    pytest.param(name, rig, seed, marks=[KNOWN] * (seed in KNOWN_FAILURES.get((name, rig), ())))
    for name, rig, seed in product(CHECKS, RIGS, SEEDS)
]


@pytest.fixture(scope="module")
def model():
    """The default arithmetic depends on the processor, and cases near their limit would change sides."""
    return SceneModel(Settings(backend="int8"))


@pytest.mark.parametrize(("name", "rig", "seed"), CASES)
def test_a_staged_situation(model, name, rig, seed):
    check, limit = CHECKS[name]
    assert check(Walker(model, RIGS[rig], seed)) <= limit


@KNOWN
def test_a_riser_whose_foot_is_out_of_view_at_the_start_is_no_gaps_far_wall(model):
    walker = Walker(model, RIGS["one camera"], 0, [FLOOR, (0.6, -3, 0, 9, 3, 0.16)])
    walker.to_odometry = np.eye(4)  # Square to the lattice, as a robot often starts.
    walker.stand(10)
    assert (walker.heights(walker.scan()) < -0.2).mean() < 0.05


def test_the_floor_of_a_real_room_stays_level(model, shared):
    assert floor_under_base(model, shared / "recordings" / "room_walk.bag") >= 0.95


def test_the_treads_of_real_stairs_are_where_they_were_measured(model, shared):
    assert flat_cells(model, shared / "recordings" / "kinect_stairs.npy") >= 0.9
