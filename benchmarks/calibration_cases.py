"""The sampling problems with a known answer on which calibration.py measures each method of `Run`."""

import math
from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import signal, stats

from claimbook import Run
from claimbook.checks.draws import Draw
from claimbook.evidence.model import Finding

Array = NDArray[Any]
Recorder = Callable[[Run, dict[str, Any]], Finding]
"""Records one finding, with a target and any other options as keyword arguments."""


class Case(NamedTuple):
    """A quantity whose true value is known."""

    call: str
    description: str
    record_finding: Recorder
    true_value: float
    clear_distance: float
    """The distance from `true_value` at which a claim should be decided."""
    narrow_distance: float
    """The distance at which a false claim is likely to hold under a miscalibrated method."""
    is_guaranteed: bool = False


def make_mean_case(description: str, draw: Draw, *values: float, guaranteed: bool = False, **options: Any) -> Case:
    """Return a case for `Run.mean`. `values` are the true value and the clear and narrow distances."""
    true_value, clear_distance, narrow_distance = values
    return Case(
        "mean",
        description,
        lambda run, target: run.mean("x", draw, **options, **target),
        true_value,
        clear_distance,
        narrow_distance,
        guaranteed or "bounds" in options,
    )


def make_chain(correlation: float, *, start: float | None = None) -> Draw:
    """Return a `draw` of successive states of an AR(1) chain with mean 0 and variance 1, stationary by default."""

    def draw_states(rng: Generator, n: int) -> Array:
        innovations = rng.normal(size=n)
        innovations[1:] *= math.sqrt(1 - correlation**2)
        innovations[0] = innovations[0] if start is None else start
        return np.asarray(signal.lfilter([1], [1, -correlation], innovations))

    return draw_states


def _make_spike(probability: float, height: float) -> Draw:
    return lambda rng, n: rng.normal(size=n) + height * (rng.random(n) < probability)


def _make_value_recorder(simulate: Callable[[Generator], float]) -> Recorder:
    return lambda run, target: run.value("x", simulate(run.rng), **target)


def _make_paired_recorder(simulate: Callable[[Generator], Any]) -> Recorder:
    # A generator of its own makes the sample a fixed data set, which is not replicated.
    return lambda run, target: run.paired("x", *simulate(np.random.default_rng(run.seed)), **target)


def _make_bootstrap_recorder(simulate: Callable[[Generator], Any], statistic: Callable[..., Any]) -> Recorder:
    return lambda run, target: run.bootstrap_statistic(
        "x", simulate(np.random.default_rng(run.seed)), statistic, **target
    )


def _make_distance_recorder(draw: Draw, reference: Any) -> Recorder:
    def record_distance(run: Run, target: dict[str, Any]) -> Finding:
        """A lower limit on the distance is tested by swapping `holds` and `fails`."""
        options = dict(target)
        is_lower_limit = "above" in options
        within = options.pop("above" if is_lower_limit else "below")
        finding = run.compare_distribution("x", draw, reference, within=within, **options)
        if is_lower_limit and finding.verdict != "inconclusive":
            return replace(finding, verdict="fails" if finding.verdict == "holds" else "holds")
        return finding

    return record_distance


def _record_persistent_chain(run: Run, target: dict[str, Any]) -> Finding:
    state: list[float] = []

    def draw_states(rng: Generator, n: int) -> Array:
        start = 0.95 * state.pop() + math.sqrt(1 - 0.95**2) * rng.normal() if state else None
        states = np.asarray(make_chain(0.95, start=start)(rng, n))
        state.append(float(states[-1]))
        return states

    return run.mean("x", draw_states, **target)


def _record_outer_parameter(run: Run, target: dict[str, Any]) -> Finding:
    probability = run.rng.beta(5, 5)
    return run.mean("x", lambda rng, n: rng.random(n) < probability, budget=2**16, **target)


def _record_shared_model(run: Run, target: dict[str, Any]) -> Finding:
    accuracy = run.rng.normal(0.7, 0.05)
    return run.paired("x", run.rng.random(2000) < accuracy, run.rng.random(2000) < 0.7, **target)


def _simulate_tied_scores(rng: Generator) -> tuple[Array, Array]:
    return np.where(rng.random(120) < 0.1, rng.normal(2, 1, 120), 0), np.zeros(120)


