import numpy as np
from pytest import approx
from scipy import stats

from bnpkit.features.noise import predictive
from bnpkit.inference.protocol import Draw

CORRELATION = np.array([[1, 0.8, -0.3], [0.8, 1, 0.1], [-0.3, 0.1, 1]])
NOISE = np.array([0.5, 2.0, 30.0])
DRAW = Draw(
    log_joint=0,
    weights=np.ones((1, 3)),
    intercept=np.arange(3.0),
    column_noise=NOISE,
    column_scale=NOISE,
    noise_correlation=CORRELATION,
    noise_dof=7.0,
)
SHAPE = CORRELATION * np.outer(NOISE, NOISE)


def compute_log_density(row, mask):
    return stats.multivariate_t(shape=SHAPE[np.ix_(mask, mask)], df=7).logpdf(row[mask]) if mask.any() else 0.0


def test_each_entry_is_conditioned_on_the_other_observed_entries_of_its_row():
    truth = np.random.default_rng(0).normal(size=(8, 3)) * NOISE
    is_observed = np.array(list(np.ndindex(2, 2, 2)), dtype=bool)
    distribution = predictive.create_conditional_predictive(DRAW, np.ones((8, 1)), np.where(is_observed, truth, np.nan))
    for (n, d), log_density in np.ndenumerate(distribution.log_density(truth)):
        row, entry = truth[n] - DRAW.intercept - 1, np.arange(3) == d
        joint, marginal = (
            compute_log_density(row, is_observed[n] | entry),
            compute_log_density(row, is_observed[n] & ~entry),
        )
        assert log_density == approx(joint - marginal)


def test_sampled_rows_have_the_covariance_of_the_noise():
    rows = predictive.sample_rows(np.random.default_rng(0), DRAW, np.zeros((100_000, 1))) - DRAW.intercept
    assert np.cov((rows / NOISE).T) == approx(7 / 5 * CORRELATION, abs=0.05)
