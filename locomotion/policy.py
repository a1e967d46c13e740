"""A trained policy: an ordinary ReLU MLP, with the task that it was trained for."""

import functools
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from locomotion import storage
from locomotion.config import parse, plain
from locomotion.tasks.settings import Task
from neural_scene import InputError

SHIPPED = Path(__file__).parent / "policies"
FILE_NAME = "policy.safetensors"


@dataclass(frozen=True, eq=False)
class Policy:
    layers: list[tuple[np.ndarray, np.ndarray]]  # (inputs, outputs) weights, and biases
    task: Task
    steps: int  # control steps of training, with those of the run that it started from, but no rehearsal's

    def __call__(self, parts: list[np.ndarray]) -> np.ndarray:
        """(N, 12) actions for the parts of an observation."""
        x = np.hstack(parts, dtype=np.float32)
        for weight, bias in self.layers[:-1]:
            x = np.maximum(x @ weight + bias, 0)
        return x @ self.layers[-1][0] + self.layers[-1][1]

    @functools.cached_property
    def digest(self) -> str:
        """Of the weights."""
        return hashlib.sha256(
            b"".join(array.tobytes() for layer in self.layers for array in layer)
        ).hexdigest()

    def save(self, path: Path) -> None:
        storage.write(path, "policy", *self.stored())

    def stored(self, prefix: str = "") -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """A file's tensors and description."""
        tensors = {
            f"{prefix}{name}{n}": array.astype(np.float16)
            for n, layer in enumerate(self.layers)
            for name, array in zip(("weight", "bias"), layer, strict=True)
        }
        return tensors, {"task": plain(self.task), "steps": self.steps}

    @classmethod
    def restored(
        cls, tensors: dict[str, np.ndarray], description: dict[str, Any], source: Path, prefix: str = ""
    ) -> "Policy":
        layers: list[tuple[np.ndarray, np.ndarray]] = []
        while f"{prefix}weight{len(layers)}" in tensors:
            weight, bias = (tensors[f"{prefix}{name}{len(layers)}"] for name in ("weight", "bias"))
            layers.append((weight.astype(np.float32), bias.astype(np.float32)))
        return cls(layers, parse(Task, description["task"], source), description["steps"])


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.safetensors"))


def load_policy(name: str | Path) -> Policy:
    """A shipped policy by its name, a policy's file, or a training run's folder."""
    path = find_policy(name)
    return Policy.restored(*storage.read(path, "policy"), path)


def find_policy(name: str | Path) -> Path:
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"a policy is given by its name, file or run's folder, not by {type(name).__name__}")
    path = SHIPPED / f"{name}.safetensors" if name in shipped_names() else Path(name).expanduser()
    if not path.exists():
        raise InputError(
            f"no policy {str(name)!r}; give a file, a run's folder, or one of {', '.join(shipped_names())}"
        )
    return path / FILE_NAME if path.is_dir() else path
