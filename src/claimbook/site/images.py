"""Copy the images that entries and findings show to the site."""

import io
import os
from typing import NamedTuple

from claimbook.site import urls
from claimbook.site.context import RenderContext
from claimbook.site.publication import IMAGE_SUFFIXES
from claimbook.utils import files

_EXIF_ORIENTATION = 0x0112
_TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)


class Image(NamedTuple):
    url: str
    size: tuple[int, int] | None
    """The width and height in pixels. With them, the page's layout does not move when the image loads."""


def publish_image(context: RenderContext, path: str) -> Image | None:
    """Copy the image at `path`, relative to the record's root. Return None if it is missing, invalid or excluded."""
    policy, suffix = context.site.policy, os.path.splitext(path)[1].lower()
    if suffix not in IMAGE_SUFFIXES or not path.isprintable() or os.path.isabs(path):
        return None
    context.watch_file(path)
    if not policy.allows_image(path) or not (context.site.root / path).is_file():
        return None
    try:
        data = (context.site.root / path).read_bytes()
        if suffix == ".svg":
            from claimbook.site.svg import sanitize_svg

            data, size = sanitize_svg(data)
            data = policy.remove_local_paths(data)
        else:
            size = _read_raster_size(data)
    except (OSError, ValueError):
        return None
    if not data:
        return None
    url = urls.get_image_url(files.hash_bytes(data), suffix)
    context.files[url] = data
    return Image(urls.UP + url, size)


def _read_raster_size(data: bytes) -> tuple[int, int] | None:
    import PIL.Image

    try:
        with PIL.Image.open(io.BytesIO(data)) as image:
            is_transposed = (
                image.format == "JPEG" and image.getexif().get(_EXIF_ORIENTATION) in _TRANSPOSED_ORIENTATIONS
            )
            return (image.height, image.width) if is_transposed else image.size
    except (OSError, PIL.Image.DecompressionBombError):
        return None
