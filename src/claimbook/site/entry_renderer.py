"""Fill the placeholders in an entry's HTML: links, quoted numbers, claims tables and images."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from types import MappingProxyType
from typing import Any, NamedTuple
from urllib.parse import unquote

import orjson
from markupsafe import Markup

from claimbook.database.site_queries import checks as check_queries
from claimbook.database.site_queries import claims as claim_queries
from claimbook.database.site_queries import entries as entry_queries
from claimbook.entries import ids, placeholders
from claimbook.entries.ids import Address
from claimbook.site import filters, intervals, urls
from claimbook.site.artifacts import render_artifact
from claimbook.site.context import CHECK_PREFIX, Item, RenderContext
from claimbook.site.images import publish_image
from claimbook.verdicts.rules import Result, Verdict, combine_results

DOUBTFUL_AUDITS = ("insensitive", "seed-dependent")
_DECIDING_ORDER = ("stale", "error", "fails", "partial", "inconclusive", "holds")
_MAX_TOOLTIP_LENGTH = 120
_EMPTY_MARKUP = Markup()
_FIGURE_PARAGRAPH = re.compile(r"<p>(<figure(?:(?!</?p>).)*</figure>)</p>", re.DOTALL)


class RegimeResult(NamedTuple):
    name: str
    url: str
    verdict: str
    description: str


class CheckResult(NamedTuple):
    """The verdict of one check for one claim, and that of each of its named regimes."""

    check: Item
    verdict: str
    regimes: list[RegimeResult]


class Claim(NamedTuple):
    """A claim with its cells as HTML. A table row that is not a valid claim has only `row` and the cells."""

    id: str
    row: str
    url: str
    text: Markup
    strength: Markup
    support: Markup
    verdict: str = ""
    reason: str = ""
    regimes: Mapping[str, str] = MappingProxyType({})
    """The verdict of each regime, over all checks."""
    basis: str | None = None
    explanation: str = ""
    results: Sequence[CheckResult] = ()
    at_risk: bool = False
    retired: str = ""
    is_private: bool = False
    audit: str = ""
    """The worst audit status of its checks, or "" if none is audited."""

    @property
    def is_doubtful(self) -> bool:
        """Whether it holds, although an audit found that one of its checks cannot be relied on."""
        return self.verdict == "holds" and self.audit in DOUBTFUL_AUDITS

    @property
    def checks(self) -> list[Item]:
        return [result.check for result in self.results]

    @property
    def has_labels(self) -> bool:
        """Whether there is more to show than the verdict `unchecked`."""
        return self.verdict != "unchecked" or self.at_risk or self.is_private or bool(self.retired)

    @property
    def activity(self) -> str:
        """`running` if one of its checks is, or else `queued` if one is, or else ""."""
        return max((result.check.activity for result in self.results), default="")

    @property
    def is_overrated(self) -> bool:
        """Whether its strength is strong and its verdict is `fails` or `partial`."""
        return self.verdict in ("fails", "partial") and filters.is_strong(filters.convert_to_text(self.strength))


class EntryRenderer:
    """Renders the HTML of one entry.

    Args:
        context: The job that uses the HTML.
        entry_id: The entry, or "" for Markdown that belongs to none.
        is_own_page: Whether the HTML is for the entry's page. If not, its anchors link to that page.
        tables: The entry's claims tables.
    """

    def __init__(
        self, context: RenderContext, entry_id: str, *, is_own_page: bool = False, tables: Sequence[Any] = ()
    ) -> None:
        self.context, self.entry_id, self.is_own_page, self.tables = context, entry_id, is_own_page, tables
        self._claims: list[Claim] | None = None
        self._has_artifact = False

    def render_html(self, html: str) -> Markup:
        """Return `html` with its placeholders filled."""
        if not html:
            return _EMPTY_MARKUP
        if self.entry_id and not self.is_own_page and ' href="#' in html:
            html = html.replace(' href="#', f' href="{urls.UP}{urls.get_entry_url(self.entry_id)}#')
        html = placeholders.fill_placeholders(html, self._render_placeholder)
        # A check's table or figure is written as an image, which Markdown puts in a paragraph.
        return Markup(_FIGURE_PARAGRAPH.sub(r"\1", html) if self._has_artifact else html)

    def list_claims(self) -> list[Claim]:
        """Return the entry's own claim, if it is one, and then the rows of its tables."""
        if self._claims is None:
            self.context.dependencies.add(f"claims {self.entry_id}")
            entry = self.context.get_item(self.entry_id)
            rows = claim_queries.list_entry_claims(self.context.db, self.entry_id)
            self._claims = [self._make_claim(entry, row) for row in rows] if entry else []
        return self._claims

    def _make_claim(self, entry: Item, columns: tuple[Any, ...]) -> Claim:
        claim_id, row, text, strength, support, verdict, reason, regimes, basis, explanation = columns
        results = _load_check_results(self.context, claim_id) if verdict != "unchecked" else ()
        return Claim(
            claim_id,
            row,
            f"{entry.url}#{row}" if row else entry.url,
            self.render_html(text),
            self.render_html(strength),
            self.render_html(support),
            verdict,
            reason,
            orjson.loads(regimes),
            basis,
            explanation,
            results,
            entry.at_risk,
            entry.retired,
            entry.is_private,
            self.context.site.changes.claim_audits.get(claim_id, ""),
        )

    def _render_placeholder(self, kind: str, payload: str) -> str:
        if kind == placeholders.LINK:
            return self.context.get_cached(_render_link_attributes, payload)
        if kind == placeholders.MENTION:
            return self.context.get_cached(_render_mention, payload)
        if kind == placeholders.QUOTE:
            return self._render_quote(int(payload))
        if kind == placeholders.CITATION:
            return self.context.get_cached(_render_citation, payload)
        if kind == placeholders.TABLE:
            return self._render_table(self.tables[int(payload)])
        return self._render_file_attributes(unquote(payload), is_image=kind == placeholders.IMAGE)

    def _render_file_attributes(self, path: str, *, is_image: bool) -> str:
        if image := publish_image(self.context, path):
            size = ' width="{}" height="{}"'.format(*image.size) if image.size else ""
            return f'src="{image.url}"{size} loading="lazy"' if is_image else f'href="{image.url}"'
        self.context.dependencies.add("modules")
        if not is_image and (module := self.context.site.sources.by_path.get(path)):
            return f'href="{urls.UP}{urls.get_module_url(module.name)}"'
        return 'class="unpublished" title="This file is not part of the site"'

    def _render_quote(self, number: int) -> str:
        self.context.dependencies.add(f"claims {self.entry_id}")
        quote = claim_queries.get_quote(self.context.db, self.entry_id, number)
        quote.update(evidence_url="", value="", interval="", basis=None)
        if quote["check_id"]:
            quote["evidence_url"] = urls.UP + urls.get_check_url(quote["check_id"])
        if quote["estimate"] is not None:
            bounds, regime, name = (quote["low"], quote["high"]), quote["regime"], quote["name"]
            quote["basis"] = check_queries.get_finding_basis(self.context.db, quote["run"], regime, name)
            quote["evidence_url"] += f"#{urls.get_finding_anchor(regime, name)}"
            quote["value"] = intervals.format_estimate(quote["estimate"], *bounds)
            quote["interval"] = intervals.format_interval(*bounds)
        if self.is_own_page and quote["kind"] in ("table", "figure"):
            self._has_artifact = True
            return render_artifact(self.context, quote)
        quote["entry_url"] = "" if self.is_own_page else urls.UP + urls.get_entry_url(self.entry_id)
        return self.context.site.templates.call_macro("quote", quote)

    def _render_table(self, table: dict[str, Any]) -> str:
        render_html = self.render_html
        claims = {claim.row: claim for claim in self.list_claims() if claim.row} if self.entry_id else {}
        main_columns = [table["roles"].index(role) for role in ("id", "claim", "strength", "support")]
        headers = {index: render_html(name) for index, name in enumerate(table["header"]) if index not in main_columns}
        rows = []
        for row_id, cells in table["rows"]:
            if not (claim := claims.get(row_id)):
                label, text, strength, support = (render_html(cells[index]) for index in main_columns)
                claim = Claim("", label, "", text, strength, support)
            extra_cells = [(name, render_html(cells[index])) for index, name in headers.items() if cells[index]]
            rows.append((claim, extra_cells))
        return self.context.site.templates.call_macro("claims_table", rows)


