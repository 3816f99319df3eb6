"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Reassociation lets reductions use SIMD; the flags that assume no infinity stay off.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function) -> Function:
    """Inlining lets LLVM drop the reference counting of arrays passed between kernels."""
    return numba.njit(
        cache=True, nogil=True, fastmath=_FAST_MATH, error_model="numpy", forceinline=True
    )(function)
