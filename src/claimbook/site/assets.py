"""Copy the style sheets, scripts and icons from the templates to the site."""

import re
from collections.abc import Iterator
from pathlib import Path

from claimbook.errors import SiteError
from claimbook.site.context import RenderContext, Site
from claimbook.site.jobs import Job
from claimbook.utils import files
from claimbook.utils.resources import get_data_directory


def plan_jobs(site: Site) -> Iterator[Job]:
    """Yield the job that copies the assets. It needs no signature: any change in templates/ rebuilds the site."""
    yield Job("assets", "", _copy_assets)


def _copy_assets(context: RenderContext) -> None:
    packaged_directory, policy = get_data_directory("templates"), context.site.policy
    for path, directory_entry in files.walk_files(packaged_directory, "assets", ""):
        context.files[path] = Path(directory_entry).read_bytes()
    for record_path, directory_entry in files.walk_files(context.site.root, "templates/assets", ""):
        if re.search(r"\s", record_path) or not record_path.isprintable():
            raise SiteError(f"cannot publish {record_path!a}: the name must be printable and have no spaces.")
        context.watch_file(record_path)
        if directory_entry.is_file() and policy.allows_file(record_path):
            context.files[record_path.removeprefix("templates/")] = Path(directory_entry).read_bytes()
