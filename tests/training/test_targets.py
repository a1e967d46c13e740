from types import SimpleNamespace

import numpy as np
import pytest
import trimesh

from neural_scene.training.scoring import Truth
from neural_scene.training.targets import make_targets

FLOOR = (-5, -5, -1, 5, 5, 0)
CORNER = np.array([-2, -2, -1.76])


def observation(*boxes, surface=((0, 0, 0),), drift=(0, 0, 0)):
    triangles = np.concatenate(
        [trimesh.creation.box(bounds=np.reshape(box, (2, 3))).triangles for box in boxes]
    )
    true_pose, pose = np.eye(4), np.eye(4)
    true_pose[2, 3] = 0.5
    pose[:3, 3] = true_pose[:3, 3] + drift
    return SimpleNamespace(
        pose=pose,
        true_pose=true_pose,
        triangles=lambda: triangles,
        surface=lambda: np.array(surface, np.float32),
    )


def column(targets, name, x):
    """In metres, from the coarse targets along y = 0."""
    return targets[0][name].reshape(-1, 32, 32)[0, int((x + 2) / 0.125), 16] * 0.125 + CORNER[2]


@pytest.mark.parametrize(
    ("boxes", "ground", "ceiling"),
    [
        ([FLOOR], 0, None),
        ([FLOOR, (0.8, -1, 0, 1.5, 1, 1)], 1, None),
        ([FLOOR, (0.8, -1, 0.7, 1.5, 1, 0.75)], 0, 0.7),
        ([FLOOR, (0.8, -1, -0.2, 1.5, 1, 0.6), (0.9, -1, 0.6, 1.4, 1, 0.9)], 0.9, None),
        ([(-5, -5, -1, 0.5, 5, 0)], CORNER[2], None),
        (
            [FLOOR, *((0.25 * n, -1, 0.2 * n - 0.03, 0.25 * n + 0.25, 1, 0.2 * n) for n in range(1, 6))],
            0.8,
            None,
        ),
    ],
    ids=["floor", "tall box", "table", "stacked boxes", "cliff", "stairs without risers"],
)
def test_the_elevation_rule(boxes, ground, ceiling):
    targets = make_targets(observation(*boxes), CORNER)
    assert column(targets, "ground", 1.06) == pytest.approx(ground, abs=1e-5)
    assert column(targets, "ceiling", 1.06) == pytest.approx(ceiling or CORNER[2] + 4, abs=1e-5)


def test_targets_follow_the_odometrys_drift():
    drift = np.array([0.1, -0.05, 0.2])
    coarse, fine = make_targets(observation(FLOOR, surface=[(0.3, 0.2, 0)], drift=drift), CORNER)
    for targets, corner, voxel in ((coarse, CORNER, 0.125), (fine, CORNER + 1, 0.0625)):
        (index,) = np.argwhere(targets["occupancy"])
        centroid = corner + (index + 0.5 + targets["centroid"][(slice(None), *index)]) * voxel
        np.testing.assert_allclose(centroid, drift + np.array([0.3, 0.2, 0]), atol=1e-5)
        np.testing.assert_allclose(corner[2] + targets["ground"] * voxel, 0.2, atol=1e-5)


def test_scores_of_a_map_that_paves_over_a_cliff():
    floor = np.mgrid[-2:0.35:0.03, -2:2:0.03, 0:1].reshape(3, -1).T
    truth = Truth(observation((-5, -5, -1, 0.35, 5, 0), surface=floor))
    scores = truth.score(lambda xy: np.full(len(xy), 0.01), floor)
    assert scores["false_floor"] == scores["scan_bad"] == pytest.approx(100 * 5 / 17)
    assert scores["scan_cm"] == pytest.approx((5 * 91 + 12 * 1) / 17, abs=1e-3)  # The drop counts to -0.9 m.
    assert (scores["false_hole"], scores["f1"]) == (0, 100)
    assert truth.score(lambda xy: np.full(len(xy), np.nan), np.empty((0, 3)))["false_hole"] == 100
