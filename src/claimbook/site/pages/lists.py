"""Lists of entries (by kind, by tag, open questions, at risk), of tags and of problems, and their index page."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from markupsafe import Markup

from claimbook.database.connection import Database
from claimbook.database.site_queries import entries as entry_queries
from claimbook.database.site_queries import links as link_queries
from claimbook.site import filters, urls
from claimbook.site.change_detection import compute_signature
from claimbook.site.context import RenderContext, Site
from claimbook.site.jobs import Job, Pager, split_into_pages
from claimbook.site.pages.entry import load_risk

MAX_INDEX_TAGS = 120


def plan_jobs(site: Site, db: Database) -> Iterator[Job]:
    """Yield a job for each page of each list, and for the index page."""
    entries = site.changes.entries
    get_position = {entry_id: position for position, entry_id in enumerate(entries)}.__getitem__
    kinds = {kind: list(group) for kind, group in groupby(entries, key=lambda key: key[: key.index("-")])}
    tags = {tag: sorted(group, key=get_position) for tag, group in entry_queries.group_entries_by_tag(db).items()}
    lists = {f"kind {kind}": group for kind, group in kinds.items()}
    lists |= {f"tag {tag}": group for tag, group in tags.items()}
    lists |= {"questions": entry_queries.list_open_questions(db), "risks": sorted(site.changes.risks, key=get_position)}
    for name, entry_ids in lists.items():
        for pager, page_ids in split_into_pages(name, entry_ids):
            arguments = pager, page_ids, len(entry_ids)
            weight = 1 + len(page_ids) // 20
            yield Job(f"list {name} {pager.number}", compute_signature(arguments), _render_entries, arguments, weight)

    problems = entry_queries.list_problems(db)
    for pager, rows in split_into_pages("problems", problems):
        signature = compute_signature(pager, rows, len(problems))
        yield Job(pager.path, signature, _render_problems, (pager, rows, len(problems)), 5)

    tag_counts = sorted(((tag, len(group)) for tag, group in tags.items()), key=lambda pair: (pair[0].casefold(), pair))
    yield Job("tags", compute_signature(tag_counts), _render_tags, (tag_counts,), 5)
    top_tags = set(sorted(tag_counts, key=lambda pair: -pair[1])[:MAX_INDEX_TAGS])
    sizes = {name: len(lists[name]) for name in ("questions", "risks")} | {"tags": len(tags), "problems": len(problems)}
    variables = {
        "kinds": [(kind, len(group)) for kind, group in kinds.items()],
        "tags": [pair for pair in tag_counts if pair in top_tags],
        "sizes": sizes,
    }
    yield Job("index", compute_signature(variables), _render_index, (variables,))


def _render_entries(context: RenderContext, pager: Pager, entry_ids: Sequence[str], total: int) -> None:
    list_type, _, argument = pager.name.partition(" ")
    titles = {"kind": filters.get_kind_label(argument, plural=True), "questions": "Open questions", "risks": "At risk"}
    if list_type == "risks":
        call_macro = context.site.templates.call_macro
        rows = [call_macro("list_row", context.get_item(key), {}, load_risk(context, key)) for key in entry_ids]
    else:
        rows = context.map_cached(_render_row, entry_ids)
    heading = titles.get(list_type, argument)
    context.render_page(
        pager.path, "list.html", pager=pager, list_type=list_type, heading=heading, rows=rows, total=total
    )


def _render_row(context: RenderContext, entry_id: str) -> Markup:
    item = context.get_item(entry_id)
    assert item
    if item.kind == "LIT":
        verdict_counts = count_paper_verdicts(context, entry_id)
    else:
        verdict_counts = {} if item.verdict else context.count_verdicts(entry_id)
    return context.site.templates.call_macro("list_row", item, verdict_counts, None)


def list_readings(context: RenderContext, paper_id: str) -> list[str]:
    """Return the readings of `paper_id`, in record order."""
    context.dependencies.add(f"typed {paper_id}")
    return sorted(link_queries.list_readings(context.db, paper_id), key=urls.get_sort_key)


def count_paper_verdicts(context: RenderContext, paper_id: str) -> dict[str, int]:
    """Return the number of claims with each verdict in the readings of `paper_id` that have a checked claim."""
    counts = [context.count_verdicts(reading_id) for reading_id in list_readings(context, paper_id)]
    totals = {verdict: sum(count.get(verdict, 0) for count in counts) for verdict in filters.VERDICT_DESCRIPTIONS}
    return {verdict: total for verdict, total in totals.items() if total}


def _render_problems(context: RenderContext, pager: Pager, problems: Sequence[Any], total: int) -> None:
    context.render_page(pager.path, "problems.html", pager=pager, problems=problems, total=total)


def _render_tags(context: RenderContext, tags: list[tuple[str, int]]) -> None:
    context.render_page(urls.get_list_url("tags"), "tags.html", tags=tags)


def _render_index(context: RenderContext, variables: dict[str, Any]) -> None:
    context.render_page(urls.get_list_url("index"), "lists.html", **variables)
