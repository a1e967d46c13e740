import copy
import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
import torch

pytest.importorskip("mujoco.batch", reason="needs MuJoCo, from the locomotion extra")

from locomotion.cli import main
from locomotion.evaluation.piloted import Piloted
from locomotion.evaluation.runs import stage
from locomotion.learning import checkpoint, lessons
from locomotion.learning.hybrid import Hybrid
from locomotion.learning.lessons import Lessons
from locomotion.learning.settings import load_training
from locomotion.navigation import navigator
from locomotion.navigation.geometry import GEOMETRY
from locomotion.navigation.navigator import load_navigator
from locomotion.navigation.reader import read
from locomotion.navigation.scripted import Scripted
from locomotion.navigation.skills import load_skills
from locomotion.pipeline import Pipeline
from locomotion.tasks import mirrors
from locomotion.tasks.sight import TrueSight
from neural_scene import InputError

TINY = "learning={robots: 2, rollout: 2, minibatches: 1, epochs: 2, hidden: [16]}"


def test_the_hybrid_distribution_is_a_gaussian_times_a_categorical():
    hybrid = Hybrid(2, skills=2, init_std=1, skill_entropy=3)
    hybrid.update(torch.tensor([[0.5, 0, np.log(3)]]).expand(4000, -1))
    torch.manual_seed(0)
    assert hybrid.sample().mean(dim=0).tolist() == pytest.approx([0.5, 0.75], abs=0.05)
    likelihood = hybrid.log_prob(torch.tensor([[0.5, 0]]).expand(4000, -1)).exp()[0].item()
    assert likelihood == pytest.approx(0.25 / np.sqrt(2 * np.pi))
    assert hybrid.entropy[0].item() == pytest.approx(1.4189 + 3 * 0.5623, abs=1e-3)
    even = (*hybrid.params[:2], torch.zeros(4000, 2))
    assert hybrid.kl_divergence(even, hybrid.params)[0].item() == pytest.approx(np.log(4 / 3) / 2, abs=1e-5)


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teacher")
    command = ["train", "-c", "navigate", "-o", str(folder), "--set", TINY]
    assert main([*command, "--set", "steps=4"]) == 0 and main([*command, "--set", "steps=8"]) == 0
    return folder


def test_a_teacher_trains_resumes_and_drives_with_the_skills_in_its_file(teacher):
    pilot = load_navigator(teacher)
    assert pilot.steps == 8 and pilot.weights_id is None
    assert {name: skill.digest for name, skill in pilot.skills.items()} == {
        name: skill.digest for name, skill in load_skills().items()
    }
    weight, bias = pilot.network.layers[-1]
    weight[:], bias[:] = 0, np.eye(len(bias))[0] + np.eye(len(bias))[4]  # Walk to 1.5 m ahead.
    environment = stage(pilot, ["flat"], 0, TrueSight(), np.random.default_rng(0))
    environment.reset(np.arange(1), headings=np.array([np.pi / 2]))
    piloted = Piloted(pilot, environment, TrueSight())
    for _ in range(70):
        environment.step(piloted(environment.observe()))
    x, y, _ = environment.state.position[0]
    assert y > 0.4 > abs(x)
    with pytest.raises(InputError, match="distil it first"):
        Pipeline(navigator=teacher)


def test_a_run_does_not_lose_its_skills_when_a_stage_names_none(tmp_path, capsys):
    command = ["train", "-c", "navigate", "-o", str(tmp_path), "--set", TINY, "--minutes", "0"]
    assert main([*command, "--set", "navigation.skills={jump: walk}"]) == 0
    assert main(command) == 1 and f"navigation.skills={tmp_path}" in capsys.readouterr().err
    assert main([*command, "--set", f"navigation.skills={tmp_path}"]) == 0
    assert load_navigator(tmp_path).skills["jump"].digest == load_skills()["walk"].digest


def test_a_teachers_figures_say_that_it_saw_the_truth(teacher, capsys):
    assert main(["evaluate", str(teacher), "--perception", "blind", "--runs", "1", "--course", "flat"]) == 0
    assert "true geometry" in capsys.readouterr().out


def test_the_shipped_student_can_teach_another(tmp_path):
    settings = ["learning={robots: 2, rollout: 2, minibatches: 1}", "navigation.teacher=navigate"]
    student = checkpoint.begin(load_training("navigate_latent", settings), "cpu")
    student.keep_in(tmp_path)
    student.save_policy(tmp_path / "begun.safetensors")
    np.testing.assert_equal(
        load_navigator(tmp_path / "begun.safetensors").reader, load_navigator("navigate").reader
    )
    student.iterate()
    for own, given in zip(student.policy().layers, load_navigator("navigate").network.layers, strict=True):
        np.testing.assert_allclose(own[0], given[0], atol=1e-3)


