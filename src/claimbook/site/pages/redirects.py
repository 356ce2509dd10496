"""The pages for URLs that have no entry: a redirect for each former id, and the 404 page."""

from collections.abc import Iterator

from claimbook.database.connection import Database
from claimbook.database.site_queries import links as link_queries
from claimbook.site import urls
from claimbook.site.change_detection import compute_signature
from claimbook.site.context import RenderContext, Site
from claimbook.site.jobs import Job

NOT_FOUND_PAGE = "404.html"
_TARGET_MARKER = "TARGET-000"
_REDIRECTS_PER_PAGE_COST = 10


def plan_jobs(site: Site, db: Database) -> Iterator[Job]:
    """Yield the job for the 404 page, and one for all redirects."""
    yield Job(NOT_FOUND_PAGE, "", _render_not_found)
    entries, private_entries = site.changes.entries, site.changes.private_entries
    former_ids = [
        row for row in link_queries.list_former_ids(db) if row[0] not in entries and row[0] not in private_entries
    ]
    weight = 1 + len(former_ids) // _REDIRECTS_PER_PAGE_COST
    yield Job("redirects", compute_signature(former_ids), _render_redirects, (former_ids,), weight)


def _render_not_found(context: RenderContext) -> None:
    context.render_page(NOT_FOUND_PAGE, "404.html")


def _render_redirects(context: RenderContext, former_ids: list[tuple[str, str]]) -> None:
    # Redirects differ only in the id, which needs no escaping, so the template is rendered once.
    html = context.site.templates.render_page("entries/", "redirect.html", {"entry_id": _TARGET_MARKER})
    for former_id, entry_id in former_ids:
        context.files[urls.get_entry_url(former_id)] = html.replace(_TARGET_MARKER, entry_id).encode()
