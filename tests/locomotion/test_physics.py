import dataclasses

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

pytest.importorskip("mujoco.batch", reason="needs MuJoCo, from the locomotion extra")

import mujoco

from locomotion.courses.boxes import block, padded, ramp
from locomotion.physics.interface import SUBSTEPS, Start, motor_torque
from locomotion.physics.mixed import Mixed
from locomotion.physics.mjcf import mjcf
from locomotion.physics.reference import MuJoCo
from locomotion.physics.stepper import Stepper
from locomotion.robots import load_robot

ANYMAL = load_robot("anymal_d")
FLOOR = block((-9, 9), (-9, 9), (-1, 0))
both = pytest.mark.parametrize("kind", [Stepper, MuJoCo])


def started(kind, robot=ANYMAL, boxes=(FLOOR,), count=1, **changes):
    start = Start(
        boxes=np.tile(padded(list(boxes)), (count, 1)),
        position=np.tile([0, 0, robot.standing_height], (count, 1)),
        wxyz=np.tile([1.0, 0, 0, 0], (count, 1)),
        velocity=np.zeros((count, 3)),
        spin=np.zeros((count, 3)),
        angles=np.tile(robot.rest, (count, 1)),
        speeds=np.zeros((count, 12)),
        friction=np.ones(count),
        payload=np.zeros(count),
        strength=np.ones(count),
    )
    simulator = kind(robot, count)
    simulator.reset(np.arange(count), dataclasses.replace(start, **changes))
    return simulator


def hold(simulator, targets, steps, disturbance=0.0, wrench=0.0):
    count = len(simulator.state().position)
    shape = (count, SUBSTEPS, 12)
    for _ in range(steps):
        loads = simulator.step(
            targets + np.zeros(shape), disturbance + np.zeros(shape), wrench + np.zeros((count, 6))
        )
    return simulator.state(), loads


@pytest.mark.parametrize(("name", "mass"), [("anymal_d", 51.54), ("a1", 13.74)])
def test_the_model_has_the_urdfs_mass_and_stands_on_its_feet(name, mass):
    robot = load_robot(name)
    assert mujoco.MjModel.from_xml_string(mjcf(robot)).body_mass.sum() == pytest.approx(mass, abs=0.01)
    soles = started(Stepper, robot).state().feet[0, :, 2] - robot.leg[2].shapes[-1].radius
    assert np.abs(soles).max() < 0.002


@pytest.mark.parametrize("name", ["anymal_d", "a1"])
def test_free_flight_agrees_with_mujoco(name):
    robot, rng, count = load_robot(name), np.random.default_rng(0), 19
    start = {
        "position": np.tile([0, 0, 9.0], (count, 1)),
        "wxyz": Rotation.random(count, rng).as_quat(),
        "velocity": rng.normal(size=(count, 3)),
        "spin": rng.normal(size=(count, 3)),
        "speeds": rng.normal(size=(count, 12)),
        "payload": rng.uniform(0, 5, count),
        "strength": rng.uniform(0.8, 1.2, count),
    }
    targets = robot.rest + rng.uniform(-0.3, 0.3, (count, SUBSTEPS, 12))
    forces = rng.uniform(-1, 1, targets.shape), rng.uniform(-3, 3, (count, 6))
    (ours, our_loads), (theirs, their_loads) = (
        hold(started(kind, robot, count=count, **start), targets, 25, *forces) for kind in (Stepper, MuJoCo)
    )
    for field, tolerance in {"angles": 0.002, "position": 0.005, "rotation": 0.01, "spin": 0.05}.items():
        np.testing.assert_allclose(getattr(ours, field), getattr(theirs, field), atol=tolerance)
    np.testing.assert_allclose(our_loads.torques, their_loads.torques, atol=0.1)


@both
def test_the_feet_carry_the_weight(kind):
    _, loads = hold(started(kind, payload=np.array([5.0]), strength=np.array([3.0])), ANYMAL.rest, 150)
    assert loads.forces[0, ANYMAL.shapes_of("foot"), 2].sum() == pytest.approx(56.54 * 9.81, rel=0.02)
    assert not loads.peaks[0, ANYMAL.shapes_of("base", "thigh", "knee", "shank")].any()


def test_both_settle_alike_with_one_foot_on_a_turned_block():
    boxes = FLOOR, block((0.2, 0.7), (0.1, 0.6), (0, 0.08), yaw=0.5)
    start = {"position": np.array([[0, 0, 0.68]]), "strength": np.array([2.0])}
    ours, theirs = (
        hold(started(kind, boxes=boxes, **start), ANYMAL.rest, 100)[0] for kind in (Stepper, MuJoCo)
    )
    assert theirs.feet[0, 0, 2] > 0.1
    np.testing.assert_allclose(ours.position, theirs.position, atol=0.002)
    np.testing.assert_allclose(ours.angles, theirs.angles, atol=0.005)


