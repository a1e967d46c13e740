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
from locomotion.learning.student import Student
from locomotion.navigation.environment import SECRETS, Navigation
from locomotion.navigation.geometry import GEOMETRY
from locomotion.navigation.latents import Latents
from locomotion.navigation.navigator import COMMAND, OWN, Navigator, load_navigator
from locomotion.navigation.skills import DECISION_STEPS, Skills, load_skills
from locomotion.physics.interface import STEP_SECONDS, Simulator
from locomotion.policy import Policy
from locomotion.tasks import mirrors
from locomotion.tasks.episodes import Varied


class NavigationLearner(Learner):
    """Its steps are decisions, and its levels are shares of a route. The critic never reads the latent."""

    _SECONDS, _ACTIONS = DECISION_STEPS * STEP_SECONDS, COMMAND.size + 1
    environment: Navigation

    def save_policy(self, path: Path) -> None:
        reader = self._network.reader.state_dict() if self._latents else {}
        arrays = {name: tensor.cpu().numpy() for name, tensor in reader.items()}
        Navigator(self.policy(), self._skills, self.weights_id, arrays).save(path)

    def _assemble(self, simulator: Simulator, images: int) -> tuple[MLPModel, MLPModel]:
        task, learning, navigation = self.training.task, self.training.learning, self.training.navigation
        assert navigation is not None
        self._settings = navigation
        self._skills = self._load_skills()
        skills = Skills(self._skills, learning.robots)
        task = dataclasses.replace(task, senses=dataclasses.replace(skills.senses, command="destination"))
        sizes = Varied(self.levels.kinds, navigation.difficulty, self._rng)
        is_teacher = navigation.sees == "truth"
        self.environment = Navigation(
            task, simulator, skills, sizes, self.levels, self._rng, is_vague=is_teacher
        )

        self._known = Spectrum(mirrors.joined(OWN, GEOMETRY, SECRETS), images)
        self.seen = Spectrum(mirrors.joined(OWN, GEOMETRY), images)
        self._latents = None if is_teacher else Latents(learning.robots, self.device, self._rng)
        self.weights_id = self._latents.weights_id if self._latents else None
        self._observation = self._observe()
        spread = {
            "class_name": Hybrid,
            "skills": len(self._skills),
            "init_std": learning.first_std,
            "skill_entropy": navigation.skill_entropy,
        }
        outputs = Spectrum(mirrors.joined(COMMAND, mirrors.scalars(len(self._skills))), images)
        student = {} if is_teacher else {"class_name": Student, "spectrum": self.seen}
        actor = self._model(self.seen, outputs, 0.05, self._reads, spread, **student)
        return actor, self._model(self._known, Spectrum(mirrors.scalars(1), images), 0.3)

    @property
    def _reads(self) -> str:
        """The actor's part of the observation. A teacher stops reading before the secrets."""
        return "latent" if self._latents else "known"

    def _load_skills(self) -> dict[str, Policy]:
        places = self._settings.skills
        return load_navigator(places).skills if isinstance(places, str) else load_skills(places)

    def _observe(self) -> TensorDict:
        *own, truth = self.environment.observe()
        return TensorDict(self._inputs(own, truth), [len(truth)]).to(self.device)

    def _inputs(self, own: list[np.ndarray], truth: np.ndarray) -> dict[str, torch.Tensor]:
        inputs = {
            "known": self._known(np.hstack([*own, truth, *self.environment.secrets()], dtype=np.float32))
        }
        if self._latents:
            self._latents.update(self.environment)
            inputs["latent"] = torch.from_numpy(np.hstack([*own, self._latents.look()], dtype=np.float32))
        return inputs
