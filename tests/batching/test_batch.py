import contextlib
import dataclasses
import pickle
import threading
import tracemalloc
from unittest import mock

import numpy as np
import pytest
import torch

from eval.batch import stacked
from neural_scene import InputError, ScanPattern, SceneBatch, SceneModel, Settings
from neural_scene.batching import host
from neural_scene.batching.robots import STATE_BYTES
from tests.batching.walks import eventful_walks, walks

PATHS = {"threads": Settings(), "tensors": Settings(backend="torch")}
WIDE = ScanPattern(points=np.mgrid[-2.4:2.4:0.13, -2.4:2.4:0.13].reshape(2, -1).T, missed=7)


@pytest.fixture(scope="module", params=PATHS)
def any_batch(request):
    return SceneBatch(3, PATHS[request.param])


@pytest.fixture
def batch(any_batch):
    any_batch.reset()
    return any_batch


@pytest.fixture(scope="module")
def expected(warm_models):
    """`SceneModel`'s scenes, by step and robot."""
    model, scenes = warm_models[0], []
    for walk in zip(*walks(), strict=True):
        model.reset()
        scenes.append([model.update(*frame) for frame in walk])
    return list(zip(*scenes, strict=True))


def test_each_robot_gets_the_same_scene_as_from_its_own_model(batch, expected):
    errors = []
    for frames, scenes in zip(walks(), expected, strict=True):
        batch.update(*stacked(frames))
        wanted = np.array([scene.height_scan(preset="isaac_lab") for scene in scenes])
        errors.append(batch.height_scan(preset="isaac_lab").numpy() - wanted)
    assert (np.abs(errors) < 0.02).mean((0, 2)).min() >= 0.98
    assert np.linalg.norm(expected[-1][0].health.drift) > 0.05 < np.linalg.norm(expected[-1][2].health.drift)
    for robot, other in enumerate(expected[-1]):
        scene, latent = batch.scene(robot), batch.latent[robot]
        np.testing.assert_allclose(scene.health.drift, other.health.drift, atol=0.003)
        assert scene.health.observed_share == pytest.approx(other.health.observed_share, abs=0.02)
        assert np.corrcoef(latent.ravel(), other.latent.ravel())[0, 1] > 0.97
        np.testing.assert_allclose(latent, scene.latent, atol=0.1)


def test_scans_are_those_of_the_scenes_at_any_pose(batch):
    for frames in walks()[-2:]:
        batch.update(*stacked(frames))
    newer = stacked(walks()[3])[1]
    for robot, scene in enumerate(map(batch.scene, range(3))):
        for preset in ("legged_gym", "mjlab", "extreme_parkour", WIDE):
            for poses, misses in ((None, "drop"), (newer, "drop"), (newer, "simulator")):
                found = batch.height_scan(poses, preset, misses=misses)
                wanted = scene.height_scan(None if poses is None else poses[robot], preset, misses=misses)
                assert found.dtype == torch.float32
                assert np.isclose(found[robot], wanted, atol=1e-3).mean() > 0.995


def test_latents_are_those_of_the_scenes_at_any_pose(batch):
    for frames in walks()[-2:]:
        batch.update(*stacked(frames))
    poses = (
        stacked(frames)[1]
        @ torch.tensor([[0, -1, 0, 0.1], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]]).double()
    )
    poses[2] = torch.nan
    found = batch.latent_at(poses)
    for robot in range(2):
        wanted = dataclasses.replace(batch.scene(robot), pose=poses[robot].numpy()).latent
        np.testing.assert_allclose(found[robot], wanted, atol=0.1)
        assert (found[robot] - batch.latent[robot]).abs().max() > 0.5
    assert torch.equal(found[2], batch.latent[2])


def test_a_bad_pose_an_empty_cloud_and_a_reset_touch_no_other_robot(batch):
    def scans_after(spoil):
        batch.reset()
        for step, frames in enumerate(walks()[:3]):
            points, poses, origins = stacked(frames)
            with spoil(step, points, poses):
                batch.update(points, poses, origins)
        return batch.height_scan()

    def spoil(step, points, poses):
        points[1] = torch.nan
        if step == 1:
            batch.reset([1])
        if step:
            poses[0] = torch.nan if step == 1 else poses[0].T.clone()
            return pytest.warns(RuntimeWarning, match="poses")
        return contextlib.nullcontext()

    calm, troubled = scans_after(lambda *_: contextlib.nullcontext()), scans_after(spoil)
    torch.testing.assert_close(troubled[2], calm[2], rtol=0, atol=1e-4)
    assert troubled.isfinite().all() and batch.latent.isfinite().all()
    assert [batch.scene(robot).health.updates_since_points for robot in range(3)] == [2, 2, 0]
    np.testing.assert_array_equal(batch.scene(0).pose, walks()[0][0].pose)


def test_a_robot_that_was_reset_starts_afresh(batch):
    batch.update(*stacked(walks()[0]))
    first = batch.height_scan()
    batch.update(*stacked(walks()[1]))
    batch.reset(torch.tensor([True, False, False]))
    assert (batch.height_scan()[0] == 5).all() and not batch.latent[0].any() and batch.latent[1].any()
    with pytest.raises(InputError, match="robot 0 has no map"):
        batch.scene(0)
    batch.update(*stacked(walks()[0]))
    torch.testing.assert_close(batch.height_scan()[0], first[0], rtol=0, atol=1e-4)


