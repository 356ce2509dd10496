"""Rewrite references to a renamed entry in Markdown and Python, preserving every other character."""

import io
import posixpath
import re
import tokenize
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import accumulate
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyromark
import yaml

from claimbook.entries import frontmatter, ids
from claimbook.errors import FormatError

Edit = tuple[int, int, str]

_DESTINATION = r"(?P<opening>\]\([ \t]*<?|^[ ]{0,3}\[[^\]^\n]+\]:[ \t]*<?)(?P<destination>[^\s()<>]+)"
_REFERENCE = re.compile(
    rf"""{_DESTINATION}
    | (?<=\[\[)(?P<wiki>[^\[\]|\\\n]+)
    | (?<![\w+.-])[a-z]+://\S+
    | (?<![\w./-])(?P<file>[\w./-]+\.[a-z]{{2,4}})\b
    | (?P<mention>(?-x:{ids.MENTION.pattern}))""",
    re.VERBOSE | re.MULTILINE,
)
_CASE_INSENSITIVE_MENTION = re.compile(ids.MENTION.pattern, re.IGNORECASE)
_DECLARATION = re.compile(
    r"""\#[ \t]*claimbook:.*
    | \bmark\.claim\([^)]*
    | \\cbclaim\{[^}]*
    | \bclaim\\?["']?[ \t]*[=:][ \t]*\\?["']?[\w\#-]+""",
    re.VERBOSE,
)
# Text without any of these has no code and no formula, and need not be parsed.
_CODE_OR_MATH_HINTS = ("`", "$", "~~~", "    ", "\t")
_NON_REFERENCE_KEYS = ("formerly", "tags", "keywords", "citekey")
_PARSER = pyromark.Markdown(options=pyromark.Options.ENABLE_MATH | pyromark.Options.ENABLE_FOOTNOTES)


class NewLocation(NamedTuple):
    """The id and the root-relative path of an entry after a rename."""

    entry_id: str
    path: str


class ReferenceRewriter:
    """Replaces each reference to a key of `locations`, which is a canonical id, with one to its new location."""

    def __init__(self, locations: Mapping[str, NewLocation]) -> None:
        self.locations = locations
        parts = [old_id.lower().split("-", 1) for old_id in locations]
        self._old_ids = {(kind.encode(), number.lstrip("0").encode()) for kind, number in parts}
        # One pattern for each kind, since a search for a literal prefix is much faster than one for alternatives.
        self._patterns = [re.compile(rb"(%s)-0*([0-9]*+(?:tmp[a-z0-9]+)?)" % kind) for kind in dict(self._old_ids)]

    def may_contain_reference(self, data: bytes) -> bool:
        """Return False if `data` certainly has no reference. This prefilter avoids parsing most files and lines."""
        lowercase_data = data.lower()
        return any(not self._old_ids.isdisjoint(pattern.findall(lowercase_data)) for pattern in self._patterns)

    def rewrite_declarations(self, text: str) -> str:
        """Rewrite only where `text`, a script, notebook, test module or manuscript, declares a claim."""
        return _DECLARATION.sub(lambda match: self._rewrite_mentions(match[0]), text)

    def _rewrite_mentions(self, text: str) -> str:
        return _CASE_INSENSITIVE_MENTION.sub(lambda match: self.rewrite_address(match[0]), text)

    def rewrite_markdown(self, text: str, directory: str) -> str:
        """Rewrite the `text` of a Markdown file in `directory`, except code, formulas, URLs and other file names.

        Raises:
            FormatError: The front matter is invalid YAML.
        """
        try:
            start, end, body = frontmatter.locate_front_matter(text)
        except FormatError:
            return self._rewrite_body(text, directory)
        front_matter = self._rewrite_yaml(text[start:end], directory, text.count("\n", 0, start) + 1)
        return text[:start] + front_matter + text[end:body] + self._rewrite_body(text[body:], directory)

    def rewrite_python(self, text: str) -> str:
        """Rewrite the strings and comments of Python source `text`. In code, CASE-1 is a subtraction."""
        lines = io.StringIO(text, newline="").readlines()
        line_offsets = [0, *accumulate(map(len, lines))]
        edits = []
        # A file with a syntax error is rewritten up to the error. Its remaining old ids still resolve.
        with suppress(tokenize.TokenError, SyntaxError):
            for token in tokenize.generate_tokens(iter(lines).__next__):
                if token.type in (tokenize.STRING, tokenize.COMMENT):
                    start = line_offsets[token.start[0] - 1] + token.start[1]
                    replacement = self._rewrite_value(token.string, token.string.strip("\"'"), "")
                    edits.append((start, start + len(token.string), replacement))
        return _apply_edits(text, edits)

    def _rewrite_yaml(self, source: str, directory: str, first_line: int) -> str:
        if not self.may_contain_reference(source.encode()):
            return source
        frontmatter.parse_front_matter(source, first_line)
        root = yaml.compose(source, yaml.CBaseLoader)
        values = (value for key, value in (root.value if root else ()) if key.value not in _NON_REFERENCE_KEYS)
        nodes = (node for value in values for node in frontmatter.iter_scalars(value))
        spans = ((node.start_mark.index, node.end_mark.index, node.value) for node in nodes)
        edits = ((start, end, self._rewrite_value(source[start:end], value, directory)) for start, end, value in spans)
        return _apply_edits(source, edits)

    def _rewrite_value(self, raw_text: str, value: str, directory: str) -> str:
        """Match ids case-insensitively in a value that holds only ids, and case-sensitively in prose."""
        if all(ids.parse_address(part.strip(" \n[]")[:300]) for part in value.split(",")):
            return self._rewrite_mentions(raw_text)
        return self._rewrite_prose(raw_text, directory)

    def _rewrite_body(self, text: str, directory: str) -> str:
        return _transform_prose(text, lambda prose: self._rewrite_prose(prose, directory))

    def _rewrite_prose(self, text: str, directory: str) -> str:
        def rewrite_match(match: re.Match[str]) -> str:
            if match["destination"]:
                return match["opening"] + self._rewrite_destination(match["destination"], directory)
            if match["file"] or match["wiki"]:
                return self._rewrite_destination(match[0], directory)
            return self.rewrite_address(match[0]) if match["mention"] else match[0]

        lines = text.split("\n")
        return "\n".join(
            _REFERENCE.sub(rewrite_match, line) if self.may_contain_reference(line.encode()) else line for line in lines
        )

    def rewrite_address(self, raw_text: str) -> str:
        """Rewrite one id, preserving any claim row or URL fragment after it."""
        entry_id = _split_fragment(raw_text)[0]
        address = ids.parse_address(entry_id[:300])
        location = self.locations.get(address.entry) if address else None
        return location.entry_id + raw_text[len(entry_id) :] if location else raw_text

    def _rewrite_destination(self, raw_text: str, directory: str) -> str:
        path, fragment = _split_fragment(raw_text)
        if path.startswith("claim:"):
            return self._rewrite_mentions(raw_text)
        if ":" in path or not (location := self.locations.get(ids.parse_file_id(posixpath.basename(path)))):
            return self.rewrite_address(raw_text)
        new_path = path.removesuffix(posixpath.basename(path)) + f"{location.entry_id}.md"
        if posixpath.normpath(posixpath.join(directory, new_path)) != location.path and (directory or "/" in path):
            new_path = posixpath.relpath(f"/{location.path}", f"/{directory}")
        return new_path + fragment


