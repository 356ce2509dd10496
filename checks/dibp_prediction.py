"""Held-out prediction with and without a covariate, on data that stand in for the dependent IBP paper's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from bnpkit import IBP, DependentIBP, LinearGaussian, fit
from bnpkit.validation import Floats
from claimbook import Run, cache_result, check
from plotting import create_axes

DATA_DIRECTORY = Path(__file__).parent / "data"
FOLD_COUNT, SWEEP_COUNT, STICK_COUNT = 10, 300, 50
LIKELIHOOD = LinearGaussian(columns="shared")


def load_piano() -> tuple[Floats, Floats]:
    """Return frames × frequencies, and the time of each frame."""
    x = np.loadtxt(DATA_DIRECTORY / "piano" / "piano.csv", delimiter=",")
    return x, np.arange(len(x), dtype=float)


def load_countries() -> tuple[Floats, Floats]:
    """Return the 11 other indicators of the countries whose GDP per head is known, and its logarithm."""
    path = DATA_DIRECTORY / "countries" / "countries.csv"
    table = np.genfromtxt(path, delimiter=",", names=True, usecols=range(1, 13))
    x = np.column_stack([table[name] for name in table.dtype.names or () if name != "GDPperCapita"])
    is_known = ~np.isnan(table["GDPperCapita"]) & ((~np.isnan(x)).sum(axis=1) > 1)
    return x[is_known], np.log(table["GDPperCapita"][is_known])


def iter_folds(rng: Generator, x: Floats, *, has_common_unit: bool) -> Iterator[tuple[Floats, Floats]]:
    """Yield each fold's visible and true values, standardised by the visible ones. A test row shows one value."""
    for rows in np.array_split(rng.permutation(len(x)), FOLD_COUNT):
        visible = x.copy()
        visible[rows] = np.nan
        shown_columns = [rng.choice(np.flatnonzero(~np.isnan(x[row]))) for row in rows]
        visible[rows, shown_columns] = x[rows, shown_columns]
        center = np.nanmean(visible, axis=0)
        scale = np.nanstd(visible - center, axis=None if has_common_unit else 0)
        yield (visible - center) / scale, (x - center) / scale


def compute_row_errors(rng: Generator, prior: Any, visible: Floats, truth: Floats, **options: Any) -> Floats:
    """Fit `prior`, and return the root mean square error of the hidden values in each row that has any."""
    posterior = fit(prior, LIKELIHOOD, visible, sweeps=SWEEP_COUNT, chains=1, rng=rng, diagnose=False, **options)
    squares = np.where(np.isnan(visible), (posterior.predict().reshape(truth.shape) - truth) ** 2, np.nan)
    return np.asarray(np.sqrt(np.nanmean(squares[~np.isnan(squares).all(axis=1)], axis=1)))


@cache_result
def cross_validate(data_set: str) -> dict[str, Floats]:
    """Return each model's error on each row of `data_set`, "piano" or "countries", in the order of the folds."""
    is_piano, rng = data_set == "piano", np.random.default_rng()
    x, covariates = load_piano() if is_piano else load_countries()
    models: dict[str, tuple[Any, dict[str, Any]]] = {
        "ibp": (IBP(), {}),
        "dependent": (DependentIBP(), {"covariates": covariates, "truncation": STICK_COUNT}),
    }
    folds = list(iter_folds(rng, x, has_common_unit=is_piano))
    return {
        name: np.concatenate([compute_row_errors(rng, prior, *fold, **options) for fold in folds])
        for name, (prior, options) in models.items()
    }


@check(
    "NOTE-002#C4",
    regimes={"piano": "piano", "countries": "countries"},
    descriptions={
        "piano": "Spectra of a piano recording.",
        "countries": "United Nations indicators for about 200 countries.",
    },
    replicates=1,
)
def covariates_lower_the_error(run: Run, data_set: str) -> None:
    """Split the rows into ten random folds, hide all but one value of each row in a fold, and predict the rest.

    The IBP and the exchangeable dependent IBP (50 sticks, squared-exponential kernel) each get one chain of 300 sweeps,
    with everything learned. The claim holds if the dependent model's error is lower, by a 99% paired interval over the
    rows, each of which is held out once. That interval is for the error of these ten pairs of fits on new rows.

    These are not the paper's data, and its notes do not say how much of a test row it showed. Showing one value leaves
    the covariate much to explain; the gain would shrink if more were shown. Chains this short stay near one mode of
    the posterior, so this compares the fitted procedures, not the exact posteriors.
    """
    errors = cross_validate(data_set)
    run.paired("gain", errors["ibp"], errors["dependent"], above=0)
    run.value("ibp", errors["ibp"].mean())
    run.value("dependent", errors["dependent"].mean())

    axes = create_axes(4.5, 4)
    axes.axline((0, 0), slope=1, color="lightgray")
    axes.plot(errors["ibp"], errors["dependent"], ".")
    axes.set(xlabel="error of the IBP on a held-out row", ylabel="error of the dependent IBP")
    run.figure("errors", axes)
