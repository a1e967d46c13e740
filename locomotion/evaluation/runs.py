"""One episode for each of a few robots in MuJoCo, and what came of it."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.stats import binomtest
from tqdm import tqdm

from locomotion.courses.kinds import Kind
from locomotion.evaluation.perception import MappedSight, make_sight
from locomotion.evaluation.piloted import Piloted, controller
from locomotion.navigation.navigator import Agent
from locomotion.physics.interface import STEP_SECONDS
from locomotion.physics.reference import MuJoCo
from locomotion.policy import Policy
from locomotion.robots import load_robot
from locomotion.tasks.environment import Environment, Outcome
from locomotion.tasks.episodes import Fixed
from locomotion.tasks.settings import Dynamics, Erfi, Task
from locomotion.tasks.sight import Sight

FORCE_LIMIT = 1500.0  # N on a foot, at which the parkour paper ends an episode
_GROUP = 10  # robots at a time; each needs a map of its own


def tested(task: Task) -> Task:
    """Without what only training has. Motor limits, delay and the noise of the robot's own senses stay."""
    dynamics = Dynamics(friction=task.dynamics.friction, delay=task.dynamics.delay)
    noise = dataclasses.replace(task.noise, order=0.0)
    return dataclasses.replace(
        task, erfi=Erfi(variant="none"), dynamics=dynamics, noise=noise, rewards={}, takeover=0.0
    )


def tested_kinds(task: Task) -> list[Kind]:
    """Flat ground and the scenarios' legs are only there to help training, unless there is nothing else."""
    kinds: list[Kind] = [kind for kind, weight in task.courses.items() if weight and kind != "flat"]
    kinds = [kind for kind in kinds if not kind.startswith("leg_")] or kinds
    return kinds or ["flat"]


def stage(
    policy: Agent, kinds: list[Kind], difficulty: float, sight: Sight, rng: np.random.Generator
) -> Environment:
    simulator = MuJoCo(load_robot(policy.task.senses.robot), len(kinds))
    return Environment(tested(policy.task), simulator, Fixed(kinds, difficulty), sight, rng)


def play(
    policy: Callable[[list[np.ndarray]], np.ndarray], environment: Environment, sight: Sight
) -> Iterator[tuple[Outcome, np.ndarray]]:
    """Each step's outcome, and the (N,) robots whose episodes it belongs to."""
    running = np.ones(environment.count, bool)
    while running.any():
        outcome = environment.step(policy(environment.observe()))
        yield outcome, running
        ended = running & (outcome.fell | outcome.timed_out)
        running = running & ~ended
        if isinstance(sight, MappedSight):
            for robot in np.flatnonzero(ended).tolist():
                sight.close(robot)


def evaluate(
    policy: Agent,
    *,
    difficulty: float,
    runs: int,
    seed: int,
    perception: str,
    courses: list[Kind] | None = None,
) -> dict[str, Any]:
    """The courses take turns. With one seed and number of runs, every perception meets the same episodes."""
    cycle = courses or tested_kinds(policy.task)
    kinds = [cycle[run % len(cycle)] for run in range(runs)]
    sight = make_sight(perception, policy.task.senses, min(runs, _GROUP), np.random.default_rng([seed, 0]))
    groups = []
    with tqdm(total=runs, unit=" runs", leave=False, disable=None) as bar:
        for first in range(0, runs, _GROUP):
            rng = np.random.default_rng([seed, 1, first])
            environment = stage(policy, kinds[first : first + _GROUP], difficulty, sight, rng)
            groups.append(_record(controller(policy, environment, sight), environment, sight))
            bar.update(environment.count)
    record = {name: np.concatenate([group[name] for group in groups]) for name in groups[0]}
    succeeded, motor = record["succeeded"] > 0, load_robot(policy.task.senses.robot).motor
    limits = {"joint_speed": motor.max_speed, "torque": motor.max_torque, "foot_force": FORCE_LIMIT}
    return {
        "success": float(succeeded.mean()),
        "success_interval": [
            float(x) for x in binomtest(int(succeeded.sum()), runs).proportion_ci(method="wilson")
        ],
        "success_by_course": {kind: float(succeeded[np.equal(kinds, kind)].mean()) for kind in cycle[:runs]},
        "falls": float(record["fell"].mean()),
        "over_force_limit": float((record["foot_force"] > FORCE_LIMIT).mean()),
        "legs_touching": float(record["legs_touching"].sum() / record["steps"].sum()),
        "seconds": float(record["steps"].mean() * STEP_SECONDS),
        "metres": float(record["metres"].mean()),
        "skills": {
            name.removeprefix("skill "): float(metres.sum() / record["metres"].sum())
            for name, metres in record.items()
            if name.startswith("skill ")
        },
        "peaks": {
            name: {
                "median": float(np.median(record[name])),
                "most": float(record[name].max()),
                "limit": limit,
            }
            for name, limit in limits.items()
        },
        "difficulty": difficulty,
        "runs": runs,
        "seed": seed,
        "perception": perception,
        "policy_steps": policy.steps,
        "weights_id": sight.weights_id if isinstance(sight, MappedSight) else None,
    }


def _record(policy: Policy | Piloted, environment: Environment, sight: Sight) -> dict[str, np.ndarray]:
    """(N,) peaks and sums over each robot's episode."""
    feet, legs = environment.robot.shapes_of("foot"), environment.robot.shapes_of("thigh", "knee", "shank")
    record: dict[str, np.ndarray] = {}
    for outcome, running in play(policy, environment, sight):
        peaks = {
            "joint_speed": np.abs(environment.state.speeds).max(axis=1),
            "torque": np.abs(outcome.loads.torques).max(axis=(1, 2)),
            "foot_force": outcome.loads.peaks[:, feet].max(axis=1),
        }
        sums = {
            "succeeded": outcome.succeeded,
            "fell": outcome.fell,
            "legs_touching": outcome.loads.peaks[:, legs].any(axis=1),
            "steps": running,
            "metres": np.hypot(*environment.state.velocity.T[:2]) * STEP_SECONDS,
        }
        if isinstance(policy, Piloted):
            # By distance, since any skill will do for waiting at the goal.
            for n, name in enumerate(policy.skills.names):
                sums[f"skill {name}"] = sums["metres"] * (policy.skills.active == n)
        record |= {name: np.maximum(record.get(name, 0), value * running) for name, value in peaks.items()}
        record |= {name: record.get(name, 0) + value * running for name, value in sums.items()}
    return record
