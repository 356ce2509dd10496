"""Programs that follow the manual of version 0.1.0 keep working.

names.txt lists each name that this manual or its example's checks use, followed by the parameters that they show.
examples/ holds its code blocks. Neither may be edited to make a test pass.
"""

import inspect
import pkgutil
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

from bnpkit import Posterior
from bnpkit.inference.protocol import Draw
from claimbook import Record, Run

DIRECTORY = Path(__file__).parent
EXAMPLES = DIRECTORY / "examples"


def test_every_released_name_and_parameter_exists():
    lines = (DIRECTORY / "names.txt").read_text(encoding="utf-8").splitlines()
    missing = []
    for name, *parameters in map(str.split, lines):
        try:
            value = pkgutil.resolve_name(name)
        except (AttributeError, ImportError):
            missing.append(name)
            continue
        actual = inspect.signature(value).parameters if parameters else {}
        missing += [f"{name}({parameter}=)" for parameter in parameters if parameter not in actual]
    assert len(lines) > 200
    assert not missing, "\n".join(missing)


def test_the_released_tutorial_runs_unchanged(tmp_path):
    script = f'claimbook() {{ {shlex.quote(sys.executable)} -m claimbook "$@"; }}\n. "$0"'
    process = subprocess.run(["sh", "-ec", script, EXAMPLES / "tutorial.sh"], cwd=tmp_path, capture_output=True)
    assert process.returncode == 0, process.stderr
    verification = Record(tmp_path / "intervals").verify()
    assert [claim.verdict for claim in verification.claims] == ["holds", "fails"]
    assert [quote.status for quote in verification.quotes] == ["agrees"]


def test_the_released_checks_hold_when_called_directly():
    names, run = runpy.run_path(str(EXAMPLES / "checks.txt")), Run()
    names["variance_is_unbiased"](run, 5)
    names["median_beats_mean"](run)
    assert [finding.verdict for finding in run.findings] == ["holds", "holds", None]


def test_the_released_python_example_runs_unchanged(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path(str(EXAMPLES / "database.txt"))["row"].id == "NOTE-001#C1"


@pytest.mark.filterwarnings("ignore::bnpkit.inference.diagnostics.ConvergenceWarning")  # The examples are short.
@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("models_*.txt")), ids=lambda path: path.stem)
def test_the_released_model_examples_run_unchanged(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(path), run_name="__main__")
    pyplot.close("all")
    assert any(isinstance(value, Posterior | Draw) for value in names.values())
