"""rsl-rl's PPO on one of our environments."""

import copy
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from rsl_rl.algorithms import PPO
from rsl_rl.models import MLPModel
from rsl_rl.modules.distribution import GaussianDistribution
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict

from locomotion.learning.networks import Spectrum, TiedMLP
from locomotion.learning.retries import Retries
from locomotion.learning.settings import Training
from locomotion.learning.soap import Soap
from locomotion.physics.interface import STEP_SECONDS, Simulator
from locomotion.physics.mixed import Mixed
from locomotion.physics.reference import MuJoCo
from locomotion.physics.stepper import Stepper
from locomotion.policy import Policy
from locomotion.robots import Robot, load_robot
from locomotion.tasks import mirrors
from locomotion.tasks.environment import SECRETS, Environment
from locomotion.tasks.episodes import Levels
from locomotion.tasks.observation import layout
from locomotion.tasks.sight import FaultySight
from neural_scene import InputError

_LINGERING = 0.3  # seconds at the goal, on average, before an episode is cut short
_SIMULATORS: dict[str, Callable[[Robot, int], Simulator]] = {
    "stepper": Stepper,
    "mujoco": lambda robot, count: MuJoCo(robot, count, threads=torch.get_num_threads()),
    "both": Mixed,
}


def take_layers(
    mlp: TiedMLP, seen: Spectrum, layers: list[tuple[np.ndarray, np.ndarray]], source: object
) -> None:
    """`TiedMLP.tie`, for layers that may not fit."""
    hidden = [len(bias) for _, bias in layers[:-1]]
    if hidden != [len(bias) * mlp.images for bias in mlp.biases[:-1]]:
        raise InputError(f"{source} was trained with learning.hidden = {hidden}; keep it")
    mlp.tie(layers, seen)
    for (was, _), (now, _) in zip(layers, mlp.untied(seen), strict=True):
        if not np.allclose(was, now[: len(was)], atol=0.01):
            raise InputError(f"{source} is not symmetric; set learning.symmetric=false")


