"""Lay out the graph of a record with Graphviz, from left to right. Graphviz receives only the nodes' sizes."""

from typing import Any

from claimbook.entries.ids import Address
from claimbook.site.context import CHECK_PREFIX, RenderContext
from claimbook.site.graphs.drawing import Box, Drawing, get_edge_class

_HEIGHT, _CHECK_HEIGHT, _WIDTH, _CLAIMS_WIDTH, _PADDING = 66, 46, 216, 310, 6


def lay_out_graph(context: RenderContext, stacks: list[list[str]], edges: list[tuple[str, str]]) -> Drawing:
    """Lay out `stacks`, each a list of addresses that are drawn as one column, and `edges` between addresses."""
    import pygraphviz

    stacks = stacks[::-1]  # Graphviz draws connected components from the bottom up.
    ports = {address: (number, row) for number, stack in enumerate(stacks) for row, address in enumerate(stack)}
    lines = ["digraph { rankdir=LR; nodesep=0.2; ranksep=0.62; nslimit=8; mclimit=2; node [shape=plain]"]
    lines += [f"n{number} [label=<{_format_label(stack)}>]" for number, stack in enumerate(stacks)]
    for number, (premise, dependent) in enumerate(edges):
        ends = ("n{}:p{}:e".format(*ports[premise]), "n{}:p{}:w".format(*ports[dependent]))
        lines.append(f"{ends[0]} -> {ends[1]} [id={number}, arrowsize=0.6]")
    graph = pygraphviz.AGraph(string="\n".join([*lines, "}"]))
    graph.layout("dot")
    _, _, width, height = map(float, graph.graph_attr["bb"].split(","))
    drawing = Drawing(width, height)
    for number, stack in enumerate(stacks):
        x, y = map(float, graph.get_node(f"n{number}").attr["pos"].split(","))
        _add_stack(context, drawing, stack, x, height - y)
    for edge in sorted(graph.edges(), key=lambda edge: int(edge.attr["id"])):
        premise, dependent = edges[int(edge.attr["id"])]
        drawing.add_edge(premise, dependent, _format_path(edge, height), get_edge_class(context, premise, dependent))
    return drawing


def _get_stack_size(stack: list[str]) -> tuple[int, list[int]]:
    padding = _PADDING if len(stack) > 1 else 0
    width = _CLAIMS_WIDTH if any(Address.from_string(address).row for address in stack) else _WIDTH + 2 * padding
    return width, [padding + (_CHECK_HEIGHT if address.startswith(CHECK_PREFIX) else _HEIGHT) for address in stack]


def _format_label(stack: list[str]) -> str:
    width, heights = _get_stack_size(stack)
    cells = (f'<td port="p{row}" width="{width}" height="{height}"></td>' for row, height in enumerate(heights))
    rows = "".join(f"<tr>{cell}</tr>" for cell in cells)
    return f'<table border="0" cellspacing="0" cellpadding="0">{rows}</table>'


def _add_stack(context: RenderContext, drawing: Drawing, stack: list[str], x: float, y: float) -> None:
    width, heights = _get_stack_size(stack)
    left, top = x - width / 2, y - sum(heights) / 2
    if len(stack) == 1:
        drawing.add_card(stack[0], Box(left, top, width, heights[0]), context.render_item("node", stack[0]))
        return
    drawing.add_card("", Box(left, top - _PADDING / 2, width, sum(heights) + _PADDING), "", " stack")
    for address, height in zip(stack, heights, strict=True):
        box = Box(left + _PADDING, top + _PADDING / 2, width - 2 * _PADDING, height - _PADDING)
        drawing.add_card(address, box, context.render_item("node", address))
        top += height


def _format_path(edge: Any, height: float) -> str:
    points = (point.split(",") for point in edge.attr["pos"].partition(";")[0].split() if point[0] not in "es")
    first, *rest = (f"{float(x):.0f} {height - float(y):.0f}" for x, y in points)
    return f"M{first}C{' '.join(rest)}"
