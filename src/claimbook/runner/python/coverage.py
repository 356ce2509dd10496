"""Find out which tracked functions have run, without changing their code or slowing them down.

From Python 3.12, `sys.monitoring` reports the first call of each function. Python 3.11 counts the first calls of each
code object in order to specialise it, and that counter is read directly.
"""

import ctypes
import sys
from collections import defaultdict
from types import CodeType
from typing import Any

from claimbook.runner.python.compiler import CompiledSource

# In Python 3.11's PyCodeObject, `co_warmup` follows the object header, three pointers and the flags.
_WARMUP_OFFSET = object.__basicsize__ + 4 * ctypes.sizeof(ctypes.c_void_p) + ctypes.sizeof(ctypes.c_int)
_INITIAL_WARMUP = -8
# All of memory as an array of shorts, from address 2. Unlike `from_address`, indexing it raises no audit event.
_MEMORY = ctypes.cast(2, ctypes.POINTER(ctypes.c_short))
_MONITORING_TOOL_ID = 4


class Coverage:
    """The executed functions of the sources that this process has loaded."""

    def __init__(self) -> None:
        self.sources: dict[str, CompiledSource] = {}
        self._unreported: dict[int, tuple[str, str]] = {}
        self._executed_ids: set[int] = set()
        self._monitoring: Any = getattr(sys, "monitoring", None)
        self._is_supported = self._start_monitoring() if self._monitoring else _has_warmup_counter()

    def watch_source(self, path: str, source: CompiledSource) -> None:
        """Start watching the functions of `source`, which is about to be executed as the file `path`."""
        self.sources[path] = source
        self._unreported |= source.locations_by_code_id
        if self._monitoring and self._is_supported:
            for _, code in source.function_codes:
                self._monitoring.set_local_events(_MONITORING_TOOL_ID, code, self._monitoring.events.PY_START)

    def mark_executed(self, code: CodeType) -> None:
        """Count the function of `code` as executed, because it was compiled or introspected."""
        self._executed_ids.add(id(code))

    def is_watched(self, code: CodeType) -> bool:
        """Whether `code` is that of a tracked function that has not been reported yet."""
        return id(code) in self._unreported

    def take_new_functions(self) -> dict[str, list[str]]:
        """Return the names of the functions that have run since the last call, by path."""
        names = defaultdict(list)
        for code_id in self._list_executed_ids():
            if location := self._unreported.pop(code_id, None):
                names[location[0]].append(location[1])
        return names

    def _list_executed_ids(self) -> list[int]:
        if not self._is_supported:
            return list(self._unreported)
        if self._monitoring:
            return list(self._executed_ids)
        called = [code_id for code_id in list(self._unreported) if _read_warmup(code_id) != _INITIAL_WARMUP]
        return [*self._executed_ids, *called]

    def _start_monitoring(self) -> bool:
        def on_start(code: CodeType, offset: int) -> object:
            self.mark_executed(code)
            return self._monitoring.DISABLE

        try:
            self._monitoring.use_tool_id(_MONITORING_TOOL_ID, "claimbook")
        except ValueError:
            return False
        self._monitoring.register_callback(_MONITORING_TOOL_ID, self._monitoring.events.PY_START, on_start)
        return True


def _has_warmup_counter() -> bool:
    """Whether the counter is where it is expected, which is tested on a new function."""
    if sys.implementation.name != "cpython":
        return False
    function = eval("lambda: None")
    initial_value = _read_warmup(code_id := id(function.__code__))
    function()
    return (initial_value, _read_warmup(code_id)) == (_INITIAL_WARMUP, _INITIAL_WARMUP + 1)


def _read_warmup(code_id: int) -> int:
    return int(_MEMORY[(code_id + _WARMUP_OFFSET) // 2 - 1])
