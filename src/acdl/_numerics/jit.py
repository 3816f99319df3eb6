"""The one way in which kernels are compiled."""

import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba

from acdl._utils.code import hash_sources

Function = TypeVar("Function", bound=Callable[..., Any])

# Reassociation lets reductions use SIMD; the flags that assume no infinity stay off.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}

_hash_module = functools.cache(hash_sources)


def kernel(function: Function) -> Function:
    """Inlining lets LLVM drop the reference counting of arrays passed between kernels."""
    # Numba watches only a kernel's own file. It names its cache after the kernel, so this suffix
    # also recompiles it when a kernel or constant that it takes from another file changes.
    function.__qualname__ += f"_{_hash_module(function.__module__)[:8]}"
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy", forceinline=True)(
        function
    )
    with suppress(RuntimeError):  # with nowhere to write, it compiles in every process
        compiled.enable_caching()
    return compiled
