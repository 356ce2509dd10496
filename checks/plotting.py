"""The figure layout that the checks share."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure


def create_axes(width: float = 6, height: float = 3.2) -> Axes:
    """Return the only axes of a new figure, whose `width` and `height` are in inches."""
    return Figure(figsize=(width, height), layout="constrained").subplots()
