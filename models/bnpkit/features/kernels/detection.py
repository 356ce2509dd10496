"""The binary likelihood `NoisyDetection`. The functions correspond to those in `additive` and `gaussian`."""

import math

from numpy.random import Generator

from bnpkit.features.cell_state import CellState
from bnpkit.features.constants import DENSITY, FALSE_ALARM, MISS
from bnpkit.features.distributions import sample_bernoulli_logit, sample_probability
from bnpkit.features.linalg import Bits, sum_entries
from bnpkit.jit import jit_no_alloc_fastmath
from bnpkit.validation import Floats


@jit_no_alloc_fastmath
def compute_log_odds(cells: CellState, n: int, weight: Floats, entry: float) -> float:
    x, observed, mean = cells.x[n], cells.observed[n], cells.mean[n]
    one_gain, zero_gain = _compute_log_ratios(cells)
    total = 0.0
    for d in range(len(x)):
        total += weight[d] * (mean[d] == entry) * (x[d] * (one_gain - zero_gain) + observed[d] * zero_gain)
    return total


@jit_no_alloc_fastmath
def score_row(cells: CellState, n: int, mean: Floats) -> float:
    x, observed = cells.x[n], cells.observed[n]
    one_gain, zero_gain = _compute_log_ratios(cells)
    total = 0.0
    for d in range(len(x)):
        total += (mean[d] > 0.5) * (x[d] * (one_gain - zero_gain) + observed[d] * zero_gain)
    return total


@jit_no_alloc_fastmath
def accumulate_quadratic(cells: CellState, column: Bits, start: int, stop: int) -> None:
    slope = cells.scratch[0]
    one_gain, zero_gain = _compute_log_ratios(cells)
    for n in range(start, stop):
        if column[n]:
            x, observed, mean = cells.x[n], cells.observed[n], cells.mean[n]
            for d in range(len(x)):
                slope[d] += (mean[d] < 0.5) * (x[d] * (one_gain - zero_gain) + observed[d] * zero_gain)


@jit_no_alloc_fastmath
def compute_log_likelihood(cells: CellState) -> float:
    false_alarms, true_negatives, misses, hits = _count_outcomes(cells)
    false_alarm, miss = cells.parameters[FALSE_ALARM], cells.parameters[MISS]
    absent = false_alarms * math.log(false_alarm) + true_negatives * math.log(1.0 - false_alarm)
    return absent + misses * math.log(miss) + hits * math.log(1.0 - miss)


@jit_no_alloc_fastmath
def compute_weight_evidence(cells: CellState, slope: float, curvature: float) -> float:
    density, maximum = cells.parameters[DENSITY], max(slope, 0.0)
    return maximum + math.log(density * math.exp(slope - maximum) + (1.0 - density) * math.exp(-maximum))


@jit_no_alloc_fastmath
def sample_weight(rng: Generator, cells: CellState, slope: float, curvature: float) -> float:
    density = cells.parameters[DENSITY]
    return 1.0 if sample_bernoulli_logit(rng, slope + math.log(density / (1.0 - density))) else 0.0


@jit_no_alloc_fastmath
def update_parameters(rng: Generator, cells: CellState, weights: Floats) -> None:
    parameters, rates, ones = cells.parameters, cells.prior_rates, sum_entries(weights)
    false_alarms, true_negatives, misses, hits = _count_outcomes(cells)
    if rates[FALSE_ALARM]:
        parameters[FALSE_ALARM] = sample_probability(rng, false_alarms, rates[FALSE_ALARM] + true_negatives)
    if rates[MISS]:
        parameters[MISS] = sample_probability(rng, misses, rates[MISS] + hits)
    if rates[DENSITY]:
        parameters[DENSITY] = sample_probability(rng, ones, rates[DENSITY] + weights.size - ones)


@jit_no_alloc_fastmath
def _compute_log_ratios(cells: CellState) -> tuple[float, float]:
    """Return the log-likelihood ratios of present against absent, for a cell that reads 1 and one that reads 0."""
    false_alarm, miss = cells.parameters[FALSE_ALARM], cells.parameters[MISS]
    return math.log((1.0 - miss) / false_alarm), math.log(miss / (1.0 - false_alarm))


@jit_no_alloc_fastmath
def _count_outcomes(cells: CellState) -> tuple[float, float, float, float]:
    """Count false alarms, true negatives, misses and hits."""
    total, detected, present, hits = 0.0, 0.0, 0.0, 0.0
    for n in range(len(cells.x)):
        x, observed, mean = cells.x[n], cells.observed[n], cells.mean[n]
        for d in range(len(x)):
            total += observed[d]
            detected += x[d]
            present += observed[d] * (mean[d] > 0.5)
            hits += x[d] * (mean[d] > 0.5)
    return detected - hits, total - detected - present + hits, present - hits, hits
