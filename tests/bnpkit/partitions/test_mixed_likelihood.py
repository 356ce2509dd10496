"""The mixed likelihood: its densities against textbook formulas, its moves, and its results on raw columns."""

import itertools
from collections import Counter
from functools import partial

import numpy as np
import pytest
from scipy import integrate, special, stats
from sklearn.metrics import adjusted_rand_score

import bnpkit
from bnpkit import CRP, DDCRP, Gaussian, WindowDecay, hold_out
from bnpkit.jit import jit
from bnpkit.partitions.components import mixed_moves
from bnpkit.partitions.components.column_types import find_discrete_variables
from bnpkit.partitions.components.mixed import MixedLikelihood
from bnpkit.partitions.components.packed import pack_matrix, unpack_matrices
from bnpkit.partitions.crp.moves import reassign_rows, split_or_merge
from bnpkit.partitions.crp.sampler import CRPSampler
from bnpkit.partitions.crp.state import CRPState
from bnpkit.partitions.labels import canonicalize_labels
from bnpkit.partitions.mixture.state import PartitionState
from bnpkit.partitions.mixture.statistics import recompute_statistics, summarize_partition
from joint import NotInvariant, assert_invariant

fit = partial(bnpkit.fit, rng=0, chains=1, diagnose=False)

# Two continuous columns and a boolean one.
X = np.array([[0.3, 10, 1], [0.9, 13, 1], [2.5, 11.5, 0], [3.4, 16, np.nan], [2.9, 15, 0]])
INCOMPLETE = np.where(np.arange(15).reshape(5, 3) == 7, np.nan, X)
PRIOR = np.array([0.3, 0, 1.5, 0, 0.4, 0.9, 4.5])
CONCENTRATIONS = np.array([1.7])


def compute_log_evidence(y, levels, prior=PRIOR, concentration=CONCENTRATIONS[0]):
    """The normal–inverse-Wishart evidence of rows `y` (Murphy 2007), times the Dirichlet evidence of `levels`."""
    n, kappa, dof, psi = len(y), prior[0], prior[-1], unpack_matrices(prior, 3)[1:, 1:]
    if n == 0:
        return 0.0
    mean = y.mean(axis=0)
    psi_n = psi + (y - mean).T @ (y - mean) + kappa * n / (kappa + n) * np.outer(mean, mean)
    total = special.multigammaln((dof + n) / 2, 2) - special.multigammaln(dof / 2, 2) - n * np.log(np.pi)
    total += np.log(np.linalg.det(psi) ** (dof / 2) / np.linalg.det(psi_n) ** ((dof + n) / 2) * kappa / (kappa + n))
    counts = np.bincount(levels[levels >= 0], minlength=2)
    return total + special.betaln(*counts + concentration / 2) - special.betaln(concentration / 2, concentration / 2)


def compute_observed_evidence(y, levels, *parameters):
    """The evidence with at most one NaN of `y` integrated out numerically."""
    if not np.isnan(y).any():
        return np.exp(compute_log_evidence(y, levels, *parameters))
    return integrate.quad(
        lambda value: compute_observed_evidence(np.nan_to_num(y, nan=value), levels, *parameters), -np.inf, np.inf
    )[0]


def get_coordinates(likelihood):
    return np.where(np.isnan(likelihood.x[:, :2]), np.nan, likelihood.rows.y[:, 1:]), likelihood.rows.levels[:, 0]


@jit
def apply_move(rng, statistics, partition, alpha, move_index):
    recompute_statistics(statistics, partition)
    if move_index == 0:
        reassign_rows(rng, statistics, partition, alpha)
    elif move_index == 1:
        split_or_merge(rng, statistics, partition, alpha, np.zeros(len(partition.labels), np.int64), 4)
    elif move_index == 2:
        mixed_moves.resample_scale_matrix(rng, statistics, partition)
    elif move_index == 3:
        mixed_moves.resample_scalars(rng, statistics, partition)
    else:
        mixed_moves.resample_concentrations(rng, statistics, partition)


