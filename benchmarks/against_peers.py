"""claimbook beside Hugo, Pagefind, MkDocs Material and luria, each as a whole process on the same synthetic record.

Runs alternate between the tools, and each figure is a median. A peer that is not on PATH is skipped. `pagefind` is the
program in the package pagefind[bin].
"""

import argparse
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from processes import CLAIMBOOK, measure_median, measure_peak_megabytes, measure_wall_time, start_command
from synthetic import add_checks, write_record
from timing import show_target, show_time

PEERS_DIRECTORY = Path(__file__).parent / "peers"
EDITED_PATH = "record/notes.d/NOTE-003.md"
# Each ratio is the peer's figure over claimbook's.
TARGETS = [
    ("cold build", "Hugo and Pagefind", 4),
    ("cold build", "MkDocs Material", 4),
    ("cold build", "Hugo", 1.5),
    ("build after one edit", "Hugo", 25),
    ("build after no edit", "Hugo", 8),
    ("from save to page", "Hugo", 10),
    ("cold lint", "luria", 25),
    ("lint after one edit", "luria", 100),
    ("peak memory", "Hugo", 2),
]
# Cold workloads come first, since the others add checks to claimbook's record.
WORKLOADS = sorted(
    dict.fromkeys(target[0] for target in TARGETS), key=lambda name: "cold" not in name and "peak" not in name
)
_marker_words = (f"benchmark{number}mark" for number in count())

Measurements = dict[str, Callable[[], float]]
"""By workload, a function that takes one measurement."""


def edit_entry(root: Path) -> bytes:
    """Append a sentence with a new word to one entry under `root`, and return the word."""
    marker = next(_marker_words)
    with (root / EDITED_PATH).open("a") as entry:
        entry.write(f"\nA further thought, {marker}, on LIT-007.\n")
    return marker.encode()


def remove_directories(root: Path, *names: str) -> None:
    for name in names:
        shutil.rmtree(root / name, ignore_errors=True)


def make_timer(command: Sequence[str], root: Path, prepare: Callable[[], object]) -> Callable[[], float]:
    return partial(
        measure_median, partial(measure_wall_time, command, root, may_fail=command[0] == "luria"), 1, prepare
    )


def time_save_to_page(command: Sequence[str], root: Path, page: str) -> float:
    """Return the time from saving an entry until `page` shows the change, while `command` watches `root`."""

    def measure_latency() -> float:
        # A watcher that is still starting can miss a save, which is then repeated.
        for _ in range(5):
            start_time, marker = time.perf_counter(), edit_entry(root)
            while watcher.poll() is None and time.perf_counter() - start_time < 60:
                if (root / page).exists() and marker in (root / page).read_bytes():
                    return time.perf_counter() - start_time
                time.sleep(0.005)
        raise RuntimeError(f"{command} did not update {page}")

    watcher = start_command(command, root)
    try:
        first_latency = measure_latency()
        return measure_median(measure_latency, 1, lambda: time.sleep(min(max(first_latency * 1.5, 2), 5)))
    finally:
        watcher.terminate()
        watcher.wait()


def set_up_claimbook(root: Path) -> Measurements:
    build, lint = (*CLAIMBOOK, "build"), (*CLAIMBOOK, "lint")
    clean = partial(remove_directories, root, ".claimbook", "site")

    def warm_up(*, edit: bool) -> None:
        if not (root / "checks").exists():
            add_checks(root, 200)
            measure_wall_time(build, root)
            time.sleep(2)  # A file is read again until its timestamp is two seconds old.
        measure_wall_time(build, root)
        if edit:
            edit_entry(root)

    def measure_memory() -> float:
        clean()
        return measure_peak_megabytes(build, root)

    return {
        "cold build": make_timer(build, root, clean),
        "cold lint": make_timer(lint, root, clean),
        "peak memory": measure_memory,
        "build after one edit": make_timer(build, root, partial(warm_up, edit=True)),
        "build after no edit": make_timer(build, root, partial(warm_up, edit=False)),
        "lint after one edit": make_timer(lint, root, partial(warm_up, edit=True)),
        "from save to page": partial(
            time_save_to_page, (*CLAIMBOOK, "serve", "--port", "0"), root, "site/entries/NOTE-003.html"
        ),
    }


