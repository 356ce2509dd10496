"""Recognize paths on the author's machine, for lint and for omitting front-matter keys."""

import re

_PRIVATE_DIRECTORIES = ("home", "Users", "root", "Volumes", "mnt", "media", "scratch", "nfs", "afs", "gpfs", "lustre")
# A slash of a private path. Searching for it is many times faster than searching for _PRIVATE_PATH.
_PRIVATE_SLASH = re.compile(rf"/(?:(?:{'|'.join(_PRIVATE_DIRECTORIES)})/|(?<=file:/)|(?<=[A-Z]:/))")
_PRIVATE_PATH = re.compile(
    rf"""(?<![\w.…/~)\]-])
    (?: file:/++ | [A-Z]:[/\\]++(?=[\w ]+[/\\]\w)
      | /(?:{"|".join(_PRIVATE_DIRECTORIES)})/ )
    [^\s<>"'`]+""",
    re.VERBOSE,
)
_FILE_PATH = re.compile(r"file:|~/|[A-Za-z]:\\|/[^\s/]+/.*\.[A-Za-z][A-Za-z0-9]{0,6}(?::\w+)?$")


def find_private_paths(text: str) -> list[str]:
    """Return the absolute paths in `text` that seem to name a user's or an institution's directories."""
    if ":\\" not in text and not ("/" in text and _PRIVATE_SLASH.search(text)):
        return []
    return list(dict.fromkeys(path.rstrip(".,;:)") for path in _PRIVATE_PATH.findall(text)))


def is_local_path(value: str) -> bool:
    """Return whether the front-matter scalar `value` is the path of a file or directory on the author's machine."""
    return ("/" in value or "\\" in value) and bool(_FILE_PATH.match(value) or _PRIVATE_PATH.match(value))
