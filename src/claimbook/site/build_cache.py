"""The state that one build saves for the next, so that it renders only what has changed."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from claimbook.utils import files

SEPARATOR = "\x7f"
"""Lists are stored as joined strings, which load faster. JSON does not escape this character."""


class CacheHeader(NamedTuple):
    """The first line of the cache file, which suffices to detect that the site is up to date."""

    configuration: str = ""
    """A hash of what every page depends on: the code, the templates, the settings and the manifest."""
    revision: str = ""
    """The database's revision, and a hash of what else selects the content: source files, privacy and activity."""
    stat_signatures: dict[str, str] = {}  # noqa: RUF012
    """The signature of each source file and image that was read or looked up."""


@dataclass
class BuildCache:
    entries: dict[str, list[str]] = field(default_factory=dict)
    """Each entry's version, then the signatures of its header and claims, its links and its row ids."""
    signatures: dict[str, str] = field(default_factory=dict)
    """The signature of each dependency key that is derived from several files."""
    outlines: dict[str, Any] = field(default_factory=dict)
    """The outline of each source file, by its digest."""
    search_segments: list[dict[str, str]] = field(default_factory=list)
    """The versions of the documents in each segment of the search index."""
    jobs: dict[str, list[str]] = field(default_factory=dict)
    """Each job's signature, its dependency keys and its output paths; the last two are joined by SEPARATOR."""


def get_cache_path(root: Path, output_directory: Path) -> Path:
    """Return the cache file for builds of the record at `root` into `output_directory`."""
    name = files.hash_bytes(bytes(output_directory.resolve()))[:12]
    return files.get_state_directory(root) / "sites" / f"{name}.jsonl"


def read_header(path: Path) -> CacheHeader:
    """Return the header of the cache file at `path`, or an empty one if the file is missing or corrupt."""
    try:
        with open(path, "rb") as stream:
            return CacheHeader(*orjson.loads(stream.readline()))
    except (OSError, ValueError, TypeError):
        return CacheHeader()


def read_cache(path: Path) -> BuildCache | None:
    """Return the content of the cache file at `path`, or None if the file is missing or corrupt."""
    try:
        with open(path, "rb") as stream:
            stream.readline()
            return BuildCache(**orjson.loads(stream.read()))
    except (OSError, ValueError, TypeError):
        return None


def write_cache(path: Path, header: CacheHeader, cache: BuildCache) -> None:
    """Replace the cache file at `path` with `header` and `cache`."""
    files.write_file(path, b"\n".join([orjson.dumps(list(header)), orjson.dumps(cache)]), durable=False)


def read_stat_signature(path: Path | str) -> str:
    """Return `files.get_stat_signature` for `path`, or "absent" if the file does not exist."""
    try:
        return files.get_stat_signature(Path(path).stat())
    except (OSError, ValueError):
        return "absent"
