"""The `debug` command."""

from typing import Annotated

import typer

from claimbook.cli import reports
from claimbook.cli.options import Json, open_record
from claimbook.cli.output import print_columns, print_json, print_stderr, redirect_stdout_to_stderr

app = typer.Typer()


@app.command("debug")
def debug_check(
    context: typer.Context,
    target: Annotated[str, typer.Argument(metavar="CHECK[/REGIME]", help="The check, and one of its regimes.")],
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**63 - 1, help="As for verify.")] = 0,
    pdb: Annotated[bool, typer.Option("--pdb", help="Open the debugger at an exception.")] = False,
    as_json: Json = False,
) -> None:
    """Run one regime of a check in the foreground, showing what it prints. No evidence is saved."""
    with redirect_stdout_to_stderr(as_json):
        result = open_record(context).debug(target, seed=seed, pdb=pdb, notify=print_stderr)
    if as_json:
        print_json(result)
    else:
        if result.traceback and not pdb:
            print_stderr(result.traceback)
        print_columns([(result.check, result.regime, result.verdict, result.reason)])
        reports.print_findings(result.findings, indent="  ")
    raise typer.Exit(result.verdict == "error")
