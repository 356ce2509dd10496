"""Read an entry's file. Each error becomes one of the entry's problems, and the rest of the file is still read."""

import re

from claimbook.entries import comments, fields, frontmatter, ids, macros, paths, placeholders, validation, visibility
from claimbook.entries.dates import parse_iso_date
from claimbook.entries.frontmatter import FrontMatter
from claimbook.entries.markup import Document
from claimbook.entries.model import CITES, MAX_BYTES, Claim, Entry, Link, Note
from claimbook.entries.wording import hash_entry_wording
from claimbook.errors import FormatError
from claimbook.settings import RecordRules
from claimbook.utils.files import decode_text

TITLE_ID_PREFIX = re.compile(r"^[A-Z]+-\w+\s*[:–—-]\s*")

_DEFAULT_RULES = RecordRules()
_NOTE_HEADING = re.compile(r"Note of ([^:]+?)(?:(?: ?:| [-–—]) ?(.*))?", re.IGNORECASE | re.DOTALL)
_NON_MARKDOWN_ROW = re.compile(r"(?:^[ ｜]*|<td[^<>]*>\s*)(C1)(?: *[\t｜]|\s*</td>)", re.MULTILINE)
_MAX_PATH_WARNINGS = 20


def read_entry(path: str, data: bytes, rules: RecordRules = _DEFAULT_RULES) -> Entry:
    """Parse an entry. This never raises for invalid content; see `Entry.problems`.

    Args:
        path: The file's path from the record's root.
        data: Its content. The first MAX_BYTES + 1 bytes are enough.
        rules: The record's kinds and dependency fields.
    """
    entry = Entry(ids.parse_path_id(path), path)
    front, text, body_start, is_valid = FrontMatter(), "", 0, True
    try:
        text = decode_entry_text(data)
        start, end, body_start = frontmatter.locate_front_matter(text)
        front = frontmatter.parse_front_matter(text[start:end], text.count("\n", 0, start) + 1)
        if comments.find_last_delimiter(text[start:end]) >= 0:
            fields.remove_field_comments(entry, front)
        entry.is_private = visibility.read_is_private(entry, front)
    except FormatError as error:
        entry.is_private, is_valid = visibility.has_privacy_key(text), False
        entry.add_error(error.line, error.message)

    body = Document(entry, text[body_start:], text.count("\n", 0, body_start) + 1, has_title=True, kinds=rules.kinds)
    entry.html = body.html
    heading_title = TITLE_ID_PREFIX.sub("", body.title)
    entry.title = front.get_text("title") or heading_title or entry.id
    note_headings = _read_dated_notes(entry, text)
    definitions = [formula for formula in body.formulas if macros.DEFINITION.search(formula.latex)]
    entry.text = "\n".join([body.text, *fields.FieldReader(entry, front, rules, definitions).read_fields()])
    if not entry.date and not ids.parse_file_id(path.rpartition("/")[2]):
        entry.date = parse_iso_date(str(ids.get_id_number(entry.id))[:8])
    if _is_claim_kind(entry.kind, rules):
        wording = hash_entry_wording(entry.title, front.get_text("statement"), body, note_headings)
        entry.claims.insert(0, _build_entry_claim(entry, front, wording))

    if is_valid:
        _check_rules(entry, front, rules, heading_title)
    if entry.kind in rules.luria.schemes:
        validation.check_unlinked_ids(entry, rules.luria.schemes, body.has_wiki_links)
    _check_own_anchors(entry)
    _check_non_markdown_table(entry, body, text)
    _check_private_paths(entry, text)
    entry.links = _deduplicate_links(entry, rules)
    return entry


def decode_entry_text(data: bytes) -> str:
    """Decode the content `data` of an entry, with line feeds as line endings.

    Raises:
        FormatError: `data` is not UTF-8, or is longer than MAX_BYTES.
    """
    if len(data) > MAX_BYTES:
        raise FormatError(1, "an entry over 10 MB is refused. Split it, or move its data to another file.")
    text = decode_text(data)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return re.sub("(?m)^(#+)\xa0", r"\1 ", text) if "\xa0" in text else text


