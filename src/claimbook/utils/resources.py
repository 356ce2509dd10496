"""Locate the data directories and source files that ship with claimbook."""

from pathlib import Path
from typing import Literal

PACKAGE_DIRECTORY = Path(__file__).parent.parent


def get_data_directory(name: Literal["templates", "record", "checks"]) -> Path:
    """Return the directory `name` in the installed package or, in an editable install, at the top of the checkout."""
    packaged = PACKAGE_DIRECTORY / "_data" / name
    return packaged if packaged.is_dir() else PACKAGE_DIRECTORY.parent.parent / name


def list_package_sources(*patterns: str) -> list[Path]:
    """Return claimbook's own source files that match the glob `patterns`, for a cache that is keyed by them.

    Raises:
        FileNotFoundError: If a pattern matches nothing, since the cache would then miss every edit to that code.
    """
    paths = []
    for pattern in patterns:
        if not (matches := sorted(PACKAGE_DIRECTORY.glob(pattern))):
            raise FileNotFoundError(f"pattern {pattern!r} matches no source file in {PACKAGE_DIRECTORY}")
        paths += matches
    return paths
