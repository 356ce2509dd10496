"""Decide from a path whether it is data, part of an installed package or program, or no input at all."""

import os
import re
import sys
from enum import Enum, auto

from claimbook.fingerprints import environment
from claimbook.fingerprints.current import Fingerprints
from claimbook.utils import files

_PSEUDO_DIRECTORIES = ("/proc/", "/sys/", "/dev/")
_SYSTEM_DIRECTORIES = ("/run/", "/var/run/", "/var/cache/", "/var/lib/texmf/", "/System/", "/Library/", "/private/etc/")
_SYSTEM_PREFIXES = ("", "/usr", "/usr/local", "/opt/homebrew")
_SOFTWARE_DIRECTORIES = ("lib", "lib32", "lib64", "libexec", "bin", "sbin", "etc", "include", "ssl", "conda-meta")
_TOOL_CACHE = re.compile(r"/(__pycache__|\.pytest_cache|\.ipynb_checkpoints|\.DS_Store)(/|$)|/fontlist-v[\w.-]+$")
_MACHINE_RESOURCE = re.compile(
    r"/(\.?fonts|\.?fontconfig|locale|i18n|zoneinfo|\.?terminfo|ca-certificates|mime|glibc-hwcaps|tex\.cache)(/|$)"
    r"|/(pyvenv\.cfg|pybuilddir\.txt|\.fonts\.conf(\.d)?|python[\d.]*(\._pth|\.zip))$|/share/(jupyter|icu)/"
)


class PathClass(Enum):
    IGNORED = auto()
    DATA = auto()
    SHARED = auto()
    """Under an installation's `share/`. It is part of the program that reads it, but data if Python reads it."""
    SITE_PACKAGES = auto()
    R_PACKAGE = auto()
    PROGRAM = auto()
    """Directly in a directory on `PATH`."""


class PathClassifier:
    """Classifies absolute, normalised paths for the record and the installation of `fingerprints`."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        self._root_prefix = root_prefix = f"{fingerprints.root}/"
        variables = fingerprints.variables
        self.site_prefixes = tuple(
            path for path in fingerprints.packages.site_prefixes if not root_prefix.startswith(path)
        )
        state_directory = fingerprints.root / files.STATE_DIRECTORY
        tool_directories = (state_directory, os.path.realpath(state_directory), environment.CLAIMBOOK_DIRECTORY)
        self._tool_prefixes = tuple(f"{directory}/" for directory in tool_directories)
        self._program_directories = {
            spelling
            for entry in variables.get("PATH", os.defpath).split(os.pathsep)
            if entry.startswith("/")
            for spelling in (os.path.normpath(entry), os.path.realpath(entry))
        }
        python_prefixes = (sys.prefix, sys.base_prefix, variables.get("CONDA_PREFIX", ""))
        prefixes = {*_SYSTEM_PREFIXES, *python_prefixes, *map(os.path.realpath, filter(None, python_prefixes))}
        prefixes.discard(str(fingerprints.root))
        self._embedded_prefixes = tuple(f"{prefix}/" for prefix in prefixes if prefix.startswith(root_prefix))
        software = [f"{prefix}/{name}/" for prefix in prefixes for name in _SOFTWARE_DIRECTORIES]
        self._software_prefixes = (*software, *_SYSTEM_DIRECTORIES, *self._embedded_prefixes)
        self._shared_prefixes = tuple(f"{prefix}/share/" for prefix in prefixes)
        self._r_packages: dict[str, str] = {}
        self.temporary_directories = {
            spelling
            for directory in (
                "/tmp",
                "/var/tmp",
                "/dev/shm",
                *filter(None, map(variables.get, ("TMPDIR", "TEMP", "TMP"))),
            )
            for spelling in (os.path.normpath(directory), os.path.realpath(directory))
        }

    def classify_path(self, path: str) -> PathClass:
        """Return the class of `path`."""
        terminated = f"{path}/"
        if terminated.startswith(self._tool_prefixes):
            return PathClass.IGNORED
        if terminated.startswith(self.site_prefixes):
            return PathClass.SITE_PACKAGES
        if environment.is_standard_library(path) or _TOOL_CACHE.search(path):
            return PathClass.IGNORED
        if terminated.startswith(_PSEUDO_DIRECTORIES) and not path.startswith("/dev/shm/"):
            return PathClass.IGNORED
        if self.find_r_package(path):
            return PathClass.R_PACKAGE
        if terminated.startswith(self._root_prefix) and not terminated.startswith(self._embedded_prefixes):
            return PathClass.DATA
        if _MACHINE_RESOURCE.search(path):
            return PathClass.IGNORED
        directory, _, name = path.rpartition("/")
        if directory in self._program_directories and "." not in name.rstrip("0123456789."):
            return PathClass.PROGRAM
        if terminated.startswith(self._shared_prefixes):
            return PathClass.SHARED
        return PathClass.IGNORED if terminated.startswith(self._software_prefixes) else PathClass.DATA

    def find_r_package(self, path: str) -> str:
        """Return the directory of the installed R package that holds `path`, or ""."""
        # No file that R reads is deeper in a package than `libs/ARCH/NAME.so` or `extdata/SET/NAME`.
        directory = path
        for _ in range(3):
            directory = directory.rpartition("/")[0]
            if directory not in self._r_packages:
                self._r_packages[directory] = directory if os.path.isfile(f"{directory}/Meta/package.rds") else ""
            if self._r_packages[directory]:
                return directory
        return ""

    def is_library_path(self, path: str) -> bool:
        """Whether `path` is in the standard library, in claimbook or in a directory of installed packages."""
        terminated = f"{path}/"
        return terminated.startswith(self.site_prefixes + self._tool_prefixes) or environment.is_standard_library(path)

    def is_inside_root(self, path: str) -> bool:
        """Whether `path` is the record's root or under it."""
        return f"{path}/".startswith(self._root_prefix)
