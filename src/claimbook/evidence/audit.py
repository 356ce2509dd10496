"""The stored result of auditing one check: `record/evidence/CHECK/audit/*.json`."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from claimbook.errors import FormatError
from claimbook.evidence.store import EVIDENCE_DIRECTORY, get_check_directory
from claimbook.utils import files

AUDIT_FORMAT = 1

AuditStatus = Literal["sensitive", "insensitive", "seed-dependent", "incomplete"]
TrialResult = Literal["killed", "survived", "crashed"]
"""A mutant is killed if a finding that held stops holding. "crashed" covers every error, and a timeout."""
STATUSES_WORST_FIRST: tuple[AuditStatus, ...] = ("insensitive", "seed-dependent", "incomplete", "sensitive")

_AUDIT_PATH = re.compile(rf"{EVIDENCE_DIRECTORY}/[^/]+/audit/[^/]+\.json")
_MAX_COUNT = 2**31


@dataclass(frozen=True)
class Trial:
    """One mutant, and the result of running the check on it."""

    mutant_id: str
    path: str
    line: int
    change: str
    result: TrialResult
    finding: str = ""
    """The finding that killed the mutant, after its regime and a slash if the check has regimes."""


@dataclass(frozen=True)
class Audit:
    """The audit of one check. It is current while `inputs` match their fingerprints."""

    check: str
    seed: int
    started: str
    """The start time in UTC, in ISO 8601."""
    status: AuditStatus
    reason: str
    """One clause that explains `status`."""
    trials: tuple[Trial, ...] = ()
    available_count: int = 0
    """The number of mutants that exist, of which `trials` are those that ran."""
    seed_variation_count: int = 0
    """The number of runs in which the seeds that the code fixes were changed."""
    inputs: dict[str, str] = field(default_factory=dict)
    format: int = AUDIT_FORMAT


def is_audit_path(path: str) -> bool:
    """Return whether `path`, from the record's root, is that of an audit rather than of a run."""
    return bool(_AUDIT_PATH.fullmatch(path))


def save_audit(root: Path, audit: Audit) -> str:
    """Write `audit`, and return its path from `root`. The file name is a content hash, so merges never conflict.

    Raises:
        FileWriteError: If the file cannot be written.
    """
    checksum = _compute_checksum(audit)
    path = f"{get_check_directory(audit.check)}/audit/{checksum[:16]}.json"
    files.write_file(root / path, json.dumps({**asdict(audit), "checksum": checksum}, indent=1) + "\n")
    return path


def load_audit(data: bytes) -> Audit:
    """Parse and validate `data`, the content of an audit file.

    Raises:
        FormatError: If the file is corrupt, or has another format.
    """
    import msgspec

    try:
        document = msgspec.json.decode(files.decode_text(data), type=dict)
        if document.get("format") != AUDIT_FORMAT:
            raise FormatError(1, f"this version of claimbook reads only audits of format {AUDIT_FORMAT}.")
        audit = msgspec.convert(document, Audit)
        counts = [audit.available_count, audit.seed_variation_count, *(trial.line for trial in audit.trials)]
        msgspec.convert(counts, list[Annotated[int, msgspec.Meta(ge=0, le=_MAX_COUNT)]])
        if document.get("checksum") != _compute_checksum(audit):
            raise ValueError("its content does not match its checksum")
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise FormatError(1, f"the file is corrupt ({str(error)[:200]}), and can be deleted.") from None
    return audit


def _compute_checksum(audit: Audit) -> str:
    return files.hash_bytes(json.dumps(asdict(audit), sort_keys=True).encode())
