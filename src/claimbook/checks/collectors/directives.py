"""Parse the `# claimbook:` comment, the directive that declares a script or a notebook as a check."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from claimbook.checks.collectors.python import MAX_REPLICATES
from claimbook.errors import CheckError
from claimbook.evidence.definition import CheckDefinition

_DIRECTIVE = re.compile(r"[ \t]*(?:#+'?|//+|--|%+|;+)[ \t]*claimbook:(.*)")
_VALUE_OPTIONS = ("--cwd", "--timeout", "--replicates", "--inputs", "--run")


class DirectiveOptions(NamedTuple):
    """The `CheckDefinition.options` of a script or a notebook."""

    language: str = ""
    """`python`, `r`, `julia` or `shell`; or "" for any other."""
    working_directory: str = ""
    """Relative to the root. If empty, the default of the check's type applies."""
    command: str = ""
    """The value of `--run`, or the interpreter in the shebang."""
    assertions_flag: str = ""
    """`--assertions` or ""."""


def find_directives(text: str) -> dict[int, str]:
    """Return the text after `claimbook:` of each directive in `text`, by line number."""
    matches = enumerate(map(_DIRECTIVE.match, re.split(r"\r\n?|\n", text)), 1)
    return {line: match[1].strip() for line, match in matches if match}


def apply_directives(check: CheckDefinition, directives: Sequence[str]) -> CheckDefinition:
    """Return `check` with the claims and options of `directives`. If they are invalid, it is broken."""
    options, claims, errors = DirectiveOptions(*check.options), list[str](), list[str]()
    for name, value in (argument for directive in directives for argument in _iter_arguments(directive)):
        try:
            match name:
                case "":
                    claims += filter(None, value.split(","))
                case "--assertions" if not value:
                    options = options._replace(assertions_flag=name)
                case _ if name not in _VALUE_OPTIONS:
                    raise CheckError(f"it takes {', '.join(_VALUE_OPTIONS)} and --assertions, not {name}")
                case _ if not value.strip():
                    raise CheckError(f"{name} requires a value")
                case "--cwd":
                    options = options._replace(working_directory=_parse_directory(value))
                case "--run":
                    options = options._replace(command=shlex.join(shlex.split(value)))
                case "--inputs":
                    check = replace(check, inputs=(*check.inputs, value))
                case "--timeout":
                    check = replace(check, timeout=_parse_timeout(value))
                case "--replicates":
                    check = replace(check, replicates=_parse_replicates(value))
        except (CheckError, ValueError) as error:
            errors.append(str(error))
    errors[:0] = ["a quotation mark is not closed" for directive in directives if _split_words(directive) is None]
    broken = f"the claimbook comment is invalid: {errors[0]}." if errors else check.broken
    return replace(check, claims=tuple(dict.fromkeys(claims)), options=tuple(options), broken=broken)


def _split_words(directive: str) -> list[str] | None:
    try:
        return shlex.split(directive)
    except ValueError:
        return None


def _iter_arguments(directive: str) -> Iterator[tuple[str, str]]:
    """Yield the name and value of each option, and "" with each other word, up to a trailing comment."""
    words = iter(_split_words(directive) or directive.split())
    for word in words:
        if word == "#":
            return
        if word.startswith("-"):
            name, separator, value = word.partition("=")
            yield name, next(words, "") if name in _VALUE_OPTIONS and not separator else value
        else:
            yield "", word


def _parse_directory(value: str) -> str:
    if os.path.isabs(value) or os.path.normpath(value).partition("/")[0] == "..":
        raise CheckError("--cwd must be a directory inside the record, given from its root")
    return os.path.normpath(value)


def _parse_timeout(value: str) -> float:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", value) or not float(value):
        raise CheckError(f"--timeout must be a positive number of seconds, got {value!r}")
    return float(value)


def _parse_replicates(value: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", value) or not 1 <= int(value) <= MAX_REPLICATES:
        raise CheckError(f"--replicates must be an integer from 1 to {MAX_REPLICATES}, got {value!r}")
    return int(value)
