"""Learning to navigate over frozen skills, by PPO."""

import dataclasses
from pathlib import Path

import numpy as np
import torch
from rsl_rl.models import MLPModel
from tensordict import TensorDict

from locomotion.learning.hybrid import Hybrid
from locomotion.learning.learner import Learner
from locomotion.learning.networks import Spectrum
from locomotion.navigation.environment import SECRETS, Navigation
from locomotion.navigation.latents import Latents
from locomotion.navigation.navigator import COMMAND, GEOMETRY, LATENT, OWN, Navigator
from locomotion.navigation.skills import DECISION_STEPS, Skills, load_skills
from locomotion.physics.interface import STEP_SECONDS, Simulator
from locomotion.policy import Policy
from locomotion.tasks import mirrors
from locomotion.tasks.episodes import Varied


class NavigationLearner(Learner):
    """Its steps are decisions, and its levels are shares of a route. The critic always sees the truth."""

    _SECONDS, _ACTIONS = DECISION_STEPS * STEP_SECONDS, COMMAND.size + 1
    environment: Navigation

    def save_policy(self, path: Path) -> None:
        Navigator(self.policy(), self._skills, self.weights_id).save(path)

    def _assemble(self, simulator: Simulator, images: int) -> tuple[MLPModel, MLPModel]:
        task, learning, navigation = self.training.task, self.training.learning, self.training.navigation
        assert navigation is not None
        self._settings = navigation
        self._skills = self._load_skills()
        skills = Skills(self._skills, learning.robots)
        task = dataclasses.replace(task, senses=dataclasses.replace(skills.senses, command="destination"))
        sizes = Varied(self.levels.kinds, navigation.difficulty, self._rng)
        self.environment = Navigation(task, simulator, skills, sizes, self.levels, self._rng)

        self._known = Spectrum(mirrors.joined(OWN, GEOMETRY, SECRETS), images)
        self.seen, self._latents = Spectrum(mirrors.joined(OWN, GEOMETRY), images), None
        if navigation.sees == "latent":
            self._latents = Latents(learning.robots, self.device, self._rng)
            self.weights_id = self._latents.weights_id
            self.seen = Spectrum(mirrors.joined(OWN, LATENT), 1)  # A latent has no simple mirror image.
        self._observation = self._observe()
        spread = {
            "class_name": Hybrid,
            "skills": len(self._skills),
            "init_std": learning.first_std,
            "skill_entropy": navigation.skill_entropy,
        }
        outputs = Spectrum(mirrors.joined(COMMAND, mirrors.scalars(len(self._skills))), self.seen.images)
        actor = self._model(self.seen, outputs, 0.05, "seen", spread)
        return actor, self._model(self._known, Spectrum(mirrors.scalars(1), images), 0.3)

    def _load_skills(self) -> dict[str, Policy]:
        return load_skills(self._settings.skills)

    def _observe(self) -> TensorDict:
        *own, truth = self.environment.observe()
        return TensorDict(self._inputs(own, truth), [len(truth)]).to(self.device)

    def _inputs(self, own: list[np.ndarray], truth: np.ndarray) -> dict[str, torch.Tensor]:
        if self._latents:
            self._latents.update(self.environment)
        view = self._latents.look() if self._latents else truth
        return {
            "seen": self.seen(np.hstack([*own, view], dtype=np.float32)),
            "known": self._known(np.hstack([*own, truth, *self.environment.secrets()], dtype=np.float32)),
        }
