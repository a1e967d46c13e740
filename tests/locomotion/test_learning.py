import dataclasses

import numpy as np
import pytest
import torch

pytest.importorskip("rsl_rl", reason="needs rsl_rl, from the locomotion extra")
pytest.importorskip("mujoco.batch", reason="needs MuJoCo, from the locomotion extra")

from locomotion import storage
from locomotion.cli import main
from locomotion.learning import checkpoint, comparison
from locomotion.learning.learner import Learner
from locomotion.learning.networks import Spectrum, TiedMLP
from locomotion.learning.retries import Retries
from locomotion.learning.settings import load_training
from locomotion.learning.soap import Soap
from locomotion.policy import Policy, load_policy
from locomotion.tasks import mirrors
from locomotion.tasks.observation import layout
from neural_scene import InputError

TINY = ["learning={robots: 16, rollout: 4, minibatches: 2, hidden: [16]}"]


@pytest.mark.parametrize("images", [1, 2, 4])
def test_the_tied_network_is_symmetric_and_equals_its_plain_form(images):
    task = load_training("crouch").task
    seen = mirrors.joined(*layout(task.senses).values())
    spectrum = Spectrum(seen, images)
    torch.manual_seed(0)
    network = TiedMLP(
        0, 0, orbits=spectrum.orbits, hidden=[32, 16], output=Spectrum(mirrors.JOINTS, images), gain=1
    )
    for bias in network.biases:
        bias.data.normal_()
    x = np.random.default_rng(0).normal(size=seen.size).astype(np.float32)
    inputs = np.ascontiguousarray(seen.images(x))
    actions = network(spectrum(inputs)).detach().numpy()
    np.testing.assert_allclose(Policy(network.untied(spectrum), task, 0)([inputs]), actions, atol=1e-4)
    agrees = np.abs(actions - mirrors.JOINTS.images(actions[0])).max(axis=1) < 1e-4
    assert agrees.tolist() == [image < images for image in range(4)]


def test_the_reward_rises():
    settings = ["task.senses.scan=null", "task.courses={flat: 1}", "task.curriculum.lenient_steps=0"]
    learner = Learner(
        load_training("erfi", [*settings, "learning={robots: 128, minibatches: 4, hidden: [64, 64]}"])
    )
    rewards = [learner.iterate()["reward/total"] for _ in range(25)]
    assert np.mean(rewards[-5:]) > np.mean(rewards[1:6]) + 0.3


def test_mujoco_trains_too():
    learner = Learner(load_training("walk", [*TINY, "simulator=mujoco"]))
    before = learner.policy().layers[0][0]
    assert np.isfinite(list(learner.iterate().values())).all()
    assert (learner.policy().layers[0][0] != before).any()


def test_robots_that_have_arrived_begin_anew_and_count_as_successes(monkeypatch):
    monkeypatch.setattr("locomotion.learning.learner._LINGERING", 0.001)
    for share in 0, 1:
        learner = Learner(load_training("walk", [*TINY, f"learning.cut_short={share}"]))
        goal = learner.environment.command
        goal.target[:], goal.heading[:] = 0, learner.environment.state.yaw
        assert learner.iterate().get("episodes/success", 0) == share
        assert (learner.levels.levels.max() > 0) == share


@pytest.mark.parametrize("simulator", ["stepper", "mujoco"])
def test_a_robot_that_goes_back_moves_as_it_did_before(simulator):
    settings = [f"simulator={simulator}", "task.erfi.variant=rao", "task.dynamics.payload=5"]
    settings.append("task.noise={velocity: 0, spin: 0, gravity: 0, angle: 0, speed: 0, scan: 0}")
    environment = Learner(load_training("walk", [*TINY, *settings])).environment
    actions = np.random.default_rng(0).normal(0, 0.5, (10, 16, 12))

    def moved(by):
        seen = []
        for action in by:
            seen += environment.observe()[:-2]  # In MuJoCo, rounding can move a point of the scan off a step.
            environment.step(action)
        return np.hstack(seen)

    moved(actions[:5])
    moment = [part[::2].copy() for part in environment.moment()]
    first = moved(actions[5:])
    environment.rewind(np.arange(0, 16, 2), moment)
    differences = np.abs(moved(actions[5:]) - first).max(axis=1)
    assert differences[::2].max() < 0.02 and differences[1::2].min() > 1


def test_a_fall_is_tried_again_from_before_it_and_then_a_new_episode_begins():
    environment = Learner(load_training("walk", TINY)).environment
    retries, clock = Retries(environment, 3, 12, np.random.default_rng(0)), environment.command.steps_left
    clock[:], resumed, target = 1000, [], environment.command.target[0].copy()
    retries.forget(np.arange(16))
    for step in range(100):
        clock -= 1
        fell = (np.arange(16) == 0) & (step == 29)
        ended = np.flatnonzero(fell | retries.are_over())
        assert not len(ended) or clock[0] <= 970
        retries.go_on(ended, fell)
        if len(ended):
            is_same = np.array_equal(environment.command.target[0], target)
            resumed.append(int(clock[0]) if is_same else None)
    assert len(resumed) == 4 and resumed[-1] is None and all(972 < left <= 984 for left in resumed[:-1])
    assert (clock[1:] == 900).all() and not retries.is_retrying.any()


def test_only_first_tries_move_the_curriculum():
    settings = ["learning={retries: 50, rewind: 0.2, rollout: 40}", "task.curriculum={first: 1, review: 0}"]
    learner = Learner(load_training("walk", [*TINY, *settings]))
    learner.environment._lowest[:] = 9
    assert learner.iterate()["episodes/fell_again"] == 1
    assert learner.levels.levels == pytest.approx(1 - learner.training.task.curriculum.down)


