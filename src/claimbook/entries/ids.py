"""Ids of entries (`NOTE-002`) and addresses of claims (`NOTE-002#C2`)."""

import re
from collections.abc import Container, Iterable
from functools import lru_cache
from typing import NamedTuple

KIND_DIRECTORIES = {
    "LIT": "literature.d",
    "NOTE": "notes.d",
    "THEORY": "theory.d",
    "CLAIM": "claims.d",
    "CASE": "cases.d",
    "QUESTION": "questions.d",
}
CLAIM_KINDS = ("THEORY", "CLAIM")
"""Entries of these kinds are claims themselves, unless the settings say otherwise."""

_ID = r"([A-Z]+)-([0-9]+|tmp[a-z0-9]+)"
_ROW = r"([A-Za-z])([0-9]+)([a-z]?)"
_FILE_NAME = re.compile(rf"{_ID}\.md")
_JOURNAL_PATH = re.compile(r"(?:^|/)([^/]+)/([12][0-9]{3}/[01][0-9]/[0-3][0-9]/[0-9]{6})\.md$")
_KIND_AND_DIGIT = re.compile(r"([A-Za-z]+)[-_ ]?[0-9]")
_ADDRESS = re.compile(rf"{_ID}(?:#{_ROW})?", re.IGNORECASE | re.ASCII)
_ROW_ID = re.compile(_ROW, re.IGNORECASE | re.ASCII)
# Excludes the suffix of another record's id (ANTH-LIT-5) and the prefix of a version (GPT-4.1) or of a longer word.
MENTION = re.compile(rf"(?<![\w-]){_ID}(?:#{_ROW})?(?!\w|\.[0-9])")


class Address(NamedTuple):
    """An entry id and, for a claim in a claims table, its row id."""

    entry: str
    row: str = ""

    @classmethod
    def from_string(cls, address: str) -> "Address":
        """Split `address`, which is already canonical. `parse_address` parses what a user typed."""
        entry, _, row = address.partition("#")
        return cls(entry, row)

    @property
    def kind(self) -> str:
        """The prefix of the entry id."""
        return self.entry.partition("-")[0]

    def __str__(self) -> str:
        return f"{self.entry}#{self.row}" if self.row else self.entry


def format_entry_id(kind: str, number: str) -> str:
    """Return the canonical id: `note-23` and `NOTE-0023` are both `NOTE-023`.

    Args:
        kind: The prefix, in any case.
        number: The digits with any padding, or a temporary suffix such as `tmpab12c`.
    """
    return f"{kind.upper()}-{number.lstrip('0').zfill(3) if number.isdigit() else number.lower()}"


def normalize_row_id(text: str) -> str:
    """Return the canonical form of the row id `text`, such as `C2` or `C2a`, or "" if `text` is not a row id."""
    match = _ROW_ID.fullmatch(text)
    return f"{match[1].upper()}{match[2].lstrip('0') or 0}{match[3].lower()}" if match else ""


@lru_cache(maxsize=1 << 15)
def parse_address(text: str) -> Address | None:
    """Parse `text` as an address in any case and padding. Return None if it is not one."""
    match = _ADDRESS.fullmatch(text.strip())
    if not match:
        return None
    return Address(format_entry_id(match[1], match[2]), normalize_row_id(match[0].partition("#")[2]))


def parse_file_id(name: str) -> str:
    """Return the entry id for the file name `name`, or "" if it is not the name of an entry file."""
    match = _FILE_NAME.fullmatch(name)
    return format_entry_id(match[1], match[2]) if match else ""


def get_id_number(entry: str) -> int | None:
    """Return the number in the id `entry`, or None for a temporary id."""
    number = entry.partition("-")[2]
    return int(number) if number.isdigit() and len(number) < 19 else None


def get_sort_key(entry: str) -> str:
    """Return a string that sorts the id `entry` by kind, built-in kinds first, and then by number."""
    kind, _, number = entry.partition("-")
    return f"{list(KIND_DIRECTORIES).index(kind) if kind in KIND_DIRECTORIES else kind} {number:0>12}"


def parse_path_id(path: str) -> str:
    """Return the id of the entry at `path`, or "" if `path` is not that of an entry file.

    A journal entry has no id in its name. It is named by its directory and its timestamp, so that
    `record/devlog.d/2026/08/03/211926.md` is `DEVLOG-20260803211926`.
    """
    if entry_id := parse_file_id(path.rpartition("/")[2]):
        return entry_id
    match = _JOURNAL_PATH.search(path)
    return format_entry_id(get_journal_kind(match[1]), match[2].replace("/", "")) if match else ""


def get_journal_kind(directory: str) -> str:
    """Return the kind of the journal entries under `directory`: the letters of its name, in upper case."""
    kind = re.sub("[^A-Z]", "", directory.rpartition("/")[2].removesuffix(".d").upper())
    return kind if kind and kind not in KIND_DIRECTORIES else f"{kind}JOURNAL"


def is_misnamed_entry(path: str, kinds: Container[str], journal_directories: Iterable[str]) -> bool:
    """Return whether the Markdown file at `path`, which is not an entry, seems to be meant as one.

    Args:
        path: The file's path from the record's root.
        kinds: The record's declared kinds. The built-in kinds always count.
        journal_directories: The directories that hold journal entries.
    """
    name = path.rpartition("/")[2]
    if match := _KIND_AND_DIGIT.match(name):
        return match[1].upper() in KIND_DIRECTORIES or match[1].upper() in kinds
    return name[:1].isdigit() and any(path.startswith(f"{directory}/") for directory in journal_directories)
