"""Keep the site and the verdicts up to date while the record is edited."""

import os
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from threading import Event

from claimbook.database import listing
from claimbook.database.access import run_query
from claimbook.database.connection import Database
from claimbook.database.runner_queries import add_error_messages
from claimbook.database.site_queries import checks as check_queries
from claimbook.errors import ClaimbookError, Problem, SettingsError, SiteError
from claimbook.evidence.store import EVIDENCE_DIRECTORY
from claimbook.services.build import ActivityTracker, resolve_output_directory
from claimbook.services.verify import Progress, Verification, verify_record
from claimbook.settings import Settings, read_settings
from claimbook.site.output import MANIFEST, validate_output_directory
from claimbook.site.publisher import publish_preview, publish_site
from claimbook.site.server import Server, run_server
from claimbook.site.watching import watch_changes
from claimbook.utils import files
from claimbook.utils.formatting import format_count

_SOURCE_SUFFIXES = (".py", ".r", ".jl", ".sh")
# A check that is stale again after this many runs in a row changes its own inputs, and waits for the next save.
_MAX_CONSECUTIVE_RUNS = 2
_RETRY_SECONDS = 2
# While checks run, a poll for changes blocks the scheduler, so polls are at least this many seconds apart.
_POLL_INTERVAL = 0.2


class Watcher:
    """A listener for the events of `serve`. This base class ignores them."""

    def on_ready(self, url: str) -> None:
        """The site can be opened at `url`."""

    def on_published(self, files: int, problems: list[Problem]) -> None:
        """The site is up to date. `files` were written or removed, and the record has `problems`."""

    def track_verification(self) -> AbstractContextManager[Progress]:
        """Return the context within which checks run, and their progress listener."""
        return nullcontext(Progress())

    def on_verified(self, verification: Verification) -> None:
        """The checks have finished, with the result `verification`."""

    def on_cancelled(self, check_ids: list[str]) -> None:
        """A save has cancelled the runs of `check_ids`. They start again after the checks that the save affects."""

    def on_failed(self, error: ClaimbookError) -> None:
        """The site could not be updated because of `error`. Serving continues, and the next change is a retry."""


class _VerificationCancelledError(Exception):
    """Raised from the progress listener, which makes the scheduler stop the running checks."""


def serve_site(
    root: Path, out: str | os.PathLike[str] | None, *, port: int, jobs: int | None, watcher: Watcher, stop: Event | None
) -> None:
    """Serve the site of the record at `root` until `stop` is set. `Record.serve` documents the arguments.

    Raises:
        UsageError: The output directory is not suitable for a site, or `port` is in use.
        SiteError: The record cannot be watched.
    """
    try:
        output_directory = resolve_output_directory(root, out)
        validate_output_directory(root, output_directory)
    except SettingsError:
        output_directory = root / Settings().site  # The first update reports the error.
    with run_server(files.get_state_directory(root) / "unbuilt", port) as server:
        if (output_directory / MANIFEST).exists():
            server.directory = output_directory
        _Session(root, out, output_directory, server, watcher, jobs, stop).run_loop()


