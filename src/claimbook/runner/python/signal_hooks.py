"""Keep recurring signals from making a traced system call fail.

A call such as `stat` waits for the tracer, so a signal can interrupt it, which never happens otherwise. Python installs
its handlers without SA_RESTART, and `os.path.exists` would then return False for a file that exists.
"""

import _signal  # type: ignore[import-not-found]
import signal
from typing import Any

from claimbook.runner.python.state import ProcessState

# A signal that is sent once, such as SIGINT or an alarm, is meant to interrupt, and is left as it is.
_RECURRING_SIGNALS = (signal.SIGCHLD, signal.SIGPROF, signal.SIGVTALRM)


class SignalHooks:
    """Sets SA_RESTART for the recurring signals that a check handles."""

    def __init__(self, state: ProcessState) -> None:
        self._state = state
        self._is_alarm_periodic = False

    def install_hooks(self) -> None:
        """Add the hooks to this process."""
        set_handler, set_timer = _signal.signal, signal.setitimer

        def set_restarting_handler(number: int, handler: Any) -> Any:
            previous_handler = set_handler(number, handler)
            self._enable_restart(number)
            return previous_handler

        def set_observed_timer(which: int, seconds: float, interval: float = 0.0, /) -> tuple[float, float]:
            if which == signal.ITIMER_REAL:
                self._is_alarm_periodic = interval > 0
                self._enable_restart(signal.SIGALRM)
            return set_timer(which, seconds, interval)

        _signal.signal, signal.setitimer = set_restarting_handler, set_observed_timer

    def _enable_restart(self, number: int) -> None:
        if self._state.sink and self._state.config.is_traced and number in (*_RECURRING_SIGNALS, signal.SIGALRM):
            signal.siginterrupt(number, number == signal.SIGALRM and not self._is_alarm_periodic)
