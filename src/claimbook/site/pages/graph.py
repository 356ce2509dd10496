"""The graph of the whole record or, for a large record, the subgraph around its checked claims."""

from collections import Counter
from collections.abc import Iterator

from claimbook.database.connection import Database
from claimbook.database.site_queries import checks as check_queries
from claimbook.database.site_queries import claims as claim_queries
from claimbook.database.site_queries import links as link_queries
from claimbook.entries.ids import Address
from claimbook.site import urls
from claimbook.site.change_detection import compute_signature
from claimbook.site.context import CHECK_PREFIX, RenderContext, Site
from claimbook.site.graphs.drawing import list_dependents, list_premises
from claimbook.site.graphs.layout import lay_out_graph
from claimbook.site.jobs import Job
from claimbook.site.pages.lists import list_readings

MAX_NODES, MAX_SUBGRAPH_NODES, MAX_EDGES = 200, 60, 400
_MAX_NEIGHBOURS, _MAX_HUBS = 4, 10


def plan_jobs(site: Site, db: Database) -> Iterator[Job]:
    """Yield the job for the graph page."""
    changes = site.changes
    if len(changes.entries) <= MAX_NODES and _is_within_limits(db):
        checks = [CHECK_PREFIX + check_id for check_id in check_queries.get_check_paths(db)]
        entry_ids = list(changes.entries)
        yield Job("graph", compute_signature(entry_ids, checks), _render_whole_graph, (entry_ids, checks), 50)
    else:
        hubs = link_queries.list_top_premises(db, _MAX_HUBS)
        refuted_first = sorted(changes.verdicts, key=lambda key: changes.verdicts[key] not in ("fails", "partial"))
        roots = refuted_first[: MAX_SUBGRAPH_NODES // 4] + [entry_id for entry_id, _ in hubs[:4]]
        yield Job("graph", compute_signature(roots, hubs), _render_subgraph, (roots, hubs), 50)


def _is_within_limits(db: Database) -> bool:
    node_count, edge_count = link_queries.count_nodes_and_edges(db)
    return node_count <= MAX_NODES and edge_count <= MAX_EDGES


def _render_whole_graph(context: RenderContext, entry_ids: list[str], checks: list[str]) -> None:
    context.dependencies.update(f"claims {entry_id}" for entry_id in entry_ids)
    addresses = sorted(entry_ids + claim_queries.list_table_claim_ids(context.db), key=urls.get_sort_key)
    _render_graph(context, addresses + checks, [], is_whole=True)


def _render_subgraph(context: RenderContext, roots: list[str], hubs: list[tuple[str, int]]) -> None:
    """Render each of `roots` with its checks, and then its neighbours, up to MAX_SUBGRAPH_NODES."""
    candidates = []
    for root in roots:
        candidates += [root, *(key for key in list_premises(context, root) if key.startswith(CHECK_PREFIX))]
    for root in roots:
        candidates += list_premises(context, root)[:_MAX_NEIGHBOURS]
        candidates += list_dependents(context, Address.from_string(root).entry)[:_MAX_NEIGHBOURS]
    selected = list(dict.fromkeys(candidates))[:MAX_SUBGRAPH_NODES]
    addresses = {*selected, *(Address.from_string(address).entry for address in selected)}
    _render_graph(context, sorted(addresses, key=urls.get_sort_key), hubs, is_whole=False)


def _render_graph(context: RenderContext, addresses: list[str], hubs: list[tuple[str, int]], *, is_whole: bool) -> None:
    nodes = set(addresses)
    edges = [(premise, key) for key in addresses for premise in list_premises(context, key) if premise in nodes]
    del edges[MAX_EDGES:]
    stacks = _group_into_stacks(context, addresses, edges)
    stack_heads = {address: stack[0] for stack in stacks for address in stack}
    edges = [edge for edge in edges if not (edge[0].startswith(CHECK_PREFIX) and stack_heads[edge[0]] == edge[1])]
    connected = {address for edge in edges for address in edge}
    isolated = [stack[0] for stack in stacks if len(stack) == 1 and stack[0] not in connected]
    stacks = [stack for stack in stacks if len(stack) > 1 or stack[0] in connected]
    drawing = lay_out_graph(context, stacks, edges) if stacks else None
    context.render_page(
        urls.get_list_url("graph"), "graph.html", drawing=drawing, isolated=isolated, hubs=hubs, is_whole=is_whole
    )


def _group_into_stacks(context: RenderContext, addresses: list[str], edges: list[tuple[str, str]]) -> list[list[str]]:
    """Group each claim with its entry, each reading with its paper, and a check of one entry with that entry."""
    stacks: dict[str, list[str]] = {}
    for address in addresses:
        stacks.setdefault(Address.from_string(address).entry, []).append(address)
    out_degrees = Counter(premise for premise, _ in edges)
    for premise, address in edges:
        if premise.startswith(CHECK_PREFIX) and out_degrees[premise] == 1 and not Address.from_string(address).row:
            stacks[address] += stacks.pop(premise, [])
    for paper_id in [entry_id for entry_id in stacks if entry_id.startswith("LIT-")]:
        for reading_id in list_readings(context, paper_id):
            if not reading_id.startswith("LIT-"):
                stacks[paper_id] += stacks.pop(reading_id, [])
    return list(stacks.values())
