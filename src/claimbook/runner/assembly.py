"""Build a check's evidence from its reports, and save it."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from claimbook.errors import FormatError
from claimbook.evidence import store
from claimbook.evidence.error_details import ErrorDetails, remove_error_text, save_error_details
from claimbook.evidence.model import Evidence, Finding, Outcome
from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.keys import ABSENT, DATA_KINDS, InputKey, InputKind
from claimbook.runner.redaction import Redactor
from claimbook.runner.task import Report, merge_inputs
from claimbook.utils import files

_MIN_FILES_PER_TREE = 100


def build_stored_inputs(fingerprints: Fingerprints, reports: Iterable[Report]) -> dict[str, str]:
    """Return the inputs of an executor's `reports` in the form of `Evidence.inputs`."""
    redactor = Redactor(fingerprints)
    return format_inputs(combine_inputs(fingerprints, map(redactor.redact_paths, reports)))


def combine_inputs(
    fingerprints: Fingerprints, reports: Iterable[Report], output_paths: Collection[str] = ()
) -> dict[InputKey, str]:
    """Return the inputs of one check.

    Args:
        reports: The reports of its tasks, with stored paths.
        output_paths: The files that any of those tasks wrote. They are not inputs of the others either.
    """
    statistics = InputKey(InputKind.STATISTICS)
    inputs = {statistics: fingerprints.get_fingerprint(statistics)}
    for report in reports:
        merge_inputs(inputs, report.inputs)
    if output_paths:
        fingerprints.forget_files()
        output_directories = {os.path.dirname(path) or "." for path in output_paths}
        for key in list(inputs):
            if key.kind is InputKind.DIRECTORY and key.name in output_directories:
                inputs[key] = fingerprints.get_fingerprint(key)
            elif key.kind in DATA_KINDS and key.kind is not InputKind.TREE and key.name in output_paths:
                del inputs[key]
    return inputs


def format_inputs(inputs: Mapping[InputKey, str]) -> dict[str, str]:
    """Return `inputs` with stored keys, in order."""
    return dict(sorted((str(key), fingerprint) for key, fingerprint in inputs.items()))


def collapse_directories(
    fingerprints: Fingerprints, inputs: dict[InputKey, str], output_paths: Collection[str]
) -> None:
    """Keep evidence small: replace the files of a large directory, most of which were read, by one TREE key."""
    keys_by_directory = defaultdict(list)
    for key, fingerprint in inputs.items():
        if key.kind is InputKind.FILE and fingerprint != ABSENT and not key.is_outside_record:
            keys_by_directory[os.path.dirname(key.name)].append(key)
    for directory, keys in keys_by_directory.items():
        if len(keys) < _MIN_FILES_PER_TREE or not directory or any(key.name in output_paths for key in keys):
            continue
        fingerprints.forget_files()
        with suppress(OSError):
            entries = list(os.scandir(fingerprints.root / directory))
            is_mostly_read = len(entries) <= 2 * len(keys) and not any(entry.is_dir() for entry in entries)
            tree_fingerprint = is_mostly_read and fingerprints.get_fingerprint(
                tree := InputKey(InputKind.TREE, directory)
            )
            if tree_fingerprint and all(fingerprints.get_fingerprint(key) == inputs[key] for key in keys):
                inputs[tree] = tree_fingerprint
                for key in keys:
                    del inputs[key]


def save_run(root: Path, redactor: Redactor, evidence: Evidence, details: Mapping[str, ErrorDetails]) -> Evidence:
    """Save `evidence`, its figures and the private `details` of its errors, and return it as it was saved.

    Raises:
        FileWriteError: If a file cannot be written.
    """
    inputs = dict(evidence.inputs)

    def save_figure(finding: Finding) -> Finding:
        if finding.kind != "figure":
            return finding
        # With no line endings to convert, it is the same file in every clone.
        svg = " ".join(finding.data.splitlines()).encode()
        path = store.save_figure(root, evidence.check, svg)
        # A figure that is lost or altered is then drawn again.
        inputs[str(InputKey(InputKind.FILE, path))] = files.hash_bytes(svg)
        return replace(finding, data=path)

    def publish_outcome(outcome: Outcome) -> Outcome:
        findings = {finding.name: finding for finding in map(redactor.redact_finding, outcome.findings)}
        error = outcome.error or ("two findings have the same name" if len(findings) < len(outcome.findings) else "")
        return replace(outcome, findings=tuple(map(save_figure, findings.values())), error=redactor.redact_text(error))

    outcomes = tuple(map(publish_outcome, evidence.outcomes))
    evidence = replace(evidence, outcomes=outcomes, inputs=dict(sorted(inputs.items())))
    if details:
        save_error_details(root, evidence.check, evidence.started, details)
    _remove_old_error_text(root, evidence.check)
    store.save_evidence(root, evidence)
    return evidence


def _remove_old_error_text(root: Path, check: str) -> None:
    """Rewrite the check's evidence of format 1, which holds exception messages and printed output."""
    for path in (root / store.get_check_directory(check)).glob("*.json"):
        with suppress(OSError, FormatError):
            if b'"error"' in (data := path.read_bytes()) and (old := store.load_evidence(data)).format == 1:
                cleaned = remove_error_text(old)
                if cleaned != old and root / store.save_evidence(root, cleaned) != path:
                    path.unlink()