def test_the_saved_policy_is_a_running_mean_of_the_actor_which_outlasts_a_stage(tmp_path):
    learner, weights = Learner(load_training("walk", [*TINY, "learning.averaging=128"])), []
    for _ in range(3):
        learner.iterate()
        weights.append(learner.ppo.actor.mlp.untied(learner.seen)[0][0])
    assert np.abs(weights[2] - weights[0]).max() > 1e-4
    np.testing.assert_allclose(learner.policy().layers[0][0], np.average(weights, 0, (1, 1, 2)), atol=1e-6)
    checkpoint.save(learner, tmp_path / "a")
    assert (
        checkpoint.resume(tmp_path / "a", learner.training, "cpu").policy().digest == learner.policy().digest
    )


def test_a_checkpoint_holds_all_that_a_run_needs(tmp_path):
    training = load_training("walk", TINY)
    learner = Learner(training)
    learner.iterate()
    learner.levels.levels[:] = 0.4
    checkpoint.save(learner, tmp_path / "a")
    checkpoint.save(checkpoint.resume(tmp_path / "a", training, "cpu"), tmp_path / "b")
    (a, about_a), (b, about_b) = (storage.read(tmp_path / name, "checkpoint") for name in "ab")
    assert about_a == about_b and about_b["steps"] == 64 and about_b["levels"]["flat"] == pytest.approx(0.4)
    assert any(name.endswith("/square") for name in a)
    np.testing.assert_equal(a, b)
    wider = dataclasses.replace(training, learning=dataclasses.replace(training.learning, hidden=(32,)))
    with pytest.raises(InputError, match=r"learning.hidden = \[16\]"):
        checkpoint.resume(tmp_path / "a", wider, "cpu")
    for another_run in "seed=1", "task.erfi.variant=rfi":
        with pytest.raises(InputError, match="another folder"):
            checkpoint.resume(tmp_path / "a", load_training("walk", [*TINY, another_run]), "cpu")


def test_a_skill_that_reads_the_ceiling_starts_as_the_walker(tmp_path):
    walker = Learner(load_training("walk", TINY))
    walker.iterate()
    checkpoint.save(walker, tmp_path / "walk")
    skill = checkpoint.warm_start(tmp_path / "walk", load_training("crouch", TINY), "cpu")
    *seen, ceiling = skill.environment.observe()
    np.testing.assert_allclose(skill.policy()([*seen, ceiling + 1]), walker.policy()(seen), atol=1e-5)
    assert skill.steps == 0 and skill.policy().steps == 64


@pytest.mark.parametrize("config", ["walk", "crouch"])
def test_a_run_can_begin_as_a_shipped_policy(config):
    walker = load_policy("walk")
    learner = checkpoint.adopt(walker, "walk", load_training(config, ["learning.robots=16"]), "cpu")
    parts = learner.environment.observe()
    seen = parts[: len(layout(walker.task.senses))]
    np.testing.assert_allclose(learner.policy()(parts), walker(seen), atol=0.02)
    assert learner.policy().steps == walker.steps


def test_a_policy_that_does_not_fit_the_networks_is_refused():
    lopsided = Learner(load_training("walk", [*TINY, "learning.symmetric=false"])).policy()
    with pytest.raises(InputError, match="not symmetric"):
        checkpoint.adopt(lopsided, "a", load_training("walk", TINY), "cpu")
    with pytest.raises(InputError, match=r"learning.hidden = \[16\]"):
        checkpoint.adopt(lopsided, "a", load_training("walk"), "cpu")


def test_soap_solves_what_correlated_inputs_hide_from_adam():
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(200, 1, generator=generator) + 0.03 * torch.randn(200, 8, generator=generator)
    answer, errors = torch.randn(1, 8, 3, generator=generator), []
    for kind in Soap, torch.optim.Adam:
        weight = torch.nn.Parameter(torch.zeros(1, 8, 3))
        optimiser = kind([weight], lr=0.03)
        for _ in range(150):
            optimiser.zero_grad()
            (x @ (weight - answer)).square().mean().backward()
            optimiser.step()
        errors.append((weight - answer).norm().item())
    assert errors[0] < errors[1] / 3


def test_train_stops_by_the_clock_and_resumes(tmp_path, capsys):
    command = ["train", "-c", "walk", "-o", str(tmp_path), "--set", TINY[0], "--set", "steps=192"]
    assert main([*command, "--minutes", "0"]) == 0 and "64 of 192" in capsys.readouterr().out
    assert main(["train", "-c", str(tmp_path / "config.yaml"), "-o", str(tmp_path)]) == 0
    assert load_policy(tmp_path).steps == 192 and list(tmp_path.glob("events.out.tfevents.*"))


def test_train_erfi_trains_what_is_missing_on_equal_budgets(tmp_path, capsys, monkeypatch):
    trained = []

    def train(training, folder, minutes):
        trained.append(training)
        folder.mkdir(exist_ok=True)
        cut_short = len(trained) == 2
        Policy([], training.task, training.steps - cut_short).save(folder / "policy.safetensors")

    monkeypatch.setattr(comparison, "train", train)
    command = ["train-erfi", "-o", str(tmp_path), "--seeds", "2", "--set", "task.erfi.limit=30"]
    assert main([*command, "--minutes", "0"]) == 0 and "0 of 12" in capsys.readouterr().out
    assert main(command) == 0 and "11 of 12" in capsys.readouterr().out
    assert [training.seed for training in trained] == [0] * 6 + [1] * 6
    assert len({repr(training.task) for training in trained}) == 6
    assert len({(training.steps, training.learning) for training in trained}) == 1
    assert main(command) == 0 and "12 of 12" in capsys.readouterr().out and trained[12:] == trained[1:2]
