import pytest

from claimbook.checks.collectors.python import collect_checks

SOURCE = b'''\
import claimbook as cb
import numpy as np
from bnpkit import IBP, CRP
SIZES = {"small": 1, "large": 10 ** 3}

def draw():
    return IBP(np.e)

@cb.check("NOTE-2#C1", "THEORY-001", regimes=SIZES, timeout=20 * 60, inputs=["data/*.csv"])
def first(run, size):
    """What it does."""
    draw()

raise SystemExit
'''


def test_a_check_is_read_without_running_its_file():
    (check,) = collect_checks("checks/sub/x.py", SOURCE).checks
    assert (check.id, check.line, check.end_line, check.doc) == ("sub.x.first", 9, 12, "What it does.")
    assert (check.claims, check.regimes) == (("NOTE-2#C1", "THEORY-001"), ("small", "large"))
    assert (check.timeout, check.inputs, check.names) == (1200, ("data/*.csv",), ("bnpkit.IBP", "numpy.e"))
    assert not check.broken


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('@check("A-1", f"A-{n}")\ndef f(run): pass', "literal"),
        ('@check("A-1", regimes={str(n): n for n in x})\ndef f(run): pass', "literal names"),
        ('@check("A-1", regimes={})\ndef f(run): pass', "literal names"),
        ('@check("A-1", regimes={"a": 1, "a": 2})\ndef f(run): pass', "same name"),
        ('@check("A-1", regime={"a": 1})\ndef f(run): pass', "not regime"),
        ('@check("A-1", timeout=-1)\ndef f(run): pass', "positive"),
        ('@check("A-1", replicates=0)\ndef f(run): pass', "integer from 1"),
        ('@check("A-1", regimes={"a": 1}, descriptions={"b": "B"})\ndef f(run): pass', "'b', which is not"),
        ('@check("A-1")\nasync def f(run): pass', "plain function"),
        ('class C:\n    @check("A-1")\n    def f(run): pass', "top level"),
        ('@check("A-1")\ndef f(run): pass\n@check()\ndef f(run): pass', "also defined"),
        ('@check("A-1")\ndef f(run:\n    pass', "SyntaxError"),
        ('@check("A-1"\ndef f(run): pass', "SyntaxError"),
        ('check("A-1")\ndef f(run) pass', "SyntaxError"),
        ('@check("A-1")\ndef f(run): pass\0', "SyntaxError"),
    ],
)
def test_a_check_that_cannot_run_keeps_its_claims_and_names_the_cause(text, cause):
    check_file = collect_checks("checks/x.py", f"from claimbook import check\n{text}\n".encode())
    (check,) = check_file.checks
    assert cause in check.broken and check.claims == ("A-1",)
    assert cause in check_file.problems[0].message


def test_another_librarys_check_is_not_collected():
    assert not collect_checks("checks/x.py", b"from pandera import check\n@check('a')\ndef f(): pass\n").checks


def test_descriptions_follow_the_order_of_the_regimes():
    decorator = b'@check(regimes={"a": 1, "b": 2}, descriptions={"b": "Two\\n  points."}, replicates=3)'
    (check,) = collect_checks("checks/x.py", decorator + b"\ndef f(run, size): pass").checks
    assert (check.regime_descriptions, check.replicates) == (("", "Two points."), 3)
