"""The Markov IBP and the sticky logistic chains against reference values and their definitions."""

from itertools import product

import numpy as np
import pytest
from scipy import integrate, stats

from bnpkit import MarkovIBP, StickyLogistic


def integrate_pattern_rate(pattern, prior):
    """Return the mean number of columns with this history, by quadrature over α·da/a and a Beta prior on b."""
    moves = list(zip((0, *pattern), pattern, strict=False))
    c00, c01, c10, c11 = map(moves.count, product((0, 1), repeat=2))
    turning_on = integrate.quad(lambda a: a ** (c01 - 1) * (1 - a) ** c00, 0, 1)[0]
    return prior.alpha * turning_on * stats.beta(prior.gamma, prior.delta).expect(lambda b: b**c11 * (1 - b) ** c10)


def test_active_features_match_the_reference():
    prior = MarkovIBP(3, 10, 1)
    assert prior.expected_active(1) == pytest.approx([3])
    assert prior.limiting_active() == pytest.approx(9.039805, abs=1e-6)
    assert prior.expected_active(10**6)[-1] == pytest.approx(9.039805, abs=1e-4)


def test_predictive_rules_and_log_prob_agree_with_the_definition():
    prior, rng, draws = MarkovIBP(20, 2, 1.5), np.random.default_rng(0), 2000
    columns = np.hstack([prior.sample(4, rng=rng) for _ in range(draws)]).T
    empty = prior.log_prob(np.zeros((4, 0)))
    rates = {pattern: integrate_pattern_rate(pattern, prior) for pattern in product((0, 1), repeat=4) if any(pattern)}
    assert empty == pytest.approx(-sum(rates.values())) == pytest.approx(-prior.expected_features(4))
    for pattern, rate in rates.items():
        assert abs((columns == pattern).all(axis=1).sum() - draws * rate) < 5 * np.sqrt(draws * rate)
        assert prior.log_prob(np.transpose([pattern, (0, 0, 0, 0), pattern])) - empty == pytest.approx(
            np.log(rate**2 / 2)
        )
    assert prior.expected_active(4) == pytest.approx(sum(rate * np.array(p) for p, rate in rates.items()))


def test_batched_summaries_have_the_closed_form_means():
    prior, draws = MarkovIBP(3, 0.5, 2), 20_000
    for sample, mean in [
        (prior.count_features, prior.expected_features(9)),
        (prior.count_active, prior.expected_active(9)),
    ]:
        assert np.all(np.abs(sample(9, draws, rng=0).mean(axis=0) - mean) < 5 * np.sqrt(mean / draws))


def test_finitely_many_chains_are_each_used_with_the_beta_binomial_probability():
    expected = 6 * stats.betabinom(9, 3 / 6, 1).sf(0)
    assert MarkovIBP(3).count_features(9, 5000, rng=0, chains=6).mean() == pytest.approx(expected, abs=0.08)


def test_sticky_prevalence_drifts_to_the_reference():
    prior = StickyLogistic(0.2, 2)
    assert prior.stationary_prevalence() == pytest.approx([0.362835], abs=1e-6)
    active = prior.count_active(30, 100_000, rng=0).mean(axis=0)
    assert active[[0, -1]] == pytest.approx([0.2, 0.362835], abs=0.008)


def test_sticky_chains_each_have_their_own_prevalence():
    z = StickyLogistic([0.1, 0.7], 0).sample(10_000, rng=0)
    assert z.mean(axis=0) == pytest.approx([0.1, 0.7], abs=0.025)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MarkovIBP(1, 0, 1), "gamma must be positive"),
        (lambda: MarkovIBP(1, 1).sample(3), "delta is None"),
        (lambda: MarkovIBP(1, 1, 1).sample(0), "steps must be at least 1"),
        (lambda: MarkovIBP(1e12, 1, 1).sample(5), "expected features must be at most"),
        (lambda: MarkovIBP(1, 1, 1).log_prob([[2]]), "z must hold only 0 and 1"),
        (lambda: StickyLogistic(1.0, 1), "pi must lie"),
        (lambda: StickyLogistic([0.1, 0.2], 1, features=3), "features must equal"),
        (lambda: StickyLogistic(), "give features"),
    ],
)
def test_invalid_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
