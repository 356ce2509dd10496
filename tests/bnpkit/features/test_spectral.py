import numpy as np

from bnpkit.features.compare import recovered
from bnpkit.features.spectral import estimate_features


def test_features_that_are_correlated_are_separated_by_their_switches():
    steps, rng = np.arange(600), np.random.default_rng(0)
    z = np.column_stack([(steps + 3 * k) % 100 < 50 for k in range(8)])
    x = rng.normal(z @ rng.normal(size=(8, 64)), 0.2)
    assert recovered(estimate_features(rng, x, np.ones_like(x), is_sequence=True).T, z)
    assert not recovered(estimate_features(rng, x, np.ones_like(x)).T, z)
