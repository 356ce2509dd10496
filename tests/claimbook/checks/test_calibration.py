"""A small, seeded sample of benchmarks/calibration.py."""

from importlib import import_module
from pathlib import Path

import pytest


@pytest.fixture
def calibration(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
    return import_module("calibration")


def test_no_verdict_is_wrong_and_clear_claims_are_decided(calibration):
    cases = [case for case in calibration.INDEPENDENT_CASES if "variance" not in case.description]
    cases = [case for case in cases if "Student" not in case.description]
    results = [calibration.measure_case(case, 4, budget=2**14) for case in cases]
    assert {(result.wrong_rate, result.decided_rate) for result in results} == {(0, 1)}


def test_guaranteed_methods_stay_under_a_loose_level(calibration):
    cases = [case for case in calibration.INDEPENDENT_CASES if case.is_guaranteed]
    rates = [calibration.measure_wrong_rate(case, 24, level=0.05, budget=2**12) for case in cases]
    assert sum(rates) / len(rates) <= 0.05


def test_no_false_development_claim_holds(calibration):
    results = [calibration.measure_case(case, 3) for case in calibration.DEVELOPMENT_CASES]
    assert [result.wrong_rate + result.wrong_clear_count for result in results] == [0] * len(results)
    assert min(result.decided_rate for result in results) >= 0.75


def test_the_measurement_detects_a_miscalibrated_method(calibration, monkeypatch):
    monkeypatch.setattr(calibration, "REPLICATE_COUNT", 1)
    assert calibration.measure_wrong_rate(calibration.DEVELOPMENT_CASES[0], 100) > 0.4
