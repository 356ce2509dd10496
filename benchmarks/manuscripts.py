"""The time to lint a thesis after one edit, relative to start-up, and how it grows with the length of the thesis.

Times are the CPU time of whole processes. Start-up is `lint` on the same record without the thesis.
"""

import argparse
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from claimbook import Record
from processes import CLAIMBOOK, ENVIRONMENT
from timing import show_target, show_time

VALUE_COUNT = 1000
NUMBERS_PER_PAGE = 17
CHECK = f"""from claimbook import check

@check()
def results(run):
    for index in range({VALUE_COUNT}):
        run.value(f"v{{index}}", (index + 1) / 7)
"""
SENTENCES = {
    "tex": "With $x_i \\sim N(0, 1)$, the estimate of \\emph{{this}} quantity is \\cbquote{{{0}}}{{{1}}},"
    " as \\citet{{a}} found under the assumptions of Section~\\ref{{b}}.\n",
    "qmd": "With $x_i \\sim N(0, 1)$, the estimate of *this* quantity is [{1}](value:{0}), as @a"
    " found under the assumptions of @sec-b, which are the same for each of the models.\n",
}
NOTATIONS = ("{:.2f}", "{:.3f}", "{:.1f}", "{:.2e}", "${:.3f}$")


def write_thesis(root: Path, suffix: str, page_count: int, chapter_count: int) -> Path:
    """Write a thesis in which every number is tied, and return the path of its last chapter."""
    shutil.rmtree(root / "thesis", ignore_errors=True)
    (root / "thesis/chapters").mkdir(parents=True)
    rng, includes = random.Random(0), []
    for chapter in range(chapter_count):
        sentences = []
        for position in range(page_count * NUMBERS_PER_PAGE // chapter_count):
            index = rng.randrange(VALUE_COUNT)
            number = rng.choice(NOTATIONS).format((index + 1) / 7)
            sentences.append(SENTENCES[suffix].format(f"fit.results/v{index}", number) + "\n" * (position % 4 == 0))
        path = root / f"thesis/chapters/{chapter}.{suffix}"
        path.write_text("".join(sentences))
        name = f"chapters/{path.name}"
        includes.append(f"\\input{{{name}}}\n" if suffix == "tex" else f"{{{{< include {name} >}}}}\n")
    (root / f"thesis/main.{suffix}").write_text("".join(includes))
    return path


def measure_command(root: Path, *arguments: str) -> float:
    """Return the CPU seconds of one claimbook command, which must succeed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*CLAIMBOOK, "-C", str(root), *arguments], env=ENVIRONMENT, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeat_count = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as directory:
        baseline, root = Path(directory, "baseline"), Path(directory, "record")
        Record.init(baseline)
        (baseline / "checks/fit.py").write_text(CHECK)
        Record(baseline).verify()
        shutil.copytree(baseline, root)
        (root / "pyproject.toml").write_text('[tool.claimbook]\nmanuscripts = ["thesis/main.*"]\n')
        time.sleep(2.1)  # A file that is newer than this is always read again.
        measure_command(baseline, "lint")
        outcomes = []
        for suffix, page_count, chapter_count in [
            *((suffix, 300, count) for suffix in SENTENCES for count in (10, 1)),
            *(("tex", count, 1) for count in (600, 1200)),
        ]:
            path = write_thesis(root, suffix, page_count, chapter_count)
            measure_command(root, "lint")
            pairs = []
            for _ in range(repeat_count):
                path.write_text(path.read_text() + "An edit.\n")
                pairs.append((measure_command(root, "lint"), measure_command(baseline, "lint")))
            lint_seconds, start_seconds = map(statistics.median, zip(*pairs, strict=True))
            label = f"{page_count} pages of .{suffix} in {chapter_count} file{'s' * (chapter_count > 1)}"
            show_time(f"{label}: lint after one edit", lint_seconds)
            if page_count == 300:
                outcomes.append(show_target(f"{label}: lint / start-up", lint_seconds / start_seconds, at_most=2))
            if chapter_count == 1:
                show_time(f"{label}: numbers", measure_command(root, "numbers"))
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
