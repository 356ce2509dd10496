"""The dependency graph: risk, impact and cycles. No function recurses, so a chain can have any length."""

from collections import defaultdict, deque
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from claimbook.entries.ids import Address

Edge = tuple[str, str]
"""An entry, and the address that it depends on."""


@dataclass(frozen=True, slots=True)
class Risk:
    """An entry depends on `step`, and through it on `root`, whose verdict or status is `cause`."""

    step: str
    root: str
    cause: str


class Reached(NamedTuple):
    """An entry that depends directly on `step`, and in `depth` steps on `root`."""

    entry: str
    step: str
    root: str
    depth: int


def get_entry_id(address: str) -> str:
    """Return the id of the entry in the canonical `address`."""
    return Address.from_string(address).entry


class DependencyGraph:
    """Entries, each depending on other entries or on single claims.

    An entry stands for all its claims, and a paper also for the claims in its readings.
    """

    def __init__(self, edges: Iterable[Edge], papers: Iterable[tuple[str, str]] = ()) -> None:
        """Build the graph from `edges`, and from `papers`, which pairs each reading with the paper that it is of."""
        self._edges_by_entry: defaultdict[str, list[Edge]] = defaultdict(list)
        self._edges_by_address: defaultdict[str, list[Edge]] = defaultdict(list)
        for edge in sorted(set(edges)):
            self._edges_by_entry[get_entry_id(edge[1])].append(edge)
            self._edges_by_address[edge[1]].append(edge)
        self._papers_by_reading: defaultdict[str, list[str]] = defaultdict(list)
        for reading, paper in papers:
            self._papers_by_reading[reading].append(paper)

    def _get_incoming_edges(self, address: str) -> list[Edge]:
        entry, row = Address.from_string(address)
        if not row:
            return self._edges_by_entry.get(address, [])
        edges = self._edges_by_address.get(address, []) + [
            (dependent, address) for dependent, _ in self._edges_by_address.get(entry, [])
        ]
        for paper in self._papers_by_reading.get(entry, []):
            edges += [edge for edge in self._edges_by_address.get(paper, []) if edge[0] != entry]
        return edges

    def find_dependents(self, roots: Iterable[str], excluded: Container[str] = ()) -> Iterator[Reached]:
        """Yield each entry that depends on one of `roots`, once, nearest first. Paths end before `excluded` entries."""
        queue = deque((root, root, 1) for root in roots)
        visited = set()
        while queue:
            address, root, depth = queue.popleft()
            for entry, step in self._get_incoming_edges(address):
                if entry not in visited and entry != root and entry not in excluded:
                    visited.add(entry)
                    queue.append((entry, root, depth + 1))
                    yield Reached(entry, step, root, depth)

    def compute_risks(self, causes: Mapping[str, str], accepts: Mapping[str, Mapping[str, str]]) -> dict[str, Risk]:
        """Return the nearest cause that reaches each entry, on a path along which no entry accepts it.

        Args:
            causes: The verdict or status of each refuted, reworded or retired address.
            accepts: For each entry, the cause that it allows for at each address.
        """
        accepting = defaultdict(set)
        for entry, accepted in accepts.items():
            for address, cause in accepted.items():
                accepting[address, cause].add(entry)
        # Roots that the same entries accept, which is nearly always none, propagate in one pass.
        groups = defaultdict(list)
        for root, cause in sorted(causes.items()):
            entry = get_entry_id(root)
            names = root, entry, *self._papers_by_reading.get(entry, ())
            groups[frozenset().union(*(accepting[name, cause] for name in names))].append(root)
        paths = [path for excluded, roots in groups.items() for path in self.find_dependents(roots, excluded)]
        paths.sort(key=lambda path: path.depth, reverse=True)
        return {path.entry: Risk(path.step, path.root, causes[path.root]) for path in paths}

    def find_cycles(self) -> list[list[str]]:
        """Return each set of entries that depend on one another."""
        return [
            component
            for component in self._iter_components()
            if len(component) > 1 or (component[0], component[0]) in self._edges_by_address.get(component[0], [])
        ]

    def count_dependents(self, addresses: Iterable[str]) -> dict[str, int]:
        """Return the number of entries that rest on each of `addresses`, through any number of steps."""
        closures: dict[str, int] = {}  # A bit set of an entry and of all that rest on it.
        first_bit = 0
        for component in self._iter_components():
            bits = ((1 << len(component)) - 1) << first_bit
            first_bit += len(component)
            for entry in component:
                for dependent, _ in self._get_incoming_edges(entry):
                    bits |= closures.get(dependent, 0)
            closures.update(dict.fromkeys(component, bits))
        counts = {}
        for address in addresses:
            bits = 0
            for dependent, _ in self._get_incoming_edges(address):
                bits |= closures[dependent]
            counts[address] = bits.bit_count()
        return counts

    def _iter_components(self) -> Iterator[list[str]]:
        """Yield the strongly connected components (Tarjan 1972), each after all that depend on it."""
        low_links: dict[str, float] = {}
        stack: list[str] = []
        for start in self._edges_by_entry:
            if start in low_links:
                continue
            low_links[start] = 0
            stack.append(start)
            path = [(start, 0, iter(self._get_incoming_edges(start)))]
            while path:
                entry, index, edges = path[-1]
                for dependent, _ in edges:
                    if dependent not in low_links:
                        low_links[dependent] = len(stack)
                        path.append((dependent, len(stack), iter(self._get_incoming_edges(dependent))))
                        stack.append(dependent)
                        break
                    low_links[entry] = min(low_links[entry], low_links[dependent])
                else:
                    path.pop()
                    if low_links[entry] == index:
                        low_links.update(dict.fromkeys(stack[index:], float("inf")))
                        yield sorted(stack[index:])
                        del stack[index:]
                    else:
                        low_links[path[-1][0]] = min(low_links[path[-1][0]], low_links[entry])
