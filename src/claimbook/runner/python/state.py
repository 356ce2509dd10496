"""The state that the hooks in one Python process share."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import update_wrapper
from pathlib import Path
from typing import Any, NamedTuple

from claimbook.fingerprints.current import Fingerprints
from claimbook.runner.channel import PAUSE_PATH, RESUME_PATH, MessageSink
from claimbook.runner.python.callers import Callers
from claimbook.runner.python.coverage import Coverage
from claimbook.runner.tracing.path_classes import PathClassifier

_probe_path = os.access


class ProcessConfig(NamedTuple):
    """What each Python process of a task is told. It can be sent as JSON."""

    root: str
    base_path: list[str]
    check_directory: str
    is_traced: bool = False
    is_isolated: bool = False
    socket_path: str = ""
    seed_offset: int = 0
    check_id: str = ""
    claims: tuple[str, ...] = ()
    regime: str = ""
    seed: int = 0
    render_figures: bool = True
    is_foreground: bool = False


class ProcessState:
    """Hooks are installed once, and do nothing while `sink` is None, as in the fork server and the supervisor."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        self.sink: MessageSink | None = None
        self.config = ProcessConfig(str(fingerprints.root), fingerprints.base_path, "checks")
        self.coverage = Coverage()
        self.fingerprints = fingerprints
        self.classifier = PathClassifier(fingerprints)
        self.callers = Callers(fingerprints.packages)
        self.has_changed_import_state = False
        """Whether the code has changed the environment or the working directory, which an import can depend on."""
        self.audit_handlers: dict[str, list[Callable[..., None]]] = {}
        self.import_callbacks: dict[str, list[Callable[[Any], None]]] = {}
        self._sent_messages: set[tuple[object, ...]] = set()
        self._thread = threading.local()

    @property
    def root(self) -> Path:
        return self.fingerprints.root

    @property
    def is_observing(self) -> bool:
        """Whether what this thread does now is the check's doing."""
        return self.sink is not None and not getattr(self._thread, "is_unobserved", False)

    def start_reporting(self, sink: MessageSink, config: ProcessConfig) -> None:
        """Start reporting to `sink`."""
        if config.root != str(self.root):
            self.fingerprints = Fingerprints(Path(config.root), base_path=config.base_path)
            self.classifier = PathClassifier(self.fingerprints)
        self.sink, self.config = sink, config
        self._sent_messages.clear()

    def send_message(self, kind: str, *arguments: Any) -> None:
        """Send a message to the supervisor, if there is one."""
        if self.sink:
            self.sink.send_message(kind, *arguments)

    def send_request(self, kind: str, *arguments: Any) -> Any:
        """Send a message to the supervisor, if there is one, and return its reply."""
        return self.sink.send_request(kind, *arguments) if self.sink else None

    def send_once(self, kind: str, *arguments: Any) -> None:
        """Send a message with hashable `arguments`, unless this process has sent the same before."""
        if (kind, *arguments) not in self._sent_messages:
            self._sent_messages.add((kind, *arguments))
            self.send_message(kind, *arguments)

    @contextmanager
    def suspend_hooks(self) -> Iterator[None]:
        """Keep the Python-level hooks from observing this thread."""
        was_unobserved, self._thread.is_unobserved = getattr(self._thread, "is_unobserved", False), True
        try:
            yield
        finally:
            self._thread.is_unobserved = was_unobserved

    @contextmanager
    def suspend_tracking(self) -> Iterator[None]:
        """Keep both the hooks and the tracer from observing this thread."""
        pauses_tracer = (
            self.sink is not None and self.config.is_traced and not getattr(self._thread, "is_paused", False)
        )
        if pauses_tracer:
            self._thread.is_paused = True
            _probe_path(PAUSE_PATH, os.F_OK)
        try:
            with self.suspend_hooks():
                yield
        finally:
            if pauses_tracer:
                self._thread.is_paused = False
                _probe_path(RESUME_PATH, os.F_OK)

    def exempt_function(self, owner: Any, name: str) -> None:
        """Replace the function `name` of a module or class by one whose accesses are not tracked."""
        original = getattr(owner, name)

        def call_untracked(*arguments: Any, **keywords: Any) -> Any:
            with self.suspend_tracking():
                return original(*arguments, **keywords)

        setattr(owner, name, update_wrapper(call_untracked, original))

    def add_audit_handler(self, events: list[str], handler: Callable[..., None]) -> None:
        """Call `handler`, with hooks suspended, with the arguments of each observed audit event in `events`."""
        for event in events:
            self.audit_handlers.setdefault(event, []).append(handler)

    def add_import_callback(self, module_name: str, callback: Callable[[Any], None]) -> None:
        """Call `callback` with the module `module_name` once it has been imported."""
        if module_name in sys.modules:
            callback(sys.modules[module_name])
        else:
            self.import_callbacks.setdefault(module_name, []).append(callback)
