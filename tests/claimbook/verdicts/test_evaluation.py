"""The pure verdict function: basis, explanation, `claim=`, rewording, and the verdict that last stood."""

from dataclasses import replace

import pytest

from claimbook.evidence.definition import CheckDefinition
from claimbook.evidence.model import Evidence, Finding, Outcome
from claimbook.verdicts.evaluation import StoredRun, evaluate_claims

FIRST, SECOND = "CLAIM-001", "CLAIM-002"
CHECK = CheckDefinition("a.it", "checks/a.py", 1, 2, (FIRST,))


def make_finding(verdict, basis="exact", name="x", **fields):
    return Finding(name, "expect", verdict, basis=basis, **fields)


def make_run(day, *findings, state="now", outcomes=None, reinstated="", **fields):
    fields = {"claims": (FIRST,), "seed": 0} | fields
    evidence = Evidence("a.it", started=f"2026-01-{day:02}", outcomes=outcomes or (Outcome("", findings),), **fields)
    return StoredRun(f"run{day}", state, evidence, reinstated)


def evaluate_runs(*runs, check=CHECK, confirmed=()):
    wordings = {FIRST: "new", SECOND: "new"}
    return evaluate_claims(wordings, dict(confirmed), [check], runs, lambda run: run.state == "now").claims


def test_a_claim_takes_the_weakest_basis_among_the_findings_that_decide_it():
    strong, weak = make_finding("holds", "guaranteed"), make_finding("holds", "replicated", "y")
    assert evaluate_runs(make_run(1, strong, weak))[FIRST].basis == "replicated"
    assert evaluate_runs(make_run(1, make_finding("fails"), weak))[FIRST].basis == "exact"
    assert evaluate_runs(make_run(1, strong, state="old"))[FIRST].basis is None


@pytest.mark.parametrize(
    ("finding", "expected"),
    [
        (Finding("win share", "value", "fails", 0.6, 0.6, 0.6, 0.8), "fails: win share 0.6, expected above 0.8"),
        (Finding("x", "value", "fails", 0.79996, 0.79996, 0.79996, 0.8), "fails: x 0.79996, expected above 0.8"),
        (Finding("n", "value", "holds", 12345, 12345, 12345, 12345, 12345), "holds: n 12345, expected 12345"),
        (
            Finding("gain", "paired", "inconclusive", 0.07, -0.095, 0.235, 0),
            "inconclusive: gain 0.07, expected above 0, but its interval is −0.095 to 0.235",
        ),
        (
            make_finding("inconclusive", seed_count=10, holds_count=7, fails_count=3),
            "inconclusive: x held under 7 of 10 seeds",
        ),
        (make_finding("fails", name="same law"), "fails: “same law” is false"),
    ],
)
def test_the_explanation_has_the_deciding_number_and_its_target(finding, expected):
    assert evaluate_runs(make_run(1, finding))[FIRST].explanation == expected


def test_a_finding_with_a_claim_decides_only_that_claim():
    check = replace(CHECK, claims=(FIRST, SECOND))
    run = make_run(1, make_finding("holds"), make_finding("fails", name="y", claim="claim-2"), claims=check.claims)
    assert [claim.verdict for claim in evaluate_runs(run, check=check).values()] == ["holds", "fails"]
    run = make_run(1, make_finding("holds", claim=SECOND), claims=check.claims)
    assert [claim.verdict for claim in evaluate_runs(run, check=check).values()] == ["error", "holds"]


@pytest.mark.parametrize(
    ("older", "newer", "expected"),
    [
        (make_run(1, make_finding("holds")), make_run(2, make_finding("fails")), "fails"),
        (make_run(1, make_finding("fails")), make_run(2, make_finding("holds")), "holds"),
        (make_run(1, make_finding("fails")), make_run(2, make_finding("holds"), seed=1), "inconclusive"),
        (
            make_run(1, make_finding("fails", "single-run")),
            make_run(2, make_finding("holds", "single-run")),
            "inconclusive",
        ),
        (
            make_run(1, make_finding("inconclusive", "replicated", holds_count=9, fails_count=1)),
            make_run(2, make_finding("holds", "replicated"), seed=1),
            "inconclusive",
        ),
        (
            make_run(1, make_finding("fails", "replicated"), volatile="connects"),
            make_run(2, make_finding("holds", "replicated"), volatile="connects", seed=1),
            "inconclusive",
        ),
    ],
)
def test_only_a_deterministic_repetition_replaces_an_older_run(older, newer, expected):
    assert evaluate_runs(older, newer)[FIRST].verdict == expected


def test_evidence_of_format_1_is_never_current_but_keeps_its_risk():
    claim = evaluate_runs(make_run(1, make_finding("fails", None), format=1))[FIRST]
    assert (claim.verdict, claim.risk_cause) == ("stale", "fails")


def test_risk_follows_the_verdict_that_last_stood():
    holds, fails = make_run(1, make_finding("holds"), state="a"), make_run(2, make_finding("fails"), state="b")
    error = make_run(4, outcomes=(Outcome("", error="ValueError"),))
    assert evaluate_runs(holds, fails, error)[FIRST].risk_cause == "fails"
    assert evaluate_runs(holds._replace(reinstated="2026-01-03"), fails, error)[FIRST].risk_cause == ""


def test_the_wording_in_evidence_stands_in_for_a_missing_confirmation():
    run = make_run(1, make_finding("holds"), wordings={FIRST: "old"})
    claim = evaluate_runs(run)[FIRST]
    assert (claim.verdict, claim.confirmed_wording, claim.risk_cause) == ("stale", "old", "reworded")
    assert evaluate_runs(run, confirmed={FIRST: {"new"}})[FIRST].verdict == "holds"
