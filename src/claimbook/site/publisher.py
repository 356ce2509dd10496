"""Bring the site up to date with the database."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from claimbook.database.site_queries.snapshot import get_revision, open_snapshot
from claimbook.errors import SiteError
from claimbook.settings import Settings
from claimbook.site import build_cache
from claimbook.site.output import OutputDirectory, validate_output_directory
from claimbook.site.publication import PublicationPolicy
from claimbook.site.sources import list_source_paths
from claimbook.utils import files
from claimbook.utils.parallel import disable_gc
from claimbook.utils.resources import get_data_directory

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
# Any other library affects a page only through the database.
_LIBRARIES = ("jinja2", "pygments", "pygraphviz")


@dataclass(frozen=True)
class PublishResult:
    index: Path
    """The front page."""
    written: int
    removed: int
    unpublished_count: int
    """The number of entries that are not published."""


def publish_site(
    root: Path, output_directory: Path, settings: Settings, activity: Mapping[str, str] | None = None
) -> PublishResult:
    """Write the pages whose inputs have changed since the last build, and remove the obsolete ones.

    Args:
        root: The record's root directory. Its database must be synchronised.
        output_directory: The directory of the site.
        settings: The record's settings.
        activity: `running` or `queued` for each check that the pages should mark so.

    Raises:
        UsageError: `output_directory` is not suitable for a site.
        SiteError: A template is invalid, or an output file cannot be written.
    """
    validate_output_directory(root, output_directory)
    return _update_directory(
        root, output_directory, settings, PublicationPolicy(root, output_directory), activity or {}
    )


def publish_preview(root: Path, output_directory: Path, settings: Settings) -> PublishResult:
    """Write the site with its unpublished entries and error details to the state directory, for `serve`.

    Args:
        root: The record's root directory. Its database must be synchronised.
        output_directory: The directory of the published site, which is not changed.
        settings: The record's settings.

    Raises:
        SiteError: A template is invalid, or an output file cannot be written.
    """
    policy = PublicationPolicy(root, output_directory, is_preview=True)
    return _update_directory(root, files.get_state_directory(root) / "preview", settings, policy, {})


def _update_directory(
    root: Path, directory: Path, settings: Settings, policy: PublicationPolicy, activity: Mapping[str, str]
) -> PublishResult:
    with files.acquire_lock(root, "site"):
        if result := _try_update(root, directory, settings, policy, activity):
            return result
        # Another process updated the database during that attempt. The lock prevents it during this one.
        with files.acquire_lock(root, "database"):
            result = _try_update(root, directory, settings, policy, activity)
        assert result
        return result


@disable_gc()
def _try_update(
    root: Path, directory: Path, settings: Settings, policy: PublicationPolicy, activity: Mapping[str, str]
) -> PublishResult | None:
    output, cache_path = OutputDirectory(directory), build_cache.get_cache_path(root, directory)
    configuration, header = _hash_configuration(root, settings, policy), build_cache.read_header(cache_path)
    is_same_configuration = header.configuration == f"{configuration} {output.version}"
    with closing(open_snapshot(root)) as db:
        revision, unpublished = get_revision(db), policy.find_unpublished(db)
    content = files.hash_bytes(ascii((revision, list_source_paths(root), unpublished, activity)).encode())
    changed_paths = [
        path for path, value in header.stat_signatures.items() if not value or value != policy.get_file_signature(path)
    ]
    if is_same_configuration and header.revision == content and not changed_paths and not output.missing_paths:
        return PublishResult(directory / "index.html", 0, 0, len(unpublished.entry_ids))

    from claimbook.site.build import BuildInputs, DatabaseRevisionChangedError, SiteBuilder

    cache = build_cache.read_cache(cache_path) if is_same_configuration else None
    if cache is None:
        output.invalidate_checksums()
    inputs = BuildInputs(root, settings, policy, revision, unpublished, activity)
    builder = SiteBuilder(inputs, output, cache or build_cache.BuildCache())
    try:
        written, removed = builder.run_jobs(header.stat_signatures if cache else {}, changed_paths)
    except DatabaseRevisionChangedError:
        return None
    header = build_cache.CacheHeader(f"{configuration} {output.version}", content, builder.stat_signatures)
    build_cache.write_cache(cache_path, header, builder.cache)
    return PublishResult(directory / "index.html", written, removed, len(unpublished.entry_ids))


def _hash_configuration(root: Path, settings: Settings, policy: PublicationPolicy) -> str:
    """Hash all that any page depends on, apart from the record: the whole package, the templates and `settings`."""
    from importlib.util import find_spec

    package, templates = _PACKAGE_DIRECTORY, get_data_directory("templates")
    code_files = list(files.walk_files(package.parent, package.name, ".py", skip=f"{package.name}/_data"))
    template_files = list(files.walk_files(templates.parent, templates.name, ""))
    if not code_files or not template_files:
        raise SiteError(
            f"claimbook's source is missing from {package} or its templates from {templates}. Reinstall it."
        )
    parts = [ascii((settings, policy.local_paths)).encode(), bytes(root.resolve())]
    for path, file in [*code_files, *template_files, *files.walk_files(root, "templates", "")]:
        parts += [ascii(path).encode(), Path(file).read_bytes() if file.is_file() else b""]
    for spec in map(find_spec, _LIBRARIES):
        parts.append(Path(spec.origin).read_bytes() if spec and spec.origin else b"")
    return files.hash_bytes(b"\0".join(parts))
