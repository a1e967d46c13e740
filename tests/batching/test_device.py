"""The GPU's code against its originals, on the CPU and on a GPU if there is one."""

import dataclasses

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

from eval.batch import stacked
from neural_scene import InputError, SceneBatch, SceneModel, Settings
from neural_scene.batching.device import legacy
from neural_scene.batching.device.mapping import evidence
from neural_scene.batching.device.robots import DeviceRobots, Group
from neural_scene.batching.frames import checked_frames
from neural_scene.batching.robots import STATE_BYTES
from neural_scene.grids import features
from neural_scene.grids.lattice import WINDOW_WIDTH
from neural_scene.inference import legacy as single_legacy
from neural_scene.networks.architecture import FORMAT_1
from neural_scene.networks.checkpoint import save_checkpoint
from neural_scene.registration.registrar import RegisteredMapper
from tests.batching.walks import BOXES, eventful_walks, frame_of, walker, walks
from tests.inference.cases import SMALL, random_networks

TENSORS = Settings(backend="torch")
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def assert_twins_agree(steps, device, settings=TENSORS, *, with_origins=True, every=1):
    """Returns the mappers of single robots, and whether each was tracking at each step."""
    count, tracking = len(steps[0]), []
    group = Group(count, random_networks(), settings, torch.device(device))
    mappers = [RegisteredMapper(settings.body_boxes, align=settings.align) for _ in range(count)]
    for step, frames in enumerate(steps, 1):
        points, poses, origins = stacked(frames)
        feet = np.array([[0.3, 0.2, -0.45], [-0.3, 0.2 * (-1) ** step, -0.44]])[: step % 3]
        given = points, poses, origins if with_origins else None, np.tile(feet, (count, 1, 1))
        group.measure(checked_frames(*given, poses.to(device)))
        for mapper, frame in zip(mappers, frames, strict=True):
            mapper.update(frame.points, frame.pose, frame.origins if with_origins else None, None, feet)
        tracking.append([mapper.tracker.is_tracking for mapper in mappers])
        assert group.trackers.is_tracking.tolist() == tracking[-1], step
        drifts = [mapper.tracker.drift for mapper in mappers]
        np.testing.assert_allclose(group.trackers.drift.cpu(), drifts, rtol=0, atol=1e-4, err_msg=str(step))
        if step % every == 0:
            _assert_inputs_agree(group, mappers, step)
    return mappers, np.array(tracking)


def _assert_inputs_agree(group, mappers, step):
    found, wanted = group.mappers.features(), features.empty_features()
    for robot, mapper in enumerate(mappers):
        mapper.fill_features(*wanted)
        for grid, other in zip(found, map(torch.from_numpy, wanted), strict=True):
            off, used = ((grid[robot].cpu() - other).abs() > 0.05).sum((0, 1, 2)), (other != 0).sum((0, 1, 2))
            share = torch.full(off.shape, 0.02)
            share[features.GUESS_OFFSET] = (
                0.05  # Each column's guess is spread to all that are nearest to it.
            )
            assert (off <= 3 + share * used).all(), (step, robot, off.tolist(), used.tolist())


@pytest.fixture
def whole_window(monkeypatch):
    monkeypatch.setattr(evidence, "KEPT_WIDTH", WINDOW_WIDTH)


@pytest.mark.parametrize("device", DEVICES)
def test_the_twins_register_and_measure_as_their_originals(whole_window, device):
    mappers, tracking = assert_twins_agree(eventful_walks(), device, every=3)
    assert mappers[3]._pitch_errors._angles.any() and np.linalg.norm(mappers[1].tracker.drift) > 0.1
    assert mappers[2].restarts - mappers[0].restarts == 2 and not tracking[:, 2].all()


@pytest.mark.parametrize("device", DEVICES)
def test_the_twins_forget_as_their_originals(whole_window, device):
    robot, steps = walker("chin LiDAR", BOXES), []
    for step in range(64):  # 13 m to and fro, with stray points
        robot.x = 0.51 * abs(step % 4 - 2) * (step < 26)
        steps.append([frame := frame_of(robot)])
        frame.points[:30] = robot.rng.uniform(-1.5, 1.5, (30, 3))
    settings = Settings(align=False, body_boxes=[(0, -0.2, -1, 0.5, 0.2, 0)])
    assert_twins_agree(steps, device, settings, with_origins=False, every=32)


