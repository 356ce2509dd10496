"""The mixed likelihood bound to data: a full-covariance Gaussian for continuous columns, categoricals for others."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bnpkit.inference.predictive import StudentT
from bnpkit.inference.protocol import Draw
from bnpkit.partitions.components.column_types import UNKNOWN, DiscreteVariable, find_discrete_variables
from bnpkit.partitions.components.coordinates import Coordinates
from bnpkit.partitions.components.mixed_missing import predict_missing
from bnpkit.partitions.components.mixed_moves import compute_log_gaussian_prior
from bnpkit.partitions.components.mixed_scores import BASE, CONCENTRATION, DOF, VARIABLE
from bnpkit.partitions.components.mixed_statistics import IncompleteMixedStatistics, MixedStatistics
from bnpkit.partitions.components.packed import pack_matrix, unpack_matrices
from bnpkit.partitions.mixture.likelihood import BoundMixtureLikelihood, SharedParameters, require_rows
from bnpkit.partitions.mixture.statistics import score_rows
from bnpkit.validation import Floats, Ints

# The dequantisation noise is part of the model, so it is the same in every fit.
DEQUANTIZATION_SEED = 0
# The bound on dof − D − 1. A ddCRP can make every row a singleton whatever its α. It uses the lower bound, under which
# singletons follow a t distribution with at most 4 degrees of freedom, and so cannot imitate one Gaussian cluster.
MAX_EXCESS_DOF, HEAVY_TAILED_EXCESS_DOF = 1000.0, 2.0


@dataclass(frozen=True)
class EncodedRows:
    """Rows in the form that `MixedArrays` holds. Missing coordinates are zero in `y`."""

    y: Floats
    levels: Ints
    missing: Ints
    log_offsets: Floats
    """What each row's log density adds to the compiled score."""


