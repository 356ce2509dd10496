"""Run checks in an order that respects the files that they write for each other, and save their evidence.

Checks run in rounds. A round has every pending check that reads no file of another pending one. A dependency that is
discovered during a round puts the reader, and if need be the writer, into the next.
"""

import fnmatch
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

from claimbook.errors import UsageError
from claimbook.evidence.definition import CheckDefinition
from claimbook.evidence.model import Evidence
from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.keys import PATH_KINDS, InputKey, InputKind
from claimbook.runner import caches
from claimbook.runner.check_run import CheckRun
from claimbook.runner.executors import TaskQueue, open_executor
from claimbook.runner.provenance import Provenance, WriterRun
from claimbook.runner.redaction import Redactor
from claimbook.runner.task import Task
from claimbook.runner.tracing.file_log import iter_ancestors

# Two checks that keep changing each other's inputs are left stale.
_MAX_RERUNS_PER_WRITER = 3


class RunListener(Protocol):
    """Notified on the calling thread. An exception from a method cancels the running checks, and saves none of them."""

    def on_added(self, check: CheckDefinition, reason: str) -> None:
        """`check` will run, or run again, because of a file that one check writes for another."""

    def on_started(self, check: CheckDefinition, regime: str) -> None:
        """A regime of `check` has started under its first seed."""

    def on_finished(self, run: Evidence) -> None:
        """The evidence of a check has been saved."""

    def on_waiting(self) -> None:
        """No task has ended for a quarter of a second."""


@dataclass(frozen=True)
class RunHistory:
    """What the record knows from earlier runs."""

    definitions: Mapping[str, CheckDefinition] = field(default_factory=dict)
    """All the checks that can run, by id."""
    writer_runs: Sequence[WriterRun] = ()
    load_inputs: Callable[[], Mapping[str, Mapping[InputKey, str]]] = dict
    """Returns the inputs of the last run of each selected check. It is called only if some check writes files."""
    wordings: Mapping[str, dict[str, str]] = field(default_factory=dict)
    """`Evidence.wordings` for each check."""


@dataclass(frozen=True)
class RunOptions:
    """The options of `verify` that concern running."""

    seed: int = 0
    jobs: int | None = None
    scheduler: str | None = None
    rerun: bool = False
    """Whether to compute every `@cache_result` value again."""


def run_checks(
    root: Path, checks: Sequence[CheckDefinition], options: RunOptions, history: RunHistory, listener: RunListener
) -> None:
    """Run `checks`, in order as far as possible, and save each one's evidence as soon as it ends.

    No process is left when this returns or raises.

    Raises:
        UsageError: If an option is out of range.
        ClusterError: If the cluster cannot run the checks.
        FileWriteError: If evidence cannot be saved.
    """
    if abs(options.seed) >= 2**63:
        raise UsageError(f"seed must be between -2**63 and 2**63, got {options.seed}.")
    with Fingerprints(root) as fingerprints:
        _Scheduler(fingerprints, options, history, listener).run_rounds(list(checks))
    caches.prune_caches(fingerprints.root)


