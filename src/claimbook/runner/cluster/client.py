"""Submit tasks to a Dask scheduler, and accept a result only if it is what this machine would have computed."""

import logging
import os
import pickle
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Lock
from typing import Any

from claimbook.errors import ClaimbookError, ClusterError, MissingDependencyError, UsageError
from claimbook.evidence.definition import CheckDefinition
from claimbook.evidence.model import Outcome
from claimbook.fingerprints import environment
from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.keys import InputKey, InputKind
from claimbook.fingerprints.root_files import iter_root_files
from claimbook.runner.cluster import remote
from claimbook.runner.cluster.bundle import Bundle
from claimbook.runner.cluster.comparison import InputComparison
from claimbook.runner.task import Executor, Report, Task
from claimbook.utils import files

CONNECT_TIMEOUT_SECONDS = 10
WORKER_TIMEOUT_SECONDS = 120
_MAX_ATTEMPTS = 4
# These are what unpickling raises when one side has another version of claimbook, or none.
_VERSION_ERRORS = (ImportError, AttributeError, pickle.UnpicklingError)

_log = logging.getLogger("claimbook")


@contextmanager
def connect_cluster(
    fingerprints: Fingerprints,
    checks: Sequence[CheckDefinition],
    address: str,
    jobs: int | None,
    extra_paths: Sequence[str],
) -> Iterator[Executor]:
    """Yield an executor on the Dask scheduler at `address`. The arguments are those of `open_executor`.

    Raises:
        MissingDependencyError: If Dask is not installed.
        UsageError: If `address` is malformed.
        ClusterError: If no scheduler answers.
    """
    with _open_client(address) as client:
        executor = _ClusterExecutor(client, fingerprints, checks, jobs, extra_paths)
        try:
            yield executor
        finally:
            executor.remove_sessions()


@contextmanager
def _open_client(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
        from distributed.comm.addressing import get_address_host_port, resolve_address
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise MissingDependencyError(
            "--scheduler needs Dask. Install it with: pip install 'dask[distributed]'"
        ) from None
    # Each failure is reported here in one line, which Dask's own tracebacks would obscure.
    with silence_logging_cmgr(logging.CRITICAL):
        try:
            # A client that is given a malformed address hangs when it is discarded.
            host, port = get_address_host_port(address)
            if not host or not 0 < port < 65_536:
                raise ValueError
            resolve_address(address)
            # Dask's table of mismatched versions covers other packages than those that matter here.
            with warnings.catch_warnings(action="ignore"):
                client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (ValueError, TypeError):
            raise UsageError(f"{address!r} is not a scheduler's address, such as tcp://127.0.0.1:8786.") from None
        except OSError:
            raise ClusterError(f"no Dask scheduler answers at {address}. Start one with `dask scheduler`.") from None
        with client:
            yield client


@contextmanager
def translate_errors() -> Iterator[None]:
    """Turn an exception from Dask, or from a function on a worker, into a ClusterError that names its cause."""
    try:
        yield
    except ClaimbookError:
        raise
    except Exception as error:
        is_disk_error = isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError)
        if isinstance(error, OSError | CancelledError) and not is_disk_error:
            raise ClusterError("the connection to the Dask scheduler was lost. Finished evidence is kept.") from error
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        is_version_error = isinstance(error, _VERSION_ERRORS) and "claimbook" in str(error)
        advice = " The scheduler and every worker need this version of claimbook." if is_version_error else ""
        raise ClusterError(f"the cluster could not run a task ({cause}).{advice}") from error


class _WorkerLostError(Exception):
    """The worker has left the cluster."""


class _Session:
    """One bundle of files, and the workers that have received it."""

    def __init__(self, fingerprints: Fingerprints, bundle: Bundle) -> None:
        self.name, self.bundle = os.urandom(8).hex(), bundle
        self.comparison = InputComparison(fingerprints, bundle)
        self.workers: set[str] = set()


