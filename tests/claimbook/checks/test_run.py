import math
import tracemalloc

import numpy as np
import pytest
from scipy import stats

from claimbook import Run
from claimbook.checks import intervals
from claimbook.checks.moments import Moments


def draw_normal(rng, n):
    return rng.normal(size=n)


@pytest.mark.parametrize(
    ("target", "verdict"),
    [
        ({}, None),
        ({"equals": 2}, "holds"),
        ({"equals": 2.5, "within": 0.5}, "holds"),
        ({"equals": 2.5, "within": 0.4}, "fails"),
        ({"above": 2}, "fails"),
        ({"below": 2}, "fails"),
        ({"above": 1, "below": 3}, "holds"),
    ],
)
def test_an_exact_value_is_compared_with_its_target(target, verdict):
    assert Run().value("x", np.int64(2), **target).verdict == verdict


@pytest.mark.parametrize(
    ("target", "verdict"),
    [
        ({"equals": 0, "within": 0.1}, "holds"),
        ({"equals": 0.3, "within": 0.1}, "fails"),
        ({"above": -0.1}, "holds"),
        ({"above": 0.1}, "fails"),
        ({"below": 0.1}, "holds"),
        ({"below": -0.1}, "fails"),
        ({"above": -0.1, "below": 0.2}, "holds"),
        ({"above": 0}, "inconclusive"),
    ],
)
def test_a_mean_is_decided_only_by_its_whole_interval(target, verdict):
    finding = Run().mean("x", draw_normal, budget=50_000, **target)
    assert (finding.verdict, finding.approximate) == (verdict, True)
    assert finding.draws == 50_000
    assert ("budget" in finding.note) == (verdict == "inconclusive")


def test_rounding_to_binary_does_not_decide_a_value():
    assert Run().value("x", 0.8, equals=0.7, within=0.1).verdict == "holds"
    assert Run().value("x", 10**20 + 1, equals=10**20).verdict == "fails"
    assert Run().value("x", 10**20 + 1, above=10**20).verdict == "holds"


@pytest.mark.parametrize(
    ("x", "printed", "verdict"),
    [
        (15.06194, "15.0619", "holds"),
        (15.06196, "15.0619", "fails"),
        (0.1104, ".110", "holds"),
        (0.114, "0.110", "fails"),
        (0.125, "0.13", "holds"),
        (2.675, "2.68", "holds"),
        (-0.00124, "−1.2e-3", "holds"),
        (1234.54, "1,234.5", "holds"),
        (10**20 + 1, "100000000000000000000", "fails"),
    ],
)
def test_a_value_is_compared_with_printed_digits(x, printed, verdict):
    assert Run().value("x", x, printed=printed).verdict == verdict


def test_a_finding_can_be_limited_to_one_of_the_checks_claims():
    run = Run(claims=["CLAIM-001", "CLAIM-002"])
    assert run.expect("x", True, claim="CLAIM-002").claim == "CLAIM-002"
    with pytest.raises(ValueError, match="not one of this check's claims: CLAIM-001, CLAIM-002"):
        run.expect("y", True, claim="CLAIM-003")


def test_a_plainly_false_claim_about_bounded_draws_is_decided_at_the_first_look():
    assert Run().mean("x", lambda rng, n: rng.random(n), equals=1, within=0.001, bounds=(0, 1)).draws == 1024


def test_precision_keeps_a_decided_mean_drawing():
    finding = Run().mean("x", draw_normal, above=-1, precision=0.004)
    assert 0.002 < (finding.high - finding.low) / 2 <= 0.004
    assert "precision" in Run().mean("x", draw_normal, above=-1, precision=0.02, budget=2000).note


def test_booleans_get_the_exact_interval():
    finding = Run().mean("x", lambda rng, n: rng.random(n) < 0.01, below=0.5)
    exact = stats.binomtest(round(finding.estimate * 1024), 1024).proportion_ci(1 - 1e-6 / 2)
    assert (finding.low, finding.high) == pytest.approx(exact, rel=1e-6)
    assert not finding.approximate


def test_constant_draws_decide_nothing_without_bounds():
    def draw(rng, n):
        return np.full(n, 0.1)

    unbounded = Run().mean("x", draw, equals=0.1, within=0.05, budget=10_000)
    bounded = Run().mean("x", draw, equals=0.1, within=0.05, bounds=(0, 1))
    assert (unbounded.verdict, unbounded.low, unbounded.high) == ("inconclusive", None, None)
    assert (bounded.verdict, bounded.approximate) == ("holds", False)


def test_a_rare_spike_that_has_been_seen_prevents_the_verdict():
    spikes = [300]

    def draw(rng, n):
        return rng.normal(size=n) + (spikes.pop() if spikes else 0) * (np.arange(n) == 0)

    finding = Run().mean("x", draw, below=10, budget=4096)
    assert finding.verdict == "inconclusive" and "heavy" in finding.note


