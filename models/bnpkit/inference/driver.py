"""`fit`, the entry point to inference."""

import inspect
import math
import os
import warnings
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bnpkit.inference.chains import Chain, Schedule, run_chains
from bnpkit.inference.diagnostics import ConvergenceWarning, describe_nonconvergence
from bnpkit.inference.frames import encode_data
from bnpkit.inference.posterior import Posterior
from bnpkit.inference.progress import show_progress
from bnpkit.inference.protocol import DEFAULT_SWEEPS, Model, Prior, Sampler
from bnpkit.validation import Seed, create_rng, require_integer

# Unless `thin` is given, a chain keeps MAX_DRAWS, or as few as MIN_DRAWS if their rows would exceed MAX_STORED_ROWS.
MAX_DRAWS, MIN_DRAWS, MAX_STORED_ROWS = 500, 50, 5_000_000
# The same bounds for the first round of a fit that runs until convergence. Later rounds keep up to twice as many.
MAX_INITIAL_DRAWS, MIN_INITIAL_DRAWS = 250, 100


def fit(
    prior: Prior,
    likelihood: object,
    x: ArrayLike,
    *,
    sweeps: int | None = None,
    warmup: int | None = None,
    thin: int | None = None,
    max_sweeps: int | None = None,
    chains: int = 4,
    threads: int | None = None,
    rng: Seed = None,
    progress: bool | None = None,
    diagnose: bool = True,
    **options: Any,
) -> Posterior:
    """Sample the posterior of `prior` and `likelihood` given `x`.

    By default the chains are extended until they converge or reach `max_sweeps`. With `sweeps`, `warmup`, `thin`
    or `diagnose=False`, their length is fixed. Ctrl-C returns the draws so far.

    Args:
        prior: A prior such as `CRP()` or `IBP()`. Its parameters that are None are learned.
        likelihood: A likelihood such as `Gaussian()`. Its parameters that are None are learned.
        x: An array in which NaN marks a missing value, or a pandas DataFrame.
        sweeps: The fixed length of each chain, warm-up included; 500 if only another argument fixes the length.
        warmup: How many of those sweeps to discard; by default half.
        thin: The number of sweeps between draws; by default, enough to keep at most 500 draws per chain.
        max_sweeps: The limit on each chain's length when running until convergence; by default set by the model.
        chains: The number of independent chains.
        threads: By default one for each chain, up to the number of cores. It does not change the draws.
        rng: A seed or a NumPy Generator.
        progress: Whether to show a progress bar; by default, in a terminal or a notebook.
        diagnose: Whether to compute diagnostics, and issue a `ConvergenceWarning` if they are poor.
        options: The keyword arguments of the prior's `sampler` method, such as `covariates`.

    Raises:
        TypeError: If an argument has the wrong type, or `prior` has no such option.
        ValueError: If an argument or an entry of `x` has an invalid value.
    """
    is_adaptive = diagnose and sweeps is None and warmup is None and thin is None
    if max_sweeps is not None:
        if not is_adaptive:
            raise ValueError("max_sweeps cannot be combined with sweeps, warmup, thin or diagnose=False")
        max_sweeps = require_integer("max_sweeps", max_sweeps, minimum=16)
    chains = require_integer("chains", chains)
    thread_count = min(chains, _count_cores() if threads is None else require_integer("threads", threads))
    *chain_rngs, prediction_rng = create_rng(rng).spawn(chains + 1)
    seed = int(prediction_rng.integers(2**63))
    values, schema = encode_data(x)
    sampler = _create_sampler(prior, likelihood, values, options)
    model = Model(prior, likelihood, {name: _copy_option(value) for name, value in options.items()})
    if is_adaptive:
        initial_sweeps, default_max_sweeps = sampler.get_sweep_budget()
        max_sweeps = max_sweeps or default_max_sweeps
        schedule = _plan_schedule(
            sampler, min(initial_sweeps, max_sweeps), None, None, MIN_INITIAL_DRAWS, MAX_INITIAL_DRAWS
        )
    else:
        schedule = _plan_schedule(
            sampler, DEFAULT_SWEEPS if sweeps is None else sweeps, warmup, thin, MIN_DRAWS, MAX_DRAWS
        )

    def build_posterior(chains: list[Chain], *, interrupted: bool = False) -> Posterior:
        draws, schedule = [chain.draws for chain in chains], chains[0].schedule
        return Posterior(sampler, draws, schedule, model=model, schema=schema, seed=seed, interrupted=interrupted)

    running_chains = [Chain(sampler, schedule, chain_rng) for chain_rng in chain_rngs]
    try:
        posterior = _run_rounds(running_chains, max_sweeps or schedule.sweeps, thread_count, progress, build_posterior)
    except KeyboardInterrupt:
        return build_posterior(_select_interrupted_chains(running_chains), interrupted=True)
    if is_adaptive and not posterior.converged:
        message = describe_nonconvergence(posterior.traces, posterior.summary(), posterior.schedule.sweeps)
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    elif not is_adaptive and diagnose and (disagreement := posterior.disagreement()):
        warnings.warn(disagreement, ConvergenceWarning, stacklevel=2)
    return posterior


