"""The starting file that `add check` writes for each type of check. Each is an error until it is filled in."""

import json
from typing import NamedTuple

_FUNCTION = '''from claimbook import Run, check


# {text}
@check("{claim}")
def as_stated(run: Run) -> None:
    """Say what is run, and what it does and does not establish."""
    # run.expect("an exact fact", 1 + 1 == 2)
    # run.value("a number", 0.1 + 0.2, equals=0.3, within=1e-12)
    # run.mean("a simulated mean", lambda rng, n: rng.normal(size=n), equals=0, within=0.05)
    raise NotImplementedError("this check has not been written yet")
'''
_PYTEST = '''import pytest


# {text}
@pytest.mark.claim("{claim}")
def test_as_stated():
    """Say what is run, and what it does and does not establish."""
    # assert 0.1 + 0.2 == pytest.approx(0.3)
    raise NotImplementedError("this check has not been written yet")
'''
_R = """# claimbook: {claim}
# The claim: {text}
source(Sys.getenv("CLAIMBOOK_R"))

# claimbook_expect("an exact fact", 1 + 1 == 2)
# claimbook_value("slope", coef(lm(mpg ~ wt, mtcars))[["wt"]], below = 0)
stop("this check has not been written yet")
"""
_NOTEBOOK_CELL = """# claimbook: {claim}
# The claim: {text}
import claimbook

run = claimbook.get_run()
# run.expect("an exact fact", 1 + 1 == 2)
# run.value("a number", 0.1 + 0.2, equals=0.3, within=1e-12)
raise NotImplementedError("this check has not been written yet")"""


class CheckTemplate(NamedTuple):
    """`file_name` and `check_id` have the field `stem`, and `source` has the fields `claim` and `text`."""

    file_name: str
    check_id: str
    source: str

    def render_source(self, claim: str, text: str) -> str:
        """Return the file's content for the claim with the address `claim` and the one-line wording `text`."""
        source = self.source.format(claim=claim, text=text)
        return _format_notebook(source) if self.file_name.endswith(".ipynb") else source


CHECK_TEMPLATES = {
    "function": CheckTemplate("{stem}.py", "{stem}.as_stated", _FUNCTION),
    "pytest": CheckTemplate("test_{stem}.py", "test_{stem}.test_as_stated", _PYTEST),
    "notebook": CheckTemplate("{stem}.ipynb", "{stem}", _NOTEBOOK_CELL),
    "r": CheckTemplate("{stem}.R", "{stem}", _R),
}


def _format_notebook(source: str) -> str:
    cell: dict[str, object] = {
        "cell_type": "code",
        "id": "check",
        "metadata": {},
        "execution_count": None,
        "outputs": [],
    }
    notebook = {
        "cells": [cell | {"source": source.splitlines(keepends=True)}],
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"
