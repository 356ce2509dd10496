import shutil

import pytest

from scratch import Scratch

CHECKS = """
from matplotlib.figure import Figure

@check("CLAIM-001")
def slope(run):
    run.expect("fitted", True)
    run.value("beta", 0.11042)
    run.value("shift", -0.2519)
    run.value("p value", 0.00031)
    run.value("row_count", 10432)
    run.value("accuracy", 0.8731)
    run.mean("coin", lambda rng, n: rng.random(n), precision=0.01)
    rows = [["ours", 0.8731, 1200], ["[a] 50% & $x_1$ \\\\input{b} α--<", -0.5, 34000], ["*none*", None, 7]]
    run.table("scores", rows, columns=["method", "top_1", "n"])
    axes = Figure(figsize=(3, 2)).subplots()
    axes.plot([0, 1], [0, 1])
    run.figure("line", axes)

@check("CLAIM-002")
def refutation(run):
    run.expect("false", False)
"""


@pytest.fixture(scope="session")
def verified_root(tmp_path_factory):
    book = Scratch(tmp_path_factory.mktemp("verified") / "book")
    book.write("pyproject.toml", '[tool.claimbook]\nmanuscripts = ["paper/*.tex", "paper/*.qmd"]\n')
    book.write_entry("CLAIM-001")
    book.write_entry("CLAIM-002", "status: Rejected")
    book.write_entry("CLAIM-003", "rests_on: [CLAIM-002]")
    book.write_checks("fit", CHECKS)
    book.record.verify(jobs=1)
    return book.root


@pytest.fixture
def book(verified_root, tmp_path):
    """A copy of a record whose checks have current evidence."""
    shutil.copytree(verified_root, tmp_path / "book")
    return Scratch(tmp_path / "book")


@pytest.fixture
def record(book):
    return book.record
