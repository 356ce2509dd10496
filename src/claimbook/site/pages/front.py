"""The front page. It depends on most of the record, so it is rendered at every change, from bounded queries."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from claimbook.database.connection import Database
from claimbook.database.site_queries import checks as check_queries
from claimbook.database.site_queries import claims as claim_queries
from claimbook.database.site_queries import entries as entry_queries
from claimbook.database.site_queries import links as link_queries
from claimbook.database.site_queries.snapshot import get_revision
from claimbook.entries.ids import Address
from claimbook.site import urls
from claimbook.site.change_detection import compute_signature
from claimbook.site.context import CHECK_PREFIX, RenderContext, Site
from claimbook.site.entry_renderer import DOUBTFUL_AUDITS, EntryRenderer, load_claims
from claimbook.site.jobs import Job
from claimbook.site.pages.check import group_runs_by_verdict
from claimbook.site.pages.claims import count_claims
from claimbook.site.pages.entry import load_citation, load_risk
from claimbook.site.pages.lists import count_paper_verdicts, list_readings

MAX_PAPERS, MAX_CLAIMS, MAX_LIST_LENGTH, MAX_CHANGES = 12, 12, 5, 8
_MAX_RUNS_PER_CHECK = 50


def plan_jobs(site: Site, db: Database) -> Iterator[Job]:
    """Yield the job for the front page."""
    changes = site.changes
    yield Job(
        "front",
        compute_signature(get_revision(db), changes.activity, sorted(changes.private_entries)),
        _render_front_page,
        weight=20,
    )


def _render_front_page(context: RenderContext) -> None:
    db, verdicts, risks = context.db, context.site.changes.verdicts, context.site.changes.risks
    audits = context.site.changes.claim_audits
    refuted_ids = {name: [key for key in verdicts if verdicts[key] == name] for name in ("fails", "partial")}
    refuted = {
        verdict: load_claims(context, sorted(claim_ids, key=urls.get_sort_key)[:MAX_CLAIMS])
        for verdict, claim_ids in refuted_ids.items()
    }
    outdated_ids = [key for key, verdict in verdicts.items() if verdict in ("error", "stale")]
    own_claim_ids = [key for key in verdicts if not Address.from_string(key).row]
    questions, quotes = entry_queries.list_open_questions(db), claim_queries.list_off_quotes(db)
    context.render_page(
        "index.html",
        "front.html",
        counts=count_claims(db),
        entry_counts=entry_queries.count_entries_by_kind(db),
        refuted=refuted,
        doubtful_count=sum(verdicts[key] == "holds" and status in DOUBTFUL_AUDITS for key, status in audits.items()),
        basis_counts=claim_queries.count_checked_claims_by_basis(db),
        activity=[item for key in context.site.changes.activity if (item := context.get_item(CHECK_PREFIX + key))],
        outdated=(_select_first_addresses(outdated_ids), len(outdated_ids)),
        risks=[(entry_id, load_risk(context, entry_id)) for entry_id in _select_first_addresses(list(risks))],
        risks_total=len(risks),
        quotes=(quotes[:MAX_LIST_LENGTH], len(quotes)),
        problems=Counter(entry_queries.count_problems_by_severity(db)),
        questions=(questions[:MAX_LIST_LENGTH], len(questions)),
        changes=_list_recent_changes(context),
        papers=[_load_paper(context, paper_id) for paper_id in _select_papers(context)],
        own_claims=load_claims(context, sorted(own_claim_ids, key=urls.get_sort_key)[:MAX_CLAIMS]),
        own_claims_total=len(own_claim_ids),
    )


def _select_first_addresses(addresses: list[str]) -> list[str]:
    return sorted(addresses, key=lambda address: (len(address), address))[:MAX_LIST_LENGTH]


def _select_papers(context: RenderContext) -> list[str]:
    """Return up to MAX_PAPERS ids, those with checked claims first. A reading without a paper counts as a paper."""
    changes = context.site.changes
    checked_ids = [entry_id for entry_id in changes.verdict_counts if entry_id not in changes.verdicts]
    papers = dict.fromkeys(sorted(link_queries.list_papers_of_entries(context.db, checked_ids), key=urls.get_sort_key))
    candidates = link_queries.iter_papers(context.db, MAX_PAPERS)
    while len(papers) < MAX_PAPERS and (paper_id := next(candidates, None)):
        papers[paper_id] = None
    return list(papers)[:MAX_PAPERS]


def _load_paper(context: RenderContext, paper_id: str) -> dict[str, Any]:
    reading_ids = list_readings(context, paper_id)
    claims = [claim for key in [paper_id, *reading_ids] for claim in EntryRenderer(context, key).list_claims()]
    verdict_counts = count_paper_verdicts(context, paper_id) or context.count_verdicts(paper_id)
    limit = MAX_CLAIMS if verdict_counts else MAX_LIST_LENGTH
    selected_ids = {claim.id for claim in sorted(claims, key=lambda claim: claim.verdict == "unchecked")[:limit]}
    return {
        "entry": context.get_item(paper_id),
        "citation": load_citation(context, paper_id),
        "readings": [context.get_item(reading_id) for reading_id in reading_ids],
        "verdict_counts": verdict_counts,
        "claims": [claim for claim in claims if claim.id in selected_ids],
        "total": len(claims),
    }


def _list_recent_changes(context: RenderContext) -> list[dict[str, Any]]:
    """Return the newest dated notes, entries and changes of verdict, newest first."""
    db, get_item = context.db, context.get_item
    changes: list[dict[str, Any]] = []
    for check_id in check_queries.list_recently_run_checks(db, 4 * MAX_CHANGES):
        (verdict, runs), *earlier = islice(group_runs_by_verdict(db, check_id, _MAX_RUNS_PER_CHECK), 2)
        # After an edit is undone, the current run is not the newest.
        if earlier and (item := get_item(CHECK_PREFIX + check_id)) and item.verdict == verdict:
            change = {"type": "verdict", "verdict": verdict, "before": earlier[0][0]}
            changes.append(change | {"date": runs[-1][0][:10], "item": item})
    for date, entry_id, title, anchor in entry_queries.list_recent_notes(db, MAX_CHANGES):
        changes.append({"type": "note", "date": date, "item": get_item(entry_id), "title": title, "anchor": anchor})
    for date, entry_id in entry_queries.list_recent_entries(db, MAX_CHANGES):
        changes.append({"type": "entry", "date": date, "item": get_item(entry_id)})
    return sorted(changes, key=lambda change: change["date"], reverse=True)[:MAX_CHANGES]
