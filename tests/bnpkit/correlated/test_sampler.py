"""Fitting the correlated models as a user would."""

import numpy as np
import pytest
from pytest import approx

from bnpkit import DPIBP, IBPIBP, InhibitoryIBP, LinearGaussian, NoisyDetection, NoisyOrIBP, fit, hold_out
from bnpkit.features.blocks import COMBINATIONS, blocks
from bnpkit.features.compare import recovered

LEARNED = [DPIBP(), IBPIBP(), NoisyOrIBP(), InhibitoryIBP()]
SHORT_FIT_OPTIONS = {"sweeps": 60, "chains": 1, "rng": 0, "diagnose": False}


def test_the_dp_ibp_finds_four_features_and_nine_categories():
    data = blocks(700, rng=0, noise=0.3, combinations=COMBINATIONS)
    best = fit(DPIBP(), LinearGaussian(), data.x, **SHORT_FIT_OPTIONS).best
    # The posterior can split a category into duplicates, which carry the same features.
    sizes = np.unique(best.links[best.labels], axis=0, return_counts=True)[1]
    assert recovered(best.z, data.z) and (sizes > 0.05 * 700).sum() == 9
    assert np.array_equal(best.z, best.links[best.labels] > 0)


@pytest.mark.parametrize("prior", LEARNED, ids=str)
def test_hidden_cells_are_predicted_and_threads_change_nothing(prior):
    data = blocks(150, rng=1, combinations=COMBINATIONS)
    x = hold_out(data.x, rng=0)
    one, two = (fit(prior, LinearGaussian(), x, **SHORT_FIT_OPTIONS | {"chains": 2, "threads": t}) for t in (1, 2))
    assert one.score(data.x).rmse < 0.55
    assert np.array_equal(one.trace("log_joint"), two.trace("log_joint"))


def test_the_noisy_or_learns_how_often_a_motif_is_incomplete():
    rng = np.random.default_rng(0)
    z = np.repeat(rng.random((400, 2)) < 0.3, 4, axis=1) & (rng.random((400, 8)) > 0.15)
    x = rng.normal(z @ rng.normal(size=(8, 40)), 0.5)
    posterior = fit(NoisyOrIBP(), LinearGaussian(), x, start=z, **SHORT_FIT_OPTIONS | {"sweeps": 200})
    assert posterior.trace("q").mean() == approx(0.15, abs=0.05)
    assert posterior.best.links[:2].sum(axis=1).tolist() == [4, 4]


@pytest.mark.parametrize("prior", LEARNED, ids=str)
@pytest.mark.parametrize("start", ["search", "prior"])
@pytest.mark.parametrize("x", [[[1.0]], np.zeros((5, 3)), [[1, np.nan], [0, np.nan]]], ids=str)
def test_degenerate_data_give_finite_answers(prior, start, x):
    posterior = fit(prior, NoisyDetection(), x, start=start, **SHORT_FIT_OPTIONS | {"sweeps": 20})
    assert np.isfinite(posterior.trace("log_joint")).all() and np.isfinite(posterior.predict()).all()


@pytest.mark.parametrize("prior", [DPIBP(20, 8), IBPIBP(8, 8)], ids=str)
def test_a_chain_grows_to_the_priors_size_on_uninformative_data(prior):
    x, start = np.zeros((20, 1)), np.zeros((20, 0))
    posterior = fit(prior, LinearGaussian(1, 0.001), x, start=start, **SHORT_FIT_OPTIONS | {"sweeps": 3000})
    assert posterior.trace("n_features").mean() == approx(prior.expected_features(20), rel=0.3)
