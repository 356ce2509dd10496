"""Lay out an entry with its premises above it and its dependents below it.

Graphviz takes milliseconds for even the smallest graph, and a record has thousands of these. Rows of a few cards need
no search for a layout.
"""

from collections.abc import Callable

from claimbook.site.context import RenderContext
from claimbook.site.graphs.drawing import Box, Drawing, get_edge_class, list_dependents, list_premises

MAX_DEPTH, MAX_ROW_LENGTH = 2, 4
_WIDTH, _CARD_WIDTH, _CARD_HEIGHT, _GAP, _ROW_GAP = 736, 172, 70, 16, 44


def lay_out_neighbourhood(context: RenderContext, entry: str) -> tuple[Drawing, int] | None:
    """Return the drawing around `entry` and the number of nodes omitted, or None if it has no neighbours."""
    visited = {entry}
    above, upward, omitted_above = _collect_rows(context, entry, list_premises, visited)
    below, downward, omitted_below = _collect_rows(context, entry, list_dependents, visited)
    if not above and not below:
        return None
    rows = [*reversed(above), [entry], *below]
    drawing = Drawing(_WIDTH, len(rows) * (_CARD_HEIGHT + _ROW_GAP) - _ROW_GAP)
    boxes = {}
    for level, row in enumerate(rows):
        width = _CARD_WIDTH if len(row) > 3 else _CARD_WIDTH + 52
        left = (_WIDTH - len(row) * (width + _GAP) + _GAP) / 2
        for index, address in enumerate(row):
            boxes[address] = Box(left + index * (width + _GAP), level * (_CARD_HEIGHT + _ROW_GAP), width, _CARD_HEIGHT)
            drawing.add_card(
                address, boxes[address], context.render_item("node", address), " current" if address == entry else ""
            )
    for premise, dependent in [(target, source) for source, target in upward] + downward:
        drawing.add_edge(
            premise,
            dependent,
            _format_curve(boxes[premise], boxes[dependent]),
            get_edge_class(context, premise, dependent),
        )
    return drawing, omitted_above + omitted_below


def _collect_rows(
    context: RenderContext, entry: str, list_neighbours: Callable[[RenderContext, str], list[str]], visited: set[str]
) -> tuple[list[list[str]], list[tuple[str, str]], int]:
    """Return the rows in one direction, the edges between consecutive rows, and the number of nodes omitted."""
    rows, edges, omitted_count, row = [], [], 0, [entry]
    for _ in range(MAX_DEPTH):
        reached = [
            (source, target)
            for source in row
            for target in context.get_cached(list_neighbours, source)
            if target not in visited
        ]
        candidates = list(dict.fromkeys(target for _, target in reached))
        if not candidates:
            break
        if len(candidates) > MAX_ROW_LENGTH:
            # Nodes on the risk's path are omitted last.
            path = {
                target
                for source, target in reached
                if list_neighbours is list_premises and get_edge_class(context, target, source) == "risk"
            }
            selected = set(sorted(candidates, key=lambda target: target not in path)[:MAX_ROW_LENGTH])
            omitted_count += len(candidates) - MAX_ROW_LENGTH
            candidates = [target for target in candidates if target in selected]
        rows.append(row := candidates)
        visited.update(row)
        edges += [(source, target) for source, target in reached if target in row]
    return rows, edges, omitted_count


def _format_curve(upper: Box, lower: Box) -> str:
    start, end = upper.x + upper.width / 2, lower.x + lower.width / 2
    # Offset the endpoints along each node's side, so that arrowheads do not overlap.
    offset = max(-50, min(50, (end - start) / 5))
    start, end, top, bottom = start + offset, end - offset, upper.y + upper.height, lower.y - 7
    return f"M{start:.0f} {top:.0f}C{start:.0f} {top + 22:.0f} {end:.0f} {bottom - 22:.0f} {end:.0f} {bottom:.0f}"
