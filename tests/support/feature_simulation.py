"""Simulation from each feature likelihood, independent of the samplers, for joint-distribution tests."""

import numpy as np
from scipy.stats import wishart

from bnpkit import ExponentialWeights, LinearGaussian, NoisyDetection
from bnpkit.features.noise.scaling import ColumnScaling
from bnpkit.features.noise.state import NoiseState

LIKELIHOODS = {
    "gaussian": LinearGaussian(unit=1.0),
    "exponential": ExponentialWeights(unit=1.0),
    "detection": NoisyDetection(),
}


def sample_parameters(rng, likelihood):
    """Return the likelihood's parameters in order, sampling the learned ones from their priors with unit = 1."""
    if isinstance(likelihood, NoisyDetection):
        values = [rng.beta(1, 9), rng.beta(1, 9), rng.random()]
    elif isinstance(likelihood, ExponentialWeights):
        values = [0.1 / np.sqrt(rng.exponential()), 1 / rng.gamma(2)]
    else:
        values = [0.1 / np.sqrt(rng.exponential()), 0.5 / np.sqrt(rng.exponential())]
    return [getattr(likelihood, name) or value for name, value in zip(likelihood.parameter_names, values, strict=True)]


def simulate_cells(rng, likelihood, z, dimensions=2, missing=0.2):
    """Sample weights and data for `z` (rows × features), with some cells missing. Return cells and weights."""
    parameters, shape = sample_parameters(rng, likelihood), (z.shape[1], dimensions)
    if isinstance(likelihood, NoisyDetection):
        weights = (rng.random(shape) < parameters[2]).astype(float)
        x = (rng.random((len(z), dimensions)) < np.where(z @ weights > 0, 1 - parameters[1], parameters[0])).astype(
            float
        )
    else:
        is_positive = isinstance(likelihood, ExponentialWeights)
        weights = parameters[1] * (rng.exponential(size=shape) if is_positive else rng.normal(size=shape))
        x = rng.normal(z @ weights, parameters[0])
    x[rng.random(x.shape) < missing] = np.nan
    cells = likelihood.bind(x)
    cells.parameters[:] = parameters
    cells.mean[:] = z @ weights
    return cells, weights


def compute_cell_statistics(likelihood, cells, z, weights):
    """Compute statistics of the fit, the weights and the parameters, without using `cells.mean`."""
    mean, observed, parameters = z @ weights, cells.observed > 0, cells.parameters
    if isinstance(likelihood, NoisyDetection):
        probability = np.where(mean > 0, 1 - parameters[1], parameters[0])
        terms = np.log(np.where(cells.x > 0, probability, 1 - probability))
    else:
        terms = -0.5 * ((cells.x - mean) / parameters[0]) ** 2 - np.log(parameters[0])
    return {
        "log_likelihood": terms[observed].sum(),
        "weights": np.abs(weights).sum(),
        "missing_mean": mean[~observed].sum(),
        "ones": z.sum(),
        **likelihood.get_parameters(cells),
    }


def sample_buffet(rng, alpha, row_count):
    """Sample an IBP matrix row by row, with its columns in random order."""
    z = np.zeros((row_count, 0), dtype=bool)
    for n in range(row_count):
        z[n] = rng.random(z.shape[1]) * (n + 1) < z.sum(axis=0)
        z = np.hstack([z, np.repeat(np.arange(row_count)[:, None] == n, rng.poisson(alpha / (n + 1)), axis=1)])
    return z[:, rng.permutation(z.shape[1])]


def simulate_noise_model(rng, z, likelihood, *, is_correlated, intercept_count=0, dimensions=3):
    """Sample the model of `columns="separate"` for `z` (rows × features). Return cells, whitened weights and noise."""
    is_exponential, row_count = isinstance(likelihood, ExponentialWeights), len(z)
    log_hyperparameters = np.append(rng.uniform(np.log(1e-6), np.log(100), dimensions), rng.uniform(0, np.log(1e5)))
    if is_correlated:
        *variances, concentration = np.exp(log_hyperparameters)
        precision = wishart.rvs(concentration + dimensions - 1, np.eye(dimensions), random_state=rng)
        root = np.linalg.cholesky(np.linalg.inv(precision)).T * np.sqrt(concentration * np.array(variances))
    else:
        root = np.diag(0.1 / np.sqrt(rng.exponential(size=dimensions)))
    scale, dof = 1 / rng.gamma(2) if is_exponential else 1 / np.sqrt(rng.exponential()), 2 / rng.random()
    weights = scale * (rng.exponential if is_exponential else rng.normal)(size=(z.shape[1], dimensions))
    intercept = rng.normal(0, 10, dimensions) if is_exponential else scale * rng.normal(size=dimensions) @ root
    row_precisions = rng.gamma(dof / 2, 2 / dof, row_count)
    whitened = rng.normal(z @ weights, row_precisions[:, None] ** -0.5)
    x, is_missing = intercept + whitened @ root, rng.random(whitened.shape) < 0.3

    scaling = ColumnScaling(np.ones(dimensions, bool), np.zeros(dimensions), np.ones(dimensions), np.zeros(dimensions))
    noise = NoiseState(np.where(is_missing, np.nan, x), scaling, np.ones(dimensions), is_correlated=is_correlated)
    noise.x, noise.intercept, noise.dof, noise.log_hyperparameters = x, intercept, dof, log_hyperparameters
    noise.root = np.ascontiguousarray(root if is_correlated else root.diagonal())
    noise.whitening = np.triu(np.linalg.inv(root))
    cells = noise.create_cells(likelihood.bind(x))
    cells.x[:], cells.mean[:], cells.row_precisions[:], cells.parameters[1] = (
        whitened,
        z @ weights,
        row_precisions,
        scale,
    )
    for n in np.flatnonzero(noise.is_direction.any(axis=1)):
        directions = np.linalg.qr(noise.whitening[is_missing[n]].T)[0].T
        cells.directions[cells.direction_starts[n] : cells.direction_starts[n + 1]] = directions
    if intercept_count:
        weights = np.vstack([intercept @ noise.whitening, weights])
        cells.x[:] += weights[0]
    return cells, weights, noise
