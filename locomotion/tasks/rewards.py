"""The terms of the reward. Each is a rate: a task weighs it, and it is paid for the length of a step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator

from locomotion.courses.boxes import ground_and_ceiling
from locomotion.physics.interface import STEP_SECONDS, Loads, State
from locomotion.robots import Robot
from locomotion.tasks.commands import ALIGNED, NEAR, SETTLING


@dataclass(kw_only=True)
class Step:
    """One control step of N robots."""

    robot: Robot
    boxes: np.ndarray  # (N, MAX_BOXES)
    start_height: np.ndarray  # (N,) of the ground where the episode began
    before: State
    after: State
    loads: Loads
    command_before: Any  # one of `COMMANDS`
    command: Any
    action_change: np.ndarray  # (N, 12)
    foot_velocity: np.ndarray  # (N, 4, 3)
    foot_velocity_before: np.ndarray
    touching: np.ndarray  # (N, 4) bool
    touching_before: np.ndarray
    clearance: np.ndarray  # (N, 4) of the soles above the ground, or above a step just ahead
    swing: np.ndarray  # (N, 4) by the clock, from -1 in mid-stance to 1 in mid-swing
    fell: np.ndarray  # (N,) bool


TERMS: dict[str, Callable[[Step], np.ndarray]] = {}
NEEDS: dict[str, str] = {}  # the command without which a term has no meaning
# The costs that any motion has. In full from the start, they would teach the robot to stand still.
EFFORT = frozenset(
    {
        "joint_speed",
        "torque",
        "overload",
        "action_rate",
        "base_acceleration",
        "rocking",
        "foot_acceleration",
        "landing",
        "slip",
        "stumble",
    }
)


def _known(name: str) -> str:
    if name not in TERMS:
        raise ValueError(f"no such reward; use one of {', '.join(TERMS)}")
    return name


Term = Annotated[str, AfterValidator(_known)]


def _term(command: str = "") -> Callable[[Callable[[Step], np.ndarray]], Callable[[Step], np.ndarray]]:
    def register(function: Callable[[Step], np.ndarray]) -> Callable[[Step], np.ndarray]:
        TERMS[function.__name__], NEEDS[function.__name__] = function, command
        return function

    return register


def _squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i->...", values, values)


def _closeness(goal: Any) -> np.ndarray:
    return np.clip((1.0 - goal.distance) / 0.7, 0, 1)


@_term("goal")
def position(step: Step) -> np.ndarray:
    return (step.command.seconds_left < 1) * np.maximum(1 - 0.5 * step.command.distance, 0)


@_term("goal")
def heading(step: Step) -> np.ndarray:
    goal = step.command
    return (goal.seconds_left < 1) * _closeness(goal) * np.maximum(1 - 0.5 * np.abs(goal.heading_error), 0)


@_term("goal")
def arrival(step: Step) -> np.ndarray:
    """The paper's two terms are too flat to teach the last decimetres in few samples."""
    goal = step.command
    miss = (goal.distance / NEAR) ** 2 + (goal.heading_error / ALIGNED) ** 2
    return (goal.seconds_left < SETTLING) / (1 + miss)


@_term("goal")
def progress(step: Step) -> np.ndarray:
    """The speed toward the goal, up to nearly the pace, which has time to spare. Haste lands hard."""
    gained = step.command_before.distance - step.command.distance
    return np.minimum(gained / STEP_SECONDS, step.command.pace * 0.85)


@_term("goal")
def turning(step: Step) -> np.ndarray:
    """The speed toward the goal's heading, when near. As the change of a potential, it cannot be farmed."""
    before, after = (
        _closeness(g) * (np.pi - np.abs(g.heading_error)) for g in (step.command_before, step.command)
    )
    return (after - before) / STEP_SECONDS


@_term("goal")
def sideways(step: Step) -> np.ndarray:
    """Facing neither toward a far goal nor away from it."""
    goal = step.command
    return (1 - _closeness(goal)) * (goal.offset[:, 1] / (goal.distance + 1e-3)) ** 2


@_term("goal")
def waiting(step: Step) -> np.ndarray:
    return (_squares(step.after.velocity[:, :2]) < 0.2**2) & (step.command.distance > 2 * NEAR)


@_term("destination")
def reached(step: Step) -> np.ndarray:
    """The paper's, paid once at the deadline: 40 for being there, less the distance."""
    goal = step.command
    return (goal.steps_left == 0) * (40 * goal.succeeded() - goal.distance) / STEP_SECONDS


@_term("destination")
def advance(step: Step) -> np.ndarray:
    """The speed along the route. As the change of a potential, it pays the same for any other way."""
    before, after = (goal.route_left + goal.off_route for goal in (step.command_before, step.command))
    return (before - after) / STEP_SECONDS


@_term("destination")
def straying(step: Step) -> np.ndarray:
    return step.command.off_route > step.command.corridor


@_term("velocity")
def tracking(step: Step) -> np.ndarray:
    """A wide bell to start on, and a narrow one for the rest."""
    miss = _squares(step.command.error)
    return (np.exp(-miss / 0.5) + np.exp(-miss / 0.08)) / 2


@_term("velocity")
def turn_tracking(step: Step) -> np.ndarray:
    return np.exp(-(step.command.turning_error**2) / 0.25)


@_term()
def alive(step: Step) -> np.ndarray:
    return ~step.fell


@_term()
def fall(step: Step) -> np.ndarray:
    """Its weight is the cost of one fall."""
    return step.fell / STEP_SECONDS


