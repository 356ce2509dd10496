import itertools

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from bnpkit import CRP, DPIBP, IBPIBP, InhibitoryIBP, NoisyOrIBP
from bnpkit.correlated.laws import compute_expected_poisson_harmonic, feature_covariance
from bnpkit.numerics import harmonic

PRIORS = [DPIBP(2, 3), IBPIBP(2, 3), NoisyOrIBP(2, 3, 0.6), InhibitoryIBP(2, 3, 0.3)]


@pytest.mark.parametrize(
    ("prior", "n", "expected"),
    [(PRIORS[0], 10, 6.134048), (PRIORS[0], 1000, 9.444277), (PRIORS[1], 10, 7.036311), (PRIORS[1], 1000, 9.849980)],
)
def test_the_expected_number_of_features_matches_the_reference(prior, n, expected):
    assert prior.expected_features(n) == approx(expected, abs=1e-6)
    assert expected < prior.feature_bound(n)


@pytest.mark.parametrize(("alpha", "n"), [(1e-3, 1), (0.1, 50), (300, 2000)])
def test_the_dp_ibps_integral_agrees_with_the_distribution_of_the_category_count(alpha, n):
    assert DPIBP(alpha, 1).expected_features(n) == approx(CRP(alpha).cluster_count_law(n) @ harmonic(np.arange(n + 1)))


@pytest.mark.parametrize("mean", [1e-8, 9e-4, 2e-3, 30])
def test_the_harmonic_number_of_a_poisson_count(mean):
    counts = np.arange(1, 200)
    assert compute_expected_poisson_harmonic(mean) == approx(
        stats.poisson.pmf(counts, mean) @ harmonic(counts), rel=1e-9
    )


@pytest.mark.parametrize("prior", PRIORS, ids=str)
def test_simulated_counts_have_the_closed_form_mean(prior):
    n, expected = (1, prior.expected_in_row()) if hasattr(prior, "veto") else (5, prior.expected_features(5))
    counts = prior.count_features(n, 30_000, rng=0)
    assert counts.mean() == approx(expected, abs=4.5 * stats.sem(counts))


@pytest.mark.parametrize("prior", PRIORS, ids=str)
def test_a_row_holds_only_features_that_its_categories_allow(prior):
    for seed in range(20):
        categories, links, z = prior.sample_layers(15, rng=seed)
        allowed = (categories @ (links > 0)) & ~(categories @ (links < 0))
        assert categories.any(axis=0).all() and (links > 0).any(axis=0).all()
        assert (z <= allowed).all() if hasattr(prior, "q") else (z == allowed).all()
        assert np.array_equal(prior.sample(15, rng=seed), z[:, z.any(axis=0)])


def test_no_categories_give_no_features():
    assert IBPIBP(1e-9, 3).sample(4, rng=0).shape == (4, 0)


def test_a_leak_turns_on_columns_in_proportion_to_the_truncation():
    counts = IBPIBP(1e-9, 1).count_features(5, 2000, rng=0, truncation=100, leak=0.1)
    assert counts.mean() == approx(100 * (1 - 0.9**5), abs=0.5)


def test_the_covariance_of_features_matches_enumeration():
    probabilities, links = np.array([0.2, 0.5, 0.7]), np.array([[1, -1, 0], [0, 1, 1], [1, 0, -1]])
    rows = np.array(list(itertools.product([False, True], repeat=3)))
    z = (rows @ (links > 0)) & ~(rows @ (links < 0))
    weights = np.where(rows, probabilities, 1 - probabilities).prod(axis=1)
    assert feature_covariance(probabilities, links) == approx(np.cov(z.T, aweights=weights, ddof=0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DPIBP(0, 1), "alpha_c must be positive"),
        (lambda: NoisyOrIBP(1, 1, 1), "q must lie in"),
        (lambda: InhibitoryIBP(1, 1, -0.1), "veto must lie in"),
        (lambda: NoisyOrIBP(1, 1).sample(3), "q is None"),
        (lambda: IBPIBP(1e9, 1).sample(3), "entries"),
        (lambda: IBPIBP(1, 1).count_features(3, 3, leak=0.1), "leak needs a truncation"),
        (lambda: feature_covariance([0.5], [[2]]), "links must hold only"),
        (lambda: feature_covariance([0.5], [[1], [1]]), "one row for each"),
    ],
)
def test_invalid_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
