"""The one way in which kernels are compiled."""

import functools
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba

from acdl._utils.code import code_of

Function = TypeVar("Function", bound=Callable[..., Any])

# Reassociation lets reductions use SIMD; the flags that assume no infinity stay off.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


@functools.cache
def _hash_module(name: str) -> str:
    return code_of(name).text_hash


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
        cache = compiled._cache
        cache.load_overload = functools.partial(_load_unless_damaged, cache, cache.load_overload)
    return compiled


def _load_unless_damaged(cache: Any, load: Callable[..., Any], *arguments: Any) -> Any:
    """A file that was cut short is only a kernel to compile again."""
    try:
        return load(*arguments)
    except (EOFError, ValueError, pickle.UnpicklingError):
        return cache.flush()
