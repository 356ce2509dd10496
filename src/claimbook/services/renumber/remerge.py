"""Replace the merge in progress with the merge of a rewritten incoming commit, keeping the user's edits."""

import re
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from claimbook.errors import ConcurrentEditError, ExternalProgramError
from claimbook.utils import files, git

_MIN_GIT_VERSION = (2, 38)
_CONFLICT_LABEL = re.compile(rb"(?m)^([<>|]{7}) [^\r\n]*")
_FILE_MODE = "100644"
# The rewritten commit is only an input of `git merge-tree`, and never enters the history.
_IDENTITY = {f"GIT_{role}_{key}": "claimbook" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}


class _MergeResult(NamedTuple):
    """A merged tree, with conflict markers, and the `MODE OBJECT STAGE` index entries of each conflicted path."""

    tree: str
    conflicts: dict[str, list[str]]


def require_merge_tree(root: Path) -> None:
    """Raise ExternalProgramError unless the git that runs in `root` can merge without a work tree."""
    version = tuple(map(int, re.findall(rb"\d+", git.run_git(root, "version"))[:2]))
    if version < _MIN_GIT_VERSION:
        raise ExternalProgramError(f"`renumber` needs git 2.38 or later, got {'.'.join(map(str, version))}.")


def read_files(root: Path, blobs: Mapping[str, str], paths: Collection[str]) -> dict[str, bytes]:
    """Return the checked-out content of those of `paths` that are regular files in `blobs`, a `list_tree` result."""
    selected = {path: blobs[path] for path in paths if blobs.get(path, "").startswith("100")}
    with tempfile.TemporaryDirectory() as directory:
        git.export_files(root, selected, Path(directory, "files"))
        return {path: Path(directory, "files", path).read_bytes() for path in selected}


def list_unmerged_paths(root: Path) -> set[str]:
    """Return the paths under `root` that have a conflict in the index."""
    return {line.split("\t", 1)[1] for line in git.split_paths(git.run_git(root, "ls-files", "-z", "--unmerged"))}


def redo_merge(root: Path, incoming_commit: str, new_contents: Mapping[str, bytes | None]) -> None:
    """Update the work tree and the index as if the incoming commit had other content. Repeating this is harmless.

    Args:
        root: The record's root.
        incoming_commit: The object id of MERGE_HEAD.
        new_contents: The content that replaces the incoming version of each root-relative path. None removes it.

    Raises:
        ConcurrentEditError: Lines that must change were edited after the merge began.
    """
    old_merge = _merge_commit(root, incoming_commit)
    new_commit = _commit_contents(root, incoming_commit, new_contents)
    new_merge = _merge_commit(root, new_commit)
    paths = git.list_changed_paths(root, old_merge.tree, new_merge.tree)
    old_files, new_files = (
        read_files(root, git.list_tree(root, merge.tree), paths) for merge in (old_merge, new_merge)
    )
    paths = {path for path in paths if _strip_labels(old_files.get(path)) != _strip_labels(new_files.get(path))}
    new_files = {path: data.replace(new_commit.encode(), b"MERGE_HEAD") for path, data in new_files.items()}
    present_files = {path: (root / path).read_bytes() for path in paths if (root / path).exists()}
    results = {
        path: _keep_edits(path, old_files.get(path), present_files.get(path), new_files.get(path))
        for path in sorted(paths)
    }
    _write_results(root, results, present_files)
    conflicts = {
        path: entries
        for path, entries in new_merge.conflicts.items()
        if path in paths and (results[path] == new_files.get(path) or _CONFLICT_LABEL.search(results[path] or b""))
    }
    resolved_paths = (paths | (old_merge.conflicts.keys() - new_merge.conflicts.keys())) - conflicts.keys()
    _update_index(root, resolved_paths, conflicts, len(incoming_commit))


