"""`Run`, through which a check records its findings. NumPy is imported only by the methods that need it."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from claimbook.checks.artifacts import normalize_table, render_svg
from claimbook.checks.replicates import get_single_run_basis
from claimbook.checks.targets import (
    Interval,
    Target,
    decide_printed,
    decide_rational,
    make_target,
    parse_bounds,
    require_number,
    require_probability,
)
from claimbook.evidence.model import Finding, FindingKind

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike

    from claimbook.checks.draws import Draw
    from claimbook.checks.estimates import Estimate


def derive_seed(*parts: object) -> int:
    """Return a 128-bit seed that depends only on the `repr` of `parts`."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:16])


class Run:
    """One regime of one check under one seed. Each method records a finding and returns it.

    The methods share these arguments. `name` is unique in the regime. The *target* is either `equals` and `within`,
    or `above`, `below` or both; without one, a finding has no verdict. `claim` limits a finding to that one of the
    check's claims. Invalid arguments and data raise TypeError or ValueError, which makes the check an `error`.

    To try a check interactively, call it with `Run()` and inspect `findings`.

    Args:
        check: The check's id. With `regime` and `seed`, it determines all random streams.
        claims: The check's claims, against which `claim=` is validated. None disables the validation.
        render_figures: Whether `figure` renders SVG. If False, it records an empty figure.
        on_finding: Called with each finding when it is recorded.
    """

    def __init__(
        self,
        check: str = "",
        regime: str = "",
        seed: int = 0,
        *,
        claims: Iterable[str] | None = None,
        render_figures: bool = True,
        on_finding: Callable[[Finding], None] | None = None,
    ) -> None:
        self.check, self.regime, self.seed = check, regime, seed
        self._claims = None if claims is None else tuple(claims)
        self._render_figures, self._on_finding = render_figures, on_finding
        self._findings: dict[str, Finding] = {}
        self._initial_rng_state: object = None
        self._has_sampled = False

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The findings so far, in the order in which they were recorded."""
        return tuple(self._findings.values())

    @cached_property
    def rng(self) -> np.random.Generator:
        """A generator seeded by the seed, the check and the regime."""
        rng = self._create_generator()
        self._initial_rng_state = _get_full_state(rng)
        return rng

    def expect(self, name: str, condition: bool | np.bool_, *, claim: str | None = None) -> Finding:
        """Record a finding that holds if `condition`, a single boolean, is true, and fails otherwise."""
        with self._validate_finding(name, claim):
            return self._record_point(Finding(name, "expect", "holds" if _require_bool(condition) else "fails"), claim)

    def expect_example(self, name: str, condition: bool | np.bool_, *, claim: str | None = None) -> Finding:
        """Record that something can happen. It holds if `condition` is true under any seed, and never fails."""
        with self._validate_finding(name, claim):
            if _require_bool(condition):
                return self._record_point(Finding(name, "example", "holds"), claim)
            return self._record_point(Finding(name, "example", "inconclusive", note="No example was seen."), claim)

    def value(
        self,
        name: str,
        x: float | np.number[Any],
        *,
        equals: float | None = None,
        within: float | None = None,
        above: float | None = None,
        below: float | None = None,
        printed: str | None = None,
        claim: str | None = None,
    ) -> Finding:
        """Record the number `x`, and compare it with the target if there is one.

        Args:
            printed: A number as a source prints it, such as "15.0619", in place of a target. The finding holds if
                `x` rounds to those digits.
        """
        with self._validate_finding(name, claim):
            target, number = make_target(equals, within, above, below, is_sampled=False), require_number("the value", x)
            if printed is None:
                verdict = decide_rational(x, equals, within, above, below) if target else None
            elif target:
                raise ValueError("printed= cannot be combined with equals=, above= or below=")
            else:
                target, verdict = decide_printed(x, printed)
            finding = _build_finding(name, "value", number, Interval(number, number), target)
            method = "" if printed is None else f"rounds to {printed.strip()}"
            return self._record_point(replace(finding, verdict=verdict or finding.verdict, method=method), claim)

    def mean(
        self,
        name: str,
        draw: Draw,
        *,
        equals: float | None = None,
        within: float | None = None,
        above: float | None = None,
        below: float | None = None,
        bounds: tuple[float, float] | None = None,
        precision: float | None = None,
        level: float = 1e-6,
        budget: int = 10_000_000,
        claim: str | None = None,
    ) -> Finding:
        """Sample the mean of `draw` until the target is decided. Each name has its own random stream.

        Args:
            draw: A function of `(rng, n)` that returns `n` independent numbers or booleans. If they prove to be
                dependent, the interval allows for that or the finding is inconclusive.
            bounds: The minimum and maximum that a draw can take. With them, or with booleans, `level` is guaranteed.
            precision: The largest acceptable half-width of the interval.
            level: The acceptable probability of a wrong verdict.
            budget: The maximum number of draws.
        """
        from claimbook.checks.draws import DrawSource, require_budget
        from claimbook.checks.sampling import Goal, sample_mean

        with self._validate_finding(name, claim):
            target = make_target(equals, within, above, below, is_sampled=True)
            level = require_probability("level", level)
            if precision is not None and require_number("precision", precision) <= 0:
                raise ValueError(f"precision must be positive, not {precision}")
            goal = Goal(target, parse_bounds(bounds), precision, level, require_budget(budget))
            randomness = self._list_randomness()
            estimate = sample_mean(DrawSource(draw, self._create_stream(name)), goal)
            return self._record_estimate(name, "mean", estimate, target, level, claim, randomness)

    def compare_distribution(
        self,
        name: str,
        draw: Draw,
        reference: Any,
        *,
        within: float,
        level: float = 1e-6,
        budget: int = 2_000_000,
        claim: str | None = None,
    ) -> Finding:
        """Sample the Kolmogorov distance, the largest difference between two CDFs, until it is decided.

        Args:
            draw: A function of `(rng, n)` that returns `n` independent numbers, continuous or discrete.
            reference: A SciPy distribution, a CDF, or another function of `(rng, n)`.
            within: The largest distance, between 0 and 1, at which the finding holds.
            level: The acceptable probability of a wrong verdict, which is guaranteed.
            budget: The maximum number of draws from each function.
        """
        from claimbook.checks.distributions import parse_reference, sample_distance
        from claimbook.checks.draws import DrawSource, require_budget
        from claimbook.checks.sampling import Goal

        with self._validate_finding(name, claim):
            target = Target(0.0, require_probability("within", within), is_closed=True)
            goal = Goal(target, None, None, require_probability("level", level), require_budget(budget))
            randomness = self._list_randomness()
            source = DrawSource(draw, self._create_stream(name))
            estimate = sample_distance(source, parse_reference(reference, self._create_stream(name, "reference")), goal)
            return self._record_estimate(name, "distribution", estimate, target, goal.level, claim, randomness)

    def paired(
        self,
        name: str,
        a: ArrayLike,
        b: ArrayLike,
        *,
        equals: float | None = None,
        within: float | None = None,
        above: float | None = None,
        below: float | None = None,
        level: float = 0.01,
        test_fraction: float | None = None,
        bounds: tuple[float, float] | None = None,
        claim: str | None = None,
    ) -> Finding:
        """Estimate the mean of `a - b` over a fixed set of runs.

        Binary, mostly tied and few outcomes get exact methods, and others Student's interval.

        Args:
            a: One outcome for each run.
            b: The outcome to compare with, for the same runs.
            level: The acceptable probability of a wrong verdict.
            test_fraction: The fraction that each run holds out, if the runs are folds or splits of one data set.
                They then share training data, so the variance is Nadeau and Bengio's.
            bounds: The minimum and maximum that an outcome can take. For independent runs, they guarantee `level`.
        """
        from claimbook.checks.paired import estimate_paired_mean

        with self._validate_finding(name, claim):
            target = make_target(equals, within, above, below, is_sampled=True)
            level = require_probability("level", level)
            estimate = estimate_paired_mean(a, b, level=level, test_fraction=test_fraction, bounds=parse_bounds(bounds))
            return self._record_estimate(name, "paired", estimate, target, level, claim, self._list_randomness())

    def bootstrap_statistic(
        self,
        name: str,
        data: Any,
        statistic: Callable[..., Any],
        *,
        equals: float | None = None,
        within: float | None = None,
        above: float | None = None,
        below: float | None = None,
        level: float = 0.01,
        claim: str | None = None,
    ) -> Finding:
        """Estimate a statistic of the population that a fixed sample came from, with a BCa bootstrap interval.

        Args:
            data: An array or a pandas DataFrame with one observation in each row, or a tuple of them. Members of
                equal length are resampled jointly, and others independently.
            statistic: A function of the resampled data, with one argument for each member, that returns a number.
            level: The acceptable probability of a wrong verdict, at least 0.0001. It is approximate.
        """
        from claimbook.checks.bootstrap import estimate_statistic

        with self._validate_finding(name, claim):
            target = make_target(equals, within, above, below, is_sampled=True)
            level = require_probability("level", level)
            randomness = self._list_randomness()
            estimate = estimate_statistic(data, statistic, self._create_stream(name), level)
            return self._record_estimate(name, "bootstrap", estimate, target, level, claim, randomness)

    def figure(self, name: str, fig: Any, *, claim: str | None = None) -> Finding:
        """Record `fig`, a matplotlib Figure or Axes, as SVG."""
        with self._validate_finding(name, claim):
            svg = render_svg(fig) if self._render_figures else ""
            return self._store_finding(Finding(name, "figure", data=svg, claim=claim or ""))

    def table(
        self, name: str, rows: Iterable[Any], *, columns: Sequence[str] | None = None, claim: str | None = None
    ) -> Finding:
        """Record a table. `rows` is a pandas DataFrame, a dict for each row, or a list for each row with `columns`."""
        with self._validate_finding(name, claim):
            return self._store_finding(Finding(name, "table", data=normalize_table(rows, columns), claim=claim or ""))

    def _store_finding(self, finding: Finding) -> Finding:
        self._findings[finding.name] = finding
        if self._on_finding:
            self._on_finding(finding)
        return finding

    # The runner overrides the next two methods.

    def _observe_randomness(self) -> Iterable[str]:
        """Return the sources of randomness consumed so far, apart from the results of `_create_generator`."""
        return ()

    def _create_generator(self, *stream: str) -> np.random.Generator:
        from numpy.random import PCG64, Generator

        return Generator(PCG64(derive_seed(self.seed, self.check, self.regime, *stream)))

    def _create_stream(self, *stream: str) -> np.random.Generator:
        self._has_sampled = True
        return self._create_generator(*stream)

    def _list_randomness(self) -> set[str]:
        """Return the sources consumed so far, apart from the streams of earlier sampled findings."""
        sources = set(self._observe_randomness())
        if "rng" in self.__dict__ and _get_full_state(self.rng) != self._initial_rng_state:
            sources.add("seeded")
        return sources

    @contextmanager
    def _validate_finding(self, name: str, claim: str | None) -> Iterator[None]:
        """Reject an invalid `name` or `claim` before any work, and add `name` to any exception of the block."""
        if not isinstance(name, str) or not name.strip():
            raise TypeError(f"a finding's first argument is its name, not {name!r}")
        if name in self._findings:
            raise ValueError(f"two findings are named {name!r}. Give each a unique name")
        try:
            if claim is not None and not isinstance(claim, str):
                raise TypeError(f"claim must be the id of one claim, not {claim!r}")
            if claim is not None and self._claims is not None and claim not in self._claims:
                raise ValueError(f"claim={claim!r} is not one of this check's claims: {', '.join(self._claims)}")
            yield
        except Exception as error:
            error.add_note(f"in the finding {name!r}")
            raise

    def _record_point(self, finding: Finding, claim: str | None) -> Finding:
        # A point finding may be computed from the random estimate of an earlier finding.
        sampled = {"seeded"} if self._has_sampled else set()
        return self._record_finding(finding, claim, self._list_randomness() | sampled)

    def _record_estimate(
        self,
        name: str,
        kind: FindingKind,
        estimate: Estimate,
        target: Target | None,
        level: float,
        claim: str | None,
        randomness: set[str],
    ) -> Finding:
        finding = replace(
            _build_finding(name, kind, estimate.value, estimate.interval, target),
            draws=estimate.draw_count,
            level=level,
            method=estimate.method,
            approximate=estimate.is_approximate,
            note=estimate.note,
        )
        return self._record_finding(finding, claim, randomness)

    def _record_finding(self, finding: Finding, claim: str | None, randomness: set[str]) -> Finding:
        finding = replace(finding, claim=claim or "", randomness=tuple(sorted(randomness)))
        return self._store_finding(replace(finding, basis=get_single_run_basis(finding)))


def _get_full_state(rng: np.random.Generator) -> object:
    """Return a value that changes when `rng` generates numbers or spawns a child generator."""
    return rng.bit_generator.state, getattr(rng.bit_generator.seed_seq, "n_children_spawned", 0)


def _require_bool(condition: Any) -> bool:
    is_boolean = isinstance(condition, bool) or getattr(condition, "dtype", None) == "bool"
    if not is_boolean or getattr(condition, "shape", None):
        advice = ". For an array, use .all() or .any()" if is_boolean else ""
        raise TypeError(f"condition must be True or False, not {type(condition).__name__}{advice}")
    return bool(condition)


def _build_finding(name: str, kind: FindingKind, estimate: float, interval: Interval, target: Target | None) -> Finding:
    endpoints = (*interval, *(target[:2] if target else Interval()))
    low, high, target_low, target_high = (endpoint if math.isfinite(endpoint) else None for endpoint in endpoints)
    verdict = target.decide_interval(interval) if target else None
    return Finding(name, kind, verdict, estimate, low, high, target_low, target_high)
