"""A process that has imported some libraries and none of the record's code, and that forks on request.

Servers form a tree: each has the imports of its parent and one more. A leaf supervises one task at a time.
"""

import gc
import importlib
import os
import signal
import socket
import sys
import traceback
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from claimbook.fingerprints.current import Fingerprints
from claimbook.runner.backends.registry import get_backend
from claimbook.runner.channel import receive_object, send_object
from claimbook.runner.python.runtime import Runtime
from claimbook.runner.supervisor import ServerState, supervise_task
from claimbook.runner.task import Task
from claimbook.runner.task_log import TaskLog
from claimbook.runner.tracing import processes, seccomp


def start_root_server(descriptor: int) -> NoReturn:
    """Serve the requests on the socket `descriptor`. The first has the record's root and the installation's paths."""
    connection = socket.socket(fileno=descriptor)
    connection.set_inheritable(False)
    (root, base_path, site_directory, is_foreground), _ = receive_object(connection)
    fingerprints = Fingerprints(Path(root), base_path=base_path, allows_absolute_paths=True)
    fingerprints.hasher.site_directory = site_directory
    is_traced = seccomp.is_tracer_available()
    get_backend("function")
    runtime = Runtime(fingerprints)
    log = TaskLog(fingerprints, runtime.state.classifier, runtime.state.config)
    runtime.state.start_reporting(log, log.config)
    runtime.imports.report_startup_modules()
    runtime.state.sink = None
    gc.enable()
    _serve_requests(ServerState(runtime, log, is_traced, is_foreground), connection)


def _serve_requests(server: ServerState, connection: socket.socket) -> NoReturn:
    try:
        while True:
            # Objects that the collector never visits stay shared with the forked processes.
            gc.freeze()
            request, descriptors = receive_object(connection)
            if isinstance(request, Task):
                send_object(connection, _run_task(server, request, connection))
                continue
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            if os.fork():
                os.close(descriptors[0])
                continue
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            connection.close()
            connection = socket.socket(fileno=descriptors[0])
            connection.set_inheritable(False)
            if request:
                server = _preload_module(server, *request)
            send_object(connection, True)
    except (EOFError, ConnectionError, _UnsafePreloadError):
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def _run_task(server: ServerState, task: Task, connection: socket.socket) -> object:
    try:
        return supervise_task(server, task, connection)
    except (OSError, ValueError) as error:
        return f"{type(error).__name__}: {error}"
    finally:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)


class _UnsafePreloadError(Exception):
    """An import failed, or left something that forked processes cannot share. Each task then makes it itself."""


def _preload_module(server: ServerState, check_directory: str, name: str, timeout: float) -> ServerState:
    """Import `name`, which is `module` or `module:submodule`, and return the state with its inputs added."""
    runtime, (module_name, _, submodule) = server.runtime, name.partition(":")
    config = server.preload_log.config._replace(check_directory=check_directory)
    log = TaskLog(runtime.state.fingerprints, runtime.state.classifier, config, server.preload_log)
    resource_counts = processes.count_inherited_resources()
    signal.alarm(min(int(timeout) + 1, 2**30))
    # Importing creates many objects and next to no garbage.
    gc.disable()
    runtime.start_reporting(log, config, 0)
    try:
        importlib.import_module(module_name)
        __import__(module_name, fromlist=[submodule] if submodule else [])
    except BaseException:
        raise _UnsafePreloadError from None
    runtime.state.sink = None
    gc.enable()
    signal.alarm(0)
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
    # A thread would be missing in a forked process, and the offset of an open file would be shared.
    if (
        processes.count_inherited_resources() != resource_counts
        or runtime.state.coverage.sources
        or log.accesses.get_volatility()
    ):
        raise _UnsafePreloadError
    return replace(server, preload_log=log)