class MixedLikelihood(BoundMixtureLikelihood[MixedStatistics]):
    """See `BoundMixtureLikelihood`."""

    lazy_parts = ("means", "sds", "covariances", "mean", "scale", "shrinkage")
    # Clusters can share a covariance, so a Gaussian is also a mixture of many copies of itself, which a heavy-tailed
    # prior on α would not rule out.
    alpha_rate = 10.0
    starts_linked = True

    def __init__(self, x: ArrayLike, *, has_heavy_tails: bool = False) -> None:
        self.max_excess_dof = HEAVY_TAILED_EXCESS_DOF if has_heavy_tails else MAX_EXCESS_DOF
        self.x = require_rows(x)
        self.variables = find_discrete_variables(self.x)
        self.is_continuous = np.ones(self.x.shape[1], dtype=bool)
        for variable in self.variables:
            self.is_continuous[variable.columns] = False
        self.coordinates = Coordinates(self.x[:, self.is_continuous])
        self._level_counts = np.array([len(variable.values) for variable in self.variables], dtype=np.int64)
        self._level_starts = np.cumsum(self._level_counts) - self._level_counts
        dequantized = self.x.copy()
        rng = np.random.default_rng(DEQUANTIZATION_SEED)
        dequantized[:, self.is_continuous] = self.coordinates.dequantize(self.x[:, self.is_continuous], rng)
        self.rows = self._encode_rows(dequantized)
        self.row_offsets = self.rows.log_offsets
        self._total_offset = float(self.row_offsets.sum())
        row_indices, positions = np.nonzero(self.rows.missing[:, 1:])
        self._imputed_indices = row_indices, self.rows.missing[row_indices, 1 + positions]
        self._variable_indices = np.repeat(np.arange(len(self.variables)), self._level_counts)
        counts = np.bincount(self.rows.levels[self.rows.levels >= 0], minlength=len(self._variable_indices)) + 1.0
        self.base = counts / np.bincount(self._variable_indices, counts)[self._variable_indices]
        self._size = self.coordinates.dimension + 1
        self._packed_size = self._size * (self._size + 1) // 2
        self.slot_size = 2 * self._packed_size + len(self.base) + len(self.variables)
        self.row_cost = self._packed_size / 8 + len(self.variables)

    def initialize_statistics(self, rng: Generator, slot_count: int) -> MixedStatistics:
        variance, dof = (
            rng.uniform(0.3, 0.7) ** 2,
            self._size + min(self._size * rng.uniform(1, 3), self.max_excess_dof / 2),
        )
        prior = np.append(pack_matrix(np.diag([variance, *[dof * variance] * (self._size - 1)])), dof)
        return self.build_statistics(slot_count, prior, self._level_counts.astype(float) * rng.uniform(0.5, 2), 0.0)

    def restore_statistics(self, draw: Draw, slot_count: int) -> MixedStatistics:
        return self.build_statistics(slot_count, draw.packed_prior, draw.concentrations, draw.imputed)

    def build_statistics(
        self, slot_count: int, prior: Floats, concentrations: Floats, imputed: ArrayLike
    ) -> MixedStatistics:
        """Return empty slots with the packed `prior`, each variable's concentration, and `imputed` coordinates."""
        y, has_missing = self.rows.y, self.rows.missing.shape[1] > 1
        if has_missing:
            y = y.copy()
            y[self._imputed_indices] = imputed
        table = np.empty((len(self.base), 3))
        table[:, BASE], table[:, VARIABLE] = self.base, self._variable_indices
        table[:, CONCENTRATION] = concentrations[self._variable_indices]
        return (IncompleteMixedStatistics if has_missing else MixedStatistics)(
            y=y,
            levels=self.rows.levels,
            missing=self.rows.missing,
            sums=np.zeros((slot_count, self.slot_size - self._packed_size)),
            cache=np.zeros((slot_count, self._packed_size + 3)),
            prior=prior.copy(),
            max_excess_dof=self.max_excess_dof,
            level_table=table,
            scratch=np.zeros((3, self._packed_size + 1)),
        )

    def get_shared_parameters(self, statistics: MixedStatistics) -> SharedParameters:
        prior, concentrations = statistics.prior, statistics.level_table[self._level_starts, CONCENTRATION]
        parts = {
            "packed_prior": prior.copy(),
            "concentrations": concentrations,
            "imputed": statistics.y[self._imputed_indices],
        }
        log_prior = 0.0
        if self._size > 1:
            parts |= {"dof": prior[DOF], "kappa": prior[0]}
            log_prior += compute_log_gaussian_prior(prior, self._size, self.max_excess_dof, statistics.scratch[0])
        if self.variables:
            log_prior += float((np.log(concentrations) - 2 * np.log(concentrations + self._level_counts)).sum())
        return SharedParameters(parts, log_prior, self._total_offset)

    def compute_lazy_part(self, draw: Draw, name: str) -> Floats:
        if name == "shrinkage":
            return np.full(self.x.shape[1], draw.packed_prior[0])
        clusters = self._estimate_clusters(draw, self.compute_statistics(draw))
        means, variances = np.empty((2, draw.n_clusters + 1, self.x.shape[1]))
        means[:, self.is_continuous] = self.coordinates.decode(clusters.centers)
        # The empty cluster stands for the prior, whose typical covariance is Ψ / dof.
        clusters.scale_matrices[-1] = unpack_matrices(draw.packed_prior, self._size)[1:, 1:] / draw.packed_prior[DOF]
        variances[:, self.is_continuous] = self.coordinates.decode_covariances(clusters.scale_matrices, diagonal=True)
        for variable, probabilities in zip(self.variables, clusters.probabilities, strict=True):
            mean = means[:, variable.columns] = probabilities @ variable.values
            variances[:, variable.columns] = np.einsum(
                "kl,klc->kc", probabilities, (variable.values - mean[:, None]) ** 2
            )
        if name != "covariances":
            sds = np.sqrt(variances)
            return np.asarray({"means": means[:-1], "sds": sds[:-1], "mean": means[-1], "scale": sds[-1]}[name])
        covariances = np.zeros((draw.n_clusters, self.x.shape[1], self.x.shape[1]))
        for variable in self.variables:
            mean = means[:-1, variable.columns]
            covariances[:, variable.columns, variable.columns] = -mean[:, :, None] * mean[:, None]
        continuous, diagonal = np.flatnonzero(self.is_continuous), np.arange(self.x.shape[1])
        covariances[:, continuous[:, None], continuous] = self.coordinates.decode_covariances(
            clusters.scale_matrices[:-1]
        )
        covariances[:, diagonal, diagonal] = variances[:-1]
        return covariances

    def predict(self, draw: Draw) -> "MixedPredictive":
        statistics, labels, coordinates = self.compute_statistics(draw), draw.labels, self.coordinates
        clusters = self._estimate_clusters(draw, statistics)
        mean = coordinates.decode(clusters.centers)[labels]
        scale = np.sqrt(coordinates.decode_covariances(clusters.scale_matrices, diagonal=True))[labels]
        dof, is_missing = (
            np.repeat(clusters.dofs[labels, None], mean.shape[1], axis=1),
            np.isnan(self.x[:, self.is_continuous]),
        )
        if coordinates.loadings is None and is_missing.any():
            parameters = np.zeros((3, *mean.shape))
            predict_missing(statistics, labels.astype(np.int64), parameters)
            conditionals = coordinates.decode(parameters[0]), coordinates.unit * parameters[1], parameters[2]
            mean, scale, dof = np.where(is_missing, conditionals, (mean, scale, dof))
        elif is_missing.any():
            mean = np.where(is_missing, coordinates.decode(self.rows.y[:, 1:]), mean)
            scale = np.where(is_missing, coordinates.unit * np.sqrt(coordinates.residual_variance), scale)
        probabilities = [by_cluster[labels] for by_cluster in clusters.probabilities]
        return MixedPredictive(self.is_continuous, StudentT(mean, scale, dof), self.variables, probabilities)

    def score_new(self, draw: Draw, rows: Floats) -> Floats:
        encoded, statistics = self._encode_rows(rows), self.compute_statistics(draw)
        statistics_class = IncompleteMixedStatistics if encoded.missing.shape[1] > 1 else MixedStatistics
        scores = np.empty((len(rows), draw.n_clusters + 1))
        arrays = statistics._replace(y=encoded.y, levels=encoded.levels, missing=encoded.missing)
        score_rows(statistics_class(*arrays), np.arange(scores.shape[1]), scores)
        return np.asarray(scores + encoded.log_offsets[:, None])

    def sample_rows(self, rng: Generator, draw: Draw, labels: Ints) -> Floats:
        clusters = self._estimate_clusters(draw, self.compute_statistics(draw))
        coordinates, rows = rng.standard_normal((len(labels), self._size - 1)), np.empty((len(labels), self.x.shape[1]))
        for label in np.unique(labels):
            variances, directions = np.linalg.eigh(clusters.scale_matrices[label])
            coordinates[labels == label] = coordinates[labels == label] * np.sqrt(np.abs(variances)) @ directions.T
        coordinates *= np.sqrt(clusters.dofs[labels] / rng.chisquare(clusters.dofs[labels]))[:, None]
        rows[:, self.is_continuous] = self.coordinates.sample_rows(rng, clusters.centers[labels] + coordinates)
        for variable, probabilities in zip(self.variables, clusters.probabilities, strict=True):
            rows[:, variable.columns] = variable.values[rng.multinomial(1, probabilities[labels]).argmax(axis=1)]
        return rows

    def _encode_rows(self, x: Floats) -> EncodedRows:
        coordinates, log_offsets = self.coordinates.encode(x[:, self.is_continuous])
        levels = np.empty((len(x), len(self.variables)), dtype=np.int64)
        for index, variable in enumerate(self.variables):
            levels[:, index] = variable.encode(x)
        log_offsets = log_offsets + (levels == UNKNOWN).sum(axis=1) * _get_unknown_log_probability(len(self.x))
        is_missing = np.isnan(coordinates)
        counts = is_missing.sum(axis=1, keepdims=True)
        indices = np.argsort(~is_missing, axis=1, kind="stable")[:, : counts.max()] + 1
        return EncodedRows(
            y=np.ascontiguousarray(np.column_stack([np.ones(len(x)), np.nan_to_num(coordinates)])),
            levels=np.where(levels < 0, -1, levels + self._level_starts),
            missing=np.ascontiguousarray(np.hstack([counts, indices * (np.arange(indices.shape[1]) < counts)])),
            log_offsets=log_offsets,
        )

    def _estimate_clusters(self, draw: Draw, statistics: MixedStatistics) -> "ClusterPredictives":
        sums, prior = statistics.sums[: draw.n_clusters + 1], statistics.prior
        matrices = unpack_matrices(sums[:, : self._packed_size] + prior[:DOF], self._size)
        shrinkages, dofs = matrices[:, :1, :1], prior[DOF] + sums[:, 0] - self._size + 2
        scatters = matrices[:, 1:, 1:] - matrices[:, 1:, :1] * matrices[:, :1, 1:] / shrinkages
        weights = (
            sums[:, self._packed_size :][:, : len(self.base)] + self.base * statistics.level_table[:, CONCENTRATION]
        )
        blocks = np.split(weights, self._level_starts[1:], axis=1) if self.variables else []
        return ClusterPredictives(
            centers=matrices[:, 0, 1:] / shrinkages[:, 0],
            scale_matrices=scatters * (1 + 1 / shrinkages) / dofs[:, None, None],
            dofs=dofs,
            probabilities=[block / block.sum(axis=1, keepdims=True) for block in blocks],
        )


