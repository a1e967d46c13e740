"""All of a navigator's skills learn together by PPO, while it gives the orders.

Alone, a skill is never told that it left the robot too fast or too near an edge for the next one.
"""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rsl_rl.models import MLPModel
from tensordict import TensorDict
from torch import nn

from locomotion.learning.learner import Learner, take_layers
from locomotion.learning.networks import Spectrum, TiedMLP
from locomotion.navigation import rehearsal
from locomotion.navigation.navigator import load_teacher
from locomotion.navigation.skills import shared_senses
from locomotion.physics.interface import Simulator
from locomotion.policy import Policy
from locomotion.tasks import mirrors
from locomotion.tasks.environment import SECRETS
from locomotion.tasks.observation import layout
from locomotion.tasks.settings import Senses
from neural_scene import InputError


class Ensemble(nn.Module):
    """A `TiedMLP` for each skill. An input's last column says which of them answers."""

    def __init__(self, inputs: int, outputs: int, *, skills: int, **network: Any) -> None:
        super().__init__()
        self.skills = nn.ModuleList(TiedMLP(inputs, outputs, **network) for _ in range(skills))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        rows = [(x[:, -1] == n).nonzero()[:, 0] for n in range(len(self.skills))]
        answers = [
            mlp(x[:, :-1].index_select(0, own))
            for mlp, own in zip(self.skills, rows, strict=True)
            if len(own)
        ]
        return torch.cat(answers)[torch.cat(rows).argsort()]


class Rehearser(Learner):
    """Its file is the navigator's, with the skills as they are now. Each skill reads all that any does."""

    environment: rehearsal.Rehearsal

    def save_policy(self, path: Path) -> None:
        skills, senses = {}, self.environment.task.senses
        for (name, was), mlp in zip(self._pilot.skills.items(), self._network.skills, strict=True):
            skills[name] = Policy(
                mlp.untied(self.seen), dataclasses.replace(was.task, senses=senses), was.steps
            )
        dataclasses.replace(self._pilot, skills=skills).save(path)

    def _assemble(self, simulator: Simulator, images: int) -> tuple[MLPModel, MLPModel]:
        source = str(self.training.pilot)
        self._pilot = load_teacher(source)
        skills, senses = self._pilot.skills, shared_senses(self._pilot.skills)
        if senses.robot != simulator.robot.name:
            raise InputError(f"{source} steers the robot {senses.robot}; set task.senses.robot to that")
        task = dataclasses.replace(self.training.task, senses=senses)
        self.environment = rehearsal.Rehearsal(task, simulator, self._pilot, self.levels, self._rng)
        seen = mirrors.joined(*layout(senses).values())
        self.seen = Spectrum(seen, images)
        self._known = Spectrum(mirrors.joined(seen, SECRETS, rehearsal.SECRETS), images)
        self._observation = self._observe()
        actor, critic = self._skill_models(images, class_name=Ensemble, skills=len(skills))
        for (name, policy), mlp in zip(skills.items(), actor.mlp.skills, strict=True):
            take_layers(mlp, self.seen, _reading(senses, policy), f"{name} of {source}")
        return actor, critic

    def _observe(self) -> TensorDict:
        observation = super()._observe()
        active = torch.from_numpy(self.environment.active[:, None]).to(observation["known"])
        return observation.set("known", torch.hstack([observation["known"], active]))


def _reading(senses: Senses, policy: Policy) -> list[tuple[np.ndarray, np.ndarray]]:
    """Its layers for more senses, which it leaves unheeded."""
    (weight, bias), *rest = policy.layers
    parts, own = layout(senses), layout(policy.task.senses)
    is_read = np.repeat([name in own for name in parts], [part.size for part in parts.values()])
    wider = np.zeros((len(is_read), len(bias)), np.float32)
    wider[is_read] = weight
    return [(wider, bias), *rest]
