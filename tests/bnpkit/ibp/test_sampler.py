"""Fitting the IBP as a user would."""

import numpy as np
import pytest
from pytest import approx

from bnpkit import IBP, ExponentialWeights, LinearGaussian, NoisyDetection, fit
from bnpkit.features import columns
from bnpkit.features.blocks import blocks
from bnpkit.features.compare import recovered
from bnpkit.inference.scores import hold_out

SHORT_FIT_OPTIONS = {"sweeps": 60, "chains": 1, "rng": 0, "diagnose": False}
DATA = blocks(200, rng=0)


@pytest.mark.parametrize("factor", [1e-90, 1.0, 1e90])
def test_the_blocks_are_recovered_at_any_scale(factor):
    best = fit(IBP(), LinearGaussian(), factor * DATA.x, **SHORT_FIT_OPTIONS).best
    assert recovered(best.z, DATA.z)
    assert best.noise / factor == approx(0.5, abs=0.03)


def test_exponential_weights_recover_the_blocks():
    best = fit(IBP(), ExponentialWeights(), DATA.x, **SHORT_FIT_OPTIONS).best
    assert recovered(best.z, DATA.z) and best.weights.min() > 0


def test_detection_recovers_the_blocks_and_its_error_rates():
    x = NoisyDetection(0.03, 0.1).sample(DATA.z, DATA.weights, rng=1)
    best = fit(IBP(), NoisyDetection(), x, **SHORT_FIT_OPTIONS).best
    assert recovered(best.z, DATA.z)
    assert (best.false_alarm, best.miss) == approx((0.03, 0.1), abs=0.03)


def test_hidden_cells_are_predicted_nearly_as_well_as_the_noise_allows():
    x = hold_out(DATA.x, 0.3, rng=0)
    x[0] = np.nan
    assert fit(IBP(), LinearGaussian(), x, **SHORT_FIT_OPTIONS).score(DATA.x).rmse < 0.55


def test_many_features_are_found_with_half_the_cells_missing():
    rng = np.random.default_rng(0)
    z = rng.random((400, 16)) < 0.25
    x = hold_out(rng.normal(z @ rng.normal(size=(16, 150))), 0.5, rng=rng)
    assert recovered(fit(IBP(), LinearGaussian(), x, **SHORT_FIT_OPTIONS).best.z, z)


def test_noise_free_data_are_fitted_exactly():
    data = blocks(300, rng=0, noise=0)
    best = fit(IBP(), LinearGaussian(columns="shared"), data.x, **SHORT_FIT_OPTIONS).best
    assert best.n_features == 4 and np.abs(best.z @ best.weights - data.x).max() < 0.01


def test_without_an_intercept_a_large_offset_costs_one_feature_that_every_row_has():
    best = fit(IBP(), LinearGaussian(columns="shared"), DATA.x + 50, **SHORT_FIT_OPTIONS).best
    assert best.z[:, 0].all() and best.noise == approx(0.5, abs=0.03)


@pytest.mark.parametrize("likelihood", [LinearGaussian(), ExponentialWeights(), NoisyDetection()], ids=repr)
@pytest.mark.parametrize("x", [[[1.0]], np.zeros((5, 3)), np.ones((5, 1)), [[1, np.nan], [0, np.nan]]], ids=str)
def test_degenerate_data_give_finite_answers(likelihood, x):
    posterior = fit(IBP(), likelihood, x, **SHORT_FIT_OPTIONS)
    assert np.isfinite(posterior.trace("log_joint")).all() and np.isfinite(posterior.predict()).all()


WRONG_BASES = {
    "replicas": lambda a, b, odd: [a & odd, a & ~odd, b],
    "a conjunction apart": lambda a, b, odd: [a & ~b, b & ~a, a & b],
    "a ghost": lambda a, b, odd: [a, b, odd],
    "a complement": lambda a, b, odd: [~a, a | ~a, b],
}


@pytest.mark.parametrize("basis", WRONG_BASES.values(), ids=WRONG_BASES)
def test_the_reversible_moves_leave_a_wrong_basis(basis):
    data = blocks(500, rng=0)
    a, b, c, d = data.z.T
    start = np.transpose([*basis(a, b, np.arange(500) % 2 == 1), c, d])
    options = SHORT_FIT_OPTIONS | {"sweeps": 1000, "warmup": 0, "thin": 1000}
    assert recovered(fit(IBP(), LinearGaussian(columns="shared"), data.x, start=start, **options).best.z, data.z)


@pytest.mark.parametrize("method", ["collapsed", "uncollapsed"])
def test_threads_do_not_change_the_draws(method):
    x = hold_out(DATA.x[:50], rng=0)
    one, two = (
        fit(IBP(), LinearGaussian(), x, method=method, **SHORT_FIT_OPTIONS | {"chains": 3, "threads": t})
        for t in (1, 2)
    )
    assert np.array_equal(one.trace("log_joint"), two.trace("log_joint"))


@pytest.mark.parametrize("method", ["collapsed", "uncollapsed"])
def test_a_chain_grows_its_capacity_up_to_the_limit(method, monkeypatch):
    def fit_uninformative_data():
        x, start = np.zeros((20, 1)), np.zeros((20, 0))
        return fit(
            IBP(10), LinearGaussian(1, 0.01), x, method=method, start=start, **SHORT_FIT_OPTIONS | {"sweeps": 400}
        )

    assert fit_uninformative_data().trace("n_features").mean() == approx(IBP(10).expected_features(20), rel=0.3)
    monkeypatch.setattr(columns, "MAX_FEATURES", 20)
    with pytest.raises(ValueError, match="over 20 features"):
        fit_uninformative_data()


@pytest.mark.parametrize(
    ("likelihood", "options", "message"),
    [
        (IBP(), {}, "likelihood must be LinearGaussian"),
        (NoisyDetection(), {}, "x must hold only 0, 1 and NaN"),
        (ExponentialWeights(), {"method": "collapsed"}, "needs LinearGaussian"),
        (LinearGaussian(), {"method": "slice"}, "method must be one of"),
        (LinearGaussian(), {"start": "truth"}, "start must be one of"),
        (LinearGaussian(), {"start": [[1]]}, "start must have one row for each"),
    ],
)
def test_invalid_arguments_are_named(likelihood, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(IBP(), likelihood, DATA.x, **options)
