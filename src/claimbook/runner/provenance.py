"""Which run wrote which file. A file that a run wrote carries that run's inputs to every run that reads it."""

import json
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

from claimbook.evidence.store import EVIDENCE_DIRECTORY
from claimbook.fingerprints.contents import expand_pattern
from claimbook.fingerprints.current import Fingerprints, describe_change
from claimbook.fingerprints.keys import ABSENT, UNSTABLE, VERSION_KINDS, InputKey, InputKind, parse_key
from claimbook.fingerprints.root_files import OUTPUT_HASHES_FILE, read_output_hashes
from claimbook.runner.task import Report, merge_inputs
from claimbook.utils import files

_LEDGER_DIRECTORY = "outputs"
_ROOT_KEY = InputKey(InputKind.ROOT)
_RANDOMNESS_BY_PRIORITY = ("fixed", "unobserved", "seeded")


@dataclass
class WriterRun:
    """A run that wrote files. Paths and keys are in their stored form."""

    check: str
    outputs: dict[str, str]
    """The content hash of each file, by path."""
    inputs: dict[str, str]
    is_download: bool = False
    randomness: str = ""
    """As `Evidence.randomness`."""
    is_inferred: bool = False
    """Whether the files were only seen to change while the check ran without the tracer."""
    is_local: bool = False
    """Whether it is in this clone's ledger, as opposed to the evidence."""


@dataclass
class Resolution:
    """What a report's inputs mean, given the runs that wrote them."""

    report: Report
    """With the inputs and the randomness of those runs."""
    inherited_paths: set[str] = field(default_factory=set)
    outdated_inputs: dict[InputKey, str] = field(default_factory=dict)
    """The inputs of the runs whose files were out of date."""
    errors: list[str] = field(default_factory=list)
    required_checks: set[str] = field(default_factory=set)
    """Other checks that must run first, because a file of theirs is out of date or missing."""
    own_random_paths: set[str] = field(default_factory=set)
    """Files with random content that the same check wrote earlier. Its replicates must not see them."""


