"""One run of one check, from its first task to its evidence."""

import os
import re
from dataclasses import replace
from datetime import UTC, datetime

from claimbook.evidence.error_details import ErrorDetails
from claimbook.evidence.model import Evidence, Outcome
from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.keys import ABSENT, DATA_KINDS, InputKey, InputKind
from claimbook.runner import assembly
from claimbook.runner.executors import TaskQueue
from claimbook.runner.provenance import Provenance, Resolution, summarize_randomness
from claimbook.runner.redaction import Redactor
from claimbook.runner.replicates import RegimeRun
from claimbook.runner.task import Report, Task

_MISSING_FILE_MESSAGE = re.compile(r"(?i)no such file|cannot open|not exist|not found")


class CheckRun:
    """Collects the reports of the regimes and replicates of the check of `template`, whose regime is ignored."""

    def __init__(self, template: Task, fingerprints: Fingerprints, provenance: Provenance, redactor: Redactor) -> None:
        self.check = template.check
        self.inputs: dict[InputKey, str] = {}
        """Complete once the run has finished. Like all paths here, those in it are in their stored form."""
        self.outputs: dict[str, str] = {}
        self.inherited_paths: set[str] = set()
        self.required_checks: set[str] = set()
        self._template, self._fingerprints = template, fingerprints
        self._provenance, self._redactor = provenance, redactor
        self._regimes = {name: RegimeRun(replace(template, regime=name)) for name in self.check.regimes or ("",)}
        self._started = ""
        self._discovery_reports: list[Report] = []
        self._results: list[tuple[Outcome, ErrorDetails]] = []

    @property
    def is_finished(self) -> bool:
        return not any(regime.pending_count for regime in self._regimes.values())

    @property
    def has_error(self) -> bool:
        return any(outcome.error for outcome, _ in self._results)

    def list_first_tasks(self) -> list[Task]:
        """Return a task for each regime, under the first seed."""
        return [regime.first_task for regime in self._regimes.values()]

    def mark_started(self) -> None:
        """Record the start time, unless an earlier task has."""
        self._started = self._started or datetime.now(UTC).isoformat(timespec="microseconds")

    def register_outputs(self, report: Report) -> Resolution:
        """Record what a task has written, even if it was cancelled, and return what follows from what it has read."""
        resolution = self._provenance.resolve_report(self.check.id, self._redactor.redact_paths(report))
        self.outputs |= self._provenance.register_outputs(self.check.id, resolution)
        return resolution

    def add_report(self, task: Task, report: Report, queue: TaskQueue) -> None:
        """Take the `report` of `task`, and add the tasks that follow from it to `queue`."""
        resolution, regime = self.register_outputs(report), self._regimes[task.regime]
        self.inherited_paths |= resolution.inherited_paths
        self.required_checks |= resolution.required_checks
        resolved = resolution.report
        if resolution.errors:
            resolved = replace(
                resolved, outcome=Outcome(task.regime, error=resolution.errors[0]), details=ErrorDetails()
            )
        regime.reports[task.seed] = resolved
        regime.pending_count -= 1
        if report.regimes and not resolved.outcome.error and not task.regime:
            self._expand_regimes(resolved, queue)
        elif task is regime.first_task:
            replicates = regime.list_replicate_tasks(resolved, self._list_hidden_paths(report, resolution))
            regime.pending_count += len(replicates)
            queue.prepend_tasks(replicates)
        elif resolved.outcome.error:
            regime.pending_count -= queue.remove_tasks(
                lambda other: (other.check.id, other.regime) == (self.check.id, task.regime)
            )
        if self.is_finished:
            self._merge_reports()

    def may_lack_file(self) -> bool:
        """Whether the run's error could come from a file that another check has yet to write."""
        if not self.has_error:
            return False
        text = " ".join(" ".join(details) for _, details in self._results)
        absent_names = [
            os.path.basename(key.name)
            for key, value in self.inputs.items()
            if key.kind in DATA_KINDS and value == ABSENT
        ]
        is_unobserved = InputKey(InputKind.ROOT) in self.inputs and _MISSING_FILE_MESSAGE.search(text)
        return bool(self.required_checks or is_unobserved or any(name and name in text for name in absent_names))

    def save_evidence(self, wordings: dict[str, str]) -> Evidence:
        """Save and return the evidence of the finished run. `wordings` is as `Evidence.wordings`."""
        reports = self._list_reports()
        inputs = dict(self.inputs)
        assembly.collapse_directories(self._fingerprints, inputs, self._provenance.paths)
        evidence = Evidence(
            self.check.id,
            self.check.claims,
            self._template.seed,
            self._started,
            tuple(outcome for outcome, _ in self._results),
            assembly.format_inputs(inputs),
            volatile=next((report.volatile for report in reports if report.volatile), ""),
            wordings=wordings,
            outputs=assembly.format_inputs(
                {InputKey(InputKind.FILE, path): digest for path, digest in self.outputs.items()}
            ),
            randomness=summarize_randomness(
                source
                for report in reports
                if report.outputs or report.inferred_outputs
                for source in report.randomness
            ),
        )
        details = {outcome.regime: details for outcome, details in self._results if outcome.error and any(details)}
        return assembly.save_run(self._fingerprints.root, self._redactor, evidence, details)

    def _expand_regimes(self, discovery: Report, queue: TaskQueue) -> None:
        """Replace the unnamed regime by those that its task has discovered."""
        self._discovery_reports = [discovery]
        template = replace(self._template, preloads=discovery.preloads)
        self._regimes = {name: RegimeRun(replace(template, regime=name)) for name in discovery.regimes}
        queue.prepend_tasks(self.list_first_tasks())

    def _list_reports(self) -> list[Report]:
        return [
            *self._discovery_reports,
            *(report for regime in self._regimes.values() for report in regime.reports.values()),
        ]

    def _merge_reports(self) -> None:
        self._results = [regime.merge_reports() for regime in self._regimes.values()]
        self.inputs = assembly.combine_inputs(self._fingerprints, self._list_reports(), self.outputs)
        if InputKey(InputKind.ROOT) in self.inputs and (
            errors := self._provenance.list_unobserved_errors(self.check.id, self.inputs)
        ):
            self._results = [(Outcome(name, error=errors[0]), ErrorDetails()) for name in self._regimes]

    def _list_hidden_paths(self, first_report: Report, resolution: Resolution) -> list[str]:
        """Return the paths that a replicate must not see, because they hold the first seed's results."""
        if first_report.volatile:
            # A download need not be repeated for each seed.
            return []
        # A file that was read before it was replaced is still needed.
        created = [
            path for path in first_report.created_paths if InputKey(InputKind.FILE, path) not in first_report.inputs
        ]
        keys = (InputKey(InputKind.FILE, name) for name in sorted(resolution.own_random_paths))
        return created + [path for key in keys for path in self._fingerprints.list_paths(key)]
