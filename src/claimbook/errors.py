"""The exceptions that claimbook raises, and the diagnostics that `lint` reports."""

from typing import Literal, NamedTuple


class ClaimbookError(Exception):
    """The base of claimbook's exceptions. The message is one line that names the cause and the fix."""

    exit_code = 1


class UsageError(ClaimbookError):
    """An argument or option of the call is invalid."""

    exit_code = 2


class NotFoundError(UsageError):
    """An argument names a record, entry, claim, check or revision that does not exist."""


class SettingsError(ClaimbookError):
    """The record's settings are invalid."""


class FormatError(ClaimbookError):
    """Text cannot be parsed. It is raised by code that knows the line number but not the path."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(line, message)
        self.line = line
        self.message = message

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}"


class InvalidFileError(ClaimbookError):
    """A file cannot be parsed or exceeds a size limit. The message has its path and line number."""


class FileWriteError(ClaimbookError):
    """A file cannot be written or moved. Its previous content is intact."""


class ConcurrentEditError(FileWriteError):
    """Another program kept changing a file while claimbook was editing it."""


class DatabaseError(ClaimbookError):
    """The database cannot be opened, updated or queried."""


class MetadataLookupError(ClaimbookError):
    """A DOI or arXiv service is unreachable, or returned no metadata."""


class ExternalProgramError(ClaimbookError):
    """A program that claimbook starts, such as git or an editor, is missing or failed."""


class MissingDependencyError(ClaimbookError):
    """An optional package is not installed. The message has the install command."""


class CheckError(ClaimbookError):
    """A check is declared or written so that it cannot give a verdict."""


class StaleEvidenceError(ClaimbookError):
    """A command needs the current result of a check that is stale or in error."""


class ClusterError(ClaimbookError):
    """A Dask scheduler or its workers cannot run the checks."""


class SiteError(ClaimbookError):
    """The site cannot be rendered, written or served."""


class Problem(NamedTuple):
    """A diagnostic for one line of a file. `path` is relative to the record's root."""

    path: str
    line: int
    severity: Literal["error", "warning"]
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.severity}: {self.message}"
