"""Each check of the ddCRP detects a deliberately wrong model."""

from fractions import Fraction

import numpy as np
import pytest

import ddcrp
import ddcrp_gibbs
import ddcrp_text
from bnpkit import DDCRP, DirichletMultinomial, WindowDecay
from bnpkit.partitions import exact, invariance
from bnpkit.partitions.exact_gibbs import ExactMixture
from checking import get_failures, get_verdicts


@pytest.fixture(autouse=True)
def limit_customer_counts(monkeypatch):
    monkeypatch.setattr(ddcrp, "CUSTOMER_COUNTS", (2, 3))


def test_the_admissible_patterns_are_the_pairs_of_nested_partitions():
    assert [len(ddcrp.list_admissible_distances(n)) for n in (2, 3, 4, 5)] == [3, 12, 60, 358]


def test_a_concentration_that_ignores_the_decays_height_is_detected(monkeypatch):
    assert get_verdicts(ddcrp.equals_independent_crps, ddcrp.is_zero) == {"same distribution": "holds"}
    monkeypatch.setattr(ddcrp, "DDCRP", lambda alpha, decay: DDCRP(alpha, lambda d: decay(d) > 0))
    assert get_failures(ddcrp.equals_independent_crps, ddcrp.is_zero) == {"same distribution"}


def test_distances_that_break_the_triangle_inequality_are_detected(monkeypatch):
    assert get_verdicts(ddcrp.steps_are_invariant, ddcrp.is_finite) == {"invariant": "holds"}
    monkeypatch.setattr(invariance, "obeys_triangle", lambda matrices: np.ones(len(matrices), dtype=bool))
    assert get_failures(ddcrp.steps_are_invariant, ddcrp.is_finite) == {"invariant"}


def test_a_window_that_never_closes_is_no_counterexample():
    assert get_failures(ddcrp.decays_are_not_invariant, WindowDecay(100)) == {"gap"}


def test_a_model_that_is_always_a_crp_is_detected(monkeypatch):
    monkeypatch.setattr(
        exact, "enumerate_partition_distribution", lambda weights: exact.crp_law([0] * len(weights), Fraction(1))
    )
    assert get_failures(ddcrp.assumptions_matter) == {"broken_triangle", "general"}
    assert get_failures(ddcrp.only_steps_are_invariant) == {"closed form", "only steps"}


def test_a_rule_and_a_sampler_that_ignore_the_data_are_detected(monkeypatch):
    monkeypatch.setattr(ExactMixture, "compute_merge_ratio", lambda self, first, second: 1)
    monkeypatch.setattr(ddcrp_gibbs, "LIKELIHOOD", DirichletMultinomial(1e6, (1, 1, 1)))
    monkeypatch.setattr(ddcrp_gibbs, "TOLERANCE", 0.03)
    assert {"stationary", "AAAA"} <= get_failures(ddcrp_gibbs.targets_the_posterior, ddcrp_gibbs.SEQUENTIAL)


@pytest.mark.parametrize("experiment", [ddcrp_text.compare_mixtures, ddcrp_text.compare_language_models])
def test_a_prior_that_favors_the_distant_past_does_not_predict_better(monkeypatch, experiment):
    monkeypatch.setattr(ddcrp_text, "DDCRP", lambda decay: DDCRP(0.01, lambda years: (years / 15) ** 8))
    monkeypatch.setattr(ddcrp_text, "ORIGINS", range(57, 237, 15))
    monkeypatch.setattr(ddcrp_text, "TRAINING_WORD_COUNT", 3)
    monkeypatch.setattr(ddcrp_text, "FIT_OPTIONS", ddcrp_text.FIT_OPTIONS | {"sweeps": 16, "thin": 1, "chains": 1})
    assert get_failures(ddcrp_text.predicts_better, experiment) == {"gain"}
