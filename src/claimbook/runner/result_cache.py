"""The stored results of `@cache_result` functions. An entry is valid while the inputs of its computation are."""

import fcntl
import os
import pickle
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.keys import PATH_KINDS, InputKind
from claimbook.runner import caches
from claimbook.runner.task import EXCEPTION_IN_CALL, CachedCall, Report, Task

_ANY_SEED = "any"


class EntryHeader(NamedTuple):
    """The first pickle in an entry's file. The result is the second."""

    report: Report
    epoch: str
    result_offset: int = 0


def provide_result(
    fingerprints: Fingerprints, task: Task, key: str, arguments_path: str, run_task: Callable[[Task], Report]
) -> tuple[str, int, str]:
    """Find or compute the result of one call, under a lock.

    Args:
        task: The task that makes the call.
        key: The hash of the function's name and arguments.
        arguments_path: A file with the pickled call, in the caller's scratch directory.
        run_task: Runs the computation.

    Returns:
        The path of the entry, the offset of the result in it, and the cause if the computation crashed.
    """
    directory = caches.get_cache_directory(fingerprints.root, "results") / key
    directory.mkdir(parents=True, exist_ok=True)
    seed_name = f"{task.seed}-{task.seed_offset}"
    any_seed_name = f"{_ANY_SEED}-{task.seed_offset}"
    # Once a function is known to be random, replicates compute their results in parallel.
    is_random = any(not path.name.startswith(_ANY_SEED) for path in directory.glob("*.entry"))
    with open(directory / f"{seed_name if is_random else any_seed_name}.lock", "wb") as lock, ExitStack() as stack:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name in (any_seed_name, seed_name):
            if header := _read_valid_entry(path := directory / f"{name}.entry", fingerprints, task):
                return str(path), header.result_offset, ""
        # The state directory is the one place that an isolated task can write for real, and that is no input.
        call = CachedCall(key, f"{directory}/{os.getpid()}.arguments", f"{directory}/{os.getpid()}.result")
        for temporary_path in call[1:]:
            stack.callback(Path(temporary_path).unlink, missing_ok=True)
        shutil.move(arguments_path, call.arguments_path)
        report = run_task(replace(task, call=call, use_debugger=False))
        path = Path(f"{arguments_path}.entry")
        if not (
            report.outcome.error
            or _uses_substitutions(report, fingerprints, task)
            or (task.is_isolated and report.outputs)
        ):
            path = directory / f"{seed_name if report.randomness - {'fixed'} else any_seed_name}.entry"
        # A download is kept until a rerun, and the files that it wrote count as data.
        stored = replace(report, volatile="", outputs={} if task.is_isolated else report.outputs)
        offset = _write_entry(
            path, EntryHeader(stored, task.cache_epoch), call.result_path, is_download=bool(report.volatile)
        )
        return str(path), offset, "" if report.outcome.error == EXCEPTION_IN_CALL else report.outcome.error


def read_entry(path: Path) -> EntryHeader:
    """Return the header of the entry at `path`."""
    with open(path, "rb") as stream:
        header: EntryHeader = pickle.load(stream)
        return header._replace(result_offset=stream.tell())


def _read_valid_entry(path: Path, fingerprints: Fingerprints, task: Task) -> EntryHeader | None:
    try:
        header = read_entry(path)
    except Exception:
        # A missing, truncated or outdated file is computed again.
        return None
    fingerprints.forget_files()
    report, hasher = header.report, fingerprints.hasher
    is_valid = (
        task.cache_epoch in ("", header.epoch)
        and not _uses_substitutions(report, fingerprints, task)
        and all(fingerprints.get_fingerprint(key) == fingerprint for key, fingerprint in report.inputs.items())
        and all(
            hasher.hash_file(os.path.join(fingerprints.root, path)) == digest for path, digest in report.outputs.items()
        )
        and all(os.path.lexists(os.path.join(fingerprints.root, path)) for path in report.created_paths)
    )
    return header if is_valid else None


def _uses_substitutions(report: Report, fingerprints: Fingerprints, task: Task) -> bool:
    """Whether the computation read a path that `task` sees with other content than is on disk."""
    substituted = [os.path.join(fingerprints.root, path) for path in task.substitutions]
    for key in report.inputs if substituted else ():
        if key.kind is InputKind.ROOT:
            return True
        for path in fingerprints.list_paths(key) if key.kind in PATH_KINDS or key.kind is InputKind.MODULE else ():
            is_listing = key.kind in (InputKind.DIRECTORY, InputKind.TREE)
            if any(other == path or (is_listing and other.startswith(f"{path}/")) for other in substituted):
                return True
    return False


def _write_entry(path: Path, header: EntryHeader, result_path: str, *, is_download: bool) -> int:
    temporary_path = path.with_suffix(f".{os.getpid()}.tmp")
    with open(temporary_path, "wb") as stream:
        pickle.dump(header._replace(report=replace(header.report, outputs={})) if is_download else header, stream)
        offset = stream.tell()
        with suppress(FileNotFoundError), open(result_path, "rb") as result:
            shutil.copyfileobj(result, stream)
    temporary_path.replace(path)
    return offset
