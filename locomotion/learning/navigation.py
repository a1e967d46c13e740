"""Learning to navigate over frozen skills: by PPO, or by imitating a teacher where the student goes."""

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
from locomotion.navigation.navigator import (
    COMMAND,
    GEOMETRY,
    LATENT,
    OWN,
    Navigator,
    load_navigator,
    outputs_for,
)
from locomotion.navigation.scripted import advice
from locomotion.navigation.skills import DECISION_STEPS, Skills, load_skills
from locomotion.physics.interface import STEP_SECONDS, Simulator
from locomotion.tasks import mirrors
from locomotion.tasks.episodes import Varied
from neural_scene import InputError

_IMITATION_RATE = 1e-3


class NavigationLearner(Learner):
    """Its steps are decisions, and its levels are shares of a route. The critic always sees the truth."""

    _SECONDS, _ACTIONS = DECISION_STEPS * STEP_SECONDS, COMMAND.size + 1
    environment: Navigation

    def save_policy(self, path: Path) -> None:
        Navigator(self.policy(), self._skills, self.weights_id).save(path)

    def _assemble(self, simulator: Simulator, images: int) -> tuple[MLPModel, MLPModel]:
        task, learning, navigation = self.training.task, self.training.learning, self.training.navigation
        assert navigation is not None
        self._scripted, self._teacher = navigation.teacher == "scripted", None
        if navigation.teacher and not self._scripted:
            self._teacher = load_navigator(navigation.teacher)
        if self._teacher and self._teacher.weights_id:
            raise InputError(
                f"navigation.teacher: {navigation.teacher} reads the latent; name one that sees truth"
            )
        self._skills = self._teacher.skills if self._teacher else load_skills(navigation.skills)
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
        actor = self._model(self.seen, outputs, 0.05, "seen" if self._latents else "known", spread)
        return actor, self._model(self._known, Spectrum(mirrors.scalars(1), images), 0.3)

    def _observe(self) -> TensorDict:
        *own, truth = parts = self.environment.observe()
        known = self._known(np.hstack([*parts, *self.environment.secrets()], dtype=np.float32))
        observation = {"known": known}
        if self._latents:
            latent = self._latents.look(self.environment)
            observation["seen"] = self.seen(np.hstack([*own, latent], dtype=np.float32))
        if self._teacher:
            observation["taught"] = torch.from_numpy(self._teacher.network([*own, truth]))
        elif self._scripted:
            skills, state = self.environment.skills, self.environment.state
            wanted = advice(self.environment.command, state, skills.index)
            observation["taught"] = torch.from_numpy(outputs_for(wanted, state, len(skills.names)))
        return TensorDict(observation, [len(known)]).to(self.device)

    def _update(self) -> dict[str, float]:
        """Under a teacher the critic still learns, so that PPO can go on from there."""
        if not (self._teacher or self._scripted):
            return super()._update()
        ppo, learning, losses = self.ppo, self.training.learning, []
        ppo.optimizer.param_groups[0]["lr"] = _IMITATION_RATE
        for batch in ppo.storage.mini_batch_generator(learning.minibatches, learning.epochs):
            ppo.actor(batch.observations, stochastic_output=True)
            command, logits = batch.observations["taught"].tensor_split([COMMAND.size], dim=1)
            taught = command, torch.full_like(command, learning.first_std), logits
            imitation = ppo.actor.get_kl_divergence(taught, ppo.actor.output_distribution_params).mean()
            value = (ppo.critic(batch.observations) - batch.returns).square().mean()
            ppo.optimizer.zero_grad()
            (imitation + value).backward()
            ppo.optimizer.step()
            losses.append((imitation.item(), value.item()))
        ppo.storage.clear()
        return dict(zip(("imitation", "value"), np.mean(losses, axis=0).tolist(), strict=True))
