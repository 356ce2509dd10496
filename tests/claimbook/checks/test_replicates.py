from dataclasses import replace

import pytest

from claimbook import Run
from claimbook.checks.replicates import merge_replicates, needs_replicates
from claimbook.evidence.model import Finding


def make_values(estimates, *randomness):
    return [[replace(Run().value("x", estimate, above=0), randomness=randomness)] for estimate in estimates]


def make_intervals(*intervals):
    return [
        [Finding("x", "paired", verdict, (low + high) / 2, low, high, approximate=True, randomness=("seeded",))]
        for verdict, low, high in intervals
    ]


def test_only_findings_after_randomness_need_replicates():
    run = Run()
    assert run.rng and run.value("closed form", 1, above=0).basis == "exact"
    assert run.mean("first", lambda rng, n: rng.random(n) < 0.5, above=0.1).basis == "guaranteed"
    run.mean("second", lambda rng, n: rng.random(n) < 0.5, above=0.1)
    run.value("without a target", run.rng.random())
    assert not needs_replicates(run.findings)
    assert needs_replicates([run.mean("after a random set-up", lambda rng, n: rng.random(n) < 0.5, above=0.1)])
    assert run.expect("random", True).basis == "single-run"


def test_a_value_after_a_mean_or_a_spawned_generator_is_random():
    sampled, spawned = Run(), Run()
    estimate = sampled.mean("m", lambda rng, n: rng.random(n) < 0.5).estimate
    assert needs_replicates([sampled.value("x", estimate, above=0.5)])
    assert needs_replicates([spawned.value("x", spawned.rng.spawn(1)[0].random(), above=0.5)])


@pytest.mark.parametrize(
    ("estimates", "randomness", "basis"),
    [
        ([1], (), "exact"),
        ([1, 1], (), "exact"),
        ([1], ("seeded",), "single-run"),
        ([1, 2], ("seeded",), "replicated"),
        ([1, 1], ("seeded",), "replicated"),
        ([1, 1], ("fixed",), "single-run"),
        ([1, 1], ("fixed", "seeded"), "single-run"),
        ([1, 1], ("unobserved",), "single-run"),
        ([1, 2], ("unobserved",), "replicated"),
        ([1, 2], (), "replicated"),
    ],
)
def test_the_basis_of_a_value_follows_from_its_randomness(estimates, randomness, basis):
    (finding,) = merge_replicates(make_values(estimates, *randomness))
    assert (finding.verdict, finding.basis) == ("holds", basis)


def test_disagreement_is_inconclusive_with_the_counts_and_the_first_estimate():
    (finding,) = merge_replicates(make_values([2, -1, 5, 3], "seeded"))
    assert (finding.verdict, finding.estimate, finding.range_low, finding.range_high) == ("inconclusive", 2, -1, 5)
    assert (finding.seed_count, finding.holds_count, finding.fails_count) == (4, 3, 1)
    assert finding.note == "The 4 seeds disagree: 3 holds, 1 fails."


def test_a_failure_that_only_a_later_seed_records_is_kept():
    replicates = make_values([1, 2], "seeded")
    replicates[1] += [Run().expect("converged", False), Run().expect("harmless", True)]
    verdicts = {finding.name: finding.verdict for finding in merge_replicates(replicates)}
    assert verdicts == {"x": "holds", "converged": "inconclusive"}


@pytest.mark.parametrize(
    ("conditions", "verdict", "basis"),
    [([False, True], "holds", "exact"), ([False, False], "inconclusive", "replicated")],
)
def test_an_example_holds_under_any_seed_and_never_fails(conditions, verdict, basis):
    replicates = [[replace(Run().expect_example("x", seen), randomness=("seeded",))] for seen in conditions]
    (finding,) = merge_replicates(replicates)
    assert (finding.verdict, finding.basis) == (verdict, basis)
    assert [needs_replicates(findings) for findings in replicates] == [not seen for seen in conditions]


@pytest.mark.parametrize(
    ("second", "verdict"),
    [
        (("inconclusive", -1, 3), "holds"),
        (("inconclusive", -1, 0.5), "inconclusive"),
        (("fails", -2, -1), "inconclusive"),
    ],
)
def test_an_interval_stands_unless_another_seed_contradicts_it(second, verdict):
    (finding,) = merge_replicates(make_intervals(("holds", 1, 4), second))
    assert (finding.verdict, finding.basis) == (verdict, "approximate")


def test_an_unreplicated_random_sample_has_no_guarantee():
    run = Run()
    outcomes = run.rng.random((2, 200)) < [[0.9], [0.3]]
    assert run.paired("d", *outcomes, above=0).basis == "approximate"
    assert Run().paired("d", *outcomes, above=0).basis == "guaranteed"
