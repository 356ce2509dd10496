"""Add papers, singly or from a bibliography, without duplicating a work."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from claimbook.bibliography.citation_keys import KeyAllocator, get_declared_key
from claimbook.bibliography.dates import extract_year
from claimbook.bibliography.duplicates import IMPORT_KEY_PREFIX, Match, WorkIdentity, WorkIndex, normalize_text
from claimbook.bibliography.identifiers import require_arxiv, require_doi
from claimbook.bibliography.reference import KEYS, Item, Reference, get_text_field, normalize_reference, read_reference
from claimbook.database import paper_queries
from claimbook.database.access import run_query
from claimbook.database.connection import Database
from claimbook.database.paper_queries import PaperRow
from claimbook.database.sync import SyncLevel
from claimbook.entries import edits
from claimbook.entries.frontmatter import Value
from claimbook.errors import InvalidFileError, MetadataLookupError, UsageError
from claimbook.services.authoring.allocation import allocate_ids
from claimbook.services.authoring.entry_files import (
    encode_with_size_limit,
    get_current_date,
    require_text,
    update_entry,
)
from claimbook.utils import files
from claimbook.utils.parallel import disable_gc

_RETRACTION_REMARK = "it is retracted, so what rests on it is at risk"


@dataclass(frozen=True)
class ImportResult:
    """The outcome for one item. `id` is its entry; `reason` says why it was skipped, or by which key it matched."""

    line: int
    label: str
    outcome: Literal["added", "present", "skipped"]
    id: str | None
    title: str
    reason: str = ""
    remarks: tuple[str, ...] = ()


class _Importer:
    """Decides the outcome of each item, and collects the changes to write.

    Attributes:
        new_entries: The content of each new entry, by id.
        retractions: The value of `retracted` for each stored entry that needs one, by id.
    """

    def __init__(self, db: Database, root: Path, notify: Callable[[str], None]) -> None:
        papers = paper_queries.list_papers(db)
        for path in (paper.path for paper in papers if not paper.fields):
            notify(f"{path} has no readable front matter, so its paper may be added again. See `claimbook lint`.")
        self.directory, self._free_ids = allocate_ids(db, root, "LIT")
        self._work_index = _build_work_index(papers)
        self._key_allocator = paper_queries.load_key_allocator(db, root, papers)
        self._unmarked_ids = {paper.id for paper in papers if paper.fields and "retracted" not in paper.fields}
        self._new_references: dict[str, Reference] = {}
        self.new_entries: dict[str, bytes] = {}
        self.retractions: dict[str, str] = {}

    def import_item(self, item: Item) -> ImportResult:
        title = get_text_field(item.reference, "title")
        if item.error:
            return ImportResult(item.line, item.label, "skipped", None, title, item.error)
        work = WorkIdentity.from_reference(item.reference)
        fingerprint = work.compute_fingerprint()
        if match := self._work_index.find_match(work, fingerprint):
            remarks = self._merge_item(item, work, match)
            self._work_index.add_work(match.id, work, fingerprint)
            return ImportResult(item.line, item.label, "present", match.id, title, f"same {match.key_name}", remarks)
        key = self._key_allocator.allocate_key(item.reference)
        reference = _set_citation_key(item.reference, key) | {"import_key": IMPORT_KEY_PREFIX + fingerprint}
        try:
            content = _format_entry(reference)
        except InvalidFileError:
            return ImportResult(item.line, item.label, "skipped", None, title, "its entry would exceed 10 MB.")
        entry_id = next(self._free_ids)
        self.new_entries[entry_id], self._new_references[entry_id] = content, reference
        self._work_index.add_work(entry_id, work, fingerprint)
        remarks = item.remarks
        if (declared_key := get_declared_key(item.reference)) not in ("", key):
            remarks += (f"the citation key {declared_key} belongs to another paper, so its key is {key}",)
        if "retracted" in reference:
            remarks += (_RETRACTION_REMARK,)
        return ImportResult(item.line, item.label, "added", entry_id, title, "", remarks)

    def _merge_item(self, item: Item, work: WorkIdentity, match: Match) -> tuple[str, ...]:
        """Take a retraction from an item that is present, and return the remarks on the item."""
        remarks = []
        if match.key_name == "DOI" and self._work_index.has_other_title(match.id, work):
            remarks.append(f"{match.id} has its DOI but another title. If it is another work, remove its DOI")
        if retraction := get_text_field(item.reference, "retracted"):
            if match.id in self._unmarked_ids:
                self._unmarked_ids.remove(match.id)
                self.retractions[match.id] = retraction
                remarks.append(_RETRACTION_REMARK)
            elif (reference := self._new_references.get(match.id)) and "retracted" not in reference:
                reference["retracted"] = retraction
                self.new_entries[match.id] = _format_entry(reference)
                remarks.append(_RETRACTION_REMARK)
        return tuple(remarks)


@disable_gc()
def import_bibliography(root: Path, text: str, *, dry_run: bool, notify: Callable[[str], None]) -> list[ImportResult]:
    """Add the new papers of a bibliography, and return the outcome of each item.

    Entries are written in order, so repeating an interrupted import completes it with the same ids.

    Args:
        root: The record's root.
        text: The bibliography, in any supported format.
        dry_run: Whether to write nothing.
        notify: Receives each warning that concerns no single item.

    Raises:
        FormatError: `text` is empty, or is in no supported format.
    """
    from claimbook.bibliography.formats import read_bibliography

    items = read_bibliography(text)
    with files.acquire_lock(root, "write"):
        importer = run_query(root, lambda db: _Importer(db, root, notify), SyncLevel.FILES)
        results = list(map(importer.import_item, items))
        if dry_run:
            return results
        directory = root / importer.directory
        files.remove_temporary_files(directory)
        contents = [(directory / f"{entry_id}.md", data) for entry_id, data in importer.new_entries.items()]
        files.write_files(contents, replace=False)
    for entry_id, retraction in importer.retractions.items():
        _record_retraction(root, entry_id, retraction)
    return results


def _record_retraction(root: Path, entry_id: str, retraction: str) -> None:
    """Set `retracted` in the entry, unless it has that key: its author may have set it to false."""
    update_entry(
        root,
        entry_id,
        lambda text, entry: text if "retracted" in entry.fields else edits.set_field(text, "retracted", retraction),
    )


def _set_citation_key(reference: Reference, key: str) -> Reference:
    if "citekey" in reference:
        return reference | {"citekey": key}
    leading_fields = {name: reference[name] for name in KEYS[: KEYS.index("citekey")] if name in reference}
    return leading_fields | {"citekey": key} | reference


def _format_entry(reference: Reference) -> bytes:
    fields: dict[str, Value] = {key: text if isinstance(text, str) else [*text] for key, text in reference.items()}
    return encode_with_size_limit(edits.format_new_entry(fields | {"status": "Active", "date": get_current_date()}, ""))


def _build_work_index(papers: list[PaperRow]) -> WorkIndex:
    work_index = WorkIndex()
    for paper in papers:
        work_index.add_entry(paper.id, read_reference(paper.fields), get_text_field(paper.fields, "import_key"))
    return work_index


def add_paper(root: Path, reference: Reference, notify: Callable[[str], None]) -> str:
    """Add a paper unless the record has that work, and return the id of its entry.

    Args:
        root: The record's root.
        reference: The known fields. With a DOI or an arXiv id, the others are fetched unless `title`, `authors` and
            `year` are all given. For a work that is present, only a retraction is taken from the look-up.
        notify: Receives each warning.

    Raises:
        UsageError: `reference` has neither a title nor a valid identifier.
        MetadataLookupError: The look-up failed, and `reference` has no title.
    """
    reference = normalize_reference(reference)
    for key, require in ("doi", require_doi), ("arxiv", require_arxiv):
        if key in reference:
            reference[key] = require(get_text_field(reference, key))
    is_complete = reference.keys() >= {"title", "authors", "year"}
    if reference.keys() & {"doi", "arxiv"}:
        if not is_complete:
            is_present = run_query(root, lambda db: _find_paper(db, reference), SyncLevel.FILES)
            reference = (_fetch_retraction if is_present else _fetch_missing_fields)(root, reference, notify)
    elif "title" not in reference:
        raise UsageError("give the paper's --title, or its --doi or --arxiv id.")

    def plan_entry(db: Database) -> tuple[Match | None, KeyAllocator, tuple[str, Iterator[str]]]:
        # A generated key contains the year, so only a paper that mentions that year can have the same key.
        year = extract_year(get_text_field(reference, "year"))
        key_allocator = paper_queries.load_key_allocator(db, root, paper_queries.list_papers_containing(db, year))
        return _find_paper(db, reference), key_allocator, allocate_ids(db, root, "LIT")

    with files.acquire_lock(root, "write"):
        match, key_allocator, (directory, free_ids) = run_query(root, plan_entry, SyncLevel.FILES)
        if not match:
            require_text("title", get_text_field(reference, "title"))
            entry_id = next(free_ids)
            content = _format_entry(_set_citation_key(reference, key_allocator.allocate_key(reference)))
            files.remove_temporary_files(root / directory)
            files.write_file(root / directory / f"{entry_id}.md", content, replace=False)
    if match:
        entry_id = match.id
        notify(f"{entry_id} has the same {match.key_name}, so nothing was added.")
    retraction = get_text_field(reference, "retracted")
    if retraction and (not match or _lacks_retraction_key(root, entry_id)):
        _record_retraction(root, entry_id, retraction)
        notify(f"{entry_id}: {_RETRACTION_REMARK}.")
    return entry_id


def _lacks_retraction_key(root: Path, entry_id: str) -> bool:
    papers = run_query(root, lambda db: paper_queries.list_papers(db, [entry_id]), SyncLevel.FILES)
    return any(paper.fields and "retracted" not in paper.fields for paper in papers)


def _fetch_reference(root: Path, reference: Reference) -> Reference:
    from claimbook.bibliography.lookup import MetadataClient
    from claimbook.settings import read_settings

    settings = read_settings(root)
    client = MetadataClient(settings.doi_url, settings.arxiv_url, settings.lookup_timeout)
    doi, arxiv = get_text_field(reference, "doi"), get_text_field(reference, "arxiv")
    return client.fetch_doi(doi) if doi else client.fetch_arxiv(arxiv)


def _fetch_retraction(root: Path, reference: Reference, notify: Callable[[str], None]) -> Reference:
    """Return `reference`, a work that the record has, with any retraction that its source now reports."""
    try:
        retraction = get_text_field(_fetch_reference(root, reference), "retracted")
    except MetadataLookupError as error:
        notify(f"{error} The paper was not checked for a retraction.")
        return reference
    return reference | {"retracted": retraction} if retraction else reference


def _fetch_missing_fields(root: Path, reference: Reference, notify: Callable[[str], None]) -> Reference:
    try:
        fetched = _fetch_reference(root, reference)
    except MetadataLookupError as error:
        if "title" not in reference:
            raise MetadataLookupError(
                f"{error} To add the paper without a look-up, also give --title, --author and --year."
            ) from None
        notify(f"{error} The paper has only the details that you gave.")
        return reference
    if reference.get("year", fetched.get("year")) != fetched.get("year"):
        fetched.pop("published", None)
    return normalize_reference(fetched | reference)


def _find_paper(db: Database, reference: Reference) -> Match | None:
    """Return the entry that has the work `reference`. Only the candidates' front matter is parsed."""
    work = WorkIdentity.from_reference(reference)
    if not (work.year and work.family):
        work = work._replace(title="")  # A title alone does not identify a work.
    titles = paper_queries.get_paper_titles(db).items() if work.title else ()
    candidate_ids = [entry_id for entry_id, title in titles if normalize_text(title) == work.title]
    for identifier in filter(None, (work.doi, work.arxiv)):
        suffix = identifier.rpartition("/")[2]
        candidate_ids += [paper.id for paper in paper_queries.list_papers_containing(db, suffix)]
    return _build_work_index(paper_queries.list_papers(db, candidate_ids)).find_match(work) if candidate_ids else None