class _Session:
    """The event loop. It has one thread, and polls for changes from the progress listener while checks run."""

    def __init__(
        self,
        root: Path,
        out: str | os.PathLike[str] | None,
        output_directory: Path,
        server: Server,
        watcher: Watcher,
        jobs: int | None,
        stop: Event | None,
    ) -> None:
        self._root, self._out, self._server, self._watcher, self._jobs = root, out, server, watcher, jobs
        self._output_directory = output_directory.resolve()
        self._batches = watch_changes(root, lambda: self._output_directory, stop)
        self._is_stopped = False
        self._last_update_time = self._last_poll_time = 0.0
        self._check_paths: dict[str, str] = {}
        self._stale_ids: set[str] = set()
        self._urgent_ids: set[str] = set()
        """The checks that the latest saves made stale. They run before all others."""
        self._needs_full_verification = True
        self._run_counts: Counter[str] = Counter()
        self._source_hashes: dict[str, str] = {}

    def run_loop(self) -> None:
        if next(self._batches, None) is None:
            return
        self._update_site()
        self._urgent_ids.clear()
        self._watcher.on_ready(self._server.url)
        while not self._is_stopped:
            runnable_ids = {key for key in self._stale_ids if self._run_counts[key] < _MAX_CONSECUTIVE_RUNS}
            if urgent_ids := self._urgent_ids & runnable_ids:
                self._verify_checks(sorted(urgent_ids))
            elif self._needs_full_verification:
                self._verify_checks([])
            elif runnable_ids:
                self._verify_checks(sorted(runnable_ids))
            elif any(not path.startswith(EVIDENCE_DIRECTORY) for path in self._poll_changes()):
                self._run_counts.clear()

    def _poll_changes(self) -> set[str]:
        """Wait up to 0.1 s for changed paths, update the site if necessary, and return them."""
        changed_paths = next(self._batches, None)
        self._is_stopped |= changed_paths is None
        # The watch does not cover the preview, or an output directory outside the record.
        is_retry_due = time.monotonic() - self._last_update_time > _RETRY_SECONDS
        manifests = self._output_directory / MANIFEST, self._server.directory / MANIFEST
        if changed_paths or (is_retry_due and not all(map(Path.exists, manifests))):
            self._update_site()
        self._last_poll_time = time.monotonic()
        return changed_paths or set()

    def _update_site(self) -> None:
        """Publish the record as it is now. An edit shows at once, with any verdict that it has made stale."""
        with self._report_errors():
            states, self._check_paths, problems = run_query(self._root, partial(_read_record_state, self._root))
            stale_ids = {check_id for check_id, state in states.items() if state == "stale"}
            self._urgent_ids |= stale_ids - self._stale_ids
            self._stale_ids = stale_ids
            for check_id in self._run_counts.keys() - stale_ids:
                del self._run_counts[check_id]
            self._output_directory = resolve_output_directory(self._root, self._out).resolve()
            settings = read_settings(self._root)
            site = shown = publish_site(self._root, self._output_directory, settings)
            if site.unpublished_count or "error" in states.values():
                shown = publish_preview(self._root, self._output_directory, settings)
            directory, self._server.directory = self._server.directory, shown.index.parent
            if shown.written or shown.removed or directory != shown.index.parent:
                self._server.reload_pages()
            self._server.update_status(error="")
            self._watcher.on_published(shown.written + shown.removed, problems)
        self._last_update_time = time.monotonic()

    def _verify_checks(self, check_ids: list[str]) -> None:
        """Run `check_ids`, or if it is empty every check that needs it, until they finish or a save cancels them."""
        self._urgent_ids.clear()
        tracker = ActivityTracker(Progress(), lambda: self._handle_progress(tracker))
        try:
            with self._report_errors():
                with self._watcher.track_verification() as tracker.listener:
                    verification = verify_record(
                        *(self._root, check_ids),
                        rerun=False,
                        seed=None,
                        jobs=self._jobs,
                        scheduler=None,
                        progress=tracker,
                        shortest_first=True,
                    )
                self._watcher.on_verified(verification)
        except _VerificationCancelledError:
            if running_ids := tracker.list_running():
                self._watcher.on_cancelled(running_ids)
            return
        finally:
            self._server.update_status(message="")
        self._needs_full_verification &= bool(check_ids)
        self._run_counts.update(check_ids or self._stale_ids)
        self._update_site()

    def _handle_progress(self, tracker: ActivityTracker) -> None:
        """Show the state of `tracker` on the open pages, and cancel the verification if a save has outdated it."""
        self._server.update_status(message=_describe_activity(tracker))
        if time.monotonic() - self._last_poll_time < _POLL_INTERVAL:
            return
        changed_paths = self._poll_changes()
        if self._is_stopped or (changed_paths and tracker.activity and self._should_restart(tracker, changed_paths)):
            raise _VerificationCancelledError

    def _should_restart(self, tracker: ActivityTracker, changed_paths: set[str]) -> bool:
        """Return whether `changed_paths` may be code of a running check, or hold up a check that they made stale."""
        running_ids, check_files = tracker.list_running(), set(self._check_paths.values())
        sources = {
            path
            for path in changed_paths
            if (path in check_files or path.lower().endswith(_SOURCE_SUFFIXES)) and self._update_source_hash(path)
        }
        if not sources:
            return False
        edited_ids = {key for key, path in self._check_paths.items() if path in sources}
        outdated_ids = set(running_ids) if sources - check_files else edited_ids.intersection(running_ids)
        self._urgent_ids |= outdated_ids | edited_ids
        for check_id in self._urgent_ids:
            del self._run_counts[check_id]
        is_deleted = not self._check_paths.keys() >= set(running_ids)
        return bool(is_deleted or outdated_ids or self._urgent_ids & self._stale_ids)

    def _update_source_hash(self, path: str) -> bool:
        """Return whether the content of `path` is new. A check that regenerates a file must not cancel itself."""
        content_hash = ""
        with suppress(OSError):
            content_hash = files.hash_bytes((self._root / path).read_bytes())
        previous_hash, self._source_hashes[path] = self._source_hashes.get(path), content_hash
        return content_hash != previous_hash

    @contextmanager
    def _report_errors(self) -> Iterator[None]:
        try:
            yield
        except (ClaimbookError, OSError) as cause:
            error = cause if isinstance(cause, ClaimbookError) else SiteError(f"cannot update the site: {cause}.")
            if str(error) != self._server.status.error:
                self._server.update_status(error=str(error))
                self._watcher.on_failed(error)


def _read_record_state(root: Path, db: Database) -> tuple[dict[str, str], dict[str, str], list[Problem]]:
    problems = add_error_messages(db, root, listing.list_problems(db))
    return check_queries.get_check_states(db), check_queries.get_check_paths(db), problems


def _describe_activity(tracker: ActivityTracker) -> str:
    if tracker.is_blocked:
        return "Waiting for another claimbook verify to finish. Edits are shown meanwhile."
    running_ids = tracker.list_running()
    queued_count = len(tracker.activity) - len(running_ids)
    queue = f" {format_count(queued_count, 'more check')} queued." if queued_count else ""
    return f"Running {', '.join(running_ids)}.{queue}" if running_ids else ""