def _run_rounds(
    chains: list[Chain],
    max_sweeps: int,
    thread_count: int,
    progress: bool | None,
    build_posterior: Callable[[list[Chain]], Posterior],
) -> Posterior:
    """Run `chains`, and extend their schedule until they converge or reach `max_sweeps`."""
    title, first_schedule = "sampling", chains[0].schedule
    max_draws = 2 * (first_schedule.sweeps - first_schedule.warmup) // first_schedule.thin
    while True:
        schedule = chains[0].schedule
        with show_progress(title, len(chains) * schedule.sweeps, progress) as report_progress:
            run_chains(chains, thread_count, report_progress)
        posterior = build_posterior(chains)
        if schedule.sweeps >= max_sweeps or posterior.converged:
            return posterior
        rows = posterior.summary().values()
        title = f"R-hat {max(row.rhat for row in rows):.2f}, ESS {min(row.ess for row in rows):.0f}; extending"
        for chain in chains:
            chain.set_schedule(schedule.extend(max_sweeps, max_draws))


def _plan_schedule(
    sampler: Sampler[Any], sweeps: int, warmup: int | None, thin: int | None, min_draws: int, max_draws: int
) -> Schedule:
    sweeps = require_integer("sweeps", sweeps)
    warmup = sweeps // 2 if warmup is None else require_integer("warmup", warmup, minimum=0, maximum=sweeps - 1)
    if thin is None:
        row_count = math.prod(sampler.x.shape[:-1]) if sampler.x.ndim > 1 else len(sampler.x)
        thin = math.ceil((sweeps - warmup) / min(max(MAX_STORED_ROWS // row_count, min_draws), max_draws))
    return Schedule(sweeps, warmup, require_integer("thin", thin, maximum=sweeps - warmup))


def _count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _copy_option(value: object) -> object:
    """Copy an array or a list, so that a later change by the caller does not reach a saved posterior."""
    return np.array(value) if hasattr(value, "__array__") else deepcopy(value) if isinstance(value, list) else value


def _create_sampler(prior: Prior, likelihood: object, x: ArrayLike, options: dict[str, Any]) -> Sampler[Any]:
    for name, value in (("prior", prior), ("likelihood", likelihood)):
        if isinstance(value, type):
            raise TypeError(f"{name} must be an instance: write {value.__name__}(), not {value.__name__}")
    if not hasattr(prior, "sampler"):
        raise TypeError(f"prior must be one of bnpkit's priors, such as CRP() or IBP(); got {prior!r}")
    parameters = list(inspect.signature(prior.sampler).parameters.values())[2:]
    option_names = [parameter.name for parameter in parameters]
    accepts_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    if not accepts_any and (unknown_names := options.keys() - option_names):
        raise TypeError(
            f"fit has no argument {min(unknown_names)!r}; "
            f"the options for {type(prior).__name__} are: {', '.join(option_names) or 'none'}"
        )
    return prior.sampler(likelihood, x, **options)


def _select_interrupted_chains(chains: list[Chain]) -> list[Chain]:
    """Return the chains that have draws after Ctrl-C. If none has, record the last state of each that has started."""
    if selected := [chain for chain in chains if chain.draws]:
        message = f"interrupted: returning the {sum(len(chain.draws) for chain in selected)} draws so far"
    elif selected := [chain for chain in chains if chain.sweep_count]:
        message = "interrupted before any draw was kept: returning each chain's last state, which may be unconverged"
        for chain in selected:
            chain.record_draw()
    else:
        raise KeyboardInterrupt
    warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return selected
