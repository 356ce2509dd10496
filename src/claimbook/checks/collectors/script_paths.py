"""Where scripts and notebooks are searched for, and the id that follows from a path."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from claimbook.errors import SettingsError
from claimbook.settings import parse_settings, read_settings_files
from claimbook.utils import files

NOTEBOOK_SUFFIX = ".ipynb"

_SOURCE_SUFFIXES = (".R", ".r", ".jl", ".sh", ".py", NOTEBOOK_SUFFIX)
# Files with these suffixes are not opened to look for a shebang. The last four are editors' and patch tools' backups.
_NON_SCRIPT_SUFFIXES = (
    *(".csv", ".tsv", ".json", ".txt", ".md", ".tex", ".npy", ".npz", ".parquet", ".rds", ".h5", ".gz", ".zip"),
    *(".png", ".jpg", ".svg", ".pdf", ".html", ".pyc", "~", ".bak", ".orig", ".swp"),
)
_NON_SOURCE_DIRECTORIES = ("record", "node_modules", "renv")


def scan_source_files(root: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield the root-relative path and the directory entry of each script and notebook in the search directories.

    Raises:
        SettingsError: If the settings are invalid, or an element of `check_paths` is outside the record.
    """
    directories, site_directory = _parse_directories(read_settings_files(root)[0])
    for directory in directories:
        entries = _walk_root(root, site_directory) if directory == "." else _walk_directory(root, directory)
        for path, entry in entries:
            if path.endswith(_SOURCE_SUFFIXES) or (not path.endswith(_NON_SCRIPT_SUFFIXES) and _has_shebang(entry)):
                yield path, entry


def derive_check_id(root: Path, path: str) -> str:
    """Return the id of the script or notebook at the root-relative `path`, or "" if no search directory holds it."""
    directories, _ = _parse_directories(read_settings_files(root)[0])
    prefixes = ["" if directory == "." else f"{directory}/" for directory in directories]
    if not (matches := [prefix for prefix in prefixes if path.startswith(prefix)]):
        return ""
    return os.path.splitext(path.removeprefix(matches[0]))[0].replace("/", ".")


@cache
def _parse_directories(pyproject: bytes) -> tuple[tuple[str, ...], str]:
    """Return the search directories, `checks` first and then the deepest, and the site's directory."""
    settings = parse_settings(pyproject)
    directories = sorted(map(os.path.normpath, settings.check_paths), key=lambda name: (name == ".", -len(name)))
    for directory in directories:
        if directory.partition("/")[0] in ("", ".."):
            raise SettingsError(f"check_paths must name directories inside the record, got {directory!r}")
    return tuple(dict.fromkeys(["checks", *directories])), os.path.normpath(settings.site)


def _walk_directory(root: Path, directory: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    return files.walk_files(root, directory, "", skip="checks/data")


def _walk_root(root: Path, site_directory: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    for entry in sorted(os.scandir(root), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name in (*_NON_SOURCE_DIRECTORIES, site_directory):
            continue
        if not entry.is_dir():
            yield entry.name, entry
        elif not any(os.path.exists(f"{entry.path}/{marker}") for marker in ("pyvenv.cfg", "conda-meta")):
            yield from _walk_directory(root, entry.name)


def _has_shebang(entry: os.DirEntry[str]) -> bool:
    try:
        if not entry.is_file():
            return False
        with open(entry.path, "rb", buffering=0) as stream:
            return stream.read(2) == b"#!"
    except OSError:
        return False
