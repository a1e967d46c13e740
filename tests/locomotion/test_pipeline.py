import dataclasses
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch

pytest.importorskip("mujoco.batch", reason="needs MuJoCo, from the locomotion extra")

from locomotion.cli import main
from locomotion.courses.boxes import ground_and_ceiling
from locomotion.courses.course import Waypoint
from locomotion.evaluation.demo import Drive
from locomotion.evaluation.runs import stage
from locomotion.evaluation.sensors import Sensors
from locomotion.navigation.scripted import Scripted
from locomotion.navigation.skills import Skills, load_skills
from locomotion.pipeline import Pipeline
from locomotion.policy import load_policy
from locomotion.tasks.observation import ACTION_SCALE, own_axes
from locomotion.tasks.settings import Noise
from locomotion.tasks.sight import TrueSight
from neural_scene import InputError

STILL = {"pose": np.eye(4), "twist": np.zeros(6), "angles": np.zeros(12), "speeds": np.zeros(12)}
CLOUD = [[1, 0, -0.5]]


def mapper(heights_at=lambda xy: np.full(len(xy), -0.5), tracking=True):
    grid = SimpleNamespace(ceiling=np.full((1, 1), np.inf), origin=np.zeros(2), resolution=1)

    def update(points, pose, origins, feet):
        health = SimpleNamespace(tracking=tracking, updates_since_points=int(not len(points)))
        return SimpleNamespace(heights_at=heights_at, elevation_map=lambda: grid, health=health, pose=pose)

    return SimpleNamespace(update=update, reset=lambda: None)


def at(x, z=0):
    pose = np.eye(4)
    pose[[0, 2], 3] = x, z
    return pose


def seeing(model):
    pipeline = Pipeline(model=model)
    pipeline.see(CLOUD, np.eye(4))
    return pipeline


def test_it_acts_as_the_policy_does_in_training():
    policy = load_policy("walk")
    quiet = dataclasses.replace(policy.task, noise=Noise(velocity=0, spin=0, gravity=0, angle=0, speed=0))
    policy = dataclasses.replace(policy, task=quiet)
    environment = stage(policy, ["slope_up"], 0.8, TrueSight(), np.random.default_rng(0))
    environment._observer.phase[:] = 0
    pipeline = seeing(
        mapper(lambda xy: ground_and_ceiling(environment.boxes, *xy.T[:, None], np.array([9.0]))[0, 0])
    )
    for _ in range(40):
        state, command = environment.state, environment.command
        twist = np.hstack([own_axes(state, state.velocity), own_axes(state, state.spin)])[0]
        goal = [*command.target[0], command.heading[0]], command.seconds_left[0]
        pipeline.see(CLOUD, state.pose(0))
        targets = pipeline.act(state.pose(0), twist, state.angles[0], state.speeds[0], *goal)
        actions = policy(environment.observe())
        np.testing.assert_allclose(targets, environment.robot.rest + ACTION_SCALE * actions[0], atol=1e-3)
        environment.step(actions)


def test_it_reaches_a_goal_from_the_sensors_alone(model):
    rng = np.random.default_rng(0)
    scripted = Scripted(load_skills())
    environment = stage(scripted, ["flat"], 0, TrueSight(), rng)
    environment.reset(np.arange(1), headings=np.zeros(1))
    command = environment.command
    command.target[0], command.routes[0], command.steps_left[0] = (0.8, 0), (Waypoint(0.8, 0),), 100
    command.follow(environment.state)
    *_, last = Drive(Pipeline(model=model), environment, Skills(scripted.skills, 1), rng)
    assert last.succeeded[0]
    soles = Sensors(environment.boxes[0], environment.robot, rng).feet(environment.state, 0)
    heights = soles @ environment.state.rotation[0, 2] + environment.state.position[0, 2]
    assert len(heights) >= 2 and np.abs(heights).max() < 0.02


def test_it_stays_where_it_is_while_the_track_is_lost():
    lost, staying, going = (
        seeing(mapper(tracking=tracking)).act(**STILL, goal=goal, seconds=5)
        for tracking, goal in ((False, [3, 0, 1]), (True, [0, 0, 0]), (True, [3, 0, 1]))
    )
    assert (lost == staying).all() and (lost != going).any()


