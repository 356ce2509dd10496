"""Build the definition of a script or a notebook that has a `# claimbook:` comment."""

import ast
import io
import os
import re
import shlex
import tokenize
from contextlib import suppress
from dataclasses import replace

from claimbook.checks.collectors.directives import DirectiveOptions, apply_directives, find_directives
from claimbook.errors import FormatError, Problem
from claimbook.evidence.definition import CheckDefinition, CheckFile
from claimbook.fingerprints.source import parse_source

_LANGUAGE_BY_SUFFIX = {".py": "python", ".r": "r", ".jl": "julia", ".sh": "shell"}
_LANGUAGE_BY_INTERPRETER = {"python": "python", "Rscript": "r", "julia": "julia", "sh": "shell", "bash": "shell"}
_DIRECTIVE_IN_JSON = re.compile(r'claimbook:((?:[^"\\]|\\[^n])*)')


def collect_script(check_id: str, path: str, source: bytes) -> CheckFile:
    """Return the check `check_id` if `source`, the content of the script at the root-relative `path`, declares it."""
    text = source.decode("utf-8-sig", errors="replace")
    options = _select_interpreter(path, text)
    directives, doc = find_directives(text), ""
    if options.language == "python":
        with suppress(FormatError, SyntaxError, tokenize.TokenError):
            doc = ast.get_docstring(parse_source(source)) or ""
            tokens = tokenize.generate_tokens(io.StringIO(text, newline=None).readline)
            comment_lines = {token.start[0] for token in tokens if token.type == tokenize.COMMENT}
            directives = {line: directive for line, directive in directives.items() if line in comment_lines}
    if not directives:
        return CheckFile()
    check = CheckDefinition(check_id, path, 1, len(source.splitlines()), doc=doc, kind="script", options=tuple(options))
    check = apply_directives(check, list(directives.values()))
    options = DirectiveOptions(*check.options)
    supports_assertions = options.language == "r" or (options.language == "python" and not options.command)
    if options.assertions_flag and not supports_assertions:
        cause = "--assertions requires R, or Python without --run. Write findings to $CLAIMBOOK_FINDINGS instead."
        check = replace(check, broken=cause)
    return _build_check_file(check, min(directives))


def collect_notebook(check_id: str, path: str, source: bytes) -> CheckFile:
    """Return the check `check_id` if a code cell of the notebook `source`, at the root-relative `path`, declares it."""
    from claimbook.fingerprints.notebooks import parse_notebook

    check = CheckDefinition(check_id, path, 1, 1, kind="notebook", options=tuple(DirectiveOptions()))
    try:
        notebook = parse_notebook(source)
    except FormatError as error:
        check = apply_directives(check, _DIRECTIVE_IN_JSON.findall(source.decode(errors="replace")))
        return _build_check_file(replace(check, broken=error.message), error.line)
    cells = [cell for cell in notebook.cells if cell.kind == "code"]
    if not (directives := [directive for cell in cells for directive in find_directives(cell.source).values()]):
        return CheckFile()
    check = apply_directives(replace(check, options=tuple(DirectiveOptions(notebook.language))), directives)
    options = DirectiveOptions(*check.options)
    if options.command:
        check = replace(check, broken="--run does not apply to a notebook, which runs in the kernel that it names.")
    elif options.assertions_flag and options.language not in ("python", "r"):
        check = replace(check, broken="in a notebook, --assertions requires a Python or R kernel.")
    return _build_check_file(check, 1)


def _select_interpreter(path: str, text: str) -> DirectiveOptions:
    """Return the language and the command that the suffix of `path` and the shebang in `text` imply."""
    language = _LANGUAGE_BY_SUFFIX.get(os.path.splitext(path)[1].lower(), "")
    words = text.splitlines()[0][2:].split() if text.startswith("#!") else []
    if words and os.path.basename(words[0]) == "env":
        words = words[2:] if words[1:2] == ["-S"] else words[1:]
    name = next((os.path.basename(word) for word in words if "=" not in word), "")
    language = language or _LANGUAGE_BY_INTERPRETER.get(name.rstrip("0123456789."), "")
    if words and "=" in words[0]:
        words.insert(0, "env")
    # A Python script runs in the environment in which claimbook is installed.
    return DirectiveOptions(language, command="" if language == "python" else shlex.join(words))


def _build_check_file(check: CheckDefinition, line: int) -> CheckFile:
    return CheckFile((check,), (Problem(check.path, line, "error", check.broken),) if check.broken else ())
