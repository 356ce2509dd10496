"""Gaussian noise around a sum of weights, which `LinearGaussian` and `ExponentialWeights` share."""

import math

from numpy.random import Generator

from bnpkit.features.cell_state import CellState
from bnpkit.features.constants import NOISE
from bnpkit.features.distributions import sample_standard_deviation
from bnpkit.features.linalg import Bits, add_scaled, compute_dot_product, project_difference
from bnpkit.jit import jit_no_alloc_fastmath
from bnpkit.numerics import LOG_2PI
from bnpkit.validation import Floats


@jit_no_alloc_fastmath
def get_row_precision(cells: CellState, n: int) -> float:
    """Return the inverse of the noise variance of row `n`."""
    return float(cells.row_precisions[n] / (cells.parameters[NOISE] * cells.parameters[NOISE]))


@jit_no_alloc_fastmath
def compute_log_odds(cells: CellState, n: int, weight: Floats, entry: float) -> float:
    """Return log p(row n | entry is 1) − log p(row n | entry is 0). `entry` is the current value."""
    x, observed, mean, shift = cells.x[n], cells.observed[n], cells.mean[n], entry - 0.5
    total = 0.0
    for d in range(len(x)):
        total += observed[d] * weight[d] * (x[d] - mean[d] + shift * weight[d])
    for j in range(cells.direction_starts[n], cells.direction_starts[n + 1]):
        projection = compute_dot_product(cells.directions[j], weight)
        total -= projection * (project_difference(cells.directions[j], x, mean) + shift * projection)
    return total * get_row_precision(cells, n)


@jit_no_alloc_fastmath
def score_row(cells: CellState, n: int, mean: Floats) -> float:
    """Return the log-likelihood of row `n` given `mean`, up to a term that does not depend on `mean`."""
    x, observed = cells.x[n], cells.observed[n]
    total = 0.0
    for d in range(len(x)):
        total += observed[d] * (x[d] - mean[d]) * (x[d] - mean[d])
    for j in range(cells.direction_starts[n], cells.direction_starts[n + 1]):
        projection = project_difference(cells.directions[j], x, mean)
        total -= projection * projection
    return -0.5 * total * get_row_precision(cells, n)


@jit_no_alloc_fastmath
def accumulate_quadratic(cells: CellState, column: Bits, start: int, stop: int) -> None:
    """Add to s and c in `cells.scratch`, where adding `column` with weight a adds s·a − c·a²/2 to the score."""
    slope, curvature = cells.scratch[0], cells.scratch[1]
    for n in range(start, stop):
        if column[n]:
            x, observed, mean, precision = cells.x[n], cells.observed[n], cells.mean[n], get_row_precision(cells, n)
            for d in range(len(x)):
                slope[d] += precision * observed[d] * (x[d] - mean[d])
            add_scaled(curvature, precision, observed)


@jit_no_alloc_fastmath
def sum_squared_errors(cells: CellState) -> tuple[float, float]:
    """Return the number of observed cells, and the sum of their squared errors weighted by `row_precisions`."""
    count, squares = 0.0, 0.0
    for n in range(len(cells.x)):
        x, observed, mean, precision = cells.x[n], cells.observed[n], cells.mean[n], cells.row_precisions[n]
        for d in range(len(x)):
            count += observed[d]
            squares += precision * observed[d] * (x[d] - mean[d]) * (x[d] - mean[d])
    return count, squares


@jit_no_alloc_fastmath
def compute_log_likelihood(cells: CellState) -> float:
    """Return log p(observed cells | Z, weights, parameters), up to a term that depends on `row_precisions`."""
    count, squares = sum_squared_errors(cells)
    noise = float(cells.parameters[NOISE])
    return -0.5 * squares / (noise * noise) - count * (math.log(noise) + 0.5 * LOG_2PI)


@jit_no_alloc_fastmath
def update_noise(rng: Generator, cells: CellState) -> None:
    """Resample the noise, if it is learned."""
    if cells.prior_rates[NOISE]:
        count, squares = sum_squared_errors(cells)
        cells.parameters[NOISE] = sample_standard_deviation(rng, cells.prior_rates[NOISE], count, squares)


@jit_no_alloc_fastmath
def impute_missing_cells(rng: Generator, cells: CellState) -> None:
    """Sample `cells.x` where it is not observed, given `cells.mean`."""
    for n in range(len(cells.x)):
        deviation = 1.0 / math.sqrt(get_row_precision(cells, n))
        for d in range(cells.x.shape[1]):
            if not cells.observed[n, d]:
                cells.x[n, d] = cells.mean[n, d] + deviation * rng.standard_normal()


@jit_no_alloc_fastmath
def impute_directions(rng: Generator, cells: CellState, n: int) -> None:
    """Sample row `n` of `cells.x` along its missing directions, given `cells.mean`."""
    x, deviation = cells.x[n], 1.0 / math.sqrt(get_row_precision(cells, n))
    for j in range(cells.direction_starts[n], cells.direction_starts[n + 1]):
        direction = cells.directions[j]
        add_scaled(x, deviation * rng.standard_normal() - project_difference(direction, x, cells.mean[n]), direction)
