"""Detect whether a reference describes a work that the record already has."""

import hashlib
import re
import unicodedata
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from claimbook.bibliography.dates import extract_year
from claimbook.bibliography.identifiers import extract_arxiv_id, extract_doi
from claimbook.bibliography.latex import to_text, translate_tokens
from claimbook.bibliography.names import Name, parse_name
from claimbook.bibliography.reference import Reference, get_list_field, get_text_field

_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th", "&": "and"})
# Accents, punctuation and spaces. Symbols that distinguish titles (C, C++, C#) and other scripts' vowels are kept.
_IGNORED = re.compile(r"[\s!\"$%'-*,-/:;?@\[-`{-~\xa1-\xbf\u02b9-\u036f\u2000-\u206f\u2212\u3001\u3002]+")
_IGNORED_ASCII = bytes(code for code in range(128) if _IGNORED.match(chr(code)))
_LEADING_NUMBER = re.compile(r"\d+")
_DETAILS = ("doi", "arxiv", "volume", "issue", "page", "edition", "url", "chapter")
_MIN_TITLE_SIMILARITY = 0.6

# An `import_key` of format 2 is a fingerprint with this prefix; one of format 1 has none. The readers that wrote
# format 1 misread some titles and names, and missed some values of the fields in _FORMAT_1_OMISSIONS.
IMPORT_KEY_PREFIX = "v2-"
_FORMAT_1_OMISSIONS = ("doi", "arxiv", "issue", "page", "chapter")


def normalize_text(text: str) -> str:
    """Remove case, accents, punctuation, spaces and LaTeX from `text`. Stored keys and hashes depend on the result."""
    text = translate_tokens(text)
    if text.isascii():
        return text.lower().replace("&", "and").encode().translate(None, _IGNORED_ASCII).decode()
    return _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold().translate(_LETTERS))


def get_first_author(reference: Reference) -> Name:
    """Return the first author of `reference` or, without authors, its first editor."""
    return parse_name(_get_first_name(reference))


def is_format_1(import_key: str) -> bool:
    """Return whether `import_key` is present and has format 1."""
    return bool(import_key) and not import_key.startswith(IMPORT_KEY_PREFIX)


