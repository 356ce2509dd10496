import math
from statistics import NormalDist

import numpy as np
import pytest
from scipy import special, stats

from claimbook import Run


def draw_normal(rng, n):
    return rng.normal(size=n)


@pytest.mark.parametrize("reference", [stats.norm(), stats.norm.cdf, special.ndtr, NormalDist(), draw_normal])
def test_each_form_of_reference_separates_equal_from_shifted(reference):
    equal = Run().compare_distribution("x", draw_normal, reference, within=0.06)
    shifted = Run().compare_distribution("x", lambda rng, n: rng.normal(0.4, 1, n), reference, within=0.06)
    assert (equal.verdict, equal.basis, shifted.verdict) == ("holds", "guaranteed", "fails")
    assert shifted.low < 2 * NormalDist().cdf(0.2) - 1 < shifted.high


def test_the_distance_is_scipys_and_the_margin_is_the_dkw_bound():
    batches = []

    def draw_and_store(rng, n):
        batches.append(rng.normal(size=n))
        return batches[-1]

    finding = Run().compare_distribution("x", draw_and_store, stats.norm(), within=0.5)
    assert finding.estimate == pytest.approx(stats.kstest(np.concatenate(batches), "norm").statistic)
    assert finding.high - finding.estimate == pytest.approx(math.sqrt(math.log(4e6) / 2048))


@pytest.mark.parametrize(
    ("draw", "reference", "verdict"),
    [
        (lambda rng, n: rng.poisson(2, n), stats.poisson(2), "holds"),
        (lambda rng, n: rng.poisson(2, n) - 50, stats.poisson(2, loc=-50), "holds"),
        (lambda rng, n: rng.random(n) < 0.3, stats.bernoulli(0.3), "holds"),
        (lambda rng, n: rng.poisson(2.3, n), stats.poisson(2), "fails"),
        (lambda rng, n: np.ceil(rng.normal(size=n)), stats.norm(), "fails"),
    ],
)
def test_discrete_distributions_are_compared_on_both_sides_of_each_jump(draw, reference, verdict):
    assert Run().compare_distribution("x", draw, reference, within=0.03).verdict == verdict


def test_a_scale_shared_within_each_call_is_inconclusive():
    finding = Run().compare_distribution(
        "x", lambda rng, n: rng.normal(0, rng.lognormal(), n), stats.norm(), within=0.1
    )
    assert finding.verdict == "inconclusive" and "not independent" in finding.note


@pytest.mark.parametrize(
    ("reference", "within", "message"),
    [
        (stats.norm.pdf, 0.1, "not a CDF"),
        (np.zeros(3), 0.1, "SciPy distribution"),
        (stats.norm(), 1, "between 0 and 1"),
    ],
)
def test_invalid_arguments_are_errors(reference, within, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Run().compare_distribution("x", draw_normal, reference, within=within)
