import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

from bnpkit.features.distributions import compute_log_mills_ratio, sample_normal_excess


@pytest.mark.parametrize("t", [-1e4, -40.0, -25.1, -24.9, -3.0, 0.0, 8.0])
def test_the_mills_ratio_is_accurate_in_the_tail(t):
    assert compute_log_mills_ratio(t) == approx(np.log(special.erfcx(-t / np.sqrt(2)) * np.sqrt(np.pi / 2)), abs=1e-9)


@pytest.mark.parametrize("low", [-1.0, 0.0, 2.0, 30.0])
def test_truncated_normals_have_the_right_distribution(low):
    rng = np.random.default_rng(3)
    draws = [low + sample_normal_excess(rng, low) for _ in range(4000)]
    assert stats.kstest(draws, stats.truncnorm(low, np.inf).cdf).pvalue > 1e-5
