"""After any sequence of edits, `verify` gives what a run from scratch gives."""

import random
import shutil

import pytest

from claimbook import Record
from lab import Lab

CHECKS = {
    "function": "import m; x = m.first()",
    "dynamic": "import m; x = getattr(m, open('data/name').read())()",
    "method": "import m; x = m.Model().predict()",
    "optional": "import m; x = m.extra() if hasattr(m, 'extra') else int(os.path.exists('data/flag'))",
    "listing": "x = sum(int(path.read_text()) for path in Path('data').glob('*.txt'))",
    "shell": "import subprocess; x = int(subprocess.check_output(['sh', 'run.sh']))",
    "cached": "import m; x = m.cached(int(os.getenv('SHIFT', 0)))",
    "reader": "x = int(open('derived').read())",
    "writer": "import m; x = m.second(); Path('derived').write_text(str(x))",
}
MODEL = """
from claimbook import cache_result
import helper
OFFSET = {offset}
def first(): return {first} + OFFSET
def second(): return helper.get_value() + {second}
@cache_result
def cached(shift): return first() + shift + int(open('data/a.txt').read())
class Model:
    def predict(self): return {method} + int(open('data/a.txt').read())
"""


def apply_edit(lab, rng, parameters, monkeypatch):
    value = rng.randrange(3)
    match rng.choice(["code", "code", "code", "data", "toggle", "variable", "name"]):
        case "code":
            parameters[rng.choice(sorted(parameters))] = value
        case "data":
            lab.write("data/a.txt", str(value))
        case "toggle":
            path = rng.choice(["data/b.txt", "data/flag", "models/helper.py"])
            content = "def get_value(): return 5" if path.endswith(".py") else "1"
            (lab.root / path).unlink() if (lab.root / path).exists() else lab.write(path, content)
        case "variable":
            monkeypatch.setenv("SHIFT", str(value))
        case "name":
            lab.write("data/name", rng.choice(["first", "second"]))
    write_code(lab, parameters)


def write_code(lab, parameters):
    lab.write("models/m.py", MODEL.format(**parameters) + "def extra(): return 7" * (parameters["extra"] == 1))
    lab.write("checks/helper.py", f"def get_value(): return {parameters['helper']}")
    lab.write("constants.sh", f"BASE={parameters['shell']}")


def get_results(lab):
    lab.verify()
    query = "SELECT check_id, estimate FROM results JOIN findings USING (run, regime) ORDER BY check_id"
    return lab.get_verdicts(), Record(lab.root).sql(query).rows


@pytest.mark.parametrize("seed", [0])
def test_verify_agrees_with_a_run_from_scratch_after_any_edits(lab, tmp_path, monkeypatch, is_traced, seed):
    rng = random.Random(f"{seed} {is_traced}")
    parameters = dict.fromkeys(["offset", "first", "second", "method", "helper", "shell", "extra"], 0)
    for path, content in {
        "data/a.txt": "0",
        "data/name": "first",
        "run.sh": ". ./constants.sh; echo $((BASE + ${SHIFT:-0}))",
    }.items():
        lab.write(path, content)
    for name, body in CHECKS.items():
        lab.check(name, f"{body}\nrun.value('x', x, below=2)", "replicates=1")
    write_code(lab, parameters)
    lab.verify()
    for step in range(5):
        for _ in range(rng.randint(1, 3)):
            apply_edit(lab, rng, parameters, monkeypatch)
        generated = shutil.ignore_patterns(".claimbook", "evidence", "derived")
        scratch = Lab(shutil.copytree(lab.root, tmp_path / f"scratch{step}", ignore=generated))
        scratch.claims = lab.claims
        verdicts, estimates = get_results(lab)
        assert (verdicts, estimates) == get_results(scratch) and set(verdicts.values()) <= {"holds", "fails"}
