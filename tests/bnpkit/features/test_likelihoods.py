import numpy as np
import pytest
from pytest import approx
from scipy import stats

from bnpkit import ExponentialWeights, LinearGaussian, NoisyDetection


@pytest.mark.parametrize(
    ("likelihood", "compute_log_priors"),
    [
        (LinearGaussian(unit=2.0), lambda t: stats.invgamma.logpdf(t**2, 1, scale=[0.04, 1]) + np.log(2 * t)),
        (
            ExponentialWeights(noise=1.0, unit=2.0),
            lambda t: stats.invgamma.logpdf(t[1], 2, scale=2),
        ),
        (NoisyDetection(), lambda t: stats.beta.logpdf(t, 1, [9, 9, 1])),
    ],
)
def test_the_hyperpriors_are_those_documented(likelihood, compute_log_priors):
    cells = likelihood.bind(np.eye(2))
    assert likelihood.compute_log_hyperprior(cells) == approx(np.sum(compute_log_priors(cells.parameters)))


def test_sampled_data_have_the_stated_errors():
    z, weights = np.repeat([[0], [1]], 20_000, axis=0), [[1.0]]
    assert NoisyDetection(0.1, 0.3).sample(z, weights, rng=0).reshape(2, -1).mean(axis=1) == approx(
        [0.1, 0.7], abs=0.02
    )
    assert (LinearGaussian(noise=0.5).sample(z, weights, rng=0) - z).std() == approx(0.5, abs=0.01)
    assert ExponentialWeights(scale=2).sample_weights(200, 200, rng=0).mean() == approx(2, abs=0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LinearGaussian(noise=0), "noise must be positive"),
        (lambda: LinearGaussian(noise=1e-9, scale=1), "noise must be at least"),
        (lambda: LinearGaussian(noise=1e-9).validate_data([[1.0]]), "noise must be at least"),
        (lambda: LinearGaussian().validate_data([[1e-200]]), "rescale"),
        (lambda: ExponentialWeights(scale=1e200), "scale must lie between"),
        (lambda: NoisyDetection(miss=1), "miss must lie in"),
        (lambda: NoisyDetection().validate_data([[0, 2]]), r"x\[0, 1\] is 2"),
        (lambda: LinearGaussian().sample([[1]], [[1.0]]), "noise is None"),
        (lambda: LinearGaussian(1).sample([[1, 0]], [[1.0]]), "weights must have one row"),
    ],
)
def test_invalid_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
