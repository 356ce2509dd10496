"""The commands, and the options that come before them."""

from pathlib import Path
from typing import Annotated

import typer

from claimbook.cli.commands import add, audit, bibliography, debug, numbers, query, review, run, update
from claimbook.utils.version import __version__

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.info.context_settings = {"help_option_names": ["-h", "--help"]}
app.command("init")(add.initialize_record)
app.add_typer(add.app, name="add")
for group in (update.app, bibliography.app, query.app, numbers.app, run.app, debug.app, audit.app, review.app):
    app.add_typer(group)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"claimbook {__version__}")
        raise typer.Exit


@app.callback()
def parse_global_options(
    context: typer.Context,
    directory: Annotated[Path, typer.Option("-C", metavar="DIR", help="Look for the record here, or above.")] = Path(),
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Keep a record of what you read, rerun the code behind each claim, and publish which claims hold."""
    context.obj = directory