def _simulate_ratings(rng: Generator) -> tuple[Array, Array]:
    ratings = rng.integers(2, 5, 60)
    return ratings + rng.choice([-1, 0, 1], 60, p=[0.1, 0.6, 0.3]), ratings


def _simulate_correlated_pair(rng: Generator) -> tuple[Array, Array]:
    x = rng.normal(size=60)
    return x, 0.6 * x + 0.8 * rng.normal(size=60)


def _compute_correlation(x: Array, y: Array) -> float:
    x, y = x - x.mean(), y - y.mean()
    return float(x @ y / math.sqrt((x @ x) * (y @ y)))


_NORMAL_DISTANCE = 2 * NormalDist().cdf(0.1) - 1
_POISSON_DISTANCE = float(np.abs(stats.poisson.cdf(np.arange(30), 3) - stats.poisson.cdf(np.arange(30), 3.4)).max())

INDEPENDENT_CASES = [
    make_mean_case("booleans", lambda rng, n: rng.random(n) < 0.16, 0.16, 0.04, 4e-5, guaranteed=True),
    make_mean_case("booleans, rare event", lambda rng, n: rng.random(n) < 1e-3, 1e-3, 5e-4, 5e-7, guaranteed=True),
    make_mean_case("bounded, normal", lambda rng, n: rng.normal(size=n).clip(-4, 4), 0, 0.1, 1e-4, bounds=(-4, 4)),
    make_mean_case("bounded, rare event", lambda rng, n: 1e3 * (rng.random(n) < 1e-3), 1, 0.5, 5e-4, bounds=(0, 1e3)),
    make_mean_case("bounded, constant", lambda rng, n: np.full(n, 0.3), 0.3, 0.01, 1e-5, bounds=(0, 1)),
    make_mean_case("bounded, skewed", lambda rng, n: rng.random(n) ** 9, 0.1, 0.02, 2e-5, bounds=(0, 1)),
    make_mean_case("bounded, Pareto", lambda rng, n: rng.pareto(1.5, n).clip(0, 99), 1.8, 0.3, 3e-4, bounds=(0, 99)),
    make_mean_case("normal", lambda rng, n: rng.normal(size=n), 0, 0.1, 1e-4),
    make_mean_case("Poisson", lambda rng, n: rng.poisson(3, n), 3, 0.2, 2e-4),
    make_mean_case("rare event", lambda rng, n: 1e3 * (rng.random(n) < 1e-3), 1, 0.5, 5e-4),
    make_mean_case("lognormal", lambda rng, n: rng.lognormal(size=n), math.exp(0.5), 0.2, 2e-4),
    make_mean_case("Student, 3 degrees of freedom", lambda rng, n: rng.standard_t(3, n), 0, 0.2, 2e-4),
    make_mean_case("Pareto, infinite variance", lambda rng, n: rng.pareto(1.5, n), 2, 0.3, 3e-4),
]
"""Draws that satisfy the assumptions. A narrow claim is 0.1% of the clear distance from the truth."""

DEVELOPMENT_CASES = [
    Case("value", "Monte Carlo estimate", _make_value_recorder(lambda rng: rng.normal(size=100).mean()), 0, 0.4, 0.001),
    make_mean_case("Markov chain, correlation 0.99", make_chain(0.99), 0, 0.2, 0.02),
    make_mean_case("one parameter for each call", lambda rng, n: rng.random(n) < rng.beta(4.5, 5.5), 0.45, 0.1, 0.02),
    make_mean_case(
        "one call in 10 fails", lambda rng, n: rng.random(n) < 0.99 * (rng.random() > 0.1), 0.891, 0.1, 0.03
    ),
    make_mean_case("large loss once in 10,000", _make_spike(1e-4, -2e4), -2, 1.5, 1),
    Case(
        "paired",
        "30 binary pairs, mostly ties",
        _make_paired_recorder(lambda rng: (np.ones(30, bool), rng.random(30) > 0.14)),
        0.14,
        0.4,
        0.01,
        True,
    ),
    Case("paired", "120 scores, mostly ties", _make_paired_recorder(_simulate_tied_scores), 0.2, 1.5, 0.01),
]
"""The problems that the methods were designed against."""