class WorkIdentity(NamedTuple):
    """The normalized fields that identify a work. An unknown field is ""."""

    title: str
    year: str
    family: str
    initials: str
    doi: str
    arxiv: str
    volume: str
    issue: str
    page: str
    edition: str
    url: str
    is_part_of_book: bool
    chapter: str
    page_label: str
    """The first page as written. Unlike `page`, it is known for `S12` and `e7`."""

    @classmethod
    def from_reference(cls, reference: Reference) -> "WorkIdentity":
        """Return the identity of the normalized `reference`."""
        family, initials = _normalize_author(_get_first_name(reference))
        title, doi = get_text_field(reference, "title"), extract_doi(get_text_field(reference, "doi")).lower()
        volume, issue, page, edition = (
            number[0].lstrip("0") if (number := _LEADING_NUMBER.match(get_text_field(reference, key))) else ""
            for key in ("volume", "issue", "pages", "edition")
        )
        chapter = get_text_field(reference, "bib_chapter") or get_text_field(reference, "csl_chapter-number")
        return cls(
            title=normalize_text(title) or title,
            year=extract_year(get_text_field(reference, "year")),
            family=family,
            initials=initials,
            doi="" if extract_arxiv_id(doi, bare=False) else doi,
            arxiv=extract_arxiv_id(get_text_field(reference, "arxiv")),
            volume=volume,
            issue=issue,
            page=page,
            edition=edition,
            url="" if family else get_text_field(reference, "url"),
            is_part_of_book=reference.get("type") in ("chapter", "paper-conference", "entry-encyclopedia"),
            chapter=chapter and normalize_text(chapter),
            page_label=get_text_field(reference, "pages").partition("-")[0].lower().lstrip("0"),
        )

    def compute_fingerprint(self) -> str:
        """Hash the fields. An imported entry stores the hash, so its item still matches after the entry is edited."""
        values = self[:-1] if self.chapter else self[:-2]
        return hashlib.sha256("\n".join(map(str, values)).encode()).hexdigest()[:16]

    def get_keys(self) -> dict[str, str]:
        """Return the values by which two works can match, under the names that messages use."""
        title = self.title and f"{self.title} {self.year} {self.family}"
        return {"DOI": self.doi, "arXiv id": self.arxiv, "title, year and first author": title}

    def differs_from(self, other: "WorkIdentity", *, shared_key: str) -> bool:
        """Return whether `other` is a different work, although it has the same value of the key `shared_key`."""
        if shared_key == "arXiv id":
            return False
        if shared_key == "DOI":
            return self._differs_despite_doi(other)
        if self.initials and other.initials and not set(self.initials) & set(other.initials):
            return True
        return self.conflicts_with(other, *_DETAILS)

    def conflicts_with(self, other: "WorkIdentity", *field_names: str) -> bool:
        """Return whether both works have a value for one of `field_names`, and the values differ."""
        return any(len({getattr(self, name), getattr(other, name)} - {""}) == 2 for name in field_names)

    def has_other_title(self, other: "WorkIdentity") -> bool:
        """Return whether the titles differ by more than a subtitle."""
        return not (self.title.startswith(other.title) or other.title.startswith(self.title))

    def _differs_despite_doi(self, other: "WorkIdentity") -> bool:
        """Chapters often have the DOI of their book, and conference abstracts that of their supplement."""
        if self.conflicts_with(other, "chapter"):
            return True
        has_chapter = self.is_part_of_book or other.is_part_of_book
        if not self.conflicts_with(other, "title"):
            return bool(self.title) and self.conflicts_with(other, "page") and self.conflicts_with(other, "family")
        if has_chapter and (self.page != other.page or self.family != other.family):
            return True
        if not self.has_other_title(other):
            return self.conflicts_with(other, "page")
        if self.conflicts_with(other, "family", "page_label"):
            return True
        from difflib import SequenceMatcher

        # One description may be a preprint's, whose title changed. That is not so if both have a volume or a page.
        are_both_printed = bool((self.page_label and other.page_label) or (self.volume and other.volume))
        similarity = SequenceMatcher(None, self.title[:150], other.title[:150]).ratio()
        return are_both_printed and similarity < _MIN_TITLE_SIMILARITY


class Match(NamedTuple):
    """The entry that has a work, and the name of the key by which it matched."""

    id: str
    key_name: str


class _Format1Entry(NamedTuple):
    id: str
    names: str
    years: list[str]


