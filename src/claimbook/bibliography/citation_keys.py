"""Assign citation keys, and record the exported ones so that a key never moves to another work."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from claimbook.bibliography.duplicates import get_first_author, normalize_text
from claimbook.bibliography.reference import Reference, get_text_field, read_reference
from claimbook.errors import FormatError, InvalidFileError
from claimbook.utils import files

PATH = "record/citekeys.tsv"
_HEADER = "# Exported citation keys: key, entry, title. claimbook appends to this file. Commit it.\n"
_INVALID_CHARACTER = re.compile(r"[\s,={}\"#%\\]")
_CONFLICT_MARKER = re.compile(r"[<=>|]{7}")


class ExportedKey(NamedTuple):
    """One line of the file at PATH. `title` identifies the work after its entry was renumbered or deleted."""

    key: str
    entry_id: str
    title: str


class KeyRequest(NamedTuple):
    """A paper that needs a key. `fields` is its front matter."""

    entry_id: str
    title: str
    fields: Mapping[str, object]


def read_exported_keys(root: Path) -> list[ExportedKey]:
    """Return the keys that the record at `root` has exported, oldest first.

    Raises:
        InvalidFileError: The file is not UTF-8, or a line does not have three columns.
    """
    try:
        lines = files.decode_text((root / PATH).read_bytes()).splitlines()
    except FileNotFoundError:
        return []
    except FormatError as error:
        raise InvalidFileError(f"{PATH}:{error.line}: {error.message}") from None
    exported_keys = []
    for line_number, line in enumerate(lines, 1):
        if line.strip() and not line.startswith("#") and not _CONFLICT_MARKER.match(line):
            if len(columns := line.split(maxsplit=2)) != 3:
                raise InvalidFileError(f"{PATH}:{line_number}: expected a key, an entry id and a title, got {line!r}.")
            exported_keys.append(ExportedKey(columns[0], columns[1], columns[2].strip()))
    return exported_keys


def append_exported_keys(root: Path, keys: Iterable[ExportedKey]) -> None:
    """Append those of `keys` that are not recorded for their entry yet. The caller holds the `write` lock.

    Raises:
        FileWriteError: The file cannot be written.
    """
    recorded = {(line.key, line.entry_id) for line in read_exported_keys(root)}
    if lines := ["\t".join(key) + "\n" for key in keys if (key.key, key.entry_id) not in recorded]:
        path = root / PATH
        text = files.decode_text(path.read_bytes()).rstrip() + "\n" if path.exists() else _HEADER
        files.write_file(path, text + "".join(lines))


def get_declared_key(fields: Mapping[str, object]) -> str:
    """Return the `citekey` in `fields`, without the characters that BibTeX does not allow in a key."""
    return _INVALID_CHARACTER.sub("", get_text_field(fields, "citekey"))


def generate_key(reference: Reference) -> str:
    """Return a key such as `okafor2014steps`. Manuscripts cite such keys, so this function's results are frozen."""
    word = next((word for word in get_text_field(reference, "title").split() if len(word) > 3), "")
    text = normalize_text(get_first_author(reference).family + get_text_field(reference, "year") + word)
    return re.sub("[^a-z0-9]", "", text) or "paper"


class KeyAllocator:
    """The citation keys of a record's papers, which are unique ignoring case.

    Attributes:
        keys: The key of each paper, by entry id.
    """

    def __init__(
        self, papers: Sequence[KeyRequest], exported_keys: Sequence[ExportedKey], aliases: Mapping[str, str]
    ) -> None:
        """Assign a key to each paper: the one that it exported, else its `citekey`, else a generated one.

        Args:
            papers: The record's papers, in record order.
            exported_keys: The result of `read_exported_keys`.
            aliases: The current id for each former entry id.
        """
        self.keys: dict[str, str] = {}
        self._used: set[str] = set()
        self._suffixes: dict[str, int] = {}
        self._exported_titles: dict[str, list[str]] = {}
        for line in exported_keys:
            self._exported_titles.setdefault(line.key.lower(), []).append(line.title)
        declared_keys = {paper.entry_id: get_declared_key(paper.fields) for paper in papers}
        self._declared = {key.lower() for key in declared_keys.values()}
        self._restore_keys(papers, exported_keys, aliases, declared_keys)
        for paper in papers:
            if paper.entry_id in self.keys:
                continue
            key = declared_keys[paper.entry_id]
            if not key or not self._is_available(key, paper.title):
                stem = key or generate_key(read_reference({**paper.fields, "title": paper.title}))
                key = self._find_free_key(stem, paper.title)
            self._assign_key(paper.entry_id, key)

    def allocate_key(self, reference: Reference) -> str:
        """Return a key for the new paper `reference`: its own or a generated one, with a suffix if that is taken."""
        key = self._find_free_key(
            get_declared_key(reference) or generate_key(reference), get_text_field(reference, "title")
        )
        self._used.add(key.lower())
        return key

    def _restore_keys(
        self,
        papers: Sequence[KeyRequest],
        exported_keys: Sequence[ExportedKey],
        aliases: Mapping[str, str],
        declared_keys: Mapping[str, str],
    ) -> None:
        """Give each paper its last exported key, unless its author has since declared a key that is free for it."""
        titles = {paper.entry_id: paper.title for paper in papers}
        ids_by_title = {title: entry_id for entry_id, title in titles.items()}
        owners: dict[str, str] = {}
        history = []
        for line in exported_keys:
            entry_id = aliases.get(line.entry_id, line.entry_id)
            same_title_id = ids_by_title.get(line.title, "")
            if titles.get(entry_id) != line.title and declared_keys.get(same_title_id) in ("", line.key):
                entry_id = same_title_id  # The entry was renumbered in a merge, or deleted and added again.
            if entry_id in titles and owners.setdefault(line.key.lower(), entry_id) == entry_id:
                history.append((entry_id, line.key))
        for entry_id, key in reversed(history):
            if entry_id in self.keys:
                continue
            declared_key = declared_keys[entry_id]
            if not declared_key or re.fullmatch(rf"{re.escape(declared_key)}-\d+", key):
                self._assign_key(entry_id, key)
            elif owners.get(declared_key.lower()) == entry_id:
                self._assign_key(entry_id, declared_key)

    def _is_available(self, key: str, title: str) -> bool:
        """Return whether `key` is unused, and was never exported for a work with another title."""
        if key.lower() in self._used:
            return False
        titles = self._exported_titles.get(key.lower())
        return not titles or normalize_text(title) in map(normalize_text, titles)

    def _find_free_key(self, stem: str, title: str) -> str:
        key = stem
        while key.lower() in self._declared or not self._is_available(key, title):
            self._suffixes[stem] = self._suffixes.get(stem, 1) + 1
            key = f"{stem}-{self._suffixes[stem]}"
        return key

    def _assign_key(self, entry_id: str, key: str) -> None:
        self.keys[entry_id] = key
        self._used.add(key.lower())
