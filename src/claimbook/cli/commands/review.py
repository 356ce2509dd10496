"""The commands for a record that several people keep in git."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from claimbook.cli.options import Json, open_record
from claimbook.cli.output import print_json, print_stderr, print_stdout
from claimbook.utils.formatting import format_count

if TYPE_CHECKING:
    from claimbook.services.diff.model import Change

app = typer.Typer()
_MAX_INLINE_LENGTH = 60


class DiffFormat(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"


@app.command("diff")
def diff_revisions(
    context: typer.Context,
    base: Annotated[
        str, typer.Argument(metavar="[BASE]", help="A git revision. main... is where this branch left main.")
    ] = "HEAD",
    head: Annotated[str | None, typer.Argument(metavar="[HEAD]", help="By default, the work tree.")] = None,
    output_format: Annotated[
        DiffFormat, typer.Option("--format", help="Markdown suits a pull request.")
    ] = DiffFormat.TEXT,
    as_json: Json = False,
) -> None:
    """Show what a change does to the claims, verdicts and risks. No check is run."""
    from claimbook.services.diff import markdown

    changes = open_record(context).diff(base, head)
    if as_json:
        print_json(changes)
    elif output_format is DiffFormat.MARKDOWN:
        print_stdout(markdown.format_markdown(changes))
    else:
        sections = (
            "\n".join([section.title, *map(_format_change, members)])
            for section, members in markdown.group_changes(changes)
        )
        print_stdout("\n\n".join(sections) or markdown.NO_CHANGES_MESSAGE)


def _format_change(change: "Change") -> str:
    from claimbook.services.diff.model import format_value

    before, after = format_value(change.before), format_value(change.after)
    if change.change == "risk" and after and not before:
        return f"  {change.id}  {change.detail}  ({after})"
    if before == after and change.change == "check":
        return f"  {change.id}  {change.detail}"
    if before and after and len(before + after) <= _MAX_INLINE_LENGTH and "\n" not in before + after:
        return f"  {change.id}  {before} → {after}" + (f"  ({change.detail})" if change.detail else "")
    lines = [f"    {sign} {line}" for sign, text in (("-", before), ("+", after)) for line in text.splitlines()]
    return "\n".join([f"  {change.id}  {change.detail}".rstrip(), *lines])


@app.command("renumber")
def renumber_entries(context: typer.Context, as_json: Json = False) -> None:
    """During a git merge, give free ids to incoming entries whose ids this branch also took."""
    from claimbook.services.renumber.remerge import list_unmerged_paths

    record = open_record(context)
    results = record.renumber()
    if as_json:
        print_json(results)
    else:
        for result in results:
            print_stdout(f"{result.before} → {result.after}  {result.path}")
    if not results:
        print_stderr("No id in this merge needs to change.")
    if unmerged_paths := sorted(list_unmerged_paths(record.root)):
        print_stderr(f"Resolve the other conflicts yourself: {', '.join(unmerged_paths)}.")
    elif results:
        print_stderr("The result is staged. Run `claimbook verify`, then commit the merge.")


@app.command("gc")
def collect_garbage(
    context: typer.Context,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the evidence files, and remove nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Remove unused caches, and evidence that no verdict, risk or change in the history depends on."""
    result = open_record(context).gc(dry_run=dry_run)
    if as_json:
        print_json(result)
        return
    for path in result.evidence if dry_run else ():
        print_stdout(path)
    counts = (
        f"{format_count(len(result.evidence), 'evidence file')} and {format_count(len(result.caches), 'cache file')}"
    )
    print_stdout(f"{'Would remove' if dry_run else 'Removed'} {counts} ({result.byte_count / 1000:,.0f} kB).")
    if result.confirmations:
        file_count = format_count(len(result.confirmations), "file")
        print_stdout(f"{'Would merge' if dry_run else 'Merged'} {file_count} into record/confirmed.tsv.")
