"""Run a check in isolation: unchanged, with other fixed seeds, and on a mutant. No evidence is saved."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from claimbook.evidence.audit import TrialResult
from claimbook.evidence.definition import CheckDefinition
from claimbook.evidence.model import Decision, Finding
from claimbook.fingerprints.keys import InputKey, InputKind
from claimbook.runner.mutation.mutant import Mutant
from claimbook.runner.mutation.script_operators import LEXER_BY_SUFFIX, offset_fixed_seeds
from claimbook.runner.mutation.selection import InputFile
from claimbook.runner.replicates import list_replicate_seeds
from claimbook.runner.task import Executor, Report, Task

SEED_VARIATION_COUNT = 10

# A mutant can loop forever, so its timeout is a multiple of the unchanged check's duration, plus a margin.
_TIMEOUT_FACTOR = 5
_TIMEOUT_MARGIN_SECONDS = 3.0
_COMPILATION_SECONDS = 60.0
_NUMBA_KEY = InputKey(InputKind.PACKAGE, "numba")


@dataclass
class TrialRunner:
    """Runs the variants of one check, and compares them with its baseline: the unchanged check under the same seed."""

    executor: Executor
    check: CheckDefinition
    seed: int
    known_seconds: float
    """The duration of an earlier run, which may have computed results that the baseline finds cached."""
    is_cancelled: Callable[[], bool]
    reports: dict[str, Report] = field(default_factory=dict)
    """The baseline's report for each regime."""
    verdicts: dict[str, dict[str, Decision]] = field(default_factory=dict)
    """The baseline's verdicts, by regime and finding."""

    def run_baseline(self) -> str:
        """Fill `reports` and `verdicts`. Return the error that ended a regime, or ""."""
        pending_regimes = list(self.check.regimes or [""])
        while pending_regimes:
            regime = pending_regimes.pop(0)
            report, findings = self._run_regime(Task(self.check, regime, self.seed, True, render_figures=False))
            if report.outcome.error:
                return report.outcome.error
            pending_regimes += report.regimes
            self.reports[regime] = report
            self.verdicts[regime] = {finding.name: finding.verdict for finding in findings if finding.verdict}
        return ""

    @property
    def has_failure(self) -> bool:
        return any("fails" in verdicts.values() for verdicts in self.verdicts.values())

    def list_holding_regimes(self) -> list[str]:
        """Return the regimes in which a finding holds and none fails, the fastest first."""
        regimes = [
            regime
            for regime, verdicts in self.verdicts.items()
            if "holds" in verdicts.values() and "fails" not in verdicts.values()
        ]
        return sorted(regimes, key=lambda regime: self.reports[regime].outcome.seconds)

    def run_mutant(self, mutant: Mutant) -> tuple[TrialResult, str]:
        """Return the result of `mutant`, and the label of the finding that killed it, if one did."""
        substitutions, has_crashed = {mutant.absolute_path: mutant.mutation.build_content()}, False
        for regime in self.list_holding_regimes():
            report, findings = self._run_regime(replace(self._make_task(regime), substitutions=substitutions))
            if report.outcome.error:
                has_crashed = True
                findings = [finding for finding in findings if finding.kind != "example"]
            for finding in findings:
                if self.verdicts[regime].get(finding.name) == "holds" and finding.verdict in ("fails", "inconclusive"):
                    return "killed", _format_label(regime, finding)
        return "crashed" if has_crashed else "survived", ""

    def vary_fixed_seeds(self, input_files: Iterable[InputFile]) -> tuple[int, str]:
        """Rerun with other values for the seeds that the code fixes.

        Returns:
            The number of variations that ran, and a description of the first changed verdict, or "".
        """
        scripts = [
            file
            for file in input_files
            if file.suffix in LEXER_BY_SUFFIX and offset_fixed_seeds(file.content, 1) != file.content
        ]
        regimes = [
            regime
            for regime in self.reports
            if {"holds", "fails"} & {*self.verdicts[regime].values()} and (scripts or self._has_fixed_seed(regime))
        ]
        for offset in range(1, SEED_VARIATION_COUNT + 1) if regimes else ():
            substitutions = {file.absolute_path: offset_fixed_seeds(file.content, offset) for file in scripts}
            for regime in regimes:
                task = replace(self._make_task(regime), substitutions=substitutions, seed_offset=offset)
                for finding in self.executor.run_task(task, self.is_cancelled).outcome.findings:
                    expected = self.verdicts[regime].get(finding.name)
                    if finding.kind != "example" and expected in ("holds", "fails") and finding.verdict != expected:
                        change = f"{_format_label(regime, finding)} goes from {expected} to {finding.verdict}"
                        return offset, f"{change} when a seed that the code fixes is changed"
        return SEED_VARIATION_COUNT * bool(regimes), ""

    def _has_fixed_seed(self, regime: str) -> bool:
        """Return whether the regime gives a generator a seed that does not derive from the task's seed."""
        report = self.reports[regime]
        if not ({"fixed", "seeded"} <= report.randomness and report.explicit_seeds):
            return "fixed" in report.randomness
        task = replace(self._make_task(regime), seed=list_replicate_seeds(self.seed, 2)[1])
        replicate = self.executor.run_task(task, self.is_cancelled)
        return bool(replicate.outcome.error or report.explicit_seeds & replicate.explicit_seeds)

    def _make_task(self, regime: str) -> Task:
        report = self.reports[regime]
        timeout = _TIMEOUT_FACTOR * max(report.outcome.seconds, self.known_seconds) + _TIMEOUT_MARGIN_SECONDS
        timeout = min(timeout + _COMPILATION_SECONDS * (_NUMBA_KEY in report.inputs), self.check.timeout)
        return Task(
            self.check, regime, self.seed, True, timeout=timeout, preloads=report.preloads, render_figures=False
        )

    def _run_regime(self, task: Task) -> tuple[Report, list[Finding]]:
        """Run `task`, and run it under further seeds while an example is unseen, since any seed may show one."""
        first_report = report = self.executor.run_task(task, self.is_cancelled)
        findings = {finding.name: finding for finding in report.outcome.findings}
        for seed in list_replicate_seeds(task.seed, self.check.replicates)[1:]:
            unseen_names = {name for name, f in findings.items() if f.kind == "example" and f.verdict != "holds"}
            if not unseen_names or not report.randomness - {"fixed"} or report.outcome.error:
                break
            report = self.executor.run_task(replace(task, seed=seed), self.is_cancelled)
            findings |= {finding.name: finding for finding in report.outcome.findings if finding.name in unseen_names}
        return report if report.outcome.error else first_report, list(findings.values())


def _format_label(regime: str, finding: Finding) -> str:
    return f"{regime}/{finding.name}" if regime else finding.name
