"""Every command and its Python call, on records of several sizes and of awkward shapes."""

import argparse
import resource
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from claimbook import Record
from claimbook.evidence import store
from collaboration import commit_record, start_colliding_merge
from processes import CLAIMBOOK, measure_median, measure_peak_megabytes, measure_wall_time
from synthetic import TextGenerator, add_checks, write_record
from timing import show_target

# Each command line with its Python call. {n} is a new number each time, so that every change is a real one.
CALLS: dict[str, Callable[[Record, int], object]] = {
    "lint": lambda record, n: record.lint(),
    "list": lambda record, n: record.entries(),
    "claims --json": lambda record, n: record.claims(),
    "claims --unchecked": lambda record, n: record.claims(unchecked=True),
    "show NOTE-1": lambda record, n: record.show("NOTE-1"),
    "impact CLAIM-1": lambda record, n: record.impact("CLAIM-1"),
    "search dan": lambda record, n: record.search("dan"),
    "sql 'SELECT count(*) FROM links'": lambda record, n: record.sql("SELECT count(*) FROM links"),
    "verify": lambda record, n: record.verify(),
    "verify --fail-on error --junit claims.xml": lambda record, n: record.verify(
        fail_on="error", junit=record.root / "claims.xml"
    ),
    "build": lambda record, n: record.build(),
    "export --format csv": lambda record, n: record.export("csv"),
    "export --format bibtex": lambda record, n: record.export("bibtex"),
    "confirm CLAIM-1": lambda record, n: record.confirm("CLAIM-1"),
    "add case Case": lambda record, n: record.add_case("Case"),
    "add entry CASE Case --set rests_on=CLAIM-1": lambda record, n: record.add_entry(
        "CASE", "Case", {"rests_on": "CLAIM-1"}
    ),
    "add paper --title P{n} --author A --year 2020": lambda record, n: record.add_paper(
        f"P{n}", authors=["A"], year=2020
    ),
    "add reading --paper LIT-1": lambda record, n: record.add_reading("LIT-1"),
    "add claim Claim --to NOTE-1": lambda record, n: record.add_claim("Claim", to="NOTE-1"),
    "add note NOTE-1 Again": lambda record, n: record.add_note("NOTE-1", "Again"),
    "diff": lambda record, n: record.diff(),
    "gc --dry-run": lambda record, n: record.gc(dry_run=True),
    "numbers paper": lambda record, n: record.numbers("paper"),
    "numbers --untied": lambda record, n: record.numbers(untied=True),
    "numbers --update": lambda record, n: record.update_numbers(),
    "export --format latex --out generated": lambda record, n: record.export_manuscripts(
        "latex", record.root / "generated"
    ),
    "audit cube": lambda record, n: record.audit("cube"),
    "debug cube.of_two": lambda record, n: record.debug("cube.of_two"),
    "import one.bib": lambda record, n: record.import_bibliography(BIBTEX),
    "set NOTE-1 status S{n}": lambda record, n: record.set("NOTE-1", "status", f"S{n}"),
    "link NOTE-1 field{n} LIT-1": lambda record, n: record.link("NOTE-1", f"field{n}", "LIT-1"),
    "rename NOTE-1 NOTE-{n}": lambda record, n: record.rename("NOTE-1", f"NOTE-{n}"),
    "add check CLAIM-1": lambda record, n: record.add_check("CLAIM-1"),
}
BIBTEX = "@article{one, title = {One more}, author = {A}, year = 2020}"
PROJECT_FILES = {
    "one.bib": BIBTEX,
    "pyproject.toml": '[tool.claimbook]\nmanuscripts = ["paper/main.tex"]\n',
    "paper/main.tex": "\\begin{document}\nThe cube is \\cbquote{cube.of_two/cube}{8}, and not 9.\n\\end{document}\n",
    "models/powers.py": "def cube(x):\n    return x**3\n",
    "checks/cube.py": """from powers import cube
from claimbook import check

@check("CLAIM-1")
def of_two(run):
    run.value("cube", cube(2), equals=8, within=0.5)
""",
}
_numbers = count(1_000_000)


def write_entry(root: Path, name: str, front: str = "", body: str = "") -> None:
    (root / "record").mkdir(parents=True, exist_ok=True)
    (root / f"record/{name}.md").write_text(f"---\ntitle: About {name.lower()}\n{front}---\n{body}\n")


def write_hub(root: Path) -> None:
    for number in range(1, 10_001):
        write_entry(root, f"CASE-{number}", body="As NOTE-1 says.")


def write_chain(root: Path) -> None:
    write_entry(root, "CLAIM-1", "status: Rejected\n")
    for number in range(2, 10_002):
        write_entry(root, f"CLAIM-{number}", f"rests_on: CLAIM-{number - 1}\n")


def write_long_note(root: Path) -> None:
    writer = TextGenerator(10, 1)
    write_entry(root, "NOTE-1", body="\n\n".join(writer.draw_words(100, 100) + " LIT-1." for _ in range(8000)))


