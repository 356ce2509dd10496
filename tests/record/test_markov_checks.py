"""Each check on the Markov IBP detects a deliberately wrong model."""

import numpy as np

import markov
from bnpkit import MarkovIBP
from checking import get_failures


def test_a_total_with_the_right_mean_and_the_wrong_spread_is_detected(monkeypatch):
    def sample_binomial(self, steps, draws, rng, chains=None):
        return rng.binomial(30, self.expected_features(steps) / 30, draws)

    monkeypatch.setattr(MarkovIBP, "count_features", sample_binomial)
    assert "total" in get_failures(markov.total_is_poisson)


def test_a_stationary_process_is_detected(monkeypatch):
    monkeypatch.setattr(MarkovIBP, "count_active", lambda self, steps, draws, rng: rng.poisson(3, (draws, steps)))
    assert get_failures(markov.active_features_rise) == {"step 10", "step 100"}
    assert get_failures(markov.later_steps_are_not_the_ibp) == {f"at most 3 at step {step}" for step in (2, 5, 20)}


def test_a_formula_that_lacks_its_second_term_is_detected(monkeypatch):
    def omit_second_term(self, steps):
        j = np.arange(1, steps + 1)
        return self.alpha * np.cumsum(np.cumprod((self.gamma + j - 1) / (self.gamma + self.delta + j - 1)) / j)

    monkeypatch.setattr(MarkovIBP, "expected_active", omit_second_term)
    assert {"step 2", "limit"} <= get_failures(markov.active_count_is_poisson, markov.FLICKERING)
