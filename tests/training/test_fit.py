import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning.pytorch.accelerators import CUDAAccelerator, MPSAccelerator

from data_gen.generate import generate
from data_gen.settings import DatasetSettings
from eval.boxworld import patch
from neural_scene import InputError, SceneModel
from neural_scene.cli import main
from neural_scene.networks.checkpoint import SHIPPED, load_checkpoint, weights_id
from neural_scene.networks.unet import to_patches
from neural_scene.training.data import split
from neural_scene.training.optimiser import Muon
from tests.model.scenes import assert_finite, floor

LIGHTNING = str(Path(sys.executable).with_name("lightning"))
SMALL = ["--model.architecture.widths", "[8, 8, 8, 8]"]


def fit(config, *options):
    assert main(["fit", "-c", f"configs/{config}.yaml", *map(str, options)]) == 0


def logged(run, name):
    with (run / "metrics.csv").open() as file:
        return [float(row[name]) for row in csv.DictReader(file) if row.get(name)]


def maps_a_floor(checkpoint):
    """At first sight and at two depths, which weights that have learnt nothing cannot do."""
    model, errors = SceneModel(checkpoint=checkpoint), []
    for depth in (0.35, 0.7):
        model.reset()
        scene = model.update(np.mgrid[-1:1:0.03, -1:1:0.03, -depth:0].reshape(3, -1).T, np.eye(4))
        errors.append(np.abs(scene.heights_at(patch((-0.8, 0.8), (-0.5, 0.5))) + depth))
    return np.percentile(errors, 95) < 0.03


def assert_a_model_takes(checkpoint):
    """All that can be asked of weights after a few steps."""
    model = SceneModel(checkpoint=checkpoint)
    assert model.weights_id == weights_id(load_checkpoint(checkpoint)) != weights_id(load_checkpoint())
    assert_finite(model.update(floor(), np.eye(4)))


def test_training_lowers_the_loss_learns_a_floor_and_logs_validation(quick, tmp_path):
    held_out = ["--data.held_out_families", "[flat]", "--validation_trajectories", 1]
    fit("coarse", *quick, *SMALL, *held_out, "--trainer.max_steps", 120, "--model.learning_rate", 0.01)
    run = tmp_path / "runs" / "version_0"
    losses = logged(run, "train/loss")
    assert np.mean(losses[-25:]) < 0.75 * np.mean(losses[:25])
    assert maps_a_floor(run)
    for group in ("worlds", "families"):
        for metric in ("precision", "recall", "f1", "scan_cm", "false_floor"):
            assert len(logged(run, f"{group}/{metric}")) == 1
        assert (run / "pictures" / f"{group}_0000120.png").exists()
    assert list(run.glob("events.out.tfevents*"))


def test_the_refiner_goes_on_from_the_newest_coarse_run(quick, tmp_path):
    runs, shipped = tmp_path / "runs", weights_id(load_checkpoint())
    fit("coarse", *quick, *SMALL)
    fit("refiner", *quick, "--model.start_from", runs)
    coarse, both = (load_checkpoint(runs / f"version_{number}") for number in (0, 1))
    assert coarse.refiner is None
    assert both.refiner is not None
    assert both.architecture == coarse.architecture
    assert_a_model_takes(runs / "version_0" / "checkpoint")
    assert_a_model_takes(runs / "version_1" / "checkpoint")
    assert weights_id(load_checkpoint()) == shipped


def test_a_missing_dataset_is_generated_anywhere(quick, tmp_path, monkeypatch):
    monkeypatch.setattr("neural_scene.training.data.cores", lambda: 1)  # Workers take seconds to start.
    monkeypatch.chdir(tmp_path)
    fit(
        "refiner", *quick, "--data.folder", "new", "--data.starter.trajectories", 2, "--data.starter.steps", 3
    )
    assert (tmp_path / "new" / "dataset.json").exists()
    assert maps_a_floor(tmp_path / "runs" / "version_0")  # It started from the shipped weights.


def test_the_papers_design_sees_no_evidence_and_has_its_bottleneck(quick, tmp_path):
    fit("paper", *quick)
    coarse = load_checkpoint(tmp_path / "runs" / "version_0").coarse
    grid = torch.rand(1, 32, 32, 32, 24, generator=torch.Generator().manual_seed(0))
    other_evidence = grid.clone()
    other_evidence[..., 6:20] = 0
    assert torch.equal(coarse(grid)[0], coarse(other_evidence)[0])
    levels = coarse.unet.encode(coarse.stem(to_patches(grid)))
    assert levels[-1].shape == (1, 2, 2, 2, 64)
    assert torch.equal(coarse.unet.decode(levels), coarse.unet.decode(levels[-1:]))
    assert_a_model_takes(tmp_path / "runs" / "version_0")


def test_mixed_precision_with_a_loader_process(quick, tmp_path):
    fit(
        "refiner",
        *quick,
        *SMALL,
        "--model.start_from",
        "[]",
        "--trainer.precision",
        "bf16-mixed",
        "--data.workers",
        1,
    )
    assert np.isfinite(logged(tmp_path / "runs" / "version_0", "train/loss")).sum() == 2


