"""Observe an R process, whether it runs a script or a notebook's cells, through `languages/startup.R`."""

from pathlib import Path
from typing import TYPE_CHECKING

from claimbook.runner.backends.findings_file import LANGUAGES_DIRECTORY, FindingsFile

if TYPE_CHECKING:
    from claimbook.runner.backends.context import TaskContext

STARTUP_PATH = LANGUAGES_DIRECTORY / "startup.R"
_STATE_NAME = "randomness"


def build_variables(context: "TaskContext", assertions_path: Path | None) -> dict[str, str]:
    """Return the environment variables that startup.R reads. It records the assertions in `assertions_path`."""
    state_path = context.scratch_directory / _STATE_NAME
    return {"CLAIMBOOK_R_STATE": str(state_path), "CLAIMBOOK_R_ASSERTIONS": str(assertions_path or "")}


def report_results(context: "TaskContext", findings: FindingsFile) -> None:
    """Report the randomness that the R process consumed, and its `findings`."""
    state_path = context.scratch_directory / _STATE_NAME
    sources = state_path.read_text().split() if state_path.exists() else ["unobserved"]
    context.report_randomness(sources)
    findings.report_findings(sources)