HELD_OUT_CASES = [
    Case(
        "value", "skewed estimate", _make_value_recorder(lambda rng: rng.lognormal(size=30).mean()), 1.6487, 1.5, 0.01
    ),
    make_mean_case("chain from a fixed start", make_chain(0.9, start=5), 0, 0.2, 0.02),
    Case("mean", "chain that continues across calls", _record_persistent_chain, 0, 0.2, 0.02),
    make_mean_case("sticky boolean chain", lambda rng, n: np.greater(make_chain(0.9)(rng, n), 0), 0.5, 0.1, 0.01),
    make_mean_case(
        "each draw repeated 8 times", lambda rng, n: rng.normal(size=n // 8 + 1).repeat(8)[:n], 0, 0.2, 0.02
    ),
    make_mean_case("50 draws recycled", lambda rng, n: rng.choice(rng.random(50), n), 0.5, 0.1, 0.005),
    make_mean_case("weak shared effect", lambda rng, n: rng.random(n) < rng.normal(0.5, 0.02), 0.5, 0.1, 0.005),
    Case("mean", "parameter drawn outside draw", _record_outer_parameter, 0.5, 0.45, 0.01),
    Case("paired", "8 normal pairs", _make_paired_recorder(lambda rng: rng.normal(size=(2, 8))), 0, 4, 0.01),
    Case("paired", "20 lognormal pairs", _make_paired_recorder(lambda rng: rng.lognormal(size=(2, 20))), 0, 4, 0.01),
    Case(
        "paired",
        "30 skewed differences",
        _make_paired_recorder(lambda rng: (rng.exponential(size=30), np.zeros(30))),
        1,
        1.5,
        0.01,
    ),
    Case("paired", "60 ratings from 1 to 5", _make_paired_recorder(_simulate_ratings), 0.2, 0.6, 0.01),
    Case(
        "paired",
        "500 states of a chain",
        _make_paired_recorder(lambda rng: (make_chain(0.8)(rng, 500), np.zeros(500))),
        0,
        0.8,
        0.01,
    ),
    Case("paired", "one random model for all pairs", _record_shared_model, 0, 0.25, 0.005),
    Case(
        "compare_distribution",
        "normal against a CDF",
        _make_distance_recorder(lambda rng, n: rng.normal(0.2, 1, n), stats.norm()),
        _NORMAL_DISTANCE,
        0.04,
        0.01,
        True,
    ),
    Case(
        "compare_distribution",
        "two Poisson samplers",
        _make_distance_recorder(lambda rng, n: rng.poisson(3, n), lambda rng, n: rng.poisson(3.4, n)),
        _POISSON_DISTANCE,
        0.04,
        0.02,
        True,
    ),
    Case(
        "compare_distribution",
        "Markov chain",
        _make_distance_recorder(lambda rng, n: np.add(make_chain(0.9)(rng, n), 0.2), stats.norm()),
        _NORMAL_DISTANCE,
        0.04,
        0.01,
    ),
    Case(
        "bootstrap_statistic",
        "mean of 30 exponential",
        _make_bootstrap_recorder(lambda rng: rng.exponential(size=30), lambda x: x.sum() / len(x)),
        1,
        1.5,
        0.01,
    ),
    Case(
        "bootstrap_statistic",
        "median of 51 normal",
        _make_bootstrap_recorder(lambda rng: rng.normal(size=51), lambda x: np.sort(x)[len(x) // 2]),
        0,
        1,
        0.01,
    ),
    Case(
        "bootstrap_statistic",
        "correlation of 60 pairs",
        _make_bootstrap_recorder(_simulate_correlated_pair, _compute_correlation),
        0.6,
        0.5,
        0.005,
    ),
]
"""Problems that were written after the methods. Only the two with 30 exponential values led to an adjustment."""

RARE_EVENT_CASES = [
    (make_mean_case("large loss once in 100,000", _make_spike(1e-5, -2e4), -0.2, 0.5, 0.1), 2**20 + 1, 25),
    (make_mean_case("large gain once in a million", _make_spike(1e-6, 2e5), 0.2, 1, 0.1), 2**20 + 1, 25),
    (
        make_mean_case("one call in 50 fails", lambda rng, n: np.full(n, rng.random() > 0.02), 0.98, 0.1, 0.002),
        2**14,
        50,
    ),
]
"""Held-out problems whose narrow claims would spend any budget, each with a smaller budget and its repeat count."""
