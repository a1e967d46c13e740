"""How this package's loops are compiled.

A loop that an update calls from Python returns neither a tuple with an array in it nor one of its
own arguments: while Numba hands those back, it turns Ctrl-C into a SystemError.
"""

from pathlib import Path
from typing import Any

import numba

import data_gen.compiled

# Not fastmath=True, which would let the compiler assume that no point is NaN.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "arcp", "nsz", "reassoc", "afn"},
}
_PACKAGE = Path(__file__).parents[1]
_SHARED = ("mapping/*.py", "networks/outputs.py", "ground.py")  # Loops in other files compile these in.

compiled = data_gen.compiled.compiled(
    shared=tuple(path for pattern in _SHARED for path in _PACKAGE.glob(pattern)), **_OPTIONS
)
inlined = numba.njit(inline="always", **_OPTIONS)