def write_long_table(root: Path) -> None:
    rows = "".join(f"| C{number} | Claim {number} on p(x|y) | weak | LIT-1 |\n" for number in range(1, 2001))
    write_entry(root, "NOTE-1", body=f"| id | claim | strength | support |\n|---|---|---|---|\n{rows}")


def write_many_tags(root: Path) -> None:
    for number in range(1, 1001):
        write_entry(root, f"CASE-{number}", f"tags: [{', '.join(f'tag {5 * number + index}' for index in range(5))}]\n")


def write_much_evidence(root: Path) -> None:
    """A hundred checks, each with five hundred runs on earlier versions of its model."""
    for number in range(1, 101):
        write_entry(root / "theory", f"THEORY-{number}")
    (root / "theory/record").rename(root / "record/theory.d")
    add_checks(root, 100)
    Record(root).verify()
    for path in list((root / store.EVIDENCE_DIRECTORY).rglob("*.json")):
        run = store.load_evidence(path.read_bytes())
        for version in range(499):
            inputs = run.inputs | {"code:models/model.py": f"{version:032}"}
            store.save_evidence(root, replace(run, inputs=inputs, started=f"2020-01-01T00:00:00.{version:06}+00:00"))


SHAPES = {
    writer.__name__.removeprefix("write_"): writer
    for writer in (write_hub, write_chain, write_long_note, write_long_table, write_many_tags, write_much_evidence)
}


def generate_record(root: Path, name: str) -> None:
    if name in SHAPES:
        for entry_id in ("NOTE-1", "CLAIM-1", "LIT-1"):
            write_entry(root, entry_id)
        SHAPES[name](root)
    else:
        write_record(root, int(name))


def read_cpu_clock() -> float:
    """Return the CPU seconds of this process and of the children that it has waited for."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def measure_commands(root: Path, clock: Callable[[], float], repeat_count: int) -> dict[str, float]:
    """Print a line for each command, and return its median time through the command line by `clock`."""

    def time_call(function: Callable[[Record, int], object]) -> float:
        start_time = clock()
        function(Record(root), next(_numbers))
        return clock() - start_time

    def time_command(line: str) -> float:
        return time_call(lambda _, n: measure_wall_time((*CLAIMBOOK, *shlex.split(line.format(n=n))), root))

    for path, text in PROJECT_FILES.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(text)
    times = {"cold build": measure_median(partial(time_command, "build"), 1)}
    times["first search"] = time_command("search dan")
    times["build after one edit"] = measure_median(
        partial(time_command, "build"), repeat_count, partial(time_command, "add note NOTE-1 More")
    )
    for label, value in times.items():
        print(f"  {label:<46} {value:8.2f}", flush=True)
    commit_record(root)
    for line, function in CALLS.items():
        times[line] = measure_median(partial(time_command, line), repeat_count)
        print(f"  {line:<46} {times[line]:8.2f} {measure_median(partial(time_call, function), 1):8.3f}", flush=True)

    def start_merge() -> None:
        start_colliding_merge(root, 2 * next(_numbers) + 2_000_000)

    times["renumber"] = measure_median(partial(time_command, "renumber"), repeat_count, start_merge)
    call_time = measure_median(partial(time_call, lambda record, n: record.renumber()), 1, start_merge)
    print(f"  {'renumber':<46} {times['renumber']:8.2f} {call_time:8.3f}", flush=True)
    return times


def measure_cold_memory(root: Path) -> float:
    """Print and return the peak megabytes of a build of the record at `root` from scratch."""
    for directory in (".claimbook", "site"):
        shutil.rmtree(root / directory)
    megabytes = measure_peak_megabytes((*CLAIMBOOK, "build"), root)
    print(f"  {'peak MB of a cold build':<46} {megabytes:8.0f}", flush=True)
    return megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "records", nargs="*", default=["10", "1000", "10000", "100000", *SHAPES], help="sizes or shapes"
    )
    parser.add_argument("--cpu", action="store_true", help="measure CPU time, not wall time")
    parser.add_argument("--repeats", type=int, default=3, help="of each command")
    options = parser.parse_args()
    clock, times, megabytes = read_cpu_clock if options.cpu else time.perf_counter, {}, {}
    for name in options.records:
        print(f"{name}: seconds as a command, and as a Python call", flush=True)
        with tempfile.TemporaryDirectory() as directory:
            generate_record(Path(directory), name)
            times[name] = measure_commands(Path(directory), clock, options.repeats)
            megabytes[name] = measure_cold_memory(Path(directory))
    if {"10000", "100000"} <= times.keys():
        show_target("peak MB at 100,000 entries", megabytes["100000"], at_most=2000)
        for label, value in times["100000"].items():
            show_target(f"100,000 over 10,000: {label}", value / times["10000"][label], at_most=12)


if __name__ == "__main__":
    main()
