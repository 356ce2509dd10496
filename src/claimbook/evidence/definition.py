"""What the source of a check file declares."""

from dataclasses import dataclass

from claimbook.errors import Problem


@dataclass(frozen=True)
class CheckDefinition:
    """A check, as read from its source without running it. Every field is a scalar or a tuple of strings."""

    id: str
    path: str
    line: int
    end_line: int
    claims: tuple[str, ...] = ()
    """As written, such as `NOTE-2#C2`."""
    regimes: tuple[str, ...] = ()
    timeout: float = 600
    """The seconds allowed for one regime under one seed."""
    doc: str = ""
    names: tuple[str, ...] = ()
    """The full names of the imports that it uses, itself or through its file's helpers: `bnpkit.DependentIBP`."""
    broken: str = ""
    """The reason why it cannot run, if there is one. Its claims are then in error."""
    inputs: tuple[str, ...] = ()
    """Those of its declared inputs that are literals, and so can be sent to a cluster."""
    kind: str = "function"
    """The type of check, which selects its backend."""
    replicates: int = 10
    """The number of seeds under which a regime with a random outcome runs."""
    regime_descriptions: tuple[str, ...] = ()
    """Either empty, or one description for each of `regimes`, which is "" if the regime has none."""
    options: tuple[str, ...] = ()
    """Arguments that the collector passes to the backend of this `kind`."""


@dataclass(frozen=True)
class CheckFile:
    """The checks of one file. A file that does not parse gives broken checks, with every claim that its text names."""

    checks: tuple[CheckDefinition, ...] = ()
    problems: tuple[Problem, ...] = ()
