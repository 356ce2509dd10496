"""The versions of installed programs and R packages, found without running anything."""

import glob
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from claimbook.fingerprints.contents import ContentHasher
from claimbook.fingerprints.keys import ABSENT
from claimbook.utils import files

_DPKG_DIRECTORY = "/var/lib/dpkg"
_R_LIBRARY_PATTERNS = ("~/R/*/*", "~/Library/R/*/*/library", "/usr/local/lib/R/site-library", "/usr/lib/R/site-library")
_R_LIBRARIES_DIRECTORY = "r-libraries"


def fingerprint_program(name: str, variables: Mapping[str, str], hasher: ContentHasher) -> str:
    """Return the version of the program that `PATH` in `variables` resolves `name` to.

    A program that no Debian package owns has the hash of its file instead.
    """
    if not (path := shutil.which(name, path=variables.get("PATH", os.defpath))):
        return ABSENT
    real_path = os.path.realpath(path)
    return str(hasher.get_or_compute("program", real_path, _find_debian_version) or hasher.hash_file(real_path)[:12])


def fingerprint_r_package(name: str, root: Path, variables: Mapping[str, str]) -> str:
    """Return the version of the R package `name` in the first library that has it."""
    for library in _list_r_libraries(root, variables):
        if version := read_r_package_version(f"{library}/{name}"):
            return version
    return ABSENT


def read_r_package_version(package_directory: str) -> str:
    """Return the version in an installed R package's DESCRIPTION file, or "" if it has none."""
    with suppress(OSError):
        if match := re.search(rb"^Version:\s*(\S+)", Path(package_directory, "DESCRIPTION").read_bytes(), re.MULTILINE):
            return match[1].decode(errors="replace")
    return ""


def register_r_library(root: Path, library: str) -> None:
    """Remember a library from which a run loaded a package, since `.libPaths()` or renv can name any directory."""
    path = files.get_state_directory(root) / _R_LIBRARIES_DIRECTORY / files.hash_bytes(os.fsencode(library))
    if not path.exists():
        files.write_file(path, os.fsencode(library), durable=False)


def _list_r_libraries(root: Path, variables: Mapping[str, str]) -> list[str]:
    configured = [
        entry for name in ("R_LIBS", "R_LIBS_USER", "R_LIBS_SITE") for entry in variables.get(name, "").split(":")
    ]
    standard = [path for pattern in _R_LIBRARY_PATTERNS for path in sorted(glob.glob(os.path.expanduser(pattern)))]
    if interpreter := shutil.which("Rscript", path=variables.get("PATH", os.defpath)):
        prefix = os.path.dirname(os.path.dirname(os.path.realpath(interpreter)))
        standard += [f"{prefix}/lib/R/library", f"{prefix}/lib64/R/library", f"{prefix}/library"]
    registry = root / files.STATE_DIRECTORY / _R_LIBRARIES_DIRECTORY
    registered = sorted(os.fsdecode(path.read_bytes()) for path in registry.glob("[0-9a-f]*"))
    known = [os.path.normpath(root / os.path.expanduser(entry)) for entry in configured if entry] + standard
    return [library for library in registered if library not in known] + known


def _find_debian_version(path: str) -> str:
    """Return the upstream version of the Debian package that installed `path`, or ""."""
    if not path.startswith(("/usr/", "/bin/", "/sbin/")) or path.startswith("/usr/local/"):
        return ""
    # With a merged /usr, a package can list either spelling.
    lines = [os.fsencode(f"\n{spelling}\n") for spelling in (path, path.removeprefix("/usr"))]
    for file_list in Path(_DPKG_DIRECTORY, "info").glob("*.list"):
        content = file_list.read_bytes()
        if any(line in content for line in lines):
            name = file_list.stem.partition(":")[0]
            status = Path(_DPKG_DIRECTORY, "status").read_text("utf-8", errors="replace")
            match = re.search(rf"^Package: {re.escape(name)}\n(?:.+\n)*?Version: (?:\d+:)?([^-\n]+)", status, re.M)
            return f"{name} {match[1]}" if match else ""
    return ""