@_term()
def joint_speed(step: Step) -> np.ndarray:
    return _squares(step.after.speeds)


@_term()
def overspeed(step: Step) -> np.ndarray:
    return np.maximum(np.abs(step.after.speeds) - 0.9 * step.robot.motor.max_speed, 0).sum(axis=1)


@_term()
def torque(step: Step) -> np.ndarray:
    return _squares(step.loads.torques[:, -1])


@_term()
def overload(step: Step) -> np.ndarray:
    """The torques beyond 80 % of the motors' limit, in units of that limit."""
    return np.maximum(np.abs(step.loads.torques[:, -1]) / step.robot.motor.max_torque - 0.8, 0).sum(axis=1)


@_term()
def action_rate(step: Step) -> np.ndarray:
    return _squares(step.action_change)


@_term()
def base_acceleration(step: Step) -> np.ndarray:
    linear, angular = step.after.velocity - step.before.velocity, step.after.spin - step.before.spin
    return (_squares(linear) + 0.02 * _squares(angular)) / STEP_SECONDS**2


@_term()
def rocking(step: Step) -> np.ndarray:
    return _squares(step.after.spin[:, :2])


@_term()
def tilt(step: Step) -> np.ndarray:
    return _squares(step.after.rotation[:, 2, :2])


@_term()
def sag(step: Step) -> np.ndarray:
    """How far the base is below 85 % of its standing height over the feet, squared."""
    height = step.after.position[:, 2] - step.after.feet[:, :, 2].mean(axis=1)
    return np.maximum(0.85 * step.robot.standing_height - height, 0) ** 2


@_term()
def headroom(step: Step) -> np.ndarray:
    """How far the base is within 8 cm of a near ceiling, or of the floor. A fall tells too little, too late.

    Where there is not that much room, the middle is free.
    """
    state = step.after
    xy = state.position[:, None, :2] + np.linspace(-0.6, 1, 5)[:, None] * step.command.way[:, None]
    ceiling = ground_and_ceiling(step.boxes, xy[..., 0], xy[..., 1], step.start_height + 0.1)[1].min(axis=1)
    top = max(shape.start[2] + shape.radius for shape in step.robot.base.shapes)
    belly = min(shape.start[2] - shape.radius for shape in step.robot.base.shapes)
    above, below = ceiling - state.position[:, 2] - top, state.position[:, 2] + belly - step.start_height
    margin = np.minimum((above + below) / 2, 0.08)
    return np.maximum(margin - np.minimum(above, below), 0) * np.isfinite(ceiling)


@_term()
def misstep(step: Step) -> np.ndarray:
    """The feet that have sunk below the ground of the start, as into a gap; in full from 10 cm on."""
    return np.clip((step.start_height[:, None] - step.after.feet[:, :, 2]) / 0.1, 0, 1).sum(axis=1)


@_term()
def posture(step: Step) -> np.ndarray:
    return _squares(step.after.angles - step.robot.rest)


@_term()
def fidgeting(step: Step) -> np.ndarray:
    """Where the robot should stand: the paper's offset from the rest pose, and the lifted feet."""
    return step.command.should_stand * (np.sqrt(posture(step)) + (~step.touching).sum(axis=1))


@_term()
def foot_acceleration(step: Step) -> np.ndarray:
    return np.sqrt(_squares(step.foot_velocity - step.foot_velocity_before)).sum(axis=1) / STEP_SECONDS


@_term()
def foot_force(step: Step) -> np.ndarray:
    """Over 700 N, squared. The cap keeps one crash from swamping a batch."""
    return _squares(np.clip(step.loads.peaks[:, step.robot.shapes_of("foot")] - 700, 0, 2000))


@_term()
def landing(step: Step) -> np.ndarray:
    """At each touchdown, the foot's speed just before, squared. Simulators agree on it, unlike on force."""
    lands = step.touching & ~step.touching_before
    return (lands * _squares(step.foot_velocity_before)).sum(axis=1) / STEP_SECONDS


@_term()
def slip(step: Step) -> np.ndarray:
    planted = step.touching & step.touching_before
    return (planted * np.sqrt(_squares(step.foot_velocity))).sum(axis=1)


@_term()
def collision(step: Step) -> np.ndarray:
    return (step.loads.peaks[:, step.robot.shapes_of("thigh", "knee", "shank")] > 1).sum(axis=1)


@_term()
def stumble(step: Step) -> np.ndarray:
    forces = step.loads.forces[:, step.robot.shapes_of("foot")]
    return (_squares(forces[..., :2]) > 4 * forces[..., 2] ** 2 + 1).any(axis=1)


@_term()
def out_of_step(step: Step) -> np.ndarray:
    """The share of the feet that are down when the clock has them swing, or up when it has them stand."""
    wrong = np.where(step.touching, step.swing, -step.swing)
    return ~step.command.should_stand * np.clip(2 * wrong, 0, 1).mean(axis=1)


@_term()
def low_swing(step: Step) -> np.ndarray:
    """How far swinging feet stay under an arc of a fifth of the standing height, in units of that.

    The arc ends level. A plain sine would meet the ground at over 1 m/s, and so pay for stamping.
    """
    lacking = step.swing**2 - step.clearance / (0.2 * step.robot.standing_height)
    return ~step.command.should_stand * (np.maximum(lacking, 0) * np.clip(3 * step.swing, 0, 1)).sum(axis=1)
