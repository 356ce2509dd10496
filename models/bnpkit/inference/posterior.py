"""The result of `fit`."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bnpkit.inference import diagnostics, plots, scores
from bnpkit.inference.arviz_export import build_data_tree
from bnpkit.inference.chains import Schedule
from bnpkit.inference.frames import FrameSchema, is_frame, to_frame
from bnpkit.inference.predictive import Predictive
from bnpkit.inference.protocol import Draw, Model, Sampler
from bnpkit.validation import Floats, Ints, require_choice, require_integer, require_observations

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree

MAX_SIMILARITY_ROWS = 10_000
MAX_POINT_ESTIMATE_DRAWS = 200


class Posterior:
    """The draws that each chain kept after its warm-up.

    If the data were a DataFrame, results for its rows and columns are pandas objects with the same labels.
    """

    def __init__(
        self,
        sampler: Sampler[Any],
        chains: Sequence[Sequence[Draw]],
        schedule: Schedule,
        *,
        model: Model,
        seed: int,
        schema: FrameSchema | None = None,
        interrupted: bool = False,
    ) -> None:
        self.sampler = sampler
        self.chains = [list(draws) for draws in chains]
        self.schedule = schedule
        self.model = model
        self.schema = schema
        self.interrupted = interrupted
        self._seed = seed

    @property
    def draws(self) -> list[Draw]:
        """The draws of every chain, concatenated."""
        return [draw for chain in self.chains for draw in chain]

    @property
    def best(self) -> Draw:
        """The draw of highest joint density."""
        return max(self.draws, key=lambda draw: draw.log_joint)

    def chain(self, index: int) -> "Posterior":
        """Return the chain at `index` as a posterior of its own."""
        draws = self.chains[require_integer("index", index, minimum=0, maximum=len(self.chains) - 1)]
        options: dict[str, Any] = {"model": self.model, "schema": self.schema, "interrupted": self.interrupted}
        return Posterior(self.sampler, [draws], self.schedule, seed=self._seed, **options)

    def select_draws(self, max_count: int) -> list[Draw]:
        """Return at most `max_count` draws, evenly spaced over all chains."""
        draws = self.draws
        return draws[:: math.ceil(len(draws) / require_integer("max_count", max_count))]

    @cached_property
    def traces(self) -> dict[str, Floats]:
        """Each scalar of the draws, as chains × draws. After Ctrl-C, all chains are truncated to the shortest."""
        length = min(map(len, self.chains))
        return {
            name: np.array([[getattr(draw, name) for draw in chain[:length]] for chain in self.chains], dtype=float)
            for name in self.chains[0][0].get_scalars()
        }

    def trace(self, name: str) -> Floats:
        """Return the trace `name`, as chains × draws.

        Raises:
            ValueError: If the draws have no scalar of that name.
        """
        return self.traces[require_choice("name", name, self.traces)]

    def rhat(self, name: str = "log_joint") -> float:
        """Return the rank-normalised split R-hat of the trace `name`, which is near 1 if the chains agree."""
        return diagnostics.rhat(self.trace(name))

    def ess(self, name: str = "log_joint") -> float:
        """Return the bulk effective sample size of the trace `name`, over all chains."""
        return diagnostics.effective_size(self.trace(name))

    def summary(self) -> dict[str, diagnostics.Diagnostic]:
        """Return the mean, standard deviation, R-hat and effective sample size of each trace."""
        return dict(self._summary)

    @property
    def converged(self) -> bool:
        """Whether every trace has an R-hat of at most 1.05 and an effective sample size of at least 200."""
        return diagnostics.can_diagnose(self.trace("log_joint")) and all(
            row.has_converged for row in self._summary.values()
        )

    def disagreement(self) -> str | None:
        """Return a message that names the traces whose R-hat exceeds 1.1, or None if there are none."""
        if not diagnostics.can_diagnose(self.trace("log_joint")):
            return "there are too few draws to tell whether the chains agree; run more sweeps"
        return diagnostics.describe_disagreement(self.traces)

    def predict(self, **location: Any) -> Any:
        """Return the posterior mean of every entry of the data, missing or not; for a category, the most probable one.

        Args:
            location: Where to predict instead, as the model defines it, such as `covariates=` or `ahead=`.
        """
        mean = self._compute_mean(location)
        if self.schema is None or mean.ndim != 2:
            return mean
        return self.schema.decode(mean, self.schema.index if _is_default_location(location) else None)

    def impute(self) -> Any:
        """Return the data with each missing entry replaced as in `predict`."""
        values = np.where(np.isnan(self.sampler.x), self._compute_mean({}), self.sampler.x)
        return values if self.schema is None else self.schema.decode(values, self.schema.index)

    def score(self, truth: ArrayLike, **location: Any) -> scores.Score:
        """Score the predictions of the entries that the fit did not see and that are not missing in `truth`.

        Args:
            truth: The true values, in the shape of the data or of `predict(**location)`.
            location: As in `predict`. If it is given, all of `truth` counts as unseen.

        Raises:
            ValueError: If `truth` has the wrong shape or row labels, or no entry to score.
        """
        is_in_sample = _is_default_location(location)
        values = require_observations("truth", self._encode_rows(truth, align=is_in_sample), ndim=(1, 2, 3, 4))
        if is_in_sample and values.shape != self.sampler.x.shape:
            raise ValueError(f"truth must have the data's shape {self.sampler.x.shape}, got {values.shape}")
        if self.schema is not None and values.ndim == 2:
            values = self.schema.mask_zero_indicators(values)
        is_scored = ~np.isnan(values) & (np.isnan(self.sampler.x) if is_in_sample else True)
        if not is_scored.any():
            raise ValueError("truth has no value that the fit did not see; set some entries of x to NaN before fitting")
        return scores.score_predictives(self._iter_predictives(location), values, is_scored)

    def score_new(self, x: Any, **location: Any) -> Any:
        """Return the log posterior predictive density of each new row, for a partition model.

        Args:
            x: The new rows.
            location: For a ddCRP, `at=` with the location of each row.

        Raises:
            TypeError: If the model cannot score whole rows.
        """
        rows, draws = self._encode_rows(x), self.draws
        if is_frame(x) and self.sampler.x.ndim == 1:
            rows = np.ravel(rows)
        log_densities = (self.sampler.score_new(draw, rows, **location) for draw in draws)
        result = np.asarray(reduce(np.logaddexp, log_densities) - np.log(len(draws)))
        return _label_rows(result, x.index, "log_density") if self.schema is not None and is_frame(x) else result

    def similarity(self, rows: ArrayLike | None = None) -> Any:
        """Return the probability that each pair of rows shares a cluster.

        Args:
            rows: The positions of the rows to compare; by default all.

        Raises:
            ValueError: If there are more than 10,000 rows to compare.
        """
        indices = np.arange(len(self.best.labels))[slice(None) if rows is None else np.asarray(rows)]
        matrix = self._compute_similarity(indices)
        if self.schema is None:
            return matrix
        import pandas as pd

        return pd.DataFrame(matrix, self.schema.index[indices], self.schema.index[indices])

    def estimate_partition(self, loss: str = "vi") -> Any:
        """Return cluster labels that minimise the posterior expected loss, numbered by decreasing cluster size.

        Args:
            loss: "vi" for the variation of information, or "binder" for the number of misclassified pairs.

        Raises:
            ValueError: If `loss` is neither.
        """
        from bnpkit.inference.point_estimate import minimize_expected_loss

        draws = np.array([draw.labels for draw in self.select_draws(MAX_POINT_ESTIMATE_DRAWS)])
        labels = minimize_expected_loss(draws, require_choice("loss", loss, ("vi", "binder")))
        return labels if self.schema is None else _label_rows(labels, self.schema.index, "cluster")

    def save(self, path: str | PathLike[str]) -> None:
        """Write this posterior to the file `path`, atomically, for `bnpkit.load_posterior`.

        Raises:
            TypeError: If an option of the fit or a part of a draw is of a type that cannot be stored.
        """
        from bnpkit.inference.archive import PosteriorContents, write_archive

        parts = [[vars(draw) for draw in chain] for chain in self.chains]
        write_archive(
            path,
            PosteriorContents(
                self.model, self.sampler.x, self.schema, parts, self.schedule, self._seed, self.interrupted
            ),
        )

    def to_arviz(self) -> "DataTree":
        """Return the traces, the data, `log_likelihood` and `posterior_predictive` in ArviZ's layout."""
        return build_data_tree(np.random.default_rng(self._seed), self.sampler, self.chains, self.traces, self.schema)

    def plot_traces(self, names: Sequence[str] | None = None) -> "Figure":
        """Plot each trace, or those in `names`, against the sweep, with a line for each chain."""
        selected_names = [names] if isinstance(names, str) else names or self.traces
        return plots.plot_traces({name: self.trace(name) for name in selected_names}, self.schedule)

    def plot_features(self, shape: tuple[int, int] | None = None, *, draw: Draw | None = None) -> "Figure":
        """Plot the weights of each feature, and the rows that have it.

        Args:
            shape: If given, show each feature's weights as an image of this height and width.
            draw: The draw to show; by default `best`.
        """
        draw = draw or self.best
        weights, label = draw.weights, "weight"
        if shape is None and hasattr(draw, "column_noise"):  # columns may have different units; pixels do not
            weights, label = weights / np.where(draw.column_noise > 0, draw.column_noise, np.inf), "weight / noise SD"
        return plots.plot_features(
            draw.z, weights, shape, self.schema.get_encoded_names() if self.schema else None, label
        )

    def plot_partition(self, *, draw: Draw | None = None) -> "Figure":
        """Plot the data by cluster, beside the probability that two rows share one.

        Args:
            draw: The draw whose clusters to show; by default, those of `estimate_partition()`.
        """
        labels, x = np.asarray(self.estimate_partition() if draw is None else draw.labels), self.sampler.x
        if np.isnan(x).any():
            x = np.where(
                np.isnan(x), self.sampler.predict(np.random.default_rng(self._seed), draw or self.best).mean, x
            )
        names = [f"column {index}" for index in range(x.shape[1])]
        if self.schema is not None:
            is_numeric = self.schema.get_numeric_mask()
            columns = np.flatnonzero(is_numeric | (not is_numeric.any()))
            x, names = x[:, columns], np.take(self.schema.get_encoded_names(), columns).tolist()
        return plots.plot_partition(x, names, labels, self._compute_similarity)

    def __repr__(self) -> str:
        heading = f"Posterior(chains={len(self.chains)}, draws={len(self.draws)})" + ", interrupted" * self.interrupted
        if not diagnostics.can_diagnose(self.trace("log_joint")):
            return heading
        return f"{heading}\n{diagnostics.format_summary(self._summary)}"

    @cached_property
    def _summary(self) -> dict[str, diagnostics.Diagnostic]:
        return {name: diagnostics.summarize_trace(trace) for name, trace in self.traces.items()}

    def _encode_rows(self, x: Any, *, align: bool = False) -> Any:
        """Encode `x` as the fitted DataFrame was. With `align`, also put its rows in the fitted order."""
        if self.schema is None or not is_frame(x):
            return x
        frame, index = to_frame(x), self.schema.index
        if x.ndim == 1 and len(self.schema.columns) == 1:
            frame = frame.set_axis(self.schema.columns, axis=1)
        if align and not frame.index.equals(index):
            if not (frame.index.is_unique and index.isin(frame.index).all()):
                raise ValueError("truth must have the row labels of the data")
            frame = frame.loc[index]
        return self.schema.encode(frame)

    def _compute_mean(self, location: dict[str, Any]) -> Floats:
        total: Any = sum(predictive.mean for predictive in self._iter_predictives(location))
        return np.asarray(total / len(self.draws))

    def _compute_similarity(self, rows: Ints) -> Floats:
        row_count = require_integer("the number of rows", len(rows), maximum=MAX_SIMILARITY_ROWS)
        counts = np.zeros((row_count, row_count), dtype=np.int32)
        for draw in self.draws:
            labels = draw.labels[rows]
            counts += labels[:, None] == labels
        return counts / len(self.draws)

    def _iter_predictives(self, location: dict[str, Any]) -> Iterator[Predictive]:
        rng = np.random.default_rng(self._seed)
        return (self.sampler.predict(rng, draw, **location) for draw in self.draws)


def _is_default_location(location: dict[str, Any]) -> bool:
    return all(value is None for value in location.values())


def _label_rows(values: Any, index: Any, name: str) -> Any:
    import pandas as pd

    return pd.Series(values, index, name=name)
