"""Mutants per second of `claimbook audit` and of mutmut, on the same model and the same assertions.

python benchmarks/audit.py PATH_TO_MUTMUT [REPEATS]

Install mutmut, pytest and NumPy in an environment of their own. Each tool runs all its mutants from a cold start with
one job, and the two alternate. claimbook is timed twice: on the assertions written as a check, and on mutmut's own
pytest file with a claim marker.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from timing import show_target

MODEL = """\
import math

import numpy as np


def compute_welch_statistic(a, b):
    variance = np.var(a, ddof=1) / len(a) + np.var(b, ddof=1) / len(b)
    return (np.mean(a) - np.mean(b)) / math.sqrt(variance)


def fit_slope(x, y):
    dx, dy = x - x.mean(), y - y.mean()
    return (dx * dy).sum() / (dx**2).sum()


def compute_erlang_loss(load, servers):
    loss = 1.0
    for count in range(1, servers + 1):
        loss = load * loss / (count + load * loss)
    return loss


def compute_annuity(principal, rate, years):
    growth = (1 + rate / 12) ** (12 * years)
    return principal * rate / 12 * growth / (growth - 1)


def integrate_simpson(function, low, high, steps):
    width = (high - low) / steps
    total = function(low) + function(high)
    for index in range(1, steps):
        total += (4 if index % 2 == 1 else 2) * function(low + index * width)
    return total * width / 3


def compute_epidemic_peak(beta, gamma, days):
    susceptible, infected, peak = 0.99, 0.01, 0.0
    for _ in range(days):
        infections = beta * susceptible * infected
        susceptible -= infections
        infected += infections - gamma * infected
        peak = max(peak, infected)
    return peak
"""
ASSERTIONS = {
    "model.compute_welch_statistic(np.array([1.0, 2, 6]), np.array([0.0, 1, 1, 2]))": 2 / (7 / 3 + 1 / 6) ** 0.5,
    "model.fit_slope(np.arange(5.0), 3 * np.arange(5.0) + 1)": 3,
    "model.compute_erlang_loss(2, 3)": 4 / 19,
    "model.compute_annuity(1000, 0.12, 1)": 10 / (1 - 1.01**-12),
    "model.integrate_simpson(lambda x: x**3, 1, 3, 10)": 20,
    "model.compute_epidemic_peak(0.5, 0.1, 2)": 0.01395 * (0.9 + 0.5 * 0.98505),
}
IMPORTS = "import numpy as np\nimport pytest\n\nimport model\n\n"
TEST = (
    IMPORTS
    + '\n@pytest.mark.claim("CLAIM-001")\ndef test_model():\n'
    + "".join(f"    assert abs({call} - {expected!r}) <= 1e-9\n" for call, expected in ASSERTIONS.items())
)
CHECK = (
    IMPORTS.replace("import pytest", "from claimbook import check")
    + '\n@check("CLAIM-001")\ndef check_model(run):\n'
    + "".join(
        f'    run.value("x{index}", {call}, equals={expected!r}, within=1e-9)\n'
        for index, (call, expected) in enumerate(ASSERTIONS.items())
    )
)
MUTMUT_SETTINGS = """\
[tool.mutmut]
source_paths = ["model.py"]
[tool.pytest.ini_options]
markers = ["claim"]
"""


class Timing(NamedTuple):
    mutant_count: int
    seconds: float


def write_files(root: Path, contents: dict[str, str]) -> None:
    """Replace `root` with a directory that has `contents`, by path."""
    shutil.rmtree(root, ignore_errors=True)
    for path, text in contents.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def time_command(root: Path, *command: str) -> tuple[str, float]:
    """Run `command` in `root`, and return its output and its wall time."""
    start_time = time.perf_counter()
    output = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout
    return output, time.perf_counter() - start_time


def time_claimbook(root: Path, path: str, source: str) -> Timing:
    """Audit a new record whose only check is `source` at `path`."""
    claim = "---\ntitle: The model is right\n---\n"
    write_files(root, {"models/model.py": MODEL, path: source, "record/claims.d/CLAIM-001.md": claim})
    output, seconds = time_command(root, sys.executable, "-m", "claimbook", "audit", "--all", "--jobs", "1", "--json")
    (audit,) = json.loads(output)
    assert audit["status"] == "sensitive", audit
    return Timing(audit["mutant_count"], seconds)


def time_mutmut(root: Path, executable: str) -> Timing:
    """Run the mutmut at `executable` on a new project."""
    write_files(root, {"model.py": MODEL, "tests/test_model.py": TEST, "pyproject.toml": MUTMUT_SETTINGS})
    _, seconds = time_command(root, executable, "run", "--max-children", "1")
    exit_codes = json.loads((root / "mutants/model.py.meta").read_text())["exit_code_by_key"]
    assert None not in exit_codes.values()
    return Timing(len(exit_codes), seconds)


def run_benchmark(mutmut: str, repeat_count: int) -> bool:
    """Print the median rate of each tool, and return whether claimbook meets its targets."""
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory) / "project"
        rounds = [
            {
                "mutmut": time_mutmut(root, mutmut),
                "claimbook, check": time_claimbook(root, "checks/exact.py", CHECK),
                "claimbook, pytest": time_claimbook(root, "tests/test_model.py", TEST),
            }
            for _ in range(repeat_count)
        ]
    rates = {}
    for tool in rounds[0]:
        rates[tool] = statistics.median(timings[tool].mutant_count / timings[tool].seconds for timings in rounds)
        print(f"{tool:<20} {rounds[0][tool].mutant_count:4} mutants {rates[tool]:7.1f} per second")
    results = [show_target(f"{tool} / mutmut", rates[tool] / rates["mutmut"], at_least=2) for tool in list(rates)[1:]]
    return all(results)


if __name__ == "__main__":
    sys.exit(not run_benchmark(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 3))