@pytest.mark.parametrize("rule", ["keep_measured", "open_silent_ground"])
def test_the_rules_of_format_1_are_the_same(rule):
    rng = np.random.default_rng(0)
    predictions, inputs = (rng.normal(size=(32, 32, 32, size)).astype("f4") for size in (16, 20))
    inputs[..., features.MEASURED] = (rng.random((32, 32, 1)) < 0.8) & (np.arange(32) % 5 == 3)
    inputs[..., features.SILENCE] = inputs[..., features.SILENCE].clip(0, 1)
    inputs[..., features.CLEAR_WEIGHT] += 1.5
    inputs[..., features.CENTROID : features.CENTROID + 2] *= 0.2
    found, wanted = torch.tensor(predictions)[None], predictions.copy()
    getattr(legacy, rule)(found, torch.from_numpy(inputs)[None])
    getattr(single_legacy, rule)(wanted, inputs)
    assert (wanted != predictions)[..., 4:8].sum() > 20
    np.testing.assert_allclose(found[0], wanted, atol=1e-5)


@pytest.mark.parametrize("backend", ["float32", "torch"])
@pytest.mark.parametrize(("sizes", "refiner"), [({}, True), (FORMAT_1, False)], ids=["format 2", "format 1"])
def test_any_checkpoint_serves(tmp_path, backend, sizes, refiner):
    save_checkpoint(
        random_networks(dataclasses.replace(SMALL, **sizes), refiner=refiner), tmp_path / "weights"
    )
    batch = SceneBatch(1, Settings(backend=backend), tmp_path / "weights")
    model = SceneModel(Settings(backend="float32"), checkpoint=tmp_path / "weights")
    for frames in walks()[:2]:
        batch.update(*stacked(frames[2:]))
        wanted = model.update(*frames[2]).height_scan(preset="isaac_lab")
    assert np.mean(np.abs(batch.height_scan(preset="isaac_lab")[0].numpy() - wanted) < 0.02) > 0.95
    with pytest.raises(InputError, match="no latent network"):
        _ = batch.latent


class _NothingLeavesTheDevice(TorchFunctionMode):
    """On the CPU these slips work, and on a GPU they fail or copy."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        if name in ("cpu", "numpy", "tolist", "__array__"):
            assert args[0].dtype == torch.bool and args[0].ndim == 1, name
        if name not in ("new_tensor", "tensor", "as_tensor", "__setitem__"):
            assert not any(isinstance(each, np.ndarray) for each in args), name
        if name in ("matmul", "bmm", "cdist"):
            assert args[0].dtype == torch.float64, "TF32 would round the geometry"
        return function(*args, **(kwargs or {}))


def test_the_whole_update_stays_on_its_device():
    batch, steps = SceneBatch(5, TENSORS), [stacked(frames) for frames in eventful_walks()[9:11]]
    with torch.device("meta"), _NothingLeavesTheDevice():  # A tensor made without a device is of no use.
        for frames in steps:
            batch.update(*frames, feet=frames[0][:, :2])
        batch.reset(1)
        scans, latents = batch.height_scan(frames[1]), batch.latent
    assert scans.isfinite().all() and latents.isfinite().all()


@pytest.mark.parametrize("device", DEVICES)
def test_groups_do_not_show_and_a_robot_takes_at_most_8_mb(monkeypatch, device):
    whole = SceneBatch(3, TENSORS)
    for name in ("_SMALLEST_GROUP", "_LARGEST_GROUP"):
        monkeypatch.setattr(f"neural_scene.batch.{name}", 2)
    split = SceneBatch(3, TENSORS, device=device)
    for batch in (whole, split):
        batch.update(*stacked(walks()[0]))
        batch.reset([2, 0])
        batch.update(*stacked(walks()[1]))
    assert split.height_scan().device.type == split.latent.device.type == device
    assert (split.height_scan().cpu() - whole.height_scan()).abs().quantile(0.98) < 0.02
    np.testing.assert_array_equal(split.scene(2).pose, walks()[1][2].pose)
    last = split._robots._groups[1]
    stored = sum(tensor.nbytes for store in (last._robot, last._place) for tensor, _ in store._starts)
    assert 0.9 * STATE_BYTES < stored + split._elevations[0].nbytes < STATE_BYTES


@pytest.mark.parametrize("device", DEVICES)
def test_float16_gives_the_scans_of_float32(device):
    exact, half = SceneBatch(3, TENSORS), SceneBatch(3, device=device)
    if device == "cpu":  # Only a GPU takes this path by itself.
        half._robots = DeviceRobots(3, half._weights, half.settings, half.device, 3, torch.float16)
    assert half._robots._groups[0]._networks.coarse.stem.weight.dtype == torch.float16
    for batch in (exact, half):
        for frames in walks()[:2]:
            batch.update(*stacked(frames))
    found, wanted = (batch.height_scan(preset="isaac_lab").cpu() for batch in (half, exact))
    assert (found - wanted).abs().quantile(0.98) < 0.005
    assert half.latent.isfinite().all()
