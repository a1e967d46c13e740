import numpy as np
import pytest

from data_gen.geometry.rays import ray_caster
from locomotion.courses.boxes import ground_and_ceiling, padded, triangles
from locomotion.courses.kinds import KINDS


def profile(course, x, y=0.0, z=9.0):
    x, y = np.broadcast_arrays(np.atleast_2d(x), y)
    return ground_and_ceiling(padded(course.boxes)[None], x, y, np.array([z]))[:, 0]


def along(kind, z=9.0):
    return profile(KINDS[kind](0.8, np.random.default_rng(0)), np.arange(0, 3.5, 0.01), z=z)


@pytest.mark.parametrize("kind", KINDS)
def test_the_scan_and_the_sensors_see_one_world(kind):
    rng = np.random.default_rng(0)
    course = KINDS[kind](0.9, rng)
    x, y = rng.uniform((-1, -2), (5, 2), (500, 2)).T
    origins = np.column_stack([x, y, np.full(500, 9)])
    depths = ray_caster(triangles(padded(course.boxes))).distances(origins, np.tile([0, 0, -1], (500, 1)))
    np.testing.assert_allclose(profile(course, x, y)[0], 9 - depths, atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_the_robot_starts_on_level_ground_whichever_way_it_faces(kind):
    rng, around = np.random.default_rng(0), np.linspace(0, 7, 30)
    for difficulty in np.linspace(0, 1.5, 20):
        course = KINDS[kind](difficulty, rng)
        ground = profile(course, 0.62 * np.cos(around), 0.62 * np.sin(around))[0]
        np.testing.assert_allclose(ground, course.start_height, atol=2e-3)


def test_difficulty_has_the_papers_sizes():
    for sign, way in ((1, "up"), (-1, "down")):
        assert set(np.round(sign * np.diff(along(f"stairs_{way}")[0].astype(float)), 3)) == {0, 0.2}
        rises = sign * np.diff(along(f"slope_{way}")[0])
        assert np.degrees(np.arctan(rises.max() / 0.01)) == pytest.approx(32, abs=0.1) and rises.min() > -1e-4
        assert (sign * np.diff(along(f"box_{way}")[0])).max() == pytest.approx(0.8, abs=1e-3)
    assert (along("gap")[0] < 0.1).sum() == pytest.approx(80, abs=1)
    assert 0.06 < along("obstacles")[0].max() <= 0.2


def test_under_a_slab_the_ground_is_the_floor_and_inside_a_box_its_top():
    ground, ceiling = along("passage", z=0.3)
    assert np.abs(ground).max() < 1e-4 and ceiling.min() == pytest.approx(0.48) and ceiling[0] == np.inf
    assert along("box_up", z=0.5)[0].max() == pytest.approx(0.8)


@pytest.mark.parametrize(("skill", "rise"), [("climb_up", 1), ("climb_down", -1), ("jump", 0), ("crouch", 0)])
def test_a_leg_crosses_its_skills_obstacle_and_often_begins_above_the_floor(skill, rise):
    rng = np.random.default_rng(0)
    legs = [KINDS[f"leg_{skill}"](0.8, rng) for _ in range(40)]
    for leg in legs:
        assert np.sign(round(profile(leg, *leg.target)[0, 0] - leg.start_height, 2)) == rise
        assert 1.4 < np.hypot(*leg.target) < 4
    assert sum(leg.start_height > 0.5 for leg in legs) > 10
