"""The page of an entry."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from markupsafe import Markup

from claimbook.database.connection import Database
from claimbook.database.site_queries import entries as entry_queries
from claimbook.database.site_queries import links as link_queries
from claimbook.entries import ids, placeholders
from claimbook.entries.ids import Address
from claimbook.entries.model import CITES
from claimbook.site import filters, urls
from claimbook.site.change_detection import compute_signature
from claimbook.site.citation import CITATION_FIELDS, Citation, format_citation
from claimbook.site.context import RenderContext, Site
from claimbook.site.entry_renderer import EntryRenderer
from claimbook.site.graphs.neighbourhood import lay_out_neighbourhood
from claimbook.site.jobs import Job

_HEADER_FIELDS = {"id", "title", "status", "tags", "summary", "statement"}
MAX_EXPANDED_LINKS, MAX_TITLED_LINKS = 8, 500

LinksByField = dict[str, list[str]]


class LinkGroup(NamedTuple):
    """The links of one field: those shown at once, those collapsed, and those beyond MAX_TITLED_LINKS."""

    heading: str
    size: int
    expanded: Markup
    collapsed: Markup
    untitled: Markup


def plan_jobs(site: Site, db: Database) -> Iterator[Job]:
    """Yield a job for each entry's page."""
    problems = defaultdict(list)
    for entry_id, *problem in entry_queries.list_entry_problems(db):
        problems[entry_id].append(problem)
    for entry_id, state in site.changes.entries.items():
        if entry_id in problems:
            signature = compute_signature(state[0], problems[entry_id])
            yield Job(entry_id, signature, _render_entry, (entry_id, problems[entry_id]))
        else:
            yield Job(entry_id, state[0], _render_entry, (entry_id, ()))


def _render_entry(context: RenderContext, entry_id: str, problems: list[Any]) -> None:
    body, item = entry_queries.get_entry_body(context.db, entry_id), context.get_item(entry_id)
    assert item
    renderer = EntryRenderer(context, entry_id, is_own_page=True, tables=body.tables)
    links, backlinks = _load_links(context, entry_id)
    paper = context.get_item(links["paper"][0]) if "paper" in links else None
    if item.kind == "LIT":
        citation = format_citation(body.fields)
    else:
        citation = context.get_cached(load_citation, paper.id) if paper else None
    header_fields = _HEADER_FIELDS.union(CITATION_FIELDS if item.kind == "LIT" else (), ["date"] if item.date else ())
    details = [
        (filters.format_field_name(key), renderer.render_html(_format_field_value(value)))
        for key, value in body.fields_html.items()
        if value and key not in header_fields and not (key in links and _has_only_ids(body.fields[key]))
    ]
    context.render_page(
        urls.get_entry_url(entry_id),
        "entry.html",
        entry=item,
        path=body.path,
        fields=body.fields,
        summary=renderer.render_html(_format_field_value(body.fields_html.get("summary", ""))),
        statement=renderer.render_html(_format_field_value(body.fields_html.get("statement", ""))),
        body=renderer.render_html(body.html),
        headings=body.headings,
        tags=context.map_cached(_render_tag, entry_queries.list_entry_tags(context.db, entry_id)),
        citation=citation,
        paper=paper,
        claim=renderer.list_claims()[0] if item.verdict else None,
        verdict_counts=context.count_verdicts(entry_id) if not item.verdict else {},
        readings=[_load_reading(context, reading_id) for reading_id in backlinks.get("paper", [])],
        risk=load_risk(context, entry_id),
        graph=lay_out_neighbourhood(context, entry_id) if _may_have_graph(item.verdict, links, backlinks) else None,
        links=[_render_links(context, filters.format_field_name(key), value) for key, value in links.items()],
        backlinks=[_render_links(context, filters.get_backlink_label(key), value) for key, value in backlinks.items()],
        details=details,
        problems=problems,
    )
    _remove_local_paths_from_anchors(context, entry_id, body.headings)


