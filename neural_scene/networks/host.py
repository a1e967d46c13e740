"""Leaving torch's thread count and random numbers to the host program."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Run torch on `count` threads within the block."""
    before = torch.get_num_threads()
    if before == count:
        yield
        return
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextlib.contextmanager
def private_initialisation() -> Iterator[None]:
    """Modules built within the block are on the CPU, and draw their weights from a generator of their own."""
    with torch.device("cpu"), _OwnGenerator():
        yield


class _OwnGenerator(TorchFunctionMode):
    """Not `fork_rng`: restoring the global generator would make other threads draw the same numbers twice."""

    def __init__(self) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(0)

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if "generator" in kwargs or function in (torch.Tensor.uniform_, torch.Tensor.normal_, torch.rand):
            kwargs = {**kwargs, "generator": self._generator}
        return function(*args, **kwargs)
