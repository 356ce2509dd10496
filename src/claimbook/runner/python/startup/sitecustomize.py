"""Instrument a Python process that a check has started. Its `PYTHONPATH` begins with this directory.

The interpreter can be any version of any installation, so this file uses no recent syntax, and instruments only the
installation that runs claimbook. Any other is traced like a program that is not Python.
"""

import os
import sys


def _start_process() -> None:
    directory = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != directory]
    # These two paths are `channel.PAUSE_PATH` and `RESUME_PATH`: the imports below are not the check's.
    os.access("/dev/null/claimbook-pause", os.F_OK)
    try:
        _import_shadowed_module()
        is_same_installation = os.environ.get("CLAIMBOOK_PYTHON") == sys.prefix + " " + sys.version
        if is_same_installation and os.path.exists(os.environ.get("CLAIMBOOK_SOCKET", "")):
            _install_instrumentation(os.path.normpath(directory + "/../../../.."))
    finally:
        os.access("/dev/null/claimbook-resume", os.F_OK)


def _import_shadowed_module() -> None:
    """Run the installation's own sitecustomize, if it has one."""
    this_module = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = this_module


def _install_instrumentation(package_parent: str) -> None:
    # The user's PYTHONPATH precedes the standard library, and could hold a file such as `random.py`.
    original_path = list(sys.path)
    sys.path[:] = [entry for entry in original_path if entry.startswith(os.path.dirname(os.__file__))]
    try:
        sys.path.append(package_parent)
        from claimbook.runner.python.runtime import start_child_process
    finally:
        sys.path[:] = original_path
    start_child_process()


_start_process()
