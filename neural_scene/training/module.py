"""The Lightning module: one step of many roll-outs, with detached feedback."""

import copy
import dataclasses
import logging
from typing import Any, Literal

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import Timer
from torch import Tensor

from neural_scene.base.checks import checked_number
from neural_scene.base.errors import InputError
from neural_scene.base.paths import expanded
from neural_scene.grids.features import add_feedback
from neural_scene.grids.lattice import COARSE_VOXEL, FINE_VOXEL
from neural_scene.networks.architecture import FORMAT_1, Architecture
from neural_scene.networks.checkpoint import load_checkpoint
from neural_scene.networks.completion import Networks, Refiner, feedback_from
from neural_scene.networks.latent import Autoencoder
from neural_scene.training.gradients import use_fast_gradients
from neural_scene.training.growing import grown
from neural_scene.training.losses import latent_loss, losses
from neural_scene.training.normalising import SETTLING_STEPS, normalise_blocks, plain_weights
from neural_scene.training.optimiser import Muon
from neural_scene.training.run_folder import newest_run
from neural_scene.training.sampled import predict_columns

_WARM_UP_STEPS = 40
_HOLD = 0.3  # the share of a run before the learning rate starts to fall to zero
_AVERAGED_SHARE, _MOST_AVERAGED = 0.1, 1000  # of the steps so far; steps
_GRIDS = (("coarse", COARSE_VOXEL), ("fine", FINE_VOXEL))
Stage = Literal["coarse", "refiner", "latent"]
_log = logging.getLogger("lightning.pytorch")


