"""The files of confirmed wordings. Each line has a claim's address, a tab and the hash of the claim's text.

Git reports a conflict when two branches insert lines at the same position of a file. In a repository with several
branches, PATH is therefore not edited. Each command instead adds an update file to UPDATE_DIRECTORY, whose lines
override the earlier lines of the same claims.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterable

from claimbook.entries import ids
from claimbook.errors import FormatError
from claimbook.utils.files import decode_text, hash_bytes

PATH = "record/confirmed.tsv"
UPDATE_DIRECTORY = "record/confirmed.d"
REMOVED = "-"
"""In place of a hash, this removes the claim's earlier lines."""


def is_confirmed_path(path: str) -> bool:
    """Return whether the root-relative `path` is PATH or an update file."""
    return path == PATH or (path.startswith(f"{UPDATE_DIRECTORY}/") and path.endswith(".tsv"))


def merge_confirmations(rows: Iterable[tuple[str, str, str]]) -> list[tuple[str, str]]:
    """Return the pairs of address and wording hash that are in effect, given `rows` of path, address and hash."""
    wordings: defaultdict[str, defaultdict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for path, claim, wording in rows:
        wordings[claim][get_sequence_number(path)].add(wording)
    return [
        (claim, wording)
        for claim, by_sequence_number in wordings.items()
        for wording in sorted(by_sequence_number[max(by_sequence_number)] - {REMOVED})
    ]


def make_update_path(existing_paths: Iterable[str], content: str) -> str:
    """Return the path of an update file with `content` that overrides all of `existing_paths`."""
    sequence_number = max(map(get_sequence_number, existing_paths), default=0) + 1
    return f"{UPDATE_DIRECTORY}/{sequence_number:04}-{hash_bytes(content.encode())[:12]}.tsv"


def get_sequence_number(path: str) -> int:
    """Return the precedence of the file at `path`. It is 0 for PATH."""
    prefix = posixpath.basename(path).split("-")[0]
    return int(prefix) if prefix.isdecimal() else 0


def parse_confirmed(data: bytes) -> list[tuple[str, str]]:
    """Parse `data` into pairs of address and wording hash. After a merge, a claim can have several.

    Raises:
        FormatError: A line is malformed.
    """
    pairs = []
    for number, line in enumerate(decode_text(data).splitlines(), 1):
        match line.split():
            case []:
                pass
            case [raw_address, wording] if claim := ids.parse_address(raw_address):
                pairs.append((str(claim), wording))
            case _:
                raise FormatError(number, "expected a claim, a tab and a hash. Delete the line, or resolve the merge.")
    return pairs


def format_confirmed(pairs: list[tuple[str, str]]) -> str:
    """Return the file's text for `pairs` of address and wording hash."""
    return "".join(f"{claim}\t{wording}\n" for claim, wording in sorted(set(pairs)))
