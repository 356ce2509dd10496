"""Tracking without the tracer: accesses that Python reports, and a conservative bound on those that it cannot see."""

import os
import shlex
import shutil
from contextlib import suppress
from typing import Any

from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.keys import InputKey, InputKind
from claimbook.fingerprints.root_files import fingerprint_root
from claimbook.runner.tracing.access_log import AccessLog
from claimbook.runner.tracing.file_log import FileUsage, iter_ancestors
from claimbook.runner.tracing.path_classes import PathClass, PathClassifier
from claimbook.runner.tracing.workspace import RootSnapshot, Workspace

_WRITE_FLAGS = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC


class UnobservedAccess:
    """Feeds `log` from the Python-level hooks. With a `workspace`, it keeps them from changing anything outside."""

    def __init__(
        self, fingerprints: Fingerprints, log: AccessLog, classifier: PathClassifier, workspace: Workspace | None
    ) -> None:
        self._fingerprints, self._log, self._classifier, self._workspace = fingerprints, log, classifier, workspace
        self.may_change_files = False
        self._snapshot: RootSnapshot | None = None
        self._listed_directories: list[str] = []
        self._has_scanned_scripts = False

    def start_snapshot(self) -> None:
        """Record that from now on the task can read and write any file without being observed."""
        self.may_change_files = True
        if not self._snapshot:
            self._snapshot = RootSnapshot(self._fingerprints)
            self._snapshot.remove_outdated_bytecode()

    def record_access(self, operation: str, path: str, argument: Any = None) -> bool:
        """Record an access that a hook reports, and return whether it is allowed."""
        log = self._log
        if not all(map(self._is_private, _list_changed_paths(operation, path, argument))):
            self.may_change_files = True
            if self._workspace:
                return False
        match operation:
            case "open":
                log.record_open(path, argument, is_foreign=False)
            case "probe":
                log.record_probe(path, is_foreign=False)
            case "listing":
                log.record_listing(path)
                self._listed_directories.append(path)
            case "creation" | "symlink":
                log.record_creation(path)
                log.files.has_created_symlink |= operation == "symlink"
            case "removal":
                log.record_removal(path)
            case "link" | "move":
                log.record_link(path, argument, is_move=operation == "move")
        return True

    def redirect_write(self, path: str) -> str:
        """Return a private file to write in place of `path`, or "" if the task may write `path` itself."""
        return "" if not self._workspace or self._is_private(path) else self._workspace.get_private_copy(path)

    def record_command(self, arguments: list[str]) -> None:
        """Record the programs and files that a command line names, and the variables that any script names."""
        self._log.scan_command(" ".join(arguments) + " ")
        words = list(arguments)
        for argument in arguments:
            with suppress(ValueError):
                words += shlex.split(argument)
        for word in dict.fromkeys(words):
            if "\0" not in word and os.path.isfile(path := os.path.normpath(self._fingerprints.root / word)):
                self._log.record_execution(path, ())
        for name in {arguments[0], *words[len(arguments) :][:1]}:
            if "\0" not in name and (program := shutil.which(name, path=self._fingerprints.variables.get("PATH"))):
                self._log.record_execution(os.path.abspath(program), ())
        if self._snapshot and not self._has_scanned_scripts:
            self._has_scanned_scripts = True
            # Python files report their own variables when they run.
            for path in (path for path in self._snapshot.signatures if not path.endswith(".py")):
                self._log.scan_script(path)

    def probe_listed_entries(self) -> None:
        """Record the entries of each listed directory, since `DirEntry.stat` cannot be observed."""
        for directory in self._listed_directories:
            with suppress(OSError):
                for name in os.listdir(directory):
                    self._log.record_probe(f"{directory}/{name}", is_foreign=False)

    def complete_usage(self, usage: FileUsage) -> tuple[FileUsage, dict[str, str]]:
        """Return `usage` with what may have happened unobserved, and the hash of each file that changed unobserved."""
        if not self._snapshot:
            return usage, {}
        hasher, root = self._fingerprints.hasher, self._fingerprints.root
        changed = {
            path: hasher.hash_file(path) for path in self._snapshot.list_changed_files() if path not in usage.outputs
        }
        # The ROOT key covers a file that a child process wrote and Python then read.
        inputs = {key: value for key, value in usage.inputs.items() if changed.get(key.name) != value}
        created_paths = [path for path in changed if path not in self._snapshot.signatures]
        inputs = {key: value for key, value in inputs.items() if key.name not in created_paths}
        inputs[InputKey(InputKind.ROOT)] = fingerprint_root(root, hasher)
        return FileUsage(inputs, usage.outputs, usage.created_paths + created_paths), changed

    def _is_private(self, path: str) -> bool:
        """Whether changing `path` affects nothing but the task: it is in the workspace, or is a new temporary file."""
        workspace = self._workspace
        if (workspace and workspace.is_private(path)) or self._log.classify_path(path) is not PathClass.DATA:
            return True
        if workspace and workspace.is_substituted(path):
            return False
        for candidate in (path, *iter_ancestors(path)):
            if os.path.dirname(candidate) in self._classifier.temporary_directories:
                return self._log.files.is_created(candidate) or not os.path.lexists(candidate)
        return False


def _list_changed_paths(operation: str, path: str, argument: Any) -> list[str]:
    if operation in ("probe", "listing") or (operation == "open" and not argument & _WRITE_FLAGS):
        return []
    # These calls change nothing: they fail, or they open a directory for tempfile.
    if (operation == "creation" and os.path.lexists(path)) or (operation == "open" and os.path.isdir(path)):
        return []
    # Removing a link changes its directory, like creating a file beside it, and not its target.
    if operation == "removal" and os.path.islink(path):
        return [f"{path}.link"]
    return {"link": [argument], "move": [path, argument]}.get(operation, [path])
