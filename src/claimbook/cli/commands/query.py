"""The commands that only read."""

from typing import Annotated

import typer

from claimbook.cli import reports
from claimbook.cli.completion import complete_id
from claimbook.cli.options import AnyId, AtRisk, Json, Kind, Status, Tag, Verdict, open_record
from claimbook.cli.output import print_columns, print_json, print_stderr, print_stdout
from claimbook.utils.formatting import format_count

app = typer.Typer()


@app.command("list")
def list_entries(
    context: typer.Context,
    kind: Kind = None,
    status: Status = None,
    tag: Tag = None,
    verdict: Verdict = None,
    at_risk: AtRisk = False,
    as_json: Json = False,
) -> None:
    """List entries."""
    entries = open_record(context).entries(kind=kind, status=status, tag=tag, verdict=verdict, at_risk=at_risk)
    if as_json:
        print_json(entries)
    else:
        print_columns((entry.id, entry.status, "at risk" * entry.at_risk, entry.title) for entry in entries)


@app.command("claims")
def list_claims(
    context: typer.Context,
    kind: Kind = None,
    status: Status = None,
    tag: Tag = None,
    verdict: Verdict = None,
    at_risk: AtRisk = False,
    unchecked: Annotated[
        bool, typer.Option("--unchecked", help="Claims with no check, those with most resting on them first.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List claims with their verdicts."""
    record = open_record(context)
    claims = record.claims(kind=kind, status=status, tag=tag, verdict=verdict, at_risk=at_risk, unchecked=unchecked)
    if as_json:
        print_json(claims)
    else:
        reports.print_claims(claims)


@app.command("show")
def show_item(context: typer.Context, name: AnyId, as_json: Json = False) -> None:
    """Show an entry, a claim or a check, with verdicts, findings, code and links."""
    detail = open_record(context).show(name)
    if as_json:
        print_json(detail)
    else:
        reports.print_detail(detail)


@app.command("search")
def search_entries(
    context: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar="WORDS", help='Words, "a phrase", or a prefix*.')],
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=10**9, help="How many entries at most.")] = 20,
    as_json: Json = False,
) -> None:
    """Search the full text, best match first."""
    hits = open_record(context).search(" ".join(words), limit=limit)
    if as_json:
        print_json(hits)
        return
    for hit in hits:
        print_columns([(hit.id, hit.title)])
        print_columns([(hit.snippet,)], indent="    ")
    if not hits:
        print_stderr("No entry matches.")


@app.command("impact")
def show_impact(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="ID", help="An entry or a claim.", autocompletion=complete_id)],
    as_json: Json = False,
) -> None:
    """Draw the tree of what rests on an entry or a claim."""
    dependents = open_record(context).impact(name)
    if as_json:
        print_json(dependents)
    elif dependents:
        reports.print_tree(dependents)
    else:
        print_stderr(f"Nothing rests on {name}.")


@app.command("sql")
def run_sql(
    context: typer.Context, query: Annotated[str, typer.Argument(metavar="QUERY")], as_json: Json = False
) -> None:
    """Run a read-only SQL query on the database."""
    result = open_record(context).sql(query)
    if as_json:
        print_json([dict(zip(result.columns, row, strict=True)) for row in result.rows])
    else:
        print_columns([result.columns, *(["" if cell is None else str(cell) for cell in row] for row in result.rows)])


@app.command("lint")
def lint_record(context: typer.Context, as_json: Json = False) -> None:
    """Report problems in the record, each with its file and line. Runs no check."""
    problems = open_record(context).lint()
    error_count = sum(problem.severity == "error" for problem in problems)
    if as_json:
        print_json(problems)
    else:
        if problems:
            print_stdout("\n".join(map(str, problems)))
        print_stderr(f"{format_count(error_count, 'error')}, {format_count(len(problems) - error_count, 'warning')}.")
    raise typer.Exit(bool(error_count))
