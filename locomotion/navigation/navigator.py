"""A trained navigation policy: what it reads, what its outputs mean, and its file."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from locomotion import storage
from locomotion.courses.kinds import Kind
from locomotion.navigation.geometry import GEOMETRY
from locomotion.navigation.reader import SHAPES, read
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
_READER = "reader."  # before its tensors' names in a file
# One policy serves all three scenarios.
_NAMED: dict[str, Kind] = {"navigate_a": "scenario_a", "navigate_b": "scenario_b", "navigate_c": "scenario_c"}


@dataclass(frozen=True)
class Navigator:
    """Its file holds its skills too, since it has learned just what those can do."""

    network: Policy  # `OWN` and `GEOMETRY`, to a `COMMAND` and a logit for each skill
    skills: dict[str, Policy]
    weights_id: str | None  # of the perception whose latent it reads; a teacher is given the true `GEOMETRY`
    reader: dict[str, np.ndarray]  # a student's weights for `read`

    @property
    def task(self) -> Task:
        return self.network.task

    @property
    def steps(self) -> int:
        return self.network.steps

    def decide(self, parts: list[np.ndarray], state: State, goal: Goal, view: np.ndarray) -> Orders:
        """The likeliest skill and the mean command. `parts` are the skills' observation."""
        own, view = own_inputs(parts, goal), view.reshape(len(view), -1)
        if self.weights_id:
            view = read(self.reader, np.hstack([*own, view], dtype=np.float32))
        outputs = self.network([*own, view])
        return orders(outputs[:, : COMMAND.size], outputs[:, COMMAND.size :].argmax(axis=1), state)

    def check_perception(self, weights_id: str | None) -> None:
        if self.weights_id != weights_id:
            raise InputError(
                f"this navigator reads the latent of the perception weights {self.weights_id}, not of "
                f"{weights_id}; use those weights, or train navigate_latent with it as navigation.teacher"
            )

    def save(self, path: Path) -> None:
        tensors, description = self.network.stored()
        tensors |= {_READER + name: array.astype(np.float16) for name, array in self.reader.items()}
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
    reader = {
        name.removeprefix(_READER): array.astype(np.float32)
        for name, array in tensors.items()
        if name.startswith(_READER)
    }
    has_reader = {name: array.shape for name, array in reader.items()} == SHAPES
    if len(network.layers[0][0]) != OWN.size + GEOMETRY.size or has_reader != bool(description["weights_id"]):
        raise InputError(f"{path} reads other inputs than a navigator gets; train it again")
    if course:
        network = dataclasses.replace(network, task=dataclasses.replace(network.task, courses={course: 1}))
    skills = {
        name: Policy.restored(tensors, about, path, f"{name}/") for name, about in description["skills"]
    }
    return Navigator(network, skills, description["weights_id"], reader)


def load_teacher(name: str) -> Navigator:
    """As `load_navigator`. A student holds its teacher, behind the reader."""
    return dataclasses.replace(load_navigator(name), weights_id=None, reader={})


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
