"""Add entries, dated notes, claims and checks."""

import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from claimbook.database.access import run_query
from claimbook.database.authoring_queries import get_claim_text, get_entry_title, list_named_addresses
from claimbook.database.connection import Database
from claimbook.database.lookup import find_claim, find_entry
from claimbook.database.names import list_kinds, resolve_address
from claimbook.database.sync import SyncLevel
from claimbook.entries import edits, frontmatter, ids
from claimbook.entries.frontmatter import Value
from claimbook.entries.model import Entry
from claimbook.entries.plaintext import to_markdown
from claimbook.errors import FormatError, UsageError
from claimbook.services.authoring.check_templates import CHECK_TEMPLATES
from claimbook.services.authoring.confirm import confirm_new_premises
from claimbook.services.authoring.entry_files import create_entry, get_current_date, require_text, update_entry
from claimbook.settings import KindSettings, read_settings
from claimbook.utils import files

_BODY_TEMPLATES = {
    "NOTE": f"## Contribution\n\n## Assumptions\n\n## Key results\n\n## Claims\n\n{edits.EMPTY_CLAIMS_TABLE}\n"
    "## Limitations\n\n## Open questions\n",
    "THEORY": "## Statement\n\n## Derivation\n\n## Scope\n",
    "CLAIM": "## Statement\n\n## Support\n\n## Scope\n",
    "CASE": "## Setup\n\n## Findings\n\n## Limits\n",
    "QUESTION": "## Motivation\n\n## Possible answers\n",
}
_INITIAL_STATUSES = {"NOTE": "Read", "THEORY": "Proposed", "CLAIM": "Proposed", "CASE": "Active", "QUESTION": "Open"}
_UNCLOSED_BLOCK_MESSAGE = "the new text would be inside a code block or comment that is never closed. Close it first."


def add_entry(root: Path, kind: str, title: str, fields: Mapping[str, Value] | None = None) -> str:
    """Create an entry from its kind's template, and return its id.

    Args:
        root: The record's root.
        kind: The id prefix, such as `THEORY`, in any case. It is built in, in the settings, or has entries.
        title: The entry's title.
        fields: Further front-matter fields. Empty values are omitted.

    Raises:
        UsageError: `title` is blank, or `kind` is unknown.
    """
    kind, kinds = kind.upper(), read_settings(root).kinds
    if kind == "LIT":
        raise UsageError("add a paper with `claimbook add paper`, which detects duplicates.")
    if kind not in (*_BODY_TEMPLATES, *kinds):
        existing_kinds = run_query(root, list_kinds, SyncLevel.FILES)
        if kind not in existing_kinds:
            raise UsageError(
                f"{kind} is not a kind of entry. Choose from {', '.join(sorted(existing_kinds | kinds.keys()))}, "
                f"or declare it in pyproject.toml under [tool.claimbook.kinds.{kind}]."
            )
    rules = kinds.get(kind, KindSettings())
    defaults = {
        "title": require_text("title", title),
        "status": _get_initial_status(kind, rules),
        "date": get_current_date(),
    }
    values = {key: value for key, value in (defaults | dict(fields or {})).items() if value}
    # A required key is written even without a value, so that the author sees it and `lint` reports it.
    values |= {key: "" for key in rules.required if key not in values}
    body = _BODY_TEMPLATES.get(kind, "## Statement\n" if rules.is_claim else "")
    entry_id = create_entry(root, kind, edits.format_new_entry(values, body))
    confirm_new_premises(root, entry_id, values)
    return entry_id


def _get_initial_status(kind: str, rules: KindSettings) -> str:
    return rules.statuses[0] if rules.statuses else _INITIAL_STATUSES.get(kind, "")


def add_reading(root: Path, paper: str, text: str | None) -> str:
    """Create a reading of a paper, and return its id.

    Args:
        root: The record's root.
        paper: The id of a LIT entry.
        text: The reading, as Markdown or plain text. None gives an empty outline.

    Raises:
        UsageError: `paper` is not a paper's id, or `text` is blank.
    """

    def get_id_and_title(db: Database) -> tuple[str, str]:
        entry_id, _ = find_entry(db, paper)
        return entry_id, get_entry_title(db, entry_id)

    paper_id, title = run_query(root, get_id_and_title, SyncLevel.FILES)
    if ids.Address(paper_id).kind != "LIT":
        raise UsageError(f"{paper_id} is not a paper. `claimbook list --kind LIT` lists them.")
    status = _get_initial_status("NOTE", read_settings(root).kinds.get("NOTE", KindSettings()))
    fields = {"title": title, "paper": paper_id, "status": status, "date": get_current_date()}
    if text is None:
        return create_entry(root, "NOTE", edits.format_new_entry(fields, _BODY_TEMPLATES["NOTE"]))
    require_text("reading", text[:10_000] or text)
    if not re.match(r"\s*---[ \t]*\r?\n\s*[\w-]+:", text):
        return create_entry(root, "NOTE", edits.format_new_entry(fields, to_markdown(text)))
    start, end, _ = frontmatter.locate_front_matter(text)
    existing_fields = frontmatter.parse_front_matter(text[start:end]).fields
    for key, value in fields.items():
        text = edits.set_field(text, key, value) if key == "paper" or key not in existing_fields else text
    return create_entry(root, "NOTE", text)


