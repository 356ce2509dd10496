"""`import` and `export`."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from claimbook.cli.options import AtRisk, Json, Status, Tag, Verdict, open_record, read_source_text
from claimbook.cli.output import print_columns, print_json, print_stderr, print_stdout
from claimbook.errors import UsageError

if TYPE_CHECKING:
    from claimbook.services.manuscripts.output_directory import Export

app = typer.Typer()


@app.command("import")
def import_bibliography(
    context: typer.Context,
    source: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="BibTeX, BibLaTeX, RIS, CSL-JSON, PubMed, EndNote or Web of Science; - is stdin."
        ),
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and add nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Add the papers of a bibliography that are not in the record yet."""
    from claimbook.bibliography.formats import decode_bibliography

    record = open_record(context)
    with read_source_text(source, decode_bibliography) as text:
        items = record.import_bibliography(text, dry_run=dry_run, notify=print_stderr)
    counts = Counter(item.outcome for item in items)
    if as_json:
        print_json(items)
    else:
        templates = {"added": "{0.title}", "present": "{0.title} ({0.reason})", "skipped": "{0.label}"}
        print_columns(
            (f"line {item.line}", item.outcome, item.id or "", templates[item.outcome].format(item)) for item in items
        )
    for item in items:
        location = f"{source}:{item.line}:"
        for remark in item.remarks:
            print_stderr(f"{location} warning: {item.label}: {remark}.")
        if item.outcome == "skipped":
            print_stderr(f"{location} error: skipped {item.label or 'an item'}: {item.reason}")
    added = f"{counts['added']:,} {'would be added' if dry_run else 'added'}"
    (print_stderr if as_json else print_stdout)(
        f"{added}, {counts['present']:,} already present, {counts['skipped']:,} skipped."
    )
    raise typer.Exit(bool(counts["skipped"]))


@app.command("export")
def export_record(
    context: typer.Context,
    format_name: Annotated[
        str,
        typer.Option(
            "--format",
            metavar="F",
            help="For papers, bibtex or csl-json; for claims, json, csv or markdown; for manuscripts, latex or quarto.",
        ),
    ],
    status: Status = None,
    tag: Tag = None,
    verdict: Verdict = None,
    at_risk: AtRisk = False,
    private: Annotated[
        bool, typer.Option("--private", help="Include private and draft entries, notes and the paths of files.")
    ] = False,
    output_directory: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="For latex and quarto, the directory to write.")
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Write nothing, and exit 1 if DIR is out of date.")] = False,
    flatten: Annotated[bool, typer.Option("--flatten", help="Write the manuscripts with literal numbers.")] = False,
    as_json: Json = False,
) -> None:
    """Print the papers or the claims, or write the values, tables and figures of the manuscripts."""
    record = open_record(context)
    if format_name.lower() not in ("latex", "quarto"):
        if output_directory or check or flatten or as_json:
            raise UsageError("--out, --check, --flatten and --json apply only to the formats latex and quarto.")
        text = record.export(
            format_name, status=status, tag=tag, verdict=verdict, at_risk=at_risk, private=private, notify=print_stderr
        )
        sys.stdout.write(text)
        return
    if status or tag or verdict or at_risk or private:
        raise UsageError(f"--status, --tag, --verdict, --at-risk and --private do not apply to {format_name}.")
    if output_directory is None:
        raise UsageError(f"the format {format_name} needs a directory, such as --out paper/generated.")
    export = record.export_manuscripts(format_name, output_directory, check=check, flatten=flatten, notify=print_stderr)
    if as_json:
        print_json(export)
    else:
        _print_export(export, check)
    raise typer.Exit(check and not export.is_current)


def _print_export(export: "Export", is_check: bool) -> None:
    labels = ("out of date", "obsolete") if is_check else ("wrote", "removed")
    print_columns(
        (label, f"{export.directory}/{name}")
        for label, names in zip(labels, (export.written, export.removed), strict=True)
        for name in names
    )
    if export.is_current:
        print_stdout(f"{export.directory} is up to date.")
    elif is_check:
        print_stderr("Run the same command without --check.")
