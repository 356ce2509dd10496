"""Convergence diagnostics."""

from functools import partial

import numpy as np
import pytest

import bnpkit
from bnpkit.inference import diagnostics
from bnpkit.inference.diagnostics import ConvergenceWarning
from toy_model import NormalMean

# The posterior of the mean is N(1.5, 1/4).
X = np.array([[1, np.nan], [2, 3]])
fit = partial(bnpkit.fit, NormalMean(), None, X, rng=0)


@pytest.mark.parametrize(
    ("trace", "agrees"),
    [([[4] * 8, [4] * 8], True), ([[4] * 8, [5] * 8], False), ([[0, 1] * 20] * 2, True), ([range(41)], False)],
)
def test_rhat_is_never_nan(trace, agrees):
    value = diagnostics.rhat(np.array(trace, dtype=float))
    assert value <= 1.1 if agrees else value > 1.1


def test_chains_that_disagree_are_reported():
    with pytest.warns(ConvergenceWarning, match="mu: R-hat .* means by chain"):
        stuck = fit(step=1e-3)
    assert "chains disagree" in repr(stuck)
    assert np.array_equal(stuck.chain(2).trace("mu")[0], stuck.trace("mu")[2])
    with pytest.warns(ConvergenceWarning, match="too few draws"):
        fit(sweeps=4)
