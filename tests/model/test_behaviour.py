"""Staged situations that the shipped weights handle. The model card lists those that they do not."""

import pytest

from eval.behaviour import CHECKS
from eval.boxworld import RIGS, Walker
from eval.recordings import flat_cells, floor_under_base

HELD = {
    "floor_past_cliff_percent": ("six cameras", "one camera"),
    "floor_in_gap_percent": ("six cameras", "one camera"),
    "black_floor_cm": RIGS,
    "wet_floor_cm": RIGS,
    "arrived_obstacle_cm": ("six cameras",),
    "removed_obstacle_cm": ("one camera",),
    "vertical_drift_cm": RIGS,
    "vertical_jump_cm": RIGS,
    "standing_still_change_cm": ("chin LiDAR",),
    "blackout_change_cm": ("one camera",),
    "floor_under_table_cm": RIGS,
    "ceiling_under_table_cm": ("six cameras", "chin LiDAR"),
    "stairs_up_cm": ("six cameras", "chin LiDAR"),
    "stairs_down_cm": RIGS,
    "pole_missing_percent": RIGS,
    "leg_bumps_cm": RIGS,
    "first_update_cm": ("six cameras", "chin LiDAR"),
    "dense_cloud_change_cm": ("chin LiDAR",),
    "no_origins_change_cm": ("one camera",),
}


@pytest.mark.parametrize(("name", "rig"), [(name, rig) for name, rigs in HELD.items() for rig in rigs])
def test_a_staged_situation(model, name, rig):
    check, limit = CHECKS[name]
    assert check(Walker(model, RIGS[rig], seed=0)) <= limit


def test_the_floor_of_a_real_room_stays_level(model, shared):
    assert floor_under_base(model, shared / "recordings" / "room_walk.bag") >= 0.95


def test_the_treads_of_real_stairs_are_where_they_were_measured(model, shared):
    assert flat_cells(model, shared / "recordings" / "kinect_stairs.npy") >= 0.9
