"""The unit of work, its result, and the protocol of whatever runs it."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from claimbook.evidence.definition import CheckDefinition
from claimbook.evidence.error_details import ErrorDetails
from claimbook.evidence.model import Outcome
from claimbook.fingerprints.keys import PATH_KINDS, UNSTABLE, InputKey, InputKind, make_member_key

EXCEPTION_IN_CALL = "the cached function raised an exception"
"""The error of a task whose `call` raised an exception, which is then its result."""


class CachedCall(NamedTuple):
    """A call of a `@cache_result` function. Both paths are of pickle files."""

    key: str
    arguments_path: str
    result_path: str


@dataclass(frozen=True)
class Task:
    """One regime of one check under one seed."""

    check: CheckDefinition
    regime: str = ""
    seed: int = 0
    isolated: bool = False
    """Whether writes go to a private copy that is discarded. Substitutions and a seed offset imply it."""
    substitutions: Mapping[str, bytes | None] = field(default_factory=dict)
    """The content that the task sees in place of each path, absolute or relative to the root. None hides it."""
    expects_no_changes: bool = False
    """Whether an isolated task is unlikely to change a file. Without the tracer, it is then first tried in place."""
    seed_offset: int = 0
    """If not 0, every seed that the code fixes is replaced by another that depends on this number."""
    timeout: float | None = None
    """Overrides the check's timeout."""
    preloads: tuple[str, ...] | None = None
    """The libraries to import before forking, such as an earlier `Report.preloads`. By default, the backend's."""
    render_figures: bool = True
    use_debugger: bool = False
    """Whether an exception opens pdb. It needs an executor in the foreground."""
    cache_epoch: str = ""
    """If not "", a `@cache_result` value is reused only if it was computed in the same epoch."""
    call: CachedCall | None = None
    """If set, the task computes this call instead of running the check."""

    @property
    def is_isolated(self) -> bool:
        return self.isolated or bool(self.substitutions) or bool(self.seed_offset)


@dataclass(frozen=True)
class Report:
    """The result of a task. A path in it is relative to the root, or absolute if it is outside."""

    outcome: Outcome
    """Its error is safe to publish, and the data of a figure is the SVG text."""
    inputs: dict[InputKey, str] = field(default_factory=dict)
    details: ErrorDetails = field(default_factory=ErrorDetails)
    outputs: dict[str, str] = field(default_factory=dict)
    """The content hash of each file that the task wrote and left in place."""
    created_paths: tuple[str, ...] = ()
    """The files and directories that the task created or replaced, and left in place."""
    inferred_outputs: dict[str, str] = field(default_factory=dict)
    """Without the tracer: the existing files that changed during the task, perhaps through someone else's edit."""
    volatile: str = ""
    """The reason why the run cannot be reused, if there is one."""
    randomness: frozenset[str] = frozenset()
    """All the sources of randomness that were consumed, named as in `Finding.randomness`."""
    explicit_seeds: frozenset[str] = frozenset()
    """Hashes of the seeds that the code passed to generators."""
    preloads: tuple[str, ...] = ()
    """The libraries that the task imported and that a repetition can import before forking."""
    regimes: tuple[str, ...] = ()
    """Regimes that the backend discovered instead of running anything. Each becomes a task."""

    def map_paths(self, convert: Callable[[str], str]) -> "Report":
        """Return a copy in which `convert` has been applied to every path."""
        return replace(
            self,
            inputs={map_key_path(key, convert): fingerprint for key, fingerprint in self.inputs.items()},
            outputs={convert(path): digest for path, digest in self.outputs.items()},
            created_paths=tuple(map(convert, self.created_paths)),
            inferred_outputs={convert(path): digest for path, digest in self.inferred_outputs.items()},
        )


class Executor(Protocol):
    """Runs tasks on this machine or on a cluster. It saves no evidence."""

    def run_task(self, task: Task, is_cancelled: Callable[[], bool]) -> Report:
        """Run `task` until it ends or `is_cancelled()`. Several threads may call this at once."""

    def count_slots(self) -> int:
        """Return the number of tasks to run at once."""


def map_key_path(key: InputKey, convert: Callable[[str], str]) -> InputKey:
    """Return `key` with `convert` applied to the path that it names, if it names one."""
    if key.kind in PATH_KINDS:
        return InputKey(key.kind, convert(key.name))
    if (source := key.source) and source.kind is InputKind.CODE:
        return make_member_key(key.kind, InputKey(source.kind, convert(source.name)), key.member)
    return key


def merge_inputs(inputs: dict[InputKey, str], additions: Mapping[InputKey, str]) -> None:
    """Add `additions` to `inputs`. An input that was seen with two fingerprints becomes UNSTABLE."""
    for key, fingerprint in additions.items():
        if inputs.setdefault(key, fingerprint) != fingerprint:
            inputs[key] = UNSTABLE


def replace_prefix(path: str, old_directory: str, new_directory: str) -> str:
    """Return `path` moved from under `old_directory` to under `new_directory`, or unchanged if it is elsewhere."""
    if not f"{path}/".startswith(f"{old_directory}/"):
        return path
    return os.path.normpath(new_directory + path.removeprefix(old_directory))