MOVES = ["reassign", "split or merge", "scale matrix", "scalars", "concentrations"]


def test_partitions_follow_the_enumerated_posterior_with_a_missing_value_integrated_out():
    likelihood, rng, labels = MixedLikelihood(INCOMPLETE), np.random.default_rng(0), np.empty(5, np.int32)
    y, levels = get_coordinates(likelihood)
    evidences = {
        rows: compute_observed_evidence(y[list(rows)], levels[list(rows)])
        for size in range(1, 6)
        for rows in itertools.combinations(range(5), size)
    }
    weights = {
        partition: float(probability)
        * np.prod([evidences[tuple(np.flatnonzero(np.equal(partition, k)))] for k in set(partition)])
        for partition, probability in CRP(1.5).partition_law(5).items()
    }
    statistics, partition = (
        likelihood.build_statistics(8, PRIOR, CONCENTRATIONS, 0.0),
        PartitionState.from_labels(np.arange(5)),
    )
    counts = Counter()
    for _ in range(4000):
        for move_index in (0, 1, 0, 0):
            apply_move(rng, statistics, partition, 1.5, move_index)
        summarize_partition(statistics, partition, labels)
        counts[tuple(labels)] += 1
    expected = 4000 * np.array(list(weights.values())) / sum(weights.values())
    bins = np.where(expected < 10, expected.argmax(), np.arange(52))
    observed, expected = (
        np.bincount(bins, side)[np.unique(bins)] for side in ([counts[key] for key in weights], expected)
    )
    assert stats.chisquare(observed, expected).pvalue > 1e-6


def test_densities_are_ratios_of_evidences():
    posterior = fit(CRP(1), Gaussian(), X, sweeps=6, warmup=5)
    likelihood, draw = posterior.sampler.likelihood, posterior.best
    (y, levels), parameters = get_coordinates(likelihood), (draw.packed_prior, draw.concentrations[0])
    unit = likelihood.coordinates.unit
    clusters = [draw.labels == label for label in range(draw.n_clusters + 1)]
    evidences = np.array([compute_observed_evidence(y[rows], levels[rows], *parameters) for rows in clusters])
    assert draw.log_likelihood == pytest.approx(np.log(evidences).sum() - 5 * np.log(unit).sum())
    for row in np.array([[1.0, 12, 1], [np.nan, 12, 0]]):
        new_y = likelihood.coordinates.standardize(row[:2])
        joints = [
            compute_observed_evidence(np.vstack([y[rows], new_y]), np.append(levels[rows], int(row[2])), *parameters)
            for rows in clusters
        ]
        expected = np.array(joints) / evidences / unit[~np.isnan(new_y)].prod()
        assert np.exp(likelihood.score_new(draw, row[None])[0]) == pytest.approx(expected)
    others = clusters[draw.labels[0]] & (np.arange(5) > 0)
    expected = (
        evidences[draw.labels[0]] / compute_observed_evidence(y[others], levels[others], *parameters) / unit.prod()
    )
    assert np.exp(likelihood.score_left_out(draw)[0, draw.labels[0]]) == pytest.approx(expected)


def test_a_missing_value_is_scored_by_a_ratio_of_evidences():
    posterior = fit(CRP(1), Gaussian(), INCOMPLETE, sweeps=6, warmup=5)
    likelihood, draw = posterior.sampler.likelihood, posterior.best
    (y, levels), rows = get_coordinates(likelihood), draw.labels == draw.labels[2]
    complete_y = np.where(np.isnan(y), likelihood.coordinates.standardize(X[:, :2]), y)
    complete, observed = (
        compute_observed_evidence(values[rows], levels[rows], draw.packed_prior) for values in (complete_y, y)
    )
    assert posterior.score(X).log_likelihood == pytest.approx(
        np.log(complete / observed / likelihood.coordinates.unit[1])
    )


