"""The files that the ROOT key covers: all that a check could read unobserved when the tracer is unavailable."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from claimbook.fingerprints.contents import IGNORED_NAMES, ContentHasher, hash_items
from claimbook.utils import files

OUTPUT_HASHES_FILE = "output-hashes.json"
"""In the state directory: the content hash of each file that a check wrote, by its path relative to the root."""

_TOOL_STATE_NAMES = (*IGNORED_NAMES, ".mypy_cache", ".ruff_cache", ".hypothesis", ".idea", ".vscode", ".Rproj.user")


def iter_root_files(root: Path, site_directory: str) -> Iterator[str]:
    """Yield the relative path of each file under `root`, except entries, evidence, the site and tool state."""
    excluded = {"record/evidence", "record/confirmed.tsv", "record/confirmed.d", "record/citekeys.tsv", site_directory}
    visited = set[str]()
    for directory, subdirectories, names in os.walk(root, followlinks=True):
        is_environment = directory != str(root) and ("pyvenv.cfg" in names or "conda-meta" in subdirectories)
        if is_environment or (real_path := os.path.realpath(directory)) in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        prefix = f"{directory}/"[len(str(root)) + 1 :]
        subdirectories[:] = sorted(name for name in subdirectories if _is_included(prefix, name, excluded))
        for name in sorted(names):
            if _is_included(prefix, name, excluded) and not (prefix.startswith("record/") and name.endswith(".md")):
                yield prefix + name


def fingerprint_root(root: Path, hasher: ContentHasher) -> str:
    """Return the hash of the files under `root`. A check's output is left out, since it follows from the others."""
    output_hashes = read_output_hashes(root)
    hashes = ((path, hasher.hash_file(f"{root}/{path}")) for path in iter_root_files(root, hasher.site_directory))
    return hash_items((path, digest) for path, digest in hashes if output_hashes.get(path) != digest)


def read_output_hashes(root: Path) -> dict[str, str]:
    """Return the content of the record's OUTPUT_HASHES_FILE."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((root / files.STATE_DIRECTORY / OUTPUT_HASHES_FILE).read_bytes()))
    return {}


def _is_included(prefix: str, name: str, excluded: set[str]) -> bool:
    return (
        name != ".git"
        and not name.endswith(("-shm", "-journal"))
        and not name.startswith(_TOOL_STATE_NAMES)
        and prefix + name not in excluded
    )
