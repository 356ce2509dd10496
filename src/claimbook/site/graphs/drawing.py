"""A graph that has been laid out, and the edges that graphs are made from."""

from typing import NamedTuple

from markupsafe import Markup

from claimbook.database.site_queries import links as link_queries
from claimbook.entries import placeholders
from claimbook.entries.ids import Address
from claimbook.site import urls
from claimbook.site.context import CHECK_PREFIX, RenderContext
from claimbook.site.entry_renderer import list_claim_checks


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Drawing:
    """HTML nodes over SVG edges, in an area of `width` by `height` pixels."""

    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = round(width), round(height)
        self._cards: list[str] = []
        self._edges: list[str] = []

    def add_card(self, address: str, box: Box, html: str, css_class: str = "") -> None:
        """Add the node `address`, with content `html`, at `box`. Horizontal positions are percentages."""
        left, width = 100 * box.x / self.width, 100 * box.width / self.width
        self._cards.append(
            f'<div class="slot{css_class}" data-id="{_escape_address(address)}" '
            f'style="left:{left:.2f}%;width:{width:.2f}%;'
            f'top:{box.y:.0f}px;height:{box.height:.0f}px">{html}</div>'
        )

    def add_edge(self, start: str, end: str, path: str, css_class: str) -> None:
        """Add an edge from the node `start` to the node `end`, along the SVG path data `path`."""
        self._edges.append(
            f'<path class="{css_class}" data-from="{_escape_address(start)}" '
            f'data-to="{_escape_address(end)}" d="{path}"/>'
        )

    @property
    def cards(self) -> Markup:
        return Markup("".join(self._cards))

    @property
    def edges(self) -> Markup:
        return Markup("".join(self._edges))


def _escape_address(address: str) -> str:
    return placeholders.escape_html(address) if " " in address else address


def get_edge_class(context: RenderContext, premise: str, dependent: str) -> str:
    """Return the CSS class of the edge from `premise` to `dependent`: `tests`, `risk` or `rests`."""
    if premise.startswith(CHECK_PREFIX):
        return "tests"
    risk = context.site.changes.risks.get(Address.from_string(dependent).entry)
    return "risk" if risk and premise in (risk[0], Address.from_string(risk[0]).entry) else "rests"


def list_premises(context: RenderContext, address: str) -> list[str]:
    """Return what the entry or claim at `address` depends on directly, and the checks that test it."""
    if address.startswith(CHECK_PREFIX):
        return []
    entry_id, row = Address.from_string(address)
    addresses = [] if row else link_queries.list_premises(context.db, address)
    context.dependencies.update((f"typed {address}", f"claims {entry_id}"))
    addresses = [
        premise
        for premise in sorted(addresses, key=urls.get_sort_key)
        if premise != address and context.get_item(premise)
    ]
    if address in context.site.changes.verdicts:
        addresses += [CHECK_PREFIX + check.id for check in list_claim_checks(context, address)]
    return addresses


def list_dependents(context: RenderContext, entry: str) -> list[str]:
    """Return the entries that depend directly on `entry` or on one of its claims."""
    context.dependencies.add(f"typed {entry}")
    addresses = set(link_queries.list_dependents(context.db, entry)) - {entry}
    context.dependencies.update(dependent for dependent in addresses if dependent.startswith("QUESTION-"))
    return sorted(filter(context.site.changes.entries.__contains__, addresses), key=urls.get_sort_key)