def test_a_time_limit_ends_the_run_with_a_checkpoint(quick, tmp_path):
    fit("coarse", *quick, *SMALL, "--trainer.max_steps", -1, "--trainer.max_time", "00:00:00:02")
    assert_a_model_takes(tmp_path / "runs" / "version_0")


def test_a_killed_run_resumes(quick, tmp_path):
    run = tmp_path / "runs" / "version_0"
    options = [*quick, *SMALL, "--save_every", "3"]
    command = [LIGHTNING, "fit", "-c", "configs/coarse.yaml", *options, "--trainer.max_steps", "100000"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (run / "last.ckpt").exists():
            time.sleep(0.1)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    reached = torch.load(run / "last.ckpt", weights_only=True)["global_step"]
    fit("coarse", *options, "--resume", "--trainer.max_steps", reached + 2)
    assert logged(run, "step") == [reached, reached + 1]
    assert [path.name for path in run.parent.iterdir()] == ["version_0"]


def test_two_processes_train_one_run(quick, tmp_path):
    ddp = ["--trainer.accelerator", "cpu", "--trainer.devices", "2", "--trainer.strategy", "ddp"]
    options = [*quick, *SMALL, *ddp, "--model.start_from", "[]", "--validation_trajectories", "1"]
    result = subprocess.run(
        [LIGHTNING, "fit", "-c", "configs/refiner.yaml", *options],
        capture_output=True,
        text=True,
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1"},
    )
    assert result.returncode == 0, result.stderr
    assert "Starting with 2 processes" in result.stdout + result.stderr
    (run,) = (tmp_path / "runs").iterdir()
    assert_a_model_takes(run)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("modle: {stage: coarse}", "modle"),
        ("model: {learning_rat: 0.1}", "learning_rat"),
        ("model: {learning_rate: -1}", "learning_rate"),
        ("model: {stage: fine}", "stage"),
        ("model: {architecture: {widths: [8, 8, 8, 0]}}", "widths"),
        ("model: {start_from: nowhere}", "start_from"),
        ("data: {batch_size: 0}", "batch_size"),
        ("data: {batch_size: four}", "batch_size"),
        ("data: {held_out_families: [stars]}", "stars"),
        ("data: {corruptions: {legs_share: 2}}", "legs_share"),
        ("data: {starter: {step: 2}}", "step"),
        ("trainer: {max_step: 2}", "max_step"),
        ("trainer: {max_steps: 0}", "max_steps"),
        ("trainer: {max_time: soon}", "max_time"),
        ("trainer: {precision: 12}", "precision"),
        ("trainer: {accelerator: abacus}", "accelerator"),
        ("trainer: {max_time: '00:00:00:00'}", "max_time"),
        ("trainer: {max_time: {minuts: 3}}", "max_time"),
        ("trainer: {accumulate_grad_batches: 0}", "accumulate_grad_batches"),
        ("trainer: {gradient_clip_val: -1}", "gradient_clip_val"),
        ("trainer: {max_epochs: 3}", "max_epochs"),
        ("trainer: {val_check_interval: 50}", "validate_every"),
        ("trainer: {enable_checkpointing: false}", "enable_checkpointing"),
        ("trainer: {logger: false}", "logger"),
        ("seed_everything: -1", "seed_everything"),
        ("model: 3", "model must"),
        ("model: {stage: !!binary aGk=}", "stage"),
        ("data: {starter: {families: paper}}", "data.starter.families must be a list"),
        ("data: {held_out_families: [rough]}", "no rough walks"),
        ("data: {held_out_families: [stairs, boxes, flat]}", "generate more"),
        (f"output: '{SHIPPED}'", "shipped weights"),
    ],
)
def test_a_mistake_in_a_config_gets_one_line_and_leaves_no_run(quick, tmp_path, capsys, text, named):
    (tmp_path / "mine.yaml").write_text(text)
    assert main(["fit", "-c", "configs/coarse.yaml", *quick, "-c", str(tmp_path / "mine.yaml")]) == 1
    error = capsys.readouterr().err
    line = error[error.index("error: ") :].strip()
    assert named in line
    assert "\n" not in line
    assert len(line) < 300
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("name", ["gpu", "cuda", "mps"])
def test_an_absent_accelerator_is_named_with_the_remedy(quick, tmp_path, monkeypatch, capsys, name):
    for kind in (CUDAAccelerator, MPSAccelerator):
        monkeypatch.setattr(kind, "is_available", lambda: False)
    assert main(["fit", "-c", "configs/coarse.yaml", *quick, "--trainer.accelerator", name]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"error: trainer.accelerator is {name},") and "set it to cpu" in line
    assert not (tmp_path / "runs").exists()


