"""Fitting DataFrames, with their labels kept in results and plots."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import bnpkit
from bnpkit import CRP, Gaussian, hold_out
from bnpkit.inference.frames import encode_data

RNG = np.random.default_rng(0)
LABELS = np.arange(90) % 3
FRAME = pd.DataFrame(
    {
        "mass": pd.array(1000 * LABELS + RNG.integers(100, size=90), dtype="Int64"),
        "cost in $_$": 10.0 * (LABELS == 1) + RNG.normal(size=90),
        "site": np.array(["north", "south", "west"])[LABELS],
        "is_tagged": pd.array(LABELS == 0, dtype="boolean"),
    },
    index=[f"row {index}" for index in range(90)],
)
MASKED = hold_out(FRAME, 0.05, rng=0)


def fit(x):
    return bnpkit.fit(CRP(), Gaussian(), x, sweeps=100, chains=1, rng=0, diagnose=False)


@pytest.fixture(scope="module")
def posterior():
    return fit(MASKED)


def test_every_spelling_of_a_missing_value_is_nan():
    frame = pd.DataFrame({"a": [1, pd.NA, None, 2.5], "b": ["x", pd.NA, np.nan, "y"], "c": [True, None, pd.NA, False]})
    np.testing.assert_equal(encode_data(frame)[0], [[1, 0, 1], [np.nan] * 3, [np.nan] * 3, [2.5, 1, 0]])


def test_imputation_fills_categories_and_keeps_labels_and_observed_values(posterior):
    imputed = posterior.impute()
    assert MASKED.isna().sum().min() > 0
    assert imputed[["site", "is_tagged"]].to_dict() == FRAME[["site", "is_tagged"]].to_dict()
    errors = (imputed["mass"] - FRAME["mass"]).abs()
    assert errors[MASKED["mass"].notna()].max() == 0 < errors.max() < 100


def test_results_for_rows_have_the_index(posterior):
    clusters = posterior.estimate_partition()
    assert clusters.groupby(FRAME["site"]).nunique().tolist() == [1, 1, 1] and clusters.nunique() == 3
    assert posterior.similarity([0, 3]).loc["row 0", "row 3"] > 0.9
    assert posterior.predict().loc["row 1", "site"] == "south"


def test_new_rows_and_truth_are_matched_by_label(posterior):
    reordered = FRAME.iloc[::-1, ::-1]
    assert posterior.score(reordered) == posterior.score(FRAME)
    assert posterior.score(FRAME).count == MASKED.isna().sum().sum()
    assert posterior.score_new(reordered)["row 5"] == posterior.score_new(FRAME)["row 5"]
    assert -np.inf < posterior.score_new(FRAME.assign(site="east"))["row 5"] < posterior.score_new(FRAME)["row 5"] - 3
    with pytest.raises(ValueError, match="the columns must be those that were fitted"):
        posterior.score_new(FRAME.rename(columns={"site": "place"}))


def test_plots_and_arviz_data_name_the_columns(posterior):
    figure = posterior.plot_partition()
    figure.canvas.draw()
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("mass", "cost in $_$")
    pyplot.close(figure)
    replicates = posterior.to_arviz().posterior_predictive["x"]
    assert replicates.sel(row="row 1", column="site=south").mean() > 0.8


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pd.date_range("2020-01-01", periods=90), "column 'extra' must hold numbers, .* got datetime64"),
        (["?", *map(str, range(89))], "column 'extra' has 90 distinct values"),
        (["?", *range(89)], "column 'extra' must hold numbers, .* got mixed"),
        ([np.inf, *range(89)], "column 'extra' must be finite .* row 'row 0' is inf"),
    ],
)
def test_an_unusable_column_is_named(column, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(FRAME.assign(extra=column))
