import numpy as np
import pytest
import torch

pytest.importorskip("mujoco.batch", reason="needs MuJoCo, from the locomotion extra")

from locomotion.cli import main
from locomotion.learning import checkpoint
from locomotion.learning.settings import load_training
from locomotion.navigation.navigator import load_navigator
from locomotion.navigation.skills import DECISION_STEPS, Orders, Skills
from neural_scene import InputError

TINY = "learning={robots: 10, rollout: 4, minibatches: 2}"


@pytest.fixture(scope="module")
def pilot(tmp_path_factory):
    """It always orders a jump to 1.5 m ahead."""
    path = tmp_path_factory.mktemp("pilot") / "pilot.safetensors"
    checkpoint.begin(load_training("navigate", [TINY, "learning.hidden=[16]"]), "cpu").save_policy(path)
    navigator = load_navigator(path)
    weight, bias = navigator.network.layers[-1]
    weight[:], bias[:] = 0, np.eye(len(bias))[[0, 4 + list(navigator.skills).index("jump")]].sum(axis=0)
    navigator.save(path)
    return path


def rehearser(pilot, *settings):
    return checkpoint.begin(load_training("rehearse", [TINY, f"pilot={pilot}", *settings]), "cpu")


def test_each_robot_begins_with_its_active_skill_as_it_was(pilot):
    learner = rehearser(pilot, "task.noise.order=0")
    environment, skills = learner.environment, Skills(load_navigator(pilot).skills, 10)
    goal, parts = environment.command, environment.observe()
    environment.active, environment.observe = np.arange(10)[::-1] % 5, lambda: parts
    skills.order(Orders(environment.active, goal.target, goal.heading, goal.seconds_left))
    with torch.no_grad():
        actions = learner.ppo.actor(learner._observe())
    np.testing.assert_allclose(actions, skills.act(parts, environment.state), atol=0.02)


def test_orders_are_renewed_and_the_destination_ends_the_episode(pilot):
    environment = rehearser(pilot).environment
    goal = environment.command
    goal.destination.steps_left[:2] = DECISION_STEPS
    goal.destination.target[0] = 0
    for _ in range(DECISION_STEPS):
        outcome = environment.step(np.zeros((10, 12)))
    assert np.flatnonzero(outcome.timed_out).tolist() == [0, 1]
    assert np.flatnonzero(outcome.succeeded).tolist() == [0]
    assert goal.seconds_left == pytest.approx(3.8)
    environment.observe()
    assert goal.seconds_left == pytest.approx(4) and np.abs(goal.offset - (1.5, 0)).max() < 1e-4


def test_a_robot_that_goes_back_has_its_old_order_skill_and_deadline(pilot):
    environment = rehearser(pilot).environment
    goal, moment = environment.command, [part[:1].copy() for part in environment.moment()]
    target, skill, seconds = goal.target[0].copy(), environment.active[0], goal.destination.seconds_left[0]
    Orders(np.zeros(10, int), np.zeros((10, 2)), np.zeros(10), np.ones(10)).give(goal)
    environment.active[:], goal.destination.strayed[:], goal.destination.steps_left[:] = 0, True, 1
    environment.rewind(np.arange(1), moment)
    assert (goal.target[0] == target).all() and environment.active[0] == skill != 0
    assert goal.destination.seconds_left[0] == seconds and goal.seconds_left[0] == pytest.approx(4)
    assert goal.destination.strayed.tolist() == [False] + [True] * 9


def test_only_the_ordered_skill_learns_and_a_navigator_goes_on_with_it(pilot, tmp_path):
    command = ["train", "-c", "rehearse", "-o", str(tmp_path), "--set", TINY, "--set", f"pilot={pilot}"]
    assert main([*command, "--set", "steps=40"]) == 0 and main([*command, "--set", "steps=80"]) == 0
    before, after = load_navigator(pilot), load_navigator(tmp_path)
    assert after.network.digest == before.network.digest
    changes = {
        name: np.linalg.norm(skill.layers[1][0] - before.skills[name].layers[1][0])
        for name, skill in after.skills.items()
    }
    assert changes.pop("jump") > 2 * max(changes.values())
    teacher = checkpoint.begin(load_training("navigate", [TINY, f"navigation.skills={tmp_path}"]), "cpu")
    teacher.save_policy(tmp_path / "teacher")
    assert load_navigator(tmp_path / "teacher").skills["jump"].digest == after.skills["jump"].digest
    with pytest.raises(InputError, match="is a rehearsal"):
        checkpoint.warm_start(tmp_path / checkpoint.FILE_NAME, load_training("jump", [TINY]), "cpu")


def test_a_student_pilots_as_the_teacher_that_it_holds(tmp_path):
    learner = rehearser("navigate")
    learner.iterate()
    learner.save_policy(tmp_path / "a")
    teacher = load_navigator(tmp_path / "a")
    assert teacher.weights_id is None and teacher.network.digest == load_navigator("navigate").network.digest


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("pilot=walk", "navigator"),
        ("task.senses.robot=a1", "steers the robot anymal_d"),
        ("learning.hidden=[16]", r"walk of .* learning.hidden = \[256, 128\]"),
    ],
)
def test_a_pilot_that_does_not_fit_is_refused(pilot, setting, message):
    with pytest.raises(InputError, match=message):
        rehearser(pilot, setting)
