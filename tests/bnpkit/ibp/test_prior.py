import itertools
import math

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

from bnpkit import IBP
from bnpkit.ibp.prior import CONSTRUCTIONS
from bnpkit.numerics import harmonic

REFERENCE = [("buffet", None, 9.309632), ("finite", 16, 6.830300), ("sticks", 16, 8.973808)]


@pytest.mark.parametrize(("construction", "truncation", "expected"), REFERENCE)
def test_the_expected_number_of_features_matches_the_reference(construction, truncation, expected):
    options = {"construction": construction, "truncation": truncation}
    assert IBP(3).expected_features(12, **options) == approx(expected, abs=1e-6)
    counts = IBP(3).count_features(12, 100_000, rng=0, **options)
    assert counts.mean() == approx(expected, abs=4.5 * stats.sem(counts))


@pytest.mark.parametrize("construction", CONSTRUCTIONS)
def test_every_construction_has_the_ibps_column_sizes_by_default(construction):
    counts = IBP(3).column_counts(6, 50_000, rng=0, construction=construction)
    expected = IBP(3).expected_column_counts(6)
    assert np.abs((counts.mean(axis=0) - expected) / np.sqrt(expected / len(counts))).max() < 4.8
    assert IBP(3).expected_features(6, construction=construction) == approx(expected.sum(), abs=2e-6)


def test_the_finite_model_has_beta_binomial_columns():
    counts = IBP(3).column_counts(5, 50_000, rng=0, construction="finite", truncation=2)
    assert counts.mean(axis=0) == approx(2 * stats.betabinom.pmf(np.arange(1, 6), 5, 1.5, 1), abs=0.015)


def test_samples_occur_as_often_as_log_prob_says():
    prior, rng, draws = IBP(0.6), np.random.default_rng(0), 4000
    samples = [tuple(sorted(prior.sample(2, rng).T @ [1, 2])) for _ in range(draws)]
    for codes in [(), (1,), (2,), (3,), (1, 1), (1, 2), (2, 3)]:
        z = np.array([[code & 1 for code in codes], [code >> 1 for code in codes]])
        assert stats.binomtest(samples.count(codes), draws, np.exp(prior.log_prob(z))).pvalue > 1e-6


def test_probabilities_sum_to_one():
    patterns = np.array([[1, 0, 1], [0, 1, 1]])
    classes = (np.repeat(patterns, repeats, axis=1) for repeats in itertools.product(range(8), repeat=3))
    assert sum(math.exp(IBP(0.5).log_prob(z)) for z in classes) == approx(1, abs=1e-7)


def test_a_sample_has_only_occupied_columns_in_order_of_appearance():
    z = IBP(5).sample(30, rng=1)
    assert z.dtype == bool and len(z) == 30 and z.any(axis=0).all()
    assert (np.diff(z.argmax(axis=0)) >= 0).all()
    assert np.array_equal(z, IBP(5).sample(30, rng=1))
    assert IBP(1e-9).sample(3, rng=0).shape == (3, 0)


@pytest.mark.parametrize("construction", ["sticks", "finite"])
@pytest.mark.parametrize(("alpha", "n"), [(0.2, 1), (3, 12), (40, 5000)])
def test_a_truncation_loses_less_than_its_bound(construction, alpha, n):
    prior = IBP(alpha)
    columns = prior.truncation(n, 0.01, construction=construction)
    assert prior.expected_features(n) - prior.expected_features(n, construction=construction, truncation=columns) > 0
    assert prior.expected_features(n) - prior.expected_features(n, construction=construction, truncation=columns) < 0.01


@pytest.mark.parametrize("n", [0, 1, 99, 100, 10**9])
def test_harmonic_numbers_are_exact(n):
    assert harmonic(n) == approx(special.digamma(n + 1) + np.euler_gamma, rel=1e-14, abs=1e-15)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: IBP(-1), "alpha must be positive"),
        (lambda: IBP().sample(3), "alpha is None"),
        (lambda: IBP(1).sample(0), "n must be at least 1"),
        (lambda: IBP(1e12).sample(10), "entries"),
        (lambda: IBP(1e12).count_features(10, 5), "columns"),
        (lambda: IBP(1).sample(3, truncation=4), "the buffet is exact"),
        (lambda: IBP(1).sample(3, construction="urn"), "construction must be one of"),
        (lambda: IBP(1).log_prob([[2]]), "z must hold only 0 and 1"),
    ],
)
def test_invalid_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
