"""Figures of traces, features and partitions."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bnpkit.inference import diagnostics
from bnpkit.inference.chains import Schedule
from bnpkit.validation import Bools, Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_IMAGES, IMAGES_PER_ROW = 40, 8
MAX_ROWS, MAX_TICKS = 500, 40
MARKERS = "os^Dv<>P"


def plot_traces(values: Mapping[str, Floats], schedule: Schedule) -> "Figure":
    """Plot a panel for each of `values` (chains × draws), with its R-hat and effective sample size."""
    figure = _create_figure(8, 0.8 + 1.4 * len(values))
    panels = figure.subplots(len(values), sharex=True, squeeze=False)[:, 0]
    for axes, (name, trace) in zip(panels, values.items(), strict=True):
        sweeps = schedule.warmup + schedule.thin * np.arange(1, trace.shape[1] + 1)
        lines = axes.plot(sweeps, trace.T, linewidth=0.8, alpha=0.8)
        axes.set_title(name, loc="left", fontsize="medium")
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.spines[["top", "right"]].set_visible(False)
        if diagnostics.can_diagnose(trace):
            row = diagnostics.summarize_trace(trace)
            color = "firebrick" if row.rhat > diagnostics.DISAGREEMENT_RHAT else "dimgray"
            axes.set_title(f"R-hat {row.rhat:.2f}, ESS {row.ess:.0f}", loc="right", fontsize="small", color=color)
    panels[-1].set_xlabel("sweep")
    names = [f"chain {index}" for index in range(len(lines))]
    figure.legend(lines, names, loc="outside lower center", ncols=min(len(lines), 6), frameon=False)
    return figure


def plot_features(
    z: Bools,
    weights: Floats,
    shape: tuple[int, int] | None,
    column_names: Sequence[str] | None = None,
    label: str = "weight",
) -> "Figure":
    """Plot each feature's `weights`, most used first, above the rows of `z` that have it. Time steps are concatenated.

    Raises:
        ValueError: If `shape` does not match the number of columns.
    """
    if shape is not None and (len(shape) != 2 or min(shape) < 1 or math.prod(shape) != weights.shape[1]):
        raise ValueError(f"shape must be a height and a width whose product is {weights.shape[1]}, got {shape}")
    activations = z.reshape(math.prod(z.shape[:-1]), z.shape[-1]).astype(float)
    order = np.argsort(-activations.sum(axis=0), kind="stable")[: activations.any(axis=0).sum()]
    if order.size == 0:
        figure = _create_figure(8, 1)
        figure.text(0.5, 0.5, "This draw has no features.", ha="center", va="center")
        return figure
    limit = np.abs(weights[order]).max() or 1.0
    style: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}
    image_row_count = math.ceil(min(len(order), MAX_IMAGES) / IMAGES_PER_ROW)
    heights = [
        2.5 + bool(column_names) if shape is None else 0.6 + 1.2 * image_row_count,
        min(1.2 + 0.12 * len(order), 4),
    ]
    figure = _create_figure(8, sum(heights))
    upper, lower = figure.subfigures(2, height_ratios=heights, squeeze=False)[:, 0]
    if shape is None:
        axes = upper.subplots()
        image = _plot_feature_matrix(axes, weights[order], order, "column of the data", **style)
        if column_names is not None:
            ticks = range(0, len(column_names), math.ceil(len(column_names) / MAX_TICKS))
            axes.set_xticks(ticks, [column_names[index] for index in ticks], rotation=45, ha="right", parse_math=False)
            axes.set_xlabel("")
    else:
        shown_features = order[:MAX_IMAGES]
        panels = upper.subplots(image_row_count, min(len(shown_features), IMAGES_PER_ROW), squeeze=False).ravel()
        for axes, k in zip(panels, shown_features, strict=False):
            image = axes.imshow(weights[k].reshape(shape), **style)
            axes.set(xticks=[], yticks=[])
            axes.set_title(f"{k}: {activations[:, k].mean():.0%} of rows", fontsize="x-small")
        for axes in panels[len(shown_features) :]:
            axes.set_axis_off()
    upper.colorbar(image, ax=upper.axes, label=label, shrink=0.8)
    _plot_feature_matrix(
        lower.subplots(),
        activations[:, order].T,
        order,
        "row (black if it has the feature)",
        cmap="Greys",
        vmin=0,
        vmax=1,
    )
    return figure


def plot_partition(
    x: Floats, column_names: Sequence[str], labels: Ints, compute_similarity: Callable[[Ints], Floats]
) -> "Figure":
    """Plot the rows of `x` coloured by `labels`, and the similarity of a regular subsample, sorted by cluster."""
    figure = _create_figure(9.5, 4.2)
    left, right = figure.subplots(1, 2)
    points, names = _project_to_plane(x, column_names)
    clusters_by_size, style_count = np.argsort(-np.bincount(labels), kind="stable"), 10 * len(MARKERS)
    for rank, cluster in enumerate(clusters_by_size[:style_count]):
        style = {"color": f"C{rank % 10}", "marker": MARKERS[rank // 10], "rasterized": len(x) > 2000}
        left.plot(*points[labels == cluster].T, linestyle="", markersize=3.5, markeredgewidth=0, alpha=0.8, **style)
    is_unstyled = np.isin(labels, clusters_by_size[style_count:])
    left.plot(*points[is_unstyled].T, ".", color="lightgray", markersize=2, zorder=0, rasterized=True)
    left.set_xlabel(names[0], parse_math=False, fontsize="small")
    left.set_ylabel(names[1], parse_math=False, fontsize="small")
    left.set_title(f"{labels.max() + 1} cluster{'s' * bool(labels.max())}")
    if 0 < labels.max() < 10:
        left.legend(left.lines[:-1], clusters_by_size.tolist(), title="cluster", fontsize="small", markerscale=2)
    rows = np.argsort(labels, kind="stable")[:: math.ceil(len(labels) / MAX_ROWS)]
    image = right.imshow(compute_similarity(rows), cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    right.set(xticks=[], yticks=[], xlabel="rows, sorted by cluster", title="Probability of sharing a cluster")
    figure.colorbar(image, ax=right)
    return figure


def _create_figure(width: float, height: float) -> "Figure":
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout="constrained")


def _plot_feature_matrix(axes: "Axes", values: Floats, order: Ints, label: str, **style: Any) -> Any:
    ticks = np.arange(0, len(order), math.ceil(len(order) / 12))
    image = axes.imshow(values, aspect="auto", interpolation="nearest", **style)
    axes.set_yticks(ticks, [str(k) for k in order[ticks]])
    axes.set(xlabel=label, ylabel="feature")
    return image


def _project_to_plane(x: Floats, column_names: Sequence[str]) -> tuple[Floats, Sequence[str]]:
    """Return two coordinates for each row, and their names. Beyond two columns, they are principal components."""
    if x.shape[1] == 1:
        return np.column_stack([np.arange(len(x)), x]), ("row", column_names[0])
    if x.shape[1] == 2:
        return x, column_names
    centered = x - x.mean(axis=0)
    sd = centered.std(axis=0)
    scaled = centered / np.where(sd > 0, sd, 1.0)
    directions = np.linalg.svd(scaled[:: math.ceil(len(x) / MAX_ROWS)], full_matrices=False)[2]
    directions = directions[[0, min(1, len(directions) - 1)]]
    top_columns = np.argsort(-np.abs(directions), axis=1)[:, :2]
    names = [
        f"PC{k + 1} (largest loadings: {column_names[i]}, {column_names[j]})" for k, (i, j) in enumerate(top_columns)
    ]
    return scaled @ directions.T, names
