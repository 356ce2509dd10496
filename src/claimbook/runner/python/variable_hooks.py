"""Report the environment variables that Python code reads."""

import os
import re
from collections.abc import Callable
from typing import Any

from claimbook.fingerprints import environment
from claimbook.runner.channel import SEED_VARIABLE
from claimbook.runner.python.callers import get_module_name
from claimbook.runner.python.state import ProcessState

# These modules read a variable on behalf of their caller.
_HELPER_MODULES = ("os", "collections.abc", "_collections_abc", "copy")
# The settings of these tools concern how code is run, debugged and displayed, and not what it computes.
_TOOL_MODULE = re.compile(
    r"(debugpy|_?pydev\w*|IPython|ipykernel|jupyter_\w+|nbclient|nbformat|traitlets|prompt_toolkit|zmq|tornado|msgpack"
    r"|platformdirs|psutil|coverage|_pytest|pluggy)(\.|$)"
)


class VariableHooks:
    """Wraps the class of `os.environ`. `on_seed_read` is called when the check reads its seed from there."""

    def __init__(self, state: ProcessState, on_seed_read: Callable[[], None]) -> None:
        self._state, self._on_seed_read = state, on_seed_read
        self._iterating_instruction: tuple[int, int] | None = None

    def install_hooks(self) -> None:
        """Add the hooks to this process."""
        state, environ_class = self._state, type(os.environ)
        get_item, iterate = environ_class.__getitem__, environ_class.__iter__

        def get_observed_item(environ: Any, name: Any) -> Any:
            if name and isinstance(name, str | bytes) and state.is_observing:
                with state.suspend_hooks():
                    self._report_variable(os.fsdecode(name))
            return get_item(environ, name)

        def iterate_observed(environ: Any) -> Any:
            if state.is_observing:
                with state.suspend_hooks():
                    self._report_iteration()
            return iterate(environ)

        environ_class.__getitem__ = get_observed_item  # type: ignore[method-assign]
        environ_class.__iter__ = iterate_observed  # type: ignore[method-assign]
        state.add_audit_handler(["os.putenv", "os.unsetenv", "os.chdir"], self._on_process_change)

    def _on_process_change(self, *_: object) -> None:
        self._state.has_changed_import_state |= not self._state.callers.find_infrastructure()

    def _report_variable(self, name: str) -> None:
        frame, owner = self._state.callers.find_direct_caller(_HELPER_MODULES)
        # Copying the environment reads each variable from one instruction, and was reported as a whole.
        if frame is None or (id(frame), frame.f_lasti) == self._iterating_instruction:
            return
        if name == SEED_VARIABLE:
            self._on_seed_read()
        elif owner == "library" and _TOOL_MODULE.match(get_module_name(frame)):
            return
        elif not name.startswith("CLAIMBOOK_") and (owner == "record" or not environment.is_session_variable(name)):
            self._state.send_once("input", f"env:{name}")

    def _report_iteration(self) -> None:
        frame, owner = self._state.callers.find_direct_caller(_HELPER_MODULES)
        if frame is None:
            return
        self._iterating_instruction = id(frame), frame.f_lasti
        if owner == "library" and self._state.callers.find_infrastructure():
            # A library that scans the environment for its own settings uses its name as their prefix.
            self._state.send_once("input", f"env:{get_module_name(frame).partition('.')[0].upper()}_*")
        elif owner != "python":
            self._state.send_once("environment_read")
