"""Find the ties and includes of a LaTeX file, and check its braces.

This pass is lexical, because it runs after every edit and a full parse of a thesis takes seconds. `latex_numbers`
parses the structure, to tell prose from markup.
"""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import cast

from claimbook.errors import Problem
from claimbook.manuscripts.model import EXPORT_COMMAND, Include, LineCounter, Scan, Span, Tie, TieKind, mask_spans

_VERBATIM_ENVIRONMENTS = (
    r"[BL]?[vV]erbatim\w*\*?|lstlisting|lstcode|minted|comment|filecontents\*?|S(?:input|output|code)"
    r"|Code(?:Input|Output)?|py(?:code|block|verbatim)"
)
_INACTIVE = re.compile(
    r"%[^\n]*|\\(?:[\\%]"
    r"|(?:[vV]erb\*?|lstinline(?:\[[^\]\n]{0,200}\])?|mintinline\{\w+\})"
    r"(?:\{(?:[^{}\n]|\{[^{}\n]*\}){0,500}\}|(?P<delimiter>[^\sA-Za-z{}\\])[^\n]{0,500}?(?P=delimiter))"
    r"|(?:url|href|path|nolinkurl)\{[^{}\n]*\}"
    rf"|begin\{{(?P<environment>{_VERBATIM_ENVIRONMENTS})\}}"
    r"|(?P<conditional>iffalse)(?![A-Za-z])|(?P<end>end\{document\}|endinput(?![A-Za-z])))"
)
_CONDITIONAL = re.compile(r"%[^\n]*|\\(?:(fi|else|if(?!f\b|thenelse)[A-Za-z@]*+)(?![A-Za-z{])|(fi|else)\b|.)")
_CODE_CHUNK = re.compile(r"^[ \t]*<<[^\n]*>>=.*?(?:^[ \t]*@|\Z)", re.MULTILINE | re.DOTALL)
_GROUP = r"(?:[^{}\\]++|\\.|\{(?:[^{}\\]++|\\.|\{(?:[^{}\\]++|\\.|\{[^{}]*+\})*+\})*+\})*+"
_COMMAND = re.compile(
    r"\\(?:\\|cb(?P<kind>quote|value|table|figure|claim|ignore)(?![A-Za-z])"
    r"(?:\s*+(?:\[(?P<option>(?:[^\[\]{}]|\{[^{}]*+\}){0,2000}+)\]\s*+)?"
    rf"\{{(?P<first>{_GROUP})\}}(?:(?=\s*+\{{(?P<second>{_GROUP})\}}))?)?"
    r"|(?P<command>input|include|subfile(?:include)?|InputIfFileExists|SweaveInput|(?:sub)?(?:import|(?:input|include)from))"
    r"(?![A-Za-z@])(?:\*?\s*+\{(?P<name>[^{}]*+)\}|[ \t]++(?P<bare_name>[\w./-]++)))",
    re.DOTALL,
)
_PACKAGE = re.compile(r"\\usepackage\s*\{(?:[^{}]*,)?\s*((?:[^{},]*/)?claimbook)\s*[,}]")
_SECOND_NAME = re.compile(r"\s*\{([^{}]*)\}")
_DEFINITION = re.compile(r"\\(?:(?:re)?newcommand|providecommand|[gex]?def|let|\w+Command)\*?\s*\{?\s*\Z")
_ESCAPE = re.compile(r"\\([_%&#$ ])")
_PARAMETER = re.compile(r"(?<!\\)#[1-9]")
_SIUNITX_ARGUMENT = re.compile(r"\\(?:num|SI|qty|tablenum|ang)[a-z]*\s*(?:\[[^\]]*\]\s*)?(?:\{[^{}]*\})?\{[^{}]*\Z")
_SIUNITX_COLUMN = re.compile(r"\\begin\{tabular[x*]?\}(?:\{[^{}]*\})?\{(?:[^{}]|\{[^{}]*\})*?S")
_NOT_BRACES = bytes(set(range(256)) - set(b"{}"))
_BRACE_STEPS = {ord("{"): 1, ord("}"): -1}


def mask_inactive_source(source: str) -> str:
    """Return `source` with spaces for comments, verbatim text, URLs, `\\iffalse` blocks and what follows the end."""
    if ">>=" in source:
        source = mask_spans(source, (chunk.span() for chunk in _CODE_CHUNK.finditer(source)), " ")
    return mask_spans(source, _find_inactive_spans(source), " ")


def _find_inactive_spans(source: str) -> Iterator[Span]:
    offset, are_conditionals_balanced = 0, True
    while match := _INACTIVE.search(source, offset):
        start, offset = match.span()
        if match[0] in ("\\\\", "\\%"):
            continue
        if match["environment"]:
            closing = f"\\end{{{match['environment']}}}"
            end = source.find(closing, offset)
            offset = len(source) if end < 0 else end + len(closing)
        elif match["conditional"]:
            if re.search(r"\\(?:let\s*|ifx\s*)\\[A-Za-z@]+[\s=]*\Z|[{]\Z", source[max(start - 60, 0) : start]):
                continue
            if are_conditionals_balanced:
                offset = _find_conditional_end(source, offset)
                are_conditionals_balanced = offset != match.end()
        elif match["end"]:
            if source[max(start - 200, 0) : start].rpartition("\n")[2].strip():
                continue  # It may be inside a definition or a conditional.
            start, offset = offset, len(source)
        yield start, offset


