"""The compiled cluster statistics of the Dirichlet-multinomial likelihood."""

import math
from typing import NamedTuple

from numpy.random import Generator

from bnpkit.jit import jit, jit_no_alloc, pass_by_reference
from bnpkit.jit_numerics import accept_proposal, sample_step
from bnpkit.partitions.mixture.state import PartitionState
from bnpkit.validation import Bools, Floats, Ints


@pass_by_reference
class CountStatistics(NamedTuple):
    """See `ClusterStatistics`. Densities omit the multinomial coefficients, which do not depend on the partition.

    The data are in CSR form: row i has `values[e]` in `columns[e]`, for e from `starts[i]` up to `starts[i + 1]`. That
    includes its missing entries, which are marked in `is_imputed` and hold imputed counts.
    """

    starts: Ints
    columns: Ints
    values: Floats
    is_imputed: Bools
    sums: Floats
    """For each slot, its count in each column, and last their total."""
    base: Floats
    concentration: Floats
    """One number."""
    column_buffer: Ints
    value_buffer: Floats
    learns_concentration: bool
    has_missing: bool

    def add_row(self, slot: int, row: int, sign: float) -> None:
        total = 0.0
        for e in range(self.starts[row], self.starts[row + 1]):
            self.sums[slot, self.columns[e]] += sign * self.values[e]
            total += self.values[e]
        self.sums[slot, len(self.base)] += sign * total

    def prepare_slot(self, slot: int) -> None:
        pass

    def score_row(self, row: int, slots: Ints, size: int, scores: Floats) -> None:
        start, end = self.starts[row], self.starts[row + 1]
        columns, values = self.columns[start:end], self.values[start:end]
        for m in range(size):
            scores[m] = _compute_log_polya(columns, values, self.sums[slots[m]], self.base, self.concentration[0])

    def update_slot(self, slot: int, row: int, sign: float) -> None:
        self.add_row(slot, row, sign)

    def impute_row(self, rng: Generator, slot: int, row: int) -> None:
        pass

    def score_member(self, row: int, slot: int) -> float:
        start, end = self.starts[row], self.starts[row + 1]
        self.add_row(slot, row, -1.0)
        score = _compute_log_polya(
            self.columns[start:end], self.values[start:end], self.sums[slot], self.base, self.concentration[0]
        )
        self.add_row(slot, row, 1.0)
        return score

    def bound_move_odds(self, row: int, partition: PartitionState, alpha: float) -> float:
        return math.inf

    def score_block(self, block: int, slots: Ints, size: int, scores: Floats) -> None:
        nonzero_count = _gather_nonzero(self.sums[block], self.column_buffer, self.value_buffer)
        columns, values = self.column_buffer[:nonzero_count], self.value_buffer[:nonzero_count]
        for m in range(size):
            scores[m] = _compute_log_polya(columns, values, self.sums[slots[m]], self.base, self.concentration[0])

    def resample_shared(self, rng: Generator, partition: PartitionState) -> None:
        if self.learns_concentration:
            _resample_concentration(rng, self, partition)
        if self.has_missing:
            _impute_counts(rng, self, partition)


@jit_no_alloc
def _compute_log_polya(columns: Ints, values: Floats, counts: Floats, base: Floats, concentration: float) -> float:
    """Return the log probability of one sequence with counts `values`, from a Pólya urn that holds `counts`."""
    total, product, row_total = 0.0, 1.0, 0.0
    for e in range(len(columns)):
        weight = concentration * base[columns[e]] + counts[columns[e]]
        row_total += values[e]
        if values[e] > 6.0:
            total += math.lgamma(weight + values[e]) - math.lgamma(weight)
            continue
        # Most counts are small, and multiplying is far cheaper than log-gamma.
        for step in range(int(values[e])):
            product *= weight + step
        if not 1e-150 < product < 1e150:
            total += math.log(product)
            product = 1.0
    weight = concentration + counts[len(base)]
    return total + math.log(product) - math.lgamma(weight + row_total) + math.lgamma(weight)


@jit_no_alloc
def _gather_nonzero(counts: Floats, columns: Ints, values: Floats) -> int:
    """Copy the non-zero `counts` and their columns to `values` and `columns`, and return their number."""
    nonzero_count = 0
    for column in range(len(columns)):
        columns[nonzero_count], values[nonzero_count] = column, counts[column]
        nonzero_count += counts[column] > 0.0
    return nonzero_count


@jit_no_alloc
def _resample_concentration(rng: Generator, statistics: CountStatistics, partition: PartitionState) -> None:
    """Make a Metropolis step on the log scale. The concentration per column has the prior density 1/(1 + c)²."""
    base, old, step = statistics.base, statistics.concentration[0], sample_step(rng)
    new, empty = old * math.exp(step), statistics.sums[partition.order[partition.cluster_count[0]]]
    log_ratio = step - 2.0 * math.log((len(base) + new) / (len(base) + old))
    for m in range(partition.cluster_count[0]):
        nonzero_count = _gather_nonzero(
            statistics.sums[partition.order[m]], statistics.column_buffer, statistics.value_buffer
        )
        columns, values = statistics.column_buffer[:nonzero_count], statistics.value_buffer[:nonzero_count]
        log_ratio += _compute_log_polya(columns, values, empty, base, new) - _compute_log_polya(
            columns, values, empty, base, old
        )
    if accept_proposal(rng, log_ratio):
        statistics.concentration[0] = new


@jit
def _impute_counts(rng: Generator, statistics: CountStatistics, partition: PartitionState) -> None:
    """Sample each cluster's proportions, overwriting its sums, and then the missing counts.

    Given the proportions, the counts that fall in a row's missing columns before its observed total is reached are
    negative multinomial. Summing over them leaves the multinomial distribution of the observed columns.
    """
    sums, column_count = statistics.sums, len(statistics.base)
    for m in range(partition.cluster_count[0]):
        slot, total = partition.order[m], 0.0
        for column in range(column_count):
            sums[slot, column] = rng.standard_gamma(
                statistics.concentration[0] * statistics.base[column] + sums[slot, column]
            )
            total += sums[slot, column]
        sums[slot, column_count] = total
    for row in range(len(partition.labels)):
        proportions, observed_total = sums[partition.labels[row]], 0.0
        observed_mass = proportions[column_count]
        for e in range(statistics.starts[row], statistics.starts[row + 1]):
            if statistics.is_imputed[e]:
                observed_mass -= proportions[statistics.columns[e]]
            else:
                observed_total += statistics.values[e]
        exposure = (
            rng.standard_gamma(observed_total) / max(observed_mass, 1e-12 * proportions[column_count])
            if observed_total > 0.0
            else 0.0
        )
        for e in range(statistics.starts[row], statistics.starts[row + 1]):
            if statistics.is_imputed[e]:
                statistics.values[e] = rng.poisson(exposure * proportions[statistics.columns[e]])
