"""Whether the dependent IBP's sampler recovers planted features, and whether its chains agree."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.random import Generator
from scipy.special import expit

from bnpkit import DependentIBP, LinearGaussian, Matern, Posterior, fit
from bnpkit.dependent.kernels import square_root
from bnpkit.features.compare import recovered
from bnpkit.inference.diagnostics import effective_size, rhat
from bnpkit.validation import Bools, Floats
from claimbook import Run, check

FEATURE_COUNT, PIXEL_COUNT, NOISE = 8, 64, 0.5
CHAIN_COUNT, SWEEP_COUNT, SHORT_SWEEP_COUNT, STICK_COUNT = 4, 400, 50, 20
LIKELIHOOD = LinearGaussian(columns="shared")

Plant = Callable[[Generator], tuple[DependentIBP, Bools]]
REGIME_DESCRIPTIONS = {
    "shared": "All items share a process, so they tend to hold the same features.",
    "collapsed": "The items share no process, and move independently.",
}


def plant_drifting_features(rng: Generator) -> tuple[DependentIBP, Bools]:
    """Draw 40 steps of 15 images. Each feature's log odds are twice a Matérn process with a length scale of 8 steps."""
    root = square_root(np.arange(40.0)[:, None], Matern().nu, 8.0)
    probabilities = expit(2 * root.T @ rng.standard_normal((len(root), FEATURE_COUNT)))
    return DependentIBP(regime="exchangeable"), rng.random((40, 15, FEATURE_COUNT)) < probabilities[:, None]


def plant_flipping_features(rng: Generator) -> tuple[DependentIBP, Bools]:
    """Draw 100 steps of one image. Features start from an IBP's sticks, and flip at rates drawn from Beta(1, 10)."""
    flips = rng.random((100, 1, FEATURE_COUNT)) < rng.beta(1, 10, FEATURE_COUNT)
    flips[0] = rng.random(FEATURE_COUNT) < np.cumprod(rng.beta(3, 1, FEATURE_COUNT))
    z = flips.cumsum(axis=0) % 2 == 1
    return DependentIBP(regime="collapsed"), z[:, :, z.any(axis=(0, 1))]


def flatten_steps(z: Bools) -> Bools:
    """Reshape steps × items × features to rows × features."""
    return z.reshape(z.shape[0] * z.shape[1], -1)


def fit_planted_data(rng: Generator, plant: Plant, **options: Any) -> tuple[Posterior, Bools]:
    """Draw images of random 8 × 8 patterns from `plant`, and return their posterior and the true features."""
    prior, truth = plant(rng)
    x = rng.normal(truth @ (rng.random((truth.shape[2], PIXEL_COUNT)) < 0.25).astype(float), NOISE)
    options |= {"covariates": np.arange(len(x)), "truncation": STICK_COUNT, "threads": 1, "diagnose": False}
    return fit(prior, LIKELIHOOD, x, rng=rng, **options), truth


def match_features(z: Bools, truth: Bools) -> Any:
    """Return, for each true feature, the index of the column of `z` that agrees with it most."""
    return ((2.0 * flatten_steps(truth).T - 1) @ (2.0 * flatten_steps(z) - 1)).argmax(axis=1)


def trace_length_scales(posterior: Posterior, truth: Bools) -> Floats:
    """Return the length scale that is fitted to each true feature, as true features × chains × draws."""
    scales = [[draw.length_scales[match_features(draw.z, truth)] for draw in chain] for chain in posterior.chains]
    return np.moveaxis(np.array(scales), 2, 0)


@check(
    "NOTE-002#C5",
    regimes={"shared": (plant_drifting_features, 16), "collapsed": (plant_flipping_features, 80)},
    descriptions=REGIME_DESCRIPTIONS,
)
def sampler_recovers_features(run: Run, experiment: tuple[Plant, int]) -> None:
    """Plant eight features as in the paper's two synthetic experiments, and run one chain of 50 sweeps.

    The paper's evidence for "workable" is that a posterior sample shows the planted features, so that is what is
    judged. They count as recovered if each matches a column in 90% of rows, and no other column is in more than 5%.
    This must happen for more than half of all data sets, at the 1% level. There are 16 in `shared`, and 80 in
    `collapsed`, which is harder. Whether the chains also mix is another question, which `measure_mixing` takes up.

    bnpkit adds to the paper's scheme: a search for the first Z, slice steps, whole-feature proposals, and two further
    moves for the length scales. So "holds" shows that the scheme can be made to work, not that the paper's code did.
    """
    (plant, data_set_count), fits = experiment, list[tuple[Posterior, Bools]]()

    def recover_features(rng: Generator, n: int) -> Bools:
        fits.extend(fit_planted_data(rng, plant, sweeps=SHORT_SWEEP_COUNT, chains=1) for _ in range(n))
        return np.array([recovered(flatten_steps(p.draws[-1].z), flatten_steps(truth)) for p, truth in fits[-n:]])

    run.mean("recovered", recover_features, above=0.5, level=0.01, budget=data_set_count)

    (posterior, truth), figure = fits[0], Figure(figsize=(7, 2.8), layout="constrained")
    draw = posterior.draws[-1]
    panels = {"planted": truth, "fitted": draw.z[:, :, match_features(draw.z, truth)]}
    for axes, (title, z) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.imshow(z.mean(axis=1).T, aspect="auto", cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
        axes.set(title=f"{title}: share of rows on", xlabel="step", ylabel="feature")
    run.figure("first data set", figure)


@check(
    regimes={"shared": plant_drifting_features, "collapsed": plant_flipping_features}, descriptions=REGIME_DESCRIPTIONS
)
def measure_mixing(run: Run, plant: Plant) -> None:
    """Run 4 chains of 400 sweeps on one planted data set, and report R-hat and the effective sample size.

    The length scale's figures are medians over the features. This describes bnpkit's sampler under one seed. The paper
    says nothing of mixing, so no claim rests on it.
    """
    posterior, truth = fit_planted_data(run.rng, plant, sweeps=SWEEP_COUNT, chains=CHAIN_COUNT)
    for name in ("log_joint", "noise", "alpha"):
        run.value(f"rhat_{name}", posterior.rhat(name))
        run.value(f"ess_{name}", posterior.ess(name))
    scales = trace_length_scales(posterior, truth)
    run.value("rhat_length_scale", np.median([rhat(trace) for trace in scales]))
    run.value("ess_length_scale", np.median([effective_size(trace) for trace in scales]))

    figure = Figure(figsize=(7, 2.8), layout="constrained")
    panels = {"log joint": posterior.trace("log_joint"), "first length scale": scales[0]}
    for axes, (title, traces) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.plot(traces.T, linewidth=0.6)
        axes.set(title=f"{title}, by chain", xlabel="draw")
    run.figure("traces", figure)
