"""Install the instrumentation in a Python process, and connect it to a task's supervisor."""

import atexit
import os
import sys
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from types import FunctionType
from typing import Any

from claimbook.checks import cache
from claimbook.checks.run import Run
from claimbook.evidence.model import Finding
from claimbook.fingerprints.current import Fingerprints
from claimbook.runner.channel import SEED_VARIABLE, SOCKET_VARIABLE, Channel, MessageSink
from claimbook.runner.python import cached_calls
from claimbook.runner.python.callers import get_module_name
from claimbook.runner.python.children import ChildHooks
from claimbook.runner.python.file_hooks import FileHooks
from claimbook.runner.python.loader import TRANSPARENT_PACKAGES, ImportHook
from claimbook.runner.python.randomness import RandomnessObserver
from claimbook.runner.python.signal_hooks import SignalHooks
from claimbook.runner.python.state import ProcessConfig, ProcessState
from claimbook.runner.python.variable_hooks import VariableHooks

_INTROSPECTED_ATTRIBUTES = ("__code__", "__defaults__", "__kwdefaults__")
# numba reports what it compiles, and the others look at a function without depending on its body.
_NON_DEPENDENT_INSPECTORS = ("numba.", "typing.", "typing_extensions.", "dataclasses.", "_pytest.", "pluggy.")

_runtime: "Runtime | None" = None


class Runtime:
    """All the hooks of this process. They do nothing until `start_reporting` is called."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        global _runtime
        _runtime = self
        self.state = state = ProcessState(fingerprints)
        self.randomness = RandomnessObserver(state)
        self.imports = ImportHook(state, self.randomness)
        self.children = ChildHooks(state, self.randomness)
        self._files = FileHooks(state)
        self._run: Run | None = None
        variables = VariableHooks(state, self.randomness.mark_seeded)
        for hooks in (self.imports, self._files, variables, self.randomness, self.children, SignalHooks(state)):
            hooks.install_hooks()
        state.add_audit_handler(["ctypes.dlopen"], self._on_shared_library)
        state.add_import_callback("numba.core.caching", self._install_numba_cache)
        cache.set_call_handler(partial(cached_calls.request_result, state, self.randomness))
        self._add_audit_hook()

    def start_reporting(
        self, sink: MessageSink, config: ProcessConfig, seed: int, *, replaces_path: bool = True
    ) -> None:
        """Start reporting to `sink`, with all randomness derived from `seed`.

        Args:
            replaces_path: Whether to set `sys.path` to the import path of the check's directory.
        """
        self.randomness.forget_sources()
        self.children.seed_generators(seed)
        self.state.start_reporting(sink, config)
        with self.state.suspend_hooks():
            self.imports.set_check_directory(config.check_directory, replaces_path=replaces_path)
        if config.is_isolated and not config.is_traced:
            self._files.redirect_outside_writes()

    def get_run(self) -> Run:
        """Return this process's `Run` for the task. It reports each finding to the supervisor."""
        self._run = self._run or _ObservedRun(self)
        return self._run

    def _add_audit_hook(self) -> None:
        state, handlers = self.state, self.state.audit_handlers

        def on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                if state.is_observing:
                    with state.suspend_hooks():
                        for handler in handlers[event]:
                            handler(*arguments)
            elif event == "object.__getattr__" and arguments[1] in _INTROSPECTED_ATTRIBUTES and state.is_observing:
                with state.suspend_hooks():
                    self._on_introspection(arguments[0])

        sys.addaudithook(on_audit_event)

    def _on_introspection(self, function: object) -> None:
        """A library that reads a function's code, such as a compiler or a cache, may use it without calling it."""
        state = self.state
        if isinstance(function, FunctionType) and state.coverage.is_watched(function.__code__):
            inspectors = (f"{get_module_name(frame)}." for frame in state.callers.iter_library_frames())
            if not any(name.startswith(_NON_DEPENDENT_INSPECTORS) for name in inspectors):
                state.coverage.mark_executed(function.__code__)

    def _on_shared_library(self, name: object) -> None:
        frame, owner = self.state.callers.find_direct_caller(("ctypes",))
        if (
            frame
            and owner != "python"
            and (package := get_module_name(frame).partition(".")[0]) not in TRANSPARENT_PACKAGES
        ):
            self.state.send_request("native_library", package)

    def _install_numba_cache(self, caching: Any) -> None:
        from claimbook.runner.python import numba_cache

        numba_cache.install_hooks(caching, self.state, self.randomness)


class _ObservedRun(Run):
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, config = runtime, runtime.state.config
        super().__init__(
            config.check_id,
            config.regime,
            config.seed,
            claims=config.claims,
            render_figures=config.render_figures,
            on_finding=self._send_finding,
        )

    @property
    def seed(self) -> int:
        if not get_module_name(sys._getframe(1)).startswith("claimbook."):
            self._runtime.randomness.mark_seeded()
        return self._seed

    @seed.setter
    def seed(self, value: int) -> None:
        self._seed = value

    def _send_finding(self, finding: Finding) -> None:
        self._runtime.state.send_message("finding", asdict(finding))

    def _observe_randomness(self) -> Iterable[str]:
        return self._runtime.randomness.list_sources()

    def _create_generator(self, *stream: str) -> Any:
        with self._runtime.randomness.suppress_observation():
            return super()._create_generator(*stream)

    def list_consumed_sources(self) -> set[str]:
        """Return all the sources of randomness that this process has consumed, with the run's own generators."""
        return self._list_randomness() | ({"seeded"} if self._has_sampled else set())


def get_runtime() -> Runtime | None:
    """Return the instrumentation of this process if it is part of a running check, and otherwise None."""
    return _runtime if _runtime and _runtime.state.sink else None


def finish_process(runtime: Runtime) -> None:
    """Send this process's final checkpoint."""
    if isinstance(run := runtime._run, _ObservedRun) and "seeded" in run.list_consumed_sources():
        runtime.randomness.mark_seeded()
    runtime.children.send_checkpoint(is_final=True)


def start_child_process() -> None:
    """Instrument a Python process that a check has started. `startup/sitecustomize.py` calls this."""
    channel = Channel.connect_to(os.environ[SOCKET_VARIABLE])
    fields, seed = channel.send_request("spawn", os.getpid(), os.environ.get(SEED_VARIABLE, ""))
    config = ProcessConfig(*fields)
    runtime = Runtime(Fingerprints(Path(config.root), base_path=config.base_path))
    runtime.children.is_child = True
    runtime.start_reporting(channel, config, seed, replaces_path=False)
    atexit.register(finish_process, runtime)
