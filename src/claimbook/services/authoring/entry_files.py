"""Create and edit entry files under the record's `write` lock."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from claimbook.database.access import run_query
from claimbook.database.lookup import find_entry
from claimbook.database.sync import SyncLevel
from claimbook.entries.model import MAX_BYTES, Entry
from claimbook.errors import FormatError, InvalidFileError, UsageError
from claimbook.services.authoring.allocation import allocate_ids
from claimbook.settings import read_settings
from claimbook.utils import files

_SIZE_LIMIT_MESSAGE = "an entry over 10 MB is refused. Split the text. Nothing was changed."


def get_current_date() -> str:
    """Return the local date in ISO 8601."""
    return date.today().isoformat()


def require_text(name: str, text: str) -> str:
    """Collapse whitespace in `text` to single spaces.

    Raises:
        UsageError: `text` is blank. The message calls it `name`.
    """
    if not text.strip():
        raise UsageError(f"the {name} is empty.")
    return " ".join(text.split())


def create_entry(root: Path, kind: str, text: str) -> str:
    """Write `text` as a new entry of `kind`, and return its id.

    Raises:
        InvalidFileError: `text` exceeds the size limit.
    """
    data = encode_with_size_limit(text)
    with files.acquire_lock(root, "write"):
        directory, free_ids = run_query(root, lambda db: allocate_ids(db, root, kind), SyncLevel.FILES)
        entry_id = next(free_ids)
        files.remove_temporary_files(root / directory)
        files.write_file(root / directory / f"{entry_id}.md", data, replace=False)
    return entry_id


def update_entry(root: Path, requested_id: str, edit: Callable[[str, Entry], str]) -> str:
    """Edit an entry's file, and return the entry's id.

    Args:
        root: The record's root.
        requested_id: The entry's id, in any spelling.
        edit: Returns the new text, given the old text and its parsed entry. It is called again if another program
            saves the file meanwhile.

    Raises:
        UsageError: The entry does not exist.
        InvalidFileError: The file exceeds the size limit, or `edit` raised FormatError.
        ConcurrentEditError: Another program kept changing the file.
    """
    from claimbook.entries.reader import read_entry

    def edit_file() -> str:
        entry_id, path = run_query(root, lambda db: find_entry(db, requested_id), SyncLevel.FILES)
        data = read_entry_bytes(root, path)
        with add_path_to_errors(path):
            old_text = files.decode_text(data)
            new_text = edit(old_text, read_entry(path, data, read_settings(root)))
        files.remove_temporary_files((root / path).parent)
        if new_text != old_text:
            files.write_file(root / path, preserve_bom(data, encode_with_size_limit(new_text)), expected=data)
        return entry_id

    with files.acquire_lock(root, "write"):
        return files.retry_concurrent_edit(edit_file)


def read_entry_bytes(root: Path, path: str) -> bytes:
    """Return the content of the entry file at the root-relative `path`.

    Raises:
        InvalidFileError: The file exceeds the size limit.
    """
    if (root / path).stat().st_size > MAX_BYTES:
        raise InvalidFileError(f"{path}:1: {_SIZE_LIMIT_MESSAGE}")
    return (root / path).read_bytes()


@contextmanager
def add_path_to_errors(path: str) -> Iterator[None]:
    """Convert a FormatError to an InvalidFileError that names `path`. Use it only before any write."""
    try:
        yield
    except FormatError as error:
        raise InvalidFileError(f"{path}:{error.line}: {error.message} Nothing was changed.") from None


def preserve_bom(old_data: bytes, new_data: bytes) -> bytes:
    """Return `new_data`, prefixed with a byte-order mark if `old_data` has one."""
    return codecs.BOM_UTF8 * old_data.startswith(codecs.BOM_UTF8) + new_data


def encode_with_size_limit(text: str) -> bytes:
    """Encode an entry's `text` as UTF-8.

    Raises:
        InvalidFileError: The result exceeds MAX_BYTES.
    """
    data = text.encode()
    if len(data) > MAX_BYTES:
        raise InvalidFileError(_SIZE_LIMIT_MESSAGE)
    return data