@pytest.mark.parametrize("name", ["anymal_d", "a1"])
def test_landing_skidding_and_pressing_on_the_stops_agree_with_mujoco(name):
    robot, rng, count = load_robot(name), np.random.default_rng(0), 64
    start = {
        "position": np.tile([0, 0, robot.standing_height + 0.03], (count, 1)),
        "velocity": rng.uniform(-1.5, 1.5, (count, 3)) - (0, 0, 1.5),
        "friction": rng.uniform(0.3, 1.2, count),
    }
    targets = robot.rest + rng.uniform(-1, 1, (count, 1, 12)) * np.tile([1.5, 0.3, 0.3], 4)
    (ours, our_loads), (theirs, their_loads) = (
        hold(started(kind, robot, count=count, **start), targets, 10) for kind in (Stepper, MuJoCo)
    )
    low, high = np.array([link.limits for link in robot.links[1:]]).T
    assert ((theirs.angles < low) | (theirs.angles > high)).any() and their_loads.peaks.any()
    assert np.percentile(np.abs(ours.angles - theirs.angles).max(axis=1), 75) < 0.005
    assert np.percentile(np.abs(our_loads.peaks - their_loads.peaks).max(axis=1), 75) < 10


@both
def test_a_ramp_holds_or_lets_slide_by_coulombs_law(kind):
    angle, friction = 0.3, np.array([0.8, 0.15])
    simulator = started(
        kind,
        boxes=[ramp((-9, 9), (-3, 3), (-9 * np.tan(angle), 9 * np.tan(angle)))],
        count=2,
        position=np.tile(0.589 * np.array([-np.sin(angle), 0, np.cos(angle)]), (2, 1)),
        wxyz=np.tile([np.cos(angle / 2), 0, -np.sin(angle / 2), 0], (2, 1)),
        friction=friction,
        strength=np.full(2, 4.0),
    )
    first, second = (hold(simulator, ANYMAL.rest, 50)[0] for _ in range(2))
    assert np.abs(second.feet[0] - first.feet[0]).max() < 0.02
    gained = np.linalg.norm(second.velocity[1] - first.velocity[1])
    assert gained == pytest.approx(9.81 * (np.sin(angle) - 0.15 * np.cos(angle)), rel=0.1)


@both
def test_a_beam_catches_the_belly_between_the_capsules_ends(kind):
    state, loads = hold(started(kind, boxes=[block((-0.1, 0.1), (-1, 1), (0, 0.4))]), ANYMAL.rest, 25)
    assert state.position[0, 2] == pytest.approx(0.4 + 0.112, abs=0.015)
    assert loads.forces[0, ANYMAL.shapes_of("base"), 2].sum() > 300


@both
def test_a_joint_stops_at_its_limit(kind):
    state, _ = hold(started(kind, position=np.array([[0, 0, 9.0]])), ANYMAL.rest + np.eye(12)[0], 40)
    assert state.angles[0, 0] == pytest.approx(0.611, abs=0.03)


@both
def test_a_joint_leaves_its_stop_freely_in_the_air(kind):
    angles = ANYMAL.rest[None].copy()
    angles[0, 0] = 0.64
    state, _ = hold(started(kind, position=np.array([[0, 0, 9.0]]), angles=angles), ANYMAL.rest, 3)
    assert state.angles[0, 0] < 0.5


def test_a_motor_weakens_with_speed_but_brakes_in_full():
    speeds = np.array([0, 4.25, 8.5, 12, -12])
    np.testing.assert_allclose(motor_torque(ANYMAL.motor, 1, 5.0, speeds), [80, 60, 0, 0, 80], atol=1e-9)
    np.testing.assert_allclose(motor_torque(ANYMAL.motor, 1, -5.0, -speeds), [-80, -60, 0, 0, -80], atol=1e-9)


def test_each_robot_of_the_mixed_simulator_moves_as_in_its_own():
    rng = np.random.default_rng(0)
    angles, targets = ANYMAL.rest + rng.uniform(-0.2, 0.2, (2, 5, 12))
    drive = np.repeat(targets[:, None], SUBSTEPS, 1), np.zeros((5, SUBSTEPS, 12)), np.zeros((5, 6))
    results = []
    for kind in Mixed, MuJoCo, Stepper:
        simulator = started(kind, count=5, angles=angles)
        *_, loads = (simulator.step(*drive) for _ in range(10))
        results.append(np.hstack([simulator.state().angles, loads.peaks]))
    np.testing.assert_array_equal(results[0], np.where(np.arange(5)[:, None] % 3, results[2], results[1]))
