"""Summaries and scores of a posterior, on a model whose posterior is known."""

from functools import partial

import numpy as np
import pytest
from scipy.stats import norm

import bnpkit
from bnpkit.inference.predictive import Bernoulli
from bnpkit.inference.scores import hold_out
from toy_model import NormalMean

# The posterior of the mean is N(1.5, 1/4).
X = np.array([[1, np.nan], [2, 3]])
fit = partial(bnpkit.fit, NormalMean(), None, X, rng=0)


@pytest.fixture(scope="module")
def posterior():
    return fit(sweeps=6000)


def test_the_posterior_is_summarised(posterior):
    mu = posterior.summary()["mu"]
    assert mu.mean == pytest.approx(1.5, abs=5 * 0.5 / mu.ess**0.5)
    assert mu.sd == pytest.approx(0.5, rel=0.1)
    assert mu.rhat == posterior.rhat("mu") < 1.02
    assert posterior.best.mu == pytest.approx(1.5, abs=0.01)
    assert posterior.trace("mu").shape == (4, 500)
    assert "R-hat" in repr(posterior)


def test_only_unseen_entries_are_scored(posterior):
    score = posterior.score([[100, 0.5], [100, np.nan]])
    assert score.count == 1
    assert score.rmse == pytest.approx(posterior.predict()[0, 1] - 0.5)
    assert score.log_likelihood == pytest.approx(norm.logpdf(0.5, 1.5, 1.25**0.5), abs=0.05)
    assert posterior.score(np.ones((3, 2)), rows=3).count == 6


def test_holding_out_hides_only_observed_entries():
    masked = hold_out(X, 0.34, rng=0)
    assert np.isnan(masked).sum() == 2
    assert np.isnan(X).sum() == 1


def test_bernoulli_entries():
    assert np.exp(Bernoulli(np.full(3, 0.2)).log_density(np.array([1, 0, 0.5]))) == pytest.approx([0.2, 0.8, 0])
