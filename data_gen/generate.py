"""Write a dataset, in this process, in local processes or on a Dask cluster."""

import dataclasses
import hashlib
import logging
import os
import shutil
from pathlib import Path

from tqdm import tqdm

from data_gen.dataset import MANIFEST, Dataset, write_manifest
from data_gen.errors import DataError
from data_gen.robots import PRESETS
from data_gen.settings import RANDOM_ROBOT, DatasetSettings
from data_gen.shards import UNFINISHED, DamagedShardError, find_shards, read_shard, write_shard
from data_gen.simulate import sensing_robot, simulate
from data_gen.workers import run_all

_log = logging.getLogger(__name__)


def generate(
    folder: str | os.PathLike[str],
    settings: DatasetSettings,
    *,
    workers: int = 1,
    scheduler: str | None = None,
    progress: bool = True,
) -> Dataset:
    """Write the trajectories that `folder` lacks. The data is the same for any workers or scheduler.

    A folder with the same settings is resumed or extended, and its damaged shards are replaced.
    """
    if workers < 1:
        raise DataError(f"workers must be at least 1, not {workers}")
    folder = Path(folder).expanduser()
    digests = _check_inputs(settings)
    promised = _check_folder(folder, settings, digests)
    sound = _sound_shards(folder) if promised else set()
    missing = [index for index in range(settings.trajectories) if index not in sound]
    _check_disk(folder, len(missing) * shard_bytes(settings))
    with (
        run_all(simulate, settings, missing, workers=workers, scheduler=scheduler) as results,
        tqdm(
            desc="generating",
            unit="walk",
            total=settings.trajectories,
            initial=settings.trajectories - len(missing),
            disable=not (progress and missing),
        ) as bar,
    ):
        folder.mkdir(parents=True, exist_ok=True)
        total = max(settings.trajectories, max(sound, default=0) + 1)
        write_manifest(folder, dataclasses.replace(settings, trajectories=total), digests)
        for index, trajectory in results:
            write_shard(folder, index, trajectory)
            bar.update()
    for leftover in folder.glob(f".*.h5.*{UNFINISHED}"):
        leftover.unlink(missing_ok=True)
    return Dataset(folder)


def shard_bytes(settings: DatasetSettings) -> int:
    """A generous estimate of the mean size of a shard."""
    points = (min(settings.min_points, settings.max_points) + settings.max_points) / 2
    truth = 1.2e6 + min(settings.steps, 400) * 2e4
    return int(settings.steps * points * 6 + truth)


def _check_inputs(settings: DatasetSettings) -> list[str]:
    """Load the user's files, so that a bad one stops the run at once, and return their digests."""
    rigs = [name for name in settings.robots if name != RANDOM_ROBOT and name.lower() not in PRESETS]
    return [hashlib.sha256(repr(sensing_robot(name)).encode()).hexdigest() for name in rigs]


def _check_folder(folder: Path, settings: DatasetSettings, digests: list[str]) -> bool:
    """Whether `folder` holds a part of this dataset already. Anything else in it is refused."""
    if not (folder / MANIFEST).exists():
        if folder.exists() and (not folder.is_dir() or any(p.name[0] != "." for p in folder.iterdir())):
            raise DataError(f"{folder} exists and is not a dataset; choose a new or empty folder")
        return False
    existing = Dataset(folder)
    if not len(existing):
        return False
    for field in dataclasses.fields(settings):
        old, new = getattr(existing.settings, field.name), getattr(settings, field.name)
        if old != new and field.name != "trajectories":
            raise DataError(
                f"{folder} was made with {field.name} {old!r}, not {new!r}; match it or use a new folder"
            )
    if existing.file_digests != digests:
        raise DataError(f"a rig or mesh file has changed since {folder} was made; use a new folder")
    return True


def _sound_shards(folder: Path) -> set[int]:
    sound = set()
    for index, path in find_shards(folder).items():
        try:
            read_shard(path)
            sound.add(index)
        except DamagedShardError:
            _log.warning("shard %s is damaged and will be made again", path)
    return sound


def _check_disk(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(next(each for each in (folder.absolute() / "_").parents if each.exists())).free
    if needed > free:
        raise DataError(
            f"{folder} needs about {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free; "
            "lower trajectories, steps or max_points, or use another disk"
        )
