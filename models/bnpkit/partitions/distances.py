"""Distances between rows, and the sparse graph of possible links to which each form is converted."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bnpkit.validation import (
    Floats,
    Ints,
    require_all,
    require_array,
    require_integer,
    require_positive,
    to_float_array,
)

# A pair costs 12 bytes, and 16 more in each chain that learns the decay.
MAX_LINKS = 30_000_000


class LinkGraph(NamedTuple):
    """The possible links, in CSR form: those of row i have indices from `starts[i]` up to `starts[i + 1]`."""

    starts: Ints
    targets: NDArray[np.int32]
    distances: Floats

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.starts) - 1

    def get_sources(self) -> Ints:
        """Return the source row of each link."""
        return np.repeat(np.arange(self.size), np.diff(self.starts))

    def is_sequential(self) -> bool:
        """Return whether every link points to an earlier row."""
        return bool((self.targets < self.get_sources()).all())

    def sum_by_source(self, values: Floats) -> Floats:
        """Return, for each row, the sum of `values` over its links."""
        sums, has_links = np.zeros(self.size), np.diff(self.starts) > 0
        sums[has_links] = np.add.reduceat(values, self.starts[:-1][has_links])
        return sums

    def sample_links(self, rng: np.random.Generator, weights: Floats, alpha: float, sample_count: int) -> Ints:
        """Sample each row's link in proportion to `weights`, or a self-link to `alpha`, as `sample_count` × rows."""
        # One search serves all rows, because their link probabilities are concatenated in one cumulative sum.
        normalizers = alpha + self.sum_by_source(weights)
        ends = np.cumsum(np.append(0.0, weights / np.repeat(normalizers, np.diff(self.starts))))
        link = np.searchsorted(ends, ends[self.starts[:-1]] + rng.random((sample_count, self.size)), side="right") - 1
        return np.where(link < self.starts[1:], np.append(self.targets, 0)[link], np.arange(self.size))


class Distances(ABC):
    """The distances among `size` rows."""

    size: int

    @abstractmethod
    def build_graph(self, max_distance: float) -> LinkGraph:
        """Return the pairs at finite distances. Those at `max_distance` or beyond may be omitted."""

    @abstractmethod
    def measure_from_new(self, at: ArrayLike | None) -> Floats:
        """Return the distances from new rows, located at `at`, to these rows, as new rows × `size`."""


@dataclass(eq=False, init=False)
class Sequential(Distances):
    """Distances in time, where a row may link only to earlier rows.

    Args:
        times: The time of each row, in non-decreasing order.
        cutoff: If given, links of this length or longer are forbidden.

    Raises:
        TypeError: If `times` are not numbers.
        ValueError: If `times` are not finite and sorted.
    """

    times: Floats
    cutoff: float

    def __init__(self, times: ArrayLike, *, cutoff: float | None = None) -> None:
        self.times, self.cutoff = _require_times("times", times), _require_cutoff(cutoff)
        self.size = len(self.times)
        require_all("times", self.times, np.diff(self.times, prepend=-np.inf) >= 0, "be in order (sort the rows)")

    def build_graph(self, max_distance: float) -> LinkGraph:
        max_distance, row_indices = min(max_distance, self.cutoff), np.arange(self.size)
        # With this margin, only the comparison of distances in `_build_graph` decides borderline pairs.
        margin = 4 * np.spacing(np.abs(self.times).max())
        lengths = row_indices - np.searchsorted(self.times, self.times - max_distance - margin)
        _require_link_count(int(lengths.sum()))
        sources = np.repeat(row_indices.astype(np.int32), lengths)
        targets = np.arange(len(sources), dtype=np.int32)
        targets += np.repeat((row_indices - np.cumsum(lengths)).astype(np.int32), lengths)
        return _build_graph(self.size, sources, targets, self.times[sources] - self.times[targets], max_distance)

    def measure_from_new(self, at: ArrayLike | None) -> Floats:
        if at is None:
            raise ValueError("at must give the time of each new row")
        distances = _require_times("at", at)[:, None] - self.times
        return np.where((distances >= 0) & (distances < self.cutoff), distances, np.inf)


