"""Argument validation."""

import numpy as np

from bnpkit import validation


def test_masked_entries_are_missing():
    assert np.isnan(validation.require_observations("x", np.ma.masked_equal([[1, -99]], -99))).tolist() == [
        [False, True]
    ]
