"""The message and printed output of a run's errors. They can hold private data, so they stay in the state directory."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from claimbook.evidence.model import Evidence, Outcome
from claimbook.utils import files

_EXCEPTION_TYPE = re.compile(r"[A-Za-z_][\w.]*(?=:|$)")


class ErrorDetails(NamedTuple):
    """The private part of one regime's error."""

    message: str = ""
    """One line with the exception's type and message."""
    output: str = ""
    """The end of the printed output and of the traceback."""


def save_error_details(root: Path, check: str, started: str, details: Mapping[str, ErrorDetails]) -> None:
    """Store the `details` of each regime of the run of `check` that has the start time `started`.

    Raises:
        FileWriteError: If the file cannot be written.
    """
    files.get_state_directory(root)
    files.write_file(_get_path(root, check, started), json.dumps(details), durable=False)


def load_error_details(root: Path, check: str, started: str, regime: str) -> ErrorDetails | None:
    """Return what `save_error_details` stored for `regime`, or None, as for a run made in another clone."""
    try:
        return ErrorDetails(*map(str, json.loads(_get_path(root, check, started).read_bytes())[regime]))
    except (OSError, ValueError, TypeError, LookupError):
        return None


def remove_error_text(run: Evidence) -> Evidence:
    """Return `run`, which has format 1, without the exception messages and printed output that that format stored."""
    return replace(run, outcomes=tuple(map(_keep_exception_type, run.outcomes)))


def _keep_exception_type(outcome: Outcome) -> Outcome:
    if not outcome.error:
        return outcome
    exception_type = _EXCEPTION_TYPE.match(outcome.error)
    return replace(outcome, error=exception_type[0] if exception_type else "it did not finish", output="")


def _get_path(root: Path, check: str, started: str) -> Path:
    return root / files.STATE_DIRECTORY / "errors" / f"{files.hash_bytes(f'{check} {started}'.encode())}.json"
