"""The data module: finds or generates the dataset, and keeps validation worlds out of training."""

import collections
import dataclasses
import functools
import logging
from collections.abc import Callable, Iterable
from typing import Any, cast

import lightning
import numpy as np
import torch.utils.data

from data_gen.corruptions import CorruptionSettings
from data_gen.dataset import Dataset
from data_gen.generate import generate
from data_gen.settings import MESH_FAMILY, DatasetSettings
from data_gen.simulate import simulate
from data_gen.terrain import FAMILIES
from data_gen.trajectory import Trajectory
from neural_scene.base.checks import checked_number
from neural_scene.base.config_files import suggestion
from neural_scene.base.cores import cores
from neural_scene.base.errors import InputError
from neural_scene.base.paths import expanded
from neural_scene.training.reuse import Reuse
from neural_scene.training.rollouts import Rollouts
from neural_scene.training.symmetry import SYMMETRIES, turned

_VALIDATION_EVERY = 19  # by index, so the split holds as a dataset grows; prime, as families take turns
_FAMILIES = (*FAMILIES, MESH_FAMILY)
_MOST_WORKERS = 12
_INPUT_TYPES = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}
_KEPT_WALKS, _WALK_USES = 128, 4
_LOADED_TOGETHER = 8  # frames, where batches are made from reused ones; each needs a stream of its own
_LOADED_AHEAD = 8  # by each process; they take turns, and some walks take far longer than others
_STARTER = DatasetSettings(trajectories=200, steps=50)
_log = logging.getLogger("lightning.pytorch")


