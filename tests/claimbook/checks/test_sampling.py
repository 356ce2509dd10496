"""Dependent draws and rare events in `Run.mean`."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import signal

from claimbook import Run
from claimbook.checks import draws


def make_chain(correlation, start=None):
    def draw_states(rng, n):
        innovations = rng.normal(size=n)
        innovations[1:] *= (1 - correlation**2) ** 0.5
        innovations[0] = innovations[0] if start is None else start
        return signal.lfilter([1], [1, -correlation], innovations)

    return draw_states


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("draw", "true_mean", "cause"),
    [
        (make_chain(0.95), 0, "successive draws are correlated"),
        (make_chain(0.9, start=30), 0, "successive draws are correlated"),
        (lambda rng, n: rng.random(n) < rng.beta(3, 7), 0.3, "share a random quantity"),
    ],
)
def test_dependent_draws_get_a_named_and_valid_interval(draw, true_mean, cause, seed):
    finding = Run(seed=seed).mean("x", draw, equals=true_mean, within=0.6)
    assert (finding.verdict, finding.basis, finding.method) == ("holds", "approximate", "batch means")
    assert finding.low < true_mean < finding.high
    assert cause in finding.note


@pytest.mark.parametrize(
    ("draw", "budget", "limit"),
    [(make_chain(0.9999), 10**7, "too strong"), (make_chain(0.9), 4096, "budget is too small")],
)
def test_dependence_that_cannot_be_allowed_for_is_inconclusive(draw, budget, limit):
    finding = Run().mean("x", draw, above=-100, budget=budget)
    assert (finding.verdict, finding.low) == ("inconclusive", None)
    assert "not independent" in finding.note and limit in finding.note


@pytest.mark.parametrize("probability", [0.003, 0.05, 0.5])
def test_independent_booleans_keep_their_guarantee(probability):
    findings = [Run(seed=seed).mean("x", lambda rng, n: rng.random(n) < probability, below=0.7) for seed in range(100)]
    assert {(finding.verdict, finding.basis) for finding in findings} == {("holds", "guaranteed")}


def test_a_rare_loss_is_found_after_the_first_look_suggests_a_gain():
    finding = Run().mean("x", lambda rng, n: rng.normal(2, 1, n) - 50_000 * (rng.random(n) < 1e-4), above=0)
    assert finding.verdict == "fails" and finding.low < -3 < finding.high


def test_the_note_gives_the_probability_of_an_event_that_could_be_missed():
    finding = Run().mean("x", lambda rng, n: rng.normal(size=n), above=-1)
    assert finding.draws == 2**20 and "rarer than 1 in 76,000 draws" in finding.note
    assert (1 - 1 / 76_000) ** finding.draws == pytest.approx(finding.level, rel=0.05)


def test_costly_draws_stop_sooner_and_at_the_same_count_each_time():
    def draw_wide_mean(rng, n):
        return rng.random((n, 4096)).mean(axis=1)

    first, second = (Run().mean("x", draw_wide_mean, above=0) for _ in range(2))
    assert first == second and first.draws == 4096


def test_time_outside_python_limits_the_extra_draws(monkeypatch):
    clock = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(draws, "time", SimpleNamespace(perf_counter=lambda: clock.seconds))

    def draw_slowly(rng, n):
        clock.seconds += 0.001 * n
        return rng.normal(size=n)

    assert Run().mean("x", draw_slowly, above=-1).draws == 4096


def test_the_cost_counts_random_words_and_restores_the_tracer():
    source, tracer = (
        draws.DrawSource(lambda rng, n: rng.random((n, 37))[:, 0], np.random.default_rng(0)),
        sys.gettrace(),
    )
    assert source.draw_batch_with_cost(1000, 1e6)[1] == pytest.approx(37, abs=0.1)
    assert sys.gettrace() is tracer


@pytest.mark.parametrize("probability", [0.01, 0.5])
def test_a_draw_with_a_fixed_seed_is_never_counted_as_fresh_draws(probability):
    def draw_fixed(rng, n):
        return np.random.default_rng(1).random(n) < probability

    try:
        finding = Run().mean("x", draw_fixed, below=probability * 0.9)
    except ValueError as error:
        assert "same draws" in str(error)
    else:
        assert finding.verdict != "holds"
