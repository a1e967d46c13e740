"""Learning to navigate by DAgger: the learner steers, and a teacher says what it would have done."""

import math
from pathlib import Path

import numpy as np
import torch
from rsl_rl.models import MLPModel
from tensordict import TensorDict

from locomotion.learning import lessons
from locomotion.learning.navigation import NavigationLearner
from locomotion.navigation.coach import advice
from locomotion.navigation.navigator import COMMAND, Navigator, load_navigator, outputs_for
from locomotion.physics.interface import Simulator
from locomotion.policy import Policy
from neural_scene import InputError

_RATE, _LAST_RATE = 2e-3, 5e-5
_LESSONS = 1024  # in a minibatch
_GUIDED = (
    0.25  # of a run, over which the teacher hands the robots over. Alone they would not get far at first.
)


class Imitator(NavigationLearner):
    """The critic learns too, so that PPO can go on from here."""

    _teacher: Navigator | None  # or else the coach

    def keep_in(self, folder: Path) -> None:
        self._lessons.keep_in(folder / lessons.FILE_NAME)

    def _assemble(self, simulator: Simulator, images: int) -> tuple[MLPModel, MLPModel]:
        models = super()._assemble(simulator, images)
        width = sum(self._observation[name].shape[1] for name in ("seen", "taught"))
        self._lessons = lessons.Lessons(width, self.training.steps, self._rng)
        return models

    def _load_skills(self) -> dict[str, Policy]:
        name = self._settings.teacher
        self._teacher = None if name == "coach" else load_navigator(str(name))
        if self._teacher and self._teacher.weights_id:
            raise InputError(f"navigation.teacher: {name} reads the latent; name one that sees truth")
        return self._teacher.skills if self._teacher else super()._load_skills()

    def _inputs(self, own: list[np.ndarray], truth: np.ndarray) -> dict[str, torch.Tensor]:
        if self._teacher:
            taught = self._teacher.network([*own, truth])
        else:
            skills, state = self.environment.skills, self.environment.state
            taught = outputs_for(
                advice(self.environment.command, state, skills.index), state, len(skills.names)
            )
        return super()._inputs(own, truth) | {"taught": torch.from_numpy(taught)}

    def _act(self) -> np.ndarray:
        actions, spread = super()._act().copy(), self.training.learning.first_std
        seen, taught = (self._observation[name].cpu().numpy() for name in ("seen", "taught"))
        self._lessons.add(np.hstack([seen, taught]))
        # The golden ratio spreads the guided robots over all kinds of course.
        guided = np.arange(len(seen)) * 0.618034 % 1 > self.steps / (_GUIDED * self.training.steps)
        commands = self._rng.normal(taught[:, : COMMAND.size], spread)
        actions[guided] = np.column_stack([commands, taught[:, COMMAND.size :].argmax(axis=1)])[guided]
        return actions

    def _update(self) -> dict[str, float]:
        ppo, learning, losses = self.ppo, self.training.learning, []
        remaining = (1 + math.cos(math.pi * self.steps / self.training.steps)) / 2
        ppo.optimizer.param_groups[0]["lr"] = ppo.learning_rate = _LAST_RATE + _RATE * remaining
        width = self._observation["seen"].shape[1]
        for batch in ppo.storage.mini_batch_generator(learning.minibatches, learning.epochs):
            drawn = self._lessons.draw(_LESSONS).to(self.device)
            seen, command, logits = drawn.tensor_split([width, width + COMMAND.size], dim=1)
            taught = command, torch.full_like(command, learning.first_std), logits
            with torch.autocast(self.device, torch.bfloat16, learning.bfloat16):
                ppo.actor(TensorDict({"seen": seen}, [len(seen)]), stochastic_output=True)
                value = (ppo.critic(batch.observations) - batch.returns).square().mean()
            imitation = ppo.actor.get_kl_divergence(taught, ppo.actor.output_distribution_params).mean()
            ppo.optimizer.zero_grad()
            (imitation + value).backward()
            ppo.optimizer.step()
            losses.append((imitation.item(), value.item()))
        ppo.storage.clear()
        return dict(zip(("imitation", "value"), np.mean(losses, axis=0).tolist(), strict=True))
