"""Export the record's papers as a bibliography, or its claims as a table."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path

import orjson

from claimbook.bibliography.case_protection import find_capitalized_words
from claimbook.bibliography.citation_keys import ExportedKey, append_exported_keys
from claimbook.bibliography.duplicates import is_format_1
from claimbook.bibliography.formats import format_bibtex, format_csl_json
from claimbook.bibliography.privacy import remove_private_fields
from claimbook.bibliography.reference import Reference, get_text_field, read_reference
from claimbook.database import listing, paper_queries
from claimbook.database.access import run_query
from claimbook.database.connection import Database
from claimbook.database.paper_queries import PaperRow
from claimbook.database.views import ClaimView
from claimbook.entries.ids import Address
from claimbook.errors import FileWriteError, UsageError
from claimbook.utils import files
from claimbook.utils.formatting import format_count

_COLUMNS = ("id", "claim", "strength", "support", "verdict", "regimes", "checks", "at_risk")
_FORMAT_ALIASES = {"bib": "bibtex", "biblatex": "bibtex", "csl": "csl-json", "csljson": "csl-json", "md": "markdown"}
_TAG_OUTSIDE_CODE = re.compile(r"(`[^`]*`|\$[^$\s][^$]*\$|\\.|<https?://[^\s<>]*>)|<(?=[A-Za-z/!?])")


def export_record(
    root: Path, format_name: str, selection: listing.Filter, *, include_private: bool, notify: Callable[[str], None]
) -> str:
    """Return the selected papers or claims as text. Exporting papers records their citation keys.

    Args:
        root: The record's root.
        format_name: `bibtex` or `csl-json` for papers; `json`, `csv` or `markdown` for claims.
        selection: Which entries to export.
        include_private: Whether to include private and draft entries, notes and local file paths.
        notify: Receives each warning.

    Raises:
        UsageError: `format_name` or `selection` is invalid.
    """
    name = _FORMAT_ALIASES.get(format_name.lower(), format_name.lower())
    if name in _CLAIM_FORMATTERS:
        claims, private_ids = run_query(
            root, lambda db: (listing.list_claims(db, selection), _list_excluded_ids(db, include_private))
        )
        public_claims = [claim for claim in claims if Address.from_string(claim.id).entry not in private_ids]
        _report_omissions(len(claims) - len(public_claims), "claim", notify)
        return _CLAIM_FORMATTERS[name](public_claims)
    if name not in _PAPER_FORMATTERS:
        choices = ", ".join([*_PAPER_FORMATTERS, *_CLAIM_FORMATTERS])
        raise UsageError(f"`{format_name}` is not a format. Choose from {choices}, latex, quarto.")
    return _PAPER_FORMATTERS[name](_load_references(root, selection, include_private, notify))


def _list_excluded_ids(db: Database, include_private: bool) -> set[str]:
    return set() if include_private else paper_queries.list_private_entry_ids(db)


def _report_omissions(omitted_count: int, noun: str, notify: Callable[[str], None]) -> None:
    if omitted_count:
        notify(f"Omitted {format_count(omitted_count, f'private or draft {noun}')}. Use --private to include them.")


def _load_references(
    root: Path, selection: listing.Filter, include_private: bool, notify: Callable[[str], None]
) -> list[Reference]:
    def query_papers(db: Database) -> tuple[list[PaperRow], dict[str, str], set[str], set[str]]:
        papers = paper_queries.list_papers(db)
        keys = paper_queries.load_key_allocator(db, root, papers).keys
        selected_ids = {entry.id for entry in listing.list_entries(db, selection)}
        return papers, keys, selected_ids, _list_excluded_ids(db, include_private)

    with files.acquire_lock(root, "write"):
        papers, keys, selected_ids, private_ids = run_query(root, query_papers)
        # Without readable front matter, a paper's key is provisional: it may declare another.
        exported_keys = [ExportedKey(keys[paper.id], paper.id, paper.title) for paper in papers if paper.fields]
        try:
            append_exported_keys(root, exported_keys)
        except FileWriteError as error:
            notify(f"{error} The citation keys are not recorded, so a later edit may change them.")
    selected_papers = [paper for paper in papers if paper.id in selected_ids]
    references = [_build_reference(paper, keys[paper.id]) for paper in selected_papers if paper.id not in private_ids]
    _report_omissions(len(selected_papers) - len(references), "paper", notify)
    return references if include_private else list(map(remove_private_fields, references))


def _build_reference(paper: PaperRow, citation_key: str) -> Reference:
    reference = read_reference(paper.fields | {"title": paper.title, "citekey": citation_key})
    if is_format_1(get_text_field(paper.fields, "import_key")) and "bib_protected" not in paper.fields:
        # That import did not store which words were protected, so any capitalized word may be a proper noun.
        reference["bib_protected"] = find_capitalized_words(paper.title)
    return reference


def _get_claim_cells(claim: ClaimView) -> list[str]:
    regimes = "; ".join(f"{name}: {verdict}" for name, verdict in claim.regimes.items())
    verdict_cells = claim.verdict, regimes, "; ".join(claim.checks), "yes" if claim.at_risk else "no"
    return [claim.id, claim.text, claim.strength, claim.support, *verdict_cells]


def _format_json(claims: list[ClaimView]) -> str:
    return orjson.dumps(claims, str, orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()


def _format_csv(claims: list[ClaimView]) -> str:
    """Prefix an apostrophe to each cell that a spreadsheet would otherwise evaluate as a formula."""
    stream = io.StringIO()
    rows = (
        ["'" * cell.lstrip().startswith(tuple("=+-@")) + cell for cell in _get_claim_cells(claim)] for claim in claims
    )
    csv.writer(stream).writerows([_COLUMNS, *rows])
    return stream.getvalue()


def _format_markdown(claims: list[ClaimView]) -> str:
    """Format a table whose cells are Markdown already. HTML in them is escaped, as on the site."""

    def escape_cell(cell: str) -> str:
        return _TAG_OUTSIDE_CODE.sub(lambda match: match[1] or "&lt;", cell).replace("|", "\\|")

    rows = [_COLUMNS, ["---"] * len(_COLUMNS), *(map(escape_cell, _get_claim_cells(claim)) for claim in claims)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


_PAPER_FORMATTERS = {"bibtex": format_bibtex, "csl-json": format_csl_json}
_CLAIM_FORMATTERS: dict[str, Callable[[list[ClaimView]], str]] = {
    "json": _format_json,
    "csv": _format_csv,
    "markdown": _format_markdown,
}
