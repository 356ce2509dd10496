"""Shell completion of ids. They come from file names, so that completion never waits for the database."""

from pathlib import Path

import typer

from claimbook.entries import ids
from claimbook.errors import ClaimbookError
from claimbook.utils import files


def complete_id(context: typer.Context, incomplete: str) -> list[str]:
    """Return the entry ids that start with `incomplete` or, if it has a `#`, that entry's claim addresses."""
    from claimbook.record import Record

    try:
        root = Record(Path(context.find_root().params.get("directory") or ".").expanduser()).root
        paths = {ids.parse_file_id(item.name): path for path, item in files.walk_files(root, "record", ".md")}
        raw_id = incomplete.split("#")[0]
        if raw_id == incomplete:
            candidates = sorted(filter(None, paths), key=ids.get_sort_key)
        elif path := paths.get(str(ids.parse_address(raw_id))):
            from claimbook.entries.reader import read_entry

            candidates = [
                f"{raw_id}#{claim.row}" for claim in read_entry(path, (root / path).read_bytes()).claims if claim.row
            ]
        else:
            candidates = []
    except (ClaimbookError, OSError):
        return []
    # Shells keep only what starts exactly as typed, and ids are accepted in any case.
    return [incomplete + text[len(incomplete) :] for text in candidates if text.upper().startswith(incomplete.upper())]
