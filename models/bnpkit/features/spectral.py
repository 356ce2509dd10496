"""An estimate of Z by linear algebra, for data with more features than short Gibbs runs can separate.

If X = Z·A + noise, the leading singular vectors of X span Z's centred columns. Independent component analysis finds the
rotation in which they are least Gaussian, and each component is then thresholded.
"""

import numpy as np
from numpy.random import Generator

from bnpkit.validation import Bools, Floats

MAX_COMPONENTS = 150
MAX_NOISE_ROWS = 5000
# With fewer residual degrees of freedom, a column's noise is taken to be its whole variance.
MIN_RESIDUAL_DOF = 5
IMPUTATION_ITERATIONS = 15
ROTATION_ITERATIONS = 60
# A difference between rows is a switch if its norm is at least SWITCH_RATIO times this quantile of all the norms.
NOISE_QUANTILE, SWITCH_RATIO = 0.2, 2.0


def estimate_features(rng: Generator, x: Floats, observed: Floats, *, is_sequence: bool = False) -> Bools:
    """Estimate Z, features × rows.

    Args:
        x: Rows × dimensions.
        observed: 1 where observed, 0 where missing.
        is_sequence: Whether features persist over consecutive rows.
    """
    x = x * observed
    x /= np.abs(x).max() or 1.0
    means = x.sum(axis=0) / np.maximum(observed.sum(axis=0), 1)
    scores, centred = _compute_principal_scores((x - means) * observed, observed > 0)
    if not scores.size:
        return np.zeros((0, len(x)), dtype=np.bool_)
    z = _threshold_sources(_rotate_by_switches(rng, scores, centred) if is_sequence else _rotate_scores(rng, scores))
    z = z[z.any(axis=1)]
    # A column and its complement fit centred data equally well. Choose the one that leaves no offset.
    weights = np.linalg.lstsq((z - z.mean(axis=1, keepdims=True)).T, centred, rcond=None)[0]
    prevalence = np.linalg.lstsq(weights.T, means, rcond=None)[0]
    if np.linalg.norm(means - prevalence @ weights) > 0.3 * np.linalg.norm(means):
        # No choice explains the offset, so add a feature that is 1 in every row, and make the others sparse.
        return np.vstack([np.ones(len(x), dtype=np.bool_), z ^ (z.mean(axis=1, keepdims=True) > 0.5)])
    z ^= (prevalence < z.mean(axis=1) - 0.5)[:, None]
    return z


def estimate_noise_variances(x: Floats) -> Floats:
    """Estimate each column's noise variance as the error of predicting it from the principal components of the others.

    Args:
        x: Standardised rows × dimensions, with NaN for missing values.
    """
    x = x[:: 1 + len(x) // MAX_NOISE_ROWS]
    is_observed = ~np.isnan(x)
    scores, imputed = _compute_principal_scores(np.nan_to_num(x), is_observed)
    loadings = scores @ imputed / len(x)
    leverages = (np.linalg.qr(loadings.T)[0] ** 2).sum(axis=1)
    squares = (is_observed * (imputed - scores.T @ loadings) ** 2).sum(axis=0)
    residual_dofs = is_observed.sum(axis=0) - len(scores)
    variances = (squares / np.maximum(residual_dofs, 1) + 1e-12) / np.maximum(1 - leverages, 1e-6) ** 2
    return np.where(residual_dofs < MIN_RESIDUAL_DOF, 1.0, np.minimum(variances, 1.0))


def _compute_principal_scores(centred: Floats, observed: Bools) -> tuple[Floats, Floats]:
    """Return whitened scores (rank × rows) of the components above the noise level, and the imputed data."""
    left, singular_values, _ = np.linalg.svd(centred, full_matrices=False)
    aspect = min(centred.shape) / max(centred.shape)
    # The edge of the Marchenko–Pastur distribution is at most about 1 + 1.5·√aspect times its median.
    edge = max(np.median(singular_values) * (1.02 + 1.5 * np.sqrt(aspect)), 1e-8 * singular_values[0])
    rank = min(int((singular_values > edge).sum()), MAX_COMPONENTS)
    left = left[:, :rank]
    for _ in range(IMPUTATION_ITERATIONS if rank and not observed.all() else 0):
        centred = np.where(observed, centred, left @ (left.T @ centred))
        left = np.linalg.qr(centred @ (centred.T @ left))[0]
    return left.T * np.sqrt(len(centred)), centred


def _rotate_scores(rng: Generator, scores: Floats) -> Floats:
    """Run FastICA (Hyvärinen 1999) on skewness and kurtosis together, since a binary variable may lack either."""
    rank, rows = scores.shape
    direction = rng.normal(size=(rank, rank))
    for _ in range(ROTATION_ITERATIONS):
        left, _, right = np.linalg.svd(direction)
        rotation = left @ right
        sources: Floats = rotation @ scores
        squares = sources * sources
        skewness = (squares * sources).mean(axis=1, keepdims=True)
        kurtosis = (squares * squares).mean(axis=1, keepdims=True) - 3
        direction = (squares * (3 * skewness + kurtosis * sources)) @ scores.T / rows - 3 * kurtosis * rotation
        direction /= np.linalg.norm(direction, axis=1, keepdims=True) + 1e-300
    return sources


def _rotate_by_switches(rng: Generator, scores: Floats, centred: Floats) -> Floats:
    """Unmix `scores` by their differences: persistent features are correlated, but seldom switch at one step."""
    differences = np.diff(scores, axis=1)
    norms = np.linalg.norm(np.linalg.qr(centred.T @ scores.T, mode="r") @ differences, axis=0)
    switches = differences * (norms >= min(SWITCH_RATIO * np.quantile(norms, NOISE_QUANTILE), norms.max()))
    whitened = np.linalg.svd(switches, full_matrices=False)[2] * np.sqrt(switches.shape[1])
    unmixing = np.linalg.lstsq(switches.T, _rotate_scores(rng, whitened).T, rcond=None)[0]
    return np.asarray(unmixing.T @ scores)


def _threshold_sources(sources: Floats) -> Bools:
    """Binarise each row of `sources` at the threshold that maximises the between-class variance."""
    ordered, lower_counts = np.sort(sources, axis=1), np.arange(1, sources.shape[1])
    sums = np.cumsum(ordered - ordered.mean(axis=1, keepdims=True), axis=1)[:, :-1]
    split_indices = np.argmax(sums**2 / (lower_counts * lower_counts[::-1]), axis=1)
    return np.asarray(sources > np.take_along_axis(ordered, split_indices[:, None], axis=1))
