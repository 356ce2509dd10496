"""One change to one file."""

from collections.abc import Callable
from typing import NamedTuple


class Mutation(NamedTuple):
    """A change to a file's content. The new content is built on demand, since most mutations are never run."""

    line: int
    operator: str
    """The kind of change. It has none of the file's content, so it can be published even if the file is private."""
    change: str
    """The code before and after the change, or `operator` again for data."""
    build_content: Callable[[], bytes]
    priority: int = 0
    """Mutations with a lower value are more likely to change a result, and run first."""


class Mutant(NamedTuple):
    """A mutation of one of a check's inputs."""

    id: str
    """A hash that stays the same when comments or other functions move the line."""
    path: str
    """The path to report: from the record's root, or without an absolute prefix for a file outside it."""
    absolute_path: str
    mutation: Mutation
