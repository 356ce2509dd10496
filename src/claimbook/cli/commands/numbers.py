"""`numbers`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from claimbook.cli.options import Json, open_record
from claimbook.cli.output import print_columns, print_json, print_stderr, print_stdout
from claimbook.errors import UsageError
from claimbook.utils.formatting import format_count

if TYPE_CHECKING:
    from claimbook.services.manuscripts.numbers import NumberView
    from claimbook.services.manuscripts.update import NumberUpdate

app = typer.Typer()

_STATUSES = ("agrees", "generated", "off", "inconclusive", "stale", "error", "untied")
_MAX_REPEATS = 4


@app.command("numbers")
def list_numbers(
    context: typer.Context,
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH]...", help="Only the files at or under these paths.")
    ] = None,
    untied: Annotated[bool, typer.Option("--untied", help="Only the numbers that are tied to nothing.")] = False,
    update: Annotated[bool, typer.Option("--update", help="Rewrite the tied numbers that are off.")] = False,
    as_json: Json = False,
) -> None:
    """List the numbers in manuscripts and entries, and whether they agree with the checks."""
    record = open_record(context)
    base_directory = Path.cwd() if Path.cwd().is_relative_to(record.root) else record.root
    selected_paths = [str((base_directory / path).resolve()) for path in paths or ()]
    if update:
        if untied:
            raise UsageError("--update changes only tied numbers, so it cannot be combined with --untied.")
        updates = record.update_numbers(*selected_paths, notify=print_stderr)
        (print_json if as_json else _print_updates)(updates)
        raise typer.Exit(any(item.status == "off" for item in updates))
    numbers = record.numbers(*selected_paths, untied=untied, notify=print_stderr)
    if as_json:
        print_json(numbers)
        return
    summaries = []
    for label, is_entry in ("Entries", True), ("Manuscripts", False):
        if group := [number for number in numbers if number.is_entry == is_entry]:
            print_columns(_build_rows(group))
            print_stdout()
            counts = Counter(number.status for number in group)
            listing = ", ".join(f"{counts[status]:,} {status}" for status in _STATUSES if counts[status])
            summaries.append(f"{label}: {format_count(len(group), 'number')}: {listing}.")
    print_stdout("\n".join(summaries) or f"There are no {'untied ' * untied}numbers.")


def _build_rows(numbers: list["NumberView"]) -> Iterator[tuple[str, ...]]:
    """Yield a row for each tied number, and one for all repeats of an untied number in the manuscripts or an entry."""
    groups = defaultdict(list)
    for index, number in enumerate(numbers):
        groups[(number.text, number.is_entry and number.path) if number.status == "untied" else index].append(number)
    for first, *repeats in groups.values():
        if first.target:
            detail = (
                f"{first.target} {first.reason}"
                if first.reason.startswith("is ")
                else f"{first.target}: {first.reason}"
            )
        else:
            detail = f"may be {', '.join(first.candidates)}" if first.candidates else ""
        if repeats:
            locations = list(dict.fromkeys(f"{item.path * (item.path != first.path)}:{item.line}" for item in repeats))
            listing = ", ".join(locations[:_MAX_REPEATS]) + ", …" * (len(locations) > _MAX_REPEATS)
            detail = f"{detail} ({len(repeats) + 1:,} times, also at {listing})".lstrip()
        yield f"{first.path}:{first.line}", first.status, " ".join(first.text.split()), detail


def _print_updates(updates: list["NumberUpdate"]) -> None:
    for item in updates:
        if item.status == "off":
            print_stderr(
                f"{item.path}:{item.line}: error: {item.before} is still off for {item.target}: {item.reason}."
            )
        else:
            remark = "" if item.status == "agrees" else f", now {item.status}"
            print_stdout(f"{item.path}:{item.line}: {item.before} → {item.text} ({item.target}{remark})")
    print_stdout(f"Updated {format_count(sum(item.status != 'off' for item in updates), 'number')}.")
