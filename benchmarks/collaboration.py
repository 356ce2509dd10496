"""`diff` against a warm `lint`, and the cost to `add` of looking at other branches, on a large record in git.

Times are medians of alternating runs of whole processes, as wall time.
"""

import argparse
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from claimbook import Record
from processes import CLAIMBOOK, measure_wall_time
from synthetic import add_checks, write_record
from timing import show_target, show_time


def run_git(root: Path, *arguments: str, check: bool = True) -> None:
    """Run git in `root` under a fixed identity."""
    options = "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.org", "-c", "gc.auto=0"
    subprocess.run(["git", *options, *arguments], cwd=root, check=check, capture_output=True)


def commit_record(root: Path) -> None:
    """Commit every file under `root`, creating the repository if there is none."""
    run_git(root, "init", "--initial-branch=main")
    run_git(root, "add", "--all")
    run_git(root, "commit", "--allow-empty", "--message=Change")


def start_colliding_merge(root: Path, number: int) -> None:
    """Leave a merge in progress in which both sides added the entry CASE-`number`."""
    commit_record(root)
    run_git(root, "branch", "--force", "incoming")
    for branch in "incoming", "main":
        run_git(root, "switch", branch)
        (root / f"record/CASE-{number}.md").write_text(f"---\ntitle: On {branch}\n---\n")
        commit_record(root)
    run_git(root, "merge", "incoming", check=False)


def compare_alternately(measurements: dict[str, Callable[[], float]], repeat_count: int) -> list[float]:
    """Print and return the median of each of `measurements`, after one run of each that is not counted."""
    rounds = [[measure() for measure in measurements.values()] for _ in range(repeat_count + 1)]
    medians = [statistics.median(durations) for durations in zip(*rounds[1:], strict=True)]
    for label, duration in zip(measurements, medians, strict=True):
        show_time(label, duration)
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=10_000)
    parser.add_argument("--branches", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory, "record")

        def time_command(*arguments: str) -> Callable[[], float]:
            return lambda: measure_wall_time((*CLAIMBOOK, *arguments), root)

        def time_add_outside_git() -> float:
            shutil.move(root / ".git", directory)
            duration = time_command("add", "claim", "T")()
            shutil.move(Path(directory, ".git"), root)
            return duration

        write_record(root, options.entries)
        add_checks(root, 10)
        Record(root).verify()
        time.sleep(2)  # Every command reads files that are newer than this again.
        commit_record(root)
        for index in range(options.branches):
            (root / f"record/CLAIM-{options.entries + index}.md").write_text("---\ntitle: T\n---\n")
            commit_record(root)
            run_git(root, "branch", f"topic-{index}")
        Record(root).set("CLAIM-1", "title", "Reworded")
        measurements = {
            "warm lint": lambda: measure_wall_time((*CLAIMBOOK, "lint"), root, may_fail=True),
            "diff": time_command("diff"),
        }
        lint_time, diff_time = compare_alternately(measurements, options.repeats)
        show_target("diff of one entry, over a warm lint", diff_time / lint_time, at_most=3)
        measurements = {"add outside git": time_add_outside_git, "add with branches": time_command("add", "claim", "T")}
        plain_time, git_time = compare_alternately(measurements, options.repeats)
        show_target(f"add with {options.branches} branches, over add outside git", git_time / plain_time, at_most=1.2)


if __name__ == "__main__":
    main()
