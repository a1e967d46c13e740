"""All that a run needs to go on: both networks, the optimiser and the curriculum."""

import dataclasses
import math
from pathlib import Path

import numpy as np
import torch

from locomotion import storage
from locomotion.config import parse, plain
from locomotion.learning.imitation import Imitator
from locomotion.learning.learner import Learner
from locomotion.learning.navigation import NavigationLearner
from locomotion.learning.rehearsal import Rehearser
from locomotion.learning.settings import Training
from locomotion.policy import Policy
from neural_scene import InputError

FILE_NAME = "checkpoint.safetensors"
_FIRST_RATE = 1e-4  # It adapts within a batch, but a fresh optimiser's first steps are large.


def begin(training: Training, device: str, steps: int = 0) -> Learner:
    if training.pilot:
        learner = Rehearser(training, device, steps)
        learner.ppo.learning_rate = _FIRST_RATE
        return learner
    if training.navigation is None:
        return Learner(training, device, steps)
    return (Imitator if training.navigation.teacher else NavigationLearner)(training, device, steps)


def save(learner: Learner, path: Path) -> None:
    tensors = {}
    for name, parameter in _parameters(learner).items():
        tensors[name] = parameter.detach().cpu().numpy()
        for key, value in learner.ppo.optimizer.state[parameter].items():
            tensors[f"{name}/{key}"] = value.cpu().numpy()
    if learner.averaged:
        tensors |= {name: mean.cpu().numpy() for name, mean in learner.mean.named_parameters("mean")}
    description = {
        "averaged": learner.averaged,
        "training": plain(learner.training),
        "steps": learner.steps,
        "inherited_steps": learner.inherited_steps,
        "learning_rate": learner.ppo.learning_rate,
        "levels": learner.levels.means(),
        "weights_id": learner.weights_id,
    }
    storage.write(path, "checkpoint", tensors, description)


def resume(path: Path, training: Training, device: str) -> Learner:
    """The run in `path`, from now on with the settings of `training`."""
    tensors, description = storage.read(path, "checkpoint")
    old = parse(Training, description["training"], path)
    _check_fit(path, old, training, may_add_senses=False)
    if (old.task.erfi.variant, old.seed) != (training.task.erfi.variant, training.seed):
        # Going on would spoil a run of ERFI's comparison, and file it under the wrong name.
        run = f"task.erfi.variant = {old.task.erfi.variant} and seed = {old.seed}"
        raise InputError(f"{path.parent} holds a run with {run}; name another folder with -o")
    if _names_skills(old) and not _names_skills(training):
        raise InputError(
            f"{path.parent} has other skills than the shipped ones; keep them with "
            f"--set navigation.skills={path.parent}, or name others"
        )
    learner = begin(training, device, description["steps"])
    if (weights_id := description.get("weights_id")) != learner.weights_id:
        raise InputError(f"{path} read the latent of the perception weights {weights_id}; start a new run")
    learner.inherited_steps = description["inherited_steps"]
    if not _parameters(learner).keys() <= tensors.keys():
        raise InputError(f"{path} holds another kind of network; start a new run")
    optimiser = learner.ppo.optimizer.state_dict()
    for index, (name, parameter) in enumerate(_parameters(learner).items()):
        if parameter.shape != tensors[name].shape:
            raise InputError(f"{path} chose among another number of skills; keep them, or start a new run")
        parameter.data.copy_(torch.from_numpy(tensors[name]))
        prefix = f"{name}/"
        moments = {
            k.removeprefix(prefix): torch.tensor(v) for k, v in tensors.items() if k.startswith(prefix)
        }
        if old.learning.optimiser == training.learning.optimiser:
            optimiser["state"][index] = moments
    learner.averaged = min(description.get("averaged", 0), training.learning.averaging)
    for name, mean in learner.mean.named_parameters("mean") if learner.averaged else ():
        mean.copy_(torch.from_numpy(tensors[name]))
    if old.navigation and old.navigation.teacher and not isinstance(learner, Imitator):
        # Imitation's spread is its own error. As exploration it causes falls, which PPO would learn to dodge.
        learner.ppo.actor.distribution.log_std_param.data.fill_(math.log(training.learning.first_std))
    optimiser["param_groups"][0]["lr"] = learner.ppo.learning_rate = description["learning_rate"]
    learner.ppo.optimizer.load_state_dict(optimiser)
    levels = [
        description["levels"].get(kind, training.task.curriculum.first) for kind in learner.levels.kinds
    ]
    learner.levels.levels[:] = np.minimum(levels, learner.levels.lasts)
    learner.restart()
    return learner


def warm_start(path: Path, training: Training, device: str) -> Learner:
    """A new run with the networks in `path`, but its own noise, optimiser and curriculum."""
    tensors, description = storage.read(path, "checkpoint")
    _check_fit(path, parse(Training, description["training"], path), training, may_add_senses=True)
    learner = Learner(training, device)
    learner.inherited_steps = description["inherited_steps"] + description["steps"]
    learner.ppo.learning_rate = _FIRST_RATE
    known = tensors["actor.mlp.weights.0"].shape[1]
    for name, parameter in _parameters(learner).items():
        values = tensors[name]
        if name.endswith("weights.0"):  # New senses come last of what the actor sees, and start unheeded.
            values = np.insert(values, [known] * (parameter.shape[1] - values.shape[1]), 0, axis=1)
        if ".mlp." in name:
            parameter.data.copy_(torch.from_numpy(values))
    return learner


def adopt(policy: Policy, source: object, training: Training, device: str) -> Learner:
    """A new run that begins as this policy, with an untrained critic."""
    old = dataclasses.replace(training, task=policy.task)
    _check_fit(source, old, training, may_add_senses=True)
    learner = Learner(training, device)
    learner.inherited_steps, learner.ppo.learning_rate = policy.steps, _FIRST_RATE
    learner.take_layers(policy, source)
    return learner


def _names_skills(training: Training) -> bool:
    navigation = training.navigation
    return navigation is not None and (bool(navigation.skills) or navigation.teacher_brings_skills)


def _parameters(learner: Learner) -> dict[str, torch.nn.Parameter]:
    """In the optimiser's order."""
    return dict(
        [*learner.ppo.actor.named_parameters("actor"), *learner.ppo.critic.named_parameters("critic")]
    )


def _check_fit(path: object, old: Training, new: Training, *, may_add_senses: bool) -> None:
    def shape(training: Training) -> dict[str, object]:
        senses = {f"task.senses.{key}": value for key, value in plain(training.task.senses).items()}
        networks = {f"learning.{key}": plain(training.learning)[key] for key in ("hidden", "symmetric")}
        return senses | networks | {"navigation.sees": training.navigation and training.navigation.sees}

    if bool(old.pilot) != bool(new.pilot):
        raise InputError(
            f"{path} is {'a' if old.pilot else 'no'} rehearsal, unlike this run; start a new run"
        )

    # Only what comes after all that the old networks read can be added.
    addable = () if old.task.senses.ceiling else ("task.senses.footing", "task.senses.ceiling")
    for (key, was), now in zip(shape(old).items(), shape(new).values(), strict=True):
        if was != now and not (may_add_senses and key in addable and now):
            raise InputError(f"{path} was trained with {key} = {was}, not {now}; keep it, or start a new run")