@dataclass(eq=False, init=False)
class Euclidean(Distances):
    """Euclidean distances, where a row may link to any other.

    Args:
        points: The coordinates of each row.
        cutoff: If given, links of this length or longer are forbidden.

    Raises:
        ValueError: If `points` are not finite.
    """

    points: Floats
    cutoff: float

    def __init__(self, points: ArrayLike, *, cutoff: float | None = None) -> None:
        self.points, self.cutoff = _require_points("points", points), _require_cutoff(cutoff)
        self.size = len(self.points)

    def build_graph(self, max_distance: float) -> LinkGraph:
        from scipy.spatial import KDTree

        max_distance, tree = min(max_distance, self.cutoff), KDTree(self.points)
        _require_link_count(int(tree.count_neighbors(tree, max_distance)) - self.size)
        pairs = tree.sparse_distance_matrix(tree, max_distance, output_type="ndarray")
        pairs = pairs[np.lexsort((pairs["j"], pairs["i"]))]
        return _build_graph(self.size, pairs["i"], pairs["j"], pairs["v"], max_distance)

    def measure_from_new(self, at: ArrayLike | None) -> Floats:
        from scipy.spatial.distance import cdist

        if at is None or (points := _require_points("at", at)).shape[1] != self.points.shape[1]:
            raise ValueError(f"at must give the {self.points.shape[1]} coordinates of each new row")
        distances = cdist(points, self.points)
        return np.where(distances < self.cutoff, distances, np.inf)


class DistanceMatrix(Distances):
    """Entry (i, j) is the distance from i to j. Infinity, or no entry in a SciPy sparse matrix, forbids the link."""

    sources: NDArray[Any]
    targets: NDArray[Any]

    def __init__(self, matrix: Any) -> None:
        is_sparse = hasattr(matrix, "tocoo")
        matrix = matrix.tocsr().tocoo() if is_sparse else to_float_array("distances", matrix)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.shape[0] == 0:
            hint = "; for times, pass Sequential(times)" * (matrix.ndim == 1)
            raise ValueError(f"distances must be a square matrix, got shape {matrix.shape}{hint}")
        self.size = matrix.shape[0]
        self.sources, self.targets = (matrix.row, matrix.col) if is_sparse else np.nonzero(matrix != np.inf)
        self.values = to_float_array("distances", matrix.data) if is_sparse else matrix[self.sources, self.targets]
        if not (is_valid := (self.values >= 0) | (self.sources == self.targets)).all():
            i, j, value = (part[np.argmin(is_valid)] for part in (self.sources, self.targets, self.values))
            raise ValueError(f"distances must not be negative or NaN, but distances[{i}, {j}] is {value}")

    def build_graph(self, max_distance: float) -> LinkGraph:
        _require_link_count(int((self.values < max_distance).sum()))
        return _build_graph(self.size, self.sources, self.targets, self.values, max_distance)

    def measure_from_new(self, at: ArrayLike | None) -> Floats:
        if at is None or (distances := to_float_array("at", at)).ndim != 2 or distances.shape[1] != self.size:
            raise ValueError(f"at must be a matrix of distances from each new row to the {self.size} fitted rows")
        require_all("at", distances, distances >= 0, "not be negative or NaN")
        return distances


DistancesLike: TypeAlias = Distances | int | ArrayLike


def to_distances(distances: DistancesLike, *, size: int | None = None) -> Distances:
    """Convert a matrix, or an integer n (meaning times 0 to n − 1), to `Distances`.

    Raises:
        ValueError: If `size` is given and differs from the number of rows in `distances`.
    """
    if isinstance(distances, Integral):
        distances = Sequential(np.arange(require_integer("the number of rows", distances)))
    elif not isinstance(distances, Distances):
        distances = DistanceMatrix(distances)
    if size is not None and distances.size != size:
        raise ValueError(f"distances must cover the {size} rows given, but cover {distances.size}")
    return distances


def _build_graph(
    size: int, sources: NDArray[Any], targets: NDArray[Any], distances: Floats, max_distance: float
) -> LinkGraph:
    """Build the graph of the pairs, sorted by source, that join different rows at less than `max_distance`."""
    if not (is_kept := (distances < max_distance) & (sources != targets)).all():
        sources, targets, distances = sources[is_kept], targets[is_kept], distances[is_kept]
    starts = np.searchsorted(sources, np.arange(size + 1, dtype=sources.dtype))
    return LinkGraph(starts, np.ascontiguousarray(targets, dtype=np.int32), np.ascontiguousarray(distances))


def _require_link_count(link_count: int) -> None:
    if link_count > MAX_LINKS:
        raise ValueError(
            f"distances allow {link_count:,} links, and the limit is {MAX_LINKS:,}; "
            "give a cutoff, as in Sequential(times, cutoff=100), a sparse matrix, or a WindowDecay of fixed width"
        )


def _require_cutoff(cutoff: float | None) -> float:
    return np.inf if cutoff is None or cutoff == np.inf else require_positive("cutoff", cutoff)


def _require_times(name: str, times: ArrayLike) -> Floats:
    if np.asarray(times).dtype.kind in "mM":  # they would silently become counts of an arbitrary unit
        raise TypeError(f"{name} must be numbers; choose a unit, as in (dates - dates[0]) / np.timedelta64(1, 'D')")
    return require_array(name, times, ndim=(0, 1)).reshape(-1)


def _require_points(name: str, points: ArrayLike) -> Floats:
    values = require_array(name, points, ndim=(1, 2))
    return values.reshape(len(values), -1)
