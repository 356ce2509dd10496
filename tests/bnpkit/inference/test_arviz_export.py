"""The export to ArviZ."""

from functools import partial

import arviz_stats
import numpy as np
import pytest
from scipy.stats import norm

import bnpkit
from toy_model import NormalMean

# The posterior of the mean is N(1.5, 1/4).
X = np.array([[1, np.nan], [2, 3]])
fit = partial(bnpkit.fit, NormalMean(), None, X, rng=0)


@pytest.fixture(scope="module")
def posterior():
    return fit(sweeps=6000)


def test_the_export_follows_the_arviz_layout(posterior):
    data = posterior.to_arviz()
    assert np.array_equal(data.posterior["mu"].sel(chain=1), posterior.trace("mu")[1])
    assert np.array_equal(data.observed_data["x"], X, equal_nan=True)
    assert data.sample_stats["lp"].dims == ("chain", "draw")


def test_loo_and_replicates_match_the_closed_forms(posterior):
    data, values = posterior.to_arviz(), np.array([1, 2, 3])
    expected = norm.logpdf(values, (values.sum() - values) / 3, np.sqrt(1 + 1 / 3))
    assert arviz_stats.loo(data, pointwise=True).elpd_i.values == pytest.approx(expected, abs=0.1)
    replicates = data.posterior_predictive["x"].values
    assert (replicates.mean(), replicates.std()) == pytest.approx((1.5, 1.25**0.5), abs=0.07)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize(
    ("likelihood", "x"),
    [
        (bnpkit.Gaussian(mean=0, scale=1, shrinkage=0.5), [[0.1], [0.5], [1.5], [-0.4]]),
        (bnpkit.DirichletMultinomial(3, [1, 1, 1]), [[2, 0, 1], [1, np.nan, 1], [0, 2, 1], [1, 1, 1]]),
    ],
)
def test_loo_of_a_mixture_matches_refitting_without_the_row(likelihood, x):
    fit_mixture = partial(bnpkit.fit, bnpkit.CRP(1), likelihood, rng=0, sweeps=600, chains=2, diagnose=False)
    expected = [fit_mixture(np.delete(x, row, axis=0)).score_new([x[row]])[0] for row in range(4)]
    assert arviz_stats.loo(fit_mixture(x).to_arviz(), pointwise=True).elpd_i.values == pytest.approx(expected, abs=0.05)
