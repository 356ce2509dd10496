"""Each check on the IBP and the correlated models detects a deliberately wrong model."""

import numpy as np
import pytest

import correlated
import correlated_identification
import correlated_prediction
import correlated_questions
import correlated_samplers
import ibp
from bnpkit import DPIBP, IBP, IBPIBP, InhibitoryIBP, LinearGaussian
from bnpkit.features.blocks import blocks
from checking import get_failures, get_verdicts


class ShuffledRowsPrior:
    """A prior whose sampler sees the rows in the wrong order."""

    def sampler(self, likelihood, x, start):
        return IBP().sampler(likelihood, np.random.default_rng(len(start)).permutation(x), start=start)


def test_too_short_a_truncation_is_detected(monkeypatch):
    monkeypatch.setattr(IBP, "truncation", lambda *_, **__: 16)
    assert {"occupied", "largest loss"} <= get_failures(ibp.truncations_reach_the_ibp, "sticks")


def test_a_leaky_link_is_detected():
    class Leaky(IBPIBP):
        def count_features(self, n, draws, rng, *, truncation, leak):
            return super().count_features(n, draws, rng, truncation=truncation, leak=leak + 0.002)

    assert "occupied" in get_failures(correlated.features_stay_finite, Leaky(2, 3))


def test_logarithmic_growth_is_detected():
    assert get_failures(correlated.growth_is_log_log, IBP(3)) == {"smallest gap to the bound", "added"}


def test_a_noisy_or_that_never_fails_is_detected():
    class Reliable(type(correlated.NOISY)):
        def count_features(self, *arguments):
            return IBPIBP(2, 3).count_features(*arguments)

    assert "3 rows" in get_failures(correlated.closed_forms_match_simulation, Reliable(2, 3, 0.5))


def test_vetoes_that_do_nothing_are_detected(monkeypatch):
    monkeypatch.setattr(correlated_questions, "VETOING", InhibitoryIBP(2, 3, veto=0))
    monkeypatch.setattr(correlated_questions, "IBPIBP", lambda *_: IBPIBP(2, 2))
    assert {"opposed", "occupied"} <= get_failures(correlated_questions.vetoes_give_negative_correlation)


def test_a_posterior_that_treats_twins_as_unrelated_is_detected(monkeypatch):
    monkeypatch.setattr(LinearGaussian, "weight_covariance", lambda _, z: np.diag(1 / (1 + 4 * z.sum(axis=0))))
    assert "difference" in get_failures(correlated_questions.twins_are_known_by_their_sum)


def test_weights_of_the_wrong_scale_are_detected(monkeypatch):
    monkeypatch.setattr(correlated_questions, "LIKELIHOOD", LinearGaussian(noise=0.5, scale=2))
    assert "other directions keep their prior" in get_failures(correlated_questions.categories_identify_only_sums)


def test_a_posterior_that_ignores_the_data_is_detected(monkeypatch):
    monkeypatch.setattr(LinearGaussian, "weight_covariance", lambda _, z: np.eye(z.shape[1]))
    assert get_failures(correlated_questions.categories_identify_only_sums) == {"sums are learned"}


@pytest.mark.parametrize(("shift", "verdict"), [(0, "fails"), (-1e12, "holds")])
def test_the_recount_follows_the_table(monkeypatch, shift, verdict):
    monkeypatch.setitem(correlated_prediction.TABLE_2, "IBP", np.add(correlated_prediction.TABLE_2["IBP"], shift))
    assert get_verdicts(correlated_prediction.table_2_recounted) == {"win share": verdict}


@pytest.mark.usefixtures("seed_default_rng")
@pytest.mark.parametrize(("wrong", "verdict"), [("flat", "holds"), ("correlated", "fails")])
def test_a_model_that_predicts_badly_is_detected_on_either_side(monkeypatch, wrong, verdict):
    monkeypatch.setattr(correlated_prediction, "SWEEP_COUNT", 16)
    if wrong == "flat":
        monkeypatch.setattr(correlated_prediction, "FLAT", ShuffledRowsPrior())
    else:
        monkeypatch.setitem(correlated_prediction.CORRELATED, "dp_ibp", ShuffledRowsPrior())
    assert get_verdicts(correlated_prediction.predicts_better, lambda: blocks(60, 0, noise=0.2).x)["dp_ibp"] == verdict


def test_a_dp_ibp_whose_categories_are_all_alike_is_detected(monkeypatch):
    check, regime = correlated_identification.dp_ibp_is_identified_more_often, "has_identified_categories"
    monkeypatch.setattr(correlated_identification, "EXCLUSIVE", DPIBP(10, 0.05))
    assert get_failures(check, getattr(correlated_identification, regime)) == {"gain"}


def test_a_sampler_without_replicas_is_detected(monkeypatch):
    options = {"sweeps": 10, "warmup": 9}
    for name, value in {"IMAGE_COUNT": 100, "PLAIN_GIBBS": options, "DEFAULT_SAMPLER": options}.items():
        monkeypatch.setattr(correlated_samplers, name, value)
    assert get_failures(correlated_samplers.surplus_features_are_common, 0.25) == {"plain"}


def test_a_sampler_that_merges_columns_gives_no_example_of_a_long_lifetime(monkeypatch):
    original = IBP.sampler
    monkeypatch.setattr(IBP, "sampler", lambda self, *arguments, method, start: original(self, *arguments, start=start))
    assert set(get_verdicts(correlated_samplers.surplus_features_last, 3).values()) == {"inconclusive"}