class WorkIndex:
    """The known works, each under the id of its entry."""

    def __init__(self) -> None:
        self._works: dict[str, WorkIdentity] = {}
        self._ids: dict[tuple[str, str], list[str]] = {}
        self._ids_by_fingerprint: dict[str, str] = {}
        self._format_1_ids_by_fingerprint: dict[str, str] = {}
        self._format_1_entries_by_title: dict[str, list[_Format1Entry]] = {}

    def add_entry(self, entry_id: str, reference: Reference, import_key: str) -> None:
        """Index the stored paper `entry_id`. `import_key` is "" if the paper was not imported."""
        work = WorkIdentity.from_reference(reference)
        if is_format_1(import_key):
            self._format_1_ids_by_fingerprint.setdefault(import_key, entry_id)
            self._add_format_1_entry(entry_id, reference, work)
        self.add_work(entry_id, work, import_key.removeprefix(IMPORT_KEY_PREFIX))

    def add_work(self, entry_id: str, work: WorkIdentity, fingerprint: str = "") -> None:
        """Index `work`. If `entry_id` is indexed already, `work` supplies the fields that it lacks."""
        if existing := self._works.get(entry_id):
            self._works[entry_id] = WorkIdentity._make(old or new for old, new in zip(existing, work, strict=True))
        else:
            self._works[entry_id] = work
        self._ids_by_fingerprint.setdefault(fingerprint or work.compute_fingerprint(), entry_id)
        for key_name, key in work.get_keys().items():
            if key and entry_id not in (entry_ids := self._ids.setdefault((key_name, key), [])):
                entry_ids.append(entry_id)

    def find_match(self, work: WorkIdentity, fingerprint: str = "") -> Match | None:
        """Return the entry that has `work`, if any. Pass `fingerprint` if it is already computed."""
        if entry_id := self._ids_by_fingerprint.get(fingerprint or work.compute_fingerprint()):
            return self._match_keys(work, only_id=entry_id) or Match(entry_id, "item, imported before")
        return self._match_keys(work) or self._match_format_1_entry(work)

    def has_other_title(self, entry_id: str, work: WorkIdentity) -> bool:
        """Return whether the title of `entry_id` and that of `work` differ by more than a subtitle."""
        return work.has_other_title(self._works[entry_id])

    def _match_keys(self, work: WorkIdentity, only_id: str = "") -> Match | None:
        for key_name, key in work.get_keys().items():
            for entry_id in self._ids.get((key_name, key), ()):
                if only_id in ("", entry_id) and not work.differs_from(self._works[entry_id], shared_key=key_name):
                    return Match(entry_id, key_name)
        return None

    def _add_format_1_entry(self, entry_id: str, reference: Reference, work: WorkIdentity) -> None:
        """Index the titles, names and years that the current readers can give for the entry's item."""
        title = normalize_text(to_text(get_text_field(reference, "title")))
        titles = {title, work.title, work.chapter}
        if title == 2 * (half := title[: len(title) // 2]):  # A repeated RIS tag was doubled.
            titles.add(half)
        # A list of names could be stored as one name, and the editor of a book in RIS under `ris_a3`.
        names = _reduce_name(normalize_text(_get_first_name(reference) + get_text_field(reference, "ris_a3")))
        dates = [get_text_field(reference, f"csl_{name}") for name in ("published-print", "approved", "posted")]
        dates.append(to_text(get_text_field(reference, "year")))  # It could start with `\noopsort{1973}`.
        entry = _Format1Entry(entry_id, names, [work.year, *filter(None, map(extract_year, dates))])
        for key in titles - {""}:
            self._format_1_entries_by_title.setdefault(key, []).append(entry)

    def _match_format_1_entry(self, work: WorkIdentity) -> Match | None:
        if not self._format_1_ids_by_fingerprint:
            return None
        entries = self._format_1_entries_by_title.get(work.title, [])
        entry_ids = [
            entry.id
            for entry in entries
            if work.year in entry.years
            and work.family in entry.names
            and bool(work.family) == bool(entry.names)
            # With equal keys, `_match_keys` has compared the works already.
            and work[:3] != self._works[entry.id][:3]
        ]
        omissions = [name for name in _FORMAT_1_OMISSIONS if getattr(work, name)]
        for names in (*combinations(omissions, 1), *combinations(omissions, 2)):
            fingerprint = work._replace(**dict.fromkeys(names, "")).compute_fingerprint()  # type: ignore[arg-type]
            if entry_id := self._format_1_ids_by_fingerprint.get(fingerprint):
                entry_ids.append(entry_id)
        for entry_id in entry_ids:
            if not work.conflicts_with(self._works[entry_id], *_DETAILS):
                return Match(entry_id, "item, imported before")
        return None


def _get_first_name(reference: Reference) -> str:
    return next(iter(get_list_field(reference, "authors") or get_list_field(reference, "editors")), "")


@lru_cache(maxsize=4096)
def _normalize_author(text: str) -> tuple[str, str]:
    """Return the last word of the family name, since tools disagree on where particles belong, and the initials."""
    author = parse_name(text)
    family = normalize_text(re.split(r"[\s\-‐]", author.family)[-1])
    return _reduce_name(family), "".join(normalize_text(word)[:1] for word in re.split(r"[\s.\-]+", author.given))


def _reduce_name(text: str) -> str:
    return re.sub("(?<=[aou])e", "", text)  # Mueller equals Müller.
