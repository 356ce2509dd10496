"""The commands that change an entry."""

import os
from pathlib import Path
from typing import Annotated

import typer

from claimbook.cli.completion import complete_id
from claimbook.cli.options import AnyId, ClaimId, EntryId, Json, open_record
from claimbook.cli.output import is_interactive, print_json, print_stderr, print_stdout
from claimbook.errors import ExternalProgramError, UsageError
from claimbook.utils.formatting import format_count

app = typer.Typer()


@app.command("link")
def add_link(
    context: typer.Context,
    entry: EntryId,
    field: Annotated[str, typer.Argument(metavar="FIELD", help="The kind of link, such as rests_on or answers.")],
    target: Annotated[str, typer.Argument(metavar="TARGET", help="An entry or a claim.", autocompletion=complete_id)],
    as_json: Json = False,
) -> None:
    """Link an entry to another, or to one claim."""
    entry_id = open_record(context).link(entry, field, target)
    if as_json:
        print_json({"id": entry_id})


@app.command("set")
def set_field(
    context: typer.Context,
    entry: EntryId,
    key: Annotated[str, typer.Argument(metavar="KEY")],
    values: Annotated[list[str], typer.Argument(metavar="VALUE", help="Several values make a list.")],
    as_json: Json = False,
) -> None:
    """Set one key of an entry's front matter."""
    entry_id = open_record(context).set(entry, key, values[0] if len(values) == 1 else [*values])
    if as_json:
        print_json({"id": entry_id})


@app.command("edit")
def edit_entry(context: typer.Context, requested_id: AnyId, as_json: Json = False) -> None:
    """Open an entry in $EDITOR, and check what you saved."""
    record = open_record(context)
    path = record.show(requested_id).path
    known_problems = {(problem.path, problem.message) for problem in record.lint() if problem.path != path}
    while True:
        _run_editor(record.root / path)
        problems = [problem for problem in record.lint() if (problem.path, problem.message) not in known_problems]
        for problem in problems:
            print_stderr(str(problem))
        has_errors = any(problem.severity == "error" for problem in problems)
        if not (has_errors and is_interactive() and typer.confirm("Edit it again?", default=True, err=True)):
            break
    if as_json:
        print_json(problems)
    raise typer.Exit(has_errors)


def _run_editor(path: Path) -> None:
    import subprocess

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if not editor:
        raise UsageError(f"no editor is set. Set EDITOR, as in `export EDITOR=nano`, or open {path} yourself.")
    # As in git, the setting is a shell command. The path is passed as a separate argument.
    if exit_code := subprocess.run(["sh", "-c", f'{editor} "$1"', "sh", path], check=False).returncode:
        raise ExternalProgramError(
            f"the editor `{editor}` ended with status {exit_code}. `claimbook lint` checks what it saved."
        )


@app.command("rename")
def rename_entry(
    context: typer.Context,
    old: Annotated[str, typer.Argument(metavar="OLD", help="An entry's id or path.", autocompletion=complete_id)],
    new: Annotated[str, typer.Argument(metavar="NEW", help="An id that is free.")],
    as_json: Json = False,
) -> None:
    """Give an entry a new id, and rewrite every reference to it."""
    result = open_record(context).rename(old, new)
    if as_json:
        print_json(result)
    elif result.shared:
        print_stderr(
            f"{result.path} is now {result.id}. Another file is still {result.old}, so no reference was rewritten."
        )
        for location in result.review:
            print_stdout(f"{location}: names {result.old}. Should it name {result.id}?")
    else:
        file_count = format_count(len(result.rewritten), "other file")
        print_stderr(f"{result.old} is now {result.id}. References were rewritten in {file_count}.")


@app.command("confirm")
def confirm_wording(context: typer.Context, claim: ClaimId, as_json: Json = False) -> None:
    """Say that a reworded claim is still what its checks test and its dependents need."""
    claims = open_record(context).confirm(claim)
    if as_json:
        print_json({"confirmed": claims})
    print_stderr(f"Confirmed {', '.join(claims)}.")
