import numpy as np
import pytest

from neural_scene.checks import checked_frame
from neural_scene.mapping.mapper import Mapper


def corner_of_a_room(rng, floor=-0.5, wall=1.5):
    u, v = rng.uniform(-1.5, 1.5, (2, 3000))
    ground = np.column_stack([u, v, np.full(3000, floor)])
    face = np.column_stack([np.full(3000, wall), u, v / 3])
    return np.concatenate([ground, face]) + rng.normal(0, 0.005, (6000, 3))


def feed(mapper, points, position):
    pose = np.eye(4)
    pose[:3, 3] = position
    mapper.update(*checked_frame(points, pose, (0, 0, 0), None))


def settled(rng):
    mapper = Mapper()
    for _ in range(8):
        feed(mapper, corner_of_a_room(rng), (0, 0, 0))
    return mapper


@pytest.mark.parametrize("jump", [(0, 0, 0.1), (0, 0, -0.4), (0.1, 0, 0), (-0.08, 0, 0.08)])
def test_a_jump_of_the_odometry_is_undone(jump):
    rng = np.random.default_rng(0)
    mapper = settled(rng)
    for _ in range(3):
        feed(mapper, corner_of_a_room(rng), jump)
    np.testing.assert_allclose(mapper.drift, np.negative(jump), atol=0.01)


def test_a_jump_during_a_blackout_is_undone_afterwards():
    rng = np.random.default_rng(0)
    mapper = settled(rng)
    for _ in range(20):
        feed(mapper, np.empty((0, 3)), (0, 0, 0.3))
    feed(mapper, corner_of_a_room(rng), (0, 0, 0.3))
    assert mapper.drift[2] == pytest.approx(-0.3, abs=0.01)


def test_real_motion_is_not_taken_for_drift():
    rng = np.random.default_rng(0)
    mapper = settled(rng)
    feed(mapper, corner_of_a_room(rng, floor=-0.7, wall=1.4), (0.1, 0, 0.2))
    np.testing.assert_allclose(mapper.drift, 0, atol=0.005)


def test_standing_still_invents_no_drift():
    rng = np.random.default_rng(0)
    mapper = settled(rng)
    for _ in range(300):
        feed(mapper, corner_of_a_room(rng), (0, 0, 0))
    np.testing.assert_allclose(mapper.drift, 0, atol=0.01)
