"""What several commands share: options, and opening the record."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from claimbook.cli.completion import complete_id
from claimbook.errors import FormatError, InvalidFileError, UsageError
from claimbook.utils import files

if TYPE_CHECKING:
    from claimbook.record import Record

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
EntryId = Annotated[str, typer.Argument(metavar="ID", help="An entry, such as NOTE-2.", autocompletion=complete_id)]
AnyId = Annotated[str, typer.Argument(metavar="ID", help="An entry, a claim or a check.", autocompletion=complete_id)]
ClaimId = Annotated[
    str, typer.Argument(metavar="CLAIM", help="A claim, such as 'NOTE-2#C2' or THEORY-1.", autocompletion=complete_id)
]
Kind = Annotated[str | None, typer.Option("--kind", metavar="KIND", help="Such as LIT, NOTE or THEORY.")]
Status = Annotated[str | None, typer.Option("--status", metavar="STATUS", help="The entry's status.")]
Tag = Annotated[str | None, typer.Option("--tag", metavar="TAG", help="One of the entry's tags.")]
Verdict = Annotated[str | None, typer.Option("--verdict", metavar="VERDICT", help="Such as holds, partial or fails.")]
AtRisk = Annotated[bool, typer.Option("--at-risk", help="Only what rests on something refuted or retired.")]


def open_record(context: typer.Context) -> "Record":
    """Open the record that the `-C` option in `context` selects."""
    from claimbook.record import Record

    return Record(context.obj)


@contextmanager
def read_source_text(source: str, decode: Callable[[bytes], str] = files.decode_text) -> Iterator[str]:
    """Yield the text of the file `source`, or of standard input for `-`, as `decode` returns it.

    Raises:
        UsageError: If the file cannot be read.
        InvalidFileError: If decoding, or the caller's block, raises FormatError. The message names `source`.
    """
    try:
        data = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {source}: {error.strerror}.") from None
    try:
        yield decode(data)
    except FormatError as error:
        raise InvalidFileError(f"{source}:{error.line}: {error.message}") from None
