"""Keep the local paths that claimbook knows out of evidence. All other text stays as the author wrote it."""

import getpass
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from claimbook.evidence.model import Finding
from claimbook.fingerprints import path_keys
from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.keys import InputKind
from claimbook.runner.task import Report

# Shorter values, such as "1" or "true", occur in file names by coincidence.
_MIN_PRIVATE_VALUE_LENGTH = 4


class Redactor:
    """Replaces the root, the installation's directories and the home directory of `fingerprints`."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        self._root, self._variables = fingerprints.root, fingerprints.variables
        root, home = str(fingerprints.root), os.path.expanduser("~")
        directories = [path for path in (*fingerprints.base_path, sys.prefix) if not f"{path}/".startswith(f"{root}/")]
        # A directory as short as /usr is no secret, and the text could mean something else by it.
        replacements = {f"{path}/": "" for path in directories if path.count("/") > 1}
        replacements |= {home: "~"} if len(home) > 1 else {}
        self._replacements = replacements | {f"{root}/": "", root: "."}
        patterns = (
            re.escape(path) + ("" if path.endswith("/") else r"(?![\w-])")
            for path in sorted(self._replacements, key=len, reverse=True)
        )
        self._pattern = re.compile(rf"(?<![\w.])(?:{'|'.join(patterns)})")
        self._stored_names: dict[str, str] = {}

    def redact_text(self, text: str) -> str:
        """Return `text` without the known paths, and without lone surrogates, which no file can hold."""
        return self._pattern.sub(lambda match: self._replacements[match[0]], text).encode(errors="replace").decode()

    def redact_finding(self, finding: Finding) -> Finding:
        """Return `finding` without the known paths in its name, note, table or figure."""
        data = finding.data
        if finding.kind == "figure":
            data = self.redact_text(data)
        elif finding.kind == "table":
            rows = [[self.redact_text(cell) if isinstance(cell, str) else cell for cell in row] for row in data["rows"]]
            data = {"columns": list(map(self.redact_text, data["columns"])), "rows": rows}
        return replace(finding, name=self.redact_text(finding.name), note=self.redact_text(finding.note), data=data)

    def redact_paths(self, report: Report) -> Report:
        """Return `report` with each path in the form that evidence stores, which is never absolute."""
        values = [self._variables.get(key.name, "") for key in report.inputs if key.kind is InputKind.VARIABLE]
        private_values = [value for value in values if len(value) >= _MIN_PRIVATE_VALUE_LENGTH]
        return report.map_paths(lambda path: self._get_stored_name(path, private_values))

    def _get_stored_name(self, path: str, private_values: Iterable[str]) -> str:
        is_inside = not path.startswith("/")
        # The name of a file that does not exist could have been built from a secret.
        has_secret = any(value in path for value in private_values) and not os.path.lexists(self._root / path)
        if is_inside and path.isprintable() and not has_secret:
            return path
        if path not in self._stored_names:
            absolute_path, label = os.path.join(self._root, path), os.path.basename(path)
            is_private = any(value in label for value in [*private_values, *_list_user_names()])
            label = label if "." in label and label.isprintable() and not is_private else ""
            portable_name = None if is_inside or is_private else path_keys.get_portable_name(self._root, path)
            self._stored_names[path] = portable_name or path_keys.hide_path(self._root, absolute_path, label)
        return self._stored_names[path]


def _list_user_names() -> list[str]:
    with suppress(OSError, KeyError):
        return [name] if (name := getpass.getuser()) != "root" else []
    return []
