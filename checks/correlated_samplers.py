"""How feature samplers fare on the blocks: 6 × 6 images of four shapes in nine combinations, with noise 0.5."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from bnpkit import IBP, LinearGaussian, fit
from bnpkit.features.blocks import COMBINATIONS, blocks
from bnpkit.features.compare import surplus
from bnpkit.validation import Bools
from claimbook import Run, check
from plotting import create_axes

IMAGE_COUNT = 700
LIKELIHOOD = LinearGaussian(columns="shared")
PLAIN_GIBBS = {"method": "uncollapsed", "start": "prior", "sweeps": 150, "warmup": 149}
DEFAULT_SAMPLER = {"sweeps": 30, "warmup": 29}
CHAIN_COUNT, SIZES, MAX_SWEEPS = 15, (50, 75, 100, 125), 10_000


@check(
    "NOTE-003#C5",
    regimes={"common": 0.25},
    descriptions={"common": "Whether surplus features are common."},
    # Each draw has its own data and chain, so the exact binomial intervals already cover all the randomness.
    replicates=1,
)
def surplus_features_are_common(run: Run, share: float) -> None:
    """Run plain uncollapsed Gibbs for the linear-Gaussian IBP from its prior, and look at the state after 150 sweeps.

    Beyond four, a feature in over 5% of the images is a replica if its weights resemble another's, and otherwise a
    ghost. "Common" is taken to mean that over a quarter of chains on 700 images have one, at the 1% level. As a
    control, under a quarter may have one after only 30 sweeps of the library's default sampler.
    """
    states: dict[str, list[Bools]] = {"plain": [], "default": []}

    def has_surplus(name: str, options: dict[str, Any], rng: Generator, n: int) -> Bools:
        for _ in range(n):
            x = blocks(IMAGE_COUNT, rng, combinations=COMBINATIONS).x
            draw = fit(IBP(), LIKELIHOOD, x, chains=1, rng=rng, diagnose=False, **options).best
            states[name].append(np.array(surplus(draw.z, draw.weights, 4)) > 0)
        return np.asarray(np.any(states[name][-n:], axis=1))

    run.mean("plain", partial(has_surplus, "plain", PLAIN_GIBBS), above=share, level=0.01, budget=30)
    run.mean("default", partial(has_surplus, "default", DEFAULT_SAMPLER), below=share, level=0.01, budget=30)
    rows = [[name, len(chains), *np.sum(chains, axis=0)] for name, chains in states.items()]
    run.table("chains", rows, columns=["sampler", "chains", "with a replica", "with a ghost"])


@check(
    "NOTE-003#C5",
    regimes={"exponential": 3},
    descriptions={"exponential": "Whether a surplus feature can last very long."},
)
def surplus_features_last(run: Run, min_power: float) -> None:
    """Plant a surplus feature in the true Z, and count the sweeps of plain uncollapsed Gibbs until it is gone.

    Two states are planted. In the first, a *replica* takes half of one feature's rows, and single rows can move back
    at no cost. In the second, features a and b are *recoded* as three: both, only a, and only b. That fits as well, and
    every way back passes through states that fit badly.

    The paper says that lifetimes can be exponential, so one example is enough and none would refute it. The example is
    a median lifetime, over 15 chains, that grows faster than N³ from 50 images to 125. A chain is cut off at 10,000
    sweeps, which can only understate the growth. No finite range can tell an exponential from a high power.
    """
    axes, powers = create_axes(height=3.4), {}
    for kind in ("replica", "recoded"):
        medians = [measure_median_lifetime(run.rng, kind, size) for size in SIZES]
        # A median that is cut off at the smallest size gives a power of 0, and so no example.
        powers[kind] = math.log(medians[-1] / medians[0]) / math.log(SIZES[-1] / SIZES[0])
        run.value(f"{kind}_power", powers[kind])
        rows = [[size, median, median >= MAX_SWEEPS] for size, median in zip(SIZES, medians, strict=True)]
        run.table(f"{kind} lifetimes", rows, columns=["images", "median sweeps", "cut off"])
        axes.semilogy(SIZES, medians, "o-", label=kind)
    run.expect_example("lifetime grows faster than N³", max(powers.values()) > min_power)
    axes.axhline(MAX_SWEEPS, color="0.6", linestyle=":", label="cut-off")
    axes.set(xlabel="images N", ylabel="median sweeps until it is gone", xticks=SIZES)
    axes.legend()
    run.figure("lifetimes", axes)


def plant_surplus_feature(rng: Generator, z: Bools, kind: str) -> Bools:
    """Return five columns that explain the same images as the four of `z`. `kind` is "replica" or "recoded"."""
    a, b, in_half = z[:, 0], z[:, 1], rng.random(len(z)) < 0.5
    columns = [a & in_half, a & ~in_half, b] if kind == "replica" else [a & b, a & ~b, b & ~a]
    return np.column_stack([*columns, z[:, 2:]])


def measure_median_lifetime(rng: Generator, kind: str, image_count: int) -> int:
    """Return the sweeps after which most chains have lost the surplus feature, to 10%, or else MAX_SWEEPS."""
    chains = []
    for _ in range(CHAIN_COUNT):
        data = blocks(image_count, rng, combinations=COMBINATIONS)
        sampler = IBP().sampler(
            LIKELIHOOD, data.x, method="uncollapsed", start=plant_surplus_feature(rng, data.z, kind)
        )
        chains.append((sampler, sampler.start(rng)))
    sweep_count = 0
    while sweep_count < MAX_SWEEPS and 2 * len(chains) > CHAIN_COUNT:
        step = min(1 + sweep_count // 10, MAX_SWEEPS - sweep_count)
        sweep_count += step
        for sampler, state in chains:
            sampler.sweep(rng, state, step)
        draws = [sampler.draw(rng, state) for sampler, state in chains]
        chains = [chain for chain, draw in zip(chains, draws, strict=True) if any(surplus(draw.z, draw.weights, 4))]
    return sweep_count
