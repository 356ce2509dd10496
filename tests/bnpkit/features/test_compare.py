import numpy as np

from bnpkit.features.blocks import COMBINATIONS, blocks
from bnpkit.features.compare import agreement, count_mismatched_columns, recovered, surplus

DATA = blocks(200, rng=0)


def test_recovery_counts_missing_and_extra_columns():
    z = blocks(400, rng=0, combinations=COMBINATIONS).z
    assert len(np.unique(z, axis=0)) == 9
    assert count_mismatched_columns(z[:, ::-1], z) == (0, 0)
    assert count_mismatched_columns(z[:, [0, 0, 1, 2]], z) == (1, 1)
    assert recovered(np.column_stack([z, np.arange(400) < 20]), z)
    assert not recovered(np.column_stack([z, np.arange(400) < 21]), z)


def test_agreement_ignores_order_and_counts_columns_left_over():
    z = DATA.z
    assert agreement(z, z[:, ::-1]) == 1 == agreement(z[:, :0], z[:, :0])
    assert agreement(z[:, :3], z) == 0.75
    assert agreement(z[:, :0], z) == 0


def test_surplus_columns_are_replicas_if_their_weights_are_alike():
    z = DATA.z[:, [0, 1, 2, 3, 0, 1]]
    assert surplus(z, np.vstack([DATA.weights, -DATA.weights[0], np.zeros(36)]), 4) == (1, 1)
    assert surplus(DATA.z, DATA.weights[[0, 0, 1, 2]], 4) == (0, 0)
