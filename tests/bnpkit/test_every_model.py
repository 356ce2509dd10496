"""What `fit` promises holds for every prior alike."""

import pickle

import numpy as np
import pytest
from matplotlib import pyplot

import bnpkit
from bnpkit import Gaussian, LinearGaussian, fit, hold_out

STEPS = np.arange(24)
SIGNAL = np.kron(np.column_stack([STEPS < 12, STEPS % 12 < 6]), np.full(4, 3.0))
X = SIGNAL + np.random.default_rng(0).normal(0, 0.3, SIGNAL.shape)

MODELS = {
    "CRP": (bnpkit.CRP(), Gaussian(), {}),
    "DDCRP": (bnpkit.DDCRP(), Gaussian(), {}),
    "IBP": (bnpkit.IBP(), LinearGaussian(), {}),
    "DependentIBP": (bnpkit.DependentIBP(), LinearGaussian(), {"covariates": STEPS}),
    "MarkovIBP": (bnpkit.MarkovIBP(), LinearGaussian(), {}),
    "StickyLogistic": (bnpkit.StickyLogistic(features=4), LinearGaussian(), {}),
    "DPIBP": (bnpkit.DPIBP(), LinearGaussian(), {}),
    "IBPIBP": (bnpkit.IBPIBP(), LinearGaussian(), {}),
    "NoisyOrIBP": (bnpkit.NoisyOrIBP(), LinearGaussian(), {}),
    "InhibitoryIBP": (bnpkit.InhibitoryIBP(), LinearGaussian(), {}),
}


def fit_model(name, x, **settings):
    prior, likelihood, options = MODELS[name]
    arguments = {"sweeps": 100, "chains": 2, "rng": 0, "diagnose": False} | options | settings
    return fit(prior, likelihood, hold_out(x, 0.1, rng=0), **arguments)


@pytest.mark.parametrize("name", MODELS)
def test_draws_depend_on_the_seed_alone_and_can_be_pickled_exported_and_plotted(name):
    sequential, threaded = fit_model(name, X, threads=1), pickle.loads(pickle.dumps(fit_model(name, X, threads=2)))
    assert np.array_equal(sequential.trace("log_joint"), threaded.to_arviz().sample_stats["lp"])
    assert sequential.score(X) == threaded.score(X)
    assert not any(np.isnan([row.rhat, row.ess]).any() for row in threaded.summary().values())
    figure = threaded.plot_partition() if "CRP" in name else threaded.plot_features((2, 4))
    assert any(axes.images for axes in figure.axes)
    pyplot.close(figure)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.parametrize("name", MODELS)
def test_defaults_predict_missing_values_at_any_scale(name, unit):
    assert fit_model(name, unit * X).score(unit * X).rmse < 0.5 * unit * X.std()


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_posterior_has_the_same_draws_and_predictions(name, tmp_path):
    original = fit_model(name, X, sweeps=20)
    original.save(tmp_path / "posterior.npz")
    loaded = bnpkit.load_posterior(tmp_path / "posterior.npz")
    np.testing.assert_equal([vars(draw) for draw in loaded.draws], [vars(draw) for draw in original.draws])
    assert np.array_equal(loaded.predict(), original.predict())
    assert loaded.score(X) == original.score(X)
