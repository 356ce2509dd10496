"""A numba pipeline that optimises and generates machine code once for each function that Python calls.

By default numba does both for every callee too, and again in each of its callers. That is most of the compile time. It
also leaves several differently optimised copies of a callee under one symbol, so that results would depend on which
copy was loaded first. Here a callee is only lowered to LLVM IR, and is linked privately into each entry point.

This module uses numba's internals, so `bnpkit.jit` applies it only to the versions in `SUPPORTED_NUMBA_VERSIONS`.
"""
# mypy: allow-untyped-calls

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from llvmlite.binding import Linkage, create_pass_builder, create_pipeline_tuning_options
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags

SUPPORTED_NUMBA_VERSIONS = {(0, 68)}
DEFAULT_FLAG_VALUES = Flags().values()


def create_dispatcher(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Return a cached dispatcher for calls from Python, which redirects calls from compiled code to an uncached one."""
    entry_point: Any = numba.njit(cache=True, pipeline_class=_EntryPointCompiler, **options)(function)
    callee_options: dict[str, Any] = options | {"no_cpython_wrapper": True}
    callee: Any = numba.njit(**callee_options)(function)
    entry_point.get_call_template, entry_point.get_overload = callee.get_call_template, callee.get_overload
    return entry_point


class _EntryPointCompiler(Compiler):
    def compile_extra(self, func: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = _EntryPointLibrary(codegen, func.__qualname__)
        self.state.library.enable_object_caching()
        # Compilation allocates millions of objects that stay alive, which the cyclic collector would scan repeatedly.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            # numba holds its global compiler lock here, so only the callees of `func` are affected.
            with (
                _replace_attribute(codegen, "_library_class", _CalleeLibrary),
                _replace_attribute(Flags, "values", _get_flag_values),
            ):
                return super().compile_extra(func)
        finally:
            if was_collecting:
                gc.enable()


@contextmanager
def _replace_attribute(owner: Any, name: str, value: Any) -> Iterator[None]:
    previous_value = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, previous_value)


def _get_flag_values(flags: Any) -> Any:
    """Return the same as `Flags.values`, which type inference calls so often that it takes a tenth of the time."""
    return DEFAULT_FLAG_VALUES | flags._values


class _EntryPointLibrary(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        # Unrolling enlarges the machine code and gains nothing here. The vectoriser still interleaves long loops.
        options = create_pipeline_tuning_options(speed_level=2)
        options.loop_vectorization, options.slp_vectorization, options.loop_unrolling = True, False, False
        builder = create_pass_builder(self._codegen._tm, options)
        manager = builder.getModulePassManager()
        manager.add_refprune_pass()
        manager.run(self._final_module, builder)


class _CalleeLibrary(_EntryPointLibrary):
    """Unoptimised IR for linking. It is never added to the execution engine."""

    def finalize(self) -> None:
        """Defer linking, which would otherwise copy a callee once for every function above it in the call graph."""
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """Return this function and all that it calls. LLVM links a `linkonce_odr` function only after a caller."""
        module = self._final_module.clone()
        for library in reversed(_sort_callees_first(self, {})):
            if library is not self:
                module.link_in(JITCodeLibrary._get_module_for_linking(library), preserve=True)
        for function in module.functions:
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.linkonce_odr
        return module

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> "_CalleeLibrary":
        """Intercept `library.codegen.set_env`, which would write to a symbol that the engine does not have."""
        return self

    def set_env(self, env_name: str, env: Any) -> None:
        pass


def _sort_callees_first(library: Any, ordered: dict[Any, None]) -> dict[Any, None]:
    """Add `library` to the keys of `ordered`, after the libraries that it still has to be linked with."""
    if library not in ordered:
        for callee in library._linking_libraries if isinstance(library, _CalleeLibrary) else ():
            _sort_callees_first(callee, ordered)
        ordered[library] = None
    return ordered