class _ClusterExecutor:
    def __init__(
        self,
        client: Any,
        fingerprints: Fingerprints,
        checks: Sequence[CheckDefinition],
        jobs: int | None,
        extra_paths: Sequence[str],
    ) -> None:
        self._client, self._fingerprints, self._checks, self._jobs = client, fingerprints, checks, jobs
        self._sessions = [_Session(fingerprints, Bundle(fingerprints, checks, extra_paths))]
        # Dask's nanny sets its own hash seed and thread counts, which would change results.
        self._variable_names = {*environment.DEFAULT_VARIABLES, "TZ", *self._sessions[0].bundle.list_named_variables()}
        self._output_paths: set[str] = set()
        self._refusals: dict[str, str] = {}
        self._locks: dict[str, Lock] = defaultdict(Lock)

    def count_slots(self) -> int:
        return self._jobs or max(sum(self._list_workers().values()), 1)

    def run_task(self, task: Task, is_cancelled: Callable[[], bool]) -> Report:
        from distributed import KilledWorker

        with translate_errors():
            for _ in range(_MAX_ATTEMPTS):
                with suppress(KilledWorker, _WorkerLostError):
                    return self._run_until_accepted(task, is_cancelled)
        return self._report_failure(task, "every worker that took it was lost")

    def remove_sessions(self) -> None:
        for session in self._sessions:
            with suppress(Exception):
                if self._client.status == "running" and (workers := session.workers & self._client.nthreads().keys()):
                    self._client.run(remote.remove_session, session.name, workers=list(workers), on_error="ignore")

    def _list_workers(self) -> dict[str, int]:
        """Return the number of threads of each worker that has not been refused."""
        with translate_errors():
            thread_counts = self._client.nthreads()
        accepted = {worker: count for worker, count in thread_counts.items() if worker not in self._refusals}
        if thread_counts and not accepted:
            reasons = "; ".join(dict.fromkeys(self._refusals[worker] for worker in thread_counts))
            raise ClusterError(f"every worker was refused: {reasons}. Install the same versions there as here.")
        return accepted

    def _run_until_accepted(self, task: Task, is_cancelled: Callable[[], bool]) -> Report:
        session = self._sessions[-1]
        while True:
            comparison = session.comparison
            variables = comparison.select_variables(sorted(self._variable_names))
            versions = comparison.get_expected_versions(task.check)
            request = remote.TaskRequest(
                self._relativize_task(task), session.name, session.bundle.root, versions, variables
            )
            reply = self._submit_request(request, is_cancelled)
            report = reply.report and comparison.localize_report(reply)
            if differences := reply.differences or (report and comparison.find_software_differences(report)):
                self._refuse_worker(reply.worker, comparison.describe_differences(differences))
            elif not report:
                self._upload_bundle(session, reply.worker)
            elif unsent_names := comparison.find_variable_differences(report) - variables.keys():
                self._variable_names = self._variable_names | unsent_names
            elif InputKey(InputKind.ROOT) in report.inputs and session is self._sessions[0]:
                session = self._get_root_session()
            elif cause := comparison.find_missing_input(report, self._output_paths):
                return self._report_failure(task, cause)
            else:
                for path, content in (reply.output_contents or {}).items():
                    output_path = self._fingerprints.root / path
                    self._output_paths.update(map(str, (output_path, *output_path.parents)))
                    files.write_file(output_path, content)
                return report

    def _relativize_task(self, task: Task) -> Task:
        root = self._fingerprints.root
        is_sent = self._sessions[0].bundle.covers_path
        substitutions = {
            os.path.relpath(path, root) if path.startswith(f"{root}/") or is_sent(path) else path: content
            for path, content in task.substitutions.items()
        }
        return replace(task, substitutions=substitutions)

    def _get_root_session(self) -> _Session:
        """Return a session with every file under the root, for a check that a worker cannot trace."""
        with self._locks[""]:
            if len(self._sessions) == 1:
                fingerprints = self._fingerprints
                paths = iter_root_files(fingerprints.root, fingerprints.hasher.site_directory)
                self._sessions.append(_Session(fingerprints, Bundle(fingerprints, self._checks, paths)))
            return self._sessions[1]

    def _submit_request(self, request: remote.TaskRequest, is_cancelled: Callable[[], bool]) -> remote.TaskReply:
        """Dask itself moves the task of a lost worker, unless every worker that it may use has gone."""
        allowed_workers = list(self._list_workers()) if self._refusals else []
        key = f"{request.task.check.id}/{request.task.regime}-{os.urandom(8).hex()}"
        future = self._client.submit(
            remote.run_request, pickle.dumps(request), key=key, workers=allowed_workers or None
        )
        last_worker_time = time.monotonic()
        try:
            while not is_cancelled():
                with suppress(TimeoutError):
                    reply: remote.TaskReply = future.result(timeout=0.5)
                    return reply
                if workers := self._list_workers():
                    last_worker_time = time.monotonic()
                    if allowed_workers and workers.keys().isdisjoint(allowed_workers):
                        raise _WorkerLostError
                elif time.monotonic() - last_worker_time > WORKER_TIMEOUT_SECONDS:
                    raise ClusterError(
                        f"the scheduler has had no worker for {WORKER_TIMEOUT_SECONDS} s. Start one with `dask worker`."
                    )
            raise ClusterError("the task was cancelled.")
        finally:
            future.release()

    def _refuse_worker(self, worker: str, reason: str) -> None:
        with self._locks[worker]:
            if worker not in self._refusals:
                self._refusals[worker] = reason
                if self._list_workers():
                    _log.warning("The worker at %s is refused: %s.", worker, reason)

    def _upload_bundle(self, session: _Session, worker: str) -> None:
        def call_on_worker(function: Callable[..., Any], *arguments: Any) -> Any:
            try:
                return self._client.run(function, *arguments, workers=[worker])[worker]
            except (OSError, KeyError) as error:
                if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
                    raise ClusterError(f"the worker at {worker} cannot store the files: {error.strerror}.") from None
                raise _WorkerLostError from None

        bundle = session.bundle
        with self._locks[worker]:
            # Another task may have uploaded the files since this one was submitted.
            if call_on_worker(remote.has_session, session.name):
                return
            session.workers.add(worker)
            digests = call_on_worker(
                remote.list_missing_contents, sorted({file.digest for file in bundle.files.values()})
            )
            for batch in bundle.iter_upload_batches(digests):
                call_on_worker(remote.receive_batch, session.name, batch)
            if path := call_on_worker(
                remote.create_session, session.name, bundle.root, bundle.files, bundle.directories
            ):
                raise ClusterError(f"{path} changed while it was being sent to the cluster. Run verify again.")

    def _report_failure(self, task: Task, cause: str) -> Report:
        key = InputKey(InputKind.FILE, task.check.path)
        return Report(Outcome(task.regime, error=cause), {key: self._fingerprints.get_fingerprint(key)})
