"""Plan every job, run those that are out of date, and record what each read. A cold build has an empty cache."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from claimbook.database.connection import Database
from claimbook.database.site_queries.snapshot import get_revision, open_snapshot
from claimbook.database.site_queries.visibility import Unpublished, restrict_snapshot
from claimbook.settings import Settings
from claimbook.site import assets
from claimbook.site.build_cache import SEPARATOR, BuildCache
from claimbook.site.change_detection import ChangeSet, compute_signature
from claimbook.site.context import RenderContext, Site
from claimbook.site.jobs import Job
from claimbook.site.output import OutputDirectory
from claimbook.site.pages import check, claims, code, entry, front, graph, lists, redirects
from claimbook.site.publication import PublicationPolicy
from claimbook.site.search import index
from claimbook.site.sources import SourceIndex
from claimbook.site.templating import TemplateRenderer
from claimbook.utils.parallel import map_batches

_BATCH_WEIGHT = 100
# Up to this many changed keys, substring tests are faster than splitting each job's dependency list.
_MAX_SUBSTRING_TESTS = 8
# Forked workers look up their builder here, so that it is not pickled for each batch.
_active_builders: dict[int, "SiteBuilder"] = {}


class DatabaseRevisionChangedError(Exception):
    """The database changed while the site was being built from it."""


class _BatchResult(NamedTuple):
    jobs: dict[str, list[str]]
    checksums: dict[str, str]
    stat_signatures: dict[str, str]


class BuildInputs(NamedTuple):
    """What one build renders."""

    root: Path
    settings: Settings
    policy: PublicationPolicy
    revision: str
    unpublished: Unpublished
    activity: Mapping[str, str]
    """`running` or `queued`, for each check that is."""


class SiteBuilder:
    """One build of `inputs` into `output`. After `run_jobs`, `cache` holds the state for the next build."""

    def __init__(self, inputs: BuildInputs, output: OutputDirectory, cache: BuildCache) -> None:
        self.inputs, self.output, self.cache = inputs, output, cache
        self.stat_signatures: dict[str, str] = {}
        self._batches: list[list[Job]] = []
        self._db: Database | None = None

    def run_jobs(self, stat_signatures: dict[str, str], changed_paths: list[str]) -> tuple[int, int]:
        """Run the outdated jobs, and return the numbers of files written and removed.

        Args:
            stat_signatures: The signature of each source file and image that the previous build read.
            changed_paths: The keys of `stat_signatures` whose files have changed.

        Raises:
            DatabaseRevisionChangedError: Another process updated the database during the build.
            SiteError: A template is invalid, or an output file cannot be written.
        """
        self.stat_signatures = {path: value for path, value in stat_signatures.items() if path not in changed_paths}
        self._plan_batches({f"file {path}" for path in changed_paths})
        checksums: dict[str, str] = {}
        _active_builders[id(self)] = self
        try:
            for result in map_batches(partial(_run_batch_in_worker, id(self)), range(len(self._batches)), 1):
                self.cache.jobs.update(result.jobs)
                checksums.update(result.checksums)
                self.stat_signatures.update(result.stat_signatures)
        finally:
            del _active_builders[id(self)]
            if self._db:
                self._db.close()
        expected_paths = set(SEPARATOR.join([job[2] for job in self.cache.jobs.values()]).split(SEPARATOR)) - {""}
        return len(checksums), self.output.finalize_files(expected_paths, checksums)

    def _plan_batches(self, changed_keys: set[str]) -> None:
        previous, (root, settings, policy, _, unpublished, activity) = self.cache, self.inputs
        with closing(self._connect_database()) as db:
            changes = ChangeSet(db, previous, unpublished, activity)
            hidden_check_ids = [] if policy.is_preview else [*unpublished.check_ids, *unpublished.restricted_check_ids]
            sources = SourceIndex(db, root, policy, hidden_check_ids, previous.outlines)
            templates = TemplateRenderer(root, settings)
            self._site = site = Site(root, self.output, settings, policy, changes, sources, templates)
            segments = index.get_segments(site)
            jobs = [*index.plan_jobs(segments, previous.search_segments), *assets.plan_jobs(site)]
            for page_module in code, check, graph, front, claims, redirects, lists, entry:
                jobs += page_module.plan_jobs(site, db)
        self.stat_signatures.update(sources.stat_signatures)
        signatures = changes.signatures | {"modules": compute_signature(sorted(sources.by_key))}
        changed_keys |= changes.changed_keys - {"modules"}
        if signatures["modules"] != previous.signatures.get("modules"):
            changed_keys.add("modules")
        self.cache = BuildCache(changes.entries, signatures, sources.outlines, segments)
        outdated_jobs = []
        for job in jobs:
            if self._is_current(job, cached_job := previous.jobs.get(job.name, []), changed_keys):
                self.cache.jobs[job.name] = cached_job
            else:
                outdated_jobs.append(job)
        self._batches = list(_split_into_batches(outdated_jobs))

    def _is_current(self, job: Job, cached_job: list[str], changed_keys: set[str]) -> bool:
        if not cached_job or cached_job[0] != job.signature:
            return False
        _, dependencies, paths = cached_job
        if self.output.missing_paths and not self.output.missing_paths.isdisjoint(paths.split(SEPARATOR)):
            return False
        if len(changed_keys) <= _MAX_SUBSTRING_TESTS and not any(map(dependencies.__contains__, changed_keys)):
            return True
        return changed_keys.isdisjoint(dependencies.split(SEPARATOR))

    def run_batch(self, batch_index: int) -> _BatchResult:
        """Render the jobs of the batch at `batch_index`, and write their files."""
        result, contents = _BatchResult({}, {}, {}), {}
        self._db = self._db or self._connect_database()
        for job in self._batches[batch_index]:
            context = RenderContext(self._site, self._db)
            job.render(context, *job.arguments)
            paths = SEPARATOR.join([*context.files, *context.retained_paths])
            result.jobs[job.name] = [job.signature, SEPARATOR.join(context.dependencies), paths]
            result.stat_signatures.update(context.stat_signatures)
            contents.update(context.files)
        result.checksums.update(self.output.write_files(contents))
        return result

    def _connect_database(self) -> Database:
        """Open a snapshot that has only what may be shown, and verify its revision. It cannot cross a fork."""
        db = open_snapshot(self.inputs.root)
        if get_revision(db) != self.inputs.revision:
            db.close()
            raise DatabaseRevisionChangedError
        if not self.inputs.policy.is_preview:
            restrict_snapshot(db, self.inputs.unpublished)
        return db


def _run_batch_in_worker(builder_id: int, batch_indices: Sequence[int]) -> _BatchResult:
    return _active_builders[builder_id].run_batch(batch_indices[0])


def _split_into_batches(jobs: list[Job]) -> Iterator[list[Job]]:
    batch: list[Job] = []
    weight = 0
    for job in jobs:
        batch.append(job)
        weight += job.weight
        if weight >= _BATCH_WEIGHT:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch
