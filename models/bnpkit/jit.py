"""The numba decorators that bnpkit uses. Each compiles on first call, caches on disk and releases the GIL."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from bnpkit.jit_pipeline import SUPPORTED_NUMBA_VERSIONS, create_dispatcher
from bnpkit.jit_reference import register_reference_type

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

# No function is called from C, and omitting that wrapper shortens compilation. Code that allocates no arrays needs no
# reference counting (`_nrt`), which would otherwise cost more than the body of a short function.
NO_ALLOC_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
# Reassociation lets sums use vector instructions. Infinities keep their meaning, because log odds are often infinite.
FASTMATH_FLAGS = {"reassoc", "contract", "nsz"}


def jit(function: F) -> F:
    """Compile a function that allocates or returns arrays, or that receives a Generator from Python."""
    return _compile_function(function, _nrt=True)


def jit_no_alloc(function: F) -> F:
    """Compile a function that neither allocates nor returns arrays, without reference counting.

    Python must not pass it a Generator, which numba would never free; call it through a `jit` function.
    """
    return _compile_function(function)


def jit_inline(function: F) -> F:
    """As `jit_no_alloc`, for a small function that is inlined so that the loops of its callers can be vectorised."""
    return _compile_function(function, forceinline=True, fastmath={"contract"})


def jit_fastmath(function: F) -> F:
    """As `jit`, and allow floating-point sums to be reassociated."""
    return _compile_function(function, fastmath=FASTMATH_FLAGS, _nrt=True)


def jit_no_alloc_fastmath(function: F) -> F:
    """As `jit_no_alloc`, and allow floating-point sums to be reassociated."""
    return _compile_function(function, fastmath=FASTMATH_FLAGS)


def pass_by_reference(tuple_class: type[T]) -> type[T]:
    """Pass the named tuple `tuple_class` to compiled code as one pointer, which shortens compilation and calls.

    Compiled code can read its fields by name and pass it on, but cannot index, unpack or return it.
    """
    if numba.version_info.short in SUPPORTED_NUMBA_VERSIONS:
        register_reference_type(tuple_class)
    return tuple_class


def _compile_function(function: F, **options: Any) -> F:
    # A callee inherits an unset `fastmath` or `forceinline` from whichever caller happens to be compiled first.
    options = NO_ALLOC_OPTIONS | {"nogil": True, "fastmath": False, "forceinline": False} | options
    if numba.version_info.short in SUPPORTED_NUMBA_VERSIONS and not numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return cast(F, create_dispatcher(function, options))
    return cast(F, numba.njit(cache=True, **options)(function))
