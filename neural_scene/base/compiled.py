"""How loops are compiled, with a cache that may be unwritable, damaged or out of date.

A loop that an update calls from Python returns neither a tuple with an array in it nor one of its
own arguments: while Numba hands those back, it turns Ctrl-C into a SystemError.
"""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

# Not fastmath=True, which would let the compiler assume that no point is NaN.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "arcp", "nsz", "reassoc", "afn"},
}
STRICT = {"fastmath": False}  # for geometry, where two triangles must agree about their shared edge
_PROJECT = ("neural_scene", "data_gen", "locomotion")


def compiled(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit`, bare or with options, cached on disk if there is a place for the cache."""
    if function is None:
        return functools.partial(compiled, **options)
    dispatcher = numba.njit(**_OPTIONS | options)(function)
    with contextlib.suppress(RuntimeError, OSError, KeyError):  # no writable folder, or no source file
        dispatcher._cache = _Cache(function)
    return dispatcher


inlined = compiled(inline="always")
brief = compiled(nogil=False)  # For microseconds of work, passing the GIL on costs more than keeping it.


def _fingerprint(module: str) -> str:
    """Of the module's source and that of every module of the project that it imports, directly or not."""
    modules = [module]
    for name in modules:
        modules += sorted(_read(name)[1].difference(modules))
    return hashlib.sha256(b"".join(_read(name)[0] for name in modules)).hexdigest()


@functools.cache
def _read(name: str) -> tuple[bytes, set[str]]:
    """A loaded module's source, and the project's modules that its top level imports."""
    module = sys.modules[name]
    path = getattr(module, "__file__", None)
    source = Path(path).with_suffix(".py").read_bytes() if path else b""
    imported = set()
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
            imported |= {origin, *(f"{origin}.{alias.name}" for alias in node.names)}
    return source, {each for each in imported if each in sys.modules and each.partition(".")[0] in _PROJECT}


class _Cache(FunctionCache):
    """Numba's `cache=True` misses changes in other files, and raises on a damaged cache or a full disk."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = numba.__version__, _fingerprint(function.__module__)
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, stamp)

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


class _Files(IndexDataCacheFile):
    """Labels the code. Numba saves the index first, so after a failure it can point at older code."""

    def save(self, key: Any, code: Any) -> None:
        super().save(key, (self._source_stamp, key, code))

    def load(self, key: Any) -> Any:
        entry = super().load(key)
        return entry[2] if entry and entry[:2] == (self._source_stamp, key) else None
