"""The `@check` decorator."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

F = TypeVar("F", bound=Callable[..., Any])
PathName = str | os.PathLike[str]


class Declaration(NamedTuple):
    """The arguments of `@check` that need not be literals, with the claims."""

    claims: tuple[str, ...]
    regimes: dict[str, Any]
    inputs: tuple[str, ...]


def check(
    *claims: str,
    regimes: Mapping[str, Any] | None = None,
    descriptions: Mapping[str, str] | None = None,
    inputs: PathName | Iterable[PathName] = (),
    timeout: float = 600,
    replicates: int = 10,
) -> Callable[[F], F]:
    """Mark a function in `checks/` as a check. It is called with a `Run`, and is otherwise unchanged.

    Args:
        claims: The ids of the claims that it tests.
        regimes: The cases to run, by name. The function receives a regime's value as its second argument.
        descriptions: A sentence for readers about each regime, by the regime's name.
        inputs: Files, directories or glob patterns, relative to the record's root, that count as data in addition
            to the inputs that claimbook observes.
        timeout: The seconds allowed for one regime under one seed.
        replicates: The number of seeds under which a regime with a random outcome runs.

    Raises:
        TypeError: If a claim is not a string, as when the decorator is used without parentheses.
    """
    if not all(isinstance(claim, str) for claim in claims):
        raise TypeError('check takes the ids of claims, as in @check("NOTE-002#C1"); for none, write @check()')
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    declaration = Declaration(claims, dict(regimes or {}), tuple(os.fspath(path) for path in paths))

    def attach_declaration(function: F) -> F:
        function.__dict__["claimbook_check"] = declaration
        return function

    return attach_declaration


def get_declaration(function: object) -> Declaration | None:
    """Return the arguments of the `@check` that decorates `function`, or None if it is not a check."""
    return getattr(function, "claimbook_check", None)