class SceneTraining(lightning.LightningModule):
    """Trains the coarse network, alone or together with the refiner.

    Args:
        stage: "coarse" trains the coarse network alone; "refiner" trains both together; "latent" trains
            only the autoencoder behind `Scene.latent`.
        start_from: Weights to start from; the first that exists is taken. Each is "shipped", a checkpoint,
            or a folder of runs, meaning its newest. Empty starts from random weights.
        architecture: The networks' shape, when starting from random weights.
        learning_rate: Its peak. It is zero by trainer.max_steps or trainer.max_time, whichever is first.
        weight_decay: Of the hidden layers.
        grow: Carry the weights of start_from over into `architecture`, where theirs is another.
        total_frames: Spread one schedule over this many frames, counting those that start_from has had of
            it. The trainer's limits then only end a stage, and the same command goes on from there.
        normalise: Train the blocks with batch normalisation, and wake their units that never fire. It needs
            batches from several worlds. The saved weights are plain ones.
    """

    def __init__(
        self,
        stage: Stage = "refiner",
        start_from: list[str] | str | None = None,
        architecture: Architecture = Architecture(),  # noqa: B008
        learning_rate: float = 4e-3,
        weight_decay: float = 0.05,
        grow: bool = False,
        total_frames: int | None = None,
        normalise: bool = False,
    ) -> None:
        super().__init__()
        self.learning_rate = checked_number(learning_rate, "model.learning_rate", 1e-8, 1)
        self.weight_decay = checked_number(weight_decay, "model.weight_decay", 0, 1)
        sources = [start_from] if isinstance(start_from, str) else start_from
        self.networks = _first_available(sources) if sources else Networks(architecture)
        if grow and architecture != self.networks.architecture:
            self.networks = grown(self.networks, architecture)
        elif not _agree(architecture, self.networks.architecture):
            raise InputError(
                "model.architecture differs from that of model.start_from; set only one, or set model.grow"
            )
        self.total_frames = total_frames
        if (
            total_frames is not None
            and checked_number(total_frames, "model.total_frames", 1, 1e12) <= self.networks.frames
        ):
            raise InputError(
                f"model.start_from has had its {total_frames:,} frames; raise model.total_frames"
            )
        self.stage = stage
        _prepare(self.networks, stage)
        self._average = [copy.deepcopy(self.networks).requires_grad_(False)]  # In a list, it is no submodule.
        self._normalised = normalise_blocks(self.networks) if normalise and stage != "latent" else {}
        self._earlier_steps = 0  # of the schedule's earlier stages, whose mean this one starts from
        self._rng = np.random.default_rng(torch.initial_seed())
        self._feedback: dict[int, Tensor] = {}

    @property
    def averaged(self) -> Networks:
        """A running mean of the weights, which is what gets saved. It lacks the last steps' noise."""
        self._average[0].frames = self.networks.frames
        return self._average[0]

    def on_train_start(self) -> None:
        self.averaged.to(self.device)
        if self.total_frames is not None and not self.global_step:
            self._earlier_steps = self.networks.frames // self.trainer.datamodule.batch_size  # type: ignore[attr-defined]
        if self.device.type == "cpu" and self.trainer.precision == "32-true":
            use_fast_gradients(self.networks)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["frames"] = self.networks.frames

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.networks.frames = checkpoint.get("frames", 0)

    def training_step(self, batch: dict[str, Any]) -> Tensor:
        inputs, targets, frames = batch["inputs"], batch["targets"], len(batch["slot"])
        has_feedback = self.networks.architecture.feedback
        if has_feedback:
            self._add_feedback(batch)
        if self.stage == "latent":
            coarse = self.networks.coarse(inputs[0])[0]
            terms = {"train/latent": latent_loss(self.networks.latent, coarse, batch["base"], self._rng)}
            feedback = feedback_from(coarse) if has_feedback else None
        else:
            predictions, feedback = predict_columns(
                self.networks, inputs, [each["patches"] for each in targets]
            )
            terms = {
                f"train/{grid}_{name}": term
                for (grid, voxel), predicted, wanted in zip(_GRIDS, predictions, targets, strict=False)
                for name, term in losses(predicted, wanted, voxel).items()
            }
        if feedback is not None:
            self._feedback.update(zip(batch["slot"].tolist(), map(torch.clone, feedback), strict=True))
        if self.total_frames is not None:
            self.networks.frames += frames * self.trainer.world_size
            self.trainer.should_stop |= self.networks.frames >= self.total_frames
        loss = torch.stack(list(terms.values())).sum()
        self.log_dict(terms, batch_size=frames)
        self.log("train/loss", loss, prog_bar=True, batch_size=frames)
        return loss

    def _add_feedback(self, batch: dict[str, Any]) -> None:
        slots, fresh, shifts = (batch[name].tolist() for name in ("slot", "fresh", "shift"))
        for row, slot in enumerate(slots):
            if not fresh[row]:
                add_feedback(batch["inputs"][0][row], self._feedback[slot], shifts[row])

    def optimizer_step(self, *arguments: Any, **options: Any) -> None:
        super().optimizer_step(*arguments, **options)
        steps = min(1 + (self._earlier_steps + self.global_step) * _AVERAGED_SHARE, _MOST_AVERAGED)
        weights = plain_weights(self.networks, self._normalised)
        for name, mean in self.averaged.named_parameters():
            mean.lerp_(weights[name], 1 / steps)

    def configure_optimizers(self) -> Muon:
        return Muon(self.networks, self.learning_rate, self.weight_decay)

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        for block in self._normalised.values():
            block.step = self.global_step
            if block.step == SETTLING_STEPS:
                block.wake(self.trainer.strategy.reduce)
        # Clocks differ between processes, and their weights must not.
        remaining = 1 - self.trainer.strategy.broadcast(self._progress())
        share = min((self.global_step + 1) / _WARM_UP_STEPS, 1, max(remaining, 0) / (1 - _HOLD))
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.learning_rate * share

    def _progress(self) -> float:
        if self.total_frames is not None:
            return self.networks.frames / self.total_frames
        shares = [self.global_step / self.trainer.max_steps if self.trainer.max_steps > 0 else 0.0]
        for timer in self.trainer.callbacks:  # type: ignore[attr-defined]
            if isinstance(timer, Timer) and (remaining := timer.time_remaining()) is not None:
                shares.append(timer.time_elapsed() / (timer.time_elapsed() + remaining))
        return max(shares)


def _agree(asked: Architecture, loaded: Architecture) -> bool:
    """The default agrees with any, and a config written for format 1 does not state what that implies."""
    return asked == Architecture() or loaded in (asked, dataclasses.replace(asked, **FORMAT_1))


def _prepare(networks: Networks, stage: Stage) -> None:
    """Add what the stage trains, drop what it would outdate, and freeze the rest."""
    if stage == "coarse":
        networks.refiner = None
    elif stage == "refiner":
        networks.refiner = networks.refiner or Refiner(networks.architecture)
    else:
        networks.latent = networks.latent or Autoencoder()
    for name, network in networks.named_children():
        network.requires_grad_((name == "latent") == (stage == "latent"))


def _first_available(sources: list[str]) -> Networks:
    for source in sources:
        if source == "shipped":
            _log.info("Starting from the shipped weights")
            networks = load_checkpoint()
            networks.frames = 0  # Their schedule is over, so a new one begins.
            return networks
        folder = expanded(source)
        folder = newest_run(folder, holding="checkpoint") or folder
        if any((folder / name).exists() for name in ("checkpoint", "coarse.safetensors")):
            _log.info("Starting from %s", folder)
            return load_checkpoint(folder)
    raise InputError(
        f"model.start_from: no checkpoint in {', '.join(sources)}; give its folder, or 'shipped'"
    )
