"""The supervisor's event loop, which runs until a task's processes have ended, and the means to end them."""

import os
import select
import signal
import time
from collections.abc import Callable
from contextlib import suppress

from claimbook.runner.tracing import processes

MAX_OUTPUT_BYTES = 100_000_000
_KEPT_OUTPUT_BYTES = 16_384
# Helpers such as multiprocessing's resource tracker exit only once their parent has.
_GRACE_SECONDS = 2.0
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class ProcessMonitor:
    """Watches one worker and its descendants. This process must be a subreaper with no other children.

    Args:
        control_descriptor: A descriptor that becomes readable when the task is cancelled.
    """

    def __init__(self, control_descriptor: int) -> None:
        self.pid = 0
        self.is_cancelled = False
        self._poller = select.poll()
        self._handlers: dict[int, Callable[[], None]] = {}
        self._status: int | None = None
        self._output_tail, self._output_size = b"", 0
        self._may_have_exits = True
        signal_reader, self._signal_writer = os.pipe()
        os.set_blocking(self._signal_writer, False)
        for number in (signal.SIGCHLD, *_STOP_SIGNALS):
            signal.signal(number, lambda *_: None)
        signal.set_wakeup_fd(self._signal_writer, warn_on_full_buffer=False)
        self.add_reader(signal_reader, lambda: self._read_signals(signal_reader))
        self.add_reader(os.dup(control_descriptor), self._cancel_task)

    @property
    def output(self) -> str:
        """The end of what the task printed."""
        is_whole = self._output_size == len(self._output_tail)
        return (self._output_tail if is_whole else self._output_tail.partition(b"\n")[2]).decode(errors="replace")

    def add_reader(self, descriptor: int, handler: Callable[[], None]) -> None:
        """Call `handler` whenever `descriptor` is readable. The monitor closes it once the other end has closed."""
        self._handlers[descriptor] = handler
        self._poller.register(descriptor, select.POLLIN)

    def add_output_reader(self, descriptor: int) -> None:
        """Collect the printed output from `descriptor`."""
        self.add_reader(descriptor, lambda: self._read_output(descriptor))

    def remove_reader(self, descriptor: int) -> None:
        """Stop watching `descriptor`, and close it."""
        if self._handlers.pop(descriptor, None):
            self._poller.unregister(descriptor)
            os.close(descriptor)

    def close(self) -> None:
        """Close every descriptor. A process that is forked from the supervisor calls this too."""
        signal.set_wakeup_fd(-1)
        os.close(self._signal_writer)
        for descriptor in list(self._handlers):
            self.remove_reader(descriptor)

    def wait_for_task(self, timeout: float, is_finished: Callable[[], bool]) -> str:
        """Handle events until the worker has ended, kill whatever is left, and return the cause of a failure or ""."""
        try:
            failure = self._wait_for_worker(timeout) or self._describe_exit(is_finished)
        finally:
            self._kill_descendants()
        self._drain_events()
        return failure

    def _wait_for_worker(self, timeout: float) -> str:
        if self._wait_for_exit(timeout, includes_descendants=False):
            return ""
        if self.is_cancelled:
            return "was cancelled"
        if self._output_size > MAX_OUTPUT_BYTES:
            return f"printed more than {MAX_OUTPUT_BYTES // 10**6} MB of output"
        # This makes Python print its stack, even from inside native code.
        os.kill(self.pid, signal.SIGABRT)
        self._wait_for_exit(_GRACE_SECONDS, includes_descendants=False)
        return f"timed out after {timeout:g} s. If it needs longer, raise its timeout"

    def _describe_exit(self, is_finished: Callable[[], bool]) -> str:
        code = os.waitstatus_to_exitcode(self._status or 0)
        if code < 0:
            name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
            hint = ", perhaps because it ran out of memory" if code == -signal.SIGKILL else ""
            return f"crashed with {name} ({signal.strsignal(-code)}){hint}"
        while not (code or is_finished()) and self._handle_events(0):
            pass
        if code or not is_finished():
            return f"exited with status {code} before it had finished"
        if not self._wait_for_exit(_GRACE_SECONDS, includes_descendants=True):
            return "left a child process running. Wait for it, or end it, before the check returns"
        return ""

    def _wait_for_exit(self, seconds: float, *, includes_descendants: bool) -> bool:
        """Return whether the worker, or with `includes_descendants` every process, ended within `seconds`."""
        deadline = time.monotonic() + seconds
        while True:
            if includes_descendants or self._may_have_exits:
                self._may_have_exits = False
                if not self._reap_children() or (self._status is not None and not includes_descendants):
                    return True
            remaining = deadline - time.monotonic()
            if self.is_cancelled or self._output_size > MAX_OUTPUT_BYTES or remaining <= 0:
                return False
            self._handle_events(min(remaining, 0.02 if includes_descendants else 60))

    def _handle_events(self, seconds: float) -> bool:
        events = self._poller.poll(seconds * 1000)
        for descriptor, mask in events:
            if not mask & select.POLLIN:
                self.remove_reader(descriptor)
            elif handler := self._handlers.get(descriptor):
                handler()
        return bool(events)

    def _drain_events(self) -> None:
        # Outside Linux, a descendant can escape and go on printing.
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._handle_events(0) and time.monotonic() < deadline:
            pass

    def _cancel_task(self) -> None:
        self.is_cancelled = True
        self.remove_reader(
            next(descriptor for descriptor, handler in self._handlers.items() if handler == self._cancel_task)
        )

    def _read_signals(self, descriptor: int) -> None:
        self._may_have_exits = True
        self.is_cancelled |= not set(os.read(descriptor, 1 << 16)).isdisjoint(_STOP_SIGNALS)

    def _read_output(self, descriptor: int) -> None:
        if not (data := os.read(descriptor, 1 << 16)):
            self.remove_reader(descriptor)
        self._output_size += len(data)
        self._output_tail = (self._output_tail + data[-_KEPT_OUTPUT_BYTES:])[-_KEPT_OUTPUT_BYTES:]

    def _reap_children(self) -> bool:
        """Collect the children that have ended, and return whether any descendant is left."""
        with suppress(ChildProcessError):
            while (result := os.waitpid(-1, os.WNOHANG))[0]:
                if result[0] == self.pid:
                    self._status = result[1]
            return True
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, 0)
            return True
        return False

    def _kill_descendants(self) -> None:
        while self._reap_children():
            for kill, pid in [
                (os.killpg, self.pid),
                *((os.kill, pid) for pid in processes.list_descendants(os.getpid())),
            ]:
                with suppress(ProcessLookupError, PermissionError):
                    kill(pid, signal.SIGKILL)
            self._handle_events(0.01)
