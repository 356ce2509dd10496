"""Create the files of a new record."""

import os
from importlib.util import find_spec
from pathlib import Path

from claimbook.entries import ids
from claimbook.errors import UsageError
from claimbook.evidence import store
from claimbook.utils import files
from claimbook.utils.resources import get_data_directory

_RECORD_DIRECTORIES = (*(f"record/{name}" for name in ids.KIND_DIRECTORIES.values()), "checks/data")
_PROJECT_DIRECTORIES = ("models", "templates", "tests")
_GIT_ATTRIBUTES = b"confirmed.tsv merge=union\ncitekeys.tsv merge=union\n"
# These checks of the example are copied only if the extra that runs them is installed. Others test the same claims.
_OPTIONAL_EXAMPLE_MODULES = {
    "checks/test_truncation.py": ("pytest",),
    "checks/retention.ipynb": ("nbclient", "ipykernel"),
}
_DEFAULT_SETTINGS = b'title = "Research record"\n'
_EXAMPLE_SETTINGS = b"""title = "Bayesian nonparametrics, checked"
description = "Readings of four papers on Bayesian nonparametric models, with each claim checked by running code."
manuscripts = ["paper/main.tex"]
"""
# A new repository often has these before it has a project.
_BOILERPLATE_PREFIXES = (".", "README", "LICENSE")


def initialize_record(root: Path, *, example: bool) -> None:
    """Create a record's missing files. Existing files are not modified.

    An existing project gets files only under `record/`, `checks/` and `site/`. A new pyproject.toml, .gitignore or
    top-level directory could change how its own tools build, test or import it.

    Args:
        root: The record's root, which is created if needed.
        example: Whether to copy the worked record.

    Raises:
        UsageError: `root` or one of its directories is a file, or `example` is set and conflicts with an existing file.
    """
    for directory in root, root / "record", root / "checks":
        if directory.exists() and not directory.is_dir():
            raise UsageError(f"{directory} is a file, but a record needs a directory there. Name another directory.")
    example_files = _read_example_files() if example else {}
    if example:
        _require_no_conflicts(root, example_files)
    contents = {"record/.gitattributes": _GIT_ATTRIBUTES} | example_files
    directories = list(_RECORD_DIRECTORIES)
    if example or all(path.name.startswith(_BOILERPLATE_PREFIXES) for path in root.glob("*")):
        contents["pyproject.toml"] = b"[tool.claimbook]\n" + (_EXAMPLE_SETTINGS if example else _DEFAULT_SETTINGS)
        contents[".gitignore"] = b"__pycache__/\n.venv/\n.claimbook-*.tmp\n"
        directories += _PROJECT_DIRECTORIES
    else:
        contents["record/.gitignore"] = b".claimbook-*.tmp\n"
    for path, content in contents.items():
        if not os.path.lexists(root / path):
            files.write_file(root / path, content, replace=False)
    placeholder_files = {f"{name}/.gitkeep": "" for name in directories} | {"site/.gitignore": "*\n!.gitignore\n"}
    for path, text in placeholder_files.items():
        if not os.path.lexists((root / path).parent):
            files.write_file(root / path, text, replace=False)


def _read_example_files() -> dict[str, bytes]:
    source = get_data_directory("record").parent
    return {
        path: Path(item).read_bytes()
        for directory, suffix in (("record", ""), ("checks", ""), ("paper", ".tex"))
        for path, item in files.walk_files(source, directory, suffix, skip=store.EVIDENCE_DIRECTORY)
        if "__pycache__" not in path and all(map(find_spec, _OPTIONAL_EXAMPLE_MODULES.get(path, ())))
    }


def _require_no_conflicts(root: Path, example_files: dict[str, bytes]) -> None:
    entries = (path for path, item in files.walk_files(root, "record", ".md") if ids.parse_file_id(item.name))
    for path in (*entries, *example_files):
        if (root / path).exists() and (root / path).read_bytes() != example_files.get(path):
            raise UsageError(f"{root / path} conflicts with the example. Name an empty directory.")
