"""Fitting features that follow Markov chains, as a user would."""

import numpy as np
import pytest

from bnpkit import LinearGaussian, MarkovIBP, StickyLogistic, fit
from bnpkit.features.compare import recovered
from bnpkit.ibp.search import fit_weights
from bnpkit.markov.initialization import refine_initial_features

STEPS = np.arange(120)
Z = np.column_stack([STEPS // 20 % 2, STEPS // 15 % 2 == 0])
WEIGHTS = np.kron(np.eye(2), np.ones(8))
X = np.random.default_rng(0).normal(Z @ WEIGHTS, 0.2)
PRIORS = [MarkovIBP(), StickyLogistic(features=2)]


def fit_briefly(prior, x, **options):
    return fit(prior, LinearGaussian(), x, **{"sweeps": 300, "chains": 1, "rng": 0, "diagnose": False} | options)


@pytest.mark.parametrize("prior", PRIORS)
def test_fills_missing_steps_from_their_neighbours(prior):
    x = X.copy()
    x[[7, 8, 25, 52, 110]] = np.nan
    assert fit_briefly(prior, x).score(X).rmse < 0.25


@pytest.mark.parametrize("prior", PRIORS)
def test_forecasts_start_at_the_last_state_and_forget_it(prior):
    forecast = fit_briefly(prior, X).predict(ahead=100)
    assert forecast[0] == pytest.approx(Z[-1] @ WEIGHTS, abs=0.25)
    assert forecast[50:].mean(axis=0) == pytest.approx(0.5, abs=0.25)


def test_features_are_born_from_nothing():
    options = {"sweeps": 300, "chains": 1, "rng": 0, "diagnose": False, "start": np.zeros((len(X), 0))}
    posterior = fit(MarkovIBP(), LinearGaussian(columns="shared"), X, **options)
    assert posterior.predict() == pytest.approx(Z @ WEIGHTS, abs=0.3)


def test_given_parameters_stay_and_threads_change_nothing():
    one, two = (fit_briefly(MarkovIBP(2, delta=3), X, sweeps=20, chains=2, threads=n) for n in (1, 2))
    assert np.array_equal(one.trace("log_joint"), two.trace("log_joint"))
    assert {(draw.alpha, draw.delta) for draw in one.draws} == {(2, 3)}
    assert np.ptp(one.trace("gamma")) > 0


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("x", [np.zeros((5, 2)), np.ones((1, 1))])
def test_handles_uninformative_data(prior, x):
    assert np.isfinite(fit_briefly(prior, x, sweeps=40).predict(ahead=2)).all()


def test_refinement_corrects_a_wrong_basis():
    rng, cells = np.random.default_rng(0), LinearGaussian().bind(X)
    wrong = np.array([Z[:, 0] & Z[:, 1], Z[:, 0] > Z[:, 1], Z[:, 0] < Z[:, 1]], dtype=np.uint8)
    z, _ = refine_initial_features(rng, cells, wrong, fit_weights(rng, cells, wrong))
    assert recovered(z.T, Z)
