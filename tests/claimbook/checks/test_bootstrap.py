import numpy as np
import pytest
from scipy import stats

from claimbook import Run


def test_the_interval_is_scipys_bca_interval_in_a_large_sample():
    data = np.random.default_rng(0).exponential(size=400)
    finding = Run().bootstrap_statistic("x", data, np.mean, above=0.5, level=0.05)
    expected = stats.bootstrap([data], np.mean, method="BCa", rng=1).confidence_interval
    assert (finding.low, finding.high) == pytest.approx(expected, abs=0.006)
    assert (finding.verdict, finding.basis, finding.estimate) == ("holds", "approximate", data.mean())


def test_samples_of_equal_length_stay_paired_and_others_are_independent():
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    paired = Run().bootstrap_statistic(
        "x", (x + 1 + noise / 100, x), lambda a, b: (a - b).mean(), equals=1, within=0.01
    )
    independent = Run().bootstrap_statistic("x", (x + 1, noise[:30]), lambda a, b: a.mean() - b.mean(), above=0)
    assert paired.verdict == independent.verdict == "holds"
    assert independent.high - independent.low > 0.8


@pytest.mark.parametrize(
    ("data", "statistic", "reason"),
    [
        (np.random.default_rng(0).random(40), max, "does not apply"),
        (np.ones(40), sum, "does not apply"),
        ([1.0, 2.0, 4.0], sum, "needs 10 observations"),
        (np.random.default_rng(0).normal(size=200).cumsum(), sum, "correlated"),
    ],
)
def test_data_on_which_the_bootstrap_is_invalid_are_inconclusive(data, statistic, reason):
    finding = Run().bootstrap_statistic("x", data, statistic, above=-1e9)
    assert finding.verdict == "inconclusive" and reason in finding.note


@pytest.mark.parametrize(
    ("data", "statistic", "level", "message"),
    [
        ([1.0, np.nan] * 9, np.mean, 0.01, "NaN"),
        (np.zeros(10**6), np.mean, 0.01, "50,000 observations"),
        (np.arange(20), np.sort, 0.01, "one real number"),
        (np.arange(20), np.mean, 1e-6, "at least 0.0001"),
    ],
)
def test_invalid_arguments_are_errors(data, statistic, level, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Run().bootstrap_statistic("x", data, statistic, level=level)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_long_tail_of_a_skewed_mean_gets_the_same_allowance_as_in_paired(sign):
    data = sign * np.random.default_rng(0).exponential(size=30)
    findings = Run().bootstrap_statistic("x", data, sum), Run().paired("x", 30 * data, np.zeros(30))
    bootstrap_end, paired_end = (max(sign * finding.low, sign * finding.high) for finding in findings)
    assert bootstrap_end == pytest.approx(paired_end, rel=0.02)
