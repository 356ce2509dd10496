"""`init` and `add`."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from claimbook.cli.completion import complete_id
from claimbook.cli.options import ClaimId, EntryId, Json, open_record, read_source_text
from claimbook.cli.output import is_interactive, print_json, print_stderr, print_stdout
from claimbook.errors import MetadataLookupError, UsageError


class _AddGroup(TyperGroup):
    """Reads `add KIND ...` as `add entry KIND ...` if KIND is not a subcommand."""

    def resolve_command(self, context: Any, arguments: list[str]) -> Any:
        is_kind = arguments[0].isalpha() and arguments[0] not in self.commands
        return super().resolve_command(context, ["entry", *arguments] if is_kind else arguments)


app = typer.Typer(cls=_AddGroup, help="Add to the record. Each command prints the new id.", no_args_is_help=True)
Title = Annotated[str, typer.Argument(metavar="TITLE")]


def initialize_record(
    context: typer.Context,
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="The record's root.")] = Path(),
    example: Annotated[bool, typer.Option("--example", help="Start from the worked record of four papers.")] = False,
    as_json: Json = False,
) -> None:
    """Start a record. No existing file is changed."""
    from claimbook.record import Record

    root = Record.init(context.obj / directory, example=example).root
    if as_json:
        print_json({"root": root})
    print_stderr(f"The record is in {root}. There, try `claimbook {'build' if example else 'add paper --help'}`.")


def _print_id(new_id: str, as_json: bool) -> None:
    if as_json:
        print_json({"id": new_id})
    else:
        print_stdout(new_id)


@app.command("paper")
def add_paper(
    context: typer.Context,
    title: Annotated[str, typer.Option(metavar="TEXT")] = "",
    author: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Once for each author.")] = None,
    year: Annotated[int | None, typer.Option("--year", metavar="YEAR")] = None,
    doi: Annotated[str, typer.Option("--doi", metavar="DOI", help="Bare or as a link.")] = "",
    arxiv: Annotated[str, typer.Option(metavar="ID", help="Bare or as a link.")] = "",
    as_json: Json = False,
) -> None:
    """Add a paper. With --doi or --arxiv, the details that you leave out are fetched."""
    add_to_record = partial(open_record(context).add_paper, doi=doi, arxiv=arxiv, notify=print_stderr)
    try:
        new_id = add_to_record(title, authors=author or (), year=year)
    except MetadataLookupError as error:
        if not is_interactive():
            raise
        print_stderr(f"{error} Or type them now.")
        title = typer.prompt("Title", err=True)
        author = author or typer.prompt("Authors, separated by ;", err=True).split(";")
        new_id = add_to_record(title, authors=author, year=year or typer.prompt("Year", type=int, err=True))
    _print_id(new_id, as_json)


@app.command("reading")
def add_reading(
    context: typer.Context,
    paper: Annotated[str, typer.Option(metavar="ID", help="The paper that was read.", autocompletion=complete_id)],
    source: Annotated[
        str | None, typer.Option("--from", metavar="FILE", help="Markdown or plain text; - is standard input.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Add a reading of a paper: an outline to fill in, or your own text."""
    record = open_record(context)
    with nullcontext() if source is None else read_source_text(source) as text:
        _print_id(record.add_reading(paper, text), as_json)


@app.command("note")
def add_note(
    context: typer.Context,
    entry: EntryId,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Markdown.")],
    title: Annotated[str, typer.Option(metavar="TEXT")] = "",
    as_json: Json = False,
) -> None:
    """Add a note with today's date to the end of an entry."""
    _print_id(open_record(context).add_note(entry, text, title=title), as_json)


@app.command("claim")
def add_claim(
    context: typer.Context,
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    to: Annotated[
        str | None, typer.Option(metavar="ID", help="The reading whose table gets the row.", autocompletion=complete_id)
    ] = None,
    strength: Annotated[str, typer.Option(metavar="TEXT", help="How strong you judge it.")] = "",
    support: Annotated[str, typer.Option(metavar="TEXT", help="What supports it.")] = "",
    as_json: Json = False,
) -> None:
    """Add a claim to a reading or, without --to, a position of your own."""
    _print_id(open_record(context).add_claim(text, to=to, strength=strength, support=support), as_json)


@app.command("theory")
def add_theory(context: typer.Context, title: Title, as_json: Json = False) -> None:
    """Add a result, which is a claim itself."""
    _print_id(open_record(context).add_theory(title), as_json)


@app.command("case")
def add_case(context: typer.Context, title: Title, as_json: Json = False) -> None:
    """Add a worked example."""
    _print_id(open_record(context).add_case(title), as_json)


@app.command("question")
def add_question(context: typer.Context, title: Title, as_json: Json = False) -> None:
    """Add a question."""
    _print_id(open_record(context).add_question(title), as_json)


@app.command("entry")
def add_entry(
    context: typer.Context,
    kind: Annotated[str, typer.Argument(metavar="KIND", help="The prefix of its id, such as EXP.")],
    title: Title,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A front-matter key; repeat it for a list.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Add an entry of one of the record's own kinds. `add KIND TITLE` is short for this."""
    values: dict[str, list[Any]] = {}
    for assignment in assignments or ():
        key, separator, value = assignment.partition("=")
        if not (key.strip() and separator):
            raise UsageError(f"--set must be KEY=VALUE, got {assignment!r}.")
        values.setdefault(key.strip(), []).append(value)
    fields = {key: items[0] if len(items) == 1 else items for key, items in values.items()}
    _print_id(open_record(context).add_entry(kind, title, fields), as_json)


@app.command("check")
def add_check(
    context: typer.Context,
    claim: ClaimId,
    check_type: Annotated[
        str, typer.Option("--type", metavar="TYPE", help="function, pytest, notebook or r.")
    ] = "function",
    as_json: Json = False,
) -> None:
    """Write a check for a claim, for you to fill in."""
    new_id = open_record(context).add_check(claim, type=check_type, notify=print_stderr)
    _print_id(new_id, as_json)
