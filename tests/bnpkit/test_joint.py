"""The joint-distribution test passes correct samplers and fails incorrect ones."""

import numpy as np
import pytest

from joint import NotInvariant, assert_invariant


def simulate(rng):
    mu = rng.normal()
    return {"mu": mu, "x": rng.normal(mu)}


def get_statistics(state):
    return {"mu": state["mu"], "log_likelihood": -((state["x"] - state["mu"]) ** 2)}


def make_gibbs_move(weight=0.5, variance=0.5, shift=0.0):
    return lambda rng, state: state.update(mu=rng.normal(weight * state["x"] + shift, np.sqrt(variance)))


def test_a_correct_sampler_passes():
    assert_invariant(simulate, make_gibbs_move(), get_statistics)


@pytest.mark.parametrize(
    "incorrect_move",
    [make_gibbs_move(weight=0, variance=1), make_gibbs_move(variance=0.8), make_gibbs_move(shift=0.15)],
    ids=["ignores the data", "too wide", "biased"],
)
def test_a_wrong_sampler_is_caught(incorrect_move):
    with pytest.raises(NotInvariant):
        assert_invariant(simulate, incorrect_move, get_statistics)


def test_a_sampler_that_never_moves_fails():
    with pytest.raises(AssertionError, match="no statistic changed"):
        assert_invariant(simulate, lambda rng, state: None, get_statistics)


def test_the_statistics_must_include_a_likelihood():
    with pytest.raises(AssertionError, match="without a likelihood"):
        assert_invariant(simulate, make_gibbs_move(), lambda state: {"mu": state["mu"]})


def test_false_alarms_stay_below_the_level():
    false_alarm_count = 0
    for seed in range(100):
        try:
            assert_invariant(simulate, make_gibbs_move(), get_statistics, restarts=100, level=0.1, seed=seed)
        except NotInvariant:
            false_alarm_count += 1
    assert false_alarm_count <= 10
