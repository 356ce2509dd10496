"""The blocks problem: 6 × 6 images made of four shapes, the usual test of a feature sampler."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bnpkit import validation
from bnpkit.validation import Bools, Floats, Seed

_SHAPES = (("010", "111", "010"), ("111", "101", "111"), ("100", "110", "111"), ("111", "010", "010"))

# Nine sets of shapes, one of them empty, in which no shape always comes with another.
COMBINATIONS = np.array(
    [[int(bit) for bit in bits] for bits in ("0000", "1000", "0100", "1100", "0011", "1010", "0101", "1110", "1011")]
).astype(np.bool_)


@dataclass(frozen=True)
class Blocks:
    """Images `x` (n × 36), which shapes each holds (`z`, n × 4), and the shapes (`weights`, 4 × 36)."""

    x: Floats
    z: Bools
    weights: Floats


def blocks(n: int, rng: Seed = None, *, noise: float = 0.5, combinations: ArrayLike | None = None) -> Blocks:
    """Sample noisy images of the four shapes.

    Args:
        n: The number of images.
        rng: A seed or a NumPy Generator.
        noise: The standard deviation of each pixel's noise.
        combinations: A binary matrix with four columns, from which each image takes a random row. By default each shape
            is present with probability ½.

    Raises:
        ValueError: If an argument is out of range or has the wrong shape.
    """
    n = validation.require_integer("n", n)
    rng = validation.create_rng(rng)
    noise = validation.require_non_negative("noise", noise)
    weights = np.zeros((4, 2, 3, 2, 3))
    for k, shape in enumerate(_SHAPES):
        weights[k, k // 2, :, k % 2, :] = [[int(bit) for bit in line] for line in shape]
    if combinations is None:
        z = rng.random((n, 4)) < 0.5
    else:
        choices = validation.require_binary_matrix("combinations", combinations)
        if choices.shape[1] != 4 or not len(choices):
            raise ValueError(f"combinations must have four columns and at least one row, got shape {choices.shape}")
        z = choices[rng.integers(len(choices), size=n)]
    flat_weights = weights.reshape(4, 36)
    return Blocks(rng.normal(z @ flat_weights, noise), z, flat_weights)
