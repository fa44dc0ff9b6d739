"""How kernels are compiled.

Numba's cache notices edits only in a kernel's own file. After editing a helper in another file,
delete the `__pycache__` folders.
"""

from collections.abc import Callable
from typing import Any

import numba

# Kernels never allocate, so they need no reference counting. Sums keep their order: no "reassoc".
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial function that releases the GIL. The caller passes in every array, scratch too."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no folder is writable for the cache
        return numba.njit(**_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a helper that only kernels call."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(forceinline=True, **options)(function)
