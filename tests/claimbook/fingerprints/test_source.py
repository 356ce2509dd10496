import pytest

from claimbook.fingerprints.source import fingerprint_source

MODULE = """
import numpy as np
from claimbook import check
LIMIT = 3
def fit(x, scale=1): return x
class Model:
    def predict(self): return 1
"""


def fingerprint(text):
    return fingerprint_source(text.encode())


def test_comments_docstrings_and_layout_do_not_count():
    plain = "def f(x):\n    return (x + 1, 'a')\n"
    decorated = '"""Doc."""\r\n# note\r\ndef f(x):\r\n\t"""Doc."""\r\n\treturn x+1, "a"  # why\r\n'
    assert fingerprint(plain) == fingerprint(decorated)


def test_similar_code_has_distinct_fingerprints():
    sources = ["x = 1", "x = 1.0", "x = True", "x = '1'", "x = b'1'", "x = None", "x = [1]", "x = 1,", "y = 1"]
    sources += ["x[1:]", "x[:1]", "f(a, *b)", "f(*a, b)", "{a: b, **c}", "{**b, a: c}", "f'{x}'", "f'{x!r}'"]
    sources += ["if a:\n b\n c", "if a:\n b\nc", "if a:\n b\nelse:\n c", "x = (", "x = ["]
    assert len({fingerprint(source).top_level for source in sources}) == len(sources)


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [("return x", "return -x", "fit"), ("scale=1", "scale=2", "fit"), ("return 1", "return 2", "Model.predict")],
)
def test_editing_a_function_changes_only_its_fingerprint(old, new, name):
    before, after = fingerprint(MODULE), fingerprint(MODULE.replace(old, new))
    assert before.top_level == after.top_level and before.whole_file != after.whole_file
    assert [key for key in before.functions if before.functions[key] != after.functions[key]] == [name]


@pytest.mark.parametrize(
    "addition", ["def plot(x: np.ndarray = LIMIT): pass", "@check('A-1', regimes=dict(a=1))\ndef other(run, a): pass"]
)
def test_a_new_function_without_effects_leaves_the_top_level_unchanged(addition):
    assert fingerprint(MODULE + addition).top_level == fingerprint(MODULE).top_level


@pytest.mark.parametrize(
    "addition",
    [
        "def sum(x): pass",
        "def np(): pass",
        "def fit(): pass",
        "def __getattr__(name): pass",
        "@register\ndef plot(): pass",
        "def plot(x=print()): pass",
        "def plot(x: Undefined): pass",
        "def plot(x, x): pass",
        "    def __len__(self): return 0",
    ],
)
def test_a_new_function_that_can_affect_other_code_changes_the_top_level(addition):
    assert fingerprint(MODULE + addition).top_level != fingerprint(MODULE).top_level


def test_moving_a_definition_past_a_new_value_of_its_default_changes_the_top_level():
    first, second = "N = 1\ndef f(x=N): pass\nN = 2", "N = 1\nN = 2\ndef f(x=N): pass"
    assert fingerprint(first).top_level != fingerprint(second).top_level