@pytest.mark.parametrize("probability", [0.002, 0.05, 0.5])
def test_the_bounded_interval_covers_the_hardest_draws(probability):
    miss_probability = 0.0
    for success_count in range(201):
        moments = Moments()
        moments.add_batch((np.arange(200) < success_count).astype(float))
        low, high = intervals.compute_bounded_interval(moments, 0.05, intervals.Interval(0, 1))
        miss_probability += (not low <= probability <= high) * stats.binom.pmf(success_count, 200, probability)
    assert miss_probability < 0.05


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (0, 1e-120), (0, 1e120)])
def test_streamed_moments_equal_those_of_all_the_draws(offset, scale):
    draws, moments = np.random.default_rng(0).gamma(2, size=5000), Moments()
    for batch in np.split(offset + scale * draws, [10, 1000]):
        moments.add_batch(batch)
    assert moments.standard_deviation == pytest.approx(scale * draws.std(ddof=1), rel=1e-6, abs=0)
    assert moments.compute_skewness_and_kurtosis() == pytest.approx(
        (stats.skew(draws), stats.kurtosis(draws, fisher=False)), rel=1e-5
    )


def test_memory_stays_flat_as_draws_grow():
    tracemalloc.start()
    finding = Run().mean("x", draw_normal, above=0, budget=4_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert finding.draws == 4_000_000 and peak < 2_000_000


def test_paired_gives_students_interval_and_widens_it_for_shared_training_data():
    a, b = np.random.default_rng(1).normal([[1.3], [0]], size=(2, 10))
    plain, folds = Run().paired("d", a, b, above=0), Run().paired("d", a, b, above=0, test_fraction=0.1)
    assert (plain.low, plain.high) == pytest.approx(stats.ttest_rel(a, b).confidence_interval(0.99))
    assert (folds.high - folds.low) / (plain.high - plain.low) == pytest.approx(math.sqrt(1 + 10 / 9))
    between = (plain.low + folds.low) / 2
    assert Run().paired("d", a, b, above=between).verdict == "holds"
    assert Run().paired("d", a, b, above=between, test_fraction=0.1).verdict == "inconclusive"


def test_differences_that_never_vary_decide_nothing():
    a = np.linspace(0, 1, 10)
    assert Run().paired("d", a + 0.1, a, above=0).verdict == "inconclusive"


def test_each_seed_check_regime_and_name_has_its_own_stream():
    def get_estimate(*identity, name="x", earlier=False):
        run = Run(*identity)
        if earlier:
            run.mean("earlier", draw_normal)
            run.rng.random()
        return run.mean(name, draw_normal).estimate

    first = get_estimate("a", "r", 0)
    assert get_estimate("a", "r", 0, earlier=True) == first
    assert first not in [get_estimate("b", "r", 0), get_estimate("a", "s", 0), get_estimate("a", "r", 1)]
    assert first != get_estimate("a", "r", 0, name="y")


def test_tables_take_dicts_or_lists_and_keep_only_what_json_can():
    expected = {"columns": ["n", "x"], "rows": [[1, "nan"], [2, None]]}
    assert Run().table("t", [{"n": np.int64(1), "x": np.nan}, {"n": 2}]).data == expected
    assert Run().table("t", [(1, math.nan), (2, None)], columns=["n", "x"]).data == expected


def test_the_same_figure_gives_the_same_svg():
    from matplotlib.figure import Figure

    def render_figure():
        axes = Figure().subplots()
        axes.plot([1, 3, 2], "o")
        return Run().figure("f", axes).data

    assert "<svg" in render_figure() and render_figure() == render_figure()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: run.expect("x", np.ones(2) > 0), r"\.all\(\)"),
        (lambda run: run.expect("x", math.nan), "True or False"),
        (lambda run: run.expect(True, "x"), "its name"),
        (lambda run: [run.expect("x", True), run.expect("x", False)], "two findings"),
        (lambda run: run.value("x", math.nan, above=0), "NaN"),
        (lambda run: run.value("x", 1, printed=1.0), "string"),
        (lambda run: run.value("x", 1, printed="1,234"), "decimal number"),
        (lambda run: run.value("x", 1, printed="1", above=0), "cannot be combined"),
        (lambda run: run.value("x", "3"), "one real number"),
        (lambda run: run.value("x", 1, equals=math.nan), "NaN"),
        (lambda run: run.value("x", 1, within=1), "needs equals"),
        (lambda run: run.value("x", 1, above=2, below=1), "no number"),
        (lambda run: run.value("x", 1, equals=1, above=0), "either"),
        (lambda run: run.mean("x", draw_normal, equals=0), "within="),
        (lambda run: run.mean("x", draw_normal, level=5), "between 0 and 1"),
        (lambda run: run.mean("x", draw_normal, bounds=(-1, 1)), "outside bounds"),
        (lambda run: run.mean("x", np.ones(9)), "function"),
        (lambda run: run.mean("x", lambda rng, n: rng.random()), "16 numbers"),
        (lambda run: run.mean("x", lambda rng, n: np.full(n, np.nan)), "NaN"),
        (lambda run: run.mean("x", lambda rng, n: np.ma.masked_less(rng.random(n), 0.5)), "masked"),
        (lambda run: run.mean("x", lambda _, n: draw_normal(np.random.default_rng(0), n), above=0), "same draws"),
        (lambda run: run.paired("x", [1, 2], [1, 2, 3]), "shapes"),
        (lambda run: run.table("x", ({"n": n} for n in range(10**12))), "at most 1,000 rows"),
        (lambda run: run.table("x", [[1, 2]], columns=["a"]), "each row"),
        (lambda run: run.figure("x", None), "matplotlib"),
    ],
)
def test_an_invalid_argument_is_an_error_and_never_a_verdict(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(Run())
