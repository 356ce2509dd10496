import numpy as np
import pytest

from bnpkit.dependent.prediction import extend_paths


def test_kriging_has_the_textbook_mean_and_variance():
    known, values, draws = np.array([[0.0], [1.0], [1.0]]), np.array([1.0, -0.5, -0.5], np.float32), 3000
    new = extend_paths(
        np.random.default_rng(0), known, np.tile(values, (draws, 1)), np.array([[1.8]]), np.inf, np.ones(draws)
    )
    across = np.exp(-0.5 * np.array([1.8, 0.8]) ** 2)
    gain = np.linalg.solve([[1, np.exp(-0.5)], [np.exp(-0.5), 1]], across)
    assert (new.mean(), new.var()) == pytest.approx((gain @ values[:2], 1 - gain @ across), abs=0.055)
