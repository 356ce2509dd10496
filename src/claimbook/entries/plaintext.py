"""Convert a reading that was pasted as plain text to Markdown."""

import re
from collections.abc import Iterator

_COMMON_HEADING = re.compile(
    r"abstract|assumptions|background|bearing on the record|claims|concepts|conclusions?|connections|contributions?"
    r"|discussion|evidence|key insights?|(key )?results|limitations|methods?|notes|(open )?questions|summary|takeaways"
    r"|note of [0-9]{4}-[0-9]{2}-[0-9]{2}(:.*)?",
    re.IGNORECASE,
)
_MARKDOWN_HEADING = re.compile(r"^#{2,6} +\S|^\S.*\n(?:---+|===+)[ \t]*$", re.MULTILINE)
_BULLET = re.compile(r"\s*(?:[-*+•]|[0-9]+[.)])(?:\s|$)")
_ENDS_SENTENCE = re.compile(r"[.!?:][\"'”’)\]]*$")


def to_markdown(text: str) -> str:
    """Mark up the headings, paragraphs and tables of `text`. Return Markdown, or text with no headings, unchanged."""
    text = re.sub(r"\r\n?", "\n", text)
    lines = [line.rstrip() for line in _convert_tabbed_tables(text.split("\n"))]
    has_claims_table = any(map(_is_claims_header, lines))
    if _MARKDOWN_HEADING.search(text) or sum(map(_is_common_heading, lines)) + has_claims_table < 2:
        return text
    blocks: list[tuple[str, str]] = []
    previous_line, is_fenced = "", False
    for line, next_line in zip(lines, [*lines[1:], ""], strict=True):
        is_fence = line.lstrip().startswith("```")
        if is_fenced or is_fence:
            blocks.append(("continuation" if is_fenced else "paragraph", line))
            is_fenced ^= is_fence
        elif line and previous_line.strip() in ("-", "•"):
            blocks[-1] = "item", f"- {line.strip()}"
        elif line:
            blocks.append(_classify_line(previous_line, line, next_line))
        previous_line = line
    return _join_blocks(blocks)


def _convert_tabbed_tables(lines: list[str]) -> Iterator[str]:
    """Convert tab-separated claims tables in `lines` to pipe tables, and add missing delimiter rows."""
    is_tabbed = False
    for line, next_line in zip(lines, [*lines[1:], ""], strict=True):
        is_header = _is_claims_header(line.replace("\t", "|"))
        is_tabbed = "\t" in line and (is_tabbed or (is_header and "|" not in line))
        row = "| " + line.replace("|", "\\|").replace("\t", " | ") + " |" if is_tabbed else line
        yield row
        if is_header and not re.fullmatch(r"[\s|:-]+", next_line):
            yield "|" + "---|" * len(row.strip().strip("|").split("|"))


def _is_common_heading(line: str) -> bool:
    return line[:1].isupper() and bool(_COMMON_HEADING.fullmatch(line.rstrip(":")))


def _is_claims_header(line: str) -> bool:
    return {"id", "claim"} <= {cell.strip(" *").casefold() for cell in line.split("|")}


def _classify_line(previous_line: str, line: str, next_line: str) -> tuple[str, str]:
    """Return the kind of block that `line` starts or continues, and `line` as Markdown."""
    starts_sentence = not previous_line or bool(_ENDS_SENTENCE.search(previous_line)) or previous_line.endswith("|")
    looks_like_heading = line[0].isupper() and line[-1].isalpha() and len(line.split()) <= 5 and len(line) <= 40
    if _is_common_heading(line) or (
        looks_like_heading and starts_sentence and next_line and not next_line[0].islower()
    ):
        return "heading", f"## {line.strip().rstrip(':')}"
    if line.lstrip().startswith("|") or (line.count("|") >= 3 and not _ENDS_SENTENCE.search(line)):
        return "row", line
    if _BULLET.match(line):
        return "item", re.sub(r"^(\s*)•", r"\1-", line)
    is_continuation = previous_line and (not starts_sentence or line[0].islower() or line[0].isspace())
    return ("continuation" if is_continuation else "paragraph"), line


def _join_blocks(blocks: list[tuple[str, str]]) -> str:
    lines = []
    current_kind = ""
    for kind, line in blocks:
        if kind == "continuation" and current_kind in ("heading", "row"):
            kind = "paragraph"
        if kind != "continuation":
            lines += [""] if current_kind and not (kind == current_kind and kind in ("item", "row")) else []
            current_kind = kind
        lines.append(line)
    return "\n".join(lines) + "\n"
