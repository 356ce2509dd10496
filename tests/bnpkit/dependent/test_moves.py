"""Every move of the dependent IBP's sampler, and the whole sweep, against the joint distribution."""

from functools import cache

import numpy as np
import pytest
from scipy.special import log_ndtr, ndtri_exp
from scipy.stats import multivariate_normal

from bnpkit import DependentIBP, LinearGaussian, Matern, SquaredExponential
from bnpkit.dependent import regression
from bnpkit.dependent.moves import entries, processes, singletons, sticks
from bnpkit.dependent.moves.processes import MoveProbabilities
from bnpkit.dependent.moves.sweep import run_sweep, update_all_weights
from bnpkit.dependent.state import DependentState, compute_basis
from feature_simulation import LIKELIHOODS, compute_cell_statistics, simulate_cells
from joint import NotInvariant, assert_invariant

STICK_COUNT = 3
TIMES = np.array([0.0, 0.4, 1.0, 0.0, 1.0, 0.0, 1.0, 0.4, 1.0])
ITEMS = np.array([0, 0, 0, 1, 1, 2, 2, 3, 3])
PRIORS = {
    "hierarchical": DependentIBP(regime="hierarchical", item_kernel=Matern(nu=0.5), nugget=0.2),
    "exchangeable": DependentIBP(),
    "collapsed": DependentIBP(regime="collapsed", nugget=0.05),
    "ordered": DependentIBP(2, shared_variance=3, kernel=SquaredExponential([3, 0.1, 0.5])),
}
FIXED_GAUSSIAN = LinearGaussian(0.7, 1.0)


@cache
def get_sampler(name):
    items = None if PRIORS[name].regime == "exchangeable" else ITEMS
    options = {"covariates": TIMES, "items": items, "truncation": STICK_COUNT, "typical_length": 0.5}
    return PRIORS[name].sampler(FIXED_GAUSSIAN, np.zeros((len(TIMES), 1)), **options)


def compute_correlations(latent, process):
    """Features × rows × rows, from the textbook formulas."""
    times = latent.points[latent.point_indices]
    d = np.abs(times - times.T) / latent.scales[process][:, None, None]
    return np.exp(-d if latent.nu[process] == 0.5 else -(d**2) / 2) * ((ITEMS[:, None] == ITEMS) | (process == 0))


def simulate(rng, name, likelihood):
    prior = PRIORS[name]
    alpha = prior.alpha or rng.exponential()
    levels = ndtri_exp(-rng.exponential(size=STICK_COUNT).cumsum() / alpha)
    latent = get_sampler(name).create_latent(levels if name == "ordered" else rng.permutation(levels))
    shared = np.exp(rng.normal(0, 2)) if prior.shared_variance is None else prior.shared_variance
    latent.mix[:] = np.sqrt(np.array([shared, 1 - prior.white_variance, prior.white_variance]) / (1 + shared))
    for process in np.flatnonzero(latent.mix[:2]):
        if latent.step_sizes[process].any():
            log_scales = rng.normal(size=20)
            latent.scales[process], latent.step_sizes[process] = (
                0.5 * np.exp(log_scales[np.abs(log_scales) < 3][:STICK_COUNT]),
                0.8,
            )
        roots = np.linalg.cholesky(compute_correlations(latent, process) + 1e-12 * np.eye(len(TIMES)))
        latent.paths[process] = (roots @ rng.normal(size=(STICK_COUNT, len(TIMES), 1)))[..., 0]
    z = (compute_margins(latent) > rng.normal(size=latent.paths[0].shape)).astype(np.uint8)
    cells, weights = simulate_cells(rng, likelihood, z.T)
    return DependentState(latent, cells, z, weights, alpha, prior.alpha is None, prior.shared_variance is None)


def compute_margins(latent):
    return (latent.levels[:, None] + latent.mix[0] * latent.paths[0] + latent.mix[1] * latent.paths[1]) / latent.mix[2]


def compute_statistics(state, likelihood):
    latent, z = state.latent, state.z
    used, log_sticks = z.any(axis=1), log_ndtr(latent.levels)
    values = compute_cell_statistics(likelihood, state.cells, z.T, state.weights) | {
        "likelihood of z": log_ndtr(compute_margins(latent) * (2.0 * z - 1)).sum(),
        "alpha": state.alpha,
        "shared": latent.mix[0],
        "longest": log_sticks.max(),
        "shortest": state.alpha * log_sticks.min(),
        "used sticks": log_sticks[used].sum(),
        "first stick": log_sticks[0],
        "in use": used.sum(),
    }
    for process, (paths, scales) in enumerate(zip(latent.paths, np.log(latent.scales / 0.5), strict=True)):
        roughness = np.abs(paths[:, 0] - paths[:, -1])
        values |= {f"scales {process}": scales @ used, f"spread {process}": scales**2 @ used}
        values |= {f"paths {process}": (paths**2).sum(), f"sign {process}": paths.sum(axis=1) @ used}
        values |= {f"roughness {process}": roughness @ np.exp(scales), f"items {process}": paths[:, 2] @ paths[:, 4]}
    return values


def assert_move_invariant(move, name, likelihood=FIXED_GAUSSIAN, **options):
    assert_invariant(
        lambda rng: simulate(rng, name, likelihood),
        move,
        lambda state: compute_statistics(state, likelihood),
        **options,
    )


