"""Frozen skills, of which each robot follows one at a time."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from locomotion.courses.course import SKILLS
from locomotion.physics.interface import STEP_SECONDS, State
from locomotion.policy import Policy, load_policy, shipped_names
from locomotion.tasks.commands import Goal
from locomotion.tasks.observation import MAX_ACTION, layout
from locomotion.tasks.settings import Senses
from neural_scene import InputError

DECISION_STEPS = 10  # control steps between orders: 5 Hz


class Orders(NamedTuple):
    """For N robots, in the frame of their state."""

    skill: np.ndarray  # (N,) indices
    target: np.ndarray  # (N, 2)
    heading: np.ndarray  # (N,)
    seconds: np.ndarray  # (N,)

    def give(self, goal: Goal) -> np.ndarray:
        """Set the skills' goal, and return the skills."""
        goal.target[:], goal.heading[:] = self.target, self.heading
        goal.steps_left[:] = np.rint(np.clip(self.seconds, 0, 1e6) / STEP_SECONDS)
        return self.skill


def load_skills(places: Mapping[str, str | Path] | None = None) -> dict[str, Policy]:
    """The shipped skills, and those in these files or runs' folders, which may replace them."""
    shipped: dict[str, str | Path] = {name: name for name in SKILLS if name in shipped_names()}
    return {name: load_policy(place) for name, place in (shipped | dict(places or {})).items()}


def shared_senses(policies: Mapping[str, Policy]) -> Senses:
    """All that any of them reads."""
    senses = {name: policy.task.senses for name, policy in policies.items()}
    bare = {name: dataclasses.replace(one, footing=False, ceiling=False) for name, one in senses.items()}
    first = next(iter(bare))
    for name, one in bare.items():
        if one.command != "goal" or not one.scan:
            raise InputError(f"the skill {name} does not walk to a goal by a scan; use one such as walk")
        if one != bare[first]:
            raise InputError(f"the skills {first} and {name} differ in task.senses; train one from the other")
    return dataclasses.replace(
        bare[first],
        footing=any(one.footing for one in senses.values()),
        ceiling=any(one.ceiling for one in senses.values()),
    )


class Skills:
    """They share one observation, with its history and clock, so one takes over in another's stride."""

    def __init__(self, policies: Mapping[str, Policy], count: int) -> None:
        self.names, self.senses = list(policies), shared_senses(policies)
        self.active = np.zeros(count, int)
        self._policies = [(policy, list(layout(policy.task.senses))) for policy in policies.values()]
        self._parts, self._goal = list(layout(self.senses)), Goal(count)

    def index(self, name: str) -> int:
        if name not in self.names:
            raise InputError(
                f"there is no skill {name!r}, only {', '.join(self.names)}; train it, and name its run"
            )
        return self.names.index(name)

    def order(self, orders: Orders) -> None:
        self.active = orders.give(self._goal)

    def act(self, parts: list[np.ndarray], state: State) -> np.ndarray:
        """(N, 12) actions, once a control step. The orders replace the observation's command."""
        self._goal.follow(state)
        named = dict(zip(self._parts, parts, strict=True)) | {"command": self._goal.encoded()}
        self._goal.tally()
        actions = np.empty((len(self.active), 12), np.float32)
        for index in np.unique(self.active):
            (policy, reads), robots = self._policies[index], self.active == index
            actions[robots] = policy([named[part][robots] for part in reads])
        return actions.clip(-MAX_ACTION, MAX_ACTION)
