import copy
import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

pytest.importorskip("mujoco.batch", reason="needs MuJoCo, from the locomotion extra")

from locomotion.cli import main
from locomotion.courses.boxes import block, ground_and_ceiling, padded
from locomotion.courses.course import FLOOR, Course, Waypoint, beside, seconds_along
from locomotion.courses.kinds import KINDS
from locomotion.evaluation.piloted import Piloted
from locomotion.evaluation.runs import evaluate, stage
from locomotion.learning import checkpoint, lessons
from locomotion.learning.hybrid import Hybrid
from locomotion.learning.lessons import Lessons
from locomotion.learning.settings import load_training
from locomotion.navigation import navigator
from locomotion.navigation.coach import advice
from locomotion.navigation.geometry import GEOMETRY, GROUND, POINTS, geometry
from locomotion.navigation.navigator import load_navigator, orders, outputs_for
from locomotion.navigation.reader import read
from locomotion.navigation.scripted import Scripted, Waypoints
from locomotion.navigation.skills import Orders, Skills, load_skills
from locomotion.navigation.vagueness import Vagueness
from locomotion.pipeline import Pipeline
from locomotion.policy import Policy, load_policy
from locomotion.tasks import mirrors
from locomotion.tasks.commands import Destination
from locomotion.tasks.observation import layout
from locomotion.tasks.sight import TrueSight
from neural_scene import InputError

TINY = "learning={robots: 2, rollout: 2, minibatches: 1, epochs: 2, hidden: [16]}"


def at(x, y, yaw=0.0, z=0.0, pitch=0.0):
    return SimpleNamespace(
        position=np.array([[x, y, z + 0.5]]),
        yaw=np.array([yaw]),
        feet=np.full((1, 4, 3), z),
        rotation=Rotation.from_euler("ZY", [[yaw, pitch]]).as_matrix(),
    )


@pytest.mark.parametrize("kind", ["scenario_a", "scenario_b", "scenario_c", "box_or_steps", "under_or_over"])
def test_each_leg_of_a_route_has_the_obstacle_of_its_skill(kind):
    rng = np.random.default_rng(0)
    for _ in range(20):
        course = KINDS[kind](0.8, rng)
        boxes, start, height = padded(course.boxes)[None], (0, 0), course.start_height
        for point in course.route:
            x, y = np.linspace(start, point[:2], 401).T[:, None] + 1e-4
            ground, ceiling = ground_and_ceiling(boxes, x, y, np.array([height + 0.4]))[:, 0]
            if point.skill == "climb_up":
                ground = ground_and_ceiling(boxes, x, y, np.array([9.0]))[0, 0]
            steps, room = np.diff(ground), (ceiling - ground).min()
            found = {
                "walk": np.abs(steps).max() < 0.2 and room > 1,
                "climb_up": 0.25 < steps.max() < 0.831 and steps.min() > -0.01,
                "climb_down": -0.831 < steps.min() < -0.25 and steps.max() < 0.01,
                "jump": 0.3 < (ground < 0.01).mean() * np.hypot(x.max() - x.min(), y.max() - y.min()) < 0.82,
                "crouch": room == pytest.approx(0.48, abs=1e-3),
            }
            assert found[point.skill]
            start, height = point[:2], ground[-1]
        assert start == course.target


def test_routes_take_the_other_way_when_the_obstacle_is_too_much():
    def skills(kind, difficulty):
        return [point.skill for point in KINDS[kind](difficulty, np.random.default_rng(0)).route]

    assert "climb_up" in skills("box_or_steps", 0.75) and set(skills("box_or_steps", 1.15)) == {"walk"}
    assert skills("under_or_over", 0.8) == ["crouch"]
    assert skills("under_or_over", 1.3) == ["climb_up", "climb_down"]


def test_the_deadline_does_not_tell_which_way_to_take():
    low, high = (KINDS["box_or_steps"](height, np.random.default_rng(0)) for height in (0.82, 0.84))
    assert len(low.route) < len(high.route)
    times = [seconds_along(course.route, 0.85) + course.extra_seconds for course in (low, high)]
    assert times[0] == pytest.approx(times[1])


def test_the_winding_line_turns_both_ways_and_never_comes_back_beside_itself():
    rng, turns = np.random.default_rng(0), set()
    for _ in range(100):
        line = np.array([0, *(complex(*point[:2]) for point in KINDS["scenario_b"](0.8, rng).route)])
        turns.update(np.angle(np.diff(line)[1:] / np.diff(line)[:-1], deg=True).round())
        assert np.abs(line[3:] - line[:-3]).min() > 4.4
    assert turns == {-90, 0, 90}


