"""A training run in a folder: its progress, its log, and its files."""

import time
from pathlib import Path

import numpy as np
import torch
import yaml
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from locomotion import policy
from locomotion.config import plain
from locomotion.learning import checkpoint
from locomotion.learning.learner import Learner
from locomotion.learning.settings import Training
from neural_scene import InputError

_SAVE_SECONDS = 30
_SHOWN = {"reward": "reward/total", "success": "episodes/success", "std": "learning/std"}


def train(training: Training, folder: Path, minutes: float, start_from: Path | None = None) -> Learner:
    """Begin or resume the run in `folder`, and stop when its steps or the minutes are spent."""
    deadline = time.monotonic() + 60 * minutes
    learner = _open(training, folder, start_from)
    folder.mkdir(parents=True, exist_ok=True)
    learner.keep_in(folder)
    (folder / "config.yaml").write_text(yaml.safe_dump(plain(training), sort_keys=False))
    bar = tqdm(
        desc=folder.name,
        total=training.steps,
        initial=learner.steps,
        unit=" steps",
        unit_scale=True,
        mininterval=2,
    )
    with SummaryWriter(str(folder), purge_step=learner.steps + 1) as log, bar:
        saved = time.monotonic()
        while learner.steps < training.steps:
            figures = learner.iterate()
            if not all(np.isfinite(value) for name, value in figures.items() if name.startswith("loss/")):
                raise InputError(
                    f"training diverged, and {folder} holds its last sound state; check task.rewards"
                )
            for name, value in figures.items():
                log.add_scalar(name, value, learner.steps)
            shown = {label: figures[name] for label, name in _SHOWN.items() if name in figures}
            bar.set_postfix(shown | {"level": learner.levels.levels.mean()}, refresh=False)
            bar.update(learner.steps - bar.n)
            if time.monotonic() > deadline:
                break
            if time.monotonic() > saved + _SAVE_SECONDS:
                _save(learner, folder)
                saved = time.monotonic()
    _save(learner, folder)
    return learner


def _open(training: Training, folder: Path, start_from: Path | None) -> Learner:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if (folder / checkpoint.FILE_NAME).exists():
        return checkpoint.resume(folder / checkpoint.FILE_NAME, training, device)
    if start_from is None:
        return checkpoint.begin(training, device)
    if training.navigation or training.pilot:
        raise InputError("--start-from is for one skill; name a navigator by navigation.teacher, or by pilot")
    if (start_from / checkpoint.FILE_NAME).exists():
        return checkpoint.warm_start(start_from / checkpoint.FILE_NAME, training, device)
    return checkpoint.adopt(policy.load_policy(str(start_from)), start_from, training, device)


def _save(learner: Learner, folder: Path) -> None:
    checkpoint.save(learner, folder / checkpoint.FILE_NAME)
    learner.save_policy(folder / policy.FILE_NAME)
