"""Fitting the dependent IBP as a user would."""

import pickle

import numpy as np
import pytest

from bnpkit import DependentIBP, LinearGaussian, SquaredExponential, fit
from bnpkit.inference.diagnostics import ConvergenceWarning

TIMES = np.linspace(0, 1, 30)
WEIGHTS = np.kron(np.eye(2), np.ones(6))


def fit_briefly(prior, x, **options):
    options = {"sweeps": 120, "chains": 1, "truncation": 8, "rng": 0, "diagnose": False} | options
    return fit(prior, LinearGaussian(), x, **options)


def sample_data(z):
    return np.random.default_rng(0).normal(z @ WEIGHTS, 0.1)


def create_early_and_late_features(times):
    return np.column_stack([times < 0.4, times > 0.6])


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-9, 0), (1e6, 1e9)])
def test_predicts_at_new_covariates_of_any_scale(unit, origin):
    times, new = np.repeat(TIMES, 4), np.array([0.11, 0.505, 0.9])
    posterior = fit_briefly(
        DependentIBP(), sample_data(create_early_and_late_features(times)), covariates=origin + unit * times
    )
    assert posterior.predict(covariates=origin + unit * new) == pytest.approx(
        create_early_and_late_features(new) @ WEIGHTS, abs=0.3
    )


def test_predicts_over_vector_covariates():
    locations, new = np.random.default_rng(1).random((150, 2)), np.array([[0.1, 0.9], [0.9, 0.1]])
    posterior = fit_briefly(DependentIBP(), sample_data(locations > 0.5), covariates=locations)
    assert posterior.predict(covariates=new) == pytest.approx((new > 0.5) @ WEIGHTS, abs=0.3)


@pytest.mark.parametrize("regime", ["collapsed", "hierarchical"])
def test_follows_named_items_whose_rows_come_in_any_order(regime):
    order = np.random.default_rng(1).permutation(60)
    times, items = np.tile(TIMES, 2)[order], np.repeat(["bo", "al"], 30)[order]
    z = create_early_and_late_features(np.where(items == "al", times, 1 - times))
    posterior = fit_briefly(DependentIBP(regime=regime), sample_data(z), covariates=times, items=items)
    assert posterior.predict() == pytest.approx(z @ WEIGHTS, abs=0.15)
    al, bo, new_item = posterior.predict(covariates=[0.15] * 3, items=["al", "bo", "cy"])
    assert np.array([al, bo]) == pytest.approx(WEIGHTS, abs=0.25)
    assert 0.1 < new_item.mean() < 0.7
    best = posterior.best
    kriged = posterior.sampler.probabilities(best, times, items, rng=0)
    assert kriged == pytest.approx(posterior.sampler.probabilities(best), abs=0.05)


def test_imputes_missing_rows_in_a_panel_from_their_neighbours_in_time():
    z = np.stack([create_early_and_late_features(TIMES), create_early_and_late_features(1 - TIMES)], axis=1)
    truth = sample_data(z)
    x = truth.copy()
    x[[4, 25], 0] = np.nan
    posterior = fit_briefly(DependentIBP(regime="collapsed"), x, covariates=TIMES, start=z)
    assert posterior.best.z.shape[:2] == (30, 2)
    assert posterior.score(truth).rmse < 0.2


def test_learns_a_length_scale_for_each_feature():
    prior = DependentIBP(regime="collapsed", kernel=SquaredExponential([0.04, 0.5]))
    z = np.stack([prior.sample_columns([b], 10, TIMES, k, feature=k)[0] for k, b in enumerate([0.7, 0.25])], axis=2)
    posterior = fit_briefly(DependentIBP(regime="collapsed"), sample_data(z), covariates=TIMES, start=z, sweeps=200)
    short, long = np.median([draw.length_scales[:2] for draw in posterior.draws], axis=0)
    assert 0.02 < short < 0.08
    assert 0.2 < long < 1.2
    assert short < np.median(posterior.trace("mean_length_scale")) < long


def test_threads_and_pickling_change_nothing():
    x = sample_data(create_early_and_late_features(TIMES))
    one, two = (fit_briefly(DependentIBP(), x, covariates=TIMES, sweeps=10, chains=2, threads=n) for n in (1, 2))
    assert np.array_equal(one.predict(covariates=[0.3]), pickle.loads(pickle.dumps(two)).predict(covariates=[0.3]))


def test_warns_when_the_sticks_run_out():
    with pytest.warns(ConvergenceWarning, match="raise truncation"):
        fit_briefly(
            DependentIBP(), sample_data(create_early_and_late_features(TIMES)), covariates=TIMES, truncation=1, sweeps=4
        )


@pytest.mark.parametrize("regime", ["exchangeable", "hierarchical"])
@pytest.mark.parametrize("x", [np.zeros((5, 2)), np.ones((1, 1))])
def test_handles_uninformative_data(regime, x):
    posterior = fit_briefly(DependentIBP(0.01, regime), x, covariates=np.ones(len(x)), truncation=30, sweeps=20)
    assert np.isfinite(posterior.predict(covariates=[2.0])).all()
    assert np.isfinite(posterior.trace("log_joint")).all()


@pytest.mark.parametrize(
    ("prior", "options", "message"),
    [
        (DependentIBP(), {"covariates": None}, "needs covariates"),
        (DependentIBP(), {"covariates": [0, 1]}, "one entry for each of the 3"),
        (DependentIBP(), {"covariates": [0, 1, np.nan]}, r"covariates\[2\] is nan"),
        (DependentIBP(), {"items": [0, 0, 1]}, "items has no use"),
        (DependentIBP(), {"truncation": 0}, "truncation must be at least 1"),
        (DependentIBP(), {"typical_length": 0}, "typical_length must be positive"),
        (DependentIBP(1e4), {"truncation": None}, "alpha = 10000 needs"),
        (DependentIBP(regime="collapsed"), {"items": [0, 1]}, "items must hold one label"),
        (DependentIBP(regime="collapsed"), {"items": ["a", None, "b"]}, "items must not be missing"),
        (DependentIBP(regime="collapsed", nugget=0), {}, "nugget must be at least"),
    ],
)
def test_invalid_arguments_are_named(prior, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit_briefly(prior, np.eye(3), **{"covariates": [0, 1, 2]} | options)