def _commit_contents(root: Path, parent_commit: str, contents: Mapping[str, bytes | None]) -> str:
    """Return a child of `parent_commit` in which the files have `contents`."""
    prefix, blobs = git.get_prefix(root), git.list_tree(root, parent_commit)
    with tempfile.TemporaryDirectory() as directory:
        work_tree = Path(directory, "files")
        (work_tree / prefix).mkdir(parents=True)
        for path, data in contents.items():
            if data is not None:
                files.write_file(work_tree / prefix / path, data, durable=False)
                (work_tree / prefix / path).chmod(int(blobs.get(path, _FILE_MODE)[3:6], 8))
        git_directory = git.run_git(root, "rev-parse", "--absolute-git-dir").decode().removesuffix("\n")
        variables = {"GIT_DIR": git_directory, "GIT_WORK_TREE": str(work_tree), "GIT_INDEX_FILE": f"{directory}/index"}
        git.run_git(work_tree, "read-tree", parent_commit, variables=variables)
        stdin = git.join_paths(prefix + path for path in contents)
        git.run_git(work_tree, "update-index", "--add", "--remove", "-z", "--stdin", stdin=stdin, variables=variables)
        tree = git.run_git(work_tree, "write-tree", variables=variables).decode().strip()
    arguments = "commit-tree", "--no-gpg-sign", "-p", parent_commit, "-m", "Renumber", tree
    return git.run_git(root, *arguments, variables=_IDENTITY).decode().strip()


def _merge_commit(root: Path, commit: str) -> _MergeResult:
    arguments = "merge-tree", "--write-tree", "--allow-unrelated-histories", "--no-messages", "-z", "HEAD", commit
    tree, *lines = git.split_paths(git.run_git(root, *arguments, exit_codes=(0, 1)))
    conflicts: dict[str, list[str]] = {}
    for entry, path in (line.split("\t", 1) for line in lines if line):
        conflicts.setdefault(path, []).append(entry)
    return _MergeResult(tree, conflicts)


def _strip_labels(data: bytes | None) -> bytes | None:
    """Remove the branch names from conflict markers, where they differ between two runs of one merge."""
    return data and _CONFLICT_LABEL.sub(rb"\1", data)


def _keep_edits(path: str, old: bytes | None, present: bytes | None, new: bytes | None) -> bytes | None:
    """Return `new`, plus the user's edits from `old` to `present`. None is a missing file."""
    if _strip_labels(present) in (_strip_labels(old), _strip_labels(new)):
        return new
    if old is not None and present is not None and new is not None:
        with tempfile.TemporaryDirectory() as directory:
            for name, data in ("present", present), ("old", old), ("new", new):
                Path(directory, name).write_bytes(_strip_labels(data) or b"")
            # Both sides of a conflict are taken in turn, and the results are equal only if there was none.
            results = {
                git.run_git(Path(directory), "merge-file", "--stdout", side, "present", "old", "new")
                for side in ("--ours", "--theirs")
            }
        if len(results) == 1:
            return re.sub(rb"(?m)^([<>|]{7})(?=\r?$)", rb"\1 merge", results.pop())
    raise ConcurrentEditError(
        f"{path} was edited after the merge began, where `renumber` must change it. Nothing was changed. "
        "Copy your edits, run `git merge --abort`, merge again, and run `claimbook renumber` first."
    )


def _write_results(root: Path, results: Mapping[str, bytes | None], present_files: Mapping[str, bytes]) -> None:
    contents = {path: data for path, data in results.items() if data is not None and data != present_files.get(path)}
    files.write_files(
        [(root / path, data) for path, data in contents.items() if path not in present_files], replace=False
    )
    files.write_files(
        [(root / path, data) for path, data in contents.items() if path in present_files],
        expected={root / path: data for path, data in present_files.items()},
    )
    for path, data in present_files.items():
        if results[path] is None:
            if (root / path).read_bytes() != data:
                raise ConcurrentEditError(f"another program is writing {path}, so it was not removed.")
            (root / path).unlink()


def _update_index(root: Path, resolved_paths: set[str], conflicts: Mapping[str, list[str]], id_length: int) -> None:
    prefix = git.get_prefix(root)
    lines = [
        f"{entry}\t{prefix}{path}"
        for path, entries in conflicts.items()
        for entry in (f"0 {'0' * id_length}", *entries)
    ]
    git.run_git(root, "update-index", "-z", "--index-info", stdin=git.join_paths(lines))
    git.run_git(
        root, "update-index", "--add", "--remove", "-z", "--stdin", stdin=git.join_paths(sorted(resolved_paths))
    )
