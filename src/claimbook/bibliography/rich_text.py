"""Convert the HTML, JATS and MathML in publishers' titles and abstracts to plain text."""

import html
import re
from dataclasses import dataclass, field

ENTITY = r"&\#?\w{1,8};"
_MAX_DEPTH = 64
# These tags are always markup. Any other tag is markup only if the text also closes it, so `List<T>` stays text.
_KNOWN_TAGS = r"i|b|em|strong|su[bp]|inf|scp?|span|p|br|(?:jats|mml):[\w-]+"
_KNOWN_TAG_NAME = re.compile(_KNOWN_TAGS, re.IGNORECASE)
TAG = re.compile(
    r"""<(?P<closing>/?)(?P<name>[a-zA-Z][\w:-]*+)
        (?:\s++[\w:-]++=(?:"[^"<>]*+"|'[^'<>]*+'|\w++))*+\s*+(?P<empty>/?)>""",
    re.VERBOSE,
)
_ESCAPED_TAG = re.compile(rf"\\?&lt;(/?(?:{_KNOWN_TAGS}|italic|bold)(?: [^&<>]*)?/?)\\?&gt;", re.IGNORECASE)
_CDATA = re.compile(r"<!\[CDATA\[|\]\]>")
# A line break beside an inline tag comes from the publisher's XML indentation, and is no word boundary.
_INDENTATION = re.compile(
    r"""(?<=\S)(?<![a-z]{2})\n\s*+(?=<(?:jats:)?sup>)
    | (?<=\S)\n\s*+(?=<(?:jats:)?sub>|<(?:jats:)?sup>[^<]*+</[^>]*+>(?!\s*+[A-Z][a-z]?\b))
    | (?<=>)\n\s*+(?=[,.:;?!)\]-])
    | (?<=su[bp]>)\n\s*+(?=[A-Z](?![a-z]))
    | (?<=[(\[-])\n\s*+(?=<)""",
    re.VERBOSE,
)
_SCRIPT_BASES = "0123456789+-−–=()"
SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾"
SUBSCRIPTS = "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎"
_SCRIPT_TABLES = {"^": str.maketrans(_SCRIPT_BASES, SUPERSCRIPTS), "_": str.maketrans(_SCRIPT_BASES, SUBSCRIPTS)}
_SCRIPT_OPERATORS = {"sup": "^", "sub": "_", "inf": "_"}
_MATH_SCRIPT_OPERATORS = {"msup": "^", "msub": "_", "msubsup": "_^", "munder": "_", "munderover": "_^"}
_COMBINING_ACCENTS = {"¯": "\u0304", "‾": "\u0304", "^": "\u0302", "~": "\u0303", "˜": "\u0303", "→": "\u20d7"}
_EMPTY_ELEMENTS = {"br": " ", "break": " ", "mspace": " ", "mprescripts": "\0"}


@dataclass
class _Element:
    name: str
    children: list[str] = field(default_factory=list)
    """The text of each child node."""


def strip_markup(text: str) -> str:
    """Return `text` with its tags converted by `convert_tags` and its character entities decoded."""
    text = convert_tags(text)
    return re.sub(ENTITY, lambda match: html.unescape(match[0]), text) if "&" in text else text


def convert_tags(text: str) -> str:
    """Replace the tags in `text` by plain text with the same meaning: `10<sup>6</sup>` becomes `10⁶`."""
    if "&" in text:
        text = _ESCAPED_TAG.sub(r"<\1>", re.sub("&(?:amp;)+(?=#?\\w{1,8};)", "&", text))
    if "<" not in text:
        return text
    if "<![" in text:
        text = _CDATA.sub("", text)
    if "\n" in text:
        text = _INDENTATION.sub("", text)
    tags = list(TAG.finditer(text))
    opened_names = {tag["name"] for tag in tags if not tag["closing"]}
    closed_names = opened_names & {tag["name"] for tag in tags if tag["closing"] or tag["empty"]}
    stack, position = [_Element("")], 0
    for tag in tags:
        if tag["name"] in closed_names or _KNOWN_TAG_NAME.fullmatch(tag["name"]):
            _append_text(stack, text[position : tag.start()])
            _handle_tag(stack, tag)
            position = tag.end()
    _append_text(stack, text[position:])
    while len(stack) > 1:
        _close_element(stack)
    return "".join(stack[0].children).replace("\0", "")