@dataclass(frozen=True)
class ClusterPredictives:
    """The distribution of a new row in each cluster, and last in a new one: a multivariate t, and categoricals."""

    centers: Floats
    scale_matrices: Floats
    dofs: Floats
    probabilities: list[Floats]
    """For each discrete variable, clusters × levels."""


@dataclass(frozen=True)
class MixedPredictive:
    """Student's t entries in the continuous columns, and categorical entries in the others."""

    is_continuous: Any
    continuous: StudentT
    variables: list[DiscreteVariable]
    probabilities: list[Floats]
    """For each discrete variable, rows × levels."""

    @property
    def mean(self) -> Floats:
        mean = np.empty((len(self.continuous.mean), len(self.is_continuous)))
        mean[:, self.is_continuous] = self.continuous.mean
        for variable, probabilities in zip(self.variables, self.probabilities, strict=True):
            mean[:, variable.columns] = probabilities @ variable.values
        return mean

    def log_density(self, x: Floats) -> Floats:
        result = np.empty(x.shape)
        result[:, self.is_continuous] = self.continuous.log_density(x[:, self.is_continuous])
        for variable, probabilities in zip(self.variables, self.probabilities, strict=True):
            block = x[:, variable.columns]
            if block.shape[1] > 1:
                total = np.where(block == 1, probabilities, np.where(block == 0, 1 - probabilities, 0.0))
            else:
                total = (probabilities * (block == variable.values.T)).sum(axis=1, keepdims=True)
            unknown = np.full(total.shape, _get_unknown_log_probability(len(x)))
            result[:, variable.columns] = np.log(total, out=unknown, where=total > 0)
        return result


def _get_unknown_log_probability(row_count: int) -> float:
    """Return the log probability of a level that none of `row_count` rows had, by Laplace's rule of succession."""
    return -float(np.log(row_count + 2))
