"""Installed Python packages: which one owns a file, and its version. `importlib.metadata` is too slow to import."""

import base64
import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from claimbook.fingerprints.imports import ImportResolver
from claimbook.utils import files

# This package is tracked like the record's own code: its users cite single models, and the site shows their source.
SOURCE_TRACKED_PACKAGE = "bnpkit"


class Package(NamedTuple):
    """An installed distribution."""

    name: str
    version: str
    site_directory: str
    metadata_directory: str

    def read_file_list(self) -> str:
        """Return the text of the package's RECORD file after a newline, or "" if there is none."""
        try:
            return "\n" + Path(self.metadata_directory, "RECORD").read_text("utf-8", errors="replace")
        except OSError:
            return ""


class PackageIndex:
    """The packages that are installed on an import path."""

    def __init__(self, search_path: Sequence[str], resolver: ImportResolver) -> None:
        self._search_path, self._resolver = search_path, resolver
        self._owners: dict[str, Package | None] = {}

    @cached_property
    def installed(self) -> dict[str, Package]:
        """The packages by normalised name."""
        packages: dict[str, Package] = {}
        for directory in self._search_path:
            for entry in sorted(
                name for name in self._resolver.list_directory(directory) if name.endswith(".dist-info")
            ):
                raw_name, _, version = entry.removesuffix(".dist-info").rpartition("-")
                name = _normalize_name(raw_name)
                packages.setdefault(name, Package(name, version, directory, f"{directory}/{entry}"))
        return packages

    @cached_property
    def site_prefixes(self) -> tuple[str, ...]:
        """The directories that hold packages, innermost first, each with a final slash."""
        return tuple(sorted({f"{package.site_directory}/" for package in self.installed.values()}, reverse=True))

    def find_owner(self, path: str) -> Package | None:
        """Return the package that installed the file `path`, unless the file is tracked by its content."""
        prefix = next((prefix for prefix in self.site_prefixes if path.startswith(prefix)), "")
        parts = path.removeprefix(prefix).split("/")
        if not prefix or parts[0] == SOURCE_TRACKED_PACKAGE:
            return None
        # Several packages can share a namespace directory, but not a directory with an __init__.py.
        depth = 1
        while depth < len(parts) and "__init__.py" not in self._resolver.list_directory(
            prefix + "/".join(parts[:depth])
        ):
            depth += 1
        unit = "/".join(parts[:depth])
        if prefix + unit not in self._owners:
            line = f"\n{unit}/__init__.py," if depth < len(parts) else f"\n{unit},"
            candidates = [package for package in self.installed.values() if f"{package.site_directory}/" == prefix]
            self._owners[prefix + unit] = _find_listing_package(line, _normalize_name(parts[0]), candidates)
        return self._owners[prefix + unit]

    def fingerprint_package(self, name: str, hash_file: Callable[[str], str]) -> str | None:
        """Return a package's version, with a hash where the version does not determine the code; None if absent."""
        if not (package := self.installed.get(name)):
            return None
        sources = sorted(re.findall(r"\n([^,\n]+\.py),(?:sha256=)?([\w-]*)", package.read_file_list()))
        # A build from a directory or a git commit keeps its version number while its code changes.
        built_sources = sources if os.path.exists(f"{package.metadata_directory}/direct_url.json") else []
        differences = [*built_sources, *(_find_edited_files(package, sources, hash_file) if sources else ())]
        return package.version + (f" ({files.hash_bytes(repr(differences).encode())[:8]})" if differences else "")


def _find_listing_package(line: str, top_name: str, packages: list[Package]) -> Package | None:
    """Return the package whose RECORD has `line`. Those with a name like `top_name` are tried first."""
    likely_name = top_name.removesuffix("-py").removesuffix("-libs")
    for package in sorted(packages, key=lambda package: not package.name.startswith(likely_name)):
        file_list = package.read_file_list()
        if line in file_list or (not file_list and package.name == likely_name):
            return package
    return None


def _find_edited_files(
    package: Package, sources: list[tuple[str, str]], hash_file: Callable[[str], str]
) -> list[tuple[str, str]]:
    """Return the name and hash of each Python file that was changed after the package was installed."""
    install_time, edited_files = os.stat(f"{package.metadata_directory}/RECORD").st_mtime_ns, []
    for name, recorded_hash in sources:
        try:
            if os.stat(f"{package.site_directory}/{name}").st_mtime_ns <= install_time:
                continue
        except OSError:
            continue
        digest = hash_file(f"{package.site_directory}/{name}")
        if len(recorded_hash) != 43 or not base64.urlsafe_b64decode(recorded_hash + "=").hex().startswith(digest):
            edited_files.append((name, digest))
    return edited_files


def _normalize_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
