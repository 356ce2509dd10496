"""Each check on the dependent IBP detects a deliberately wrong model."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr, ndtri

import dibp
import dibp_inference
import dibp_prediction
import dibp_theory
from bnpkit import DependentIBP, SquaredExponential, fit
from bnpkit.dependent.moves import sweep
from checking import get_failures, get_verdicts


def override_fields(monkeypatch, method, **fields):
    """Make one method act for a prior with other fields."""
    original = getattr(DependentIBP, method)
    monkeypatch.setattr(DependentIBP, method, lambda self, *arguments: original(replace(self, **fields), *arguments))


def test_a_threshold_that_forgets_the_shared_variance_is_detected(monkeypatch):
    original = DependentIBP.sample_columns

    def sample_wrongly(self, sticks, *rest):
        return original(self, ndtr(ndtri(sticks) / np.sqrt(1 + self.shared_variance)), *rest)

    monkeypatch.setattr(DependentIBP, "sample_columns", sample_wrongly)
    assert len(get_failures(dibp.entries_keep_their_sticks, dibp.EXCHANGEABLE)) == 9
    assert not get_failures(dibp.entries_keep_their_sticks, dibp.COLLAPSED)


def test_sharing_is_detected_in_the_matrix():
    failed = get_failures(dibp.matrix_is_ibp, 0.5)
    assert {"distance of the column count", "distance in whole matrices", "columns of size 1"} <= failed


def test_a_matrix_sampler_that_differs_from_the_count_sampler_is_detected(monkeypatch):
    override_fields(monkeypatch, "sample", alpha=2)
    assert get_failures(dibp.matrix_is_ibp, 0.0) == {"distance in whole matrices"}


@pytest.mark.parametrize(
    ("prior", "fields", "finding"),
    [
        (dibp.EXCHANGEABLE, {"regime": "hierarchical"}, "a swap at one t changes nothing"),
        (dibp.COLLAPSED, {"regime": "hierarchical", "shared_variance": 0.5}, "items are independent"),
        (dibp.HIERARCHICAL, {"kernel": SquaredExponential(2)}, "other item at lag 1"),
    ],
)
def test_another_covariance_is_detected(monkeypatch, prior, fields, finding):
    override_fields(monkeypatch, "sample_columns", **fields)
    assert finding in get_failures(dibp.covariance_sets_the_structure, prior)


def test_a_law_that_ignores_sharing_is_detected(monkeypatch):
    override_fields(monkeypatch, "expected_features", shared_variance=0)
    assert "largest share otherwise" in get_failures(dibp_theory.sharing_empties_columns)
    assert {"distance of the column count", "slope"} <= get_failures(dibp_theory.law_with_a_shared_process, 4.0)


def test_features_that_fade_too_fast_are_detected(monkeypatch):
    override_fields(monkeypatch, "sample_columns", nugget=0.05)
    assert get_failures(dibp_theory.persistence) == {"rare on at both", "common on at both"}


@pytest.mark.usefixtures("seed_default_rng")
@pytest.mark.parametrize("shuffled", [False, True])
def test_the_gain_in_prediction_needs_the_true_covariate(monkeypatch, shuffled):
    rng, times = np.random.default_rng(0), np.arange(60.0)
    x = rng.normal(np.repeat(np.column_stack([times < 30, times % 30 < 15]), 6, axis=1), 0.1)
    monkeypatch.setattr(dibp_prediction, "SWEEP_COUNT", 60)
    monkeypatch.setattr(dibp_prediction, "STICK_COUNT", 12)
    monkeypatch.setattr("bnpkit.markov.initialization.MAX_ROUNDS", 0)
    times = rng.permutation(times) if shuffled else times
    monkeypatch.setattr(dibp_prediction, "load_countries", lambda: (x, times))
    verdicts = get_verdicts(dibp_prediction.covariates_lower_the_error, "countries")
    assert (verdicts["gain"] == "holds") != shuffled


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_sampler_that_leaves_z_alone_is_detected(monkeypatch):
    start = np.random.default_rng(0).random((100, 3)) < 0.5
    monkeypatch.setattr(dibp_inference, "SHORT_SWEEP_COUNT", 10)
    monkeypatch.setattr(
        dibp_inference, "fit", lambda *arguments, **options: fit(*arguments, **options | {"start": start})
    )
    for move in ("resample_entries", "propose_from_prior", "resample_singletons"):
        monkeypatch.setattr(sweep, move, lambda *arguments: None)
    assert "recovered" in get_failures(
        dibp_inference.sampler_recovers_features, (dibp_inference.plant_flipping_features, 12)
    )