def simulate_model(likelihood, rng):
    """Sample parameters and standardised data from the model, in the shape and missing pattern of `likelihood`."""
    alpha = rng.exponential(1 / likelihood.alpha_rate)
    labels = CRP(alpha).sample(5, rng)
    excess_dof = 4 * (1 / rng.uniform(4 / 1004, 1) - 1)
    dof, kappa, concentration = 3 + excess_dof, 0.5 * rng.random() ** 2, 2 * (1 / rng.random() - 1)
    factor = rng.normal(size=(2, 3))
    psi, y, levels = dof * factor @ factor.T / 3, np.ones((5, 3)), np.empty((5, 1), np.int64)
    for label in range(labels.max() + 1):
        rows = labels == label
        bartlett = np.array([[np.sqrt(rng.chisquare(dof)), 0], [rng.normal(), np.sqrt(rng.chisquare(dof - 1))]])
        root = np.linalg.cholesky(psi) @ np.linalg.inv(bartlett).T
        y[rows, 1:] = (rng.normal(size=2) / np.sqrt(kappa) + rng.normal(size=(rows.sum(), 2))) @ root.T
        levels[rows, 0] = rng.random(rows.sum()) < rng.beta(concentration / 2, concentration / 2)
    prior = np.append(pack_matrix(np.block([[kappa, 0, 0], [np.zeros((2, 1)), psi]])), dof)
    statistics = likelihood.build_statistics(8, prior, np.array([concentration]), 0.0)
    statistics = statistics._replace(y=y, levels=np.where(likelihood.rows.levels < 0, -1, levels))
    return CRPState(statistics, PartitionState.from_labels(canonicalize_labels(labels)), alpha, np.zeros(5, np.int64))


def get_statistics(state):
    statistics, labels = state.statistics, np.empty(5, np.int32)
    log_likelihood, entropy = summarize_partition(statistics, state.partition, labels)
    kappa, _, first, _, covariance, second, dof = statistics.prior
    return {
        "log_likelihood": log_likelihood,
        "entropy": entropy,
        "first two together": labels[0] == labels[1],
        "alpha": state.alpha,
        "kappa": kappa,
        "dof": dof,
        "first variance": first / dof,
        "second variance": second / dof,
        "correlation": covariance / np.sqrt(first * second),
        "concentration": statistics.level_table[0, 2],
        "imputed value": (statistics.y[2, 2] - statistics.y[1, 2]) / np.sqrt(second / dof),
    }


def build_likelihood(x):
    likelihood = MixedLikelihood(x)
    likelihood.alpha_rate = 0.5  # gives five rows several clusters
    return likelihood


@pytest.mark.parametrize("move", MOVES)
def test_each_move_preserves_the_joint_distribution(move):
    def move_state(rng, state):
        apply_move(rng, state.statistics, state.partition, state.alpha, MOVES.index(move))

    assert_invariant(partial(simulate_model, build_likelihood(INCOMPLETE)), move_state, get_statistics, steps=4)


@pytest.mark.parametrize("x", [X, INCOMPLETE], ids=["complete", "incomplete"])
def test_a_sweep_preserves_the_joint_distribution(x):
    sampler = CRPSampler(build_likelihood(x), alpha=None)
    assert_invariant(
        partial(simulate_model, sampler.likelihood), lambda rng, state: sampler.sweep(rng, state, 5), get_statistics
    )


def test_a_sweep_under_the_wrong_prior_on_alpha_is_caught():
    sampler = CRPSampler(MixedLikelihood(X), alpha=None)
    with pytest.raises(NotInvariant):
        assert_invariant(
            partial(simulate_model, build_likelihood(X)),
            lambda rng, state: sampler.sweep(rng, state, 5),
            get_statistics,
        )


def test_column_types_are_inferred():
    rng = np.random.default_rng(0)
    one_hot, flags = np.eye(3)[np.arange(40) % 3], rng.random((40, 2)) < 0.5
    x = np.column_stack(
        [rng.normal(size=40), np.full(40, 7), flags, one_hot, 2007 + np.arange(40) % 3, np.arange(40) % 9]
    )
    variables = find_discrete_variables(x)
    assert [(v.columns.start, v.columns.stop, len(v.values)) for v in variables] == [
        (1, 2, 1),
        (2, 3, 2),
        (3, 4, 2),
        (4, 7, 3),
        (7, 8, 3),
    ]


