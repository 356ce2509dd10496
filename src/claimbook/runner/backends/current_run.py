"""`claimbook.get_run`, through which a script or a notebook records findings."""

import sys
from collections.abc import Callable

from claimbook.checks.run import Run
from claimbook.evidence.model import Finding


def get_run() -> Run:
    """Return the `Run` of the check that this process is part of.

    Outside claimbook, each call returns a new `Run` with the seed 0. It prints its findings and saves nothing, and a
    finding replaces an earlier one of the same name, so that a notebook's cell can be executed again.
    """
    # The module is loaded in every process that claimbook has instrumented.
    runtime_module = sys.modules.get("claimbook.runner.python.runtime")
    runtime = runtime_module.get_runtime() if runtime_module else None
    run: Run = runtime.get_run() if runtime else _InteractiveRun(on_finding=_print_finding)
    return run


class _ReplaceableFindings(dict[str, Finding]):
    def __contains__(self, name: object) -> bool:
        return False


class _InteractiveRun(Run):
    def __init__(self, on_finding: Callable[[Finding], None]) -> None:
        super().__init__(on_finding=on_finding)
        self._findings = _ReplaceableFindings()


def _print_finding(finding: Finding) -> None:
    estimate = "" if finding.estimate is None else f" = {finding.estimate:.6g}"
    print(f"{finding.name}{estimate}: {finding.verdict or 'recorded'}", file=sys.stderr)
