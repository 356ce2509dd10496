"""The arrays on which the compiled feature likelihoods work."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numba.extending import overload

from bnpkit.jit import FASTMATH_FLAGS, NO_ALLOC_OPTIONS, F, pass_by_reference
from bnpkit.validation import Floats, Ints


@pass_by_reference
class CellState(NamedTuple):
    """The data, their predicted mean and the likelihood's parameters, for one chain.

    Under correlated noise `x` is whitened, so a missing value is a direction in its row and not a single cell. `x` then
    has a sampled value along each such direction. Moves on entries integrate it out, and other moves condition on it.
    """

    x: Floats  # rows × dimensions; where missing, 0 or a sampled value
    observed: Floats  # 1 where observed, 0 where missing
    mean: Floats
    parameters: Floats  # noise and scale; or false alarm, miss and density
    prior_rates: Floats  # the rate (or second beta shape) of each parameter's prior; 0 marks a fixed parameter
    row_precisions: Floats  # the noise variance of row n is noise² / row_precisions[n]
    directions: Floats  # missing values × dimensions; orthonormal within a row
    direction_starts: Ints  # row n has the directions from direction_starts[n] to direction_starts[n + 1] − 1
    scratch: Floats  # 2 × dimensions

    @property
    def kind(self) -> int:
        """The likelihood: GAUSSIAN, EXPONENTIAL or DETECTION."""
        return CELL_TYPES.index(type(self))


class GaussianCells(CellState):
    """The state of `LinearGaussian`."""


class ExponentialCells(CellState):
    """The state of `ExponentialWeights`."""


class DetectionCells(CellState):
    """The state of `NoisyDetection`."""


# Indexed by the constants GAUSSIAN, EXPONENTIAL and DETECTION.
CELL_TYPES = (GaussianCells, ExponentialCells, DetectionCells)


def dispatch_by_likelihood(gaussian: F, exponential: F, detection: F, *, allocates: bool = False) -> F:
    """Return a function that calls one of three compiled functions, by the type of its `CellState` argument.

    In compiled code the choice is made at compile time, so a fit compiles only its own likelihood.
    """
    implementations: dict[Any, Any] = dict(zip(CELL_TYPES, (gaussian, exponential, detection), strict=True))

    def call_implementation(*arguments: Any) -> Any:
        cells = next(argument for argument in arguments if isinstance(argument, CellState))
        return implementations[type(cells)](*arguments)

    options: Any = NO_ALLOC_OPTIONS | {"fastmath": FASTMATH_FLAGS, "_nrt": allocates}

    @overload(call_implementation, jit_options=options, strict=False)
    def select_implementation(*argument_types: Any) -> Callable[..., Any] | None:
        classes = (getattr(argument_type, "instance_class", None) for argument_type in argument_types)
        return next((implementations[cls].py_func for cls in classes if cls in implementations), None)

    return call_implementation  # type: ignore[return-value]
