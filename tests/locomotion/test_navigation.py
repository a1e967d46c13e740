import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

pytest.importorskip("mujoco.batch", reason="needs MuJoCo, from the locomotion extra")

from locomotion.cli import main
from locomotion.courses.boxes import block, ground_and_ceiling, padded
from locomotion.courses.course import FLOOR, Course, Waypoint, beside, seconds_along
from locomotion.courses.kinds import KINDS
from locomotion.evaluation.runs import evaluate, stage
from locomotion.learning.settings import load_training
from locomotion.navigation.coach import advice
from locomotion.navigation.geometry import GEOMETRY, GROUND, POINTS, geometry
from locomotion.navigation.navigator import load_navigator, orders, outputs_for
from locomotion.navigation.scripted import Waypoints
from locomotion.navigation.skills import Orders, Skills
from locomotion.navigation.vagueness import Vagueness
from locomotion.policy import Policy, load_policy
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


@pytest.mark.parametrize(("difficulty", "can_pass"), [(1.04, True), (1.25, False), (1.5, False)])
def test_the_teacher_sees_a_ceiling_only_where_its_route_leads_under_it(difficulty, can_pass):
    course = KINDS["under_or_over"](difficulty, np.random.default_rng(0))
    ground, ceiling = np.split(geometry(at(0, 0), padded(course.boxes)[None])[0], [GROUND.sum()])
    assert (course.route[0].skill == "crouch") == ceiling.any() == (ground.max() < 0.1) == can_pass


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


def test_the_baseline_refuses_a_skill_that_it_would_never_use(capsys):
    assert main(["evaluate", "scripted", "--skill", "jmup=jump"]) == 1
    assert "'jmup'" in capsys.readouterr().err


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
    assert result["success"] > 0.5 and sum(result["skills"][name] for name in used) > 0.5
    assert (result["metres"] > 6.5) == (used == ["walk"])