def load_claims(context: RenderContext, addresses: list[str]) -> list[Claim]:
    """Return the claims at `addresses`, in record order."""
    entry_ids = sorted({Address.from_string(address).entry for address in addresses}, key=urls.get_sort_key)
    requested = set(addresses)
    claims = (claim for entry_id in entry_ids for claim in EntryRenderer(context, entry_id).list_claims())
    return [claim for claim in claims if claim.id in requested]


def list_claim_checks(context: RenderContext, claim_id: str) -> list[Item]:
    """Return the checks that name `claim_id`."""
    context.dependencies.add(f"claims {Address.from_string(claim_id).entry}")
    check_ids = claim_queries.list_claim_check_ids(context.db, claim_id)
    return [check for check_id in check_ids if (check := context.get_item(CHECK_PREFIX + check_id))]


def _load_check_results(context: RenderContext, claim_id: str) -> list[CheckResult]:
    results = []
    for check_id, group in groupby(claim_queries.list_claim_results(context.db, claim_id), lambda row: row["check_id"]):
        check, rows = context.get_item(CHECK_PREFIX + check_id), list(group)
        assert check
        descriptions = context.get_cached(get_regime_descriptions, check_id)
        regimes = [
            RegimeResult(
                name, f"{check.url}#{urls.get_regime_anchor(name)}", row["verdict"], descriptions.get(name, "")
            )
            for row in rows
            if (name := row["regime"])
        ]
        verdict, _ = combine_results(Result(row["regime"], Verdict(row["verdict"])) for row in rows)
        results.append(CheckResult(check, verdict.value, regimes))
    return sorted(results, key=lambda result: _DECIDING_ORDER.index(result.verdict))


