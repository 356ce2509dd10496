"""Copy an SVG image through an allow-list, since a browser runs an SVG's scripts when it opens the file directly."""

import re
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

_SVG, _XHTML = "http://www.w3.org/2000/svg", "http://www.w3.org/1999/xhtml"
_ATTRIBUTE_PREFIXES = {"": "", "http://www.w3.org/1999/xlink": "xlink:", "http://www.w3.org/XML/1998/namespace": "xml:"}
_ELEMENT_PATTERNS = {
    _SVG: re.compile(
        "svg|g|defs|symbol|use|switch|a|title|desc|style|path|rect|circle|ellipse|line|polyline|polygon|text|tspan"
        "|textPath|image|marker|pattern|clipPath|mask|linearGradient|radialGradient|stop|filter|fe[A-Z][A-Za-z]+"
        "|foreignObject|view|animate|animateMotion|animateTransform|set|mpath"
    ),
    # Diagram editors write their labels as HTML in a foreignObject.
    _XHTML: re.compile("body|div|span|p|br|hr|b|i|u|s|em|strong|sub|sup|code|font|ul|ol|li|h[1-6]|table|tbody|t[rdh]"),
}
_SAFE_REFERENCE = re.compile(r"#|data:image/(png|jpeg|gif|webp|avif)[;,]")
_EXTERNAL_STYLE = re.compile(r"""@import[^;]*;?|url\((?!\s*["']?(?:#|data:))[^)]*\)""", re.IGNORECASE)
_PIXELS_PER_UNIT = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 96 / 2.54, "mm": 96 / 25.4}


def sanitize_svg(data: bytes) -> tuple[bytes, tuple[int, int] | None]:
    """Return the SVG `data` without scripts, external references, comments and metadata, and its size in pixels.

    Raises:
        ValueError: `data` is not a well-formed SVG document.
    """
    try:
        root = ElementTree.fromstring(data)
        if root.tag != f"{{{_SVG}}}svg":
            raise ValueError(f"the root element must be svg, got {root.tag}")
        parts: list[str] = []
        _write_element(root, "", parts)
    except (ElementTree.ParseError, RecursionError, LookupError) as error:
        raise ValueError(f"invalid SVG: {error}") from None
    return "".join(parts).encode(), _get_size(root)


def _split_name(name: str) -> tuple[str, str]:
    namespace, _, local_name = name.rpartition("}")
    return namespace[1:], local_name


def _write_element(element: ElementTree.Element, parent_namespace: str, parts: list[str]) -> None:
    namespace, tag = _split_name(element.tag)
    if namespace not in _ELEMENT_PATTERNS or not _ELEMENT_PATTERNS[namespace].fullmatch(tag):
        return
    if not _is_safe_attribute(tag, element.get("attributeName", "").rpartition(":")[2].strip(), ""):
        return  # An animation could set the attribute that it names to any value.
    parts.append(f"<{tag}" + (f' xmlns="{namespace}"' if namespace != parent_namespace else ""))
    if not parent_namespace:
        parts.append(' xmlns:xlink="http://www.w3.org/1999/xlink"')
    for name, value in element.items():
        attribute_namespace, local_name = _split_name(name)
        if attribute_namespace in _ATTRIBUTE_PREFIXES and _is_safe_attribute(tag, local_name, value):
            safe_value = quoteattr(_EXTERNAL_STYLE.sub("", value))
            parts.append(f" {_ATTRIBUTE_PREFIXES[attribute_namespace]}{local_name}={safe_value}")
    text = element.text or ""
    parts.append(f">{escape(_EXTERNAL_STYLE.sub('', text) if tag == 'style' else text)}")
    for child in element:
        _write_element(child, namespace, parts)
        parts.append(escape(child.tail or ""))
    parts.append(f"</{tag}>")


def _is_safe_attribute(tag: str, name: str, value: str) -> bool:
    if name.lower() == "href":
        return bool(_SAFE_REFERENCE.match(value)) or (tag == "a" and value.startswith(("https://", "http://")))
    # A diagram editor stores its whole source document in `content`.
    return not name.lower().startswith("on") and name not in ("base", "content", "background")


def _get_size(root: ElementTree.Element) -> tuple[int, int] | None:
    lengths = [root.get("width", ""), root.get("height", "")]
    for candidates in lengths, root.get("viewBox", "").replace(",", " ").split()[2:]:
        matches = [re.fullmatch(r"(\d{1,6}(?:\.\d*)?)(px|pt|pc|in|cm|mm|)", length.strip()) for length in candidates]
        sizes = [round(float(match[1]) * _PIXELS_PER_UNIT[match[2]]) for match in matches if match]
        if len(sizes) == 2 and all(sizes):
            return sizes[0], sizes[1]
    return None
