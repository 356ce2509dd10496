"""The rows that each kind of file puts in the database."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import fields, replace
from operator import attrgetter
from typing import Any

from claimbook.database.audit_queries import AUDITS_TABLE, build_audit_row
from claimbook.database.connection import to_json
from claimbook.entries import ids
from claimbook.entries.model import Entry
from claimbook.errors import Problem
from claimbook.evidence.audit import Audit
from claimbook.evidence.definition import CheckFile
from claimbook.evidence.error_details import remove_error_text
from claimbook.evidence.model import Evidence, Finding
from claimbook.settings import RecordRules
from claimbook.utils.files import hash_bytes
from claimbook.verdicts.explanation import UNCHECKED_EXPLANATION
from claimbook.verdicts.rules import evaluate_outcome

PROBLEMS_TABLE = "problems (path, line, severity, message, derived)"
FINDING_COLUMNS = tuple(field.name for field in fields(Finding) if field.name not in ("data", "randomness"))
UNCHECKED_VALUES = ("unchecked", "", "{}", UNCHECKED_EXPLANATION)
"""The verdict, reason, regimes and explanation of a claim that no check names."""
_get_finding_values = attrgetter(*FINDING_COLUMNS)


def hash_inputs(inputs: dict[str, str]) -> str:
    """Return one hash for all the keys and fingerprints in `inputs`."""
    return hash_bytes(to_json(sorted(inputs.items())).encode())


class RowBatch:
    """Rows by table. Each table comes after those that it refers to."""

    def __init__(self) -> None:
        self.tables: defaultdict[str, list[Any]] = defaultdict(list)

    def add_file(self, path: str, signature: str, content_hash: str) -> None:
        """Add the row that all other rows of the file at `path` refer to."""
        self.tables["files (path, stamp, digest)"].append((path, signature, content_hash))

    def add_problems(self, problems: Iterable[Problem]) -> None:
        """Add `problems` that each depend on one file alone."""
        self.tables[PROBLEMS_TABLE] += [(*problem, False) for problem in problems]

    def add_entry(self, entry: Entry, content_hash: str, rules: RecordRules) -> None:
        """Add all the rows of `entry`, whose file has `content_hash`."""
        tables, name = self.tables, entry.id
        identity = name, entry.kind, ids.get_sort_key(name), entry.path, content_hash
        tables["entries (id, kind, position, path, digest, status, date, title, is_private, retired)"].append(
            (*identity, entry.status, entry.date, entry.title, entry.is_private, _get_retirement_cause(entry, rules))
        )
        structure = map(to_json, (entry.fields, entry.fields_html, entry.headings, entry.tables))
        tables["bodies (entry, title, fields, fields_html, headings, tables, html, text)"].append(
            (name, entry.title, *structure, entry.html, entry.text)
        )
        tables["aliases (name, entry)"] += [(former, name) for former in dict.fromkeys(entry.formerly)]
        tables["tags (entry, tag)"] += [(name, tag) for tag in entry.tags]
        tables["notes (entry, date, title, anchor)"] += [(name, *note) for note in entry.notes]
        tables["links (source, field, target, row, line, written)"] += [(name, *link, link[1]) for link in entry.links]
        tables["anchor_links (entry, target, anchor, line)"] += [(name, *link) for link in set(entry.anchor_links)]
        tables["file_links (entry, path, is_image, line)"] += [(name, *link) for link in set(entry.file_links)]
        tables["acceptances (entry, address, cause)"] += [(name, *pair) for pair in entry.accepts.items()]
        tables["quotes (entry, number, text, target, tolerance, line, kind)"] += [
            (name, index, *quote) for index, quote in enumerate(entry.quotes)
        ]
        tables[
            "claims (id, entry, row, line, text, strength, support, wording, text_html, strength_html, support_html,"
            " verdict, reason, regimes, explanation)"
        ] += [(str(ids.Address(name, claim.row)), name, *claim, *UNCHECKED_VALUES) for claim in entry.claims]
        self.add_problems(entry.problems)

    def add_checks(self, check_file: CheckFile) -> None:
        """Add the checks and the problems of `check_file`."""
        self.tables["checks (id, path, line, end_line, doc, declared)"] += [
            (check.id, check.path, check.line, check.end_line, check.doc, to_json(check)) for check in check_file.checks
        ]
        self.add_problems(check_file.problems)

    def add_confirmations(self, path: str, pairs: list[tuple[str, str]]) -> None:
        """Add the `pairs` of a claim and a wording that the file at `path` holds."""
        self.tables["confirmations (claim, wording, path)"] += [(*pair, path) for pair in dict.fromkeys(pairs)]

    def add_audit(self, path: str, audit: Audit) -> None:
        """Add the audit file at `path`."""
        hashes = hash_inputs(audit.inputs), hash_inputs(dict.fromkeys(audit.inputs, ""))
        self.tables[AUDITS_TABLE].append(build_audit_row(path, audit, *hashes))

    def add_run(self, path: str, run: Evidence) -> None:
        """Add the evidence file at `path`, with its outcomes and findings."""
        if run.format == 1:
            run = remove_error_text(run)
        seconds = sum(outcome.seconds for outcome in run.outcomes)
        hashes = hash_inputs(run.inputs), hash_inputs(dict.fromkeys(run.inputs, ""))
        details = to_json(run.claims), to_json(run.inputs), to_json(run.outputs), to_json(_summarize_run(run))
        self.tables[
            "runs (path, check_id, started, seed, seconds, volatile, state, input_list, claims, inputs, outputs,"
            " summary)"
        ].append((path, run.check, run.started, str(run.seed), seconds, run.volatile, *hashes, *details))
        for outcome_index, outcome in enumerate(run.outcomes):
            result = evaluate_outcome(outcome, has_claims=bool(run.claims))
            self.tables["outcomes (run, number, regime, verdict, reason, line, seconds, output)"].append(
                (path, outcome_index, *result[:3], outcome.line, outcome.seconds, outcome.output)
            )
            self.tables[f"findings (run, regime, number, {', '.join(FINDING_COLUMNS)}, data)"] += [
                (path, outcome.regime, index, *_get_finding_values(finding), to_json(finding.data))
                for index, finding in enumerate(outcome.findings)
            ]


def _get_retirement_cause(entry: Entry, rules: RecordRules) -> str:
    if rules.is_retired(entry.kind, entry.status):
        return entry.status.lower()
    is_retracted = entry.kind == "LIT" and str(entry.fields.get("retracted", "")).lower() not in ("", "false", "no")
    return "retracted" if is_retracted else ""


def _summarize_run(run: Evidence) -> Evidence:
    """Return `run` without its inputs and its tables' data, which evaluation does not read."""
    outcomes = tuple(
        replace(outcome, findings=tuple(replace(f, data=None) if f.data else f for f in outcome.findings))
        for outcome in run.outcomes
    )
    return replace(run, inputs={}, outputs={}, outcomes=outcomes)