def test_wrong_input_is_refused_and_changes_nothing(batch):
    points, poses, origins = stacked(walks()[0])
    batch.update(points, poses, origins)
    before = batch.height_scan()
    for call in (
        lambda: batch.update(points[:2], poses),
        lambda: batch.update(points[0], poses),
        lambda: batch.update(points.mT, poses),
        lambda: batch.update(points.nan_to_num().long(), poses),
        lambda: batch.update("points", poses),
        lambda: batch.update(points, poses[0]),
        lambda: batch.update(points, poses, origins[:, :7]),
        lambda: batch.update(points, poses, [np.nan, 0, 0]),
        lambda: batch.update(points, poses, feet=torch.zeros(4, 3)),
        lambda: batch.reset([0, 3]),
        lambda: batch.reset([0.0]),
        lambda: batch.reset([True, False]),
        lambda: batch.scene([0, 1]),
        lambda: batch.height_scan(poses[:2]),
        lambda: batch.height_scan(preset="other"),
        lambda: batch.height_scan(misses="other"),
    ):
        with pytest.raises(InputError):
            call()
    batch.reset([])
    assert torch.equal(batch.height_scan(), before)


def test_it_takes_loose_input_and_serves_autograd(batch):
    floor = np.random.default_rng(0).uniform((-1, -1, -0.501, 0), (1, 1, -0.499, 1), (3, 3000, 4))
    poses = torch.eye(4).expand(3, 4, 4)
    with torch.inference_mode():
        batch.update(torch.empty(3, 0, 3), poses, torch.empty(0, 3))
    batch.update(floor[:, ::-1], poses.numpy(), (0.1, 0, 0), feet=[[[0.3, 0.2, -0.5], [np.nan] * 3]] * 3)
    batch.update(torch.tensor(floor).half().requires_grad_(), poses)
    scan, weight = batch.height_scan(preset="isaac_lab"), torch.ones(1, requires_grad=True)
    assert scan.abs().median() < 0.01
    ((scan * weight).sum() + (batch.latent * weight).sum()).backward()
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(batch)


def test_an_interrupted_update_is_never_read(batch):
    with (
        mock.patch("neural_scene.batching.host.nest", side_effect=KeyboardInterrupt),
        mock.patch("neural_scene.batching.device.robots.nest", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        batch.update(*stacked(walks()[0]))
    assert (batch.height_scan() == 5).all()


@pytest.mark.parametrize("count", [0, 1.5, True, "3", 10**9])
@pytest.mark.parametrize("path", PATHS)
def test_a_count_that_cannot_be_is_refused(count, path):
    with pytest.raises(InputError, match="use at most" if count == 10**9 else "count"):
        SceneBatch(count, PATHS[path])


def test_a_robot_stays_within_its_memory_and_keeps_what_is_nearest():
    rng, settings = np.random.default_rng(0), Settings(align=False)
    fog = rng.uniform((-4, -4, 0.5), (4, 4, 2.2), (200_000, 3))
    points = np.concatenate([fog[np.abs(fog[:, :2]).max(1) > 1.2], rng.uniform(-1, 1, (9000, 3)) * (1, 1, 0)])
    points, batch = points[None] - (0, 0, 0.5), SceneBatch(1, settings)
    batch.update(points[:, :9], np.eye(4)[None])  # compiles
    batch.reset()
    tracemalloc.start()
    for cloud in (points, points[:, :0]):
        batch.update(cloud, np.eye(4)[None])
    taken = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 0.8 * STATE_BYTES < taken < STATE_BYTES - batch._elevations.nbytes
    assert batch.scene(0).observed_at(rng.uniform(-0.8, 0.8, (200, 2))).mean() > 0.9
    assert not batch._robots._benches[0].evidence.cells.view(np.uint8).any()


def test_a_robot_leaves_nothing_behind_for_the_next():
    steps = eventful_walks()
    batch = SceneBatch(len(steps[0]))
    for frames in steps:
        batch.update(*stacked(frames))
        assert not any(bench.evidence.cells.view(np.uint8).any() for bench in batch._robots._benches)


def test_every_core_takes_a_robot_at_once():
    with mock.patch("neural_scene.batch.cores", return_value=3):
        batch = SceneBatch(3)
    together, frame_of = threading.Barrier(3, timeout=60), host._frame_of
    with mock.patch.object(host, "_frame_of", lambda *given: (together.wait(), frame_of(*given))[1]):
        batch.update(*stacked(walks()[0]))
    assert not together.broken


def test_caution_and_body_boxes_apply(any_batch, model):
    settings = Settings(
        caution=0.9, body_boxes=[(0.3, -1, -1, 0.9, 0, 1)], backend=any_batch.settings.backend
    )
    batch, frame = SceneBatch(1, settings), walks()[-1][1]
    batch.update(*stacked([frame]))
    wanted, plain = (each.update(*frame).height_scan(preset=WIDE) for each in (SceneModel(settings), model))
    found = batch.height_scan(preset=WIDE)[0].numpy()
    assert (np.abs(found - wanted) < 0.02).mean() > max(0.95, (np.abs(found - plain) < 0.02).mean())
