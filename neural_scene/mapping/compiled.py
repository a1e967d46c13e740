"""How this package's loops are compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Not fastmath=True, which would let the compiler assume that no point is NaN.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "arcp", "nsz", "reassoc", "afn"},
}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with Numba, and cache the result wherever there is a writable folder."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return numba.njit(**_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper into its callers."""
    return numba.njit(inline="always", **_OPTIONS)(function)
