"""The searchable documents: entries, rows of claims tables, checks and modules."""

from collections.abc import Iterator
from typing import NamedTuple

from claimbook.database.site_queries import checks as check_queries
from claimbook.database.site_queries import claims as claim_queries
from claimbook.database.site_queries import entries as entry_queries
from claimbook.entries import placeholders
from claimbook.site import filters, urls
from claimbook.site.context import CHECK_PREFIX, Item, RenderContext
from claimbook.site.search.layout import LEVELS

MODULE_PREFIX = "module "
_SHORT_TITLE_LENGTH, _MAX_TITLE_LENGTH, _MAX_SUMMARY_LENGTH = 140, 300, 180
# The minimum weights of terms in a heading. A term in the text alone weighs at most _MODULE_WEIGHT.
_TOP_WEIGHT, _TITLE_WEIGHT, _MODULE_WEIGHT = LEVELS - 1, LEVELS - 2, LEVELS - 3


class Document(NamedTuple):
    name: str
    """An entry's or claim's address, or a prefix and the id of a check or module."""
    card: list[str]
    """What a result shows: URL, id, kind, title, summary, verdict and a comma-separated list of other labels."""
    ids: list[str]
    """The queries for which this document is the first result."""
    heading: str
    heading_weight: int
    text: str


def load_documents(context: RenderContext, owner: str) -> Iterator[Document]:
    """Yield the document of `owner`, an entry, check or module, and then those of the rows of its claims tables."""
    if owner.startswith(CHECK_PREFIX):
        check_id, item = owner.removeprefix(CHECK_PREFIX), context.get_item(owner)
        check = check_queries.get_check(context.db, check_id)
        assert check and item
        doc = context.site.policy.remove_local_paths(check["doc"])
        card = _make_code_card(urls.get_check_url(check_id), check_id, "Check", doc, item.verdict, _get_labels(item))
        yield Document(owner, card, [check_id], f"{check_id} {card[3]}", _TITLE_WEIGHT, doc)
    elif owner.startswith(MODULE_PREFIX):
        module = context.site.sources.by_name[owner.removeprefix(MODULE_PREFIX)]
        card = _make_code_card(urls.get_module_url(module.name), module.name, "Code", module.outline["doc"], "", "")
        text = module.data.decode(errors="replace")
        yield Document(owner, card, [module.name], f"{module.name} {card[3]}", _MODULE_WEIGHT, text)
    else:
        yield from _load_entry_documents(context, owner)


def _load_entry_documents(context: RenderContext, entry_id: str) -> Iterator[Document]:
    item, remove_local_paths = context.get_item(entry_id), context.site.policy.remove_local_paths
    assert item
    fields = entry_queries.get_search_fields(context.db, entry_id)
    summary = _extract_leading_text(fields.summary_html or fields.html.partition("<p>")[2].partition("</p>")[0])
    card = [
        *(urls.get_entry_url(entry_id), entry_id, filters.get_kind_label(item.kind)),
        filters.truncate_text(item.title, _MAX_TITLE_LENGTH),
        filters.truncate_text(remove_local_paths(summary), _MAX_SUMMARY_LENGTH),
        *(item.verdict, _get_labels(item)),
    ]
    authors = filters.convert_to_text(fields.authors_html) if item.kind == "LIT" else ""
    weight = _TOP_WEIGHT if authors or len(item.title) < _SHORT_TITLE_LENGTH else _TITLE_WEIGHT
    heading = f"{entry_id} {item.title} {authors}"
    yield Document(entry_id, card, [entry_id, *fields.former_ids], heading, weight, remove_local_paths(fields.text))
    if not context.site.changes.entries[entry_id][4]:
        return
    for claim_id, html, details, verdict, explanation in claim_queries.list_searchable_rows(context.db, entry_id):
        text = context.get_claim_text(entry_id, html)
        card = [
            *(urls.get_entry_url(claim_id), claim_id, "Claim", filters.truncate_text(text, _MAX_TITLE_LENGTH)),
            filters.truncate_text(explanation.partition(": ")[2], _MAX_SUMMARY_LENGTH)
            if verdict != "unchecked"
            else "",
            *(verdict, _get_labels(item)),
        ]
        yield Document(claim_id, card, [claim_id], text, _TITLE_WEIGHT, remove_local_paths(details))


def _get_labels(item: Item) -> str:
    labels = item.retired, "answered" if item.answers else "", "not published" if item.is_private else ""
    return ", ".join(filter(None, labels))


def _extract_leading_text(html: str) -> str:
    """Return the first words of `html`, which may end inside a tag or a placeholder."""
    start = html[:600]
    if start.count(placeholders.DELIMITER) % 2:
        start = start.rpartition(placeholders.DELIMITER)[0]
    return filters.convert_to_text(start.rpartition("<")[0] if start.rfind("<") > start.rfind(">") else start)


def _make_code_card(url: str, name: str, kind: str, doc: str, verdict: str, labels: str) -> list[str]:
    title = filters.truncate_text(filters.get_first_paragraph(doc) or name, _MAX_TITLE_LENGTH)
    summary = filters.truncate_text(filters.get_first_paragraph(doc.partition("\n\n")[2]), _MAX_SUMMARY_LENGTH)
    return [url, name, kind, title, summary, verdict, labels]
