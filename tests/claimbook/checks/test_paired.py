from itertools import product

import numpy as np
import pytest
from scipy import signal, stats

from claimbook import Run


def expand_table(wins, losses, ties):
    return [1] * wins + [0] * losses + [1] * ties, [0] * wins + [1] * losses + [1] * ties


def test_one_discordant_pair_in_thirty_does_not_show_equivalence():
    finding = Run().paired("d", *expand_table(1, 0, 29), equals=0, within=0.13)
    assert (finding.verdict, finding.basis) == ("inconclusive", "guaranteed")
    assert finding.high >= stats.binomtest(1, 30).proportion_ci(0.99).high


@pytest.mark.parametrize(("wins", "losses"), [(5, 0), (8, 0), (9, 0), (20, 8), (30, 8)])
def test_the_sign_for_binary_outcomes_is_that_of_mcnemars_exact_test(wins, losses):
    is_significant = stats.binomtest(wins, wins + losses).pvalue < 0.0075
    assert (Run().paired("d", *expand_table(wins, losses, 60), above=0).verdict == "holds") == is_significant


def test_the_binary_interval_has_its_coverage_for_every_probability():
    tables = [(wins, losses, 12 - wins - losses) for wins in range(13) for losses in range(13 - wins)]
    findings = [Run().paired("d", *expand_table(*table), level=0.1) for table in tables]
    for win, loss in product(np.linspace(0.01, 0.97, 9), repeat=2):
        if win + loss < 1:
            weights = stats.multinomial.pmf(tables, 12, [win, loss, 1 - win - loss])
            assert weights @ [f.low > win - loss for f in findings] <= 0.05
            assert weights @ [f.high < win - loss for f in findings] <= 0.05


def test_few_pairs_get_the_interval_that_inverts_the_sign_flip_test():
    differences = np.random.default_rng(0).normal(1, 1, 9)
    finding = Run().paired("d", differences, np.zeros(9), level=0.1)

    def compute_p_value(centre):
        return stats.permutation_test([differences - centre], np.mean, permutation_type="samples").pvalue

    assert compute_p_value(finding.low - 1e-6) <= 0.1 < compute_p_value(finding.low + 1e-6)
    assert compute_p_value(finding.high + 1e-6) <= 0.1 < compute_p_value(finding.high - 1e-6)


def test_three_pairs_decide_nothing_and_say_how_many_would():
    finding = Run().paired("d", [5.0, 5.1, 5.2], [0, 0, 0], above=0)
    assert finding.verdict == "inconclusive" and "needs 8" in finding.note


def test_mostly_tied_scores_get_an_interval_wider_than_students():
    a, b = np.insert(np.zeros(90), np.arange(10) * 9, 3.0), np.zeros(100)
    finding = Run().paired("d", a, b)
    assert finding.high > 3 * stats.binomtest(10, 100).proportion_ci(0.99).high
    assert finding.high > stats.ttest_rel(a, b).confidence_interval(0.99).high


def test_scores_that_rarely_differ_need_bounds():
    a, b = np.insert(np.zeros(398), [5, 200], [2.0, 3.0]), np.zeros(400)
    unbounded, bounded = (Run().paired("d", a, b, equals=0, within=1, bounds=bounds) for bounds in (None, (0, 5)))
    assert (unbounded.verdict, bounded.verdict) == ("inconclusive", "holds") and "Only 2 of 400" in unbounded.note


def test_bounds_give_a_guarantee_and_are_enforced():
    a, b = np.random.default_rng(0).random((2, 400)) * [[1], [0.3]]
    finding = Run().paired("d", a, b, above=0, bounds=(0, 1))
    assert (finding.verdict, finding.basis) == ("holds", "guaranteed")
    with pytest.raises(ValueError, match="outside bounds"):
        Run().paired("d", a, b, bounds=(0, 0.5))


def test_correlated_pairs_widen_the_interval_by_their_autocorrelation_time():
    states = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=20_000))
    finding, naive = Run().paired("d", states, np.zeros(20_000)), stats.ttest_1samp(states, 0).confidence_interval(0.99)
    assert (finding.high - finding.low) / (naive.high - naive.low) == pytest.approx(3, rel=0.1)
    assert "correlated" in finding.note
    assert Run().paired("d", np.sort(states), np.zeros(20_000)).note == ""


def test_skewed_differences_rarely_get_an_interval_below_their_mean():
    samples = np.random.default_rng(0).gamma(2, size=(2000, 25))
    student_highs = stats.ttest_1samp(samples, 0, axis=1).confidence_interval(0.99).high
    highs = np.array([Run().paired("d", sample, np.zeros(25)).high or np.inf for sample in samples])
    assert np.mean(highs < 2) <= 0.01 < np.mean(student_highs < 2)
