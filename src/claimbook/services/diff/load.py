"""Evaluate the two sides of a diff, without running a check or changing the work tree."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from claimbook.database import revision_queries
from claimbook.database.access import run_query
from claimbook.database.connection import Database
from claimbook.database.revision_queries import Snapshot
from claimbook.database.sync import SyncLevel, list_duplicate_paths, overlay_files
from claimbook.errors import SettingsError
from claimbook.evidence.store import EVIDENCE_DIRECTORY
from claimbook.fingerprints.current import Fingerprints
from claimbook.manuscripts.model import Tie
from claimbook.manuscripts.sources import load_manuscripts
from claimbook.services.diff.revision import Revision
from claimbook.settings import SETTINGS_FILES, read_settings
from claimbook.utils import git


class Side(NamedTuple):
    """The files of a revision, and what they say."""

    revision: Revision
    snapshot: Snapshot


class _Overlay(NamedTuple):
    """The `paths` at which a commit differs from the work tree, and a `directory` with its versions of them."""

    directory: Path
    paths: set[str]


@contextmanager
def load_sides(root: Path, base_commit: str, head_commit: str | None) -> Iterator[tuple[Side, Side]]:
    """Yield both sides, which can read their files until the context ends.

    Args:
        root: The record's root.
        base_commit: The object id of the older commit.
        head_commit: The object id of the newer commit, or None for the work tree.

    Raises:
        SettingsError: The settings of a side are invalid.
    """
    commits = [base_commit, head_commit] if head_commit else [base_commit]
    with tempfile.TemporaryDirectory(prefix="claimbook-diff-") as directory:
        stored_paths = run_query(root, _list_stored_paths, SyncLevel.FILES)
        differences = _list_differences(root, commits)
        overlays: list[_Overlay | None] = []
        paths: set[str] = set()
        for index, (commit, (blobs, changed_paths)) in enumerate(zip(commits, differences, strict=True)):
            # Evidence that git ignores belongs to no commit.
            changed_paths |= {path for path in stored_paths.evidence if path not in blobs} | stored_paths.duplicates
            overlay = _export_overlay(root, commit, blobs, changed_paths, Path(directory, str(index)))
            overlays.append(overlay)
            paths |= overlay.paths
        fingerprints = Fingerprints(root)
        old, new = (_evaluate_side(root, fingerprints, overlay, paths) for overlay in [*overlays, None][:2])
        yield old, new


class _StoredPaths(NamedTuple):
    evidence: list[str]
    duplicates: set[str]


def _list_stored_paths(db: Database) -> _StoredPaths:
    return _StoredPaths(revision_queries.list_file_paths(db, f"{EVIDENCE_DIRECTORY}/"), set(list_duplicate_paths(db)))


def _list_differences(root: Path, commits: list[str]) -> list[tuple[dict[str, str], set[str]]]:
    """Return the files of each commit, and the paths at which it may differ from the work tree."""
    uncommitted_paths = git.list_uncommitted_paths(root)
    head_tree = git.find_commit(root, "HEAD") or git.get_empty_tree(commits[0])
    return [
        (git.list_tree(root, commit), uncommitted_paths | git.list_changed_paths(root, head_tree, commit))
        for commit in commits
    ]


def _export_overlay(root: Path, commit: str, blobs: dict[str, str], paths: set[str], directory: Path) -> _Overlay:
    def export_paths(selected_paths: set[str]) -> None:
        git.export_files(root, {path: blobs[path] for path in selected_paths if path in blobs}, directory)

    directory.mkdir()
    export_paths(paths | set(SETTINGS_FILES))
    try:
        rules = read_settings(directory).get_rules()
    except SettingsError as error:
        raise SettingsError(f"in commit {commit[:12]}: {error}") from None
    if rules != read_settings(root).get_rules():
        export_paths(blobs.keys() - paths)
        paths = paths | blobs.keys()
    return _Overlay(directory, paths)


def _evaluate_side(root: Path, fingerprints: Fingerprints, overlay: _Overlay | None, paths: set[str]) -> Side:
    revision = Revision(fingerprints, *overlay) if overlay else Revision(fingerprints)
    with revision_queries.open_scratch_transaction(root) as db:
        if overlay:
            overlay_files(db, root, *overlay)
        # `revision.directory` adds symlinks to the overlay, which `overlay_files` would have read as changed files.
        has_manuscripts = read_settings(overlay.directory if overlay else root).manuscripts
        ties = _list_manuscript_ties(root, revision.directory) if has_manuscripts else {}
        states = revision_queries.list_recorded_states(db, revision.matches_inputs)
        return Side(revision, revision_queries.take_snapshot(db, paths, states, revision.describe_staleness, ties))


def _list_manuscript_ties(root: Path, directory: Path) -> dict[str, list[Tie]]:
    """Return the ties in each manuscript file of the revision in `directory`, by path."""
    patterns = read_settings(directory).manuscripts
    # A manuscript outside the record belongs to no revision of it, so both sides read the work tree's.
    outer_patterns = [pattern for pattern in patterns if pattern.startswith(("../", "/"))]
    scans = load_manuscripts(directory, [pattern for pattern in patterns if pattern not in outer_patterns]).scans
    return {path: scan.ties for path, scan in (scans | load_manuscripts(root, outer_patterns).scans).items()}