def _remove_local_paths_from_anchors(context: RenderContext, entry_id: str, headings: list[Any]) -> None:
    """Rename each anchor that was derived from a heading with a local path, since it spells out that path."""
    for index, (_, anchor, text) in enumerate(headings):
        if "/" in text and context.site.policy.remove_local_paths(text) != text:
            path = urls.get_entry_url(entry_id)
            context.files[path] = context.files[path].replace(f'{anchor}"'.encode(), f'heading.{index}"'.encode())


def _may_have_graph(verdict: str, links: LinksByField, backlinks: LinksByField) -> bool:
    return verdict not in ("", "unchecked") or any(field != CITES for field in (*links, *backlinks))


def _render_tag(context: RenderContext, tag: str) -> Markup:
    return context.site.templates.call_macro("tag", tag)


def load_citation(context: RenderContext, paper_id: str) -> Citation | None:
    """Return the bibliographic details of `paper_id`, or None if it has none."""
    context.dependencies.add(f"body {paper_id}")
    return format_citation(entry_queries.get_entry_fields(context.db, paper_id))


def _load_reading(context: RenderContext, reading_id: str) -> dict[str, Any]:
    return {"entry": context.get_item(reading_id), "claims": EntryRenderer(context, reading_id).list_claims()}


def load_risk(context: RenderContext, entry_id: str) -> dict[str, Any] | None:
    """Return the `step`, `root` and `cause` of the risk of `entry_id`, if any. An item without a page is None."""
    context.dependencies.add(entry_id)
    if not (risk := context.site.changes.risks.get(entry_id)):
        return None
    # A dependency may name a row that its entry does not have.
    step, root = (context.get_item(key) or context.get_item(Address.from_string(key).entry) for key in risk[:2])
    return {"step": step, "root": root, "cause": risk[2] if root else ""}


def _load_links(context: RenderContext, entry_id: str) -> tuple[LinksByField, LinksByField]:
    """Return the addresses that `entry_id` links to, and the entries that link to it."""
    context.dependencies.add(f"in {entry_id}")
    entries = context.site.changes.entries
    links: LinksByField = {}
    for field, target, row in link_queries.list_outgoing_links(context.db, entry_id):
        if field == CITES:
            context.dependencies.add(target)
        if field != CITES or (target in entries and target != entry_id):
            links.setdefault(field, []).append(f"{target}#{row}" if row else target)
    backlinks: LinksByField = {}
    for field, source in link_queries.list_incoming_links(context.db, entry_id):
        backlinks.setdefault(field, []).append(source)
    return _sort_links(links), _sort_links(backlinks)


def _sort_links(links: LinksByField) -> LinksByField:
    fields = sorted(links, key=lambda field: (field == CITES, field))
    return {field: sorted(set(links[field]), key=urls.get_sort_key) for field in fields}


def _render_links(context: RenderContext, heading: str, addresses: list[str]) -> LinkGroup:
    lines = context.render_items("line", addresses[:MAX_TITLED_LINKS])
    untitled = [f'<a href="{urls.UP}{urls.get_entry_url(key)}">{key}</a>' for key in addresses[MAX_TITLED_LINKS:]]
    split_index = MAX_EXPANDED_LINKS if len(lines) > MAX_EXPANDED_LINKS + 2 else len(lines)
    expanded, collapsed = Markup("".join(lines[:split_index])), Markup("".join(lines[split_index:]))
    return LinkGroup(heading, len(addresses), expanded, collapsed, Markup(" ".join(untitled)))


def _has_only_ids(value: Any) -> bool:
    texts = value if isinstance(value, list) else [value]
    return all(isinstance(text, str) and ids.parse_address(text[:300]) for text in texts)


def _format_field_value(value: Any) -> str:
    """Return a front-matter `value`, whose strings are HTML, as nested HTML lists."""
    if isinstance(value, dict):
        rows = (
            f"<dt>{placeholders.escape_html(filters.format_field_name(key))}</dt><dd>{_format_field_value(child)}</dd>"
            for key, child in value.items()
        )
        return f"<dl>{''.join(rows)}</dl>"
    if isinstance(value, list):
        attribute = ' class="inline"' if all(isinstance(child, str) and len(child) < 60 for child in value) else ""
        return f"<ul{attribute}>{''.join(f'<li>{_format_field_value(child)}</li>' for child in value)}</ul>"
    return str(value)