def _find_conditional_end(source: str, offset: int) -> int:
    """Return the end of the `\\else` or `\\fi` that ends the false branch at `offset`, or `offset` if there is none."""
    depth = 0
    for match in _CONDITIONAL.finditer(source, offset):
        name = match[1] or match[2]
        if name in ("fi", "else") and not depth:
            return match.end()
        if name and name != "else":
            depth += -1 if name == "fi" else 1
    return offset


def is_siunitx_argument(source: str, offset: int) -> bool:
    """Return whether `offset` of `source` is in a number of siunitx, or starts a cell of a table with an S column."""
    before = source[max(offset - 200, 0) : offset]
    if not before.rstrip().endswith("&"):
        return bool(_SIUNITX_ARGUMENT.search(before))
    start = source.rfind("\\begin{tabular", 0, offset)
    return start >= 0 and bool(_SIUNITX_COLUMN.match(source, start)) and source.find("\\end{tabular", start, offset) < 0


def scan_latex(path: str, source: str) -> Scan:
    """Scan `source`, the text of the LaTeX file at `path`."""
    scan, active, lines = Scan(path), mask_inactive_source(source), LineCounter(source)
    for match in _COMMAND.finditer(active):
        if match["kind"]:
            _add_tie(scan, match, lines.get_line(match.start()))
        elif match["command"]:
            _add_include(scan, match, lines.get_line(match.start()))
    for match in _PACKAGE.finditer(active):
        scan.includes.append(Include(lines.get_line(match.start()), f"{match[1]}.sty", EXPORT_COMMAND, *match.span()))
    if (offset := _find_unbalanced_brace(active)) is not None:
        message = "this `{` is never closed." if source[offset] == "{" else "this `}` has no opening brace."
        context = source[max(offset - 20, 0) : offset].rpartition("\n")[2] + source[offset:][:20].splitlines()[0]
        scan.problems.append(Problem(path, lines.get_line(offset), "error", f"unbalanced brace: {message} {context}"))
    return scan


def _add_tie(scan: Scan, match: re.Match[str], line: int) -> None:
    kind, option, first, second = match.group("kind", "option", "first", "second")
    start, end = match.span()
    if first is None or (kind == "quote" and second is None):
        if not _DEFINITION.search(match.string[max(start - 40, 0) : start]):
            arguments = {"quote": "{CHECK/NAME}{NUMBER}", "claim": "{ID}", "ignore": "{NUMBER}"}
            message = f"\\cb{kind} has incomplete arguments. Write \\cb{kind}{arguments.get(kind, '{CHECK/NAME}')}"
            scan.problems.append(Problem(scan.path, line, "error", f"{message}, with \\% for a percent sign."))
        return
    text, text_start = "", end
    if kind == "quote":
        text, text_start, end = second, match.start("second"), match.end("second") + 1
    elif kind == "ignore":
        text, text_start, first = first, match.start("first"), ""
    if kind != "ignore" and "#" in match.string[start:end] and _PARAMETER.search(match.string[start:end]):
        message = f"\\cb{kind} has a macro parameter, so its uses are not checked or exported. Call it directly."
        scan.problems.append(Problem(scan.path, line, "warning", message))
        return
    target = " ".join((_ESCAPE.sub(r"\1", first) if "\\" in first else first).split())
    scan.ties.append(Tie(cast(TieKind, kind), line, target, text, option or "", start, end, text_start, first))


def _add_include(scan: Scan, match: re.Match[str], line: int) -> None:
    command, name, end = match["command"], (match["name"] or match["bare_name"] or "").strip(), match.end()
    if command.endswith(("import", "from")):
        if not (second := _SECOND_NAME.match(match.string, end)):
            return
        name, end = f"{name.rstrip('/') or '.'}/{second[1].strip()}", second.end()
    if "\\" in name or "#" in name or name.startswith(("|", '"|')):
        message = f"the file name `{name[:60]}` is computed, so the file is not checked. Add it to `manuscripts`."
        scan.problems.append(Problem(scan.path, line, "warning", message))
    elif name:
        scan.includes.append(Include(line, name.strip('"'), command, match.start(), end))


def _find_unbalanced_brace(active: str) -> int | None:
    """Return the offset of the first `}` without a partner, or else of the first such `{`."""
    unescaped = active.replace("\\\\", "  ").replace("\\{", "  ").replace("\\}", "  ")
    depths = list(accumulate(map(_BRACE_STEPS.__getitem__, unescaped.encode().translate(None, _NOT_BRACES)), initial=0))
    if not depths[-1] and not min(depths):
        return None
    open_offsets = []
    for brace in re.finditer("[{}]", unescaped):
        if brace[0] == "{":
            open_offsets.append(brace.start())
        elif open_offsets:
            open_offsets.pop()
        else:
            return brace.start()
    return open_offsets[0]
