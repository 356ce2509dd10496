"""The moves with a column summed out, against enumeration."""

import itertools

import numpy as np
from scipy import stats

from bnpkit import IBP
from bnpkit.features.columns import create_columns
from bnpkit.ibp.moves.marginal import MarginalProblem, run_marginal_moves

X = np.array([[2.0, -0.4], [1.7, 0.3], [-1.5, 1.9]])
ALPHA, SCALE, PRIOR_DOF, PRIOR_SCALE = 0.4, 1.5, 4, 0.5


def compute_regression(z):
    design = np.vstack([np.ones(3), z])
    covariance = np.linalg.inv(design @ design.T + np.eye(len(design)) / SCALE**2)
    mean = covariance @ design @ X
    return design, mean, covariance, PRIOR_SCALE * np.eye(2) + X.T @ (X - design.T @ mean)


def test_the_number_of_features_matches_enumeration():
    patterns, masses = np.array(list(np.ndindex(2, 2, 2))[1:]), np.zeros(6)
    for count in range(6):
        for indices in itertools.combinations_with_replacement(range(7), count):
            z = patterns[list(indices)]
            _, _, covariance, scatter = compute_regression(z)
            evidence = np.linalg.det(covariance / SCALE**2) * np.linalg.det(scatter) ** (-(PRIOR_DOF + 3) / 2)
            masses[count] += np.exp(IBP(ALPHA).log_prob(z.T)) * evidence
    rng, z, counts = np.random.default_rng(0), np.zeros((0, 3)), []
    for _ in range(4000):
        design, mean, covariance, scatter = compute_regression(z)
        normals = rng.normal(size=(PRIOR_DOF + 3, 2)) @ np.linalg.inv(np.linalg.cholesky(scatter))
        whitening = np.linalg.cholesky(normals.T @ normals)
        weights = mean @ whitening + np.linalg.cholesky(covariance) @ rng.normal(size=mean.shape)
        columns, residuals = create_columns(design, weights), X @ whitening - design.T @ weights
        prior = np.sqrt(PRIOR_SCALE) * whitening, PRIOR_DOF + 3.0, SCALE, ALPHA
        run_marginal_moves(
            rng, MarginalProblem(residuals, np.ones(3), *prior, np.empty(3), np.empty((3, 2))), columns, 100
        )
        z = columns.z[1 : columns.used[0]]
        counts.append(min(len(z), 3))
    observed = np.bincount(counts[::4])
    assert (
        stats.chisquare(observed, observed.sum() * np.append(masses[:3], masses[3:].sum()) / masses.sum()).pvalue > 1e-5
    )
