"""Time whole commands, and measure the memory of all their processes."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

CLAIMBOOK = (sys.executable, "-m", "claimbook")
# As on a user's machine, Python keeps its bytecode.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
ENVIRONMENT["LURIA_TREE_SITTER"] = "0"


def start_command(command: Sequence[str], directory: Path) -> subprocess.Popen[bytes]:
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, cwd=directory, env=ENVIRONMENT, stdin=quiet, stdout=quiet, stderr=quiet)


def measure_wall_time(command: Sequence[str], directory: Path, *, may_fail: bool = False) -> float:
    """Return the wall time of one run."""
    start_time = time.perf_counter()
    if (status := start_command(command, directory).wait()) and not may_fail:
        raise subprocess.CalledProcessError(status, command)
    return time.perf_counter() - start_time


def measure_median(measure: Callable[[], float], repeats: int, prepare: Callable[[], object] = lambda: None) -> float:
    """Return the median of several measurements, each after `prepare` and with the disk flushed."""
    values = []
    for _ in range(repeats):
        prepare()
        os.sync()
        values.append(measure())
    return statistics.median(values)


def measure_peak_megabytes(command: Sequence[str], directory: Path) -> float:
    """Return the peak, over a run, of the memory of the command and its children, with shared pages counted once."""
    process, peak = start_command(command, directory), 0
    parent = psutil.Process(process.pid)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(
                peak, sum(member.memory_full_info().pss for member in (parent, *parent.children(recursive=True)))
            )
        time.sleep(0.02)
    return peak / 1e6
