"""Running checks, against pytest and pytest-testmon, and the cost of tracing. All times are wall times.

python benchmarks/engine.py [CHECK_COUNT]                 needs pytest-testmon for the comparison after an edit
python benchmarks/engine.py current [OTHER_PYTHON]        1,000 current checks, against another installation
python benchmarks/engine.py tracing [CHECK ...]           the worked record's checks, with the tracer and without
"""

import importlib.util
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from timing import show_target, show_time

REPOSITORY = Path(__file__).parent.parent
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
# claimbook gives checks one BLAS thread, so pytest gets the same.
ENVIRONMENT |= {"OPENBLAS_NUM_THREADS": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
VERIFY = (sys.executable, "-m", "claimbook", "verify")
PYTEST = (sys.executable, "-m", "pytest", "-q", "-o", "pythonpath=models", "tests")
TESTMON = (*PYTEST, "-p", "testmon.pytest_testmon", "--testmon")
REPEAT_COUNT = 5

FUNCTION = "\n\ndef f{index}():\n    return {index} + 0\n"
CHECK = '\n\n@check()\ndef check_{index}(run):\n    run.expect("x", model.f{index}() >= {index})\n'
TEST = "\n\ndef test_{index}():\n    assert model.f{index}() >= {index}\n"


def write_project(root: Path, check_count: int, imports: str = "import scipy.stats\n") -> None:
    """Write checks in one file, and the same as tests, each calling its own function of one module."""
    headers = {
        "models/model.py": (imports, FUNCTION),
        "checks/all.py": ("import model\nfrom claimbook import check\n", CHECK),
        "tests/test_all.py": ("import model\n", TEST),
    }
    (root / "record").mkdir(parents=True)
    for path, (header, template) in headers.items():
        (root / path).parent.mkdir()
        (root / path).write_text(header + "".join(template.format(index=index) for index in range(check_count)))


def time_command(command: Sequence[str], root: Path, **variables: str) -> float:
    """Return the seconds that one run of `command` takes."""
    start = time.perf_counter()
    subprocess.run(command, cwd=root, env=ENVIRONMENT | variables, check=True, capture_output=True)
    return time.perf_counter() - start


def compare_times(measures: dict[str, Callable[[], float]], repeat_count: int = REPEAT_COUNT) -> float:
    """Alternate between two measurements, print the median of each, and return the ratio of the first to the second."""
    rounds = [[measure() for measure in measures.values()] for _ in range(repeat_count)]
    first, second = map(statistics.median, zip(*rounds, strict=True))
    for label, seconds in zip(measures, (first, second), strict=True):
        show_time(label, seconds)
    return float(first / second)


def benchmark_running(root: Path, check_count: int) -> bool:
    """Compare a run from scratch with pytest, and a run after one edit with pytest-testmon."""
    write_project(root, check_count)
    repeat_count, edit_numbers = REPEAT_COUNT if check_count < 500 else 1, itertools.count()

    def time_cold(command: Sequence[str]) -> float:
        for name in (".claimbook", "record/evidence", "models/__pycache__", "tests/__pycache__"):
            shutil.rmtree(root / name, ignore_errors=True)
        return time_command(command, root)

    def time_after_edit(command: Sequence[str]) -> float:
        source, number = (root / "models/model.py").read_text(), next(edit_numbers)
        (root / "models/model.py").write_text(source.replace(f"return 0 + {number}\n", f"return 0 + {number + 1}\n"))
        return time_command(command, root)

    measures = {f"verify, {check_count:,} checks": lambda: time_cold(VERIFY), "pytest": lambda: time_cold(PYTEST)}
    is_met = show_target("verify ÷ pytest", compare_times(measures, repeat_count), at_most=2)
    if not importlib.util.find_spec("testmon"):
        print("pytest-testmon is not installed, so the time after an edit is not compared.")
        return is_met
    time_command(VERIFY, root)
    time_command(TESTMON, root)
    measures = {
        "verify, after one edit": lambda: time_after_edit(VERIFY),
        "pytest-testmon": lambda: time_after_edit(TESTMON),
    }
    return show_target("pytest-testmon ÷ verify", 1 / compare_times(measures), at_least=1) and is_met


def benchmark_current(root: Path, other_python: str, check_count: int = 1000) -> bool:
    """Compare `verify` of current checks with the same command of the installation of `other_python`."""
    commands = {root / "this": VERIFY, root / "other": (other_python, *VERIFY[1:])}
    for directory, command in commands.items():
        write_project(directory, check_count, imports="")
        time_command(command, directory)
    # A file is read again by each command until its times are two seconds old.
    time.sleep(2)
    this, other = commands
    measures = {
        f"verify, {check_count:,} current checks": lambda: time_command(commands[this], this),
        "the other installation": lambda: time_command(commands[other], other),
    }
    return show_target("this ÷ the other", compare_times(measures, 11), at_most=1)


def benchmark_tracing(root: Path, checks: Sequence[str]) -> bool:
    """Compare reruns of the worked record's `checks`, or of all, with the tracer and without."""
    for name in ("record", "checks"):
        shutil.copytree(REPOSITORY / name, root / name, ignore=shutil.ignore_patterns("evidence"))
    command = (*VERIFY, "--rerun", *checks)
    time_command(command, root)
    measures = {
        "with the tracer": lambda: time_command(command, root, CLAIMBOOK_TRACER="on"),
        "without": lambda: time_command(command, root, CLAIMBOOK_TRACER="off"),
    }
    return show_target("with ÷ without", compare_times(measures, 3), at_most=1.1)


def run_benchmark(root: Path, arguments: list[str]) -> bool:
    """Run the benchmark that the command line names in `root`, and return whether its targets hold."""
    match arguments:
        case ["current", *other_python]:
            return benchmark_current(root, other_python[0] if other_python else sys.executable)
        case ["tracing", *checks]:
            return benchmark_tracing(root, checks)
    return benchmark_running(root, int(arguments[0]) if arguments else 60)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        sys.exit(not run_benchmark(Path(temporary_directory), sys.argv[1:]))