def _find_line(text: str, substring: str) -> int:
    return text.count("\n", 0, max(text.find(substring), 0)) + 1


def _read_dated_notes(entry: Entry, text: str) -> set[str]:
    """Add the dated notes to `entry`, whose file has `text`, and return their heading texts."""
    heading_texts = set()
    for heading in entry.headings:
        if heading.text[:4].lower() != "note" or not (match := _NOTE_HEADING.fullmatch(" ".join(heading.text.split()))):
            continue
        if date := parse_iso_date(match[1]):
            entry.notes.append(Note(date, match[2] or "", heading.anchor))
            heading_texts.add(heading.text)
        elif match[1][0].isdigit():
            message = f"the note of `{match[1][:40]}` has no clear date. Write it as 2026-10-27."
            entry.add_warning(_find_line(text[:100_000], heading.text), message)
    return heading_texts


def _is_claim_kind(kind: str, rules: RecordRules) -> bool:
    is_claim = rules.kinds[kind].is_claim if kind in rules.kinds else None
    return kind in ids.CLAIM_KINDS if is_claim is None else is_claim


def _build_entry_claim(entry: Entry, front: FrontMatter, wording: str) -> Claim:
    sources = entry.title, front.get_text("strength"), front.get_text("support")
    text_html, strength_html, support_html = map(placeholders.escape_html, sources)
    return Claim("", front.get_line("title"), *sources, wording, text_html, strength_html, support_html)


def _check_rules(entry: Entry, front: FrontMatter, rules: RecordRules, heading_title: str) -> None:
    if entry.kind in rules.kinds:
        validation.check_kind_rules(entry, front, rules.kinds[entry.kind])
    if entry.kind in rules.luria.schemes:
        validation.check_scheme_rules(entry, front, rules.luria.schemes[entry.kind], heading_title)
    elif any(entry.path.startswith(f"{directory}/") for directory in rules.luria.journal_directories):
        validation.check_journal_entry(entry, front)


def _check_own_anchors(entry: Entry) -> None:
    """Report and remove the anchor links within `entry`. The database checks those to other entries."""
    if not entry.anchor_links:
        return
    anchors = {"top", *entry.rows, *(heading.anchor for heading in entry.headings)}
    for link in entry.anchor_links:
        if link.target == entry.id and link.anchor not in anchors:
            message = f"this links to `#{link.anchor}`, which is not a heading or a claim of this entry."
            entry.add_warning(link.line, f"{message} Correct the anchor.")
    entry.anchor_links = [link for link in entry.anchor_links if link.target != entry.id]


def _check_non_markdown_table(entry: Entry, body: Document, text: str) -> None:
    if ("\t" in text or "｜" in text or "<" in body.text) and "C1" not in entry.rows and "C1" in body.text:
        code_indices = set(body.code_indices)
        prose = "".join(fragment for index, fragment in enumerate(body.fragments) if index not in code_indices)
        if match := _NON_MARKDOWN_ROW.search(prose):
            message = "the row of C1 is not in a Markdown table, so it is not read as a claim."
            entry.add_warning(_find_line(text, match[0].strip()), f"{message} Separate its cells with `|`.")


def _check_private_paths(entry: Entry, text: str) -> None:
    if not entry.is_private:
        for path in paths.find_private_paths(f"{entry.title}\n{entry.text}")[:_MAX_PATH_WARNINGS]:
            message = f"`{path[:80]}` looks like a private path, and the site will publish it."
            entry.add_warning(_find_line(text, path), f"{message} Shorten it, or move it into a comment.")


def _deduplicate_links(entry: Entry, rules: RecordRules) -> list[Link]:
    """Return the links of `entry` without repeats, and without mentions of the entry itself."""
    links: dict[tuple[str, ...], Link] = {}
    for link in entry.links:
        if (
            link.target != entry.id
            or link.row
            or (link.field != CITES and link.field in rules.list_dependency_fields())
        ):
            links.setdefault(link[:3], link)
    return list(links.values())
