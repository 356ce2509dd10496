"""Seed and track the processes that a check starts, including the workers of pools.

A pool hands tasks to its workers in an order that varies, so each task, and not each worker, has a seed.
"""

import _posixsubprocess
import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sized
from functools import wraps
from typing import Any

from claimbook.checks.run import derive_seed
from claimbook.runner.channel import SEED_VARIABLE, Channel
from claimbook.runner.python.callers import get_module_name, iter_frames
from claimbook.runner.python.patching import observe_calls
from claimbook.runner.python.randomness import RandomnessObserver
from claimbook.runner.python.state import ProcessState

MAX_EXTERNAL_SEED = 2**31
"""The bound on `$CLAIMBOOK_SEED`, which R and most other programs accept as a seed."""

_installed_hooks: "ChildHooks | None" = None


class SeededCall:
    """A pool's task. In another process than the one that submitted it, it seeds the generators before it runs."""

    def __init__(self, function: Callable[..., Any], seed: int) -> None:
        self.function, self.seed, self.submitter_pid = function, seed, os.getpid()

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if _installed_hooks and os.getpid() != self.submitter_pid:
            _installed_hooks.start_pool_task(self.seed)
        return self.function(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "function":
            raise AttributeError(name)
        return getattr(self.function, name)


class ChildHooks:
    """The hooks on starting and ending processes."""

    def __init__(self, state: ProcessState, randomness: RandomnessObserver) -> None:
        self.is_child = False
        self._state, self._randomness = state, randomness
        self._seed = self._fork_seed = 0
        self._counters = defaultdict[str, Iterator[int]](itertools.count)
        self._is_pool_worker = self._is_starting_pool_worker = False
        self._last_checkpoint: object = None

    def install_hooks(self) -> None:
        """Add the hooks to this process."""
        global _installed_hooks
        _installed_hooks, state = self, self._state
        os.register_at_fork(before=self._before_fork, after_in_child=self._after_fork)
        observe_calls(os, "_exit", lambda *_: self.send_checkpoint(is_final=True))
        # multiprocessing starts its processes here, without an audit event.
        observe_calls(_posixsubprocess, "fork_exec", self._on_fork_exec)
        state.add_audit_handler(
            ["subprocess.Popen"], lambda path, command, _, variables: self._on_command(command, variables)
        )
        state.add_audit_handler(["os.system"], lambda command: self._on_command(["sh", command], None))
        state.add_audit_handler(["os.posix_spawn"], lambda path, command, _: self._on_command(command, None))
        state.add_audit_handler(["os.exec"], self._on_exec)
        state.add_import_callback("multiprocessing.process", self._hook_process)
        state.add_import_callback("multiprocessing.connection", self._hook_connection)
        state.add_import_callback("multiprocessing.pool", self._hook_pool)
        state.add_import_callback("concurrent.futures.process", self._hook_executor)
        state.add_import_callback("joblib.parallel", self._hook_joblib)

    def seed_generators(self, seed: int, *, keeps_user_seeds: bool = False) -> None:
        """Derive this process's randomness, and the seeds of its children, from `seed`."""
        self._seed = seed
        self._counters.clear()
        self._randomness.seed_generators(seed, keeps_user_seeds=keeps_user_seeds)

    def start_pool_task(self, seed: int) -> None:
        """Prepare this worker for a task with `seed`. A generator that the pool's initializer seeded is kept."""
        self._is_pool_worker = True
        self.seed_generators(seed, keeps_user_seeds=True)

    def send_checkpoint(self, *, is_final: bool) -> None:
        """Report the functions that have run and the randomness that was consumed since the last checkpoint.

        A process that is killed before a final checkpoint depends on all of each module that it loaded. A pool's
        worker is always killed, but affects the check only through what it sends, so each of its checkpoints is final.
        """
        if self._state.sink:
            with self._state.suspend_hooks():
                functions, sources = self._state.coverage.take_new_functions(), self._randomness.list_sources()
                checkpoint = sorted(sources), sorted(self._randomness.explicit_seeds), is_final or self._is_pool_worker
                if functions or checkpoint != self._last_checkpoint:
                    self._last_checkpoint = checkpoint
                    self._state.send_message("checkpoint", functions, *checkpoint)

    def _derive_child_seed(self, purpose: str) -> int:
        return derive_seed(self._seed, purpose, next(self._counters[purpose]))

    def _before_fork(self) -> None:
        self._fork_seed = self._derive_child_seed("fork")

    def _after_fork(self) -> None:
        state = self._state
        if isinstance(state.sink, Channel):
            state.sink.close()
            with state.suspend_hooks():
                state.sink = Channel.connect_to(state.config.socket_path)
            self.is_child, self._is_pool_worker, self._last_checkpoint = True, self._is_starting_pool_worker, None
            state.send_request("fork", os.getpid(), self._is_pool_worker)
            self._randomness.forget_sources()
            self.seed_generators(self._fork_seed, keeps_user_seeds=True)

    def _on_fork_exec(self, *arguments: Any) -> None:
        if self._state.is_observing and get_module_name(next(iter_frames())) != "subprocess":
            self._state.send_request("pool_process")

    def _on_exec(self, path: Any, command: Any, variables: Any) -> None:
        self.send_checkpoint(is_final=True)
        self._on_command(command, variables)

    def _on_command(self, command: Any, variables: Any) -> None:
        words = [command] if isinstance(command, str | bytes | os.PathLike) else command
        is_infrastructure = bool(self._state.callers.find_infrastructure())
        self._state.send_request("command", list(map(os.fsdecode, words)), is_infrastructure, variables is not None)
        if not is_infrastructure:
            os.putenv(SEED_VARIABLE, str(self._derive_child_seed("command") % MAX_EXTERNAL_SEED))

    def _hook_process(self, module: Any) -> None:
        start, bootstrap = module.BaseProcess.start, module.BaseProcess._bootstrap

        @wraps(start)
        def start_seeded(process: Any) -> None:
            process._claimbook_seed = self._derive_child_seed("process")
            self._is_starting_pool_worker = _is_pool_worker(process)
            try:
                start(process)
            finally:
                self._is_starting_pool_worker = False

        @wraps(bootstrap)
        def bootstrap_seeded(process: Any, *arguments: Any, **keywords: Any) -> Any:
            # Every start method gives the same streams, although only `fork` would inherit a seed that the code set.
            self.seed_generators(getattr(process, "_claimbook_seed", self._seed))
            self._is_pool_worker = _is_pool_worker(process)
            self.send_checkpoint(is_final=False)
            return bootstrap(process, *arguments, **keywords)

        module.BaseProcess.start, module.BaseProcess._bootstrap = start_seeded, bootstrap_seeded

    def _hook_connection(self, module: Any) -> None:
        send_bytes = module.Connection._send_bytes

        def send_after_checkpoint(connection: Any, data: Any) -> None:
            if self.is_child:
                self.send_checkpoint(is_final=False)
            send_bytes(connection, data)

        module.Connection._send_bytes = send_after_checkpoint

    def _hook_pool(self, module: Any) -> None:
        generate_tasks, apply_async = module.Pool._guarded_task_generation, module.Pool.apply_async

        def generate_seeded_tasks(pool: Any, *arguments: Any) -> Any:
            seed = self._derive_child_seed("task")
            tasks = generate_tasks(pool, *arguments)
            return (
                (job, index, SeededCall(call, derive_seed(seed, index)), *rest) for job, index, call, *rest in tasks
            )

        @wraps(apply_async)
        def apply_seeded(pool: Any, func: Any, *arguments: Any, **keywords: Any) -> Any:
            return apply_async(pool, SeededCall(func, self._derive_child_seed("task")), *arguments, **keywords)

        module.Pool._guarded_task_generation, module.Pool.apply_async = generate_seeded_tasks, apply_seeded

    def _hook_executor(self, module: Any) -> None:
        submit = module.ProcessPoolExecutor.submit

        @wraps(submit)
        def submit_seeded(executor: Any, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
            return submit(executor, SeededCall(function, self._derive_child_seed("task")), *arguments, **keywords)

        module.ProcessPoolExecutor.submit = submit_seeded

    def _hook_joblib(self, module: Any) -> None:
        run_tasks = module.Parallel.__call__

        @wraps(run_tasks)
        def run_seeded_tasks(parallel: Any, iterable: Any) -> Any:
            seed = self._derive_child_seed("task")
            tasks = (
                (SeededCall(call, derive_seed(seed, index)), *rest) for index, (call, *rest) in enumerate(iterable)
            )
            return run_tasks(parallel, list(tasks) if isinstance(iterable, Sized) else tasks)

        module.Parallel.__call__ = run_seeded_tasks


def _is_pool_worker(process: Any) -> bool:
    return getattr(getattr(process, "_target", None), "__module__", "") == "multiprocessing.pool"
