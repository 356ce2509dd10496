"""The base class of the feature models' states."""

from abc import ABC, abstractmethod

from bnpkit.features.cell_state import CellState
from bnpkit.features.linalg import Bits
from bnpkit.features.noise.state import NoiseState
from bnpkit.validation import Floats


class FeatureState(ABC):
    """The state of one chain of a feature model."""

    cells: CellState
    noise: NoiseState | None = None
    """With `columns="separate"`, the transformation that gives `cells` and the weights from the data."""
    intercept_count = 0
    """1 if the first row of Z is all ones and its weights are the intercept."""

    @abstractmethod
    def get_features(self) -> tuple[Bits, Floats]:
        """Return views of Z (features × rows) and of its weights."""
