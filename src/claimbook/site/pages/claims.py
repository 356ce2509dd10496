"""Every claim: as pages that need no script, as data for the filter, and as claims.json."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

from claimbook.database.connection import Database
from claimbook.database.listing import count_verdicts
from claimbook.database.site_queries import claims as claim_queries
from claimbook.site.change_detection import compute_signature
from claimbook.site.context import RenderContext, Site
from claimbook.site.entry_renderer import EntryRenderer
from claimbook.site.jobs import Job, Pager, encode_data_script

MIN_PAGE_SIZE, MAX_PAGE_SIZE = 150, 500


class ClaimCounts(NamedTuple):
    total: int
    verdicts: dict[str, int]

    @property
    def checked(self) -> int:
        return self.total - self.verdicts["unchecked"]


def count_claims(db: Database) -> ClaimCounts:
    """Return the number of claims in `db`, in total and by verdict."""
    verdict_counts = count_verdicts(db)
    return ClaimCounts(sum(verdict_counts.values()), verdict_counts)


def plan_jobs(site: Site, db: Database) -> Iterator[Job]:
    """Yield a job for each page of the claims list, for the badge, and for claims.json."""
    changes, claim_counts = site.changes, claim_queries.count_claims_by_entry(db)
    entry_ids = [entry_id for entry_id in changes.entries if entry_id in claim_counts]
    checked_first = sorted(entry_ids, key=lambda entry_id: entry_id not in changes.verdict_counts)
    pages = list(_split_entries(checked_first, claim_counts))
    for number, page_ids in enumerate(pages, 1):
        pager = Pager("claims", number, len(pages))
        yield Job(pager.path, compute_signature(pager, page_ids), _render_page, (pager, page_ids), 25)
    counts = count_claims(db)
    yield Job("claim counts", compute_signature(counts), _render_counts, (counts,))
    versions = [(changes.entries[key][1:3], changes.signatures.get(f"claims {key}")) for key in entry_ids]
    at_risk = sorted(claim_counts.keys() & changes.risks)
    yield Job("claims.json", compute_signature(entry_ids, versions, at_risk), _render_json, weight=50)


def _split_entries(entry_ids: list[str], claim_counts: dict[str, int]) -> Iterator[list[str]]:
    """Split `entry_ids` into pages at boundaries chosen by hash, so that a new claim seldom moves later boundaries."""
    page: list[str] = []
    size, is_paginated = 0, sum(claim_counts.values()) > MAX_PAGE_SIZE
    for entry_id in entry_ids:
        is_boundary = size >= MAX_PAGE_SIZE or (size >= MIN_PAGE_SIZE and zlib.crc32(entry_id.encode()) % 16 == 0)
        if is_paginated and is_boundary:
            yield page
            page, size = [], 0
        page.append(entry_id)
        size += claim_counts[entry_id]
    yield page


def _render_page(context: RenderContext, pager: Pager, entry_ids: list[str]) -> None:
    claims = [claim for entry_id in entry_ids for claim in EntryRenderer(context, entry_id).list_claims()]
    context.render_page(pager.path, "claims.html", pager=pager, rows=[(claim, ()) for claim in claims])
    data = [
        [
            *(claim.id, claim.verdict, int(claim.at_risk), str(claim.text), str(claim.strength), str(claim.support)),
            str(context.site.templates.call_macro("verdict_cell", claim)) if claim.has_labels else "",
            *(int(claim.is_overrated), claim.basis or "", int(claim.is_doubtful)),
        ]
        for claim in claims
    ]
    context.add_file(f"claims/data-{pager.number}.js", encode_data_script(data))


def _render_counts(context: RenderContext, counts: ClaimCounts) -> None:
    context.files["claims/counts.js"] = encode_data_script(counts.verdicts)
    context.render_page("badge.svg", "badge.svg", counts=counts)


def _render_json(context: RenderContext) -> None:
    claims = claim_queries.list_claims_as_json(context.db, context.site.changes.claim_audits)
    context.add_file("claims.json", b"[\n" + b",\n".join(claims) + b"\n]\n")
