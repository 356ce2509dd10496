"""The `audit` command."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from claimbook.cli.commands.run import Jobs
from claimbook.cli.completion import complete_id
from claimbook.cli.options import Json, open_record
from claimbook.cli.output import print_columns, print_json, print_stdout
from claimbook.utils.formatting import format_count

if TYPE_CHECKING:
    from claimbook.database.audit_queries import AuditView

app = typer.Typer()

_MAX_LISTED_SURVIVORS = 5


@app.command("audit")
def audit_checks(
    context: typer.Context,
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="CLAIM or CHECK", help="By default, every check of a claim.", autocompletion=complete_id
        ),
    ] = None,
    budget: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The number of mutants for each check; by default, up to 50.")
    ] = None,
    all_mutants: Annotated[bool, typer.Option("--all", help="Run every mutant.")] = False,
    jobs: Jobs = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    as_json: Json = False,
) -> None:
    """Show whether checks can fail, by changing the code, data and fixed seeds that they use."""
    from claimbook.cli.audit_progress import show_audit_progress

    record = open_record(context)
    with show_audit_progress() as progress:
        audits = record.audit(
            *targets or (), budget=budget, all_mutants=all_mutants, jobs=jobs, scheduler=scheduler, progress=progress
        )
    if as_json:
        print_json(audits)
    else:
        _print_audits(audits, lists_all_survivors=bool(targets) or all_mutants)
    raise typer.Exit(int(any(audit.status in ("insensitive", "seed-dependent") for audit in audits)))


def _print_audits(audits: list["AuditView"], *, lists_all_survivors: bool) -> None:
    for audit in audits:
        print_columns([(audit.check, audit.status, audit.reason)])
        survivors = audit.survivors if lists_all_survivors else audit.survivors[:_MAX_LISTED_SURVIVORS]
        print_columns((("survived", f"{s.path}:{s.line}", s.change) for s in survivors), indent="  ")
        if extra_count := len(audit.survivors) - len(survivors):
            print_stdout(f"  {format_count(extra_count, 'more survivor')}: see `claimbook audit {audit.check}`")
    counts = Counter(audit.status for audit in audits)
    print_stdout(
        f"\nChecks: {', '.join(f'{status} {count:,}' for status, count in counts.items()) or 'none to audit'}."
    )
