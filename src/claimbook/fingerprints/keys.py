"""Typed keys for the inputs that evidence lists. `str(key)` is the stored form, and `parse_key` reads it."""

import re
from enum import StrEnum
from typing import NamedTuple

_HIDDEN_PATH = re.compile(r"\.\./([0-9a-f]{16})/(.*)", re.DOTALL)
_MEMBER_SEPARATOR = "::"

# Fingerprints with a fixed meaning.
ABSENT = "absent"
UNKNOWN = "unknown"
UNSTABLE = "unsteady"
"""The fingerprint of an input that changed during the run. No input ever has it, so the run is stale."""


class InputKind(StrEnum):
    """What a key's fingerprint covers."""

    CODE = "code"
    """`code:PATH`: the top level of a Python file, without function bodies, comments and docstrings."""
    MODULE = "module"
    """`module:NAME`: as CODE, for a module of bnpkit or of an editable package outside the record."""
    FUNCTION = "function"
    """`function:code:PATH::NAME`: one function or method of a CODE or MODULE key. NAME `*` is all of them."""
    SIGNATURES = "signatures"
    """`signatures:code:PATH::A,B`: the parameters of functions that were named but not run. `*` is all of them."""
    FILE = "file"
    """`file:PATH`: a file's bytes, or its absence."""
    EXISTS = "exists"
    """`exists:PATH`: whether a path is absent, a file, a directory or a symbolic link, and the link's target."""
    SIZE = "size"
    MTIME = "mtime"
    EXECUTABLE = "executable"
    """`executable:PATH`: whether its owner may run a file. It is the only permission that git keeps."""
    DIRECTORY = "folder"
    """`folder:PATH`: the names in a directory."""
    TREE = "tree"
    """`tree:PATTERN`: the names and bytes of every file under a directory or matched by a pattern."""
    ROOT = "root"
    """Every file under the record's root except entries, evidence, the site, tool state and checks' outputs."""
    IMPORT = "import"
    """`import:NAME` or `import:NAME@DIRECTORY`: the file that an import resolves to."""
    PACKAGE = "package"
    R_PACKAGE = "rpackage"
    PROGRAM = "program"
    """`program:NAME`: the version of the program that `PATH` resolves NAME to."""
    VARIABLE = "env"
    """`env:NAME`: an environment variable. `env:PREFIX*` is all with that prefix, and `env` the whole environment."""
    PYTHON = "python"
    CLAIMBOOK = "claimbook"
    STATISTICS = "statistics"
    """The code behind `Run`."""
    UNRECOGNIZED = ""
    """A key that a later version of claimbook wrote. Its name is the whole stored key."""


SOURCE_KINDS = frozenset({InputKind.CODE, InputKind.MODULE})
MEMBER_KINDS = frozenset({InputKind.FUNCTION, InputKind.SIGNATURES})
METADATA_KINDS = frozenset({InputKind.SIZE, InputKind.MTIME, InputKind.EXECUTABLE})
DATA_KINDS = METADATA_KINDS | {InputKind.FILE, InputKind.EXISTS, InputKind.DIRECTORY, InputKind.TREE}
PATH_KINDS = DATA_KINDS | {InputKind.CODE}
VERSION_KINDS = frozenset({InputKind.PYTHON, InputKind.PACKAGE, InputKind.R_PACKAGE, InputKind.PROGRAM})
"""Kinds whose fingerprint is a readable version."""

ALL_MEMBERS = "*"
_KIND_BY_PREFIX = {kind.value: kind for kind in InputKind}
_LABEL_TEMPLATES = {
    InputKind.SIZE: "the size of {}",
    InputKind.MTIME: "the modification time of {}",
    InputKind.EXECUTABLE: "the permission to run {}",
    InputKind.DIRECTORY: "the list of files in {}",
    InputKind.ROOT: "a file under the record's root",
    InputKind.R_PACKAGE: "the R package {}",
    InputKind.PROGRAM: "the program {}",
    InputKind.PYTHON: "Python",
    InputKind.CLAIMBOOK: "claimbook",
    InputKind.STATISTICS: "claimbook's statistical code",
}


class InputKey(NamedTuple):
    """The identity of one input of a run."""

    kind: InputKind
    name: str = ""

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}" if self.kind and self.name else self.kind or self.name

    @property
    def source(self) -> "InputKey | None":
        """The CODE or MODULE key of the Python file that this key covers a part of, if any."""
        if self.kind in MEMBER_KINDS:
            return parse_key(self.name.rpartition(_MEMBER_SEPARATOR)[0])
        return self if self.kind in SOURCE_KINDS else None

    @property
    def member(self) -> str:
        """The qualified name of a FUNCTION key, such as `Kettle.boil`, or the names of a SIGNATURES key; else ""."""
        return self.name.rpartition(_MEMBER_SEPARATOR)[2] if self.kind in MEMBER_KINDS else ""

    @property
    def is_outside_record(self) -> bool:
        """Whether this key names a path outside the record's root."""
        key = self.source or self
        return key.kind in PATH_KINDS and key.name.startswith(("../", "~/", "/"))

    @property
    def label(self) -> str:
        """A description for readers, such as `fit in models/kettle.py`. It never holds an absolute path."""
        if self.kind in MEMBER_KINDS and (source := self.source):
            if self.kind is InputKind.SIGNATURES:
                return f"the list of functions in {source.label}"
            return source.label if self.member == ALL_MEMBERS else f"{self.member} in {source.label}"
        if self.kind is InputKind.VARIABLE:
            return f"the environment variable {self.name}" if self.name else "the environment"
        if self.kind is InputKind.IMPORT:
            return f"import {split_import_name(self.name)[0]}"
        name = self.name
        if self.kind in PATH_KINDS and (name.startswith("/") or parse_hidden_path(name)):
            name = f"{name.rpartition('/')[2] or 'a path'} (outside the record)"
        return _LABEL_TEMPLATES.get(self.kind, "{}").format(name)


def parse_key(text: str) -> InputKey:
    """Return the key whose stored form is `text`. An unknown prefix gives the kind UNRECOGNIZED."""
    prefix, _, name = text.partition(":")
    kind = _KIND_BY_PREFIX.get(prefix)
    return InputKey(kind, name) if kind else InputKey(InputKind.UNRECOGNIZED, text)


def make_member_key(kind: InputKind, source: InputKey, member: str) -> InputKey:
    """Return the FUNCTION or SIGNATURES key for `member` of the Python file `source`."""
    return InputKey(kind, f"{source}{_MEMBER_SEPARATOR}{member}")


def make_import_key(module_name: str, check_directory: str) -> InputKey:
    """Return the key for importing `module_name` from a check in `check_directory`, relative to the root."""
    return InputKey(InputKind.IMPORT, module_name + ("" if check_directory == "checks" else f"@{check_directory}"))


def split_import_name(name: str) -> tuple[str, str]:
    """Return the module name and the check directory in the `name` of an IMPORT key."""
    module_name, separator, check_directory = name.partition("@")
    return module_name, check_directory if separator else "checks"


def parse_hidden_path(name: str) -> str:
    """Return the hash in a key's `name` that stands for a path outside the record, or "" for any other name."""
    match = _HIDDEN_PATH.fullmatch(name)
    return match[1] if match else ""
