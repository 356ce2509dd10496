"""Read a git repository through the `git` program. Paths are relative to `root`, which may be a subdirectory."""

import os
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from claimbook.errors import ExternalProgramError, NotFoundError, UsageError


class Branch(NamedTuple):
    """A local or remote-tracking branch. `tree` is the object id of its root tree."""

    tree: str
    is_current: bool


def run_git(
    root: Path,
    *arguments: str,
    stdin: bytes = b"",
    variables: Mapping[str, str] | None = None,
    exit_codes: Container[int] = (0,),
) -> bytes:
    """Run git and return its standard output.

    Args:
        root: The working directory.
        arguments: The subcommand and its arguments.
        stdin: The standard input.
        variables: Additional environment variables.
        exit_codes: The exit codes that are not errors.

    Raises:
        ExternalProgramError: git is not installed, or exits with another code.
    """
    import subprocess

    environment = os.environ | {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1"} | dict(variables or {})
    try:
        process = subprocess.run(
            ["git", *arguments], cwd=root, env=environment, input=stdin, capture_output=True, check=False
        )
    except FileNotFoundError:
        raise ExternalProgramError("this command needs git, which is not on PATH. Install git.") from None
    if process.returncode not in exit_codes:
        stderr_text = " ".join(process.stderr.decode(errors="replace").split())
        raise ExternalProgramError(f"`git {arguments[0]}` exited with code {process.returncode}: {stderr_text}")
    return process.stdout


def split_paths(output: bytes) -> list[str]:
    """Split the NUL-terminated `output` of a git command that was given `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def join_paths(paths: Iterable[str]) -> bytes:
    """Join `paths` as the NUL-terminated input of a git command that is given `-z`."""
    return os.fsencode("".join(f"{path}\0" for path in paths))


def is_in_repository(root: Path) -> bool:
    """Return whether `root` or one of its parents has a `.git`. This starts no process."""
    return any(os.path.lexists(directory / ".git") for directory in (root, *root.parents))


def require_repository(root: Path, purpose: str) -> None:
    """Raise UsageError unless `root` is in a git repository. The message starts with `purpose`."""
    if not is_in_repository(root):
        raise UsageError(f"{purpose}, but {root} is not in a git repository.")


def find_commit(root: Path, revision: str) -> str | None:
    """Return the object id of the commit that `revision` names, or None if there is none."""
    if "\n" in revision:
        return None
    output = run_git(root, "cat-file", "--batch-check=%(objectname)", stdin=os.fsencode(f"{revision}^{{commit}}\n"))
    return None if b" " in output else output.decode().strip()


def resolve_commit(root: Path, revision: str) -> str:
    """Return the object id of the commit that `revision` names.

    Raises:
        NotFoundError: `revision` names no commit.
    """
    if commit := find_commit(root, revision):
        return commit
    if revision == "HEAD":
        raise NotFoundError("this branch has no commit yet. Commit the record first.")
    raise NotFoundError(f"{revision!r} is not a commit in this repository. In a shallow clone, fetch it first.")


def list_branches(root: Path) -> list[Branch]:
    """Return all local and remote-tracking branches. The list is empty if git cannot read a repository at `root`."""
    if is_in_repository(root):
        with suppress(ExternalProgramError):
            lines = run_git(root, "for-each-ref", "--format=%(tree) %(HEAD)", "refs/heads", "refs/remotes")
            return [Branch(line.split()[0], line.endswith("*")) for line in lines.decode().splitlines() if line.strip()]
    return []


def search_trees(root: Path, trees: Iterable[str], pattern: str) -> bytes:
    """Return the paths that match a pathspec in any tree, each terminated by NUL and mixed with git's header lines.

    Each tree is compared with its predecessor, so a subtree that many trees share is read once.

    Args:
        root: The directory to which `pattern` is relative.
        trees: Object ids of root trees.
        pattern: A pathspec, in which `*` also matches a slash.
    """
    if not (unique_trees := list(dict.fromkeys(trees))):
        return b""
    pairs = "".join(f"{old} {new}\n" for old, new in pairwise([get_empty_tree(unique_trees[0]), *unique_trees]))
    arguments = "diff-tree", "--stdin", "-r", "-z", "--name-only", "--diff-filter=A", "--", pattern
    return run_git(root, *arguments, stdin=pairs.encode(), variables={"GIT_LITERAL_PATHSPECS": "0"})


def get_empty_tree(object_id: str) -> str:
    """Return the id of the empty tree under the hash function that produced `object_id`."""
    import hashlib

    return hashlib.new("sha1" if len(object_id) == 40 else "sha256", b"tree 0\0").hexdigest()


def list_tree(root: Path, commit: str) -> dict[str, str]:
    """Return the mode and object id, separated by a space, of each file under `root` in `commit`, by path."""
    lines = split_paths(run_git(root, "ls-tree", "-r", "-z", commit))
    parts = (line.split("\t", 1) for line in lines)
    return {path: header.replace(" blob ", " ") for header, path in parts if " blob " in header}


def list_changed_paths(root: Path, old_commit: str, new_commit: str) -> set[str]:
    """Return the paths under `root` that differ between `old_commit` and `new_commit`."""
    if old_commit == new_commit:
        return set()
    return set(split_paths(run_git(root, "diff-tree", "-r", "-z", "--name-only", "--relative", old_commit, new_commit)))


def list_uncommitted_paths(root: Path) -> set[str]:
    """Return the paths under `root` that differ from HEAD or are untracked, without updating the index."""
    prefix = get_prefix(root)
    output = run_git(root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--", ".")
    return {line[3:].removeprefix(prefix) for line in split_paths(output)}


def export_files(root: Path, blobs: Mapping[str, str], output_directory: Path) -> None:
    """Write files as a checkout would, with the repository's line-ending conversion and filters.

    Args:
        root: The directory to which the paths are relative.
        blobs: The mode and object id of each file by path, as `list_tree` returns them.
        output_directory: The directory that stands for `root`. The work tree and the index are not modified.
    """
    import tempfile

    if not blobs:
        return
    prefix = get_prefix(root)
    with tempfile.TemporaryDirectory(dir=output_directory.parent) as directory:
        variables = {"GIT_INDEX_FILE": f"{directory}/index"}
        index_lines = join_paths(f"{blob}\t{prefix}{path}" for path, blob in blobs.items())
        run_git(root, "update-index", "-z", "--index-info", stdin=index_lines, variables=variables)
        run_git(root, "checkout-index", "--all", f"--prefix={directory}/files/", variables=variables)
        for path in blobs:
            (output_directory / path).parent.mkdir(parents=True, exist_ok=True)
            os.replace(f"{directory}/files/{prefix}{path}", output_directory / path)


def get_prefix(root: Path) -> str:
    """Return the path of `root` from the top of its repository, with a trailing slash unless it is empty."""
    if os.path.lexists(root / ".git"):
        return ""
    return os.fsdecode(run_git(root, "rev-parse", "--show-prefix")).removesuffix("\n")


def find_merge_base(root: Path, first_commit: str, second_commit: str) -> str:
    """Return the object id of the best common ancestor of `first_commit` and `second_commit`.

    Raises:
        NotFoundError: They have no common ancestor.
    """
    if commit := run_git(root, "merge-base", first_commit, second_commit, exit_codes=(0, 1)).decode().strip():
        return commit
    raise NotFoundError("the two revisions have no common ancestor. In a shallow clone, run `git fetch --unshallow`.")


def is_any_ignored(root: Path, paths: Iterable[str]) -> bool:
    """Return whether git ignores any of `paths`, which need not exist. A tracked file is never ignored."""
    if not is_in_repository(root):
        return False
    # git exits with 128 for a path beyond a symlink or inside a submodule, which it cannot hold either.
    arguments = "check-ignore", "-z", "--stdin", "--verbose", "--non-matching"
    variables = {"GIT_LITERAL_PATHSPECS": "0"}
    fields = split_paths(
        run_git(root, *arguments, stdin=join_paths(paths), variables=variables, exit_codes=(0, 1, 128))
    )
    return not fields or any(pattern and not pattern.startswith("!") for pattern in fields[2::4])


def is_on_topic_branch(root: Path) -> bool:
    """Return whether other branches exist and HEAD is not the default: that of `origin`, or else main or master."""
    if all(branch.is_current for branch in list_branches(root)):
        return False
    current, default = (
        run_git(root, "symbolic-ref", "--quiet", "--short", name, exit_codes=(0, 1)).decode(errors="replace").strip()
        for name in ("HEAD", "refs/remotes/origin/HEAD")
    )
    return current not in ([default.removeprefix("origin/")] if default else ["main", "master"])
