"""pytest tests, a notebook and a script under `claimbook verify`, against running them directly. Times are wall times.

python benchmarks/check_types.py [pytest] [notebook] [script]

Each command of a pair runs in turn, and the medians are compared. Every `verify` starts without evidence.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import nbformat.v4

from timing import show_target, show_time

REPEAT_COUNT = 3
TEST_COUNT = 40
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
# claimbook gives checks one BLAS thread, so the direct runs get the same.
ENVIRONMENT |= {"OPENBLAS_NUM_THREADS": "1", "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
VERIFY = (sys.executable, "-m", "claimbook", "verify")

TEST = """

@pytest.mark.claim("CLAIM-001")
def test_{index}():
    assert stats.norm.cdf({index}) >= 0.5
"""
CELLS = (
    "# claimbook: CLAIM-001 --assertions\nimport numpy as np\nimport pandas as pd",
    "frame = pd.DataFrame({'x': np.arange(1000.0)})\nframe['y'] = 2 * frame.x",
    "assert np.polyfit(frame.x, frame.y, 1)[0] > 1",
)
SCRIPT = """# claimbook: CLAIM-001 --assertions
slopes <- sapply(1:32, function(index) coef(lm(mpg ~ wt, mtcars[-index, ]))[["wt"]])
stopifnot(slopes < 0)
"""


def measure_medians(root: Path, *commands: Sequence[str]) -> list[float]:
    """Return the median seconds of each of `commands` in `root`, after one round that fills the caches."""
    durations: list[list[float]] = [[] for _ in commands]
    for _ in range(REPEAT_COUNT + 1):
        shutil.rmtree(root / "record/evidence", ignore_errors=True)
        for command, seconds in zip(commands, durations, strict=True):
            start_time = time.perf_counter()
            subprocess.run(command, cwd=root, env=ENVIRONMENT, check=True, capture_output=True)
            seconds.append(time.perf_counter() - start_time)
    return [statistics.median(seconds[1:]) for seconds in durations]


def print_ratio(label: str, seconds: float, baseline_seconds: float, target_ratio: float) -> None:
    """Print `seconds` as a multiple of `baseline_seconds`, and whether that is within `target_ratio`."""
    show_time(f"{label}: verify", seconds)
    show_time(f"{label}: baseline", baseline_seconds)
    show_target(f"{label}: ratio", seconds / baseline_seconds, at_most=target_ratio)


def measure_pytest(root: Path) -> None:
    """Compare marked tests that use SciPy with plain pytest."""
    tests = "".join(TEST.format(index=index) for index in range(TEST_COUNT))
    (root / "checks/test_all.py").write_text(f"import pytest\nfrom scipy import stats\n{tests}")
    seconds, baseline_seconds = measure_medians(root, VERIFY, (sys.executable, "-m", "pytest", "-q", "checks"))
    print_ratio(f"{TEST_COUNT} marked tests", seconds, baseline_seconds, 2)


def measure_notebook(root: Path) -> None:
    """Compare a notebook that uses pandas with `jupyter execute`."""
    cells = [nbformat.v4.new_code_cell(source) for source in CELLS]  # type: ignore[no-untyped-call]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), root / "checks/fit.ipynb")  # type: ignore[no-untyped-call]
    seconds, baseline_seconds = measure_medians(root, VERIFY, ("jupyter", "execute", "checks/fit.ipynb"))
    print_ratio("a notebook", seconds, baseline_seconds, 1.2)


def measure_script(root: Path) -> None:
    """Compare an R script with Rscript plus claimbook's start-up, which is a `verify` of an empty check."""
    (root / "checks/fit.R").write_text(SCRIPT)
    (root / "checks/empty.py").write_text(
        "from claimbook import check\n@check()\ndef it(run):\n    run.value('x', 1)\n"
    )
    commands = (*VERIFY, "fit"), ("Rscript", "checks/fit.R"), (*VERIFY, "empty.it")
    seconds, direct_seconds, startup_seconds = measure_medians(root, *commands)
    print_ratio("an R script", seconds, direct_seconds + startup_seconds, 1.2)
    print(f"  of the baseline, {direct_seconds:.2f} s is Rscript and {startup_seconds:.2f} s is start-up")


def main() -> None:
    """Run the measurements that the command line names, or all of them."""
    measurements = {"pytest": measure_pytest, "notebook": measure_notebook, "script": measure_script}
    for name in sys.argv[1:] or measurements:
        with tempfile.TemporaryDirectory() as directory:
            root = Path(directory)
            (root / "checks").mkdir()
            (root / "record/claims.d").mkdir(parents=True)
            (root / "record/claims.d/CLAIM-001.md").write_text("---\ntitle: A claim\n---\n")
            measurements[name](root)


if __name__ == "__main__":
    main()