class SceneData(lightning.LightningDataModule):
    """Simulated roll-outs.

    Args:
        folder: A dataset written by `neural-scene generate`.
        starter: What to generate if `folder` is missing.
        corruptions: Applied afresh whenever a trajectory is loaded.
        held_out_families: Terrain families that are only validated on.
        batch_size: Frames in a step, for each device.
        streams: Roll-outs that run side by side, for each device. Each takes 30 MB.
        longest_rollout: In frames; 3000 is five minutes at 10 Hz.
        workers: Loader processes for each device. By default none on a CPU with up to two cores.
        fresh_walks: Train on walks like the dataset's, simulated as they are needed, and only validate on
            the dataset. A long run then needs no disk and never runs out of worlds.
        uses: Times that a frame is trained on, on average, turned or mirrored. Over 1, thousands of frames
            are kept on the device, and the networks must have no feedback.
    """

    def __init__(
        self,
        folder: str = "datasets/starter",
        starter: DatasetSettings = _STARTER,
        corruptions: CorruptionSettings = CorruptionSettings(),  # noqa: B008
        held_out_families: list[str] | None = None,
        batch_size: int = 4,
        streams: int = 32,
        longest_rollout: int = 3000,
        workers: int | None = None,
        fresh_walks: bool = False,
        uses: int = 1,
    ) -> None:
        super().__init__()
        checked_number(batch_size, "data.batch_size", 1, 1024)
        checked_number(streams, "data.streams", batch_size if uses == 1 else 1, 4096)
        checked_number(longest_rollout, "data.longest_rollout", 1, 1e6)
        checked_number(workers or 0, "data.workers", 0, 256)
        checked_number(uses, "data.uses", 1, 64)
        self.folder, self.starter, self.corruptions = expanded(folder), starter, corruptions
        self.held_out_families = held_out_families or []
        for name in set(self.held_out_families) - set(_FAMILIES):
            raise InputError(
                f"data.held_out_families: unknown family {name!r}; {suggestion(name, _FAMILIES)}"
            )
        self.batch_size, self.streams, self.longest_rollout = batch_size, streams, longest_rollout
        self.workers, self.fresh_walks, self.uses = workers, fresh_walks, uses

    def prepare_data(self) -> None:
        if self.folder.is_dir() and any(self.folder.iterdir()) and not self._is_unfinished_starter():
            return
        _log.info("Generating a starter dataset in %s", self.folder)
        generate(self.folder, self.starter, workers=min(cores(), _MOST_WORKERS))

    def _is_unfinished_starter(self) -> bool:
        dataset = Dataset(self.folder)
        return not dataset.complete and dataset.settings == self.starter

    def setup(self, stage: str) -> None:
        self.dataset = Dataset(self.folder)
        for name in sorted(set(self.held_out_families) - set(self.dataset.families)):
            raise InputError(
                f"data.held_out_families: {self.folder} has no {name} walks to validate on; "
                "remove the name, or generate a dataset with that family"
            )
        self.training, self.validation = split(self.dataset.families, self.held_out_families)
        if self.fresh_walks:
            self.validation["worlds"] = sorted(self.training + self.validation["worlds"])

    def train_dataloader(self) -> Iterable[dict[str, Any]]:
        trainer = self.trainer
        assert trainer is not None
        on_gpu = trainer.strategy.root_device.type != "cpu"
        share = cores() // trainer.num_devices
        workers = self.workers
        if workers is None:
            workers = min(share - 1 if on_gpu else (share + 1) // 4, _MOST_WORKERS)
        networks, settings = cast(Any, trainer.lightning_module).networks, self.dataset.settings
        if self.uses > 1 and networks.architecture.feedback:
            raise InputError(
                "data.uses must be 1 for networks with feedback, whose frames must come in order; "
                "or set model.architecture.feedback to false, with model.grow"
            )
        seed = torch.initial_seed(), trainer.global_rank, trainer.global_step, networks.frames
        together = self.batch_size if self.uses == 1 else min(self.batch_size, _LOADED_TOGETHER)
        draw: Callable[[np.random.Generator], Trajectory] = functools.partial(
            _draw, self.dataset, self.training
        )
        if self.fresh_walks:
            settings = dataclasses.replace(settings, exclude=(*settings.exclude, *self.held_out_families))
            draw = _FreshWalks(settings, max(_WALK_USES / self.uses, 1))
        rollouts = Rollouts(
            draw_trajectory=draw,
            corruptions=self.corruptions,
            streams=max(self.streams // max(workers, 1), together),
            batch_size=together,
            longest=self.longest_rollout,
            align=networks.architecture.evidence,
            seed=seed,
            sparse=self.uses > 1,
            # Mixed precision would round them anyway, once for each layer that reads them.
            dtype=_INPUT_TYPES.get(trainer.precision, torch.float32),
        )
        loader = functools.partial(torch.utils.data.DataLoader, rollouts, None, num_workers=max(workers, 0))
        if self.uses == 1:
            return loader(pin_memory=on_gpu)
        reuse = Reuse.on(trainer.strategy.root_device, self.uses, self.batch_size)
        packed = loader(
            collate_fn=cast(Any, reuse.pack), prefetch_factor=_LOADED_AHEAD if workers > 0 else None
        )
        rng = np.random.default_rng(seed).spawn(1)[0]
        return (turned(batch, int(rng.integers(SYMMETRIES))) for batch in reuse.batches(packed, rng))


def split(families: list[str], held_out: list[str]) -> tuple[list[int], dict[str, list[int]]]:
    """The indices to train on, and those of the validation sets `worlds` and `families`."""
    usual = [index for index, family in enumerate(families) if family not in held_out]
    if len(usual) < 2:
        raise InputError(
            f"data.folder has {len(usual)} trajectories outside the held-out families, and training needs 2; "
            "generate more"
        )
    validation = {
        "worlds": usual[::_VALIDATION_EVERY],
        "families": [index for index, family in enumerate(families) if family in held_out],
    }
    training = [index for position, index in enumerate(usual) if position % _VALIDATION_EVERY]
    return training, {name: indices for name, indices in validation.items() if indices}


def _draw(dataset: Dataset, indices: list[int], rng: np.random.Generator) -> Trajectory:
    return dataset.load(indices[rng.integers(len(indices))])


class _FreshWalks:
    """Draws from the latest walks. Each has `uses` roll-outs, with other faults, as simulating takes time.

    With many more, guesses about hidden ground swing with the latest worlds.
    """

    def __init__(self, settings: DatasetSettings, uses: float) -> None:
        self._settings, self._uses = settings, uses
        self._walks: collections.deque[Trajectory] = collections.deque(maxlen=_KEPT_WALKS)

    def __call__(self, rng: np.random.Generator) -> Trajectory:
        if rng.random() < max(1 / self._uses, 1 - len(self._walks) / _KEPT_WALKS):
            self._walks.append(
                simulate(self._settings, int(rng.integers(self._settings.trajectories, 2**62)))
            )
            return self._walks[-1]
        return self._walks[rng.integers(len(self._walks))]
