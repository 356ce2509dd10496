"""The three feature likelihoods, compiled, for any sampler that stores Z and the weights.

Build the state in Python with `cells = likelihood.bind(x)`. The sampler owns two arrays: `z`, uint8, features × rows,
and `weights`, float64, features × dimensions. `cells.mean` always equals zᵀ · weights.

    for k in range(len(z)):
        for n in range(z.shape[1]):
            log_odds = prior_log_odds + compute_log_odds(cells, n, weights[k], float(z[k, n]))
            set_entry(cells, n, weights[k], z[k], sample_bernoulli_logit(rng, log_odds))
    update_weights(rng, cells, z, weights)

A feature's odds in one row do not depend on its entries in other rows, so a whole column may be drawn at once. To move
a column with its weights integrated out, call `add_column(..., -1.0)`, compare candidates by `compute_log_evidence`,
and put the winner back with `sample_column_weights`.

Missing cells add nothing to any of these.
"""

from numpy.random import Generator

from bnpkit.features.cell_state import CellState, dispatch_by_likelihood
from bnpkit.features.distributions import (
    sample_bernoulli_logit,
)
from bnpkit.features.kernels import additive, detection, exponential, gaussian
from bnpkit.features.linalg import Bits, add_scaled, compute_dot_product, fill_zeros
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath
from bnpkit.validation import Floats

compute_log_odds = dispatch_by_likelihood(
    additive.compute_log_odds, additive.compute_log_odds, detection.compute_log_odds
)
score_row = dispatch_by_likelihood(additive.score_row, additive.score_row, detection.score_row)
compute_log_likelihood = dispatch_by_likelihood(
    additive.compute_log_likelihood, additive.compute_log_likelihood, detection.compute_log_likelihood
)
update_parameters = dispatch_by_likelihood(
    gaussian.update_parameters, exponential.update_parameters, detection.update_parameters
)
_accumulate_quadratic = dispatch_by_likelihood(
    additive.accumulate_quadratic, additive.accumulate_quadratic, detection.accumulate_quadratic
)
_compute_weight_evidence = dispatch_by_likelihood(
    gaussian.compute_weight_evidence, exponential.compute_weight_evidence, detection.compute_weight_evidence
)
_sample_weight = dispatch_by_likelihood(gaussian.sample_weight, exponential.sample_weight, detection.sample_weight)


@jit_no_alloc_fastmath
def set_entry(cells: CellState, n: int, weight: Floats, column: Bits, value: bool) -> None:
    """Set `column[n]` to `value`, and update `cells.mean`. Values along missing directions keep their noise."""
    if value != (column[n] == 1):
        column[n], sign = value, 1.0 if value else -1.0
        add_scaled(cells.mean[n], sign, weight)
        for j in range(cells.direction_starts[n], cells.direction_starts[n + 1]):
            add_scaled(cells.x[n], sign * compute_dot_product(cells.directions[j], weight), cells.directions[j])


@jit_no_alloc_fastmath
def compute_column_log_odds(cells: CellState, column: Bits, weight: Floats, log_odds: Floats) -> None:
    """Fill `log_odds` with one feature's `compute_log_odds` for every row."""
    for n in range(len(column)):
        log_odds[n] = compute_log_odds(cells, n, weight, float(column[n]))


@jit_fastmath
def sweep_entries(rng: Generator, cells: CellState, z: Bits, weights: Floats, prior_log_odds: Floats) -> None:
    """Resample every entry of `z`, under independent priors with `prior_log_odds` (in the shape of `z`)."""
    for n in range(z.shape[1]):
        for k in range(len(z)):
            log_odds = prior_log_odds[k, n] + compute_log_odds(cells, n, weights[k], float(z[k, n]))
            set_entry(cells, n, weights[k], z[k], sample_bernoulli_logit(rng, log_odds))


@jit_no_alloc_fastmath
def add_column(cells: CellState, column: Bits, weight: Floats, sign: float) -> None:
    """Add a feature to `cells.mean` (`sign` 1), or subtract it (`sign` −1)."""
    for n in range(len(column)):
        if column[n]:
            add_scaled(cells.mean[n], sign, weight)


@jit_no_alloc_fastmath
def _compute_quadratic(cells: CellState, column: Bits, start: int, stop: int) -> None:
    """Store s and c in `cells.scratch`, where adding `column` with weight a adds s·a − c·a²/2 to the score."""
    fill_zeros(cells.scratch[0])
    fill_zeros(cells.scratch[1])
    _accumulate_quadratic(cells, column, start, stop)


@jit_no_alloc_fastmath
def compute_range_log_evidence(cells: CellState, column: Bits, start: int, stop: int) -> float:
    """As `compute_log_evidence`, for a `column` that is zero outside rows `start` to `stop` − 1."""
    _compute_quadratic(cells, column, start, stop)
    total = 0.0
    for d in range(cells.x.shape[1]):
        total += _compute_weight_evidence(cells, cells.scratch[0, d], cells.scratch[1, d])
    return total


@jit_no_alloc_fastmath
def compute_log_evidence(cells: CellState, column: Bits) -> float:
    """Return the log Bayes factor for adding `column` as a feature, with its weights integrated out."""
    return compute_range_log_evidence(cells, column, 0, len(column))


@jit_no_alloc_fastmath
def sample_column_weights(rng: Generator, cells: CellState, column: Bits, weight: Floats) -> None:
    """Sample `weight` for a `column` that is not in `cells.mean`, and add it. An empty column uses the prior."""
    _compute_quadratic(cells, column, 0, len(column))
    for d in range(len(weight)):
        weight[d] = _sample_weight(rng, cells, cells.scratch[0, d], cells.scratch[1, d])
    add_column(cells, column, weight, 1.0)


@jit_no_alloc_fastmath
def recompute_mean(cells: CellState, z: Bits, weights: Floats) -> None:
    """Set `cells.mean` to zᵀ · weights."""
    for n in range(len(cells.mean)):
        fill_zeros(cells.mean[n])
        for k in range(len(z)):
            if z[k, n]:
                add_scaled(cells.mean[n], 1.0, weights[k])


@jit_no_alloc_fastmath
def _sample_weights_by_column(rng: Generator, cells: CellState, z: Bits, weights: Floats) -> None:
    for k in range(len(z)):
        add_column(cells, z[k], weights[k], -1.0)
        sample_column_weights(rng, cells, z[k], weights[k])


_sample_all_weights = dispatch_by_likelihood(
    gaussian.sample_all_weights, _sample_weights_by_column, _sample_weights_by_column, allocates=True
)


@jit_fastmath
def update_weights(rng: Generator, cells: CellState, z: Bits, weights: Floats) -> None:
    """Resample the weights given Z, then every learned parameter. Empty columns are allowed."""
    _sample_all_weights(rng, cells, z, weights)
    recompute_mean(cells, z, weights)
    update_parameters(rng, cells, weights)