def test_it_holds_after_a_blind_walk_until_a_cloud_has_points():
    pipeline = Pipeline(model=mapper())

    def holds(x):
        pipeline.act(**STILL | {"pose": at(x)}, goal=[3, 0, 0], seconds=5)
        return pipeline.is_holding

    pipeline.see([], at(0))
    assert holds(0)
    pipeline.see(CLOUD, at(0))
    assert [holds(x) for x in (0, 0.5, 0.7, 0.5)] == [False, False, True, True]
    pipeline.see([], at(0.5))
    assert holds(0.5)
    pipeline.see(CLOUD, at(0.5))
    assert not holds(0.7)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, partial(torch.tensor, requires_grad=True)])
@pytest.mark.parametrize(("scale", "shift", "holds"), [(1, 0, False), (1000, 0, True), (1, 30, True)])
def test_it_holds_while_the_clouds_miss_the_map(model, form, scale, shift, holds):
    floor = np.mgrid[-2:2:0.1, -2:2:0.1, -0.55:0:1].reshape(3, -1).T * scale + shift
    floor[0], floor[1] = 0, np.nan  # as drivers mark a lost return
    pipeline = Pipeline(model=model)
    pipeline.reset()
    pipeline.see(form(floor), np.eye(4))
    pipeline.act(**STILL, goal=[3, 0, 0], seconds=5)
    assert pipeline.is_holding == holds


@pytest.mark.parametrize("navigator", [None, "navigate"])
def test_the_robot_stops_on_its_feet_when_its_sensors_do(model, navigator):
    rng, scripted = np.random.default_rng(0), Scripted(load_skills())
    environment = stage(scripted, ["flat"], 0, TrueSight(), rng)
    environment.command.target[0], environment.command.steps_left[0] = (4, 0), 300
    pipeline = Pipeline(navigator=navigator, model=model)
    for step, outcome in enumerate(Drive(pipeline, environment, None, rng)):
        assert not outcome.fell[0]
        if step == 12:
            pipeline.see = lambda *_, feet: None
    assert pipeline.is_holding and 0.3 < np.hypot(*environment.state.position[0, :2]) < 1.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"angles": np.zeros(11)}, r"angles .* \(12,\)"),
        ({"twist": np.full(6, np.nan)}, "twist .* NaN"),
        ({"pose": np.eye(4) * 2}, "rigid"),
        ({"pose": np.diag([1, -1, 1, 1])}, "rigid"),
        ({"pose": at(10)}, "10.0 m from the last cloud's"),
        ({"pose": at(0, z=5)}, "one odometry frame"),
        ({"angles": np.tile([0, 23, -46], 4)}, "LF_KFE cannot reach -46 rad; give the angles in radians"),
        ({"goal": "home"}, "goal .* str"),
        ({"seconds": None}, "seconds"),
        ({"skill": "fly"}, "no skill 'fly', only walk"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(change, message):
    pipeline, good = seeing(mapper()), STILL | {"goal": [1, 0, 0], "seconds": 3}
    with pytest.raises(InputError, match=message):
        pipeline.act(**good | change)
    assert (pipeline.act(**good) == seeing(mapper()).act(**good)).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"navigator": True}, "name, file or run's folder, not by bool"),
        ({"skills": {"walk": None}}, "name, file or run's folder, not by NoneType"),
        ({"model": "weights.safetensors"}, "must be a SceneModel, not str"),
    ],
)
def test_an_argument_of_the_wrong_type_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        Pipeline(**arguments)


def test_it_does_not_act_without_a_map():
    pipeline = seeing(mapper())
    pipeline.reset()
    assert pipeline.scene is None
    with pytest.raises(InputError, match="no map yet"):
        pipeline.act(**STILL, goal=[0, 0, 0], seconds=1)


def test_the_shipped_navigator_mostly_gets_past_a_table_from_the_sensors_alone(model):
    pipeline, scripted, successes = Pipeline(navigator="navigate", model=model), Scripted(load_skills()), 0
    for rng in map(np.random.default_rng, range(6)):
        pipeline.reset()
        *_, last = Drive(pipeline, stage(scripted, ["under_or_over"], 0.8, TrueSight(), rng), None, rng)
        successes += last.succeeded[0]
    assert successes >= 4


def test_the_demo_draws_the_navigator_which_keeps_its_own_skills(tmp_path, capsys):
    arguments = ["demo", "--course", "under_or_over", "-o", str(tmp_path / "a.gif")]
    assert main(arguments) == 0 and (tmp_path / "a.gif").read_bytes().startswith(b"GIF")
    assert main([*arguments, "--skill", "jump=walk"]) == 1
    assert "--navigator scripted" in capsys.readouterr().err