class _Scheduler:
    def __init__(
        self, fingerprints: Fingerprints, options: RunOptions, history: RunHistory, listener: RunListener
    ) -> None:
        self._fingerprints, self._options, self._history, self._listener = fingerprints, options, history, listener
        self._provenance = Provenance(fingerprints, history.writer_runs)
        self._redactor = Redactor(fingerprints)
        self._cache_epoch = os.urandom(8).hex() if options.rerun else ""
        self._latest_runs: dict[str, CheckRun] = {}
        self._unsaved_runs: dict[str, CheckRun] = {}
        self._rerun_counts = Counter[tuple[str, str]]()

    def run_rounds(self, pending: list[CheckDefinition]) -> None:
        while pending:
            ready, waiting = self._split_ready_checks(pending)
            runs = self._run_round(ready)
            additions = self._list_required_writers(runs) | self._list_affected_readers(runs)
            pending = waiting + [
                self._add_check(check, reason)
                for check, reason in additions.items()
                if check not in {other.id for other in waiting}
            ]
            for check in pending:
                self._unsaved_runs.pop(check.id, None)
        for run in self._unsaved_runs.values():
            self._save_run(run)

    @cached_property
    def _earlier_inputs(self) -> Mapping[str, Mapping[InputKey, str]]:
        return self._history.load_inputs()

    def _get_last_inputs(self, check: str) -> Mapping[InputKey, str]:
        return self._latest_runs[check].inputs if check in self._latest_runs else self._earlier_inputs.get(check, {})

    def _add_check(self, check: str, reason: str) -> CheckDefinition:
        self._listener.on_added(definition := self._history.definitions[check], reason)
        return definition

    def _split_ready_checks(
        self, pending: list[CheckDefinition]
    ) -> tuple[list[CheckDefinition], list[CheckDefinition]]:
        """Return the checks to run now and those that wait, after adding the writers of outdated inputs."""
        if not self._provenance.paths:
            return pending, []
        checks, writers_by_reader = {check.id: check for check in pending}, dict[str, set[str]]()
        for check in pending:
            writers = self._provenance.list_writers(self._get_last_inputs(check.id))
            writers_by_reader[check.id] = writers.keys() - {check.id}
            for writer in (writer for writer, is_outdated in writers.items() if is_outdated):
                if writer not in checks and self._can_add_writer(writer):
                    checks[writer] = self._add_check(writer, f"{check.id} reads a file that it writes")
                    pending.append(checks[writer])
        ready = [check for check in pending if writers_by_reader[check.id].isdisjoint(checks)]
        # If every check waits for another, they all run, and those whose inputs change run again.
        return (
            (ready, [check for check in pending if not writers_by_reader[check.id].isdisjoint(checks)])
            if ready
            else (pending, [])
        )

    def _can_add_writer(self, check: str) -> bool:
        return check in self._history.definitions and check not in self._latest_runs

    def _run_round(self, checks: list[CheckDefinition]) -> list[CheckRun]:
        options, root = self._options, self._fingerprints.root
        templates = (Task(check, seed=options.seed, cache_epoch=self._cache_epoch) for check in checks)
        runs = {
            task.check.id: CheckRun(task, self._fingerprints, self._provenance, self._redactor) for task in templates
        }

        def notify_start(task: Task) -> None:
            if task.seed == options.seed:
                runs[task.check.id].mark_started()
                self._listener.on_started(task.check, task.regime)

        with open_executor(
            root, checks, jobs=options.jobs, scheduler=options.scheduler, extra_paths=list(self._provenance.paths)
        ) as executor:
            queue = TaskQueue(executor, (task for run in runs.values() for task in run.list_first_tasks()))
            try:
                with queue:
                    for task, report in queue.iter_reports(notify_start, self._listener.on_waiting):
                        (run := runs[task.check.id]).add_report(task, report, queue)
                        if run.is_finished:
                            self._finish_run(run)
            finally:
                for task, report in queue.cancelled_reports:
                    runs[task.check.id].register_outputs(report)
                self._provenance.save_output_hashes()
        return list(runs.values())

    def _finish_run(self, run: CheckRun) -> None:
        self._latest_runs[run.check.id] = run
        if run.may_lack_file():
            self._unsaved_runs[run.check.id] = run
        else:
            self._save_run(run)

    def _save_run(self, run: CheckRun) -> None:
        self._listener.on_finished(run.save_evidence(self._history.wordings.get(run.check.id, {})))

    def _list_required_writers(self, runs: Iterable[CheckRun]) -> dict[str, str]:
        return {
            writer: f"{run.check.id} reads a file that it writes"
            for run in runs
            for writer in sorted(run.required_checks)
            if self._can_add_writer(writer)
        }

    def _list_affected_readers(self, runs: Iterable[CheckRun]) -> dict[str, str]:
        """Return the checks whose inputs the files that `runs` wrote have changed, each with the reason."""
        if not (outputs := _OutputIndex(runs)).writers:
            return {}
        self._fingerprints.forget_files()
        readers = {}
        for reader in dict.fromkeys([*self._earlier_inputs, *self._latest_runs]):
            if reader in self._history.definitions and (path := self._find_affecting_path(reader, outputs)):
                self._rerun_counts[pair := (reader, outputs.writers[path])] += 1
                if self._rerun_counts[pair] <= _MAX_RERUNS_PER_WRITER:
                    readers[reader] = f"{outputs.writers[path]} wrote {InputKey(InputKind.FILE, path).label}"
        return readers

    def _find_affecting_path(self, reader: str, outputs: "_OutputIndex") -> str:
        run = self._latest_runs.get(reader)
        for key, fingerprint in self._get_last_inputs(reader).items():
            if not (
                path := next((path for path in outputs.iter_covered_paths(key) if outputs.writers[path] != reader), "")
            ):
                continue
            # A file that was read while its writer was still running has not passed on the writer's inputs.
            is_unresolved = run is not None and key.kind is InputKind.FILE and path not in run.inherited_paths
            may_have_failed = key.kind is InputKind.ROOT and reader in self._unsaved_runs
            if is_unresolved or may_have_failed or self._fingerprints.get_fingerprint(key) != fingerprint:
                return path
        return ""


class _OutputIndex:
    """The files that `runs` wrote."""

    def __init__(self, runs: Iterable[CheckRun]) -> None:
        self.writers = {path: run.check.id for run in runs for path in run.outputs}
        self._paths_by_directory = defaultdict[str, list[str]](list)
        for path in self.writers:
            for directory in [".", *iter_ancestors(path)]:
                self._paths_by_directory[directory].append(path)

    def iter_covered_paths(self, key: InputKey) -> Iterator[str]:
        """Yield the files whose creation or change could change the fingerprint of `key`."""
        if key.kind is InputKind.ROOT:
            yield from self.writers
        elif key.kind in PATH_KINDS:
            yield from [key.name] if key.name in self.writers else self._paths_by_directory.get(key.name, ())
            yield from fnmatch.filter(self.writers, key.name) if key.kind is InputKind.TREE else ()