class Provenance:
    """The writers of files: those in the local ledger, which also has cancelled runs, and then `evidence_runs`."""

    def __init__(self, fingerprints: Fingerprints, evidence_runs: Iterable[WriterRun]) -> None:
        self._fingerprints = fingerprints
        self._ledger_directory = fingerprints.root / files.STATE_DIRECTORY / _LEDGER_DIRECTORY
        self._ledger: list[WriterRun] = []
        self._writers: dict[str, list[WriterRun]] = {}
        self._unsaved_hashes: dict[str, str] = {}
        self._load_ledger()
        for run in evidence_runs:
            for path in run.outputs:
                self._writers.setdefault(path, []).append(run)

    @property
    def paths(self) -> Collection[str]:
        """The files that some run is known to have written."""
        return self._writers.keys()

    def list_writers(self, inputs: Iterable[InputKey]) -> dict[str, bool]:
        """Return the checks that wrote any of `inputs`, each with whether such a file is out of date or missing."""
        self._fingerprints.forget_files()
        writers: dict[str, bool] = {}
        for key in inputs if self._writers else ():
            for path in self._list_covered_paths(key):
                digest = self._hash_file(path)
                candidates = self._writers[path] if digest == ABSENT else self._find_writers(path, digest)
                for run in candidates[:1]:
                    is_outdated = key != _ROOT_KEY and (digest == ABSENT or not any(map(self._is_current, candidates)))
                    writers[run.check] = writers.get(run.check, False) or is_outdated
        return writers

    def resolve_report(self, check: str, report: Report) -> Resolution:
        """Return what follows from the files that `report`, of a task of `check` with stored paths, has read."""
        resolution = Resolution(replace(report, inputs=dict(report.inputs), outputs=dict(report.outputs)))
        if self._writers:
            self._fingerprints.forget_files()
        for key, fingerprint in report.inputs.items():
            if key.kind in (InputKind.FILE, InputKind.EXISTS, InputKind.CODE) and key.name in self._writers:
                self._resolve_input(check, key, fingerprint, resolution)
            if key.kind is InputKind.FILE and key.name in report.outputs:
                # Either the run renewed its own output, or it updated the user's data, which stays the user's.
                is_renewed = bool(self._find_writers(key.name, fingerprint))
                resolution.report.inputs.pop(key) if is_renewed else resolution.report.outputs.pop(key.name)
        return resolution

    def register_outputs(self, check: str, resolution: Resolution) -> dict[str, str]:
        """Record the files that a task of `check` wrote, complete its ROOT input, and return their hashes."""
        report = resolution.report
        inferred = self._attribute_changes(check, report)
        self._unsaved_hashes |= inferred | report.outputs
        if _ROOT_KEY in report.inputs:
            self._complete_root_input(check, report)
        for outputs, is_inferred in (inferred, True), (report.outputs, False):
            if outputs:
                inputs = {str(key): value for key, value in (report.inputs | resolution.outdated_inputs).items()}
                randomness = summarize_randomness(report.randomness)
                self._add_run(
                    run := WriterRun(check, dict(outputs), inputs, bool(report.volatile), randomness, is_inferred)
                )
                ledger_path = self._ledger_directory / f"{time.time_ns():020}-{len(self._ledger)}.json"
                files.write_file(ledger_path, json.dumps(asdict(run)), durable=False)
        return inferred | report.outputs

    def save_output_hashes(self) -> None:
        """Store the hashes of the files that checks have written, which the ROOT key leaves out."""
        if self._unsaved_hashes:
            known_hashes = {path: runs[0].outputs[path] for path, runs in self._writers.items()}
            content = json.dumps(known_hashes | self._read_output_hashes() | self._unsaved_hashes)
            files.write_file(
                files.get_state_directory(self._fingerprints.root) / OUTPUT_HASHES_FILE, content, durable=False
            )
            self._unsaved_hashes.clear()

    def list_unobserved_errors(self, check: str, inputs: Collection[InputKey]) -> list[str]:
        """Return an error for each outdated file that `check` wrote unobserved, and so may have read unobserved."""
        self._fingerprints.forget_files()
        return [
            self._describe_outdated_file(path, run)
            for run in self._ledger
            if run.check == check and run.is_inferred and not run.is_download and not self._is_current(run)
            for path, digest in run.outputs.items()
            if self._hash_file(path) == digest and not self._is_declared(path, inputs)
        ]

    def _resolve_input(self, check: str, key: InputKey, fingerprint: str, resolution: Resolution) -> None:
        path, report = key.name, resolution.report
        if fingerprint == ABSENT:
            resolution.required_checks |= {self._writers[path][0].check} - {check}
            return
        digest = {InputKind.FILE: fingerprint, InputKind.CODE: self._hash_file(path)}.get(key.kind, "")
        if not (candidates := self._find_writers(path, digest)):
            return
        if run := next(filter(self._is_current, candidates), None):
            merge_inputs(report.inputs, _list_inheritable_inputs(run))
            resolution.inherited_paths.add(path)
            if run.randomness:
                is_own = run.check == check
                resolution.own_random_paths |= {path} if is_own else set()
                resolution.report = _add_randomness(
                    report, run.randomness if is_own else "fixed", is_repeated=not is_own
                )
            return
        run = candidates[0]
        resolution.required_checks |= {run.check} - {check}
        if not run.is_download and not self._is_declared(path, report.inputs):
            resolution.outdated_inputs |= _list_inheritable_inputs(run)
            resolution.errors.append(self._describe_outdated_file(path, run))

    def _attribute_changes(self, check: str, report: Report) -> dict[str, str]:
        """Return the unobserved changes that are the check's. Any other could be an edit, and leaves the run stale."""
        attributed = {}
        for path, digest in report.inferred_outputs.items():
            writers = self._writers.get(path, [])
            if any(run.check != check and run.outputs.get(path) == digest and not run.is_inferred for run in writers):
                continue
            is_source = path.endswith((".py", ".R", ".r", ".jl", ".sh", ".ipynb"))
            if writers or (path in report.created_paths and not is_source):
                attributed[path] = digest
            else:
                if path not in self._read_output_hashes():
                    report.inputs[_ROOT_KEY] = UNSTABLE
                self._unsaved_hashes[path] = digest
        return attributed

    def _complete_root_input(self, check: str, report: Report) -> None:
        self.save_output_hashes()
        self._fingerprints.forget_files()
        if report.inputs[_ROOT_KEY] != UNSTABLE:
            report.inputs[_ROOT_KEY] = self._fingerprints.get_fingerprint(_ROOT_KEY)
        # ROOT leaves out other checks' outputs, so it needs those of their inputs that are not under the root.
        stored_keys = set[str]().union(*(run.inputs for run in self._ledger if run.check != check and run.outputs))
        for key in map(parse_key, stored_keys):
            if key.kind in VERSION_KINDS or key.kind is InputKind.VARIABLE or key.is_outside_record:
                report.inputs.setdefault(key, self._fingerprints.get_fingerprint(key))

    def _load_ledger(self) -> None:
        """Read the ledger's files in the order in which they were written, and delete those that are superseded."""
        runs = {}
        for path in sorted(self._ledger_directory.glob("*.json")):
            with suppress(OSError, ValueError, TypeError):
                runs[path] = WriterRun(**json.loads(path.read_bytes()))
                self._add_run(runs[path])
        for path in (path for path, run in runs.items() if not run.outputs):
            path.unlink(missing_ok=True)
        self._ledger = [run for run in self._ledger if run.outputs]

    def _add_run(self, run: WriterRun) -> None:
        """Add `run` to the ledger, where it supersedes the earlier writers of its files."""
        for path in run.outputs:
            for earlier in self._writers.get(path, ()):
                if earlier.is_local:
                    del earlier.outputs[path]
            self._writers[path] = [run, *(other for other in self._writers.get(path, ()) if not other.is_local)]
        run.is_local = True
        self._ledger.append(run)

    def _read_output_hashes(self) -> dict[str, str]:
        return read_output_hashes(self._fingerprints.root)

    def _find_writers(self, path: str, digest: str) -> list[WriterRun]:
        return [run for run in self._writers.get(path, ()) if run.outputs.get(path) == digest]

    def _hash_file(self, path: str) -> str:
        return self._fingerprints.get_fingerprint(InputKey(InputKind.FILE, path))

    def _is_current(self, run: WriterRun) -> bool:
        return next(self._iter_changes(run), None) is None

    def _iter_changes(self, run: WriterRun) -> Iterator[str]:
        for key, stored in _list_inheritable_inputs(run).items():
            if (current := self._fingerprints.get_fingerprint(key)) != stored:
                yield describe_change(str(key), stored, current)

    def _list_covered_paths(self, key: InputKey) -> list[str]:
        """Return the known outputs that `key` covers."""
        if key.kind is InputKind.TREE:
            matches = {
                match
                for pattern in self._fingerprints.list_paths(key)
                for match in expand_pattern(pattern, self._fingerprints.root)
            }
            return [
                path
                for path in self._writers
                if matches.intersection(self._fingerprints.list_paths(InputKey(InputKind.FILE, path)))
            ]
        if key == _ROOT_KEY:
            return list(self._writers)
        return (
            [key.name]
            if key.kind in (InputKind.FILE, InputKind.EXISTS, InputKind.CODE) and key.name in self._writers
            else []
        )

    def _is_declared(self, path: str, inputs: Iterable[InputKey]) -> bool:
        return any(path in self._list_covered_paths(key) for key in inputs if key.kind is InputKind.TREE)

    def _describe_outdated_file(self, path: str, run: WriterRun) -> str:
        label, change = InputKey(InputKind.FILE, path).label, next(self._iter_changes(run), "")
        advice = "Delete it, name it in inputs= if it is data, or compute it with @cache_result"
        return f"{label} is out of date: {run.check} wrote it, and since then {change}. {advice}"


