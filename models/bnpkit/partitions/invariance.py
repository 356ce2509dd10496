"""The terms of Blei and Frazier's characterisation of marginal invariance, on small dense matrices of distances."""

import itertools
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from bnpkit.partitions.labels import canonicalize_labels
from bnpkit.validation import Bools, Floats, Ints, require_integer


def sequential_matrices(n: int, values: Sequence[float]) -> Floats:
    """Return a stack of every n × n matrix of sequential distances whose lower triangle takes entries from `values`."""
    lower_indices = np.tril_indices(require_integer("n", n), -1)
    matrix_count = require_integer("the number of matrices", len(values) ** len(lower_indices[0]), maximum=1_000_000)
    matrices = np.full((matrix_count, n, n), np.inf)
    matrices[:, *lower_indices] = list(itertools.product(values, repeat=len(lower_indices[0])))
    return matrices


def either_way(distances: Floats) -> Floats:
    """Return min(d[i, j], d[j, i]), with zeros on the diagonal, for one matrix of `distances` or a stack."""
    return np.where(np.eye(distances.shape[-1]), 0.0, np.minimum(distances, np.swapaxes(distances, -1, -2)))


def obeys_triangle(distances: Floats) -> Bools:
    """Test the relaxed triangle inequality: zero and finite symmetrised `distances` must both be transitive."""
    symmetric = either_way(distances)
    return np.asarray(_is_transitive(symmetric == 0) & _is_transitive(symmetric < np.inf))


def groups(related: Bools) -> Ints:
    """Return labels that group each row with the first to which it is `related`; a row with none is a singleton."""
    return canonicalize_labels((related | np.eye(len(related), dtype=bool)).argmax(axis=1))


def three_customer_gaps(alpha: Fraction, x: Fraction, y: Fraction, z: Fraction) -> list[Fraction]:
    """Return the distance from marginal invariance of each of three sequential rows, in closed form.

    The second links to the first with weight `x`; the third links to the first with `y`, and to the second with `z`.
    """
    common = alpha / ((alpha + x) * (alpha + y + z))
    return [common * y * abs(x - z) / (alpha + z), common * z * abs(x - y) / (alpha + y), Fraction()]


def _is_transitive(related: Bools) -> Bools:
    return np.asarray(((related @ related) <= related).all(axis=(-1, -2)))
