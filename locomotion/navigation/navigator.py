"""A trained navigation policy: what it reads, what its outputs mean, and its file."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from locomotion import storage
from locomotion.courses.boxes import ground_and_ceiling
from locomotion.courses.kinds import Kind
from locomotion.navigation.scripted import Scripted
from locomotion.navigation.skills import Orders, load_skills
from locomotion.physics.interface import State
from locomotion.policy import Policy, find_policy, load_policy
from locomotion.tasks import mirrors
from locomotion.tasks.commands import Goal, turned
from locomotion.tasks.settings import Task
from neural_scene import InputError

COMMAND = mirrors.in_place((1, -1, -1, 1), (-1, 1, -1, 1))  # x, y, heading and timer
OWN = mirrors.joined(mirrors.VECTOR, mirrors.VECTOR, mirrors.in_place((1, -1, 1, 1), (-1, 1, 1, 1)))
# The latent reaches no farther and sees no finer, so a student can know what its teacher knows.
_CELLS, _REACH = 31, 1.94
_GRID = (np.mgrid[:_CELLS, :_CELLS].reshape(2, -1).T - _CELLS // 2) * 0.125
_GROUND = np.hypot(*_GRID.T) < _REACH
_CEILING = _GROUND & (_GRID % 0.25 == 0).all(axis=1)
GEOMETRY = mirrors.joined(*(mirrors.grid(_CELLS, _CELLS).only(kept) for kept in (_GROUND, _CEILING)))
LATENT = mirrors.scalars(512)
# One policy serves all three scenarios.
_NAMED: dict[str, Kind] = {"navigate_a": "scenario_a", "navigate_b": "scenario_b", "navigate_c": "scenario_c"}


@dataclass(frozen=True)
class Navigator:
    """Its file holds its skills too, since it has learned just what those can do."""

    network: Policy  # `OWN` and a view, to a `COMMAND` and a logit for each skill
    skills: dict[str, Policy]
    weights_id: str | None  # of the perception whose `LATENT` it reads; a teacher reads the `GEOMETRY`

    @property
    def task(self) -> Task:
        return self.network.task

    @property
    def steps(self) -> int:
        return self.network.steps

    def decide(self, parts: list[np.ndarray], state: State, goal: Goal, view: np.ndarray) -> Orders:
        """The likeliest skill and the mean command. `parts` are the skills' observation."""
        outputs = self.network([*own_inputs(parts, goal), view.reshape(len(view), -1)])
        return orders(outputs[:, : COMMAND.size], outputs[:, COMMAND.size :].argmax(axis=1), state)

    def check_perception(self, weights_id: str | None) -> None:
        if self.weights_id != weights_id:
            raise InputError(
                f"this navigator reads the latent of the perception weights {self.weights_id}, not of "
                f"{weights_id}; use those weights, or distil it again from its teacher"
            )

    def save(self, path: Path) -> None:
        tensors, description = self.network.stored()
        skills = []
        for name, policy in self.skills.items():
            arrays, about = policy.stored(f"{name}/")
            tensors |= arrays
            skills.append((name, about))
        storage.write(
            path, "navigator", tensors, description | {"skills": skills, "weights_id": self.weights_id}
        )


def own_inputs(parts: list[np.ndarray], goal: Goal) -> list[np.ndarray]:
    """`OWN`: the base's velocity and gravity as the skills get them, the goal, and the time left."""
    velocity, _, gravity = parts[:3]
    way = 2 * goal.offset / (goal.distance + 0.3)[:, None]
    far, late = np.minimum(goal.distance, 20) * 0.2, np.minimum(goal.seconds_left, 40) * 0.1
    return [velocity, gravity, np.column_stack([way, far, late])]


def geometry(state: State, boxes: np.ndarray) -> np.ndarray:
    """`GEOMETRY`: true ground and ceilings, seen from just above the feet, so that a table is no box."""
    along, across = _GRID[_GROUND].T.astype(np.float32)
    cos, sin = np.cos(state.yaw)[:, None], np.sin(state.yaw)[:, None]
    x = state.position[:, :1] + cos * along - sin * across
    y = state.position[:, 1:2] + sin * along + cos * across
    level = np.nan_to_num(state.feet[:, :, 2].min(axis=1))
    ground, ceiling = ground_and_ceiling(boxes, x, y, level + 0.15) - level[:, None]
    return np.hstack([ground.clip(-1.5, 1.5), 2 * (1 - ceiling[:, _CEILING[_GROUND]].clip(0, 1))])


def orders(commands: np.ndarray, skills: np.ndarray, state: State) -> Orders:
    """From (N, 4) of `COMMAND`, in the heading frame. Zeros say: be here in 4 s."""
    target = state.position[:, :2] + turned(np.clip(1.5 * commands[:, :2], -3, 3), state.yaw)
    heading = state.yaw + commands[:, 2].clip(-np.pi, np.pi)
    return Orders(skills.astype(int), target, heading, np.clip(4 + 1.5 * commands[:, 3], 0.5, 8))


def outputs_for(wanted: Orders, state: State, skills: int) -> np.ndarray:
    """The inverse of `orders`, as a network's outputs. The other skills keep a chance of 1 %."""
    offset = turned(wanted.target - state.position[:, :2], -state.yaw).clip(-3, 3)
    timer, logits = (wanted.seconds.clip(0.5, 8) - 4) / 1.5, 6 * np.eye(skills)[wanted.skill]
    return np.column_stack([offset / 1.5, wanted.heading - state.yaw, timer, logits]).astype(np.float32)


def load_navigator(name: str | Path) -> Navigator:
    """A shipped navigator by its name, a navigator's file, or a training run's folder."""
    course = _NAMED.get(str(name))
    path = find_policy("navigate" if course else name)
    tensors, description = storage.read(path, "navigator")
    network = Policy.restored(tensors, description, path)
    if len(network.layers[0][0]) != OWN.size + (LATENT if description["weights_id"] else GEOMETRY).size:
        raise InputError(f"{path} reads other inputs than a navigator gets; train it again")
    if course:
        network = dataclasses.replace(network, task=dataclasses.replace(network.task, courses={course: 1}))
    skills = {
        name: Policy.restored(tensors, about, path, f"{name}/") for name, about in description["skills"]
    }
    return Navigator(network, skills, description["weights_id"])


Agent = Policy | Navigator | Scripted


def load_agent(name: str, skills: Mapping[str, str | Path] | None = None) -> Agent:
    """Whatever can be judged: a skill, a navigator, or `scripted` with these skills for the shipped ones."""
    if name == "scripted":
        return Scripted(load_skills(skills))
    if skills:
        raise InputError(f"only scripted takes other skills, and {name} keeps its own; leave out --skill")
    if name in _NAMED or storage.kind_of(find_policy(name)) == "navigator":
        return load_navigator(name)
    return load_policy(name)
