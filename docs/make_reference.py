"""Write the reference pages for the commands, from their help, and for the Python API, from its docstrings."""

import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import bnpkit
import claimbook
from claimbook import errors
from claimbook.cli.app import app

COMMANDS_INTRODUCTION = """\
# Commands

`python docs/make_reference.py` writes this page from `claimbook --help`. Results go to standard output, and progress
and messages to standard error. [The record format](record.md#problems-and-exit-codes) gives the exit codes.

With `--json`, output has at least these keys:

| command | shape |
|---|---|
| `list`, `search`, `impact` | `[{id, kind, title}]` |
| `show` | `{id, kind, title, fields, claims, checks, links, backlinks}` |
| `claims` | `[{id, text, strength, support, verdict, basis, explanation, regimes, checks, at_risk, status}]` |
| `verify`, `build` | `{ran: [check id], reused: [check id], claims, quotes: [{entry, text, status}], moved}` |
| `lint`, `edit` | `[{path, line, severity, message}]` |
| `import` | `[{line, label, outcome, id, title, reason, remarks}]` |
| `rename` | `{id, old, path, rewritten: [path], review: [path:line]}` |
| `audit` | `[{check, status, mutant_count, killed_count, survivors: [{path, line, change}]}]` |
| `debug` | `{check, regime, seed, verdict, reason, findings}` |
| `numbers` | `[{path, line, text, status, target, candidates}]` |
| `diff` | `[{id, change, before, after}]` |
| `renumber` | `[{before, after}]` |
| `add`, `link`, `set` | `{id}` |
"""
API_INTRODUCTION = """\
# Python API

`python docs/make_reference.py` writes this page from the docstrings. [Python and SQL](database.md) introduces `Record`,
[writing checks](checks.md) introduces `Run`, and [the models](../models/README.md) introduce bnpkit.
"""


def iter_command_sections(command: Any, name: str, parent: Any = None) -> Iterator[str]:
    """Yield the help of `command` and of each of its subcommands, as Markdown."""
    context = command.context_class(command, parent, name, terminal_width=100, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for child_name, child in getattr(command, "commands", {}).items():
        yield from iter_command_sections(child, child_name, context)


def format_callable(name: str, value: Any) -> str:
    """Return the signature of `value`, without annotations or private parameters, and then its docstring."""
    parameters = [] if isinstance(value, property) else inspect.signature(value).parameters.values()
    shown = [
        parameter.replace(
            annotation=parameter.empty, default=... if inspect.isroutine(parameter.default) else parameter.default
        )
        for parameter in parameters
        if parameter.name != "self" and not parameter.name.startswith("_")
    ]
    signature = "" if isinstance(value, property) else str(inspect.Signature(shown)).replace("Ellipsis", "...")
    return f"{name}{signature}\n{textwrap.indent(inspect.getdoc(value) or '', '    ')}".rstrip()


def format_api_section(name: str, value: Any, *, with_methods: bool) -> str:
    """Return the Markdown section for the public class or function `value`."""
    members = vars(value) if with_methods and inspect.isclass(value) else {}
    blocks = [format_callable(name, value)] + [
        format_callable(f"{name}.{key}", getattr(value, key))
        for key, member in members.items()
        if not key.startswith("_") and (inspect.isfunction(member) or isinstance(member, classmethod | property))
    ]
    return f"## {value.__module__.partition('.')[0]}.{name}\n\n```text\n" + "\n\n".join(blocks) + "\n```\n"


def render_commands_page() -> str:
    """Return the content of commands.md."""
    return "\n".join([COMMANDS_INTRODUCTION, *iter_command_sections(typer.main.get_command(app), "claimbook")])


def render_api_page() -> str:
    """Return the content of python-api.md."""
    sections = [
        format_api_section(name, value, with_methods=name in ("Record", "Run", "Posterior"))
        for package in (claimbook, bnpkit)
        for name in sorted(package.__all__)
        if callable(value := getattr(package, name)) and not name.endswith(("Error", "Warning"))
    ]
    rows = [
        f"| `{name}` | `{value.__base__.__name__}` | {inspect.getdoc(value)} |\n"
        for name, value in vars(errors).items()
        if inspect.isclass(value) and issubclass(value, Exception)
    ]
    exceptions = "## claimbook.errors\n\n| exception | base | meaning |\n|---|---|---|\n" + "".join(rows)
    return "\n".join([API_INTRODUCTION, *sections, exceptions])


if __name__ == "__main__":
    for file_name, render_page in {"commands.md": render_commands_page, "python-api.md": render_api_page}.items():
        (Path(__file__).parent / "reference" / file_name).write_text(render_page(), encoding="utf-8")