def get_regime_descriptions(context: RenderContext, check_id: str) -> dict[str, str]:
    """Return the description of each regime of `check_id` that has one."""
    context.dependencies.add(CHECK_PREFIX + check_id)
    return check_queries.get_regime_descriptions(context.db, check_id)


def _resolve_entry_id(context: RenderContext, address: str) -> str:
    entry_id = Address.from_string(address).entry
    context.dependencies.add(entry_id)
    return context.site.changes.former_ids.get(entry_id, entry_id)


def _resolve_address(context: RenderContext, address: str) -> tuple[Item | None, str]:
    """Return the entry or claim at `address`, which may use a former id, and any fragment that names a heading."""
    entry_id, fragment = _resolve_entry_id(context, address), Address.from_string(address).row
    if fragment and ids.normalize_row_id(fragment):
        return context.get_item(f"{entry_id}#{fragment}") or context.get_item(entry_id), ""
    return context.get_item(entry_id), fragment


def _format_link_attributes(context: RenderContext, item: Item, fragment: str = "") -> str:
    if fragment:
        context.dependencies.add(f"body {item.id}")
        fragment = f"#{fragment}" if fragment in entry_queries.list_heading_anchors(context.db, item.id) else ""
    tooltip = placeholders.escape_html(filters.truncate_text(item.title, _MAX_TOOLTIP_LENGTH))
    return f'href="{item.url}{fragment}" title="{tooltip}"'


def _render_link_attributes(context: RenderContext, address: str) -> str:
    item, fragment = _resolve_address(context, address)
    if item:
        return _format_link_attributes(context, item, fragment)
    if _resolve_entry_id(context, address) in context.site.changes.private_entries:
        return 'class="unpublished" title="Not published"'
    return 'class="missing" title="Not in the record"'


def _render_citation(context: RenderContext, key: str) -> str:
    """Render `[@key]` as a link to the paper with that citation key, or as text if no such paper is published."""
    text = f"@{placeholders.escape_html(key)}"
    paper = context.get_item(_resolve_entry_id(context, f"@{key.lower()}"))
    return f'<a class="id" {_format_link_attributes(context, paper)}>{text}</a>' if paper else text


def _render_mention(context: RenderContext, payload: str) -> str:
    address, _, raw_id = payload.partition(" ")
    item, _ = _resolve_address(context, address)
    templates = context.site.templates
    if item:
        icon = templates.call_macro("mark", item.verdict) if item.verdict not in ("", "unchecked") else ""
        return f'<a class="id" {_format_link_attributes(context, item)}>{placeholders.escape_html(raw_id)}{icon}</a>'
    context.dependencies.add("kinds")
    entry_id, changes = _resolve_entry_id(context, address), context.site.changes
    if entry_id in changes.private_entries or Address(entry_id).kind in changes.kinds:
        return context.render_missing(entry_id, raw_id)
    return placeholders.escape_html(raw_id)
