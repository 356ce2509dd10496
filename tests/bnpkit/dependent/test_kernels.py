import numpy as np
import pytest
from scipy import special

from bnpkit.dependent import kernels


@pytest.mark.parametrize("nu", [0.5, 1.5, 2.5, np.inf])
@pytest.mark.parametrize("scale", [0.01, 0.5, 100.0])
def test_square_root_rebuilds_the_textbook_matrix(nu, scale):
    points = np.random.default_rng(0).random((70, 2))
    d = np.linalg.norm(points[:, None] - points, axis=2) / scale + 1e-12
    u = np.sqrt(2 * nu) * d
    expected = np.exp(-(d**2) / 2) if nu == np.inf else 2 ** (1 - nu) / special.gamma(nu) * u**nu * special.kv(nu, u)
    root = kernels.square_root(points, nu, scale)
    assert root.T @ root == pytest.approx(expected, abs=2 * kernels.NEGLECTED_VARIANCE)