class Learner:
    _SECONDS, _ACTIONS = STEP_SECONDS, 12  # of one step
    weights_id: str | None = None  # of the perception that the policy depends on
    _observation: TensorDict

    def __init__(self, training: Training, device: str = "cpu", steps: int = 0) -> None:
        """`steps` were taken before, so that a resumed run does not meet the same episodes again."""
        self.training, self.device, self.steps, self.inherited_steps = training, device, steps, 0
        task, learning = training.task, training.learning
        robot, count = load_robot(task.senses.robot), learning.robots
        rng = np.random.default_rng([training.seed, steps])
        torch.manual_seed(int(rng.integers(2**62)))  # rsl-rl draws from the global generator.
        simulator = _SIMULATORS[training.simulator](robot, count)
        self.levels, self._rng = Levels(task, count, rng), rng
        self._hasty = rng.random(count) < learning.cut_short
        images = (4 if robot.hind_legs_mirrored else 2) if learning.symmetric else 1
        self.ppo = PPO(
            *self._assemble(simulator, images),
            RolloutStorage("rl", count, learning.rollout, self._observation, [self._ACTIONS], device),
            num_learning_epochs=learning.epochs,
            num_mini_batches=learning.minibatches,
            gamma=learning.discount,
            lam=learning.gae_lambda,
            entropy_coef=learning.entropy,
            desired_kl=learning.kl,
            use_clipped_value_loss=False,
            use_mixed_precision=learning.bfloat16,
            device=device,
        )
        self._retries = Retries(
            self.environment, learning.retries, round(learning.rewind / self._SECONDS), rng
        )
        # The actor's network, as its mean over about the last `averaged` steps.
        self.mean, self.averaged = copy.deepcopy(self.ppo.actor.mlp).requires_grad_(False), 0.0
        if learning.optimiser == "soap":
            self.ppo.optimizer = Soap(self.ppo.optimizer.param_groups[0]["params"], self.ppo.learning_rate)

    def keep_in(self, folder: Path) -> None:
        """For what is too large to write anew with each checkpoint."""

    def restart(self) -> None:
        """Begin every episode anew, as after a change of the levels."""
        self.environment.reset(robots := np.arange(self.environment.count))
        self._retries.forget(robots)
        self._observation = self._observe()

    def iterate(self) -> dict[str, float]:
        """Collect one batch and learn from it. Returns figures for the log; rewards are per second."""
        rewards: Counter[str] = Counter()
        ends: Counter[str] = Counter()
        lenient_steps = self.training.task.curriculum.lenient_steps
        self.environment.strictness = min(0.1 + 0.9 * self.steps / lenient_steps, 1) if lenient_steps else 1
        with torch.no_grad():
            for _ in range(self.training.learning.rollout):
                self._step(rewards, ends)
            self.ppo.compute_returns(self._observation)
        losses = self._update()
        batch = self.environment.count * self.training.learning.rollout
        self.steps += batch
        self._average(batch)
        return {
            "reward/total": sum(rewards.values()) / (batch * self._SECONDS),
            **{f"reward/{name}": total / (batch * self._SECONDS) for name, total in rewards.items()},
            **{f"episodes/{name}": ends[name] / ends["all"] for name in ("success", "fall") if ends["all"]},
            **({"episodes/fell_again": ends["fell_again"] / ends["retries"]} if ends["retries"] else {}),
            **{f"level/{kind}": level for kind, level in self.levels.means().items()},
            **{f"loss/{name}": loss for name, loss in losses.items()},
            "learning/rate": self.ppo.learning_rate,
            "learning/std": self.ppo.actor.output_std.mean().item(),
        }

    def policy(self) -> Policy:
        layers = self._network.untied(self.seen)
        return Policy(layers, self.environment.task, self.inherited_steps + self.steps)

    def take_layers(self, policy: Policy, source: object) -> None:
        """Make the actor compute this policy. Inputs after the policy's own start unheeded."""
        take_layers(self.ppo.actor.mlp, self.seen, policy.layers, source)
        self.averaged = 0

    def save_policy(self, path: Path) -> None:
        self.policy().save(path)

    def _assemble(self, simulator: Simulator, images: int) -> tuple[MLPModel, MLPModel]:
        """Make the environment and its first observation, and return the actor and the critic."""
        task, learning, rng = self.training.task, self.training.learning, self._rng
        sight = FaultySight(task.noise, learning.robots, rng)
        self.environment = Environment(task, simulator, self.levels, sight, rng)
        seen = mirrors.joined(*layout(task.senses).values())
        self.seen, self._known = Spectrum(seen, images), Spectrum(mirrors.joined(seen, SECRETS), images)
        self._observation = self._observe()
        return self._skill_models(images)

    def _skill_models(self, images: int, **changes: Any) -> tuple[MLPModel, MLPModel]:
        std = self.training.learning.first_std
        spread = {"class_name": GaussianDistribution, "init_std": std, "std_type": "log"}
        actor = self._model(self.seen, Spectrum(mirrors.JOINTS, images), 0.05, spread=spread, **changes)
        return actor, self._model(self._known, Spectrum(mirrors.scalars(1), images), 0.3, **changes)

    @property
    def _network(self) -> Any:
        """The actor's, as the policy's file gets it."""
        return self.mean if self.averaged else self.ppo.actor.mlp

    def _average(self, batch: int) -> None:
        """Once little is left to learn, most of an update is noise, which a running mean leaves out."""
        self.averaged = min(self.averaged + batch, self.training.learning.averaging)
        for mean, now in zip(self.mean.parameters(), self.ppo.actor.mlp.parameters(), strict=True):
            mean.lerp_(now.detach(), batch / max(self.averaged, batch))

    def _update(self) -> dict[str, float]:
        return self.ppo.update()[0]

    def _act(self) -> np.ndarray:
        return self.ppo.act(self._observation).cpu().numpy()

    def _step(self, rewards: Any, ends: Any) -> None:
        environment = self.environment
        outcome = environment.step(self._act())
        terms = np.array(list(outcome.rewards.values()), np.float32).reshape(-1, environment.count)
        rewards.update(dict(zip(outcome.rewards, terms.sum(axis=1).tolist(), strict=True)))
        done, succeeded, cut = outcome.fell | outcome.timed_out, outcome.succeeded, outcome.timed_out
        # A deadline is the task's true end. Any other only cuts an episode short, and the critic goes on.
        if environment.command.ENDS_BY_DEADLINE:
            cut = self._hasty & environment.command.should_stand & ~done
            cut &= self._rng.random(environment.count) < self._SECONDS / _LINGERING
            done, succeeded = done | cut, succeeded | cut
        cut = cut | (self._retries.are_over() & ~done)
        done, is_retrying = done | cut, self._retries.is_retrying
        first = np.flatnonzero(done & ~is_retrying)
        ends.update(all=len(first), success=int(succeeded[first].sum()), fall=int(outcome.fell[first].sum()))
        ends.update(retries=int(done[is_retrying].sum()), fell_again=int(outcome.fell[is_retrying].sum()))
        self.levels.record(first, succeeded[first])
        self._retries.go_on(np.flatnonzero(done), outcome.fell)
        self._observation = self._observe()
        extras = {"time_outs": torch.from_numpy(cut)}
        reward = torch.from_numpy(terms.sum(axis=0)).to(self.device)
        self.ppo.process_env_step(self._observation, reward, torch.from_numpy(done).to(self.device), extras)

    def _observe(self) -> TensorDict:
        """One tensor serves both networks: the actor stops reading before the secrets."""
        known = np.hstack([*self.environment.observe(), *self.environment.secrets()], dtype=np.float32)
        return TensorDict({"known": self._known(known).to(self.device)}, [len(known)])

    def _model(
        self,
        inputs: Spectrum,
        output: Spectrum,
        gain: float,
        reads: str = "known",
        spread: Any = None,
        **changes: Any,
    ) -> MLPModel:
        hidden = self.training.learning.hidden
        network = {
            "class_name": TiedMLP,
            "orbits": inputs.orbits,
            "hidden": hidden,
            "output": output,
            "gain": gain,
        }
        return MLPModel(
            self._observation,
            {"all": [reads]},
            "all",
            self._ACTIONS if spread else 1,
            network_cfg=network | changes,
            distribution_cfg=spread,
        )
