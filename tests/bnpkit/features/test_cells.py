from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

from bnpkit import ExponentialWeights, LinearGaussian, NoisyDetection
from bnpkit.features import cells as compiled
from bnpkit.inference.protocol import Draw
from feature_simulation import LIKELIHOODS, compute_cell_statistics, simulate_cells
from joint import assert_invariant

for_each_likelihood = pytest.mark.parametrize("likelihood", LIKELIHOODS.values(), ids=LIKELIHOODS)


def simulate_state(rng, likelihood, rows=4, dimensions=2):
    z = rng.random((rows, 3)) < 0.4
    cells, weights = simulate_cells(rng, likelihood, z, dimensions)
    return SimpleNamespace(cells=cells, weights=weights, z=np.ascontiguousarray(z.T, dtype=np.uint8))


@for_each_likelihood
def test_an_entrys_odds_agree_with_the_joint(likelihood):
    state = simulate_state(np.random.default_rng(0), likelihood, rows=6, dimensions=9)
    for k, n in np.ndindex(state.z.shape):
        log_odds = compiled.compute_log_odds(state.cells, n, state.weights[k], float(state.z[k, n]))
        before = compiled.compute_log_likelihood(state.cells), compiled.score_row(state.cells, n, state.cells.mean[n])
        compiled.set_entry(state.cells, n, state.weights[k], state.z[k], not state.z[k, n])
        after = compiled.compute_log_likelihood(state.cells), compiled.score_row(state.cells, n, state.cells.mean[n])
        assert np.subtract(after, before) == approx(log_odds if state.z[k, n] else -log_odds, abs=1e-8)


@for_each_likelihood
def test_the_predictive_density_sums_to_the_likelihood(likelihood):
    state = simulate_state(np.random.default_rng(1), likelihood, rows=6, dimensions=9)
    draw = Draw(log_joint=0, weights=state.weights, **likelihood.get_parameters(state.cells))
    densities = likelihood.create_predictive(draw, state.z.T).log_density(state.cells.x)
    assert (densities * state.cells.observed).sum() == approx(compiled.compute_log_likelihood(state.cells))


@pytest.mark.parametrize(
    ("likelihood", "prior"),
    [
        (LinearGaussian(0.7, 1.3, unit=1), stats.norm(0, 1.3)),
        (ExponentialWeights(0.7, 1.3, unit=1), stats.expon(0, 1.3)),
        (NoisyDetection(0.1, 0.2, 0.3), stats.bernoulli(0.3)),
    ],
)
def test_a_columns_evidence_is_the_integral_over_its_weight(likelihood, prior):
    state = simulate_state(np.random.default_rng(2), likelihood, rows=6, dimensions=1)
    column, base = np.array([1, 0, 1, 1, 0, 1], dtype=np.uint8), compiled.compute_log_likelihood(state.cells)

    def compute_ratio(weight):
        cells = state.cells._replace(mean=state.cells.mean + weight * column[:, None])
        return np.exp(compiled.compute_log_likelihood(cells) - base)

    assert np.exp(compiled.compute_log_evidence(state.cells, column)) == approx(
        prior.expect(np.vectorize(compute_ratio)), rel=1e-6
    )


@for_each_likelihood
@pytest.mark.parametrize("part", ["entries", "weights and parameters"])
def test_each_update_preserves_the_joint(likelihood, part):
    def move(rng, state):
        if part == "entries":
            compiled.sweep_entries(rng, state.cells, state.z, state.weights, np.full(state.z.shape, special.logit(0.4)))
        else:
            compiled.update_weights(rng, state.cells, state.z, state.weights)

    assert_invariant(
        lambda rng: simulate_state(rng, likelihood),
        move,
        lambda state: compute_cell_statistics(likelihood, state.cells, state.z.T, state.weights),
        steps=3,
    )
