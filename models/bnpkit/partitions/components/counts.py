"""The Dirichlet-multinomial likelihood bound to data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import betaln, gammaln, softmax, xlogy

from bnpkit.inference.protocol import Draw
from bnpkit.numerics import compute_log_lomax
from bnpkit.partitions.components.count_statistics import CountStatistics
from bnpkit.partitions.mixture.likelihood import BoundMixtureLikelihood, SharedParameters, require_rows
from bnpkit.partitions.mixture.statistics import score_rows
from bnpkit.validation import Floats, Ints, require_all

MAX_COUNT = 1e9


class CountLikelihood(BoundMixtureLikelihood[CountStatistics]):
    """See `BoundMixtureLikelihood`."""

    lazy_parts = ("proportions",)

    def __init__(self, x: ArrayLike, *, concentration: float | None, base: ArrayLike | None) -> None:
        self.concentration, self.x = concentration, _require_counts(require_rows(x))
        frequencies = np.nansum(self.x, axis=0) + 1
        self.base = frequencies / frequencies.sum() if base is None else np.array(base)
        if len(self.base) != self.x.shape[1]:
            raise ValueError(f"base must have a weight for each of {self.x.shape[1]} columns, got {len(self.base)}")
        self._sparse = _to_csr_fields(self.x)
        self._observed_totals = np.nansum(self.x, axis=1)
        self._imputed_rows = np.nonzero(np.isnan(self.x))[0]
        self.row_offsets = _compute_log_coefficients(self.x)
        self._log_coefficient = float(self.row_offsets.sum())
        self.slot_size, self.row_cost = self.x.shape[1] + 1, len(self._sparse["values"]) / len(self.x)

    def initialize_statistics(self, rng: Generator, slot_count: int) -> CountStatistics:
        initial_value = len(self.base) * rng.uniform(0.5, 2)
        return self.build_statistics(slot_count, concentration=self.concentration or initial_value, imputed=0.0)

    def restore_statistics(self, draw: Draw, slot_count: int) -> CountStatistics:
        return self.build_statistics(slot_count, concentration=draw.concentration, imputed=draw.imputed)

    def build_statistics(self, slot_count: int, *, concentration: float, imputed: ArrayLike) -> CountStatistics:
        """Return empty slots with this `concentration`, and the counts `imputed` in the missing entries, row by row."""
        column_count, has_missing, sparse = len(self.base), len(self._imputed_rows) > 0, dict(self._sparse)
        if has_missing:
            sparse["values"] = sparse["values"].copy()
            sparse["values"][sparse["is_imputed"]] = imputed
        return CountStatistics(
            **sparse,
            sums=np.zeros((slot_count, column_count + 1)),
            base=self.base,
            concentration=np.array([float(concentration)]),
            column_buffer=np.zeros(column_count, dtype=np.int64),
            value_buffer=np.zeros(column_count),
            learns_concentration=self.concentration is None,
            has_missing=has_missing,
        )

    def get_shared_parameters(self, statistics: CountStatistics) -> SharedParameters:
        concentration, imputed = float(statistics.concentration[0]), statistics.values[statistics.is_imputed]
        log_prior = compute_log_lomax(concentration / len(self.base)) if statistics.learns_concentration else 0.0
        observed = np.maximum(self._observed_totals, 1)
        imputed_totals = np.bincount(self._imputed_rows, imputed, minlength=len(self.x))
        log_orderings = (gammaln(observed + imputed_totals) - gammaln(observed)).sum() - gammaln(imputed + 1).sum()
        parts = {
            "concentration": concentration,
            "imputed": imputed.astype(np.min_scalar_type(int(imputed.max(initial=0)))),
        }
        return SharedParameters(parts, log_prior, self._log_coefficient + float(log_orderings))

    def compute_lazy_part(self, draw: Draw, name: str) -> Floats:
        weights = self._compute_posterior_weights(draw)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def predict(self, draw: Draw) -> "CountPredictive":
        weights = self._compute_posterior_weights(draw)[draw.labels]
        observed_weight = np.sum(weights, axis=1, where=~np.isnan(self.x), keepdims=True)
        return CountPredictive(
            weights, observed_weight, self._observed_totals[:, None], float(self._observed_totals.mean())
        )

    def score_new(self, draw: Draw, rows: Floats) -> Floats:
        is_missing, statistics = np.isnan(_require_counts(rows)), self.compute_statistics(draw)
        counts, slots = np.where(is_missing, 0.0, rows), np.arange(draw.n_clusters + 1)
        scores = np.empty((len(rows), len(slots)))
        score_rows(statistics._replace(**_to_csr_fields(counts)), slots, scores)
        if is_missing.any():  # the observed columns have a Dirichlet of their own, with a smaller total
            weights, row_totals = (
                draw.concentration * self.base + statistics.sums[slots, :-1],
                counts.sum(axis=1)[:, None],
            )
            total_weight, observed_weight = weights.sum(axis=1), np.where(row_totals > 0, ~is_missing @ weights.T, 1.0)
            scores += (
                gammaln(total_weight + row_totals)
                - gammaln(total_weight)
                - gammaln(observed_weight + row_totals)
                + gammaln(observed_weight)
            )
        return np.asarray(scores + _compute_log_coefficients(counts)[:, None])

    def sample_rows(self, rng: Generator, draw: Draw, labels: Ints) -> Floats:
        """Sample a row for each row of `x`, with the same total over its observed columns and NaN in the others."""
        weights = np.where(np.isnan(self.x), 0.0, self._compute_posterior_weights(draw)[labels])
        # Gamma(a) is Gamma(a + 1) × U^(1/a). On the log scale, a small weight does not underflow to zero.
        log_gammas = np.log(rng.standard_gamma(weights + 1)) - rng.standard_exponential(weights.shape) / (
            weights + 1e-300
        )
        counts = rng.multinomial(self._observed_totals.astype(np.int64), softmax(log_gammas, axis=1))
        return np.where(np.isnan(self.x), np.nan, counts)

    def score_left_out(self, draw: Draw) -> Floats:
        scores, counts, is_observed = self.score_new(draw, self.x), np.nan_to_num(self.x), ~np.isnan(self.x)
        weights = self._compute_posterior_weights(draw)[draw.labels] - counts
        total_weights = np.where(self._observed_totals > 0, np.sum(weights, axis=1, where=is_observed), 1.0)
        own_scores = (gammaln(weights + counts) - gammaln(weights)).sum(axis=1) + self.row_offsets
        own_scores += gammaln(total_weights) - gammaln(total_weights + self._observed_totals)
        scores[np.arange(len(scores)), draw.labels] = own_scores
        return scores

    def _compute_posterior_weights(self, draw: Draw) -> Floats:
        """Return the parameters of each cluster's posterior Dirichlet."""
        return np.asarray(draw.concentration * self.base + self.compute_statistics(draw).sums[: draw.n_clusters, :-1])


