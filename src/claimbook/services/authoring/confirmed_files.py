"""Read and edit the files of confirmed wordings. The caller of an edit must hold the `write` lock."""

from collections.abc import Callable, Mapping
from pathlib import Path

from claimbook.entries import confirmed
from claimbook.services.authoring.entry_files import add_path_to_errors
from claimbook.utils import files, git

Pairs = list[tuple[str, str]]
"""Addresses of claims, each with a confirmed wording hash."""


def read_confirmed(root: Path) -> Pairs:
    """Return the confirmations that are in effect in the record at `root`.

    Raises:
        InvalidFileError: A line is malformed.
    """
    return parse_confirmed_files(_read_files(root))


def parse_confirmed_files(contents: Mapping[str, bytes]) -> Pairs:
    """Return the confirmations that are in effect, given the `contents` of the files by root-relative path.

    Raises:
        InvalidFileError: A line is malformed.
    """
    rows = []
    for path, data in contents.items():
        with add_path_to_errors(path):
            rows += [(path, *pair) for pair in confirmed.parse_confirmed(data)]
    return confirmed.merge_confirmations(rows)


def edit_confirmed(root: Path, edit: Callable[[Pairs], Pairs]) -> None:
    """Replace the confirmations of the record at `root` with `edit(confirmations)`.

    Raises:
        InvalidFileError: A line is malformed.
        ConcurrentEditError: Another program kept changing confirmed.tsv.
    """

    def edit_files() -> None:
        contents = _read_files(root)
        old_pairs = parse_confirmed_files(contents)
        new_pairs = edit(old_pairs)
        changed_claims = {claim for claim, _ in set(old_pairs) ^ set(new_pairs)}
        if not changed_claims:
            return
        if contents.keys() <= {confirmed.PATH} and all(branch.is_current for branch in git.list_branches(root)):
            _write_main_file(root, new_pairs, contents)
            return
        removals = [(claim, confirmed.REMOVED) for claim in changed_claims - {claim for claim, _ in new_pairs}]
        text = confirmed.format_confirmed([pair for pair in new_pairs if pair[0] in changed_claims] + removals)
        files.remove_temporary_files(root / confirmed.UPDATE_DIRECTORY)
        files.write_file(root / confirmed.make_update_path(contents, text), text, replace=False)

    files.retry_concurrent_edit(edit_files)


def list_update_files(root: Path) -> list[str]:
    """Return the root-relative paths of the update files, in order of name."""
    return [path for path, _ in files.walk_files(root, confirmed.UPDATE_DIRECTORY, ".tsv")]


def compact_confirmed(root: Path) -> None:
    """Merge the update files into confirmed.tsv, and remove them.

    Raises:
        InvalidFileError: A line is malformed.
        ConcurrentEditError: Another program changed confirmed.tsv.
    """
    contents = _read_files(root)
    if update_paths := sorted(contents.keys() - {confirmed.PATH}, key=confirmed.get_sequence_number):
        _write_main_file(root, parse_confirmed_files(contents), contents)
        # Oldest first, so that after an interruption no superseded line overrides confirmed.tsv.
        for path in update_paths:
            (root / path).unlink()


def _read_files(root: Path) -> dict[str, bytes]:
    paths = (confirmed.PATH, *list_update_files(root))
    return {path: (root / path).read_bytes() for path in paths if (root / path).exists()}


def _write_main_file(root: Path, pairs: Pairs, contents: Mapping[str, bytes]) -> None:
    files.remove_temporary_files((root / confirmed.PATH).parent)
    files.write_file(root / confirmed.PATH, confirmed.format_confirmed(pairs), expected=contents.get(confirmed.PATH))
