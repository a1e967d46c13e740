import dataclasses

import numpy as np
import pytest

from locomotion.learning.settings import load_training
from locomotion.physics.stepper import Stepper
from locomotion.robots import load_robot
from locomotion.tasks import mirrors
from locomotion.tasks.commands import turned
from locomotion.tasks.environment import Environment
from locomotion.tasks.episodes import Fixed, Levels
from locomotion.tasks.footing import footing
from locomotion.tasks.observation import layout, scan_points
from locomotion.tasks.sight import FaultySight, TrueSight

QUIET = [f"task.noise.{name}=0" for name in ("velocity", "spin", "gravity", "angle", "speed")]


class Spy(Stepper):
    """Keeps what it is given, and lets a test change how the robots start."""

    change = staticmethod(lambda start: start)

    def reset(self, robots, start):
        super().reset(robots, self.change(start))

    def step(self, targets, disturbance, wrench):
        self.targets, self.disturbance = targets, disturbance
        return super().step(targets, disturbance, wrench)


def make(config="walk", *overrides, kinds=("flat",) * 16):
    task = load_training(config, overrides).task
    spy = Spy(load_robot(task.senses.robot), len(kinds))
    return Environment(task, spy, Fixed(list(kinds), 0.8), TrueSight(), np.random.default_rng(0)), spy


@pytest.mark.parametrize(
    ("config", "image"), [("walk", 1), ("walk", 2), ("crouch", 3), ("erfi", 2), ("a1", 1)]
)
def test_a_mirrored_world_gives_the_mirrored_observation_and_the_same_reward(config, image):
    """The tied networks are right only if this holds."""
    flip = mirrors.VECTOR.signs[image]
    settings = (config, *QUIET, "task.erfi.variant=none")
    kinds = ["obstacles", "passage"] * 4
    (plain, spy), (mirrored, mirrored_spy) = make(*settings, kinds=kinds), make(*settings, kinds=kinds)

    def moved(start):
        return dataclasses.replace(start, position=start.position + np.array([0.5, 0.1, 0.22]))

    def reflected(start):
        start = moved(start)
        for boxes in start.boxes, mirrored.boxes:
            boxes["centre"] *= flip
            boxes["rotation"] *= np.outer(flip, flip)
        return dataclasses.replace(
            start,
            position=start.position * flip,
            wxyz=start.wxyz * [1, *mirrors.SPIN.signs[image]],
            velocity=start.velocity * flip,
            spin=start.spin * mirrors.SPIN.signs[image],
            angles=mirrors.JOINTS.images(start.angles)[:, image],
        )

    spy.change, mirrored_spy.change = moved, reflected
    for environment in plain, mirrored:
        environment.reset(np.arange(8))
    handedness = flip[0] * flip[1]
    if hasattr(mirrored.command, "twist"):
        mirrored.command.twist *= np.float32([*flip[:2], handedness])
    else:
        mirrored.command.target *= flip[:2]
        mirrored.command.heading *= handedness
    mirrored.command.follow(mirrored.state)
    mirrored._observer.phase += np.pi * (handedness < 0)

    actions = np.random.default_rng(1).normal(0, 0.3, (8, 12)).astype(np.float32)
    rewards = plain.step(actions).rewards
    mirrored_rewards = mirrored.step(mirrors.JOINTS.images(actions)[:, image]).rewards
    for name in rewards:
        np.testing.assert_allclose(mirrored_rewards[name], rewards[name], rtol=0.15, atol=1e-3, err_msg=name)
    parts = zip(layout(plain.task.senses).items(), plain.observe(), mirrored.observe(), strict=True)
    for (name, rule), seen, mirrored_seen in parts:  # The base's mass is not quite symmetric.
        np.testing.assert_allclose(mirrored_seen, rule.images(seen)[:, image], atol=0.03, err_msg=name)


def test_footing_gives_the_ground_about_each_foot_above_its_sole():
    environment, spy = make("walk", *QUIET, kinds=["flat"] * 3)
    spy.change = lambda start: dataclasses.replace(start, wxyz=np.tile([0.7, 0.1, -0.1, 0.7], (3, 1)))
    environment.reset(np.arange(3))
    state, points = environment.state, scan_points(environment.task.senses)
    slope = np.array([0.3, -0.2])  # in the heading frame
    ground = np.tile(points @ slope - 0.5, (3, 1)).reshape(3, 21, 11)
    seen = footing(environment.robot, state, ground).reshape(3, 4, 24)[..., 3:].reshape(3, 4, 7, 3) / 5
    for foot in range(4):
        offset = state.feet[:, foot] - state.position
        under = turned(offset, -state.yaw) @ slope - 0.5 - (offset[:, 2] - 0.0315)
        np.testing.assert_allclose(seen[:, foot, 3, 1], under.clip(-0.3, 0.3), atol=0.01)
        np.testing.assert_allclose(seen[:, foot, 4, 1], (under + 0.03).clip(-0.3, 0.3), atol=0.01)


def test_a_near_ceiling_and_a_foot_in_a_gap_cost_at_once():
    weights = "task.rewards={headroom: -1, misstep: -1}"
    environment, spy = make("crouch", weights, kinds=["passage", "flat", "gap"])

    def moved(start):
        start.position[0, 0] = start.boxes["centre"][0, 1, 0] - start.boxes["half"][0, 1, 0] - 0.9
        start.position[2] += (0, 3, -0.3)
        return start

    spy.change = moved
    environment.reset(np.arange(3))
    rewards = environment.step(np.zeros((3, 12))).rewards
    above = environment.state.position[0, 2] + 0.226 + (0.48 - 0.338) / 2 - 0.48  # The base is 0.338 m high.
    np.testing.assert_allclose(rewards["headroom"] / 0.02, [-above, 0, 0], atol=1e-3)
    np.testing.assert_allclose(rewards["misstep"] / 0.02, [0, 0, -4])


