"""The JIT decorators."""

import gc
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest

import bnpkit
from bnpkit.jit import jit, jit_no_alloc, pass_by_reference
from bnpkit.jit_numerics import sample_categorical

# Without private linking, the last sum depends on whether `add_values` was compiled or loaded, and by which caller.
SCRIPT = """
import numpy as np
from bnpkit.jit import jit, jit_fastmath

@jit
def add_values(values):
    total = 0.0
    for index in range(len(values)):
        total += values[index]
    return total

@jit_fastmath
def call_with_fastmath(values):
    return add_values(values)

values = np.random.default_rng(0).normal(size=1000)
call_with_fastmath(values)
print(add_values(values) == np.cumsum(values)[-1], add_values(values).hex(), len(add_values.stats.cache_hits))
"""


def test_results_are_the_same_whether_code_is_compiled_or_loaded(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(Path(bnpkit.__file__).parents[1])}
    compiled, loaded = (
        subprocess.check_output([sys.executable, tmp_path / "script.py"], env=environment, text=True).split()
        for _ in range(2)
    )
    assert compiled == ["True", loaded[1], "0"]
    assert loaded == ["True", compiled[1], "1"]


def test_plain_numba_code_can_call_a_function_and_what_it_has_already_compiled():
    weights = np.array([0.0, 1.0])
    assert sample_categorical(np.random.default_rng(0), weights, 2) == 1
    index, uniform = numba.njit(lambda rng: (sample_categorical(rng, weights, 2), rng.random()))(
        np.random.default_rng(0)
    )
    assert (index, uniform) == (1, np.random.default_rng(0).random(2)[1])


def test_compilation_can_be_disabled(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    assert jit(compute_square) is compute_square


def compute_square(value):
    return value**2


@pass_by_reference
class Counter(NamedTuple):
    totals: np.ndarray
    step: float


@pass_by_reference
class CounterPair(NamedTuple):
    first: Counter
    second: Counter


def advance_counters(pair):
    pair.first.totals[0] += pair.first.step
    pair.second.totals[0] += pair.second.step + pair.first.totals[0]


@pytest.mark.parametrize("decorator", [jit, jit_no_alloc])
def test_nested_tuples_passed_by_reference_are_updated_in_place_and_released(decorator, monkeypatch):
    monkeypatch.setattr(numba.core.dispatcher.Dispatcher, "enable_caching", lambda self: None)
    advance, totals = decorator(advance_counters), np.zeros(1)
    advance(CounterPair(Counter(totals, 1.0), Counter(np.zeros(1), 1.0)))
    gc.collect()
    reference_count = sys.getrefcount(totals)
    advance(CounterPair(Counter(totals, 2.0), Counter(totals, 4.0)))
    assert totals[0] == 10
    assert sys.getrefcount(totals) == reference_count
