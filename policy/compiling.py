"""numba's options for the kernels that run in every slot.

Without reference counts a kernel compiles sooner, and is quicker to call. It cannot make or return
an array, so its caller supplies them. NaN, infinity and division keep their meaning.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc", "nsz"},
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def kernel(function: _Function) -> _Function:
    """For a function that Python calls."""
    return cast(_Function, njit(cache=True, **_OPTIONS)(function))


def inner(function: _Function) -> _Function:
    """For a function that only kernels call."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
    return cast(_Function, njit(**options)(function))
