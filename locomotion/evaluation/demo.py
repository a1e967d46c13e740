"""The `Pipeline` drives one robot in MuJoCo, knowing only what the robot's sensors report."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from locomotion.courses.kinds import Kind
from locomotion.evaluation.runs import stage
from locomotion.evaluation.sensors import CLOUD_STEPS, Sensors
from locomotion.evaluation.show import film, map_points
from locomotion.navigation.scripted import Scripted, Waypoints
from locomotion.navigation.skills import DECISION_STEPS, Skills, load_skills
from locomotion.physics.interface import STEP_SECONDS
from locomotion.pipeline import Pipeline
from locomotion.tasks.commands import Destination
from locomotion.tasks.environment import Environment, Outcome
from locomotion.tasks.observation import ACTION_SCALE, own_axes
from locomotion.tasks.sight import TrueSight
from neural_scene import InputError

_LAST_STEPS = 100  # after the arrival, so that the film does not await a far deadline


class Drive:
    """Iterate over it for each step's outcome, until the run ends. `pose` is the newest odometry.

    With `skills`, the pipeline is sent along the course's route; without, it gets only the destination.
    """

    def __init__(
        self, pipeline: Pipeline, environment: Environment, skills: Skills | None, rng: np.random.Generator
    ) -> None:
        assert isinstance(environment.command, Destination)
        self._pipeline, self._environment, self._goal = pipeline, environment, environment.command
        self._sensors = Sensors(environment.boxes[0], environment.robot, rng)
        self._route = skills and (skills.names, Waypoints(self._goal.routes, skills.index))

    def __iter__(self) -> Iterator[Outcome]:
        environment, sensors = self._environment, self._sensors
        for step in range(self._goal.steps_left[0]):
            state, measured = environment.state, environment.measured()
            self.pose = pose = sensors.pose(state, 0)
            if step % CLOUD_STEPS == 0:
                points, origins = sensors.cloud(state, 0)
                self._pipeline.see(points, pose, origins, feet=sensors.feet(state, 0))
            target, heading, seconds, skill = self._order(step)
            # As in `evaluate`, the goal does not drift with the odometry: a localiser would keep it so.
            to_odometry = pose @ np.linalg.inv(state.pose(0))
            place = to_odometry @ [*target, state.position[0, 2], 1]
            goal = *place[:2], heading + np.arctan2(to_odometry[1, 0], to_odometry[0, 0])
            twist = np.hstack([own_axes(state, measured.velocity), own_axes(state, measured.spin)])[0]
            joints = measured.angles[0], measured.speeds[0]
            targets = self._pipeline.act(pose, twist, *joints, goal, seconds, skill)
            yield (outcome := environment.step((targets - environment.robot.rest)[None] / ACTION_SCALE))
            if outcome.fell[0] or outcome.timed_out[0]:
                return
            if self._goal.succeeded()[0]:
                self._goal.steps_left[0] = min(self._goal.steps_left[0], _LAST_STEPS)

    def _order(self, step: int) -> tuple[np.ndarray, float, float, str | None]:
        if not self._route:
            return self._goal.target[0], 0.0, self._goal.seconds_left[0], None
        (names, waypoints), since = self._route, step % DECISION_STEPS
        if not since:
            self._orders = waypoints(self._environment.state)
        skill, target, heading, seconds = (values[0] for values in self._orders)
        return target, heading, seconds - since * STEP_SECONDS, names[skill]


def demo(
    path: Path,
    *,
    course: Kind,
    difficulty: float,
    seed: int,
    navigator: str,
    skills: Mapping[str, str],
) -> bool:
    """Write the GIF, and return whether the run succeeded."""
    is_told = navigator == "scripted"
    if skills and not is_told:
        raise InputError("a navigator keeps its own skills; use --skill with --navigator scripted")
    pipeline, rng = Pipeline(skills, None if is_told else navigator), np.random.default_rng(seed)
    scripted = Scripted(load_skills(skills))
    environment = stage(scripted, [course], difficulty, TrueSight(), rng)
    drive = Drive(pipeline, environment, Skills(scripted.skills, 1) if is_told else None, rng)

    def seen() -> np.ndarray:
        return map_points(pipeline.scene, drive.pose, environment.state)

    def titles() -> tuple[str, str]:
        return f"{pipeline.skill} ({'given route' if is_told else 'navigator'})", "neural_scene's map"

    return film(path, environment, drive, seen, titles)