def test_the_way_left_is_measured_along_the_route():
    lines = np.tile([(0.0, 0), (2, 0), (2, 3), (2, 3)], (2, 1, 1))
    np.testing.assert_allclose(beside(lines, np.array([(0.5, -0.2), (2.5, 2)])), [(0.2, 0.5), (4.5, 1)])


def test_goals_begin_near_and_going_around_is_no_success():
    goal, task, rng = Destination(1), load_training("navigate").task, np.random.default_rng(0)
    course = Course([], 0, (4, 0), route=(Waypoint(2, 0), Waypoint(4, 0)), corridor=1)
    for reach, aside, target, success in (0, 0, 2, True), (1, 1.5, 4, False), (1, 0.5, 4, True):
        goal.reach[0] = reach
        goal.draw(0, task, "scenario_c", course, 0, rng)
        goal.follow(at(1, aside))
        goal.follow(at(target, 0.3, yaw=2))
        assert goal.target[0, 0] == target and goal.succeeded()[0] == success
        goal.follow(at(target, 0.1, yaw=2))
        assert goal.should_stand[0] == success


def test_the_script_hands_over_at_a_waypoint_and_tries_again_when_late():
    waypoints = Waypoints([[Waypoint(2, 0), Waypoint(2, 3, "jump")]], ["walk", "jump"].index)
    first = waypoints(at(0, 0, yaw=3.0))
    assert first.skill[0] == 0 and first.heading[0] == pytest.approx(np.pi)
    timers = [waypoints(at(1, 0)).seconds[0] for _ in range(30)]
    assert min(timers) > 0 and (np.diff(timers) > 0).sum() == 1
    assert waypoints(at(1.8, 0, pitch=0.5)).skill[0] == 0
    second = waypoints(at(1.8, 0))
    assert second.skill[0] == 1 and second.target.tolist() == [[2, 3]]


@pytest.mark.parametrize(
    ("state", "left", "skill", "target", "heading"),
    [
        (at(0, 0, yaw=3), 4, 0, (1.8, 0), np.pi),
        (at(1.8, 0, pitch=0.5), 2.2, 0, (2, 0), 0),  # Its hind legs may still be on the last obstacle.
        (at(1.8, 0, yaw=0.5), 2.2, 1, (2, 0.1), np.pi / 2),
        (at(2.4, 0.1, yaw=1.5), 1.9, 1, (2, 0.1), np.pi / 2),
        (at(1.8, 0, yaw=-1.5), 2.2, 1, (2, 2), -np.pi / 2),
        (at(2, 1, yaw=0.5), 1, 1, (2, 2), np.pi / 2),  # too late to line up
    ],
)
def test_the_coach_lines_up_and_can_be_a_networks_output(state, left, skill, target, heading):
    route = (Waypoint(2, 0), Waypoint(2, 2, "jump"))
    wanted = advice(
        SimpleNamespace(routes=[route], route_left=np.array([left])), state, ["walk", "jump"].index
    )
    assert (wanted.skill[0], *wanted.target[0], wanted.heading[0]) == pytest.approx((skill, *target, heading))
    outputs = outputs_for(wanted, state, 2)
    for given, expected in zip(orders(outputs[:, :4], outputs[:, 4:].argmax(1), state), wanted, strict=True):
        np.testing.assert_allclose(given, expected, atol=1e-5)


def test_the_coach_rounds_the_corner_of_a_walk_without_a_jump_of_its_target():
    route = (Waypoint(2, 0), Waypoint(2, 3))
    orders_at = [
        advice(SimpleNamespace(routes=[route], route_left=np.array([5 - x])), at(x, 0), ["walk"].index)
        for x in np.arange(0, 1.7, 0.02)
    ]
    targets = np.vstack([each.target for each in orders_at])
    assert targets[0, 1] == 0 and targets[-1, 1] > 1
    assert np.abs(np.diff(targets, axis=0)).max() < 0.1


def test_each_robot_acts_by_its_own_skill_and_order():
    walker = load_policy("walk")
    task = dataclasses.replace(walker.task, senses=dataclasses.replace(walker.task.senses, ceiling=True))
    size = sum(part.size for part in layout(task.senses).values())
    other = Policy([(np.zeros((size, 12)), np.full(12, 0.25))], task, 0)
    skills = Skills({"walk": walker, "other": other}, 2)
    environment = stage(other, ["flat"] * 2, 0, TrueSight(), np.random.default_rng(0))
    goal, parts = environment.command, environment.observe()
    skills.order(Orders(np.array([1, 0]), goal.target, goal.heading, goal.seconds_left))
    expected = walker(parts[:-1])[1]
    parts[list(layout(task.senses)).index("command")] *= 0
    np.testing.assert_allclose(skills.act(parts, environment.state), [[0.25] * 12, expected], atol=1e-5)
    with pytest.raises(InputError, match="does not walk to a goal"):
        Skills({"walk": walker, "a1": Policy([], load_training("a1").task, 0)}, 1)