@dataclass(frozen=True)
class CountPredictive:
    """The count in a column until a row's observed columns reach their total, which is beta negative binomial.

    A row with no observed count has no information on its total. Its counts are geometric, scaled to `mean_total`.
    """

    weights: Floats
    observed_weight: Floats
    observed: Floats
    mean_total: float

    @property
    def mean(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            mean_total = self.mean_total / self.weights.sum(axis=1, keepdims=True)
            return self.weights * np.where(self.observed > 0, self.observed / (self.observed_weight - 1), mean_total)

    def log_density(self, x: Floats) -> Floats:
        n, mean = self.observed, self.mean
        with np.errstate(divide="ignore", invalid="ignore"):
            log_conditional = betaln(self.observed_weight + n, self.weights + x) - betaln(
                self.observed_weight, self.weights
            )
            log_conditional += gammaln(n + x) - gammaln(n) - gammaln(x + 1)
            log_density = np.where(n > 0, log_conditional, xlogy(x, mean) - (x + 1) * np.log1p(mean))
        return np.where((x >= 0) & (x % 1 == 0), log_density, -np.inf)


def _require_counts(x: Floats) -> Floats:
    is_count = (x >= 0) & (x <= MAX_COUNT) & (x == np.floor(x))
    require_all("x", x, is_count | np.isnan(x), f"hold counts: integers from 0 to {MAX_COUNT:g}")
    return x


def _to_csr_fields(x: Floats) -> dict[str, Any]:
    rows, columns = np.nonzero(x)  # NaN counts as non-zero
    values, starts = x[rows, columns], np.searchsorted(rows, np.arange(len(x) + 1))
    return {
        "starts": starts,
        "columns": columns.copy(),
        "values": np.nan_to_num(values),
        "is_imputed": np.isnan(values),
    }


def _compute_log_coefficients(x: Floats) -> Floats:
    """Return the log of each row's multinomial coefficient, over its observed columns."""
    return np.asarray(gammaln(np.nansum(x, axis=1) + 1) - np.nansum(gammaln(x + 1), axis=1))