def format_script(text: str, operator: str) -> str:
    """Format a superscript (`operator` is `^`) or a subscript (`_`), in Unicode if possible, else as a formula."""
    text = text.strip()
    if not text.strip(_SCRIPT_BASES):
        return text.translate(_SCRIPT_TABLES[operator])
    if operator == "^" and text in ("st", "nd", "rd", "th", "®", "©", "™", "°", "′", "*", "†"):
        return text
    return f"{operator}({text})" if re.search(r"[$%#&\\{}]", text) else f"${operator}{{{text}}}$"


def _append_text(stack: list[_Element], text: str) -> None:
    if text and not (text.isspace() and any(element.name in ("math", "alternatives") for element in stack)):
        stack[-1].children.append(text)


def _handle_tag(stack: list[_Element], tag: re.Match[str]) -> None:
    name = tag["name"].rpartition(":")[2].lower()
    if tag["closing"]:
        while any(element.name == name for element in stack):
            if _close_element(stack) == name:
                break
    elif tag["empty"] or name == "br":
        stack[-1].children.append(_EMPTY_ELEMENTS.get(name, ""))
    elif len(stack) < _MAX_DEPTH:
        stack.append(_Element(name))


def _close_element(stack: list[_Element]) -> str:
    """Replace the innermost open element by its text, and return its name."""
    element = stack.pop()
    stack[-1].children.append(_format_element(element.name, element.children))
    return element.name


def _format_element(name: str, children: list[str]) -> str:
    text = "".join(children)
    if name in _SCRIPT_OPERATORS:
        return format_script(re.sub(ENTITY, lambda match: html.unescape(match[0]), text), _SCRIPT_OPERATORS[name])
    if name in ("p", "div", "li"):
        return text.strip() + "\n\n"
    if name in ("title", "h1", "h2", "h3", "h4", "h5"):
        return "" if (heading := text.strip().rstrip(":.")).lower() in ("abstract", "") else f"{heading}: "
    if name == "tex-math":
        source = text.rpartition(r"\begin{document}")[2].partition(r"\end{document}")[0]
        return f"${source.strip().strip('$').strip()}$"
    if name == "alternatives":
        return next(filter(None, children), "")
    if name == "inline-formula":
        return text.strip()
    return _format_mathml(name, children)


def _format_mathml(name: str, children: list[str]) -> str:
    """Format a MathML element. For any other element, return its text."""
    text = "".join(children)
    if name in ("annotation", "annotation-xml", "mphantom") or not children:
        return " " * (name == "mspace")
    base, *scripts = children
    if name == "mover" and "".join(scripts) in _COMBINING_ACCENTS:
        return base + _COMBINING_ACCENTS["".join(scripts)]
    if operators := "^" if name == "mover" else _MATH_SCRIPT_OPERATORS.get(name):
        return base + "".join(map(format_script, scripts, operators))
    if name == "mmultiscripts":
        split_index = scripts.index("\0") if "\0" in scripts else len(scripts)
        prescripts, postscripts = scripts[split_index + 1 :], scripts[:split_index]
        return "".join([*map(format_script, prescripts, "_^"), base, *map(format_script, postscripts, "_^")])
    if name == "mfrac":
        return "/".join(map(_add_parentheses, children))
    if name in ("msqrt", "mroot"):
        index, radicand = ("".join(scripts), base) if name == "mroot" else ("", text)
        return f"{format_script(index, '^')}√{_add_parentheses(radicand)}"
    return f"({', '.join(children)})" if name == "mfenced" else text


def _add_parentheses(text: str) -> str:
    return text if len(text) == 1 or text.isdecimal() else f"({text})"