def test_noise_is_new_at_each_pd_update_and_offsets_at_each_episode():
    environment, spy = make()
    drawn = []
    for _ in range(2):
        environment.step(np.zeros((16, 12), np.float32))
        drawn.append(spy.disturbance)
    spread = np.ptp(np.hstack(drawn), axis=1).min(axis=1)
    assert (spread[::2] > 1).all() and not np.ptp(np.hstack(drawn)[1::2], axis=1).any()
    assert (np.diff(drawn[0][::2], axis=1) != 0).all()
    environment.reset(np.array([1]))
    environment.step(np.zeros((16, 12), np.float32))
    assert (spy.disturbance[1] != drawn[0][1]).all() and (spy.disturbance[3] == drawn[0][3]).all()


def test_targets_arrive_late():
    environment, spy = make("walk", "task.dynamics.delay=[0.01, 0.01]")
    environment.step(np.ones((16, 12), np.float32))
    np.testing.assert_allclose((spy.targets - environment.robot.rest)[0, :, 1], [0, 0, 0.5, 0.5], atol=1e-6)


def test_success_is_the_pose_at_the_deadline_without_a_fall():
    environment, spy = make(kinds=["flat"] * 5)
    legs_up = np.outer(np.arange(5) == 4, np.tile([0, np.pi, 0], 4))  # or they would bear the belly
    spy.change = lambda start: dataclasses.replace(
        start, position=start.position * [[1], [1], [1], [1], [0.15]], angles=start.angles + legs_up
    )
    environment.reset(np.arange(5), headings=np.zeros(5))
    goal = environment.command
    goal.target[:], goal.heading[:] = [[0.2, 0], [0.2, 0.2], [0, 0], [0, 0], [0, 0]], [0.4, 0, 0.6, 0, 0]
    goal.steps_left[:] = 1, 1, 1, 2, 1
    outcome = environment.step(np.zeros((5, 12), np.float32))
    assert outcome.succeeded.tolist() == [True, False, False, False, False]
    assert outcome.fell.tolist() == [False, False, False, False, True]


def test_a_robot_that_takes_over_has_anothers_motion_and_stands_on_its_own_course():
    environment, _ = make(
        "walk", "task.takeover=1", "task.erfi.variant=none", kinds=["box_down"] * 4 + ["flat"] * 60
    )
    for _ in range(15):
        environment.step(np.zeros((64, 12), np.float32))
    environment.reset(np.arange(4))
    state = environment.state
    heirs = [n for n in range(4) if (state.speeds[4:] == state.speeds[n]).all(axis=1).any()]
    assert heirs
    np.testing.assert_allclose(state.feet[heirs, :, 2].min(axis=1), 0.8 + 0.0315, atol=1e-3)


def test_levels_follow_the_outcomes_within_their_bounds():
    task = load_training(
        "walk", ["task.curriculum={first: 0.5, last: 0.7, review: 0}", "task.courses={flat: 3, stairs_up: 1}"]
    ).task
    levels, robots = Levels(task, 20, np.random.default_rng(0)), np.arange(2)
    assert levels.kinds.count("stairs_up") == 5 and levels.kinds.count("flat") == 15
    for _ in range(9):
        levels.record(robots, np.array([True, False]))
    assert levels.difficulties(np.arange(3)).tolist() == [0.7, 0, 0.5]


def test_a_kind_of_course_can_have_its_own_last_level():
    settings = ["task.curriculum={last: 0.7, last_of: {gap: 0.9}}", "task.courses={flat: 1, gap: 1}"]
    levels = Levels(load_training("walk", settings).task, 2, np.random.default_rng(0))
    for _ in range(30):
        levels.record(np.arange(2), np.ones(2, bool))
    assert levels.means() == {"flat": 0.7, "gap": 0.9}


def test_no_robot_begins_above_its_last_level():
    settings = ["task.curriculum={first: 0.8, last_of: {gap: 0.6}}", "task.courses={flat: 1, gap: 1}"]
    levels = Levels(load_training("walk", settings).task, 2, np.random.default_rng(0))
    assert levels.means() == {"flat": 0.8, "gap": 0.6}


def test_the_scans_faults_are_a_lasting_shift_and_fresh_noise():
    environment, _ = make(kinds=["flat"] * 200)
    sight, points = (
        FaultySight(environment.task.noise, 200, np.random.default_rng(0)),
        np.zeros((999, 2), "f"),
    )
    sight.reset(np.arange(200), environment.boxes)
    truth = TrueSight().look(environment.state, environment.boxes, points)[0]
    first, second = (sight.look(environment.state, environment.boxes, points)[0] - truth for _ in range(2))
    np.testing.assert_allclose(first.mean(axis=1), second.mean(axis=1), atol=0.01)
    assert np.abs(first.mean(axis=1)).max() == pytest.approx(0.075, abs=0.006)
    assert np.ptp(first, axis=1).max() == pytest.approx(0.2, abs=0.01) and (first != second).mean() > 0.9


def test_a_far_goal_is_heard_wavering_and_a_near_one_as_it_is():
    environment, _ = make("walk", "task.noise.order=0.25")
    goal, place = environment.command, list(layout(environment.task.senses)).index("command")
    goal.target[:8], goal.target[8:] = (2, 0), (0.2, 0)
    goal.follow(environment.state)
    errors = np.abs(environment.observe()[place] - goal.encoded()).max(axis=1)
    assert errors[:8].min() > 0.01 and errors[:8].max() < 1 and errors[8:].max() < 1e-6
    assert goal.target[0].tolist() == [2, 0]
