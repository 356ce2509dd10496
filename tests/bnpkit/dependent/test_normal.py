import pytest
from scipy import special

from bnpkit.dependent import normal


def test_log_cdf_is_accurate_in_both_tails():
    for x in [-1e3, -40, -35, -34, -5, 0, 3, 9, 30]:
        assert normal.compute_normal_log_cdf(float(x)) == pytest.approx(special.log_ndtr(x), rel=1e-12, abs=0)
