"""Numba compilation with a cache that may be unwritable, damaged or out of date."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache


def compiled(*, shared: tuple[Path, ...] = (), **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, cached on disk if there is a place for the cache.

    `shared` are the source files whose helpers and constants get compiled in; by default, those beside
    the function's own. Numba alone would not notice that they changed.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        dispatcher = numba.njit(**options)(function)
        sources = shared or tuple(Path(inspect.getfile(function)).parent.glob("*.py"))
        with contextlib.suppress(RuntimeError):  # a read-only install with no writable home
            dispatcher._cache = _Cache(function, _last_change(sources))
        return dispatcher

    return decorate


@functools.cache
def _last_change(sources: tuple[Path, ...]) -> int:
    return max((path.stat().st_mtime_ns for path in sources), default=0)


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any], last_change: int) -> None:
        super().__init__(function)
        self._last_change = last_change

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), self._last_change

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # A power cut leaves empty files, and unpickling them can raise anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):  # A full disk, or a damaged index that cannot be replaced.
            super().save_overload(signature, result)
