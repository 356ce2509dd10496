"""A job's access to the record. It records each dependency key that the job reads, and collects its output files."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from markupsafe import Markup

from claimbook.database.connection import Database
from claimbook.database.site_queries import checks as check_queries
from claimbook.database.site_queries import claims as claim_queries
from claimbook.database.site_queries import entries as entry_queries
from claimbook.entries import placeholders
from claimbook.entries.ids import Address
from claimbook.settings import Settings
from claimbook.site import filters, urls
from claimbook.site.change_detection import ChangeSet
from claimbook.site.output import OutputDirectory
from claimbook.site.publication import PublicationPolicy
from claimbook.site.sources import SourceIndex
from claimbook.site.templating import TemplateRenderer
from claimbook.verdicts.rules import Result, Verdict, combine_results

Value = TypeVar("Value")
CHECK_PREFIX = "check "
"""The address of a check is this prefix and its id."""
_QUOTE_PLACEHOLDER_PREFIX = placeholders.make_placeholder(placeholders.QUOTE, "")[:-1]


class Item(NamedTuple):
    """An entry, a row of a claims table or a check, as other pages show it."""

    id: str
    kind: str
    """An entry's kind, `row` or `check`."""
    url: str
    title: str
    verdict: str = ""
    status: str = ""
    date: str = ""
    at_risk: bool = False
    retired: str = ""
    """Why its dependents are at risk, such as `rejected` or `retracted`; else ""."""
    is_private: bool = False
    """True only in a preview, since the published site has no such item."""
    answers: tuple[str, ...] = ()
    """For a question, the entries that answer it."""
    activity: str = ""
    """For a check, `running` or `queued`; else ""."""
    audit: str = ""
    """For a check, the status of its current audit; else ""."""

    @property
    def is_retired(self) -> bool:
        return bool(self.retired)


@dataclass
class Site:
    """The state that all jobs of a build share."""

    root: Path
    output: OutputDirectory
    settings: Settings
    policy: PublicationPolicy
    changes: ChangeSet
    sources: SourceIndex
    templates: TemplateRenderer
    memo: defaultdict[Any, dict[Any, tuple[Any, tuple[str, ...]]]] = field(default_factory=lambda: defaultdict(dict))
    """By function and argument, a value computed once in each process, and its dependency keys."""


class RenderContext:
    """The dependency keys, output files and stat signatures of one job. Templates receive it as `page`."""

    def __init__(self, site: Site, db: Database) -> None:
        self.site, self.db = site, db
        self.dependencies: set[str] = set()
        self.files: dict[str, bytes] = {}
        self.retained_paths: list[str] = []
        """Output files of the previous build that are still up to date."""
        self.stat_signatures: dict[str, str] = {}

    def render_page(self, path: str, template: str, /, **variables: Any) -> None:
        """Render `template` with `variables` as the output file `path`.

        Raises:
            SiteError: The template is invalid.
        """
        variables["page"] = self
        self.add_file(path, self.site.templates.render_page(path, template, variables).encode(errors="replace"))

    def add_file(self, path: str, content: bytes) -> None:
        """Output the text `content` as the file `path`, without local paths."""
        self.files[path] = self.site.policy.remove_local_paths(content)

    def watch_file(self, path: str) -> None:
        """Run this job again when the file at `path`, relative to the record's root, changes or becomes excluded."""
        self.dependencies.add(f"file {path}")
        self.stat_signatures[path] = self.site.policy.get_file_signature(path)

    def get_claim_text(self, entry_id: str, html: str) -> str:
        """Return the plain text of `html`, a claim of `entry_id`, with its quoted numbers filled in."""
        if _QUOTE_PLACEHOLDER_PREFIX in html:
            for number, text in claim_queries.list_quote_texts(self.db, entry_id):
                placeholder = placeholders.make_placeholder(placeholders.QUOTE, number)
                html = html.replace(placeholder, placeholders.escape_html(text))
        return self.site.policy.remove_local_paths(filters.convert_to_text(html))

    def render_missing(self, address: str, text: str) -> Markup:
        """Render `text`, a reference to an `address` that has no page, as unpublished or as missing."""
        is_private = Address.from_string(address).entry in self.site.changes.private_entries
        return self.site.templates.call_macro("unpublished" if is_private else "missing", text)

    def get_cached(self, function: Callable[["RenderContext", Any], Value], argument: Any) -> Value:
        """Return `function(self, argument)`, computed once for all jobs of this process."""
        value: Value
        value, keys = self.site.memo[function].get(argument) or self._compute_and_cache(function, argument)
        self.dependencies.update(keys)
        return value

    def map_cached(self, function: Callable[["RenderContext", Any], Value], arguments: Iterable[Any]) -> list[Value]:
        """Return `get_cached(function, argument)` for each of `arguments`, with less call overhead."""
        memo = self.site.memo[function]
        pairs = [memo.get(argument) or self._compute_and_cache(function, argument) for argument in arguments]
        self.dependencies.update(*[keys for _, keys in pairs])
        return [value for value, _ in pairs]

    def _compute_and_cache(
        self, function: Callable[["RenderContext", Any], Value], argument: Any
    ) -> tuple[Value, tuple[str, ...]]:
        outer_dependencies, self.dependencies = self.dependencies, set()
        pair = self.site.memo[function][argument] = function(self, argument), tuple(self.dependencies)
        self.dependencies = outer_dependencies
        return pair

    def get_item(self, address: str) -> Item | None:
        """Return the entry, claim or check at `address`, or None if there is none."""
        return self.get_cached(_load_item, address)

    def render_item(self, macro: str, address: str) -> Markup:
        """Call `macro` of parts.html on the item at `address`."""
        return self.get_cached(_make_item_renderer(macro), address)

    def render_items(self, macro: str, addresses: Iterable[str]) -> list[Markup]:
        """Call `macro` of parts.html on the item at each of `addresses`."""
        return self.map_cached(_make_item_renderer(macro), addresses)

    def count_verdicts(self, entry_id: str) -> dict[str, int]:
        """Return the number of claims of `entry_id` with each verdict, or nothing if none has a check."""
        self.dependencies.add(f"claims {entry_id}")
        if not (checked := self.site.changes.verdict_counts.get(entry_id)):
            return {}
        counts = {**checked, "unchecked": claim_queries.count_entry_claims(self.db, entry_id) - checked.total()}
        return {verdict: counts[verdict] for verdict in filters.VERDICT_DESCRIPTIONS if counts.get(verdict)}


