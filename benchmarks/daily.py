"""The everyday commands on a large record, a large import, and how time grows with the size of one file.

Times are the CPU time of whole processes, their children included. `add` is compared with luria if that is on PATH.
"""

import argparse
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from claimbook.bibliography.formats import read_bibliography
from claimbook.entries.plaintext import to_markdown
from claimbook.entries.reader import read_entry
from processes import CLAIMBOOK, measure_median, measure_wall_time
from synthetic import TextGenerator, write_record
from timing import measure_median_seconds, show_target, show_time

BIBTEXPARSER = """import bibtexparser, bibtexparser.middlewares as m
assert bibtexparser.parse_file("library.bib", append_middleware=[m.LatexDecodingMiddleware()]).entries"""
TABLE = "| id | claim | strength | support |\n|---|---|---|---|\n"


def parse_entry(front: str = "", body: str = "") -> object:
    return read_entry("record/NOTE-001.md", f"---\ntitle: T\n{front}\n---\n{body}".encode())


def repeat_pattern(pattern: str, repeat_count: int) -> str:
    return "".join(pattern.replace("%", str(number)) for number in range(1, repeat_count + 1))


# Each function generates and parses a text with n repetitions of one construct.
SHAPES: dict[str, Callable[[int], object]] = {
    "keys": lambda n: parse_entry(repeat_pattern("key%: LIT-%\n", n)),
    "rows of claims": lambda n: parse_entry(body=TABLE + repeat_pattern("| C% | p(x|y) | a | b |\n", n)),
    "tables of claims": lambda n: parse_entry(body=repeat_pattern(TABLE + "| C% | a | b | c |\n\n", n)),
    "pipes in one row": lambda n: parse_entry(body=TABLE + "| C1 " + "| (a $b `" * n),
    "dated notes": lambda n: parse_entry(body="## Note of 2026-10-27\n\nText.\n\n" * n),
    "citations on one line": lambda n: parse_entry(body=repeat_pattern("LIT-% [a](CASE-%.md) ", n)),
    "nested quotations": lambda n: parse_entry(body="> " * n + "a"),
    "lines of a pasted reading": lambda n: to_markdown("Claims\nLimitations\n" + "A line of text.\n" * n),
    "broken BibTeX items": lambda n: read_bibliography(repeat_pattern("@misc{k%, title = {{Open,\n", n)),
    "authors of one item": lambda n: read_bibliography("@misc{k, author={" + "Bee, A and " * n + "B}}"),
    "lines of a RIS abstract": lambda n: read_bibliography("TY  - JOUR\nTI  - T\nAB  - " + "Some words.\n" * n),
    "broken CSL items": lambda n: read_bibliography("[\n" + repeat_pattern('  {"id": "k%", "title" "T"},\n', n) + "]"),
}


def measure_cpu_seconds(command: Sequence[str], directory: Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    measure_wall_time(command, directory)
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def benchmark_commands(root: Path, entries: int, repeats: int) -> None:
    def time_command(label: str, command: Callable[[], Sequence[str]]) -> float:
        measure_wall_time(command(), root)
        duration = measure_median(lambda: measure_cpu_seconds(command(), root), repeats)
        show_time(label, duration)
        return duration

    def time_claimbook(*arguments: str) -> float:
        numbers = count()
        label = " ".join(arguments).replace("%", "")
        return time_command(
            label, lambda: [*CLAIMBOOK, *(argument.replace("%", str(next(numbers))) for argument in arguments)]
        )

    write_record(root, entries)
    time.sleep(2)  # Files younger than this are read again by every command.
    baseline = time_command('python -c "import sqlmodel"', lambda: [sys.executable, "-c", "import sqlmodel"])
    for arguments in ["list"], ["show", "NOTE-1"], ["claims"], ["claims", "--unchecked"], ["search", "ba*"]:
        show_target(f"{' '.join(arguments)}, over importing sqlmodel", time_claimbook(*arguments) / baseline, at_most=3)
    add_durations = {
        "add claim": time_claimbook("add", "claim", "T%"),
        "add paper": time_claimbook("add", "paper", "--title", "T%", "--author", "A", "--year", "2001"),
    }
    if not shutil.which("luria"):
        print("add, against luria: not installed")
        return
    shutil.copy(Path(__file__).parent / "peers" / "luria.yaml", root)
    subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)
    peer = time_command("luria new claim", lambda: ["luria", "new", "claim", "--title", "T"])
    for label, duration in add_durations.items():
        show_target(f"{label}, over luria new", duration / peer, at_most=1)


def generate_bibliography(size: int) -> str:
    """Items as a reference manager exports them, half of them with an abstract."""
    rng, words = random.Random(1), TextGenerator(10, 1).draw_words
    accents = ["", "", "", '{\\"u}', "\\'{e}", "{\\ss}"]
    items = []
    for number in range(size):
        authors = (
            f"{words(1, 1).title()}{rng.choice(accents)}, {words(1, 2).title()}" for _ in range(rng.randint(1, 5))
        )
        fields = {
            "title": f"{words(3, 9).capitalize()}: {{{words(1, 1).title()}}} {words(1, 4)}",
            "author": " and ".join(authors),
            "journal": words(2, 4).title(),
            "year": rng.randint(1950, 2025),
            "volume": rng.randint(1, 99),
            "pages": f"{number}--{number + 9}",
            "doi": f"10.5555/{number}",
            "keywords": f"{words(1, 2)}, {words(1, 2)}",
            "abstract": f"{words(40, 90)} $x^2$, 5\\% {words(40, 90)}." * (number % 2),
        }
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        items.append(f"@article{{key{number},\n{lines}  month = jan,\n}}\n")
    return "\n".join(items)


def benchmark_import(root: Path, size: int) -> None:
    measure_wall_time([*CLAIMBOOK, "init", str(root)], root.parent)
    (root / "library.bib").write_text(generate_bibliography(size), encoding="utf-8")
    peer = measure_cpu_seconds([sys.executable, "-c", BIBTEXPARSER], root)
    start_time = time.perf_counter()
    duration = measure_cpu_seconds([*CLAIMBOOK, "import", "library.bib"], root)
    wall_time = time.perf_counter() - start_time
    assert len(list((root / "record").rglob("LIT-*.md"))) == size
    show_time("bibtexparser, parsing with LaTeX decoding", peer)
    show_time(f"import of {size:,} references", duration)
    show_time("the same by the clock, which includes waiting for the disk", wall_time)
    show_target("import, over bibtexparser", duration / peer, at_most=3)


def benchmark_growth(size: int) -> None:
    for name, read in SHAPES.items():
        small, large = (measure_median_seconds(partial(read, n), repeats=1) for n in (size, 8 * size))
        show_target(f"{name}: time for each of {8 * size:,}, over each of {size:,}", large / small / 8, at_most=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--only", choices=["commands", "import", "growth"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if options.only in (None, "commands"):
            benchmark_commands(Path(directory) / "record", options.entries, options.repeats)
        if options.only in (None, "import"):
            benchmark_import(Path(directory) / "imported", options.entries)
        if options.only in (None, "growth"):
            benchmark_growth(options.entries // 5)


if __name__ == "__main__":
    main()