def rebase_links(text: str, old_directory: str, new_directory: str, exists: Callable[[str], bool]) -> str:
    """Rewrite the relative links of a Markdown file that moves to another directory.

    Args:
        text: The file's text.
        old_directory: The root-relative directory before the move.
        new_directory: The root-relative directory after the move.
        exists: Tests a root-relative path. Links to missing files are not rewritten.
    """

    def rewrite_match(match: re.Match[str]) -> str:
        path, fragment = _split_fragment(match["destination"])
        target = posixpath.normpath(posixpath.join(old_directory, path))
        if not path or path.startswith("/") or not exists(unquote(target)):
            return match[0]
        return match["opening"] + posixpath.relpath(target, new_directory) + fragment

    return _transform_prose(text, lambda prose: re.sub(_DESTINATION, rewrite_match, prose, flags=re.MULTILINE))


def _split_fragment(url: str) -> tuple[str, str]:
    """Split `url` before its first `#`."""
    index = url.index("#") if "#" in url else len(url)
    return url[:index], url[index:]


def _transform_prose(text: str, transform: Callable[[str], str]) -> str:
    if not any(hint in text for hint in _CODE_OR_MATH_HINTS):
        return transform(text)
    pieces: list[str] = []
    data, offset = text.encode(), 0
    events: Any = _PARSER.events_with_range(text)
    for event, span in events:
        if type(event) is dict and span["start"] >= offset:
            start_tag = event.get("Start")
            if event.keys() & {"Code", "InlineMath", "DisplayMath"} or (
                type(start_tag) is dict and "CodeBlock" in start_tag
            ):
                pieces += transform(data[offset : span["start"]].decode()), data[span["start"] : span["end"]].decode()
                offset = span["end"]
    return "".join(pieces) + transform(data[offset:].decode())


def _apply_edits(text: str, edits: Iterable[Edit]) -> str:
    pieces: list[str] = []
    offset = 0
    for start, end, replacement in edits:
        pieces += text[offset:start], replacement
        offset = end
    return "".join(pieces) + text[offset:]