def test_a_config_may_have_empty_sections_and_paths_from_home(quick, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    Path("mine.yaml").write_text("output: ~/läufe 🐕\nmodel:\n  # stage: x\ndata:\n  starter:\n", "utf-8")
    fit("coarse", *quick, *SMALL, "-c", "mine.yaml")
    fit("coarse", *quick, "--model.start_from", "~/läufe 🐕")
    assert load_checkpoint(tmp_path / "runs" / "version_0").architecture.widths == (8, 8, 8, 8)


def test_a_runs_own_config_repeats_it(quick, tmp_path):
    first, second = (tmp_path / "runs" / f"version_{number}" for number in (0, 1))
    fit("coarse", *quick, *SMALL)
    assert main(["fit", "-c", str(first / "config.yaml")]) == 0
    assert weights_id(load_checkpoint(first)) == weights_id(load_checkpoint(second))


def test_resume_takes_no_other_run_for_the_newest(quick, tmp_path, capsys):
    fit("coarse", *quick, *SMALL)
    assert main(["fit", "-c", "configs/refiner.yaml", *quick, "--resume"]) == 1
    assert "model.stage coarse, not refiner" in capsys.readouterr().err
    killed_early = tmp_path / "runs" / "version_1"
    killed_early.mkdir()
    shutil.copy(tmp_path / "runs" / "version_0" / "config.yaml", killed_early)
    assert main(["fit", "-c", "configs/coarse.yaml", *quick, "--resume"]) == 1
    assert "version_1 holds no saved run" in capsys.readouterr().err


def test_accumulated_gradients_validate_once_a_step(quick, tmp_path):
    validation = ["--validation_trajectories", 1, "--validate_every", 2]
    fit("coarse", *quick, *SMALL, *validation, "--trainer.accumulate_grad_batches", 2)
    assert len(logged(tmp_path / "runs" / "version_0", "worlds/f1")) == 1


def test_a_run_that_diverges_keeps_its_last_sound_weights(quick, tmp_path, monkeypatch, capsys):
    def ruin(self, weights, group):
        if (tmp_path / "runs" / "version_0" / "last.ckpt").exists():
            weights[0].data.fill_(torch.nan)

    monkeypatch.setattr(Muon, "_step_hidden", ruin)
    assert main(["fit", "-c", "configs/coarse.yaml", *quick, *SMALL, "--save_every", "1"]) == 1
    assert "diverged by step 2" in capsys.readouterr().err
    assert_a_model_takes(tmp_path / "runs" / "version_0")


def test_a_loader_process_names_a_damaged_shard_in_one_line(quick, dataset, tmp_path, capsys):
    for shard in shutil.copytree(dataset, tmp_path / "set").glob("*.h5"):
        shard.write_bytes(b"cut")
    options = ["--data.folder", str(tmp_path / "set"), "--data.workers", "1"]
    assert main(["fit", "-c", "configs/coarse.yaml", *quick, *SMALL, *options]) == 1
    assert capsys.readouterr().err.splitlines()[-1].startswith(f"error: shard {tmp_path}")


def test_a_rig_may_have_more_sensors_than_the_model_has_ids(quick, tmp_path):
    sensors = (f"- {{name: s{n}, kind: camera, position: [0.3, 0, 0], rpy: [0, 60, {n}]}}" for n in range(20))
    (tmp_path / "rig.yaml").write_text("\n".join(["sensors:", *sensors]))
    settings = DatasetSettings(trajectories=2, steps=3, families=["flat"], robots=[tmp_path / "rig.yaml"])
    generate(tmp_path / "set", settings, progress=False)
    options = ["--data.folder", tmp_path / "set", "--data.corruptions.enabled", "false"]
    fit("coarse", *quick, *SMALL, *options, "--validation_trajectories", 1)
    assert len(logged(tmp_path / "runs" / "version_0", "worlds/f1")) == 1


def test_validation_worlds_are_never_trained_on():
    families = ["stairs", "flat", "rough"] * 30
    training, validation = split(families, ["rough"])
    assert sorted([*training, *validation["worlds"], *validation["families"]]) == list(range(90))
    assert {families[index] for index in validation["families"]} == {"rough"}
    assert "rough" not in {families[index] for index in training}


def test_the_latent_stage_trains_only_the_autoencoder(quick, tmp_path):
    runs = tmp_path / "runs"
    fit("coarse", *quick, *SMALL)
    with pytest.raises(InputError, match=r"configs/latent\.yaml"):
        _ = SceneModel(checkpoint=runs / "version_0").update(np.empty((0, 3)), np.eye(4)).latent
    fit("latent", *quick, "--model.start_from", runs)
    fit("refiner", *quick, "--model.start_from", runs)
    coarse, with_latent, refined = (load_checkpoint(runs / f"version_{number}") for number in range(3))
    assert weights_id(with_latent.coarse) == weights_id(coarse.coarse)
    assert weights_id(refined.latent) == weights_id(with_latent.latent)
    scene = SceneModel(checkpoint=runs / "version_2").update(np.empty((0, 3)), np.eye(4))
    assert scene.latent.shape == (2, 2, 2, 64)
