"""The one way in which kernels are compiled."""

import functools
import gc
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.core.compiler import Compiler
from numba.core.runtime import rtsys
from numba.core.typing.templates import infer_global

from acdl._utils.code import code_of

Function = TypeVar("Function", bound=Callable[..., Any])

# Reassociation lets reductions use SIMD; the flags that assume no infinity stay off.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
# Inlining lets LLVM drop the reference counting of arrays passed between kernels.
_OPTIONS: dict[str, Any] = {
    "fastmath": _FAST_MATH,
    "error_model": "numpy",
    "forceinline": True,
    "no_cfunc_wrapper": True,
}


@functools.cache
def _hash_module(name: str) -> str:
    return code_of(name).text_hash


def kernel(function: Function, **options: Any) -> Function:
    """Compile at the first call, and cache the result on disk."""
    # Numba watches only a kernel's own file. It names its cache after the kernel, so this suffix
    # also recompiles it when a kernel or constant that it takes from another file changes.
    function.__qualname__ += f"_{_hash_module(function.__module__)[:8]}"
    options = _OPTIONS | options
    compiled = numba.njit(nogil=True, pipeline_class=_UncollectedCompiler, **options)(function)
    with suppress(RuntimeError):  # with nowhere to write, it compiles in every process
        compiled.enable_caching()
        compiled._cache.load_overload = functools.partial(_load, compiled._cache)
    return compiled


def strict_kernel(function: Function) -> Function:
    """Compile a kernel that rounds alike on every processor, at some cost in speed."""
    return kernel(function, fastmath=False)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call, and that allocates nothing, in half the time."""
    options = _OPTIONS | {"no_cpython_wrapper": True, "no_rewrites": True, "_nrt": False}
    compiled = numba.njit(pipeline_class=_UnoptimisedCompiler, **options)(function)
    # Python must keep the plain function: a call to the compiled one would crash it.
    vars(function)["compiled"] = compiled
    infer_global(function, numba.typeof(compiled))
    return function


class _UncollectedCompiler(Compiler):
    """A compiler that pauses the garbage collector, which its many objects would trigger often."""

    def compile_extra(self, function: Any) -> Any:
        if not gc.isenabled():
            return super().compile_extra(function)
        gc.disable()
        try:
            return super().compile_extra(function)
        finally:
            gc.enable()


class _UnoptimisedCompiler(Compiler):
    """A compiler that leaves a subroutine to be optimised within each kernel that inlines it."""

    def define_pipelines(self) -> Any:
        library = self.state.targetctx.codegen().create_library(self.state.func_id.func_qualname)
        library._optimize_final_module = lambda: None
        self.state.library = library
        return super().define_pipelines()


def _load(cache: Any, signature: Any, context: Any) -> Any:
    """Load a kernel from Numba's cache, without importing the whole compiler as Numba would.

    A file that was cut short is deleted, so that the kernel compiles again.
    """
    rtsys.initialize(context)
    try:
        with cache._guard_against_spurious_io_errors():
            return cache._load_overload(signature, context)
    except (EOFError, ValueError, pickle.UnpicklingError):
        return cache.flush()
