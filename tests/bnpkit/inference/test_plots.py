"""The figures of a posterior."""

from functools import partial

import numpy as np
import pytest
from matplotlib import pyplot

import bnpkit
from bnpkit.inference import plots
from toy_model import NormalMean

# The posterior of the mean is N(1.5, 1/4).
X = np.array([[1, np.nan], [2, 3]])
fit = partial(bnpkit.fit, NormalMean(), None, X, rng=0)


@pytest.fixture(scope="module")
def posterior():
    return fit(sweeps=6000)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def test_traces_are_plotted_by_chain(posterior):
    (axes,) = posterior.plot_traces(["mu"]).axes
    assert np.array_equal([line.get_ydata() for line in axes.lines], posterior.trace("mu"))


def test_features_are_plotted_most_used_first():
    z, weights = np.array([[1, 1, 0], [0, 1, 0]], dtype=bool), np.arange(12.0).reshape(3, 4)
    images = [axes.images[0].get_array() for axes in plots.plot_features(z, weights, (2, 2)).axes if axes.images]
    assert [image.ravel().tolist() for image in images] == [[4, 5, 6, 7], [0, 1, 2, 3], [1, 1, 1, 0]]
    assert plots.plot_features(z[None], weights, None).axes[0].images[0].get_array().shape == (2, 4)
    assert "no features" in plots.plot_features(z[:, :0], weights[:0], None).texts[0].get_text()
    with pytest.raises(ValueError, match="product is 4"):
        plots.plot_features(z, weights, (3, 2))


@pytest.mark.parametrize("columns", [1, 2, 5])
def test_a_partition_is_plotted_with_every_row(columns):
    x = np.random.default_rng(0).normal(size=(20, columns)) + 50 * (np.arange(20) % 2)[:, None]
    posterior = bnpkit.fit(bnpkit.CRP(0.1), bnpkit.Gaussian(scale=1), x, sweeps=40, rng=0, diagnose=False)
    left, right, _ = posterior.plot_partition().axes
    assert sum(len(line.get_xdata()) for line in left.lines) == 20
    assert right.images[0].get_array()[0, -1] == posterior.similarity([0, 1])[0, 1] < 0.1
