"""The commands that run the record's code."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from claimbook.cli import reports
from claimbook.cli.completion import complete_id
from claimbook.cli.options import Json, open_record
from claimbook.cli.output import print_json, print_stderr, print_stdout
from claimbook.utils.formatting import format_count

app = typer.Typer()
Rerun = Annotated[bool, typer.Option("--rerun", help="Run checks even if their evidence is current.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write; by default, site/.")]
Jobs = Annotated[int | None, typer.Option(metavar="N", min=1, help="How many at once; by default, one for each core.")]


@app.command("verify")
def verify_record(
    context: typer.Context,
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="CLAIM or CHECK", help="By default, every check.", autocompletion=complete_id),
    ] = None,
    rerun: Rerun = False,
    seed: Annotated[
        int | None, typer.Option(metavar="N", min=0, max=2**63 - 1, help="Run whatever has not run with this seed.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
    fail_on: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Exit with 1 on any of these, as in fails,partial,at-risk.")
    ] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a JUnit XML report.")] = None,
    as_json: Json = False,
) -> None:
    """Run the checks that have no current evidence, and show the verdicts."""
    from claimbook.cli.progress import show_progress

    record = open_record(context)
    with show_progress() as progress:
        done = record.verify(
            *targets or (),
            rerun=rerun,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
            fail_on=fail_on or (),
            junit=junit,
        )
    reports.print_problems(done.problems)
    if as_json:
        print_json(done)
    else:
        reports.print_verification(done)
        if not (done.ran or done.reused or done.problems):
            from claimbook.database.lookup import CHECK_SEARCH_ADVICE

            print_stderr(f"No check was found. {CHECK_SEARCH_ADVICE}")
    raise typer.Exit(reports.get_exit_code(done.problems))


@app.command("build")
def build_site(
    context: typer.Context,
    rerun: Rerun = False,
    no_verify: Annotated[bool, typer.Option("--no-verify", help="Run no check; use the evidence there is.")] = False,
    out: Out = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Verify, then write the site."""
    from claimbook.cli.progress import show_progress

    record = open_record(context)
    with show_progress() as progress:
        built = record.build(out, verify=not no_verify, rerun=rerun, jobs=jobs, progress=progress)
    reports.print_problems(built.verification.problems)
    if as_json:
        print_json(
            {**vars(built.verification), "site": built.index, "written": built.written, "removed": built.removed}
        )
    else:
        reports.print_verification(built.verification)
        if built.unpublished_count:
            print_stdout(f"Not published: {format_count(built.unpublished_count, 'private entry', 'private entries')}.")
        print_stdout(f"Site: {built.index}")
    raise typer.Exit(reports.get_exit_code(built.verification.problems))


@app.command("serve")
def serve_site(
    context: typer.Context,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="With 0, any that is free.")] = 8000,
    out: Out = None,
    jobs: Jobs = None,
) -> None:
    """Show the site on this machine, and update it whenever a file is saved."""
    from claimbook.cli.serve_reporter import ServeReporter

    with suppress(KeyboardInterrupt):
        open_record(context).serve(out, port=port, jobs=jobs, watcher=ServeReporter())
