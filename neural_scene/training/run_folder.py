"""Where training runs go: OUTPUT/version_N, so that a new run never overwrites an old one."""

import itertools
from pathlib import Path

from neural_scene.errors import InputError
from neural_scene.networks.checkpoint import SHIPPED

RESUME_FILE = "last.ckpt"


def new_run(output: Path) -> Path:
    if output.resolve().is_relative_to(SHIPPED.resolve()):
        raise InputError(f"output: {output} holds the shipped weights; choose another folder")
    for number in itertools.count(max(_versions(output), default=-1) + 1):
        run = output / f"version_{number}"
        try:
            run.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return run


def newest_run(output: Path, holding: str) -> Path | None:
    """The last run in `output` that has a file or folder named `holding`."""
    runs = (output / f"version_{number}" for number in sorted(_versions(output), reverse=True))
    return next((run for run in runs if (run / holding).exists()), None)


def _versions(output: Path) -> list[int]:
    numbers = (path.name.removeprefix("version_") for path in output.glob("version_*"))
    return [int(number) for number in numbers if number.isdecimal()]
