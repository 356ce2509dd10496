"""Fail a verification on chosen verdicts, and report it as JUnit XML, for continuous integration."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from claimbook.database import gate_queries, listing
from claimbook.database.access import run_query
from claimbook.database.connection import Database
from claimbook.database.names import resolve_address
from claimbook.database.views import ClaimView
from claimbook.entries.ids import Address
from claimbook.errors import Problem, UsageError
from claimbook.services.verify import Verification
from claimbook.utils import files
from claimbook.verdicts.rules import Verdict

AT_RISK = "at-risk"
_JUNIT_TAGS = {Verdict.HOLDS: "", Verdict.FAILS: "failure", Verdict.PARTIAL: "failure", Verdict.ERROR: "error"}
_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class _TestCase(NamedTuple):
    """A JUnit test case. `tag` is `failure`, `error`, `skipped`, or "" if it passed."""

    name: str
    path: str
    line: int
    tag: str
    message: str
    is_gated: bool = False


def verify_with_gate(
    root: Path,
    targets: Sequence[str],
    verify: Callable[[], Verification],
    *,
    fail_on: str | Iterable[str],
    junit: str | os.PathLike[str] | None,
) -> Verification:
    """Return the result of `verify`, with an error added to its problems for each match of `fail_on`.

    Args:
        root: The record's root.
        targets: The verification's targets. If there are any, only their claims and entries count.
        verify: Runs the verification.
        fail_on: Verdicts and `at-risk`. Each string may hold several, separated by commas.
        junit: The path of a JUnit XML report to write, with a test case for each claim and each lint error.

    Raises:
        UsageError: `fail_on` has another word, or `junit` is a directory. No check is run.
    """
    conditions = _parse_conditions([fail_on] if isinstance(fail_on, str) else fail_on)
    if junit is not None and os.path.isdir(junit):
        raise UsageError(f"--junit must name a file, but {junit} is a directory.")
    verification = verify()
    if not conditions and junit is None:
        return verification
    cases = run_query(root, lambda db: list(_list_cases(db, conditions, targets, verification.claims)))
    if junit is not None:
        lint_cases = [
            _TestCase(f"{path}:{line}", path, line, "failure", message)
            for path, line, severity, message in verification.problems
            if severity == "error"
        ]
        files.write_file(Path(junit), _format_junit({"claims": cases, "lint": lint_cases}))
    errors = [
        Problem(case.path, case.line, "error", f"--fail-on matches {case.name}: {case.message}.")
        for case in cases
        if case.is_gated
    ]
    return replace(verification, problems=verification.problems + errors)


def _parse_conditions(lists: Iterable[str]) -> set[str]:
    conditions = {word.strip().lower() for text in lists for word in text.split(",")}
    choices = [*map(str, Verdict), AT_RISK]
    if unknown_words := conditions.difference(choices):
        raise UsageError(f"--fail-on takes a list of {', '.join(choices)}; got {min(unknown_words)!r}.")
    return conditions


def _list_cases(
    db: Database, conditions: set[str], targets: Sequence[str], claims: list[ClaimView]
) -> Iterator[_TestCase]:
    # A target without a check is not among the verified claims.
    addresses = filter(None, (resolve_address(db, target) for target in targets))
    named_claims = [claim for address in addresses for claim in listing.list_claims_at(db, address)]
    claims_by_id = {claim.id: claim for claim in claims + named_claims}
    locations = gate_queries.get_claim_locations(db, claims_by_id)
    for address, claim in claims_by_id.items():
        is_gated, tag = claim.verdict in conditions, _JUNIT_TAGS.get(Verdict(claim.verdict), "skipped")
        tag = "failure" if is_gated and tag != "error" else tag
        yield _TestCase(address, *locations.get(address, ("record", 1)), tag, claim.explanation, is_gated)
    if AT_RISK in conditions:
        selected_ids = {Address.from_string(address).entry for address in claims_by_id}
        selected_ids.update(resolve_address(db, target) for target in targets)
        for entry_id, path, risk in gate_queries.list_entries_at_risk(db):
            if not targets or entry_id in selected_ids:
                message = f"it rests on {risk.root} ({risk.cause})"
                yield _TestCase(f"{entry_id} at risk", path, 1, "failure", message, is_gated=True)


def _format_junit(suites: dict[str, list[_TestCase]]) -> bytes:
    from xml.etree import ElementTree

    def count_results(cases: list[_TestCase]) -> dict[str, str]:
        tags = {"failures": "failure", "errors": "error", "skipped": "skipped"}
        counts = {name: sum(case.tag == tag for case in cases) for name, tag in tags.items()}
        return {name: str(count) for name, count in ({"tests": len(cases)} | counts).items()}

    totals = count_results([case for cases in suites.values() for case in cases])
    document = ElementTree.Element("testsuites", {"name": "claimbook"} | totals)
    del document.attrib["skipped"]  # The schema has this attribute only on a suite.
    for name, cases in suites.items():
        if not cases and name != "claims":
            continue
        suite = ElementTree.SubElement(document, "testsuite", {"name": name} | count_results(cases))
        for case in cases:
            attributes = {"classname": name, "name": case.name, "file": case.path, "line": str(case.line)}
            element = ElementTree.SubElement(suite, "testcase", attributes)
            if case.tag:
                ElementTree.SubElement(element, case.tag, message=case.message).text = case.message
    ElementTree.indent(document)
    text = _INVALID_XML_CHARACTER.sub("\ufffd", ElementTree.tostring(document, encoding="unicode"))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{text}\n'.encode()
