"""The times at which older runs became current again.

Undoing an edit reuses an older run and writes no evidence, so the evidence alone cannot tell which verdict last stood.
"""

from pathlib import Path

import orjson

from claimbook.utils import files

_FILE_NAME = "reinstated.json"


def read_reinstated_runs(root: Path) -> dict[str, str]:
    """Return the time at which each run, by its path, became current again in the record at `root`."""
    try:
        return {
            path: str(time)
            for path, time in orjson.loads((root / files.STATE_DIRECTORY / _FILE_NAME).read_bytes()).items()
        }
    except (OSError, ValueError, AttributeError):
        return {}


def write_reinstated_runs(root: Path, times: dict[str, str]) -> None:
    """Replace the stored `times`, which are in the form that `read_reinstated_runs` returns."""
    files.write_file(files.get_state_directory(root) / _FILE_NAME, orjson.dumps(times), durable=False)
