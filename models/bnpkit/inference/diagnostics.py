"""Convergence diagnostics, computed by arviz-stats."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from bnpkit.validation import Floats

# Chains have converged if every trace meets both of these bounds.
MAX_CONVERGED_RHAT, MIN_CONVERGED_ESS = 1.05, 200
# Above this R-hat the chains clearly disagree, and even a fit of fixed length warns.
DISAGREEMENT_RHAT = 1.1
MIN_DRAWS_PER_CHAIN = 4


class ConvergenceWarning(UserWarning):
    """The draws may not represent the posterior."""


@dataclass(frozen=True)
class Diagnostic:
    """A trace's mean, standard deviation, rank-normalised split R-hat and bulk effective sample size."""

    mean: float
    sd: float
    rhat: float
    ess: float

    @property
    def has_converged(self) -> bool:
        return self.rhat <= MAX_CONVERGED_RHAT and self.ess >= MIN_CONVERGED_ESS


def rhat(trace: Floats) -> float:
    """Return the R-hat of `trace` (chains × draws): 1 for a constant, infinity for chains stuck at different values.

    A single chain is split into halves.

    Raises:
        ValueError: If `trace` has too few draws.
    """
    _require_draws(trace)
    if len(trace) == 1:
        trace = trace[0, trace.size % 2 :].reshape(2, -1)
    if (trace == trace[:, :1]).all():
        return 1.0 if (trace == trace[0, 0]).all() else np.inf
    estimators = _import_estimators()
    with np.errstate(divide="ignore", invalid="ignore"):
        # The usual maximum of the two, except that folding can turn a two-valued trace into a constant, giving NaN.
        return float(np.fmax(estimators.rhat(trace, method="z_scale"), estimators.rhat(trace, method="rank")))


def effective_size(trace: Floats) -> float:
    """Return the bulk effective sample size of `trace` (chains × draws).

    Raises:
        ValueError: If `trace` has too few draws.
    """
    _require_draws(trace)
    return float(_import_estimators().ess(trace, method="bulk"))


def summarize_trace(trace: Floats) -> Diagnostic:
    """Return the `Diagnostic` of `trace` (chains × draws)."""
    return Diagnostic(float(trace.mean()), float(trace.std()), rhat(trace), effective_size(trace))


def format_summary(summary: Mapping[str, Diagnostic]) -> str:
    """Format `summary` as a table, and mark the traces on which the chains disagree."""
    width = max(map(len, summary))
    rows = [
        f"{name:<{width}} {row.mean:11.5g} {row.sd:10.3g} {row.rhat:7.2f} {row.ess:7.0f}"
        + "  chains disagree" * (row.rhat > DISAGREEMENT_RHAT)
        for name, row in summary.items()
    ]
    return "\n".join([f"{'':<{width}} {'mean':>11} {'sd':>10} {'R-hat':>7} {'ESS':>7}", *rows])


def can_diagnose(trace: Floats) -> bool:
    """Return whether `trace` (chains × draws) is long enough for R-hat."""
    return bool(trace.shape[1] >= MIN_DRAWS_PER_CHAIN * (2 if len(trace) == 1 else 1))


def describe_disagreement(traces: Mapping[str, Floats]) -> str | None:
    """Return a message that names each of `traces` on which the chains disagree, or None if there is none."""
    lines = [
        f"  {name}: R-hat {value:.2f}; {_format_chain_means(trace)}"
        for name, trace in traces.items()
        if (value := rhat(trace)) > DISAGREEMENT_RHAT
    ]
    if not lines:
        return None
    advice = "Run more sweeps, or look at `plot_traces()` and select one chain with `chain(i)`."
    return "\n".join(["the chains disagree, with each other or with their own past:", *lines, advice])


def describe_nonconvergence(traces: Mapping[str, Floats], summary: Mapping[str, Diagnostic], sweeps: int) -> str:
    """Return a message that names each of `traces` that has not converged after `sweeps` sweeps."""
    heading = (
        f"the chains did not converge in max_sweeps={sweeps} sweeps "
        f"(R-hat must be at most {MAX_CONVERGED_RHAT}, and ESS at least {MIN_CONVERGED_ESS}):"
    )
    lines = [
        f"  {name}: R-hat {row.rhat:.2f}, ESS {row.ess:.0f}; {_format_chain_means(traces[name])}"
        for name, row in summary.items()
        if not row.has_converged
    ]
    return "\n".join([heading, *lines, "Increase max_sweeps, or look at `plot_traces()`."])


def _format_chain_means(trace: Floats) -> str:
    return f"means by chain {', '.join(f'{mean:.5g}' for mean in trace.mean(axis=1))}"


def _import_estimators() -> Any:
    return import_module("arviz_stats.base").array_stats  # lazy, because it takes most of a second


def _require_draws(trace: Floats) -> None:
    if not can_diagnose(trace):
        raise ValueError(
            f"diagnostics need {MIN_DRAWS_PER_CHAIN} draws in each chain ({2 * MIN_DRAWS_PER_CHAIN} in a single one), "
            f"got {trace.shape[1]}; run more sweeps"
        )
