"""Convert a stored SVG figure to the formats that TeX and word processors read."""

import re

_EXTERNAL_REFERENCE = re.compile(r"""<(?:[\w.-]+:)?(?:image|feImage)\b[^>]*?href\s*=\s*["'](?!data:|#)|<!ENTITY""")
_ROOT_ELEMENT = re.compile(r"<svg\b[^>]*>")
_PNG_RESOLUTION = 300


def convert_figure(svg: bytes, suffix: str) -> bytes:
    """Return the figure `svg` as a `.svg`, `.pdf` or `.png` file (`suffix`), at its own physical size.

    Raises:
        ValueError: If `svg` is invalid, or refers to an image outside itself.
    """
    text = svg.decode()
    if _EXTERNAL_REFERENCE.search(text):
        raise ValueError("it refers to an external image or entity. Embed the image in the figure")
    if suffix == ".svg":
        return svg
    import vl_convert

    # The converter writes one pixel as one point.
    text = _ROOT_ELEMENT.sub(lambda root: re.sub(r'((?:width|height)="[0-9.]+)pt"', r'\1"', root[0]), text, count=1)
    if suffix == ".png":
        return vl_convert.svg_to_png(text, ppi=_PNG_RESOLUTION)
    # pdflatex warns about any version above 1.5. Paths, images and transparency need no later one.
    return vl_convert.svg_to_pdf(text).replace(b"%PDF-1.7", b"%PDF-1.5", 1)
