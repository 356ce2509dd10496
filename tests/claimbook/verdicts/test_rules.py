"""The pure rules: verdicts, precedence between runs, quotes and dependence."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claimbook.verdicts.dependence import DependencyGraph, Risk
from claimbook.verdicts.quotes import evaluate_quote, parse_quote_range
from claimbook.verdicts.rules import Result, RunResults, Verdict, combine_results, combine_runs


def parse_results(text):
    """`a=holds fails` is the regime a holding, and a check without regimes failing."""
    return [Result(word.rpartition("=")[0], Verdict(word.rpartition("=")[2])) for word in text.split()]


@pytest.mark.parametrize(
    ("result_text", "verdict"),
    [
        ("", "unchecked"),
        ("stale error fails", "stale"),
        ("error fails", "error"),
        ("fails a=holds", "fails"),
        ("holds a=fails", "fails"),
        ("a=fails b=inconclusive", "fails"),
        ("a=holds a=fails", "fails"),
        ("a=holds b=fails", "partial"),
        ("a=holds b=fails c=inconclusive inconclusive", "partial"),
        ("a=holds a=inconclusive b=fails", "fails"),
        ("a=holds inconclusive", "inconclusive"),
        ("a=holds b=holds holds", "holds"),
    ],
)
def test_a_claim_takes_the_first_verdict_that_applies(result_text, verdict):
    assert combine_results(parse_results(result_text))[0] == verdict


@pytest.mark.parametrize(
    ("newest_first", "verdict"),
    [
        (["error", "holds"], "error"),
        (["holds", "error"], "holds"),
        (["inconclusive", "fails"], "fails"),
        (["holds", "inconclusive", "fails"], "inconclusive"),
    ],
)
def test_precedence_between_current_runs(newest_first, verdict):
    assert [
        each.verdict
        for each in combine_runs([RunResults(parse_results(run), seed=seed) for seed, run in enumerate(newest_first)])
    ] == [verdict]


def test_a_run_that_cannot_be_reused_stands_alone():
    runs = [RunResults(parse_results(verdict), volatile=True) for verdict in ("inconclusive", "holds")]
    assert combine_runs(runs)[0].verdict == "inconclusive"


@pytest.mark.parametrize(
    ("text", "tolerance", "low", "high", "status"),
    [
        ("7.06", "", 7.0649, 7.0649, "agrees"),
        ("7.06", "", 7.0651, 7.0651, "off"),
        ("7.060", "", 7.0649, 7.0649, "off"),
        ("7.06", "±0.03", 7.03, 7.07, "agrees"),
        ("7.06", "±0.03", 7.0, 7.1, "inconclusive"),
        ("7.06", "+/- 0.03", 7.1, 7.2, "off"),
        ("7.06", "", 7.0, None, "inconclusive"),
        ("0.1", "", 0.15, 0.15, "agrees"),
        ("−1.7e5", "", -174_000, -174_000, "agrees"),
        ("40,000", "", 40_001, 40_001, "off"),
        ("59%", "±1", 0.6, 0.6, "agrees"),
        ("59%", "±1%", 0.61, 0.61, "off"),
        ("4/105", "", 4 / 105, 4 / 105, "agrees"),
        ("4/105", "", 0.0381, 0.0381, "off"),
    ],
)
def test_a_quote_is_evaluated_against_its_range(text, tolerance, low, high, status):
    assert evaluate_quote(parse_quote_range(text, tolerance), low, high) == status


@pytest.mark.parametrize(
    ("text", "tolerance"), [("seven", ""), ("", ""), ("7,06", ""), ("0,123", ""), ("7", "roughly")]
)
def test_a_quote_that_is_no_number_is_refused(text, tolerance):
    with pytest.raises(ValueError, match="is not a"):
        parse_quote_range(text, tolerance)


def test_risk_reaches_those_on_the_claim_or_its_entry_but_not_on_another_claim():
    graph = DependencyGraph([("A", "N#C2"), ("B", "N"), ("C", "N#C1"), ("D", "A")])
    assert graph.compute_risks({"N#C2": "partial"}, {}) == {
        "A": Risk("N#C2", "N#C2", "partial"),
        "B": Risk("N#C2", "N#C2", "partial"),
        "D": Risk("A", "N#C2", "partial"),
    }


def test_accepting_ends_only_that_path_for_only_that_verdict():
    graph = DependencyGraph([("A", "N"), ("B", "A"), ("C", "N#C2")])
    accepts = {"A": {"N#C2": "partial"}}
    assert set(graph.compute_risks({"N#C2": "partial"}, accepts)) == {"C"}
    assert set(graph.compute_risks({"N#C2": "fails"}, accepts)) == {"A", "B", "C"}
    assert graph.compute_risks({"N#C2": "partial", "N#C3": "fails"}, accepts)["B"].root == "N#C3"


def test_a_long_chain_needs_no_recursion():
    graph = DependencyGraph((f"E{n + 1}", f"E{n}") for n in range(5000))
    assert len(graph.compute_risks({"E0": "rejected"}, {})) == graph.count_dependents(["E0"])["E0"] == 5000
    assert not graph.find_cycles()


@given(st.sets(st.tuples(st.sampled_from("ABCDEF"), st.sampled_from("ABCDEF"))))
def test_cycles_and_weights_match_the_transitive_closure(edges):
    closure = set(edges)
    for middle, start, end in product("ABCDEF", repeat=3):
        if (start, middle) in closure and (middle, end) in closure:
            closure.add((start, end))
    groups = {tuple(b for b in "ABCDEF" if {(a, b), (b, a)} <= closure) for a in "ABCDEF"} - {()}
    graph = DependencyGraph(edges)
    assert sorted(map(tuple, graph.find_cycles())) == sorted(groups)
    assert graph.count_dependents("ABCDEF") == {b: sum((a, b) in closure for a in "ABCDEF") for b in "ABCDEF"}
