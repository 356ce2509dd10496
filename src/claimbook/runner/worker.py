"""The process that runs a task. It is forked from the supervisor, and never returns to it."""

import atexit
import faulthandler
import os
import resource
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from io import TextIOWrapper
from typing import NoReturn, cast

from claimbook.checks.run import derive_seed
from claimbook.runner.backends.context import TaskContext, open_debugger
from claimbook.runner.backends.registry import get_backend
from claimbook.runner.channel import SEED_VARIABLE, SOCKET_VARIABLE, Channel
from claimbook.runner.python import cached_calls
from claimbook.runner.python.children import MAX_EXTERNAL_SEED
from claimbook.runner.python.runtime import Runtime, finish_process
from claimbook.runner.python.state import ProcessConfig
from claimbook.runner.task import EXCEPTION_IN_CALL, Task
from claimbook.runner.tracing import seccomp

_STARTUP_DIRECTORY = os.path.join(os.path.dirname(__file__), "python", "startup")


def run_worker(
    task: Task, config: ProcessConfig, runtime: Runtime, connection: socket.socket, output: int | None
) -> NoReturn:
    """Run `task` in this newly forked process, and exit.

    Args:
        connection: The socket to the supervisor, which first receives the tracer's listener over it.
        output: The descriptor that receives all printed output, or None to keep the standard streams.
    """
    exit_status, pid = 1, os.getpid()
    try:
        _detach_process(output)
        if any(content is not None for content in task.substitutions.values()):
            _limit_memory()
        os.chdir(config.root)
        context = _start_tracking(task, config, runtime, connection)
        try:
            if task.call:
                if not cached_calls.compute_result(task.call, runtime.randomness):
                    context.report_error(EXCEPTION_IN_CALL)
            else:
                get_backend(task.check.kind).run_check(context)
        except BaseException as error:
            if os.getpid() != pid:
                # A child that the check forked is leaving through `sys.exit` or an exception.
                code = error.code if isinstance(error, SystemExit) else 1
                os._exit(code if isinstance(code, int) else int(code is not None))
            context.report_exception(error)
            if task.use_debugger:
                open_debugger(error)
        exit_status = 0
        if os.getpid() == pid:
            _finish_task(runtime)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        # Finalising the interpreter can take longer than the check did.
        os._exit(exit_status)


def _detach_process(output: int | None) -> None:
    os.setpgid(0, 0)
    seccomp.set_process_option(seccomp.PR_SET_PDEATHSIG, signal.SIGKILL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if output is not None:
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
    faulthandler.enable()
    # What was printed just before a crash must not be lost in a buffer.
    cast(TextIOWrapper, sys.stdout).reconfigure(line_buffering=True)


def _limit_memory() -> None:
    """Keep mutated code that allocates in an endless loop from exhausting the machine's memory."""
    limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
    if soft_limit == resource.RLIM_INFINITY or soft_limit > limit:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (limit, hard_limit))


def _start_tracking(task: Task, config: ProcessConfig, runtime: Runtime, connection: socket.socket) -> TaskContext:
    scratch_directory = os.path.dirname(config.socket_path)
    seed = (
        derive_seed(task.seed, "call", task.call.key)
        if task.call
        else derive_seed(task.seed, task.check.id, task.regime, None)
    )
    variables = {
        SOCKET_VARIABLE: config.socket_path,
        SEED_VARIABLE: str(seed % MAX_EXTERNAL_SEED),
        "CLAIMBOOK_PYTHON": f"{sys.prefix} {sys.version}",
        "PYTHONPATH": os.pathsep.join(filter(None, [_STARTUP_DIRECTORY, os.environ.get("PYTHONPATH")])),
        # A Python process without instrumentation must not load compiled code that an edit has outdated.
        "NUMBA_CACHE_DIR": f"{scratch_directory}/numba",
    }
    os.environ.update(variables)
    sys.argv[:], tempfile.tempdir = [task.check.id], None
    listeners = [seccomp.install_filter(is_isolated=config.is_isolated)] if config.is_traced else []
    socket.send_fds(connection, [b"\n"], listeners)
    for listener in listeners:
        os.close(listener)
    runtime.start_reporting(Channel(connection), config, seed)
    return TaskContext(task, runtime)


def _finish_task(runtime: Runtime) -> None:
    """Do what the interpreter would on exit, since the check's threads and exit handlers may still read files."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    finish_process(runtime)
    runtime.state.send_message("finished")
