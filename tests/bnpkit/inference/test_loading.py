"""Saving and loading a posterior, and migrating the pickles of the first release."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bnpkit
from bnpkit import CRP, DDCRP, Euclidean, Gaussian, Sequential, WindowDecay, load_posterior
from toy_model import NormalMean

RELEASED = Path(__file__).parent / "released"
EXPECTED = json.loads((RELEASED / "expected.json").read_text())
X = np.array([[0.0, 1], [0.5, np.nan], [4, 2], [5, 0]])
DIAGONAL = Gaussian(covariance="diagonal")


def fit(prior, likelihood=DIAGONAL, x=X, **options):
    return bnpkit.fit(prior, likelihood, x, sweeps=8, chains=2, rng=0, diagnose=False, **options)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "posterior"


@pytest.mark.parametrize("name", EXPECTED)
def test_a_released_pickle_keeps_its_draws_and_predictions_through_migration_and_saving(name, path):
    path.write_bytes(gzip.decompress((RELEASED / f"{name}.pickle.gz").read_bytes()))
    migrated = load_posterior(path)
    migrated.save(path)
    for posterior in (migrated, load_posterior(path)):
        assert posterior.trace("log_joint").tolist() == EXPECTED[name]["log_joint"]
        for method, arguments, expected in EXPECTED[name]["calls"]:
            np.testing.assert_allclose(getattr(posterior, method)(**arguments), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    "distances",
    [Sequential([0, 1, 1, 3], cutoff=2), Euclidean([0, 1, 1, 3]), np.ones((4, 4)), sparse.eye_array(4, k=1), 4],
)
def test_every_form_of_distances_is_saved(distances, path):
    original = fit(DDCRP(decay=WindowDecay(2)), distances=distances)
    original.save(path)
    np.testing.assert_equal(tuple(load_posterior(path).sampler.prior.graph), tuple(original.sampler.prior.graph))


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["1", "02", "NA", "é"], name="id"),
        pd.date_range("2020-01-01", periods=4, tz="Europe/Paris"),
        pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["group", None]),
        pd.Index([0.1 + 0.2, 1 / 3, 1e-20, 4.0]),
        pd.Index([1, "a", 2.5, (1, 2)]),
        pd.period_range("2020-01", periods=4, freq="M"),
        pd.to_timedelta([1, 2, 3, 4], "s"),
    ],
)
def test_the_labels_and_categories_of_a_frame_are_saved(index, path):
    frame = pd.DataFrame({"size": X[:, 1], 7: ["a", "b", None, "c"], "flag": [True, False, True, True]}, index)
    frame["grade"] = pd.Categorical([3, 1, None, 1], categories=[3, 2, 1], ordered=True)
    frame["band"] = pd.cut(frame["size"], 2)
    original = fit(CRP(), x=frame)
    original.save(path)
    pd.testing.assert_frame_equal(load_posterior(path).impute(), original.impute(), check_freq=False, check_exact=True)


def test_a_file_names_no_module_and_needs_no_pickle(path):
    fit(DDCRP()).save(path)
    with np.load(path, allow_pickle=False) as archive:
        header = dict(archive)["header"].tobytes().decode()
    assert "DDCRP" in header and "bnpkit" not in header and "partitions" not in header


def test_a_prior_with_user_code_must_be_passed_again(path):
    prior = DDCRP(1, lambda distances: 1 / (1 + distances))
    original = fit(prior)
    original.save(path)
    with pytest.raises(ValueError, match=r"load_posterior\(path, prior=...\)"):
        load_posterior(path)
    assert load_posterior(path, prior=prior).score_new(X[:1], at=4) == original.score_new(X[:1], at=4)
    with pytest.raises(ValueError, match="likelihood must not be given"):
        load_posterior(path, prior=prior, likelihood=DIAGONAL)


def test_a_failed_save_leaves_the_previous_file(path):
    path.write_text("previous")
    with pytest.raises(TypeError, match="cannot save a value of type function"):
        fit(NormalMean(), None, on_sweep=lambda state: None).save(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["previous"]


def test_a_function_that_a_pickle_names_is_not_called(path, tmp_path):
    class CreatesFile:
        def __reduce__(self):
            return open, (str(tmp_path / "created"), "w")

    path.write_bytes(pickle.dumps(CreatesFile()))
    with pytest.raises(ValueError, match="neither a saved posterior nor a pickled one"):
        load_posterior(path)
    assert not (tmp_path / "created").exists()


def test_a_truncated_or_newer_file_is_rejected(path):
    fit(CRP()).save(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match="not a valid saved posterior"):
        load_posterior(path)
    with path.open("wb") as file:
        np.savez(file, header=np.frombuffer(b'{"version": 2}', np.uint8))
    with pytest.raises(ValueError, match="format version 2"):
        load_posterior(path)
