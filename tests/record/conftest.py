"""Lets these tests import the checks by their plain names, as the checks import each other."""

import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[2] / "checks"))


@pytest.fixture
def seed_default_rng(monkeypatch):
    """Give `default_rng()` a fixed seed, as claimbook does inside a `cache_result` function."""
    monkeypatch.setattr(np.random, "default_rng", lambda seed=0, create=np.random.default_rng: create(seed))
