"""The dependent IBP's prior against reference values, SciPy and a plain truncated simulation."""

import numpy as np
import pytest
from scipy import stats

from bnpkit import DependentIBP, Matern, SquaredExponential

REGIMES = {
    "hierarchical": DependentIBP(3, "hierarchical", shared_variance=2, kernel=Matern(2), item_kernel=Matern(0.7, 0.5)),
    "exchangeable": DependentIBP(3, shared_variance=2, kernel=SquaredExponential(1.5)),
    "collapsed": DependentIBP(3, "collapsed", kernel=SquaredExponential(1.5), nugget=0),
}
for_each_regime = pytest.mark.parametrize("prior", REGIMES.values(), ids=REGIMES)


def assert_mean(draws, expected):
    """Within five standard errors."""
    draws = np.asarray(draws, dtype=float)
    assert np.all(np.abs(draws.mean(axis=0) - expected) <= 5 * draws.std(axis=0) / np.sqrt(len(draws)))


@pytest.mark.parametrize(("shared_variance", "expected"), [(0, 9.309632), (1, 7.048200), (4, 5.338142)])
def test_occupied_columns_match_the_reference(shared_variance, expected):
    prior = DependentIBP(3, shared_variance=shared_variance)
    assert prior.expected_features(12) == pytest.approx(expected, abs=1e-6)
    counts = prior.count_features(12, 200_000, rng=0)
    assert_mean(counts, expected)
    assert_mean((counts - expected) ** 2, expected)


@pytest.mark.parametrize(("stick", "expected"), [(0.025, 0.592920), (0.2, 0.749662)])
def test_keep_probability_matches_the_reference(stick, expected):
    assert DependentIBP.keep_probability(stick, 0.9) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("rows", [1, 12, 2000])
def test_collapsed_column_sizes_are_the_ibps(rows):
    assert DependentIBP(3, "collapsed").expected_column_counts(rows) == pytest.approx(3 / np.arange(1, rows + 1))


@pytest.mark.parametrize("shared_variance", [0, 1, 50])
@pytest.mark.parametrize("rows", [1, 7])
def test_column_sizes_match_their_distribution_and_rows_hold_alpha_features(shared_variance, rows):
    prior = DependentIBP(2, shared_variance=shared_variance)
    expected = prior.expected_column_counts(rows)
    assert expected @ np.arange(1, rows + 1) == pytest.approx(2 * rows)
    assert_mean(prior.column_counts(rows, 100_000, rng=0), expected)


@for_each_regime
def test_columns_have_the_stated_prevalence_and_correlations(prior):
    z = prior.sample_columns(np.full(100_000, 0.2), 2, [0.0, 1.0], rng=0)
    assert_mean(z.reshape(len(z), -1), 0.2)
    conditioned_z = z[z[:, 0, 0]]
    for t, item in [(1, 0), (0, 1), (1, 1)]:
        assert_mean(conditioned_z[:, t, item], prior.keep_probability(0.2, prior.correlation(t, same_item=item == 0)))


@for_each_regime
def test_thinning_gives_the_same_patterns_as_many_sticks(prior):
    rng, draws, bits = np.random.default_rng(0), 1500, 2 ** np.arange(4)
    sticks = np.cumprod(rng.beta(3, 1, (20 * draws, 45)), axis=1).ravel()
    truncated = prior.sample_columns(sticks, 2, [0.0, 1.0], rng=rng).reshape(-1, 4) @ bits
    exact = np.concatenate([bits @ prior.sample(2, [0.0, 1.0], rng=rng).reshape(4, -1) for _ in range(draws)])
    for pattern in range(1, 16):  # Both counts are Poisson, so one is binomial given their sum.
        exact_count, truncated_count = np.sum(exact == pattern), np.sum(truncated == pattern)
        assert stats.binomtest(exact_count, exact_count + truncated_count, 1 / 21).pvalue > 1e-7


def test_sample_has_no_empty_column_and_repeats_with_its_seed():
    z = REGIMES["hierarchical"].sample(4, [[0, 0], [1, 2], [3, 1]], rng=1)
    assert z.shape[:2] == (3, 4)
    assert z.any(axis=(0, 1)).all()
    assert np.array_equal(z, REGIMES["hierarchical"].sample(4, [[0, 0], [1, 2], [3, 1]], rng=1))


def test_bags_may_differ_in_size():
    bags = REGIMES["exchangeable"].sample([2, 0, 5], [0, 1, 2], rng=0)
    assert [bag.shape for bag in bags] == [(n, bags[0].shape[1]) for n in (2, 0, 5)]


def test_each_feature_has_its_own_length_scale():
    prior = DependentIBP(50, "collapsed", kernel=SquaredExponential([1e6, 1e6, 1e-3]), nugget=0)
    z = prior.sample(1, np.arange(300), rng=0)[:, 0]
    assert z[:, :2].all()
    assert not z[:, 4:].all(axis=0).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DependentIBP(-1), "alpha must be positive"),
        (lambda: DependentIBP(1, "shared"), "regime must be one of"),
        (lambda: DependentIBP(1, "collapsed", shared_variance=1), "shared_variance must be 0"),
        (lambda: DependentIBP(1, item_kernel=Matern(1)), "item_kernel has no use"),
        (lambda: DependentIBP(1, kernel=Matern), "kernel must be"),
        (lambda: DependentIBP(1, nugget=2), "nugget must lie"),
        (lambda: Matern(1, nu=2), "nu must be one of"),
        (lambda: SquaredExponential([1, 0]), "length_scale must be positive"),
        (lambda: DependentIBP(1).count_features(3, 5), "shared_variance is None"),
        (lambda: DependentIBP(1, "collapsed").sample(3, [0, 1]), "length_scale is None"),
        (lambda: REGIMES["collapsed"].sample([1, 2], [0, 1]), "rows must be one number"),
        (lambda: REGIMES["exchangeable"].sample([1, 2], [0]), "one for each of the 1 covariates"),
        (lambda: REGIMES["collapsed"].sample(2, [0, np.inf]), "covariates must be finite"),
        (lambda: REGIMES["collapsed"].sample(10**9, [0, 1]), "rows × covariates must be at most"),
        (lambda: REGIMES["collapsed"].sample_columns([1.5], 1, [0]), "sticks must lie"),
        (lambda: DependentIBP(1e12, "collapsed").sample(1, [0]), "too large"),
    ],
)
def test_invalid_arguments_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
