"""Call a user's `draw(rng, n)` in validated batches, and measure what a draw costs."""

import math
import sys
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from claimbook.checks.estimates import require_array
from claimbook.checks.targets import require_number

INITIAL_DRAW_COUNT = 1024
MAX_BATCH_SIZE = 16_384

Draw = Callable[[np.random.Generator, int], ArrayLike]

# A parameter that `draw` samples once per call is visible only across calls, so each look makes several.
_INITIAL_BATCH_COUNT = 64
_BATCH_COUNT_PER_LOOK = 16
_MIN_BATCH_SIZE = 8
# Identical batches are an error once their probability under independence is below exp(-40).
_MAX_REPEAT_SURPRISAL = 40
_COST_PER_PYTHON_LINE = 4
_PCG64_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645


def require_budget(budget: int) -> int:
    """Return the argument `budget=` as an integer. Raise ValueError if it is less than 2."""
    if require_number("budget", budget) < 2:
        raise ValueError(f"budget must be at least 2 draws, not {budget}")
    return int(budget)


def get_look_level(level: float, look: int) -> float:
    """Return the share of `level` for the 1-based `look`. The shares of all looks sum to `level`."""
    return level / (look * (look + 1))


def get_generator_state(rng: np.random.Generator) -> dict[str, int]:
    """Return the `state` and the increment `inc` of a PCG64 generator."""
    return dict(rng.bit_generator.state["state"])


class DrawSource:
    """A user's `draw` function with its generator.

    Raises:
        TypeError: If `draw` is not callable.
    """

    def __init__(self, draw: Draw, rng: np.random.Generator, label: str = "draw") -> None:
        if not callable(draw):
            raise TypeError(f"{label} must be a function of (rng, n), not {type(draw).__name__}")
        self._draw, self._rng, self._label = draw, rng, label
        self._initial_state = get_generator_state(rng)
        self._previous_prefix: NDArray[np.generic] | None = None
        self._repeat_surprisal = 0.0
        self._has_varied = False
        self.count = 0
        self.is_boolean = False
        self.seconds_per_draw = math.inf
        """The lowest wall time per draw of any batch, which excludes compilation and most contention."""

    @property
    def may_be_repeating(self) -> bool:
        """Whether all batches were identical and `rng` was not used, as when `draw` has a fixed seed of its own."""
        return self.count > 0 and not self._has_varied and get_generator_state(self._rng) == self._initial_state

    def plan_batches(self, total_count: int) -> list[int]:
        """Return the sizes of the batches that bring the number of draws to `total_count`."""
        remaining = total_count - self.count
        batch_count = 1 if self.may_be_repeating else _BATCH_COUNT_PER_LOOK if self.count else _INITIAL_BATCH_COUNT
        batch_count = max(min(batch_count, remaining // _MIN_BATCH_SIZE), math.ceil(remaining / MAX_BATCH_SIZE))
        return [(remaining + index) // batch_count for index in range(batch_count)]

    def draw_batch(self, size: int) -> NDArray[np.float64]:
        """Return `size` draws as floats.

        Raises:
            TypeError: If they are not real numbers or booleans, or their type differs from that of earlier draws.
            ValueError: If they have the wrong shape, are not finite, or repeat the previous batch.
        """
        start_time = time.perf_counter()
        return self._validate_batch(self._draw(self._rng, size), size, start_time)

    def draw_batch_with_cost(self, size: int, max_cost: float) -> tuple[NDArray[np.float64], float]:
        """Like `draw_batch`, and also return the cost per draw, which is counted only up to `max_cost`.

        The cost is the number of 64-bit words taken from `rng`, plus a weight for each line of Python executed.
        Unlike a time, it is the same on each machine, so a sample size derived from it is reproducible.
        """
        line_count, max_line_count = 0, max_cost * size / _COST_PER_PYTHON_LINE

        def count_line(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal line_count
            line_count += 1
            if line_count > max_line_count:
                sys.settrace(None)
            return count_line

        state, previous_tracer = get_generator_state(self._rng), sys.gettrace()
        start_time = time.perf_counter()
        sys.settrace(count_line)
        try:
            values = self._draw(self._rng, size)
        finally:
            sys.settrace(previous_tracer)
        word_count = _count_steps(state, get_generator_state(self._rng))
        return self._validate_batch(values, size, start_time), (word_count + _COST_PER_PYTHON_LINE * line_count) / size

    def _validate_batch(self, values: ArrayLike, size: int, start_time: float) -> NDArray[np.float64]:
        self.seconds_per_draw = min(self.seconds_per_draw, (time.perf_counter() - start_time) / size)
        batch = require_array(f"{self._label}(rng, n)", values)
        if batch.shape != (size,):
            raise ValueError(f"{self._label}(rng, {size}) must return {size} numbers, not the shape {batch.shape}")
        if self.count and self.is_boolean != (batch.dtype == bool):
            raise TypeError(f"{self._label}(rng, n) returned booleans in one call and numbers in another")
        self.is_boolean = batch.dtype == bool
        self._reject_repeats(batch[:INITIAL_DRAW_COUNT])
        self.count += size
        return batch.astype(np.float64, copy=False)

    def _reject_repeats(self, prefix: NDArray[np.generic]) -> None:
        """Counting the same draws again would narrow the interval around a wrong value."""
        previous, self._previous_prefix = self._previous_prefix, prefix.copy()
        if previous is None:
            return
        length = min(len(previous), len(prefix))
        if not np.array_equal(prefix[:length], previous[:length]):
            self._has_varied, self._repeat_surprisal = True, 0.0
            return
        frequencies = np.unique(prefix[:length], return_counts=True)[1] / length
        self._repeat_surprisal -= length * float((frequencies * np.log(frequencies)).sum())
        if self._repeat_surprisal > _MAX_REPEAT_SURPRISAL:
            raise ValueError(f"{self._label}(rng, n) returned the same draws twice. Take all its randomness from rng")


def _count_steps(start: dict[str, int], end: dict[str, int]) -> int:
    """Return the number of steps between two states of a PCG64 generator, by fixing one bit of the state at a time."""
    state, increment, multiplier, step_count = start["state"], start["inc"], _PCG64_MULTIPLIER, 0
    for bit in range(48):
        if (state ^ end["state"]) >> bit & 1:
            state = (state * multiplier + increment) % 2**128
            step_count |= 1 << bit
        increment, multiplier = (multiplier + 1) * increment % 2**128, multiplier * multiplier % 2**128
    # The states are unrelated if `draw` reseeded the generator.
    return step_count if state == end["state"] else 0
