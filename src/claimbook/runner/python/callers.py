"""Decide from the call stack whether the record's code asked for something, or a library did it for itself."""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Literal

from claimbook.fingerprints import environment
from claimbook.fingerprints.packages import PackageIndex

Owner = Literal["record", "library", "python"]

CLAIMBOOK_PREFIX = f"{environment.CLAIMBOOK_DIRECTORY}/"
# What these modules read and start concerns the machine, caches and tracebacks, never a check's data.
_INFRASTRUCTURE_MODULES = tuple(
    f"{name}."
    for name in [
        *["numba", "llvmlite", "threadpoolctl", "cpuinfo", "joblib.externals.loky.backend.context"],
        *["matplotlib.font_manager", "matplotlib.dviread", "matplotlib.backends", "numpy.testing", "dateutil.tz"],
        *["ctypes.util", "platform", "sysconfig", "uuid", "mimetypes", "gettext", "linecache", "tempfile", "zoneinfo"],
    ]
)


class Callers:
    """Attributes frames to their owners. The installed packages are those in `packages`."""

    def __init__(self, packages: PackageIndex) -> None:
        self._packages = packages
        self._owners: dict[str, Owner] = {}

    def get_owner(self, path: str) -> Owner:
        """Return whose code the file `path` is. Editable packages are the record's, and claimbook is Python's."""
        if path not in self._owners:
            if path.startswith(("<", CLAIMBOOK_PREFIX)) or environment.is_standard_library(path):
                self._owners[path] = "python"
            else:
                self._owners[path] = "library" if self._packages.find_owner(path) else "record"
        return self._owners[path]

    def iter_library_frames(self) -> Iterator[FrameType]:
        """Yield the callers, innermost first, up to the nearest one in the record's code."""
        for frame in iter_frames():
            if self.get_owner(frame.f_code.co_filename) == "record":
                return
            yield frame

    def find_importing_library(self) -> str:
        """Return the name of the innermost library module whose top level is running for the record's code, or ""."""
        return next(filter(None, map(_get_importing_module, self.iter_library_frames())), "")

    def find_infrastructure(self) -> str:
        """Return the name of a module that is acting for itself, by being imported or by its nature; or ""."""
        for frame in self.iter_library_frames():
            if _get_importing_module(frame) or f"{get_module_name(frame)}.".startswith(_INFRASTRUCTURE_MODULES):
                return get_module_name(frame)
        return ""

    def find_direct_caller(self, helper_modules: tuple[str, ...]) -> tuple[FrameType | None, Owner]:
        """Return the nearest frame outside claimbook and `helper_modules`, and its owner."""
        for frame in iter_frames():
            if get_module_name(frame) not in helper_modules:
                return frame, self.get_owner(frame.f_code.co_filename)
        return None, "python"


def iter_frames() -> Iterator[FrameType]:
    """Yield the callers, innermost first, without claimbook's own."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if not get_module_name(frame).startswith("claimbook."):
            yield frame
        frame = frame.f_back


def get_module_name(frame: FrameType) -> str:
    """Return the name of the module whose code `frame` runs."""
    return str(frame.f_globals.get("__name__"))


def _get_importing_module(frame: FrameType) -> str:
    code, name = frame.f_code, get_module_name(frame)
    return name if code.co_name == "<module>" and not code.co_filename.startswith("<") and name != "__main__" else ""