RNG = np.random.default_rng(1)
LABELS = np.arange(300) % 3
THREE_CLUSTERS = 4 * np.array([[0, 0], [1, 0], [0.5, 0.866]])[LABELS] + RNG.normal(size=(300, 2))
EXTRA_COLUMNS = {
    "constant": np.full(300, 7.0),
    "boolean": RNG.random(300) < 0.5,
    "rare boolean": RNG.random(300) < 0.03,
    "one-hot": np.eye(4)[RNG.integers(4, size=300)],
    "integer codes": RNG.integers(3, size=300),
    "collinear": THREE_CLUSTERS.sum(axis=1),
    "empty": np.full(300, np.nan),
}


@pytest.mark.parametrize("extra", EXTRA_COLUMNS)
def test_an_uninformative_column_does_not_change_the_clusters(extra):
    posterior = fit(CRP(), Gaussian(), np.column_stack([THREE_CLUSTERS, EXTRA_COLUMNS[extra]]), sweeps=400)
    labels = posterior.estimate_partition()
    assert labels.max() + 1 == 3
    assert adjusted_rand_score(LABELS, labels) > 0.8  # the Bayes classifier reaches about 0.87


@pytest.mark.parametrize("shape", [(300, 20), (150, 80)])
def test_one_correlated_gaussian_is_one_cluster(shape):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape) @ rng.normal(size=(shape[1], shape[1]))
    assert np.median(bnpkit.fit(CRP(), Gaussian(), x, rng=0).trace("n_clusters")) == 1


def test_wide_data_are_clustered_imputed_and_scored_through_a_projection():
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(3, 100))
    x = 5 * (centers[LABELS[:120]] + rng.normal(size=(120, 100)))
    posterior = fit(CRP(), Gaussian(), hold_out(x[:90], 0.1, rng=0), sweeps=100)
    assert adjusted_rand_score(LABELS[:90], posterior.estimate_partition()) == 1
    assert posterior.score(x[:90]).rmse == pytest.approx(5, rel=0.1)
    true_log_density = stats.norm.logpdf(x[90:], 5 * centers[LABELS[90:120]], 5).sum(axis=1).mean() - np.log(3)
    assert true_log_density - 10 < posterior.score_new(x[90:]).mean() < true_log_density


def test_correlations_are_used_to_impute_and_to_replicate():
    rng = np.random.default_rng(0)
    x = rng.multivariate_normal([0, 100], [[1, 9.5], [9.5, 100]], 300)
    posterior = fit(CRP(), Gaussian(), np.where(np.arange(600).reshape(300, 2) % 10 == 0, np.nan, x), sweeps=100)
    assert posterior.score(x).rmse == pytest.approx(np.sqrt(1 - 0.95**2), rel=0.25)
    assert posterior.best.covariances[0] == pytest.approx(np.cov(x.T), rel=0.15)
    assert np.corrcoef(posterior.sampler.sample_replicate(rng, posterior.best).T)[0, 1] == pytest.approx(0.95, abs=0.03)


def test_a_ddcrp_finds_runs_of_correlated_rows():
    rng, labels = np.random.default_rng(0), np.arange(150) // 50
    x = np.array([[0, 0], [2, -2], [4, -4]])[labels] + rng.multivariate_normal([0, 0], [[4, 3.8], [3.8, 4]], 150)
    posterior = fit(DDCRP(decay=WindowDecay(20)), Gaussian(), x, sweeps=200)
    assert adjusted_rand_score(labels, posterior.estimate_partition()) > 0.95


def test_a_ddcrp_does_not_explain_one_gaussian_by_singletons():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 6)) @ rng.normal(size=(6, 6))
    assert (np.median(fit(DDCRP(), Gaussian(), x, sweeps=200, chains=3).trace("n_clusters"), axis=1) == 1).all()
