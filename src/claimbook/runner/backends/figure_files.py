"""Convert an image file that a script has written to the SVG text that evidence stores."""

import base64
import io
from pathlib import Path

from claimbook.checks.artifacts import MAX_FIGURE_BYTES

_ACTIVE_ELEMENTS = ("script", "foreignobject", "iframe", "embed", "object", "set", "animate")
_SVG_NAMESPACE = "http://www.w3.org/2000/svg"


def load_figure(path: Path) -> str:
    """Return the SVG, PNG or JPEG file at `path` as SVG text.

    Raises:
        OSError: If the file cannot be read.
        ValueError: If it has another format, exceeds `MAX_FIGURE_BYTES`, or is SVG that can run code.
    """
    with path.open("rb") as stream:
        data = stream.read(MAX_FIGURE_BYTES + 1)
    if len(data) > MAX_FIGURE_BYTES:
        raise ValueError(f"the figure is over {MAX_FIGURE_BYTES // 10**6} MB")
    if data.startswith((b"\x89PNG", b"\xff\xd8\xff")):
        return _embed_raster_image(data)
    _validate_svg(data)
    return data.decode("utf-8-sig")


def _embed_raster_image(data: bytes) -> str:
    from PIL import Image

    with Image.open(io.BytesIO(data)) as image:
        (width, height), media_type = image.size, image.get_format_mimetype()
    size, uri = f'width="{width}" height="{height}"', f"data:{media_type};base64,{base64.b64encode(data).decode()}"
    return f'<svg xmlns="{_SVG_NAMESPACE}" {size} viewBox="0 0 {width} {height}"><image {size} href="{uri}"/></svg>'


def _validate_svg(data: bytes) -> None:
    """The site serves the file as it is, so it must not be able to run code in a reader's browser."""
    from xml.etree import ElementTree

    try:
        root = ElementTree.fromstring(data)
    except ElementTree.ParseError:
        raise ValueError("the figure must be an SVG, PNG or JPEG file") from None
    if root.tag != f"{{{_SVG_NAMESPACE}}}svg":
        raise ValueError(f'the figure\'s root element must be <svg xmlns="{_SVG_NAMESPACE}">')
    for element in root.iter():
        attributes = {name.rpartition("}")[2].lower(): value for name, value in element.attrib.items()}
        has_handler = any(name.startswith("on") for name in attributes)
        has_link = not attributes.get("href", "#").startswith(("#", "data:image/", "http://", "https://"))
        if has_handler or has_link or element.tag.rpartition("}")[2].lower() in _ACTIVE_ELEMENTS:
            raise ValueError("the SVG file has a script, an animation or a link to a file. Save it as PNG instead")