def test_a_teacher_begins_by_imitating_the_coach_and_then_explores_with_its_own_noise(tmp_path):
    learner = checkpoint.begin(load_training("navigate_coached", [TINY, "navigation.replays=5000"]), "cpu")
    first, *_, last = (learner.iterate()["loss/imitation"] for _ in range(10))
    assert last < first / 2
    checkpoint.save(learner, tmp_path / "a")
    training = load_training("navigate", [TINY, "learning.first_std=0.03"])
    assert checkpoint.resume(tmp_path / "a", training, "cpu").iterate()["learning/std"] == pytest.approx(
        0.03, 0.1
    )


def test_lessons_outlast_their_run_and_a_new_teacher_answers_them_again(tmp_path):
    first, second = (Lessons(dict.fromkeys(lessons.PARTS, 1), 10, np.random.default_rng(0)) for _ in range(2))
    numbers = np.arange(20.0)[:, None]
    first.keep_in(tmp_path / "a.npy", anew=False)
    first.add(numbers * np.nan, numbers, numbers)
    first.add(numbers[:6], -numbers[:6], 2 * numbers[:6])
    second.keep_in(tmp_path / "a.npy", anew=False)
    seen, taught, _ = second.draw(200)
    assert set(seen.ravel().tolist()) == set(range(6)) and torch.equal(taught, -seen)
    second.add(numbers[6:], -numbers[6:], 2 * numbers[6:])
    second.ask_again(lambda parts: parts[0] + 1)
    seen, taught, _ = second.draw(200)
    assert len(seen.unique()) == 10 and 19 in seen and torch.equal(taught, 2 * seen + 1)


@pytest.mark.parametrize("write", [lambda path: path.touch(), lambda path: np.save(path, np.ones(3))])
def test_other_lessons_are_refused_unless_the_run_is_new(tmp_path, write):
    kept = Lessons(dict.fromkeys(lessons.PARTS, 1), 10, np.random.default_rng(0))
    write(path := tmp_path / "a.npy")
    with pytest.raises(InputError, match="delete it"):
        copy.copy(kept).keep_in(path, anew=False)
    kept.keep_in(path, anew=True)
    assert kept.count == 0


def test_a_view_from_a_turned_base_is_the_mirror_image_of_the_real_one():
    settings = [TINY, "navigation={teacher: null, views: 1}"]
    environment = checkpoint.begin(load_training("navigate_latent", settings), "cpu").environment
    real = np.hstack(environment.observe())
    turned = np.hstack(environment.observe_from(np.tile(np.diag([-1.0, -1, 1, 1]), (2, 1, 1))))
    expected = mirrors.joined(navigator.OWN, GEOMETRY).images(real)[:, 3]
    assert np.isclose(turned, expected, atol=1e-4).mean() > 0.995 > np.isclose(turned, real, atol=1e-4).mean()


def test_a_student_learns_from_the_latent_and_refuses_other_weights(teacher, tmp_path, model):
    settings = [TINY, f"navigation={{teacher: {teacher}, views: 2, replays: 5000}}", "learning.averaging=1"]
    with pytest.raises(InputError, match="brings its own skills"):
        load_training("navigate_latent", [*settings, "navigation.skills=navigate"])
    student = checkpoint.begin(load_training("navigate_latent", settings), "cpu")
    student.keep_in(tmp_path)
    first, second = (student.iterate() for _ in range(2))
    assert second["loss/imitation"] < first["loss/fresh"] / 2
    student.save_policy(tmp_path / "a")
    saved, seen = load_navigator(tmp_path / "a"), student._observation["seen"]
    for own, given in zip(saved.network.layers, load_navigator(teacher).network.layers, strict=True):
        np.testing.assert_allclose(own[0], given[0], atol=1e-3)
    outputs = saved.network([seen[:, : navigator.OWN.size].numpy(), read(saved.reader, seen.numpy())])
    np.testing.assert_allclose(outputs, student.ppo.actor.mlp(seen).detach(), atol=1e-3)
    dataclasses.replace(saved, reader={}).save(tmp_path / "b")
    with pytest.raises(InputError, match="train it again"):
        load_navigator(tmp_path / "b")
    pipeline = Pipeline(navigator=tmp_path / "a", model=model)
    floor = np.mgrid[-1:1:0.05, -1:1:0.05, -0.5:0:1].reshape(3, -1).T
    pipeline.see(floor, np.eye(4))
    assert np.isfinite(pipeline.act(np.eye(4), np.zeros(6), np.zeros(12), np.zeros(12), [3, 0, 0], 9)).all()
    with pytest.raises(InputError, match=f"{model.weights_id}, not of other"):
        Pipeline(navigator=tmp_path / "a", model=SimpleNamespace(weights_id="other", reset=None))
    environment = stage(Scripted(load_skills()), ["flat"], 0, TrueSight(), np.random.default_rng(0))
    with pytest.raises(InputError, match="--perception model"):
        Piloted(load_navigator(tmp_path / "a"), environment, TrueSight())
