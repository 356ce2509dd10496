"""Report every module that a process loads, and every name that it tries to import."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from claimbook.fingerprints import environment
from claimbook.runner.python.compiler import compile_source
from claimbook.runner.python.randomness import RandomnessObserver
from claimbook.runner.python.state import ProcessState

# The native code of these packages opens no file and draws no random number that Python does not see.
TRANSPARENT_PACKAGES = frozenset(
    {"numpy", "scipy", "numba", "llvmlite", "pandas", "sklearn", "statsmodels", "threadpoolctl", "joblib", "psutil"}
    | {"matplotlib", "PIL", "kiwisolver", "contourpy", "fontTools", "markupsafe", "yaml", "orjson", "msgspec"}
    | {"msgpack", "pydantic_core", "charset_normalizer", "greenlet", "tornado", "sqlalchemy", "dateutil", "coverage"}
)
_FILE_READING_EXTENSIONS = ("_dbm", "_gdbm")


class ImportHook:
    """A finder on `sys.meta_path` that finds nothing itself, with patches to the import system."""

    def __init__(self, state: ProcessState, randomness: RandomnessObserver) -> None:
        self._state, self._randomness = state, randomness
        self._is_importing_library = False
        self.search_path: list[str] = []

    def install_hooks(self) -> None:
        """Patch the import system of this process."""
        state, get_code, get_spec = self._state, SourceFileLoader.get_code, PathFinder._get_spec  # type: ignore[attr-defined]

        # Patching the class also reaches files that are loaded by their path, which no finder sees.
        def get_tracked_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            if state.sink is None:
                return get_code(loader, name)
            with state.suspend_hooks():
                if not self._is_tracked(path := os.path.abspath(loader.path)):
                    return get_code(loader, name)
            with state.suspend_tracking():
                return self._compile_module(name, path)

        # The directories that an import lists are no input; an IMPORT key covers the result.
        def get_spec_untracked(name: str, directories: Sequence[str], target: object = None) -> Any:
            is_library = all(
                isinstance(entry, str) and state.classifier.is_library_path(entry) for entry in directories
            )
            with state.suspend_hooks() if is_library else state.suspend_tracking():
                return get_spec(name, directories, target)

        def execute_module(loader: SourceFileLoader, module: ModuleType) -> None:
            with self._enter_module(loader.path):
                exec_module(loader, module)
                for callback in state.import_callbacks.pop(module.__name__, ()):
                    callback(module)

        exec_module = SourceFileLoader.exec_module
        SourceFileLoader.exec_module = execute_module  # type: ignore[method-assign, assignment]
        SourceFileLoader.get_code = get_tracked_code  # type: ignore[method-assign, assignment]
        PathFinder._get_spec = staticmethod(get_spec_untracked)  # type: ignore[attr-defined]
        sys.meta_path.insert(0, self)
        state.add_audit_handler(["import"], self._on_import_event)
        state.add_import_callback("linecache", self._exempt_tracebacks)
        for name in ("importlib.metadata", "importlib_metadata"):
            state.add_import_callback(name, lambda metadata: state.exempt_function(metadata.FastPath, "search"))
        state.add_import_callback(
            "matplotlib.font_manager", lambda fonts: state.exempt_function(fonts, "findSystemFonts")
        )

    def set_check_directory(self, check_directory: str, *, replaces_path: bool) -> None:
        """Use the import path of the checks in `check_directory`. With `replaces_path`, it becomes `sys.path`."""
        state = self._state
        self.search_path = environment.build_search_path(state.root, check_directory, state.fingerprints.base_path)
        if replaces_path:
            sys.path[:] = self.search_path
            for entry in [entry for entry in sys.path_importer_cache if not state.classifier.is_library_path(entry)]:
                del sys.path_importer_cache[entry]

    def report_startup_modules(self) -> None:
        """Report the packages that a start-up hook of the installation imported before this hook existed."""
        for name, module in list(sys.modules.items()):
            path = vars(module).get("__file__") if isinstance(module, ModuleType) else None
            if path and not name.startswith(("_", "sitecustomize", "usercustomize")) and self._is_tracked(path):
                self._state.send_message("module", name, path, "")

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """Report an import, and leave finding the module to the other finders."""
        state, top_name = self._state, name.partition(".")[0]
        is_fixed = (
            top_name in sys.stdlib_module_names or top_name == "claimbook" or top_name.startswith("_sysconfigdata")
        )
        if not is_fixed and state.is_observing:
            with state.suspend_hooks():
                self._report_import(name, path)
        return None

    @contextmanager
    def _enter_module(self, path: str) -> Iterator[None]:
        """Keep the random numbers that a library draws on import, with all that it imports, out of the check's."""
        with self._state.suspend_hooks():
            is_outermost = not self._is_importing_library and self._state.callers.get_owner(path) == "library"
        if not is_outermost:
            yield
            return
        self._is_importing_library = True
        try:
            with self._randomness.restore_unused_generators():
                yield
        finally:
            self._is_importing_library = False

    def _is_tracked(self, path: str) -> bool:
        """Whether a module's file counts by its content. If it counts by its package's version, that is reported."""
        owner = self._state.callers.get_owner(path)
        if owner == "library" and (package := self._state.fingerprints.packages.find_owner(path)):
            self._state.send_once("input", f"package:{package.name}")
        return owner == "record"

    def _compile_module(self, name: str, path: str) -> CodeType:
        with open(path, "rb") as stream:
            data = stream.read()
        try:
            source = compile_source(self._state.root, path, data)
        except (SyntaxError, ValueError):
            self._state.send_message("module", name, path, "")
            raise
        self._state.send_message("module", name, path, source.digest)
        self._state.coverage.watch_source(path, source)
        return source.code

    def _on_import_event(self, name: str, extension_path: str | None, *_: object) -> None:
        """The event has a path only when a native extension is loaded."""
        if extension_path:
            state, path, top_name = self._state, os.path.abspath(extension_path), name.partition(".")[0]
            if self._is_tracked(path):
                state.send_message("module", name, path, "")
            is_foreign = state.callers.get_owner(path) != "python" and top_name not in TRANSPARENT_PACKAGES
            if is_foreign or name in _FILE_READING_EXTENSIONS:
                state.send_request("native_library", top_name)

    def _report_import(self, name: str, directories: Sequence[str] | None) -> None:
        state = self._state
        is_requested = not state.callers.find_infrastructure()
        if is_requested and not state.has_changed_import_state and sys.path == self.search_path:
            state.send_once("preload", name)
        if directories is None or any(
            state.callers.get_owner(f"{entry}/__init__.py") == "record" for entry in directories
        ):
            state.send_once("import", name, is_requested)
            if is_requested:
                self._report_shadowing_candidates(name, directories)

    def _report_shadowing_candidates(self, name: str, directories: Sequence[str] | None) -> None:
        """In directories that are not on the usual import path, report each file that would be found first."""
        state, (parent_name, _, last_part) = self._state, name.rpartition(".")
        if directories is None:
            entries = (os.path.abspath(entry) for entry in sys.path if isinstance(entry, str))
            directories = [entry for entry in entries if entry not in self.search_path]
        else:
            with state.suspend_tracking():
                if state.fingerprints.resolver.find_module(parent_name, self.search_path):
                    return
        for directory in map(os.path.abspath, directories):
            if not state.classifier.is_library_path(directory) and not directory.endswith(".zip"):
                state.send_once("candidate", f"{directory}/{last_part}.py")
                state.send_once("candidate", f"{directory}/{last_part}/__init__.py")

    def _exempt_tracebacks(self, linecache: Any) -> None:
        self._state.exempt_function(linecache, "updatecache")
        self._state.exempt_function(linecache, "checkcache")
