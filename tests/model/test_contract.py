import dataclasses

import numpy as np
import pytest
import torch

from eval.boxworld import RIGS, Walker, patch
from neural_scene import InputError, SceneModel, Settings
from neural_scene.inference.fast import fast_path_works
from neural_scene.terrain.ground import Ground


def walked(model, shift=(0, 0, 0)):
    walker = Walker(model, RIGS["six cameras"], seed=0)
    walker.boxes.append((1, -0.3, 0, 1.5, 0.6, 0.3))
    walker.to_odometry[:3, 3] += shift
    walker.walk_to(0.4)
    return walker


def test_results_have_the_documented_shapes_and_are_read_only(model):
    scene = walked(model).scene
    elevation_map = scene.elevation_map(resolution=0.1)
    assert scene.points.dtype == np.float64
    assert (scene.coarse.voxel_size, scene.fine.voxel_size) == (0.125, 0.0625)
    assert scene.fine.centroids.shape == (*scene.fine.occupancy.shape, 3) == (32, 32, 32, 3)
    assert elevation_map.elevation.shape == (37, 37)
    np.testing.assert_allclose(elevation_map.origin + 1.8, scene.pose[:2, 3])
    assert scene.height_scan().shape == scene.height_scan_variance().shape == (187,)
    for result in (scene, scene.coarse, scene.fine, scene.health, elevation_map):
        arrays = [value for value in vars(result).values() if isinstance(value, np.ndarray)]
        assert arrays
        assert not any(array.flags.writeable for array in arrays)


def test_heights_are_finite_near_the_base_and_nan_outside(model):
    scene = walked(model).scene
    assert np.isfinite(scene.heights_at(patch((-1.8, 1.8), (-1.8, 1.8)) + scene.pose[:2, 3])).all()
    assert np.isnan(scene.heights_at(scene.pose[:2, 3] + [(2.2, 0), (np.nan, 0)])).all()


def test_a_scan_outside_the_map_reads_a_drop(model):
    scene = walked(model).scene
    far = scene.pose.copy()
    far[0, 3] += 10
    assert (scene.height_scan(far) == 5).all()


def test_a_scene_outlives_later_updates_and_its_inputs(model):
    walker = walked(model)
    scene, scan, occupancy = (
        walker.scene,
        walker.scene.height_scan().copy(),
        walker.scene.fine.occupancy.copy(),
    )
    walker.walk_to(0.8)
    np.testing.assert_array_equal(scene.height_scan(), scan)
    np.testing.assert_array_equal(scene.fine.occupancy, occupancy)


def test_the_same_input_gives_the_same_result_after_a_reset(model):
    np.testing.assert_array_equal(walked(model).scene.points, walked(model).scene.points)


def test_utm_coordinates_move_the_map_by_under_a_millimetre(model):
    xy = patch((-1, 1.6), (-1, 1))
    near = walked(model).heights(xy)
    np.testing.assert_allclose(walked(model, shift=(500_000, 5_400_000, 430)).heights(xy), near, atol=1e-3)


@pytest.mark.parametrize(
    "convert",
    [
        lambda points: torch.tensor(points, requires_grad=True),
        lambda points: torch.tensor(points).bfloat16(),
        lambda points: np.asfortranarray(points.astype(">f8")),
        lambda points: np.column_stack([points, points]),
        lambda points: np.concatenate([points, np.full((5, 3), np.nan), np.zeros((5, 3))]),
        np.ndarray.tolist,
    ],
)
def test_any_float_array_gives_the_same_map(model, convert):
    points = torch.tensor(walked(model).measure()[0]).bfloat16().double().numpy()
    model.reset()
    expected = model.update(points, np.eye(4)).points
    model.reset()
    np.testing.assert_array_equal(model.update(convert(points), np.eye(4)).points, expected)


def test_health_counts_updates_without_points(model):
    walker = walked(model)
    assert walker.scene.health.updates_since_points == 0
    assert walker.scene.health.observed_share > 0.5
    for _ in range(2):
        scene = walker.feed(np.full((9, 3), np.nan), None)
    assert scene.health.updates_since_points == 2


def test_a_higher_threshold_prunes_more_and_caution_only_lowers(model):
    usual = walked(model).scene
    careful = walked(SceneModel(Settings(occupancy_threshold=0.95, caution=0.9))).scene
    assert 0 < len(careful.points) < len(usual.points)
    lowered = usual.elevation_map().elevation - careful.elevation_map().elevation
    assert lowered.max() > 0.05
    assert np.mean(lowered < -0.02) < 0.002


@pytest.mark.skipif(not fast_path_works(), reason="this processor takes the plain path")
def test_float32_agrees_with_plain_torch_over_a_walk():
    fast, plain = (walked(SceneModel(Settings(backend=name))).scene for name in ("float32", "torch"))
    for grid in ("coarse", "fine"):
        np.testing.assert_allclose(getattr(fast, grid).occupancy, getattr(plain, grid).occupancy, atol=5e-4)
        np.testing.assert_allclose(getattr(fast, grid).centroids, getattr(plain, grid).centroids, atol=1e-4)


def test_int8_gives_the_map_of_float32_over_a_walk():
    rounded, exact = (walked(SceneModel(Settings(backend=name))).scene for name in ("int8", "float32"))
    apart = np.abs(rounded.elevation_map().elevation - exact.elevation_map().elevation)
    assert 0 < np.median(apart) < 0.001
    assert np.mean(apart > 0.02) < 0.01
    assert np.abs(rounded.fine.occupancy - exact.fine.occupancy).mean() < 0.001


def test_slopes_are_interpolated_and_steps_are_not():
    layers = np.zeros((4, 64, 64), np.float32)
    centres = (np.arange(64) + 0.5) / 16
    layers[0] = (0.5 * centres + 0.2 * (centres > 0.5))[:, None]
    x = np.array([0.2, 0.31, 0.49, 0.51])
    heights = Ground.nested((layers, np.zeros((32, 32, 32, 2, 2), np.uint8)), None, np.zeros(3)).sample(
        np.column_stack([x, x])
    )[0]
    np.testing.assert_allclose(heights, [0.1, 0.155, 0.5 * 7.5 / 16, 0.2 + 0.5 * 8.5 / 16], atol=1e-6)


@pytest.mark.parametrize(
    "change",
    [
        {"occupancy_threshold": 2},
        {"caution": -1},
        {"threads": 0},
        {"align": "no"},
        {"body_boxes": [(1, 0, 0, 0, 1, 1)]},
    ],
)
def test_an_impossible_setting_is_named(change):
    with pytest.raises(InputError, match=next(iter(change))):
        dataclasses.replace(Settings(), **change)