def summarize_randomness(sources: Iterable[str]) -> str:
    """Return the one of `sources` that gives the weakest basis, or ""."""
    return min(sources, key=_RANDOMNESS_BY_PRIORITY.index, default="")


def _list_inheritable_inputs(run: WriterRun) -> Mapping[InputKey, str]:
    """Return the inputs of `run` that can affect a file: all but its figures and claimbook's statistical code."""
    inputs = {parse_key(key): fingerprint for key, fingerprint in run.inputs.items()}
    return {
        key: fingerprint
        for key, fingerprint in inputs.items()
        if key.kind is not InputKind.STATISTICS and not key.name.startswith(f"{EVIDENCE_DIRECTORY}/")
    }


def _add_randomness(report: Report, source: str, *, is_repeated: bool) -> Report:
    """Return `report` with `source` in every finding. `is_repeated` is whether each replicate sees the same content."""
    findings = tuple(
        finding
        if finding.kind in ("figure", "table")
        else replace(finding, randomness=tuple(sorted({*finding.randomness, source})))
        for finding in report.outcome.findings
    )
    seeds = report.explicit_seeds | ({"file"} if is_repeated or source == "fixed" else set())
    return replace(
        report,
        outcome=replace(report.outcome, findings=findings),
        randomness=report.randomness | {source},
        explicit_seeds=seeds,
    )
