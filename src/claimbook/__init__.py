"""Tie claims to the code that checks them.

Names load on first use: a check's process needs `check` and `Run`, and must not pay for the database.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from claimbook.utils.version import __version__

if TYPE_CHECKING:
    from claimbook.checks.cache import cache_result
    from claimbook.checks.decorator import check
    from claimbook.checks.run import Run
    from claimbook.errors import ClaimbookError
    from claimbook.record import Record
    from claimbook.runner.backends.current_run import get_run


__all__ = ["ClaimbookError", "Record", "Run", "__version__", "cache_result", "check", "get_run"]

_MODULE_BY_NAME = {
    "ClaimbookError": "errors",
    "Record": "record",
    "Run": "checks.run",
    "cache_result": "checks.cache",
    "check": "checks.decorator",
    "get_run": "runner.backends.current_run",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'claimbook' has no attribute {name!r}")
    return getattr(import_module(f"claimbook.{_MODULE_BY_NAME[name]}"), name)
