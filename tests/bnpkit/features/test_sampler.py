"""Raw columns, under every kind of feature prior."""

import numpy as np
import pytest
from pytest import approx

from bnpkit import (
    DPIBP,
    IBP,
    DependentIBP,
    ExponentialWeights,
    LinearGaussian,
    MarkovIBP,
    NoisyDetection,
    fit,
    hold_out,
)
from bnpkit.features.blocks import blocks
from bnpkit.features.compare import recovered

OPTIONS = {"sweeps": 60, "chains": 1, "rng": 0, "diagnose": False}
RNG = np.random.default_rng(0)
GROUPS = np.arange(120) // 30 % 2
X = (
    RNG.normal(size=(120, 2)) @ RNG.normal(size=(2, 5))
    + np.outer(GROUPS, [6, 0, 3, 0, 0])
    + RNG.normal(0, 0.2, (120, 5))
)
HIDDEN = hold_out(X, 0.1, rng=0)
UNITS, ORIGINS = np.array([1e-6, 1.0, 30.0, 1e7, 0.2]), np.array([5e-4, -300.0, 2e3, 1e9, 40.0])


def compute_error(predictions):
    return np.sqrt(np.mean(((predictions - X) / X.std(axis=0))[np.isnan(HIDDEN)] ** 2))


@pytest.mark.parametrize(
    ("prior", "likelihood", "options"),
    [
        (IBP(), LinearGaussian(), {}),
        (IBP(), ExponentialWeights(), {}),
        (MarkovIBP(), LinearGaussian(), {}),
        (DPIBP(), LinearGaussian(), {}),
        (DependentIBP(), LinearGaussian(), {"covariates": np.arange(120), "truncation": 10}),
    ],
    ids=["ibp", "exponential", "markov", "dp-ibp", "dependent"],
)
def test_raw_columns_give_the_same_imputations_as_standardised_ones(prior, likelihood, options):
    center, unit = np.nanmean(HIDDEN, axis=0), np.nanstd(HIDDEN, axis=0)
    standardized = fit(prior, likelihood, (HIDDEN - center) / unit, **OPTIONS | options).predict() * unit + center
    raw = (fit(prior, likelihood, HIDDEN * UNITS + ORIGINS, **OPTIONS | options).predict() - ORIGINS) / UNITS
    assert compute_error(raw) == approx(compute_error(standardized), abs=0.03)
    assert compute_error(raw) < 0.7


def test_each_column_has_its_own_noise_and_intercept():
    data, noise, intercept = blocks(400, rng=0, noise=0), np.geomspace(0.05, 0.8, 36), np.linspace(-50, 50, 36)
    best = fit(IBP(), LinearGaussian(), RNG.normal(data.x + intercept, noise), **OPTIONS).best
    assert best.column_noise == approx(noise, rel=0.2)
    assert np.abs(best.intercept + best.z @ best.weights - data.x - intercept).mean() < 0.08


def test_constant_and_empty_columns_do_not_change_the_other_predictions():
    padded = np.column_stack([np.full(120, 0.1), HIDDEN, np.full(120, np.nan)])
    padded[3, 0] = np.nan
    predictions = fit(IBP(), LinearGaussian(), padded, **OPTIONS).predict()
    assert predictions[:, 0] == approx(0.1)
    assert predictions[:, 1:-1] == approx(fit(IBP(), LinearGaussian(), HIDDEN, **OPTIONS).predict())


def test_a_missing_binary_value_is_predicted_from_the_other_columns():
    x = np.column_stack([X, GROUPS])
    x[::7, -1] = np.nan
    assert fit(IBP(), LinearGaussian(), x, **OPTIONS).predict()[::7, -1] == approx(GROUPS[::7], abs=0.2)


def test_new_rows_are_imputed_independently_of_each_other():
    posterior = fit(IBP(), LinearGaussian(), X[::2], **OPTIONS)
    imputed = posterior.sampler.impute_rows(posterior.best, HIDDEN)
    assert compute_error(imputed) < 0.5
    assert np.array_equal(imputed[~np.isnan(HIDDEN)], X[~np.isnan(HIDDEN)])
    assert posterior.sampler.impute_rows(posterior.best, HIDDEN[::-3]) == approx(imputed[::-3])


@pytest.mark.parametrize(
    "likelihood",
    [LinearGaussian(), LinearGaussian(columns="shared"), NoisyDetection()],
    ids=["separate", "shared", "detection"],
)
def test_new_rows_are_transformed_to_their_features(likelihood):
    data = blocks(300, rng=0)
    x = NoisyDetection(0.02, 0.05).sample(data.z, data.weights, 0) if isinstance(likelihood, NoisyDetection) else data.x
    posterior = fit(IBP(), likelihood, x[:200], start=data.z[:200], **OPTIONS)
    rows = hold_out(x[200:], 0.1, rng=0)
    rows[0] = np.nan
    probabilities = posterior.sampler.transform_rows(posterior.best, rows)
    assert recovered(probabilities[1:] > 0.5, data.z[201:])
    assert probabilities[0] == approx(posterior.best.z.mean(axis=0), abs=0.01)
    with pytest.raises(ValueError, match="36 columns, got 2"):
        posterior.sampler.transform_rows(posterior.best, [[0, 1]])


def test_separate_columns_cannot_have_a_fixed_noise():
    with pytest.raises(ValueError, match="omit noise"):
        LinearGaussian(noise=1, columns="separate")
