"""Everything that the processes of one task report, and the `Report` that follows from it."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from claimbook.checks.run import derive_seed
from claimbook.evidence.model import Finding, Outcome
from claimbook.fingerprints import environment
from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.keys import ABSENT, ALL_MEMBERS, InputKey, InputKind, make_import_key, parse_key
from claimbook.runner.code_log import CodeLog, list_named_variables
from claimbook.runner.python import compiler
from claimbook.runner.python.randomness import UNOBSERVED
from claimbook.runner.python.state import ProcessConfig
from claimbook.runner.task import Report, merge_inputs
from claimbook.runner.tracing.access_log import CONNECTS, MACHINE_QUERIES, AccessLog
from claimbook.runner.tracing.file_log import FileUsage
from claimbook.runner.tracing.path_classes import PathClassifier
from claimbook.runner.tracing.unobserved import UnobservedAccess
from claimbook.runner.tracing.workspace import Workspace

_METADATA_NAMES = {
    InputKind.SIZE: {"st_size", "getsize", "ST_SIZE"},
    InputKind.MTIME: {"st_mtime", "st_mtime_ns", "getmtime", "ST_MTIME", "st_ctime", "st_ctime_ns", "getctime"},
    InputKind.EXECUTABLE: {"st_mode", "ST_MODE", "X_OK"},
}
_LOCAL_TIME_NAMES = frozenset({"localtime", "mktime", "fromtimestamp", "astimezone"})
_RANDOM_NAMES = frozenset({"rand", "random", "drand48", "sample", "shuffle", compiler.RANDOM_TEXT})
# These packages have generators of their own, which cannot be observed.
_RANDOM_PACKAGES = frozenset(
    {"torch", "tensorflow", "jax", "jaxlib", "xgboost", "lightgbm", "catboost", "rpy2", "cupy"}
)
# These packages read files natively, but draw no random numbers.
_DETERMINISTIC_PACKAGES = frozenset(
    {"pyarrow", "h5py", "netCDF4", "tables", "lxml", "zmq", "rpds", "fastparquet", "rasterio"}
)
_POOL_HELPER = re.compile(r"-c from (multiprocessing|joblib\.externals\.loky)\.| -m joblib\.externals\.loky\.")
# Without the tracer, the connections of these packages cannot be observed.
_NATIVE_CLIENTS = frozenset({"psycopg", "psycopg2", "MySQLdb", "mariadb", "pyodbc", "pymssql", "pycurl", "curl_cffi"})


@dataclass
class ProcessRecord:
    """What is known about one process of a task, or about one `@cache_result` call."""

    first_finding_index: int
    """The number of findings that had been recorded when it started, which it cannot have influenced."""
    modules: set[str] = field(default_factory=set)
    randomness: set[str] = field(default_factory=set)
    is_complete: bool = False
    """Whether it has reported all the functions that it ran."""


class TaskLog:
    """Each `on_<kind>` method handles the message of that kind from `self.sender`.

    Args:
        config: The configuration of the task's Python processes.
        preload_log: The log of the imports that were made before forking, which count for this task too.
        workspace: The copy of the root in which the task runs, if any.
    """

    def __init__(
        self,
        fingerprints: Fingerprints,
        classifier: PathClassifier,
        config: ProcessConfig,
        preload_log: "TaskLog | None" = None,
        workspace: Workspace | None = None,
    ) -> None:
        self.config, self.is_finished = config, False
        self.accesses = AccessLog(fingerprints, classifier, os.path.dirname(config.socket_path))
        self.code = CodeLog(fingerprints)
        self.main_process = self.sender = ProcessRecord(0)
        self.error: tuple[str, int, str, str] | None = None
        """The arguments of `on_error`."""
        self._fingerprints = fingerprints
        self._unobserved = UnobservedAccess(fingerprints, self.accesses, classifier, workspace)
        self._inputs: dict[InputKey, str] = {}
        self._findings: list[tuple[Finding, ProcessRecord]] = []
        self._processes = [self.main_process]
        self._instrumented_pids: set[int] = set()
        self._foreign_processes: dict[object, ProcessRecord] = {}
        self._starting_interpreters: list[object] = []
        self._infrastructure_programs = set(MACHINE_QUERIES)
        self._native_libraries: set[str] = set()
        self._cell_references: set[str] = set()
        self._spawn_counts = Counter[str]()
        self._explicit_seeds: set[str] = set()
        self._preloads: dict[str, None] = {}
        self._regimes: tuple[str, ...] = ()
        self._inherited_outputs: dict[str, str] = {}
        self._volatility = ""
        self._has_read_environment = self._has_forwarded_environment = self._is_randomness_reported = False
        if preload_log:
            self._inherit_preloads(preload_log)

    @property
    def may_change_files(self) -> bool:
        """Without the tracer: whether the task has asked to change a file, or could do so unobserved."""
        return self._unobserved.may_change_files

    def handle_message(self, sender: ProcessRecord, kind: str, arguments: Any) -> Any:
        """Handle one message from `sender`, and return the reply."""
        self.sender = sender
        return getattr(self, f"on_{kind}")(*arguments)

    def send_message(self, kind: str, *arguments: Any) -> None:
        """Handle a message from this very process, while it preloads."""
        self.handle_message(self.main_process, kind, arguments)

    def send_request(self, kind: str, *arguments: Any) -> Any:
        """As `send_message`, and return the reply."""
        return self.handle_message(self.main_process, kind, arguments)

    def add_process(self) -> ProcessRecord:
        """Return the record of a process that has just connected."""
        self._processes.append(record := ProcessRecord(len(self._findings)))
        return record

    def mark_instrumented(self, pid: int) -> None:
        """Record that the process `pid` reports its imports, variables and randomness."""
        self._instrumented_pids.add(pid)
        self._foreign_processes.pop(pid, None)

    def is_instrumented(self, pid: int) -> bool:
        return pid in self._instrumented_pids

    def record_execution(self, pid: int, path: str, arguments: Sequence[str]) -> bool:
        self._instrumented_pids.discard(pid)
        if os.path.basename(path) in self._infrastructure_programs:
            return False
        # A pool's spare worker can be killed before it has connected, and has then affected nothing.
        if not _POOL_HELPER.search(" ".join(arguments)):
            self._add_foreign_process(pid)
        return True

    def on_spawn(self, pid: int, inherited_seed: str) -> tuple[ProcessConfig, int]:
        self.mark_instrumented(pid)
        if self._starting_interpreters:
            del self._foreign_processes[self._starting_interpreters.pop()]
        self._spawn_counts[inherited_seed] += 1
        config = self.config
        return config, derive_seed(
            config.seed, config.check_id, config.regime, inherited_seed, self._spawn_counts[inherited_seed]
        )

    def on_fork(self, pid: int, is_complete: bool) -> None:
        self.mark_instrumented(pid)
        self.sender.modules, self.sender.is_complete = self.code.paths, is_complete
        self.on_pool_process(forwards_environment=False)

    def on_pool_process(self, forwards_environment: bool = True) -> None:
        self._has_forwarded_environment |= forwards_environment
        if not self.config.is_traced:
            self.on_unobserved()

    def on_command(self, arguments: list[str], is_infrastructure: bool, forwards_environment: bool) -> None:
        if is_infrastructure or os.path.basename(arguments[0]) in MACHINE_QUERIES:
            self._infrastructure_programs.add(os.path.basename(arguments[0]))
            return
        self.on_pool_process(forwards_environment)
        if not self.config.is_traced:
            self._unobserved.record_command(arguments)
            is_python = os.path.basename(arguments[0]).startswith("python")
            self._add_foreign_process(identifier := object())
            self._starting_interpreters += [identifier] if is_python else []

    def on_unobserved(self) -> None:
        self._unobserved.start_snapshot()

    def on_native_library(self, package_name: str) -> None:
        self._native_libraries.add(package_name)
        if self.config.socket_path and not self.config.is_traced:
            self.on_unobserved()

    def on_access(self, operation: str, path: str, *arguments: Any) -> bool:
        return self._unobserved.record_access(operation, path, *arguments)

    def on_redirection(self, path: str) -> str:
        return self._unobserved.redirect_write(path)

    def on_connection(self, address: str, port: int | None) -> None:
        self.accesses.record_connection(address, port)

    def on_binding(self, address: str, port: int | None) -> None:
        self.accesses.record_binding(address, port)

    def on_input(self, stored_key: str, fingerprint: str = "") -> None:
        key = parse_key(stored_key)
        merge_inputs(self._inputs, {key: fingerprint or self._fingerprints.get_fingerprint(key)})

    def on_declared_input(self, pattern: str) -> None:
        self.accesses.files.record_tree(pattern, self._fingerprints.root)

    def on_environment_read(self) -> None:
        self._has_read_environment = True

    def on_module(self, name: str, path: str, digest: str) -> None:
        self.sender.modules.add(path)
        if not self.accesses.files.is_created(path):
            self.code.record_module(name, path, digest)

    def on_cell_references(self, names: list[str]) -> None:
        self._cell_references.update(names)

    def on_candidate(self, path: str) -> None:
        self.code.record_candidate(path)

    def on_import(self, name: str, is_requested: bool) -> None:
        key = make_import_key(name, self.config.check_directory)
        # Libraries try many optional imports. One that finds nothing is no concern of the record's.
        if is_requested or self._fingerprints.get_fingerprint(key) not in (ABSENT, "namespace"):
            self.accesses.keys.add(key)
        if is_requested and name in _NATIVE_CLIENTS and self.config.socket_path and not self.config.is_traced:
            self._volatility = CONNECTS

    def on_preload(self, name: str) -> None:
        if self.sender is self.main_process:
            self._preloads[name] = None

    def on_checkpoint(
        self, functions: dict[str, list[str]], sources: list[str], seeds: list[str], is_final: bool
    ) -> None:
        for path, names in functions.items():
            self.code.record_functions(path, names)
        self.sender.randomness.update(sources)
        self.sender.is_complete = is_final
        self._explicit_seeds.update(seeds)

    def on_finding(self, fields: dict[str, Any]) -> None:
        fields["randomness"] = tuple(fields["randomness"])
        self._findings.append((Finding(**fields), self.sender))

    def on_randomness_reported(self) -> None:
        self._is_randomness_reported = True

    def on_regimes(self, names: list[str]) -> None:
        self._regimes = tuple(names)

    def on_error(self, summary: str, line: int, message: str, traceback_text: str) -> None:
        self.error = self.error or (summary, line, message, traceback_text)

    def on_finished(self) -> None:
        self.is_finished = True

    def inherit_report(self, report: Report) -> None:
        """Add the inputs, outputs and randomness of a `@cache_result` call that the task has made."""
        report = report.map_paths(lambda path: os.path.join(self._fingerprints.root, path))
        merge_inputs(self._inputs, report.inputs)
        self._inherited_outputs |= report.outputs
        self._explicit_seeds |= report.explicit_seeds
        self._preloads |= dict.fromkeys(report.preloads)
        self._processes.append(ProcessRecord(len(self._findings), randomness=set(report.randomness), is_complete=True))

    def build_report(self, outcome: Outcome) -> Report:
        """Return the report, with absolute paths, once all processes have ended. `outcome` has no findings yet."""
        for process in self._processes:
            if process.modules and not process.is_complete:
                process.randomness.add(UNOBSERVED)
                for path in process.modules:
                    self.code.record_functions(path, [ALL_MEMBERS])
        references = self.code.list_references() | self._cell_references
        used_metadata = {kind for kind, names in _METADATA_NAMES.items() if references & names}
        used_metadata |= {InputKind.MTIME} if self.accesses.uses_mtime else set()
        if not self.config.is_traced and used_metadata:
            self._unobserved.probe_listed_entries()
        usage = self.accesses.files.summarize_usage(used_metadata, self.code.paths)
        usage, inferred_outputs = self._unobserved.complete_usage(usage)
        processes = self._list_random_processes(references)
        return Report(
            replace(outcome, findings=self._list_findings(processes)),
            self._list_inputs(usage, references),
            outputs=self._inherited_outputs | usage.outputs,
            created_paths=tuple(usage.created_paths),
            inferred_outputs=inferred_outputs,
            volatile=self._volatility or self.accesses.get_volatility(),
            randomness=frozenset(source for process in processes for source in process.randomness),
            explicit_seeds=frozenset(self._explicit_seeds),
            preloads=tuple(filter(self._is_installed_module, self._preloads)),
            regimes=self._regimes,
        )

    def _add_foreign_process(self, identifier: object) -> None:
        """Record a process whose randomness cannot be observed, unless it later connects as a Python process."""
        self._foreign_processes.setdefault(identifier, ProcessRecord(len(self._findings), randomness={UNOBSERVED}))

    def _inherit_preloads(self, preload_log: "TaskLog") -> None:
        self.accesses.files = preload_log.accesses.files.copy_inputs()
        self.accesses.keys |= preload_log.accesses.keys
        self._inputs |= preload_log._inputs
        for package_name in preload_log._native_libraries:
            self.on_native_library(package_name)
        for key in [key for key in self.accesses.keys if key.kind is InputKind.IMPORT]:
            self.on_import(key.name.partition("@")[0], key.name.partition("@")[0] in _NATIVE_CLIENTS)

    def _list_inputs(self, usage: FileUsage, references: set[str]) -> dict[InputKey, str]:
        keys = {InputKey(InputKind.PYTHON), *self.accesses.keys}
        # A copy of the environment that is passed to a child process says nothing about which variables matter.
        if self._has_read_environment and not self._has_forwarded_environment:
            keys.add(InputKey(InputKind.VARIABLE))
        elif self._has_read_environment or (self._native_libraries and "getenv" in references):
            keys.update(
                key for key in list_named_variables(references) if not environment.is_session_variable(key.name)
            )
        if references & _LOCAL_TIME_NAMES:
            keys.add(InputKey(InputKind.VARIABLE, "TZ"))
        inputs = {key: self._fingerprints.get_fingerprint(key) for key in keys}
        for additions in (self._inputs, self.code.list_inputs(references), usage.inputs):
            merge_inputs(inputs, additions)
        return inputs

    def _list_random_processes(self, references: set[str]) -> list[ProcessRecord]:
        processes = self._processes + ([] if self._is_randomness_reported else list(self._foreign_processes.values()))
        libraries = self._native_libraries - _DETERMINISTIC_PACKAGES
        # Only a library that the code itself names, and not a dependency of one, can be asked for random numbers.
        is_named = any({name, "ctypes", *name.split("_")} & references for name in libraries)
        if libraries & _RANDOM_PACKAGES or (is_named and references & _RANDOM_NAMES):
            processes.append(ProcessRecord(0, randomness={UNOBSERVED}))
        return processes

    def _list_findings(self, processes: list[ProcessRecord]) -> tuple[Finding, ...]:
        """Add to each finding the randomness of the other processes that had started when it was recorded."""
        findings = []
        for index, (finding, sender) in enumerate(self._findings):
            others = (
                process for process in processes if process is not sender and process.first_finding_index <= index
            )
            sources = {*finding.randomness}.union(*(process.randomness for process in others))
            is_artifact = finding.kind in ("figure", "table")
            findings.append(finding if is_artifact else replace(finding, randomness=tuple(sorted(sources))))
        return tuple(findings)

    def _is_installed_module(self, name: str) -> bool:
        fingerprints = self._fingerprints
        search_path = environment.build_search_path(
            fingerprints.root, self.config.check_directory, fingerprints.base_path
        )
        location = fingerprints.resolver.find_module(name, search_path)
        return bool(location and location.file and fingerprints.packages.find_owner(location.file))
