"""The features and the missing values of new rows, given one draw."""

import math

import numpy as np

from bnpkit.features.cell_state import CellState
from bnpkit.features.cells import score_row
from bnpkit.features.constants import DETECTION
from bnpkit.features.likelihoods import FeatureLikelihood
from bnpkit.features.linalg import add_scaled, assign_scaled, compute_dot_product, scale_in_place
from bnpkit.features.noise import predictive
from bnpkit.features.noise.covariance import compute_directions
from bnpkit.inference.protocol import Draw
from bnpkit.jit import jit_fastmath, jit_no_alloc_fastmath
from bnpkit.validation import Floats

# Each row is inferred by this many short Gibbs chains, of which the second half is averaged.
CHAIN_COUNT, SWEEP_COUNT = 12, 6
# A chain starts from one of this many most frequent rows of the draw's Z.
MAX_PATTERNS = 256


def infer_features(likelihood: FeatureLikelihood, draw: Draw, x: Floats) -> Floats:
    """Return the posterior probability of each feature of `draw` in each row of `x`.

    All rows use the same random numbers, so a row's result depends on that row alone.
    """
    cells, weights, dof = _create_cells(likelihood, draw, x)
    patterns, counts = np.unique(draw.z, axis=0, return_counts=True) if draw.z.size else (draw.z[:1], np.ones(1))
    frequent = np.argsort(-counts, kind="stable")[:MAX_PATTERNS]
    sizes = draw.z.sum(axis=0)
    probabilities = np.zeros((len(x), len(weights)))
    _run_chains(
        cells,
        np.ascontiguousarray(weights),
        dof,
        np.ascontiguousarray(patterns[frequent], dtype=np.float64),
        np.ascontiguousarray(patterns[frequent] @ weights),
        np.log(counts[frequent]),
        np.log(sizes / (len(draw.z) + 1 - sizes)),
        np.random.default_rng(0).random((CHAIN_COUNT, SWEEP_COUNT, len(weights))),
        probabilities,
    )
    return np.minimum(probabilities, 1.0)


def impute_entries(likelihood: FeatureLikelihood, draw: Draw, x: Floats, probabilities: Floats) -> Floats:
    """Return `x` with each NaN replaced by its mean, given the `probabilities` of the row's features."""
    if predictive.has_noise_model(draw):
        mean = predictive.create_conditional_predictive(draw, probabilities, x).mean
    elif likelihood.kind == DETECTION:
        absent = np.exp(np.log1p(-np.minimum(probabilities, 1 - 1e-12)) @ draw.weights)
        mean = absent * draw.false_alarm + (1 - absent) * (1 - draw.miss)
    else:
        mean = probabilities @ draw.weights
    return np.where(np.isnan(x), mean, x)


def _create_cells(likelihood: FeatureLikelihood, draw: Draw, x: Floats) -> tuple[CellState, Floats, float]:
    """Return `x` and the weights with white noise, and the noise's degrees of freedom, or 0 for other noise."""
    if not predictive.has_noise_model(draw):
        cells = likelihood.bind(np.zeros_like(x))._replace(x=np.nan_to_num(x), observed=1.0 - np.isnan(x))
        cells.parameters[:] = [getattr(draw, name) for name in likelihood.parameter_names]
        return cells, draw.weights, 0.0
    is_missing = np.isnan(x) | (draw.column_scale == 0)
    rows, weights = np.where(is_missing, 0.0, x - draw.intercept) / draw.column_noise, draw.weights / draw.column_noise
    cells = likelihood.bind(np.zeros_like(x))._replace(parameters=np.ones(2))
    if not hasattr(draw, "noise_correlation"):
        return cells._replace(x=rows, observed=1.0 - is_missing), weights, draw.noise_dof
    whitening = np.ascontiguousarray(np.linalg.inv(np.linalg.cholesky(draw.noise_correlation)).T)
    columns, starts = np.ascontiguousarray(np.nonzero(is_missing)[1]), np.append(0, is_missing.sum(axis=1).cumsum())
    cells = cells._replace(x=rows @ whitening, directions=np.empty((len(columns), x.shape[1])), direction_starts=starts)
    compute_directions(whitening, columns, starts, cells.directions)
    return cells, weights @ whitening, draw.noise_dof


@jit_fastmath
def _run_chains(
    cells: CellState,
    weights: Floats,
    dof: float,
    patterns: Floats,
    pattern_means: Floats,
    pattern_log_counts: Floats,
    prior_log_odds: Floats,
    uniforms: Floats,
    probabilities: Floats,
) -> None:
    """Add the mean conditional probability of each entry to `probabilities`."""
    pattern_weights, row = np.empty(len(patterns)), np.empty(len(weights))
    for n in range(len(cells.x)):
        mean, half_dof = cells.mean[n], 0.5 * (dof - cells.direction_starts[n + 1] + cells.direction_starts[n])
        half_dof += 0.5 * compute_dot_product(cells.observed[n], cells.observed[n])
        for i in range(len(patterns)):
            pattern_weights[i] = pattern_log_counts[i] + _score_mean(cells, n, pattern_means[i], dof, half_dof)
        _accumulate_probabilities(pattern_weights)
        for chain in range(CHAIN_COUNT):
            start = 0  # stratified over the patterns' posterior
            while pattern_weights[start] < (chain + 0.5) / CHAIN_COUNT:
                start += 1
            assign_scaled(row, 1.0, patterns[start])
            assign_scaled(mean, 1.0, pattern_means[start])
            score = _score_mean(cells, n, mean, dof, half_dof)
            for sweep in range(SWEEP_COUNT):
                for k in range(len(weights)):
                    sign = 1.0 - 2.0 * row[k]
                    add_scaled(mean, sign, weights[k])
                    new_score = _score_mean(cells, n, mean, dof, half_dof)
                    probability = 1.0 / (1.0 + math.exp(-prior_log_odds[k] - sign * (new_score - score)))
                    if 2 * sweep >= SWEEP_COUNT:
                        probabilities[n, k] += 2.0 * probability / (CHAIN_COUNT * SWEEP_COUNT)
                    if (uniforms[chain, sweep, k] < probability) == (sign > 0.0):
                        row[k], score = row[k] + sign, new_score
                    else:
                        add_scaled(mean, -sign, weights[k])


@jit_no_alloc_fastmath
def _score_mean(cells: CellState, n: int, mean: Floats, dof: float, half_dof: float) -> float:
    score = score_row(cells, n, mean)
    return -half_dof * math.log(1.0 + 2.0 * abs(score) / dof) if dof else score


@jit_no_alloc_fastmath
def _accumulate_probabilities(log_weights: Floats) -> None:
    """Replace `log_weights` by their normalised cumulative probabilities."""
    maximum, total = -math.inf, 0.0
    for i in range(len(log_weights)):
        maximum = log_weights[i] if log_weights[i] > maximum else maximum
    for i in range(len(log_weights)):
        total += math.exp(log_weights[i] - maximum)
        log_weights[i] = total
    scale_in_place(log_weights, 1.0 / total)
