"""Learning to navigate by DAgger: the learner steers, and a teacher says what it would have done."""

import math
from pathlib import Path

import numpy as np
import torch
from rsl_rl.models import MLPModel
from scipy.spatial.transform import Rotation
from tensordict import TensorDict
from torch.nn.functional import smooth_l1_loss

from locomotion.learning import lessons
from locomotion.learning.navigation import NavigationLearner
from locomotion.navigation.coach import advice
from locomotion.navigation.navigator import COMMAND, OWN, Navigator, load_navigator, outputs_for
from locomotion.physics.interface import Simulator
from locomotion.policy import Policy

_RATE, _LAST_RATE = 2e-3, 5e-5
_LESSONS = 2048  # in a minibatch
_HEIGHTS = 200.0  # per metre that a student misreads; a thousand heights teach more than nine outputs
_TURN, _SHIFT = 0.35, np.array([0.15, 0.15, 0.04])  # of another view: a deviation in radians, and most metres
_GUIDED = 0.25  # of a run, in which the teacher hands the robots over; alone they would not get far at first


class Imitator(NavigationLearner):
    """A student of a navigator is given that one's layers, and learns only the reader before them.

    The critic learns too, so that PPO can go on from here.
    """

    _teacher: Navigator | None  # or else the coach

    def keep_in(self, folder: Path) -> None:
        if self._teacher and self._latents:
            self._begin_as(self._teacher)
        self._lessons.keep_in(folder / lessons.FILE_NAME, anew=not self.steps)
        if self._teacher:
            self._lessons.ask_again(self._teacher.network)

    def _begin_as(self, teacher: Navigator) -> None:
        """Take its layers, and in a new run also its reader, if it has one for this latent."""
        self.take_layers(teacher.network, self._settings.teacher)
        for parameters in self._network.weights, self._network.biases:
            parameters.requires_grad_(False)
        if not self.steps and teacher.weights_id == self.weights_id:
            self._network.reader.load_state_dict({k: torch.tensor(v) for k, v in teacher.reader.items()})

    def _assemble(self, simulator: Simulator, images: int) -> tuple[MLPModel, MLPModel]:
        models = super()._assemble(simulator, images)
        sizes = {name: self._observation[name].shape[1] for name in lessons.PARTS}
        self._lessons = lessons.Lessons(sizes, self.training.steps * self._settings.views, self._rng)
        return models

    def _load_skills(self) -> dict[str, Policy]:
        name = self._settings.teacher
        self._teacher = None if name == "coach" else load_navigator(str(name))
        return self._teacher.skills if self._teacher else super()._load_skills()

    def _inputs(self, own: list[np.ndarray], truth: np.ndarray) -> dict[str, torch.Tensor]:
        if self._teacher:
            asked = np.hstack([*own, truth], dtype=np.float32)
            taught = self._teacher.network([asked])
        else:
            skills, state, asked = self.environment.skills, self.environment.state, truth[:, :0]
            taught = outputs_for(
                advice(self.environment.command, state, skills.index), state, len(skills.names)
            )
        inputs = super()._inputs(own, truth)
        return inputs | {
            "seen": inputs[self._reads],
            "taught": torch.from_numpy(taught),
            "asked": torch.from_numpy(asked),
        }

    def _act(self) -> np.ndarray:
        """Nearly as in use. A skill drawn by chance in mid-jump would end many episodes early."""
        super()._act()
        means, _, logits = self.ppo.actor.output_distribution_params
        seen, taught, asked = (self._observation[name].cpu().numpy() for name in lessons.PARTS)
        self._lessons.add(seen, taught, asked)
        for _ in range(self._settings.views - 1):
            self._look_again()
        # The golden ratio spreads the guided robots over all kinds of course.
        guided = np.arange(len(seen))[:, None] * 0.618034 % 1 > self.steps / (_GUIDED * self.training.steps)
        outputs = np.where(guided, taught, torch.hstack([means, logits]).cpu().numpy())
        commands = self._rng.normal(outputs[:, : COMMAND.size], self.training.learning.first_std)
        return np.column_stack([commands, outputs[:, COMMAND.size :].argmax(axis=1)])

    def _look_again(self) -> None:
        """A map costs ten times its latent. Half of the views face backward, which the skills do as well."""
        assert self._teacher and self._latents
        count = self.environment.count
        moves = np.tile(np.eye(4), (count, 1, 1))
        yaws = self._rng.normal(np.pi * self._rng.integers(2, size=count), _TURN)
        moves[:, :3, :3] = Rotation.from_rotvec(np.outer(yaws, [0, 0, 1])).as_matrix()
        moves[:, :3, 3] = self._rng.uniform(-_SHIFT, _SHIFT, (count, 3))
        *own, truth = self.environment.observe_from(moves)
        seen, asked = (np.hstack([*own, view]) for view in (self._latents.look(moves), truth))
        self._lessons.add(seen, self._teacher.network([asked]), asked)

    def _update(self) -> dict[str, float]:
        """`fresh` is the loss on what has just been seen, before it is learnt."""
        ppo, learning, settings = self.ppo, self.training.learning, self._settings
        remaining = (1 + math.cos(math.pi * self.steps / self.training.steps)) / 2
        ppo.optimizer.param_groups[0]["lr"] = ppo.learning_rate = _LAST_RATE + _RATE * remaining
        fresh = ppo.storage.observations.flatten(0, 1)
        with torch.no_grad():
            losses = {"fresh": self._imitation(*(fresh[name] for name in lessons.PARTS)).item()}
        for _ in range(math.ceil(len(fresh) * settings.views * settings.replays / _LESSONS)):
            drawn = (part.to(self.device) for part in self._lessons.draw(_LESSONS))
            losses["imitation"] = self._descend(self._imitation(*drawn))
        for batch in ppo.storage.mini_batch_generator(learning.minibatches, learning.epochs):
            losses["value"] = self._descend((ppo.critic(batch.observations) - batch.returns).square().mean())
        ppo.storage.clear()
        return losses

    def _imitation(self, seen: torch.Tensor, taught: torch.Tensor, asked: torch.Tensor) -> torch.Tensor:
        actor, learning = self.ppo.actor, self.training.learning
        with torch.autocast(self.device, torch.bfloat16, learning.bfloat16):
            actor(TensorDict({self._reads: seen}, [len(seen)]), stochastic_output=True)
        command, logits = taught.tensor_split([COMMAND.size], dim=1)
        wanted = command, torch.full_like(command, learning.first_std), logits
        loss = actor.get_kl_divergence(wanted, actor.output_distribution_params).mean()
        if not (self._teacher and self._latents):
            return loss
        return loss + _HEIGHTS * smooth_l1_loss(actor.mlp.geometry.float(), asked[:, OWN.size :], beta=0.1)

    def _descend(self, loss: torch.Tensor) -> float:
        self.ppo.optimizer.zero_grad()
        loss.backward()
        self.ppo.optimizer.step()
        return loss.item()
