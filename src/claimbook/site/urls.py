"""The URL of each page, relative to the site's root. No page is more than one directory deep."""

import re
import zlib
from functools import lru_cache

from claimbook.entries import ids
from claimbook.entries.ids import Address

UP = "../"
_FILE_NAME_CHARACTERS = "a-z0-9_.-"


def make_safe_name(name: str, allowed_characters: str = _FILE_NAME_CHARACTERS) -> str:
    """Return a file name for `name` that is unique even on a case-insensitive file system.

    Args:
        name: Any text.
        allowed_characters: The content of a regular expression's character class.
    """
    safe_name = re.sub(f"[^{allowed_characters}]+", "-", name.lower()).strip("-.")[:60]
    return name if safe_name == name != "" else f"{safe_name}~{zlib.crc32(name.encode(errors='replace')):08x}"


def get_entry_url(address: str) -> str:
    """Return the URL of the entry or claim at `address`."""
    entry_id, fragment = Address.from_string(address)
    return f"entries/{entry_id}.html#{fragment}" if fragment else f"entries/{entry_id}.html"


def get_check_url(check_id: str) -> str:
    """Return the URL of the page of `check_id`."""
    return f"checks/{make_safe_name(check_id)}.html"


def get_module_url(module_name: str) -> str:
    """Return the URL of the page of the module `module_name`."""
    return f"code/{make_safe_name(module_name)}.html"


def get_image_url(digest: str, suffix: str) -> str:
    """Return the URL of an image with the content hash `digest` and the file name suffix `suffix`."""
    return f"images/{digest[:20]}{suffix.lower()}"


def get_list_url(name: str, page_number: int = 1) -> str:
    """Return the URL of page `page_number` of the list `name`: `tag TAG`, `kind KIND`, `claims` or another word."""
    list_type, _, argument = name.partition(" ")
    if list_type == "claims":
        return "claims/index.html" if page_number == 1 else f"claims/{page_number}.html"
    if list_type == "tag":
        stem = f"tags/{make_safe_name(argument, 'a-z0-9-')}"
    else:
        stem = f"kinds/{argument}" if list_type == "kind" else f"lists/{list_type}"
    return f"{stem}.html" if page_number == 1 else f"{stem}.{page_number}.html"


def get_regime_anchor(regime: str) -> str:
    """Return the anchor of `regime` on its check's page."""
    return f"regime.{make_safe_name(regime)}"


def get_finding_anchor(regime: str, name: str) -> str:
    """Return the anchor of the finding `name` of `regime` on its check's page."""
    return f"finding.{make_safe_name(regime)}/{make_safe_name(name)}" if regime else f"finding.{make_safe_name(name)}"


@lru_cache(maxsize=1 << 17)
def get_sort_key(address: str) -> str:
    """Return a key for `address` that sorts entries in record order, and claims by number."""
    entry_id, row = Address.from_string(address)
    return f"{ids.get_sort_key(entry_id)} {row:>8}"
