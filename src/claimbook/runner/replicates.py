"""The tasks of one check: its regimes, and for each random regime the further seeds."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from claimbook.checks.replicates import merge_replicates, needs_replicates
from claimbook.checks.run import derive_seed
from claimbook.evidence.error_details import ErrorDetails
from claimbook.evidence.model import Finding, Outcome
from claimbook.fingerprints.keys import InputKey, InputKind
from claimbook.runner.task import Report, Task


@dataclass
class RegimeRun:
    """One regime under all its seeds, of which the first is that of `first_task`."""

    first_task: Task
    reports: dict[int, Report] = field(default_factory=dict)
    """By seed. Paths are in their stored form."""
    pending_count: int = 1

    def list_replicate_tasks(self, first_report: Report, hidden_paths: Collection[str]) -> list[Task]:
        """Return the tasks for the other seeds, or none if the first seed's outcome does not need them.

        Args:
            hidden_paths: The files that the first seed wrote, so that each replicate starts as the first seed did.
        """
        task = self.first_task
        if first_report.outcome.error or not needs_replicates(first_report.outcome.findings):
            return []
        substitutions = dict.fromkeys(hidden_paths)
        is_read_only = not (substitutions or first_report.outputs or InputKey(InputKind.ROOT) in first_report.inputs)
        return [
            replace(
                task,
                seed=seed,
                isolated=True,
                expects_no_changes=is_read_only,
                substitutions=substitutions,
                preloads=first_report.preloads,
                render_figures=False,
            )
            for seed in list_replicate_seeds(task.seed, task.check.replicates)[1:]
        ]

    def merge_reports(self) -> tuple[Outcome, ErrorDetails]:
        """Return the regime's outcome, and the private part of its error."""
        seeds = [
            seed
            for seed in list_replicate_seeds(self.first_task.seed, self.first_task.check.replicates)
            if seed in self.reports
        ]
        reports = [self.reports[seed] for seed in seeds]
        seconds = round(sum(report.outcome.seconds for report in reports), 4)
        for seed, report in zip(seeds, reports, strict=True):
            if report.outcome.error:
                suffix = "" if seed == seeds[0] else f" (under the replicate with seed {seed})"
                findings = merge_replicates([reports[0].outcome.findings])
                outcome = replace(
                    report.outcome, findings=findings, error=report.outcome.error + suffix, seconds=seconds
                )
                return outcome, report.details._replace(
                    message=(report.details.message or report.outcome.error) + suffix
                )
        # A seed that differs between the replicates was derived from theirs, and so is not fixed.
        is_derived = len(reports) > 1 and not frozenset.intersection(*(report.explicit_seeds for report in reports))
        replicates = [
            [_drop_fixed(finding) if is_derived else finding for finding in report.outcome.findings]
            for report in reports
        ]
        return replace(reports[0].outcome, findings=merge_replicates(replicates), seconds=seconds), ErrorDetails()


def list_replicate_seeds(seed: int, count: int) -> list[int]:
    """Return `count` distinct seeds, of which the first is `seed`. They are the same for every check."""
    seeds, index = {seed: None}, 0
    while len(seeds) < count:
        seeds[derive_seed(seed, "replicate", index := index + 1) % 2**31] = None
    return list(seeds)


def _drop_fixed(finding: Finding) -> Finding:
    return replace(
        finding, randomness=tuple(sorted({"seeded" if source == "fixed" else source for source in finding.randomness}))
    )
