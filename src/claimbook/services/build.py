"""Verify the record and write its site."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from claimbook.database.access import run_query
from claimbook.errors import ClaimbookError, UsageError
from claimbook.evidence.definition import CheckDefinition
from claimbook.evidence.model import Evidence
from claimbook.services.verify import Progress, Verification, get_current_results, verify_record
from claimbook.settings import read_settings
from claimbook.site.output import validate_output_directory
from claimbook.site.publisher import PublishResult, publish_site

# Updates during a verification are at least this many seconds apart, and take at most this share of its time.
_MIN_UPDATE_INTERVAL, _MAX_UPDATE_SHARE = 1.0, 0.1


@dataclass(frozen=True)
class Build:
    """`index` is the path of the site's front page. `written` and `removed` count files."""

    verification: Verification
    index: Path
    written: int
    removed: int
    unpublished_count: int = 0
    """The number of entries that are left out, such as drafts."""


class ActivityTracker(Progress):
    """Tracks which checks are queued or running. It forwards each event to `listener`, then calls `on_event`."""

    def __init__(self, listener: Progress, on_event: Callable[[], None]) -> None:
        self.listener, self._notify_event = listener, on_event
        self.activity: dict[str, str] = {}
        """`queued` or `running`, for each check that has not finished."""
        self.is_blocked = False
        """Whether another process holds the verification lock."""

    def list_running(self) -> list[str]:
        """Return the ids of the checks that have started and not finished."""
        return [check_id for check_id, state in self.activity.items() if state == "running"]

    def on_blocked(self) -> None:
        self.listener.on_blocked()
        self.is_blocked = True
        self._notify_event()

    def on_planned(self, reasons: dict[str, str]) -> None:
        self.listener.on_planned(reasons)
        self.activity, self.is_blocked = dict.fromkeys(reasons, "queued"), False
        self._notify_event()

    def on_estimated(self, durations: dict[str, float]) -> None:
        self.listener.on_estimated(durations)

    def on_added(self, check: CheckDefinition, reason: str) -> None:
        self.listener.on_added(check, reason)
        self.activity[check.id] = "queued"
        self._notify_event()

    def on_started(self, check: CheckDefinition, regime: str) -> None:
        self.listener.on_started(check, regime)
        self.activity[check.id] = "running"
        self._notify_event()

    def on_finished(self, run: Evidence) -> None:
        self.listener.on_finished(run)
        self.activity.pop(run.check, None)
        self._notify_event()

    def on_waiting(self) -> None:
        self.listener.on_waiting()
        self._notify_event()


class _SiteUpdater:
    """Writes the site before the first check runs, and again as checks start and finish."""

    def __init__(self, root: Path, output_directory: Path, progress: Progress) -> None:
        self._root, self._output_directory = root, output_directory
        self.tracker = ActivityTracker(progress, self._handle_event)
        self.results: list[PublishResult] = []
        self._published_activity: dict[str, str] = {}
        self._next_update_time = 0.0

    def publish_site(self, activity: dict[str, str]) -> None:
        self.results.append(publish_site(self._root, self._output_directory, read_settings(self._root), activity))

    def sync_and_publish(self, activity: dict[str, str]) -> None:
        run_query(self._root, lambda db: None)
        self.publish_site(activity)

    def _handle_event(self) -> None:
        activity, start_time = dict(self.tracker.activity), time.monotonic()
        if not self.results:
            self.sync_and_publish(activity)
            self.tracker.listener.on_published(self.results[0].index)
            self._next_update_time = time.monotonic() + _MIN_UPDATE_INTERVAL
        elif activity and activity != self._published_activity and start_time >= self._next_update_time:
            # An error, as from a template that is being edited, must not stop the checks. The last update reports it.
            with suppress(ClaimbookError):
                self.sync_and_publish(activity)
            duration = time.monotonic() - start_time
            self._next_update_time = start_time + max(_MIN_UPDATE_INTERVAL, duration / _MAX_UPDATE_SHARE)
        else:
            return
        self._published_activity = activity


def resolve_output_directory(root: Path, out: str | os.PathLike[str] | None) -> Path:
    """Return `out` as an absolute path or, if it is None, the directory that the settings of the record name.

    Raises:
        SettingsError: `out` is None, and the settings under `root` are invalid.
    """
    return Path(out).absolute() if out else root / read_settings(root).site


def build_site(
    root: Path, out: str | os.PathLike[str] | None, *, verify: bool, rerun: bool, jobs: int | None, progress: Progress
) -> Build:
    """Verify the record at `root`, and keep its site up to date meanwhile. `Record.build` documents the arguments.

    Raises:
        UsageError: If `rerun` is set without `verify`, or the output directory holds other files.
        SiteError: If the site cannot be rendered or written.
    """
    if rerun and not verify:
        raise UsageError("a build cannot both rerun the checks and skip verification.")
    output_directory = resolve_output_directory(root, out)
    validate_output_directory(root, output_directory)
    updater = _SiteUpdater(root, output_directory, progress)
    try:
        if verify:
            verification = verify_record(
                root,
                (),
                rerun=rerun,
                seed=None,
                jobs=jobs,
                scheduler=None,
                progress=updater.tracker,
                shortest_first=True,
            )
        else:
            verification = run_query(root, get_current_results)
    except BaseException:
        if updater.results:  # The site must not go on saying that checks are running.
            with suppress(ClaimbookError):
                updater.sync_and_publish({})
        raise
    updater.publish_site({})
    written, removed = sum(site.written for site in updater.results), sum(site.removed for site in updater.results)
    return Build(verification, updater.results[-1].index, written, removed, updater.results[-1].unpublished_count)