def test_integrating_the_processes_out_matches_the_dense_gaussian():
    rng = np.random.default_rng(0)
    latent, values = simulate(rng, "hierarchical", FIXED_GAUSSIAN).latent, rng.normal(size=len(TIMES))
    shared, own, white = latent.mix**2
    constant = len(TIMES) * np.log(2 * np.pi * white) / 2
    for k in range(STICK_COUNT):
        covariance = (
            shared * compute_correlations(latent, 0)[k]
            + own * compute_correlations(latent, 1)[k]
            + white * np.eye(len(TIMES))
        )
        bases = [compute_basis(latent, process, latent.scales[process, k]) for process in (0, 1)]
        expected = multivariate_normal(cov=covariance).logpdf(values - 0.3)
        assert regression.compute_log_marginal(latent, *bases, values, 0.3) - constant == pytest.approx(
            expected, rel=1e-5
        )


def propose_tail_sticks(rng, state):
    state.alpha = sticks.propose_tail_sticks(rng, state.latent, state.z, state.alpha, state.is_alpha_learned)


def sample_alpha_given_sticks(rng, state):
    state.alpha = sticks.sample_alpha_given_sticks(rng, state.latent)


def propose_rescaled_shared_variance(rng, state):
    shared_weights = processes.update_processes(rng, state.latent, state.z, state.alpha, MoveProbabilities(), False)
    sticks.propose_rescaled_shared_variance(rng, state.latent, state.z, state.alpha, *shared_weights)


MOVES = {
    "entries": lambda rng, state: entries.resample_entries(rng, state.latent, state.cells, state.z, state.weights, 0),
    "slices": lambda rng, state: entries.resample_entries(rng, state.latent, state.cells, state.z, state.weights, 3),
    "renewal": lambda rng, state: entries.propose_from_prior(
        rng, state.latent, state.cells, state.z, state.weights, state.alpha, 1.0
    ),
    "processes": lambda rng, state: processes.update_processes(
        rng, state.latent, state.z, state.alpha, MoveProbabilities(), False
    ),
    "length scales": lambda rng, state: processes.update_processes(
        rng, state.latent, state.z, state.alpha, MoveProbabilities(hamiltonian_scale=1.0), False
    ),
    "whitened scales": lambda rng, state: processes.update_processes(
        rng, state.latent, state.z, state.alpha, MoveProbabilities(whitened_scale=1.0), False
    ),
    "trajectories": lambda rng, state: processes.update_processes(
        rng, state.latent, state.z, state.alpha, MoveProbabilities(trajectory=1.0), False
    ),
    "singletons": lambda rng, state: singletons.resample_singletons(
        rng, state.latent, state.cells, state.z, state.weights
    ),
    "weights": lambda rng, state: update_all_weights(rng, state),
    "trade": propose_rescaled_shared_variance,
    "tail": propose_tail_sticks,
    "alpha": sample_alpha_given_sticks,
    "shared variance": lambda rng, state: sticks.propose_shared_variance(rng, state.latent, state.z),
}


@pytest.mark.parametrize(
    ("move", "name"),
    [(move, "hierarchical") for move in MOVES]
    + [(m, "ordered") for m in ("renewal", "processes", "tail")]
    + [(move, name) for move in ("whitened scales", "trajectories") for name in ("collapsed", "exchangeable")],
)
def test_each_move_preserves_the_joint(move, name):
    assert_move_invariant(MOVES[move], name, steps=5)


@pytest.mark.parametrize(
    ("name", "likelihood"),
    [
        ("hierarchical", "gaussian"),
        ("exchangeable", "exponential"),
        ("collapsed", "detection"),
        ("ordered", "gaussian"),
    ],
)
def test_a_sweep_preserves_the_joint(name, likelihood):
    assert_move_invariant(run_sweep, name, LIKELIHOODS[likelihood], steps=5)


@pytest.mark.parametrize(
    "wrong_move",
    [
        lambda rng, state: processes.update_processes(
            rng,
            state.latent._replace(typical_length=1.0),
            state.z,
            state.alpha,
            MoveProbabilities(hamiltonian_scale=1.0),
            False,
        ),
        lambda rng, state: processes.update_processes(
            rng,
            state.latent._replace(starts=np.array([0, len(TIMES)])),
            state.z,
            state.alpha,
            MoveProbabilities(),
            False,
        ),
        lambda rng, state: entries.propose_from_prior(
            rng, state.latent, state.cells, state.z, state.weights, 2 * state.alpha, 1.0
        ),
    ],
    ids=["prior of the length scales", "items confused", "alpha doubled"],
)
def test_a_wrong_move_is_detected(wrong_move):
    with pytest.raises(NotInvariant):
        assert_move_invariant(wrong_move, "hierarchical", steps=5)


def test_the_whitened_length_scale_matches_quadrature():
    times, column = np.array([0.0, 0.3, 0.5]), np.array([[1, 0, 1]], dtype=np.uint8)
    prior = DependentIBP(1, "collapsed", nugget=0.01)
    sampler = prior.sampler(FIXED_GAUSSIAN, np.zeros((3, 1)), covariates=times, truncation=1, typical_length=0.5)
    latent, rng, log_scales = sampler.create_latent(np.zeros(1)), np.random.default_rng(0), []
    for _ in range(20_000):
        processes.update_processes(rng, latent, column, 1.0, MoveProbabilities(0.0, 1.0, 1.0), False)
        log_scales.append(np.log(latent.scales[1, 0] / 0.5))
    # With α = 1 the level is standard normal, so the column's probability is a centred trivariate orthant probability.
    grid = np.linspace(-3, 3, 601)
    correlations = (1 + 0.99 * np.exp(-0.5 * (np.array([0.3, 0.2, 0.5]) / (0.5 * np.exp(grid[:, None]))) ** 2)) / 2
    density = np.exp(-(grid**2) / 2) * (1 / 8 + np.arcsin(correlations) @ [-1, -1, 1] / (4 * np.pi))
    empirical_cdf = np.searchsorted(np.sort(log_scales), grid) / len(log_scales)
    assert np.abs(empirical_cdf - density.cumsum() / density.sum()).max() < 0.04
