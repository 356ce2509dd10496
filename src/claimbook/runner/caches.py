"""The directories in which compiled code and cached results are kept between runs."""

import os
import time
from contextlib import suppress
from pathlib import Path

from claimbook.utils import files

_MAX_UNUSED_SECONDS = 14 * 86_400


def get_cache_directory(root: Path, name: str) -> Path:
    """Return the directory of the cache `name` of the record at `root`. It may not exist yet."""
    return root / files.STATE_DIRECTORY / "compiled" / name


def prune_caches(root: Path) -> None:
    """Remove the files that `list_unused_caches` returns, except the results of `@cache_result`, which `gc` removes."""
    results_directory = get_cache_directory(root, "results")
    for path in list_unused_caches(root):
        if not path.is_relative_to(results_directory):
            path.unlink(missing_ok=True)


def list_unused_caches(root: Path) -> list[Path]:
    """Return the cached files and the details of errors that have not been used for two weeks."""
    min_time, paths = time.time() - _MAX_UNUSED_SECONDS, []
    for name in ("compiled", "errors"):
        for directory, _, names in os.walk(root / files.STATE_DIRECTORY / name):
            for path in (Path(directory, name) for name in names):
                with suppress(OSError):
                    status = path.stat()
                    paths += [path] if max(status.st_atime, status.st_mtime) < min_time else []
    return paths
