"""Load everything about one entry, claim or check."""

from dataclasses import replace
from pathlib import Path

import orjson

from claimbook.database import listing
from claimbook.database.audit_queries import get_audit
from claimbook.database.connection import Database
from claimbook.database.lookup import find_address
from claimbook.database.names import list_kinds
from claimbook.database.rows import FINDING_COLUMNS
from claimbook.database.runner_queries import find_error_details
from claimbook.database.views import CheckView, Detail, LinkView, NoteView, RegimeView
from claimbook.entries.ids import Address
from claimbook.errors import FormatError
from claimbook.evidence.model import Finding
from claimbook.fingerprints.keys import parse_key
from claimbook.utils.files import decode_text
from claimbook.verdicts.dependence import Risk


def get_detail(db: Database, root: Path, raw_id: str) -> Detail:
    """Return the check, entry or claim `raw_id` of the record at `root`.

    Raises:
        NotFoundError: If `raw_id` names none of them.
    """
    if db.execute("SELECT 1 FROM checks WHERE id = ?", (raw_id,)).fetchone():
        check = _load_check(db, root, raw_id)
        title = check.doc.partition("\n")[0]
        claims, quotes = listing.list_claims_of_checks(db, [raw_id]), listing.list_quotes(db, checks=[raw_id])
        return Detail(raw_id, "CHECK", title, check.path, {}, claims, [check], quotes=quotes, text=check.doc)
    return _load_entry(db, root, find_address(db, raw_id))


def _load_entry(db: Database, root: Path, address: str) -> Detail:
    entry, row = Address.from_string(address)
    query = "SELECT kind, entries.title, path, fields, headings FROM entries JOIN bodies ON entry = id WHERE id = ?"
    kind, title, path, front_matter, headings = db.execute(query, (entry,)).fetchone()
    claims = listing.list_claims_at(db, address)
    risk = db.execute("SELECT step, root, cause FROM risks WHERE entry = ?", (entry,)).fetchone()
    notes = db.execute("SELECT date, title FROM notes WHERE entry = ? ORDER BY rowid", (entry,))
    return Detail(
        address,
        kind,
        claims[0].text if row else title,
        path,
        orjson.loads(front_matter),
        claims,
        [_load_check(db, root, check) for check in dict.fromkeys(check for claim in claims for check in claim.checks)],
        Risk(*risk) if risk else None,
        sections=[] if row else [heading[2] for heading in orjson.loads(headings)],
        notes=[] if row else [NoteView(*note) for note in notes],
        quotes=[] if row else listing.list_quotes(db, entry=entry),
        links=_list_links(db, entry),
        backlinks=_list_backlinks(db, entry, row),
        text="" if row else _read_body(root / path),
    )


def _read_body(path: Path) -> str:
    """Return the Markdown source, which the database does not store, or "" if it is unreadable, as `lint` reports."""
    from claimbook.entries.frontmatter import locate_front_matter

    try:
        text = decode_text(path.read_bytes()).replace("\r\n", "\n")
        return text[locate_front_matter(text)[2] :].strip()
    except (FormatError, OSError):
        return ""


def _list_links(db: Database, entry: str) -> list[LinkView]:
    kinds = list_kinds(db)
    query = """SELECT field, target, row, title FROM links LEFT JOIN entries ON id = target
        WHERE source = ? ORDER BY field = 'cites', line, target"""
    return [
        LinkView(field, str(Address(target, row)), title)
        for field, target, row, title in db.execute(query, (entry,))
        if Address(target).kind in kinds
    ]


def _list_backlinks(db: Database, entry: str, row: str) -> list[LinkView]:
    query = """SELECT DISTINCT field, source, title FROM links JOIN entries ON id = source
        WHERE target = ?1 AND source != ?1 AND ?2 IN ('', row) ORDER BY field = 'cites', field, position"""
    return [LinkView(*link) for link in db.execute(query, (entry, row))]


def _load_check(db: Database, root: Path, check: str) -> CheckView:
    query = """SELECT checks.path, line, doc, checks.state, started, volatile
        FROM checks LEFT JOIN runs ON runs.path = run WHERE id = ?"""
    path, line, doc, state, started, volatile = db.execute(query, (check,)).fetchone()
    code = [parse_key(key).name for (key,) in db.execute("SELECT code FROM check_code WHERE check_id = ?", (check,))]
    query = """SELECT regime, results.verdict, results.reason, run, output, basis, explanation
        FROM results LEFT JOIN outcomes USING (run, regime) WHERE check_id = ? ORDER BY results.number"""
    regimes = []
    for regime, verdict, reason, run, output, basis, explanation in db.execute(query, (check,)).fetchall():
        findings, output = ([], "") if verdict == "stale" else (list_findings(db, run, regime), output or "")
        if verdict == "error" and (details := find_error_details(db, root, run, regime)):
            reason, output = details.message or reason, details.output
        regimes.append(RegimeView(regime, verdict, reason, findings, output, basis, explanation))
    return CheckView(check, path, line, doc, state, started, volatile, code, regimes, get_audit(db, check))


def list_findings(db: Database, run: str, regime: str) -> list[Finding]:
    """Return the findings of one `regime` of the run with the path `run`, in the order in which they were recorded."""
    query = f"SELECT {', '.join(FINDING_COLUMNS)}, data FROM findings WHERE run = ? AND regime = ? ORDER BY number"
    findings = []
    for *values, data in db.execute(query, (run, regime)):
        finding = Finding(**dict(zip(FINDING_COLUMNS, values, strict=True)))
        findings.append(replace(finding, approximate=bool(finding.approximate), data=orjson.loads(data)))
    return findings