def test_the_teacher_tells_a_table_from_a_box_and_its_view_mirrors():
    boxes = padded(KINDS["under_or_over"](0.8, np.random.default_rng(0)).boxes)[None]
    view = geometry(at(0, 0.31, yaw=0.2), boxes)[0]
    ground, ceiling = np.split(view, [GROUND.sum()])
    assert np.abs(ground).max() < 1e-4 and ceiling.max() == pytest.approx(2 * (1 - 0.48))
    np.testing.assert_allclose(
        geometry(at(0, -0.31, yaw=-0.2), boxes)[0], GEOMETRY.images(view)[1], atol=1e-4
    )


def test_a_teacher_in_training_is_unsure_of_edges_far_heights_and_the_rim_but_not_of_its_own_ground():
    boxes = padded([FLOOR, block((0.7, 9), (-9, 9), (0, 0.8)), block((-9, -1.8), (-9, 9), (0, 1))])[None]
    vagueness, views = Vagueness(1, np.random.default_rng(0)), []
    for _ in range(100):
        vagueness.reset(np.arange(1))
        views.append(vagueness.geometry(at(0, 0), boxes)[0, : len(POINTS)])
    own, edge, box, rim = (
        np.array(views)[:, ((x, 0) == POINTS).all(axis=1).argmax()] for x in (0, 0.75, 1.25, -1.875)
    )
    assert np.abs(own).max() < 1e-4
    assert 0.5 < (edge > 0.4).mean() < 0.95 and 0.2 < (rim > 0.4).mean() < 0.8
    assert box.mean() == pytest.approx(0.8, abs=0.04) and 0.05 < box.std() < 0.2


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
        Pipeline(navigator=teacher, model=object())


def test_a_run_does_not_lose_its_skills_when_a_stage_names_none(tmp_path, capsys):
    command = ["train", "-c", "navigate", "-o", str(tmp_path), "--set", TINY, "--minutes", "0"]
    assert main([*command, "--set", "navigation.skills={jump: walk}"]) == 0
    assert main(command) == 1 and f"navigation.skills={tmp_path}" in capsys.readouterr().err
    assert main([*command, "--set", f"navigation.skills={tmp_path}"]) == 0
    assert load_navigator(tmp_path).skills["jump"].digest == load_skills()["walk"].digest


def test_the_baseline_refuses_a_skill_that_it_would_never_use(capsys):
    assert main(["evaluate", "scripted", "--skill", "jmup=jump"]) == 1
    assert "'jmup'" in capsys.readouterr().err


def test_a_teachers_figures_say_that_it_saw_the_truth(teacher, capsys):
    assert main(["evaluate", str(teacher), "--perception", "blind", "--runs", "1", "--course", "flat"]) == 0
    assert "true geometry" in capsys.readouterr().out


def test_the_shipped_student_can_teach_another(tmp_path):
    settings = ["learning={robots: 2, rollout: 2, minibatches: 1}", "navigation.teacher=navigate"]
    student = checkpoint.begin(load_training("navigate_latent", settings), "cpu")
    student.keep_in(tmp_path)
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
        Pipeline(navigator=tmp_path / "a", model=SimpleNamespace(weights_id="other"))
    environment = stage(Scripted(load_skills()), ["flat"], 0, TrueSight(), np.random.default_rng(0))
    with pytest.raises(InputError, match="--perception model"):
        Piloted(load_navigator(tmp_path / "a"), environment, TrueSight())


@pytest.mark.parametrize(
    ("course", "difficulty", "used"),
    [
        ("box_or_steps", 0.75, ["climb_up"]),
        ("box_or_steps", 1.15, ["walk"]),
        ("under_or_over", 0.8, ["crouch"]),
        ("under_or_over", 1.3, ["climb_up", "climb_down"]),
    ],
)
def test_the_shipped_navigator_takes_the_way_that_the_obstacle_allows(course, difficulty, used):
    result = evaluate(
        load_navigator("navigate"),
        difficulty=difficulty,
        runs=3,
        seed=0,
        perception="model",
        courses=[course],
    )
    assert result["success"] > 0 and sum(result["skills"][name] for name in used) > 0.5
    assert (result["metres"] > 6.5) == (used == ["walk"])
