"""Which parts of a correlated feature model its data can identify, however many there are and whatever the sampler."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from bnpkit import DPIBP, IBP, IBPIBP
from bnpkit.validation import Bools, Floats
from claimbook import Run, check
from plotting import create_axes

ROW_COUNT = 50
EXCLUSIVE, OVERLAPPING = DPIBP(2, 3), IBPIBP(2, 3)


def has_identified_categories(prior: DPIBP | IBPIBP, rng: Generator) -> bool:
    """Draw a model, and return whether the first row's features and the links determine its categories."""
    memberships, links, z = prior.sample_layers(ROW_COUNT, rng)
    if isinstance(prior, DPIBP):
        return int((links == z[0]).all(axis=1).sum()) == 1
    # If any other set of categories gives these features, then so does adding or removing just one.
    neighbors = memberships[0] ^ np.eye(len(links), dtype=bool)
    return not ((neighbors @ (links > 0)) == z[0]).all(axis=1).any()


def has_identified_weights(prior: DPIBP | IBPIBP | IBP, rng: Generator) -> bool:
    """Draw Z, and return whether ZA determines the weights A, which is so if Z's columns are linearly independent."""
    z = prior.sample(ROW_COUNT, rng)
    return not z.size or int(np.linalg.matrix_rank(z.astype(float))) == z.shape[1]


@check(
    "NOTE-003#C4",
    regimes={"categories": has_identified_categories, "weights": has_identified_weights},
    descriptions={
        "categories": "Whether a row's features determine its categories.",
        "weights": "Whether the data determine each feature's weights.",
    },
)
def dp_ibp_is_identified_more_often(run: Run, is_identified: Callable[..., bool]) -> None:
    """Draw 50 rows from each prior, and ask whether another latent structure would give exactly the same data.

    The paper does not say which problems it means, so two are tried. In `categories`, a row's categories are
    identified if no others give its features; the rival is the IBP-IBP. In `weights`, the features' weights are
    identified if Z has full column rank; the rival is an IBP with the same expected number of features. In each, the
    DP-IBP must be identified with higher probability. No sampler is involved. One setting is tried: α_C = 2, α_M = 3.
    """
    matched_ibp = IBP(EXCLUSIVE.expected_features(ROW_COUNT) / IBP(1).expected_features(ROW_COUNT))
    rival, rival_name = (OVERLAPPING, "IBP-IBP") if is_identified is has_identified_categories else (matched_ibp, "IBP")

    def sample_identified(prior: object, rng: Generator, n: int) -> Bools:
        return np.array([is_identified(prior, rng) for _ in range(n)])

    def sample_gain(rng: Generator, n: int) -> Floats:
        return np.asarray(sample_identified(EXCLUSIVE, rng, n).astype(float) - sample_identified(rival, rng, n))

    run.mean("gain", sample_gain, above=0, bounds=(-1, 1), budget=2**16)
    shares = [
        run.mean(name, partial(sample_identified, prior), precision=0.05).estimate or 0
        for name, prior in (("dp_ibp", EXCLUSIVE), ("rival", rival))
    ]

    axes = create_axes(height=1.8)
    axes.barh([rival_name, "DP-IBP"], shares[::-1], color="lightsteelblue")
    axes.set(xlabel="probability of being identified", xlim=(0, 1))
    run.figure("identified", axes)
