"""The partition that minimises the expected loss."""

import numpy as np
import pytest
from scipy.stats import entropy

from bnpkit import CRP
from bnpkit.inference.point_estimate import minimize_expected_loss
from bnpkit.partitions.exact import enumerate_partitions


def compute_variation_of_information(first, second):
    return 2 * entropy(np.bincount(first * 10 + second)) - entropy(np.bincount(first)) - entropy(np.bincount(second))


def count_misclassified_pairs(first, second):
    return ((first[:, None] == first) != (second[:, None] == second)).sum()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "loss"), [("vi", compute_variation_of_information), ("binder", count_misclassified_pairs)]
)
def test_the_search_finds_the_enumerated_minimum(name, loss, seed):
    draws = CRP(1.5).sample(5, seed, size=6)
    minimum = min(sum(loss(np.array(labels), draw) for draw in draws) for labels in enumerate_partitions(5))
    estimate = minimize_expected_loss(draws, name)
    assert sum(loss(estimate, draw) for draw in draws) == pytest.approx(minimum)


def test_the_estimate_removes_noise_that_every_draw_has_and_is_numbered_by_size():
    rng, truth = np.random.default_rng(0), np.repeat([2, 0, 1], [10, 50, 30])
    draws = np.where(rng.random((50, 90)) < 0.1, rng.integers(6, size=(50, 90)), truth)
    assert minimize_expected_loss(draws, "vi").tolist() == truth.tolist()
