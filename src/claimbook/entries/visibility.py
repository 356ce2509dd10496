"""Decide from its front matter whether an entry is private, which excludes it from the published site."""

import re

from claimbook.entries.frontmatter import FrontMatter
from claimbook.entries.model import Entry

_TRUE_VALUES = ("true", "yes", "y", "on", "1")
_FALSE_VALUES = ("false", "no", "n", "off", "0")
# For each key, the values that leave the entry public.
_PUBLIC_VALUES = {"draft": _FALSE_VALUES, "private": _FALSE_VALUES, "publish": _TRUE_VALUES}
_DRAFT_STATUS = re.compile(r"\W*(?:draft|private)\b", re.IGNORECASE)
_PRIVACY_KEY = re.compile(
    r"""^[ \t"']*(?:(?:draft|private|publish)\b|published\W+(?:false|no)\b|status\W+(?:draft|private)\b)""",
    re.IGNORECASE | re.MULTILINE,
)


def read_is_private(entry: Entry, front: FrontMatter) -> bool:
    """Return whether `front` marks `entry` as private or as a draft.

    Keys match in any case. A value that is not a boolean makes the entry private, and adds a warning to `entry`.
    """
    is_private = False
    for key, value in front.fields.items():
        name = key.lower()
        if name == "status":
            is_private |= any(map(_DRAFT_STATUS.match, front.get_texts(key)))
        elif name == "published":  # Jekyll's spelling. For a paper, this key is a date.
            is_private |= front.get_text(key).lower() in ("false", "no")
        elif name in _PUBLIC_VALUES and (front.get_texts(key) or isinstance(value, dict)):
            text = front.get_text(key).lower()
            is_private |= text not in _PUBLIC_VALUES[name]
            if text not in _TRUE_VALUES + _FALSE_VALUES:
                message = f"`{key}` must be true or false, got `{str(value)[:40]}`. The entry is not published."
                entry.add_warning(front.get_line(key), message)
    return is_private


def has_privacy_key(text: str) -> bool:
    """Return whether a line of `text`, an entry whose front matter cannot be parsed, may mark it as private."""
    return bool(_PRIVACY_KEY.search(text))
