"""The sequential ddCRP against the CRP, on predicting later State of the Union addresses from earlier ones."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bnpkit import CRP, DDCRP, DirichletMultinomial, ExponentialDecay, Posterior, Sequential, Words, fit
from bnpkit.validation import Floats, Ints
from claimbook import Run, check
from plotting import create_axes

TRAINING_SIZE, TEST_SIZE = 57, 10
ORIGINS = range(TRAINING_SIZE, 237, TEST_SIZE)
SCORED_WORD_COUNT, TRAINING_WORD_COUNT = 100, 12
FIT_OPTIONS: dict[str, Any] = {"sweeps": 400, "thin": 8, "chains": 2, "threads": 1, "diagnose": False}


class Comparison(NamedTuple):
    """The held-out log-likelihood per word under each prior, and the ddCRP's posterior."""

    ddcrp: float
    crp: float
    posterior: Posterior


Experiment = Callable[[Floats, Ints, slice, slice, Generator], Comparison]


def load_addresses(rng: Generator) -> tuple[Floats, Ints]:
    """Return each address's date in years, and 100 of its words, drawn without replacement and in random order."""
    table = np.loadtxt(Path(__file__).parent / "data" / "addresses" / "addresses.csv", str, delimiter=",", skiprows=1)
    years = 1970 + table[:, 0].astype("datetime64[D]").astype(float) / 365.25
    texts = (np.repeat(np.arange(len(row)), row) for row in table[:, 1:].astype(int))
    return years, np.array([rng.choice(words, SCORED_WORD_COUNT, replace=False) for words in texts])


def compare_mixtures(years: Floats, words: Ints, train: slice, test: slice, rng: Generator) -> Comparison:
    """Fit both priors with each address as a customer, and with word frequencies for each table."""
    counts = np.array([np.bincount(row, minlength=words.max() + 1) for row in words])
    prior, model = DDCRP(decay=ExponentialDecay()), DirichletMultinomial()
    dated = fit(prior, model, counts[train], distances=Sequential(years[train]), rng=rng, **FIT_OPTIONS)
    undated = fit(CRP(), model, counts[train], rng=rng, **FIT_OPTIONS)
    scores = dated.score_new(counts[test], at=years[test]), undated.score_new(counts[test])
    return Comparison(scores[0].mean() / SCORED_WORD_COUNT, scores[1].mean() / SCORED_WORD_COUNT, dated)


def compare_language_models(years: Floats, words: Ints, train: slice, test: slice, rng: Generator) -> Comparison:
    """Fit both priors with each word as a customer, dated by its address, and with one word for each table."""
    tokens, times = words[train, :TRAINING_WORD_COUNT].ravel(), np.repeat(years[train], TRAINING_WORD_COUNT)
    prior, model = DDCRP(decay=ExponentialDecay()), Words(np.ones(words.max() + 1))
    dated = fit(prior, model, tokens, distances=Sequential(times), rng=rng, **FIT_OPTIONS)
    undated = fit(CRP(), model, tokens, rng=rng, **FIT_OPTIONS)
    scores = [dated.score_new(row, at=year) for row, year in zip(words[test], years[test], strict=True)]
    return Comparison(float(np.mean(scores)), undated.score_new(words[test].ravel()).mean(), dated)


@check(
    "NOTE-001#C5",
    regimes={"mixture": compare_mixtures, "language": compare_language_models},
    descriptions={
        "mixture": "Each address joins a cluster with its own word frequencies.",
        "language": "Each word repeats an earlier word, or is drawn anew.",
    },
    replicates=1,
)
def predicts_better(run: Run, experiment: Experiment) -> None:
    """At 18 dates, fit both priors to the 57 addresses before it, and score the next ten. The ddCRP must gain.

    Both learn α, and the ddCRP its exponential decay, from the past alone; only the vocabulary was chosen from all
    dates. The window has a fixed length and the scored blocks do not overlap, so the 99% interval is that of the
    Giacomini–White test for rolling forecasts. Each block has its own words and chains, so the interval covers their
    randomness too. The table gives each fit's R-hat. These are not the paper's data, and a gain on them is not a gain
    on dated text in general.
    """
    years, words = load_addresses(run.rng)
    windows = [(slice(origin - TRAINING_SIZE, origin), slice(origin, origin + TEST_SIZE)) for origin in ORIGINS]
    dated, undated, posteriors = zip(*(experiment(years, words, *window, run.rng) for window in windows), strict=True)
    gains, rhats = np.subtract(dated, undated), [posterior.rhat() for posterior in posteriors]
    run.paired("gain", dated, undated, above=0)
    run.value("blocks_won", (gains > 0).sum())
    run.value("largest_rhat", max(rhats))
    first_years = years[ORIGINS].astype(int)
    decays = [getattr(posterior.best, "a", None) for posterior in posteriors]
    columns = ["first year scored", "ddCRP", "CRP", "decay, years", "ddCRP's R-hat"]
    run.table("blocks", zip(first_years, dated, undated, decays, rhats, strict=True), columns=columns)

    axes = create_axes(7, 3.5)
    axes.bar(first_years, gains, width=5, align="edge", color=np.where(gains > 0, "steelblue", "firebrick").tolist())
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set(xlabel="first year of the ten addresses scored", ylabel="ddCRP − CRP, nats per word")
    run.figure("gains", axes)
