"""Many robots at one task, in either simulator."""

import copy
import dataclasses
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from locomotion import erfi
from locomotion.courses.boxes import BOX, MAX_BOXES, ground_and_ceiling, padded
from locomotion.courses.kinds import KINDS
from locomotion.physics.interface import (
    STEP_SECONDS,
    SUBSTEP_SECONDS,
    SUBSTEPS,
    Loads,
    Simulator,
    Start,
    State,
)
from locomotion.tasks import episodes, mirrors
from locomotion.tasks.commands import COMMANDS, Goal
from locomotion.tasks.observation import MAX_ACTION, Observer, own_axes, scan_points
from locomotion.tasks.rewards import EFFORT, TERMS, Step
from locomotion.tasks.settings import Task
from locomotion.tasks.sight import Sight

# What only the critic sees: see `Environment.secrets`.
SECRETS = mirrors.joined(mirrors.VECTOR, mirrors.FEET, mirrors.FEET, mirrors.JOINTS, mirrors.scalars(2))
_TROT = np.array([1, -1, -1, 1], np.float32)  # diagonal legs swing together
_LOOK_AHEAD, _LOW_STEP = 0.15, 0.06  # metres; an ordinary swing clears a low step
_SHOVE_STEPS, _SHOVE_CHANCE = 5, STEP_SECONDS / 5
_WAVER_STEPS, _SURE_WITHIN = 10, 0.4  # metres from a goal
_MOTION = "position", "rotation", "velocity", "spin", "angles", "speeds"


class Outcome(NamedTuple):
    """Of one control step; (N,) each, but for the loads."""

    fell: np.ndarray
    timed_out: np.ndarray
    succeeded: np.ndarray  # true only at an episode's end
    loads: Loads
    rewards: dict[str, np.ndarray]  # each weighted term