def add_note(root: Path, requested_id: str, text: str, title: str) -> str:
    """Append a note with the current date to an entry, and return the entry's id.

    Args:
        root: The record's root.
        requested_id: The entry's id, in any spelling.
        text: The note's Markdown.
        title: The note's title, or "".

    Raises:
        UsageError: `text` is blank, or the entry does not exist.
        InvalidFileError: The entry ends inside a code block or comment.
    """
    from claimbook.entries.reader import read_entry

    require_text("note", text)
    heading = f"Note of {get_current_date()}" + (f": {title}" if title.strip() else "")

    def append_note(old_text: str, entry: Entry) -> str:
        new_text = edits.add_section(old_text, heading, text)
        if len(read_entry(entry.path, new_text.encode()).notes) <= len(entry.notes):
            raise FormatError(old_text.count("\n"), _UNCLOSED_BLOCK_MESSAGE)
        return new_text

    return update_entry(root, requested_id, append_note)


def add_row(root: Path, requested_id: str, text: str, strength: str, support: str) -> str:
    """Append a claim to an entry's claims table, and return the claim's address.

    Args:
        root: The record's root.
        requested_id: The entry's id, in any spelling.
        text: The `claim` cell.
        strength: The `strength` cell.
        support: The `support` cell.

    Raises:
        UsageError: `text` is blank, or the entry does not exist.
        InvalidFileError: The row would be inside a code block or comment.
    """
    from claimbook.entries.reader import read_entry

    require_text("claim", text)
    row_id = ""

    def list_named_rows(db: Database) -> set[str]:
        entry_id, _ = find_entry(db, requested_id)
        addresses = list_named_addresses(db, ids.Address(entry_id).kind)
        return {address.row for address in addresses if resolve_address(db, address.entry) == entry_id}

    named_rows = run_query(root, list_named_rows, SyncLevel.FILES)

    def append_row(old_text: str, entry: Entry) -> str:
        nonlocal row_id
        numbers = (int(match[0][:9]) for claim in entry.claims if (match := re.search("[0-9]+", claim.row)))
        row_id = next(f"C{n}" for n in count(max(numbers, default=0) + 1) if f"C{n}" not in named_rows)
        table = entry.tables[-1] if entry.tables else None
        new_text = edits.add_claim_row(old_text, table, (row_id, text, strength, support))
        if len(read_entry(entry.path, new_text.encode(), read_settings(root)).claims) != len(entry.claims) + 1:
            raise FormatError(old_text.count("\n"), _UNCLOSED_BLOCK_MESSAGE)
        return new_text

    entry_id = update_entry(root, requested_id, append_row)
    return str(ids.Address(entry_id, row_id))


def add_check(root: Path, requested_id: str, check_type: str = "function") -> tuple[str, str]:
    """Write a starting file for a check of a claim, and return the check's id and the file's path.

    Args:
        root: The record's root.
        requested_id: The claim's address, in any spelling.
        check_type: `function`, `pytest`, `notebook` or `r`.

    Raises:
        UsageError: `requested_id` is not a claim, or `check_type` is unknown.
    """
    if not (template := CHECK_TEMPLATES.get(check_type.lower())):
        raise UsageError(f"`{check_type}` is not a type of check. Choose from {', '.join(CHECK_TEMPLATES)}.")

    def get_id_and_text(db: Database) -> tuple[str, str]:
        claim_id = find_claim(db, requested_id)
        return claim_id, get_claim_text(db, claim_id)

    with files.acquire_lock(root, "write"):
        claim_id, text = run_query(root, get_id_and_text, SyncLevel.FILES)
        prefix = re.sub(r"\W", "_", claim_id.lower())
        stems = (prefix if number == 1 else f"{prefix}_{number}" for number in count(1))
        # Files that differ only in their suffix would give their checks one id.
        taken = {path.stem for path in (root / "checks").glob(f"*{prefix}*")}
        stem = next(stem for stem in stems if Path(template.file_name.format(stem=stem)).stem not in taken)
        path = f"checks/{template.file_name.format(stem=stem)}"
        comment = "".join(filter(str.isprintable, text))[:100]
        files.write_file(root / path, template.render_source(claim_id, comment), replace=False)
    return template.check_id.format(stem=stem), path
