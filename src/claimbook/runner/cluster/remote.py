"""The functions that run on a Dask worker. It stores files by their hash in its own directory while it lives."""

import os
import pickle
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock, Timer
from typing import Any, NamedTuple

from claimbook.fingerprints import environment
from claimbook.fingerprints.current import Fingerprints
from claimbook.runner import caches
from claimbook.runner.cluster.bundle import BundledFile
from claimbook.runner.local import LocalExecutor
from claimbook.runner.task import Report, Task
from claimbook.utils import files

_IDLE_EXECUTOR_SECONDS = 3.0


class TaskRequest(NamedTuple):
    """A task, with what the worker needs to run it as the client would."""

    task: Task
    session: str
    root: str
    """The record's root, relative to the session's directory."""
    expected_versions: dict[str, str]
    variables: dict[str, dict[str, str]]
    """By the name of a VARIABLE key, the client's variables that replace the worker's."""


class TaskReply(NamedTuple):
    """With neither differences nor a report, the worker does not have the session's files yet."""

    worker: str
    differences: dict[str, str] | None = None
    report: Report | None = None
    session_directory: str = ""
    home_directory: str = ""
    output_contents: dict[str, bytes] | None = None
    """The files that the task wrote under the root."""


@dataclass
class _SharedExecutor:
    executor: LocalExecutor
    user_count: int = 0


_executors: dict[str, _SharedExecutor] = {}
_executors_lock = Lock()


def run_request(pickled_request: bytes) -> TaskReply:
    """Run a `TaskRequest`. It comes as bytes, since Dask would look for tasks inside a tuple."""
    from distributed import get_worker

    request: TaskRequest = pickle.loads(pickled_request)
    worker = get_worker()
    session_directory, task_key = _get_storage_directory(worker) / request.session, worker.get_current_task()
    fingerprints = Fingerprints(session_directory / request.root)
    for pattern, values in request.variables.items():
        replaced = environment.select_variables(fingerprints.variables, pattern)
        fingerprints.variables = {
            name: value for name, value in fingerprints.variables.items() if name not in replaced
        } | values
    versions = {key: fingerprints.get_fingerprint(key) for key in request.expected_versions}
    if differences := dict(versions.items() - request.expected_versions.items()):
        return TaskReply(worker.address, differences)
    if not session_directory.is_dir():
        return TaskReply(worker.address)

    def is_cancelled() -> bool:
        # Dask cannot interrupt a thread. It only marks the task, once no client wants it.
        state = getattr(worker.state.tasks.get(task_key), "state", "cancelled")
        return state == "cancelled" or worker.status.name in ("closing", "closed")

    with _use_executor(fingerprints) as executor:
        report = executor.run_task(request.task, is_cancelled)
    # A run that the worker's own shutdown cut short is no result.
    if is_cancelled():
        return TaskReply(worker.address)
    written_paths = [path for path in report.outputs | report.inferred_outputs if not path.startswith("/")]
    contents = {path: file.read_bytes() for path in written_paths if (file := fingerprints.root / path).is_file()}
    return TaskReply(worker.address, None, report, str(session_directory), os.path.expanduser("~"), contents)


def has_session(session: str, dask_worker: Any) -> bool:
    """Whether the worker has the files of `session`."""
    return (_get_storage_directory(dask_worker) / session).is_dir()


def list_missing_contents(digests: list[str], dask_worker: Any) -> list[str]:
    """Return those of `digests` whose content the worker does not have."""
    return [digest for digest in digests if not (_get_storage_directory(dask_worker) / "contents" / digest).exists()]


def receive_batch(session: str, batch: list[tuple[str, int, bytes]], dask_worker: Any) -> None:
    """Store a batch from `Bundle.iter_upload_batches`."""
    directory = _get_storage_directory(dask_worker) / f"{session}.incoming"
    directory.mkdir(parents=True, exist_ok=True)
    for digest, offset, chunk in batch:
        with open(directory / digest, "r+b" if offset else "wb") as stream:
            stream.seek(offset)
            stream.write(chunk)


def create_session(
    session: str, root: str, manifest: dict[str, BundledFile], directories: list[str], dask_worker: Any
) -> str:
    """Create the session's copy of the record. Return the path of a file whose content did not arrive, or ""."""
    storage = _get_storage_directory(dask_worker)
    contents, partial, state = storage / "contents", storage / f"{session}.partial", storage / files.STATE_DIRECTORY
    for directory in [contents, state, *(partial / name for name in (root, *directories))]:
        directory.mkdir(parents=True, exist_ok=True)
    hasher = Fingerprints(storage).hasher
    for received in (storage / f"{session}.incoming").glob("*"):
        received.replace(contents / hasher.hash_file(str(received)))
    for path, (digest, is_executable, mtime_ns) in manifest.items():
        if not (contents / digest).exists():
            return path
        (target := partial / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(contents / digest, target)
        target.chmod(0o700 if is_executable else 0o600)
        os.utime(target, ns=(mtime_ns, mtime_ns))
    # Compiled code and cached results outlast the session.
    (partial / root / files.STATE_DIRECTORY).symlink_to(state)
    caches.prune_caches(storage)
    partial.rename(storage / session)
    return ""


def remove_session(session: str, dask_worker: Any) -> None:
    """Delete the files of `session`."""
    for directory in _get_storage_directory(dask_worker).glob(f"{session}*"):
        shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def _use_executor(fingerprints: Fingerprints) -> Iterator[LocalExecutor]:
    """Share fork servers between the tasks of one session that have the same environment."""
    key = repr((fingerprints.root, sorted(fingerprints.variables.items())))
    with _executors_lock:
        if key not in _executors:
            _executors[key] = _SharedExecutor(LocalExecutor(fingerprints))
        (shared := _executors[key]).user_count += 1
    try:
        yield shared.executor
    finally:
        timer = Timer(_IDLE_EXECUTOR_SECONDS, _release_executor, [key])
        timer.daemon = True
        timer.start()


def _release_executor(key: str) -> None:
    with _executors_lock:
        _executors[key].user_count -= 1
        if not _executors[key].user_count:
            _executors.pop(key).executor.close()


def _get_storage_directory(worker: Any) -> Path:
    return Path(os.path.realpath(worker.local_directory), "claimbook")