class Environment:
    """Call `observe` and `step` in turn, and `reset` the robots whose episodes have ended."""

    state: State

    def __init__(
        self,
        task: Task,
        simulator: Simulator,
        schedule: episodes.Schedule,
        sight: Sight,
        rng: np.random.Generator,
        command: Goal | None = None,
    ) -> None:
        self.task, self.robot, self.count = task, simulator.robot, len(schedule.kinds)
        self._simulator, self._schedule, self._sight, self._rng = simulator, schedule, sight, rng
        self._generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
        self._observer, self._points = Observer(task.senses, self.count), scan_points(task.senses)
        self._base, self._feet = self.robot.shapes_of("base"), self.robot.shapes_of("foot")
        self.command = command or COMMANDS[task.senses.command](self.count)
        self.boxes = np.zeros((self.count, MAX_BOXES), BOX)
        self.wrench = np.zeros((self.count, 6), np.float32)  # on the base; see `Simulator.step`
        self._offsets = torch.zeros(self.count, 1, 12)
        self._late = np.zeros((self.count, SUBSTEPS, 1), bool)  # the substeps that still get the old targets
        self._lowest, self._start_height, self._difficulty = np.zeros((3, self.count), np.float32)
        self._touching, self._heights = np.zeros((self.count, 4), bool), np.zeros((self.count, 4), np.float32)
        self._foot_velocity = np.zeros((self.count, 4, 3), np.float32)
        self._waver, self._bodies = np.zeros((2, self.count, 3))  # the latter: friction, payload, strength
        self.strictness = 1.0  # factor on the costs of effort
        self._steps = 0
        self.reset(np.arange(self.count))

    def reset(self, robots: np.ndarray, headings: np.ndarray | None = None) -> None:
        """Begin new episodes for these ascending indices, facing at random or along `headings`."""
        task, rng, count = self.task, self._rng, len(robots)
        self._difficulty[robots] = self._schedule.difficulties(robots)
        ground, yaw = np.empty((2, count))
        for row, robot in enumerate(robots):
            kind, difficulty = self._schedule.kinds[robot], float(self._difficulty[robot])
            course = KINDS[kind](difficulty, rng)
            self.boxes[robot], self._lowest[robot] = padded(course.boxes), course.lowest
            ground[row] = self._start_height[robot] = course.start_height
            yaw[row] = self.command.draw(robot, task, kind, course, difficulty, rng)
        yaw = yaw if headings is None else headings
        start = episodes.standing(task, self.robot, self.boxes[robots], ground, yaw, rng)
        observer = self._observer
        rows, donors = self._pair_with_donors(robots)
        if len(rows):
            episodes.take_over(start, rows, self.robot, self.state, donors)
        for memory in self._gait():
            memory[robots] = 0
            memory[robots[rows]] = memory[donors]
        observer.phase[robots] = rng.uniform(0, 2 * np.pi, count)
        observer.phase[robots[rows]] = observer.phase[donors]
        delay = np.rint(rng.uniform(*task.dynamics.delay, count) / SUBSTEP_SECONDS)
        self._late[robots, :, 0] = np.arange(SUBSTEPS) < delay[:, None]
        self._offsets[robots] = erfi.episode_offsets((count, 1, 12), task.erfi.limit, self._generator)
        self._bodies[robots] = np.column_stack([start.friction, start.payload, start.strength])
        self._sight.reset(robots, start.boxes)
        self._place(robots, start)

    def moment(self) -> list[np.ndarray]:
        """All that changes within an episode, as (N, ...) arrays. Copy them before the next step."""
        return [*(getattr(self.state, name) for name in _MOTION), *self._memories()]

    def rewind(self, robots: np.ndarray, moment: list[np.ndarray]) -> None:
        """Put these ascending indices back to their rows of a `moment` of their present episodes."""
        motion = dict(zip(_MOTION, moment, strict=False))
        for memory, rows in zip(self._memories(), moment[len(_MOTION) :], strict=True):
            memory[robots] = rows
        wxyz = np.roll(Rotation.from_matrix(motion.pop("rotation")).as_quat(), 1, axis=1)
        body = dict(zip(("friction", "payload", "strength"), self._bodies[robots].T, strict=True))
        self._place(robots, Start(boxes=self.boxes[robots], wxyz=wxyz, **motion, **body))

    def measured(self) -> State:
        """The state, with the noise of the robots' own senses."""
        state, noise = self.state, self.task.noise
        error = self._rng.random((self.count, 33), np.float32) * 2 - 1
        rotation = state.rotation.copy()
        rotation[:, 2] += error[:, 6:9] * noise.gravity
        return dataclasses.replace(
            state,
            rotation=rotation,
            velocity=state.velocity + error[:, :3] * noise.velocity,
            spin=state.spin + error[:, 3:6] * noise.spin,
            angles=state.angles + error[:, 9:21] * noise.angle,
            speeds=state.speeds + error[:, 21:] * noise.speed,
        )

    def observe(self) -> list[np.ndarray]:
        """The parts of the policy's input. Call it once between steps."""
        measured, points = self.measured(), self._points
        heights = self._sight.look(self.state, self.boxes, points) if len(points) else np.empty(0)
        return self._observer.observe(measured, self._order(), heights)

    def secrets(self) -> list[np.ndarray]:
        """The parts of `SECRETS`: true velocity, feet in the air and how high, offsets, level, delay."""
        lasting = erfi.disturbance(self.task.erfi.variant, self._offsets[:, 0], 0).numpy()
        return [
            own_axes(self.state, self.state.velocity),
            ~self._touching,
            self._heights * 8,
            lasting / self.robot.motor.max_torque * 2,
            self._difficulty[:, None],
            self._late.mean(axis=1),
        ]

    def step(self, actions: np.ndarray) -> Outcome:
        """Apply (N, 12) actions for one control step."""
        task, before, command_before = self.task, self.state, copy.copy(self.command)
        old_actions, old_targets = self._observer.actions, self._observer.targets()
        self._observer.actions = np.clip(actions, -MAX_ACTION, MAX_ACTION)
        targets = np.where(self._late, old_targets[:, None], self._observer.targets()[:, None])
        offsets = self._offsets.expand(-1, SUBSTEPS, -1)
        disturbance = erfi.disturbance(task.erfi.variant, offsets, task.erfi.limit, self._generator)
        if task.dynamics.shove and self._steps % _SHOVE_STEPS == 0:
            self._shove()
        loads = self._simulator.step(targets, disturbance.numpy(), self.wrench)
        self._steps += 1
        self.state = state = self._simulator.state()
        self.command.tally()
        self.command.follow(state)

        fell = loads.peaks[:, self._base].any(axis=1) | ~(state.rotation[:, 2, 2] > 0)
        fell |= (state.feet[:, :, 2] < self._lowest[:, None]).any(axis=1)
        step = Step(
            robot=self.robot,
            boxes=self.boxes,
            start_height=self._start_height,
            before=before,
            after=state,
            loads=loads,
            command_before=command_before,
            command=self.command,
            action_change=self._observer.actions - old_actions,
            foot_velocity=(state.feet - before.feet) / STEP_SECONDS,
            foot_velocity_before=self._foot_velocity,
            touching=loads.peaks[:, self._feet] > 1,
            touching_before=self._touching,
            clearance=self._clearance(),
            swing=np.outer(np.sin(self._observer.phase), _TROT),
            fell=fell,
        )
        rewards = {
            name: TERMS[name](step) * (weight * STEP_SECONDS * (self.strictness if name in EFFORT else 1))
            for name, weight in task.rewards.items()
            if weight
        }
        self._foot_velocity, self._touching, self._heights = step.foot_velocity, step.touching, step.clearance
        timed_out = (self.command.steps_left <= 0) & ~fell
        return Outcome(fell, timed_out, timed_out & self.command.succeeded(), loads, rewards)

    def _place(self, robots: np.ndarray, start: Start) -> None:
        self._simulator.reset(robots, start)
        self.state = self._simulator.state()
        self.command.follow(self.state)

    def _gait(self) -> list[np.ndarray]:
        observer = self._observer
        return [observer.actions, observer.history, self._touching, self._heights, self._foot_velocity]

    def _memories(self) -> list[np.ndarray]:
        return [*self._gait(), self._observer.phase, *self.command.memories()]

    def _order(self) -> np.ndarray:
        """The command as the policy hears it. Its error changes five times a second."""
        goal, share = self.command, self.task.noise.order
        if not share or not isinstance(goal, Goal):
            return goal.encoded()
        if self._steps % _WAVER_STEPS == 0:
            self._waver = 0.7 * self._waver + 0.7 * self._rng.uniform(-1, 1, self._waver.shape)
        heard, far = copy.copy(goal), np.clip(goal.distance - _SURE_WITHIN, 0, 1.5)
        error = share * far[:, None] * self._waver
        heard.target, heard.steps_left = goal.target + error[:, :2], goal.steps_left * np.exp(error[:, 2])
        heard.follow(self.state)
        return heard.encoded()

    def _clearance(self) -> np.ndarray:
        """Of the soles, above the ground or the step just ahead, whichever asks for more."""
        feet = self.state.feet
        xy = np.hstack([feet[:, :, :2], feet[:, :, :2] + _LOOK_AHEAD * self.command.way[:, None]])
        ground = ground_and_ceiling(self.boxes, xy[..., 0], xy[..., 1], self.state.position[:, 2])[0]
        ground = np.maximum(ground[:, :4], ground[:, 4:] - _LOW_STEP)
        return np.clip(feet[:, :, 2] - self.robot.foot_radius - ground, -0.2, 0.3)

    def _pair_with_donors(self, robots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of `robots` take over, as rows, and from which running robots on level ground."""
        rows = np.flatnonzero(self._rng.random(len(robots)) < self.task.takeover * (self._steps > 0))
        donors = self._rng.integers(self.count, size=len(rows))
        if not len(rows):
            return rows, donors
        level = (self.state.rotation[donors, 2, 2] > 0.97) & (np.abs(self.state.velocity[donors, 2]) < 0.5)
        fit = level & ~np.isin(donors, robots)
        return rows[fit], donors[fit]

    def _shove(self) -> None:
        mass = sum(link.mass for link in self.robot.links)
        force = self.task.dynamics.shove * mass / (_SHOVE_STEPS * STEP_SECONDS)
        shoved = self._rng.random((self.count, 1)) < _SHOVE_CHANCE * _SHOVE_STEPS
        self.wrench[:, :2] = shoved * self._rng.uniform(-force, force, (self.count, 2))
