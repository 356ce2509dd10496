"""The environment variables and the import path with which a check's process starts."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

STANDARD_LIBRARY = os.path.dirname(os.__file__)
CLAIMBOOK_DIRECTORY = os.path.dirname(os.path.dirname(__file__))
_STANDARD_PREFIXES = (f"{STANDARD_LIBRARY}/", f"{os.path.realpath(STANDARD_LIBRARY)}/")

# Sums depend on the number of threads that share them, and the order of a set on the hash seed.
DEFAULT_VARIABLES = {
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
}
# Python's optimiser would drop a check's asserts; the others describe the caller's shell.
_WITHHELD_VARIABLES = {"PYTHONOPTIMIZE", "PYTHONINSPECT", "NUMBA_CACHE_DIR", "PWD", "OLDPWD", "SHLVL", "_"}
_SESSION_VARIABLE = re.compile(
    r"HOME|USER(NAME|PROFILE)?|LOGNAME|LNAME|SHELL|HOSTNAME|PATH(EXT)?|(OLD)?PWD|SHLVL|_.*|TMPDIR|TE?MP|LANG(UAGE)?"
    r"|(COLOR)?TERM.*|COLUMNS|LINES|.*_COLORS?|(WAYLAND_)?DISPLAY|PAGER|EDITOR|VISUAL|PS[1-4]|CI|WINDOWID|TMUX.*|STY"
    r"|(LC|XDG|SSH|DBUS|LD|DYLD|CONDA|PYTEST|CLAIMBOOK|VSCODE|GITHUB|RUNNER|MALLOC|SETUPTOOLS|PIP|UV)_.*|VIRTUAL_ENV.*"
    r"|PYTHON.*|MAKE(FLAGS|LEVEL)|MFLAGS|MPL(CONFIGDIR|BACKEND)|NUMBA_CACHE_DIR|SSL_CERT_.*|.*_CA_BUNDLE"
    r"|(?i:.*_proxy)|R_(HOME|LIBS.*|ARCH|PLATFORM|SESSION_TMPDIR|\w+_DIR)"
)


def get_check_variables() -> dict[str, str]:
    """Return the environment of a check's process."""
    inherited = {name: value for name, value in os.environ.items() if name not in _WITHHELD_VARIABLES}
    return {**DEFAULT_VARIABLES, **inherited, "MPLBACKEND": "agg"}


def is_session_variable(name: str) -> bool:
    """Whether a variable describes the machine or the login. It is an input only if the record's code reads it."""
    return bool(_SESSION_VARIABLE.fullmatch(name))


def select_variables(variables: Mapping[str, str], pattern: str) -> dict[str, str]:
    """Return those of `variables` that the name of a VARIABLE key covers: `NAME`, `PREFIX*`, or "" for all."""
    if pattern and not pattern.endswith("*"):
        return {pattern: variables[pattern]} if pattern in variables else {}
    prefix = pattern.removesuffix("*")
    names = sorted(name for name in variables if name.startswith(prefix) and not is_session_variable(name))
    return {name: variables[name] for name in names}


def get_base_path() -> list[str]:
    """Return this process's import path, without the entries that only reflect how it was started."""
    requested = {os.path.realpath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry}
    entries = [os.path.realpath(entry) for entry in sys.path if entry]
    script = getattr(sys.modules.get("__main__"), "__file__", None) or "."
    for start_directory in {os.path.dirname(os.path.realpath(script)), os.getcwd()} - requested:
        if start_directory in entries[: entries.index(os.path.realpath(STANDARD_LIBRARY))]:
            entries.remove(start_directory)
    return list(dict.fromkeys(entries))


def build_search_path(root: Path, check_directory: str, base_path: list[str]) -> list[str]:
    """Return the import path of the checks in `check_directory`, which is relative to `root`.

    The standard library comes first, so that `checks/random.py` shadows nothing.
    """
    standard_entries = [entry for entry in base_path if is_standard_library(entry)]
    record_entries = [f"{root}/models", os.path.normpath(f"{root}/{check_directory}"), f"{root}/checks"]
    return list(dict.fromkeys([*standard_entries, *record_entries, *base_path, str(root)]))


def is_standard_library(path: str) -> bool:
    """Whether a file or directory is part of the standard library."""
    is_inside = f"{path}/".startswith(_STANDARD_PREFIXES) or os.path.basename(path) == "lib-dynload"
    return is_inside and "-packages/" not in f"{path}/"
