"""Write a manuscript as one file with literal numbers, which compiles without claimbook's package or filter."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from claimbook.manuscripts.formats import FormattedCell, FormattedTable, convert_to_unicode, split_exponent
from claimbook.manuscripts.latex_output import (
    format_siunitx_number,
    remove_unicode_wrappers,
    typeset_number,
    typeset_table,
)
from claimbook.manuscripts.latex_scanner import is_siunitx_argument, mask_inactive_source
from claimbook.manuscripts.model import Include, Scan, Tie, replace_spans
from claimbook.manuscripts.sources import MAX_BYTES, is_markdown_path

Replacement = tuple[int, int, str]

_PACKAGE_LIST = re.compile(r"\\(?:usepackage|RequirePackage)\s*(?:\[[^\]]*\]\s*)?\{([^{}]*)\}")
_CONTROL_WORD_END = re.compile(r"\\[A-Za-z]+\Z")
_FILTER_NAME = r"[\"']?[^\s\"',\[\]]*claimbook\.lua[\"']?"
_FILTER_SETTING = re.compile(
    rf"^filters:\s*(?:\[ *{_FILTER_NAME} *\]|- +{_FILTER_NAME})[ \t]*\r?\n(?![ \t]*- )"
    rf"|^[ \t]*- +{_FILTER_NAME}[ \t]*\r?\n|(?<=[\[ ]){_FILTER_NAME} *, *|, *{_FILTER_NAME}(?= *\])",
    re.MULTILINE,
)
_MARKDOWN_SPECIAL = re.compile(r"[!-'*+\-/:<-@\[-`{-~]")
_ATTRIBUTES = re.compile(r"\{[#.\w][^{}\n]*\}")


@dataclass
class Flattener:
    """Flattens the files of one export."""

    sources: Mapping[str, str]
    scans: Mapping[str, Scan]
    included_paths: Mapping[tuple[str, int], str]
    contents: Mapping[Tie, str | FormattedTable]
    """The content of each generated tie, as in `GeneratedItem`."""
    decimal_separator: str

    def flatten_file(self, path: str, *, is_included: bool = False) -> str:
        """Return the text of the file at `path`, with its includes inserted and its ties replaced.

        Raises:
            ValueError: If repeated includes make the text longer than ten times MAX_BYTES.
        """
        source, scan = self.sources[path], self.scans[path]
        if is_markdown_path(path):
            replacements = [
                (*match.span(), "") for match in _FILTER_SETTING.finditer(source.partition("\n---")[0] + "\n")
            ]
            replacements += (edit for tie in scan.ties for edit in self._replace_markdown_tie(source, tie))
        else:
            active = mask_inactive_source(source)
            replacements = list(_replace_package(active))
            replacements += (edit for tie in scan.ties for edit in self._replace_latex_tie(source, tie))
            if is_included and (end := re.search(r"\\endinput\s*\Z", active)):
                replacements.append((end.start(), len(source), ""))
        length = len(source)
        for include in scan.includes:
            if included_path := self.included_paths.get((path, include.start)):
                replacements.append(self._replace_include(source, include, included_path))
                if (length := length + len(replacements[-1][2])) > 10 * MAX_BYTES:
                    raise ValueError(f"{path} is over 100 MB with its includes inserted")
        return replace_spans(source, replacements)

    def _replace_include(self, source: str, include: Include, path: str) -> Replacement:
        text, end = self.flatten_file(path, is_included=True), include.end
        if is_markdown_path(path):
            return include.start, end, text
        active = mask_inactive_source(text)
        if (start := active.find("\\begin{document}")) >= 0 and "\\documentclass" in active:
            text = text[start + len("\\begin{document}") : active.rfind("\\end{document}")]
        text = text if text.endswith("\n") else text + "\n"
        if include.command in ("include", "subfileinclude"):
            text = f"\\clearpage\n{text}\\clearpage\n"
        if include.command == "InputIfFileExists":
            return include.start, end, f"{text}\\csname @firstoftwo\\endcsname"
        # A line feed after the command would now make a blank line, which ends the paragraph.
        return include.start, end, text + "%" * bool(re.compile(r"[ \t]*\r?\n").match(source, end))

    def _replace_latex_tie(self, source: str, tie: Tie) -> list[Replacement]:
        before, text_end = source[max(tie.start - 200, 0) : tie.start], tie.text_start + len(tie.text)
        if tie.kind in ("quote", "ignore"):
            is_grouped = before.endswith(("^", "_")) or re.search(r"\\(?:bf|it|boldmath|bfseries)\b", tie.text)
            opening, closing = ("{", "}") if is_grouped else ("", "")
            return [(tie.start, tie.text_start, opening), (text_end, tie.end, closing)]
        if tie.kind == "claim":
            is_own_line = not before.rpartition("\n")[2].strip() and re.compile(r"[ \t]*\r?\n").match(source, tie.end)
            return [(tie.start, tie.end, "%" if is_own_line else "{}" if _CONTROL_WORD_END.search(before) else "")]
        content = self.contents[tie]
        if isinstance(content, FormattedTable):
            text = remove_unicode_wrappers(typeset_table(content))
        elif tie.kind == "figure":
            text = f"\\includegraphics{f'[{tie.option}]' if tie.option else ''}{{{content}.pdf}}"
        elif is_siunitx_argument(source, tie.start):
            text = format_siunitx_number(content, self.decimal_separator)
        else:
            text = f"{{{typeset_number(content)}}}" if before.endswith(("^", "_")) else typeset_number(content)
        return [(tie.start, tie.end, text)]

    def _replace_markdown_tie(self, source: str, tie: Tie) -> list[Replacement]:
        text_end = tie.text_start + len(tie.text)
        if tie.kind in ("quote", "ignore", "claim"):
            return [(tie.start, tie.text_start, ""), (text_end, tie.end, "")]
        content = self.contents[tie]
        if isinstance(content, FormattedTable):
            attributes = _ATTRIBUTES.match(source, tie.end)
            opening = _format_pipe_table(content) + ("\n: " if tie.text or attributes else "")
            return [(tie.start, tie.text_start, opening), (text_end, tie.end, " " if attributes else "")]
        if tie.kind == "figure":
            return [(text_end, tie.end, f"]({content}.png)")]
        return [(tie.start, tie.end, _format_markdown_cell(FormattedCell(content, True)))]


def _replace_package(active: str) -> Iterable[Replacement]:
    for match in _PACKAGE_LIST.finditer(active):
        names = [name.strip() for name in match[1].split(",")]
        if any(name.rpartition("/")[2] == "claimbook" for name in names):
            other_names = [name for name in names if name.rpartition("/")[2] != "claimbook"]
            yield *match.span(1), ",".join([*other_names, "graphicx", "booktabs"])


def _format_markdown_cell(cell: FormattedCell) -> str:
    if not cell.is_number:
        return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", cell.text)
    mantissa, exponent, suffix = split_exponent(cell.text)
    power = f"\u00a0×\u00a010^{convert_to_unicode(exponent)}^" if exponent else ""
    return re.sub("[<>]", r"\\\g<0>", convert_to_unicode(mantissa)) + power + suffix


def _format_pipe_table(table: FormattedTable) -> str:
    header = [_format_markdown_cell(FormattedCell(name, False)) for name in table.columns]
    rule = ["--:" if is_numeric else ":--" for is_numeric in table.numeric_columns]
    rows = [header, rule, *(list(map(_format_markdown_cell, row)) for row in table.rows)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