def set_up_hugo(root: Path) -> Measurements:
    shutil.copytree(PEERS_DIRECTORY / "hugo", root, dirs_exist_ok=True)
    for path in root.glob("record/*/*.md"):  # Hugo reserves these two keys.
        path.write_bytes(re.sub(rb"(?m)^(url|kind):", rb"entry_\1:", path.read_bytes()))
    build = "hugo", "build"
    return {
        "cold build": make_timer(build, root, partial(remove_directories, root, "public")),
        "peak memory": partial(measure_peak_megabytes, build, root),
        "build after one edit": make_timer(build, root, partial(edit_entry, root)),
        "build after no edit": make_timer(build, root, lambda: None),
        "from save to page": partial(
            time_save_to_page, ("hugo", "--watch"), root, "public/notes.d/note-003/index.html"
        ),
    }


def set_up_mkdocs(root: Path) -> Measurements:
    shutil.copy(PEERS_DIRECTORY / "mkdocs.yml", root)
    (root / "record/index.md").write_text("# Record\n")
    return {"cold build": make_timer(("mkdocs", "build"), root, partial(remove_directories, root, "site"))}


def set_up_luria(root: Path) -> Measurements:
    shutil.copy(PEERS_DIRECTORY / "luria.yaml", root)
    subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)
    return {
        "cold lint": make_timer(("luria", "lint"), root, lambda: None),
        "lint after one edit": make_timer(("luria", "lint"), root, partial(edit_entry, root)),
    }


def set_up_tools(directory: Path) -> dict[str, Measurements]:
    """Give each installed tool a copy of the record in `directory / "source"`."""
    tools = {
        name: set_up(shutil.copytree(directory / "source", directory / name))
        for name, program, set_up in (
            ("claimbook", CLAIMBOOK[0], set_up_claimbook),
            ("Hugo", "hugo", set_up_hugo),
            ("MkDocs Material", "mkdocs", set_up_mkdocs),
            ("luria", "luria", set_up_luria),
        )
        if shutil.which(program)
    }
    if "Hugo" in tools and shutil.which("pagefind"):
        tools["Pagefind"] = {
            "cold build": make_timer(("pagefind", "--site", "public"), directory / "Hugo", lambda: None)
        }
    return tools


def report_figures(figures: dict[tuple[str, str], float]) -> None:
    if ("cold build", "Pagefind") in figures:
        figures["cold build", "Hugo and Pagefind"] = figures["cold build", "Hugo"] + figures["cold build", "Pagefind"]
    for (workload, tool), value in figures.items():
        if workload == "peak memory":
            print(f"{f'{tool}: {workload}':<68} {value:9.0f} MB")
        else:
            show_time(f"{tool}: {workload}", value)
    for workload, peer, target in TARGETS:
        if (workload, peer) in figures:
            ratio = figures[workload, peer] / figures[workload, "claimbook"]
            show_target(f"{workload}: {peer} over claimbook", ratio, at_least=target)
        elif (workload, "claimbook") in figures:
            print(f"{workload}, against {peer}: not installed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1, help="of the synthetic record")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--slow-repeats", type=int, default=1, help="for Pagefind, MkDocs and luria")
    parser.add_argument("--only", choices=WORKLOADS, action="append", help="by default, every workload")
    options = parser.parse_args()
    samples = defaultdict(list)
    with tempfile.TemporaryDirectory() as directory:
        write_record(Path(directory, "source"), options.entries, options.seed)
        tools = set_up_tools(Path(directory))
        for workload in (name for name in WORKLOADS if name in (options.only or WORKLOADS)):
            for repeat in range(options.repeats):
                for tool, measurements in tools.items():
                    if workload in measurements and (tool in ("claimbook", "Hugo") or repeat < options.slow_repeats):
                        samples[workload, tool].append(measurements[workload]())
    report_figures({key: statistics.median(values) for key, values in samples.items()})


if __name__ == "__main__":
    main()
