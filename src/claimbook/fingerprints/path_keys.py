"""How keys name paths. Evidence is shared, so a path outside the record is named by a hash that is resolved locally."""

import json
import os
import re
from pathlib import Path

from claimbook.fingerprints.keys import parse_hidden_path
from claimbook.utils import files

_HIDDEN_PATHS_DIRECTORY = "places"
# Tools look for their settings in the home directory and above the root. These names are the same on every machine.
_PORTABLE_NAME = re.compile(r"~/\.[\w./-]+|(\.\./)+(\.?[\w-]+\.(toml|ini|cfg)|\.\w[\w.-]*|conftest\.py|setup\.py)")
_SETTINGS_VARIABLES = (
    ("~/.config/matplotlib/", "MPLCONFIGDIR"),
    ("~/.config/", "XDG_CONFIG_HOME"),
    ("~/.cache/", "XDG_CACHE_HOME"),
    ("~/.local/share/", "XDG_DATA_HOME"),
)


def get_relative_path(root: Path, path: str) -> str | None:
    """Return the absolute `path` relative to `root`, or None if it is outside."""
    root_text = str(root)
    return "." if path == root_text else path[len(root_text) + 1 :] if path.startswith(f"{root_text}/") else None


def get_portable_name(root: Path, path: str) -> str | None:
    """Return a name such as `~/.Rprofile` or `../.env` if `path` is where a tool looks for its settings."""
    names = [
        name + path.removeprefix(directory)
        for name, directory in list_settings_directories()
        if path.startswith(directory)
    ]
    candidates = filter(_PORTABLE_NAME.fullmatch, [*names, os.path.relpath(path, root)])
    return next((name for name in candidates if resolve_name(root, name) == [path]), None)


def list_settings_directories() -> list[tuple[str, str]]:
    """Return the usual name and the real path, both with a final slash, of each directory of tools' settings."""
    moved = [(name, os.environ.get(variable)) for name, variable in _SETTINGS_VARIABLES]
    directories = [*moved, ("~/", os.path.expanduser("~"))]
    return [(name, os.path.normpath(directory).rstrip("/") + "/") for name, directory in directories if directory]


def hide_path(root: Path, path: str, label: str) -> str:
    """Return a name for `path` that shows only `label`, and store its meaning in the record's state directory."""
    token = files.hash_bytes(os.fsencode(path))[:16]
    content = json.dumps([path, os.path.relpath(path, root)])
    files.write_file(files.get_state_directory(root) / _HIDDEN_PATHS_DIRECTORY / token, content, durable=False)
    return f"../{token}/{label}"


def resolve_name(root: Path, name: str) -> list[str]:
    """Return the absolute paths that a key's `name` can mean, or none if it is invalid or unknown here.

    After the record has moved, a path outside it can mean the original location or the one beside the new root.
    """
    if not (token := parse_hidden_path(name)):
        if name.startswith(("~/", "../")) and _PORTABLE_NAME.fullmatch(name):
            candidates = (
                directory + name.removeprefix(prefix)
                for prefix, directory in list_settings_directories()
                if name.startswith(prefix)
            )
            return [os.path.normpath(root / next(candidates, name))]
        is_plain = not name.startswith("/") and ".." not in name.split("/") and "\0" not in name
        return [os.path.normpath(f"{root}/{name}")] if is_plain else []
    try:
        absolute, relative = json.loads((root / files.STATE_DIRECTORY / _HIDDEN_PATHS_DIRECTORY / token).read_bytes())
        moved = os.path.normpath(f"{root}/{relative}")
    except (OSError, ValueError, TypeError):
        return []
    return [path for path in dict.fromkeys([absolute, moved]) if os.path.exists(path)] or [absolute]
