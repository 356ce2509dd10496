"""Whether a layer of categories predicts better than the plain IBP: in the paper's table, and on stand-in data."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from bnpkit import DPIBP, IBP, IBPIBP, ExponentialWeights, NoisyOrIBP, fit
from bnpkit.inference.protocol import Prior
from bnpkit.validation import Bools, Floats
from claimbook import Run, cache_result, check
from plotting import create_axes

DATA_DIRECTORY = Path(__file__).parent / "data"
FOLD_COUNT, SWEEP_COUNT = 10, 200
FLAT: Prior = IBP()
CORRELATED: dict[str, Prior] = {"dp_ibp": DPIBP(), "ibp_ibp": IBPIBP(), "noisy_or": NoisyOrIBP()}

# Held-out log-likelihoods as reported in the paper's Table 2.
DATA_SETS = ("UN", "Jokes", "Gene", "Robot", "India")
TABLE_2 = {
    "DP": (-3.5e5, -45.5, -1.2, 0.8, -2.0e9),
    "IBP": (-1.7e5, -58.7, -1.5, 0.7, -8.0e9),
    "DP-IBP": (-17.0e5, -44.0, -1.4, 0.8, -2.7e9),
    "IBP-IBP": (-25.0e5, -48.6, -1.6, 0.8, -3.0e9),
    "noisy-or": (-58.0e5, -45.6, -2.0, 0.7, -2.6e9),
}


@check("NOTE-003#C3")
def table_2_recounted(run: Run) -> None:
    """Compare each correlated model with the IBP on each data set of Table 2, and count the pairs that are better.

    "Almost all cases" is taken to mean at least 80% of them. This takes the reported numbers as they are, rounded
    and without intervals. It tests the paper's summary of its own table, and not the models.
    """
    variants = ("DP-IBP", "IBP-IBP", "noisy-or")
    signs = np.sign(np.array([TABLE_2[name] for name in variants]) - TABLE_2["IBP"])
    for name, sign in (("better", 1), ("worse", -1), ("tied", 0)):
        run.value(name, int((signs == sign).sum()))
    run.value("win share", (signs > 0).mean(), equals=0.9, within=0.1)
    run.value("dp_ibp_better", int((signs[0] > 0).sum()))
    run.table("reported", [[name, *row] for name, row in TABLE_2.items()], columns=["model", *DATA_SETS])

    axes = create_axes(6, 2.2)
    axes.imshow(signs, cmap="RdBu", vmin=-3, vmax=3, aspect="auto")
    for (row, column), sign in np.ndenumerate(signs):
        axes.text(column, row, ("worse", "tied", "better")[int(sign) + 1], ha="center", va="center")
    axes.set_xticks(range(len(DATA_SETS)), DATA_SETS)
    axes.set_yticks(range(len(signs)), variants)
    run.figure("against the IBP", axes)


def load_countries() -> Floats:
    return np.asarray(np.genfromtxt(DATA_DIRECTORY / "countries/countries.csv", delimiter=",", skip_header=1)[:, 1:])


def load_genes() -> Floats:
    return np.loadtxt(DATA_DIRECTORY / "genes/genes.csv", delimiter=",", skiprows=1, usecols=range(1, 251))


def load_piano() -> Floats:
    bins = np.loadtxt(DATA_DIRECTORY / "piano/piano.csv", delimiter=",")
    return np.asarray(bins[:, (bins > 0).mean(axis=0) > 0.5])


@check(
    "CLAIM-001",
    regimes={"countries": load_countries, "genes": load_genes, "piano": load_piano},
    descriptions={
        "countries": "United Nations indicators for about 200 countries.",
        "genes": "Gene expression in 189 tissue samples.",
        "piano": "Spectra of a piano recording.",
    },
    replicates=1,
)
def predicts_better(run: Run, load: Callable[[], Floats]) -> None:
    """Hide each tenth of the cells in turn, fit four models, and compare the log-likelihood of a hidden cell.

    On each data set, all three correlated models must beat the IBP, by a paired interval at the 1% level.
    As in the paper, the feature models have exponential weights and start from a fit of the IBP; the IBP itself goes on
    for as long as they do. Columns are scaled to unit variance and shifted to start at zero, by their visible cells.
    Only the first 250 genes are used, and only bins of the piano that mostly sound.

    These are not the paper's data. One chain of 200 sweeps a fold shows what the models deliver in practice, and has
    not explored all of any posterior. So a small gain may come from a sampler and not its prior, and shorter chains
    can lose it.
    """
    scores = cross_validate(load)
    run.value("ibp", scores["ibp"].mean())
    gains = {
        name: run.paired(name, scores[name], scores["ibp"], above=0, test_fraction=1 / FOLD_COUNT)
        for name in CORRELATED
    }

    axes = create_axes(6, 3)
    for index, (name, gain) in enumerate(gains.items()):
        axes.plot(scores[name] - scores["ibp"], np.full(FOLD_COUNT, index + 0.2), "|", color="grey")
        axes.plot(np.array([gain.low, gain.estimate, gain.high]), [index] * 3, "o-", markevery=[1], color="C0")
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(gains)), ["DP-IBP", "IBP-IBP", "noisy-or"])
    axes.set(xlabel="gain over the IBP in log-likelihood per cell: folds, and 99% interval", ylim=(2.6, -0.4))
    run.figure("gains", axes)


@cache_result
def cross_validate(load: Callable[[], Floats]) -> dict[str, Floats]:
    """Return each model's score on each fold of the data that `load` returns."""
    x, rng = load(), np.random.default_rng()
    folds = rng.permutation(x.size).reshape(x.shape) % FOLD_COUNT
    results = [_score_models(rng, x, folds == fold) for fold in range(FOLD_COUNT)]
    return {name: np.array([result[name] for result in results]) for name in results[0]}


def _score_models(rng: Generator, x: Floats, hidden: Bools) -> dict[str, float]:
    """Return each model's mean log predictive density of the hidden cells."""
    visible = np.where(hidden, np.nan, x)
    truth = (x - np.nanmin(visible, axis=0)) / np.nanstd(visible, axis=0)
    visible = np.where(hidden, np.nan, truth)
    run_chain = partial(fit, x=visible, sweeps=SWEEP_COUNT, thin=4, chains=1, rng=rng, diagnose=False)
    start = run_chain(IBP(), ExponentialWeights(columns="shared"), sweeps=SWEEP_COUNT // 2).draws[-1].z
    fits = {
        name: run_chain(prior, ExponentialWeights(columns="shared"), start=start)
        for name, prior in {"ibp": FLAT, **CORRELATED}.items()
    }
    return {name: posterior.score(truth).log_likelihood for name, posterior in fits.items()}