@cache
def _make_item_renderer(macro: str) -> Callable[[RenderContext, str], Markup]:
    def render_item(context: RenderContext, address: str) -> Markup:
        item = context.get_item(address)
        return context.site.templates.call_macro(macro, item) if item else context.render_missing(address, address)

    return render_item


def _load_item(context: RenderContext, address: str) -> Item | None:
    if address.startswith(CHECK_PREFIX):
        return _load_check_item(context, address.removeprefix(CHECK_PREFIX))
    entry_id, row = Address.from_string(address)
    changes, url = context.site.changes, urls.UP + urls.get_entry_url(address)
    context.dependencies.add(entry_id)
    if entry_id not in changes.entries:
        return None
    verdict, at_risk = changes.verdicts.get(address, "unchecked"), entry_id in changes.risks
    is_private = entry_id in changes.private_entries
    kind, title, status, date, retired, is_claim = entry_queries.get_entry_header(context.db, entry_id)
    if row:
        context.dependencies.add(f"claims {entry_id}")
        if (html := claim_queries.get_claim_html(context.db, address)) is None:
            return None
        return Item(
            address, "row", url, context.get_claim_text(entry_id, html), verdict, "", "", at_risk, retired, is_private
        )
    status, answers = changes.answered_questions.get(entry_id, (status, ()))
    title, verdict = context.site.policy.remove_local_paths(title), verdict if is_claim else ""
    return Item(entry_id, kind, url, title, verdict, status, date, at_risk, retired, is_private, tuple(answers))


def _load_check_item(context: RenderContext, check_id: str) -> Item | None:
    """Return the check's item. A check that names no claim and does not fail has the verdict `computed`."""
    context.dependencies.add(CHECK_PREFIX + check_id)
    if not (check := check_queries.get_check(context.db, check_id)):
        return None
    results = check_queries.list_results(context.db, check_id)
    verdict: str = combine_results(Result(row["regime"], Verdict(row["verdict"])) for row in results)[0].value
    verdict = "computed" if verdict == "holds" and not check["claim_count"] else verdict
    url = urls.UP + urls.get_check_url(check_id)
    title = filters.get_first_paragraph(context.site.policy.remove_local_paths(check["doc"]))
    changes = context.site.changes
    is_private, activity = check_id in changes.private_checks, changes.activity.get(check_id, "")
    return Item(check_id, "check", url, title, verdict, is_private=is_private, activity=activity, audit=check["audit"])
