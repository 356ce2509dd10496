import json

import pytest

from claimbook.evidence.definition import CheckDefinition
from claimbook.runner.mutation.selection import InputFile, select_mutants

MODEL = (
    "def scale(x):\n    return helper(x) * 3\n\ndef helper(x):\n    return x + 1\n\ndef register():\n    return 1 - 1\n"
)
NOTEBOOK = json.dumps({"cells": [{"cell_type": "code", "source": ["x = f(1)\n", "y = x / 2"]}]})


def list_locations(check_path, source, end_line=2, **other_files):
    check = CheckDefinition("trial.it", check_path, 1, end_line)
    contents = {check_path: source} | {
        path.replace("__", "/").replace("_", "."): text for path, text in other_files.items()
    }
    files = [InputFile(path, f"/record/{path}", text.encode(), {"*"}) for path, text in contents.items()]
    mutants = select_mutants(check, files).mutants
    assert len({mutant.id for mutant in mutants}) == len(mutants)
    return list(dict.fromkeys((mutant.path, mutant.mutation.line) for mutant in mutants))


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("checks/trial.py", "def it(run):\n    run.value('x', scale(2) - 1, above=0)\n"),
        ("checks/trial.ipynb", NOTEBOOK.replace("f(1)", "scale(1)")),
        ("checks/trial.sh", "python -c 'import model; print(model.scale(1))'"),
    ],
)
def test_only_the_model_is_mutated_and_its_nearest_function_first(path, source):
    assert list_locations(path, source, models__model_py=MODEL) == [("models/model.py", line) for line in (2, 5, 8)]


def test_a_model_that_only_ran_on_import_does_not_hide_the_checks_own_functions():
    source = "def it(run):\n    run.value('x', own(2) - 1, above=0)\n\ndef own(x):\n    return x * x\n"
    assert list_locations("checks/trial.py", source, models__model_py=MODEL) == [("checks/trial.py", 5)]


def test_the_top_level_of_a_script_that_the_check_executes_is_mutated():
    source = "def it(run):\n    run.value('x', float(check_output(['python', 'analysis.py'])), above=0)\n"
    assert list_locations("checks/trial.py", source, analysis_py="x = f()\nwrite(x - 1)\n")[0] == ("analysis.py", 2)


def test_a_script_that_reports_literals_has_no_mutants():
    assert list_locations("checks/trial.py", "line = {'name': 'x', 'value': 1, 'above': 0}\n", end_line=1) == []


def test_a_notebook_without_a_model_has_its_cells_mutated():
    files = [InputFile("checks/trial.ipynb", "/record/checks/trial.ipynb", NOTEBOOK.encode(), set())]
    mutation = select_mutants(CheckDefinition("trial", files[0].path, 1, 1), files).mutants[0].mutation
    assert mutation.change == "cell 1, line 2: x / 2 → x * 2"
    assert json.loads(mutation.build_content())["cells"][0]["source"] == "x = f(1)\ny = (x * 2)"
