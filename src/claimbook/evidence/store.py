"""Read and write evidence files. They can come from co-authors, so every field is validated."""

import json
import re
from dataclasses import dataclass, fields, is_dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from claimbook.errors import FormatError
from claimbook.evidence.model import FORMAT, Evidence, Finding
from claimbook.utils import files

EVIDENCE_DIRECTORY = "record/evidence"

_FIGURE_PATH = re.compile(rf"{EVIDENCE_DIRECTORY}/\w[\w.-]*/[0-9a-f]{{32}}\.svg")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{6})?(\+00:00|Z)?")


@dataclass(frozen=True)
class _Table:
    columns: list[str]
    rows: list[list[bool | int | float | str | None]]


def save_evidence(root: Path, evidence: Evidence) -> str:
    """Write `evidence`, and return its path from `root`. The file name has a content hash, so merges never conflict.

    Raises:
        FileWriteError: If the file cannot be written.
    """
    document = {"format": evidence.format, **_serialize_value(evidence)}
    checksum = _compute_checksum(document)
    digits = re.sub(r"\D", "", evidence.started)
    path = f"{get_check_directory(evidence.check)}/{digits[:8]}-{digits[8:14]}-{checksum[:12]}.json"
    files.write_file(root / path, json.dumps({**document, "checksum": checksum}, indent=1, allow_nan=False) + "\n")
    return path


def save_figure(root: Path, check: str, svg: bytes) -> str:
    """Write the figure `svg` beside the runs of the check with the id `check`, and return its path from `root`.

    Raises:
        FileWriteError: If the file cannot be written.
    """
    path = f"{get_check_directory(check)}/{files.hash_bytes(svg)}.svg"
    files.write_file(root / path, svg)
    return path


def load_evidence(data: bytes) -> Evidence:
    """Parse and validate `data`, the content of an evidence file of any format up to the current one.

    Raises:
        FormatError: If the file is corrupt, or has a newer format.
    """
    import msgspec

    try:
        document = msgspec.json.decode(files.decode_text(data), type=dict)
        version = document.get("format")
        if type(version) is not int or version < 1:
            raise ValueError("field 'format' must be a positive integer")
        if version > FORMAT:
            raise FormatError(1, f"it has format {version}, and this version reads up to {FORMAT}. Upgrade claimbook.")
        checksum = document.pop("checksum", None)
        evidence = msgspec.convert(document, Evidence)
        _validate_evidence(evidence)
        if checksum != _compute_checksum(document):
            raise ValueError("its content does not match its checksum")
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise FormatError(1, f"the file is corrupt ({str(error)[:200]}), and can be deleted.") from None
    return evidence


def get_check_directory(check: str) -> str:
    """Return the directory, from the record's root, that holds the evidence of the check with the id `check`."""
    return f"{EVIDENCE_DIRECTORY}/" + re.sub(r"^\W|[^\w.-]", "_", check)


def _compute_checksum(document: dict[str, Any]) -> str:
    return files.hash_bytes(json.dumps(document, sort_keys=True).encode())


def _serialize_value(value: Any) -> Any:
    """Convert `value` to JSON types, omitting each dataclass field that has its default."""
    if is_dataclass(value):
        items = ((field, getattr(value, field.name)) for field in fields(value))
        return {field.name: _serialize_value(item) for field, item in items if item not in (field.default, {})}
    return list(map(_serialize_value, value)) if isinstance(value, tuple) else value


def _validate_evidence(evidence: Evidence) -> None:
    """Raise ValueError for a value that has the annotated type but is out of range."""
    if not _TIMESTAMP.fullmatch(evidence.started) or not datetime.fromisoformat(evidence.started):
        raise ValueError(f"field 'started' must be a UTC timestamp, got {evidence.started!r}")
    if not evidence.outcomes:
        raise ValueError("field 'outcomes' must not be empty")
    findings = [finding for outcome in evidence.outcomes for finding in outcome.findings]
    for item in evidence, *evidence.outcomes, *findings:
        for name, value in vars(item).items():
            if type(value) is int and abs(value) >= 2**63:
                raise ValueError(f"field {name!r} must fit in 64 bits, got {value}")
    for finding in findings:
        _validate_data(finding)


def _validate_data(finding: Finding) -> None:
    import msgspec

    if finding.kind == "table":
        table = msgspec.convert(finding.data, _Table)
        is_valid = all(len(row) == len(table.columns) for row in table.rows)
    elif finding.kind == "figure":
        is_valid = isinstance(finding.data, str) and bool(_FIGURE_PATH.fullmatch(finding.data))
    else:
        is_valid = finding.data is None
    if not is_valid:
        raise ValueError(f"field 'data' is invalid for a finding of kind {finding.kind!r}")
