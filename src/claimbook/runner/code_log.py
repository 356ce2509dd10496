"""Turn the modules that a task loaded, and the functions that it ran, into inputs."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable

from claimbook.fingerprints import path_keys
from claimbook.fingerprints.contents import select_member_fingerprint
from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.keys import ABSENT, ALL_MEMBERS, UNSTABLE, InputKey, InputKind, make_member_key
from claimbook.runner.python import compiler
from claimbook.runner.task import merge_inputs
from claimbook.runner.tracing.file_log import get_change_signature

_MAX_LISTED_SIGNATURES = 20
# Code that uses one of these can notice a function that it does not name, or the absence of one.
_REFLECTIVE_NAMES = frozenset(
    {"dir", "vars", "globals", "locals", "getattr", "hasattr", "getmembers", "__dict__", "eval", "exec", "attrgetter"}
    | {"AttributeError", "ImportError", "NameError", compiler.STAR_IMPORT}
)
# Code that uses one of these treats docstrings or source text as data.
_TEXT_READING_NAMES = frozenset({"__doc__", "getdoc", "getsource", "getsourcelines", "doctest", "ply", "linecache"})
_VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9_]+")


class CodeLog:
    """The tracked Python files of one task. Paths are absolute."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        self.sources: dict[str, compiler.CompiledSource] = {}
        self._fingerprints = fingerprints
        self._source_keys: dict[str, InputKey] = {}
        self._inputs: dict[InputKey, str] = {}
        self._executed: dict[str, set[str]] = defaultdict(set)
        self._signatures: dict[str, tuple[int, ...]] = {}

    @property
    def paths(self) -> set[str]:
        """The files that were loaded."""
        return set(self._source_keys)

    def record_module(self, name: str, path: str, digest: str) -> None:
        """Record that the module `name` is loaded from `path`. `digest` is "" unless it was compiled from source."""
        fingerprints = self._fingerprints
        is_inside = path_keys.get_relative_path(fingerprints.root, path) and not path.startswith(
            fingerprints.packages.site_prefixes
        )
        if not is_inside and fingerprints.find_module_file(name) == path:
            key = InputKey(InputKind.MODULE, name)
        else:
            key = InputKey(InputKind.CODE, path)
        key = self._source_keys.setdefault(path, key)
        self._signatures.setdefault(path, get_change_signature(path))
        if source := compiler.load_compiled_source(fingerprints.root, path, digest) if digest else None:
            is_same = self.sources.setdefault(path, source).fingerprints == source.fingerprints
            fingerprint = source.fingerprints.top_level if is_same else UNSTABLE
            if not path.endswith(".py"):
                fingerprint = fingerprints.hasher.hash_file(path)
        else:
            top_level, _, _, whole_file = fingerprints.hasher.fingerprint_python(path)
            fingerprint = UNSTABLE if digest else top_level
            merge_inputs(self._inputs, {make_member_key(InputKind.FUNCTION, key, ALL_MEMBERS): whole_file})
        merge_inputs(self._inputs, {key: fingerprint})

    def record_candidate(self, path: str) -> None:
        """Record that an import would load `path` if it existed."""
        if not os.path.lexists(path):
            merge_inputs(self._inputs, {InputKey(InputKind.EXISTS, path): ABSENT})

    def record_functions(self, path: str, names: Iterable[str]) -> None:
        """Record that the functions `names` of the file `path` have run. ALL_MEMBERS stands for any of them."""
        self._executed[path].update(names)

    def list_references(self) -> set[str]:
        """Return the names and name-like strings in all the code that has run."""
        return set[str]().union(*map(self._list_file_references, self.sources))

    def list_inputs(self, references: set[str]) -> dict[InputKey, str]:
        """Return the inputs, given the result of `list_references`."""
        inputs = dict(self._inputs)
        is_reflective = not references.isdisjoint(_REFLECTIVE_NAMES)
        for path, source in self.sources.items():
            executed, signatures = self._executed[path], source.fingerprints.signatures
            members = [(InputKind.FUNCTION, name) for name in sorted(executed)]
            if ALL_MEMBERS in executed:
                members = [(InputKind.FUNCTION, ALL_MEMBERS)]
            elif (
                is_reflective
                or len(named := sorted((references & signatures.keys()) - executed)) > _MAX_LISTED_SIGNATURES
            ):
                members.append((InputKind.SIGNATURES, ALL_MEMBERS))
            elif named:
                members.append((InputKind.SIGNATURES, ",".join(named)))
            for kind, member in members if path.endswith(".py") else ():
                key = make_member_key(kind, self._source_keys[path], member)
                inputs[key] = select_member_fingerprint(kind, member, source.fingerprints)
        return inputs | self._list_text_inputs()

    def _list_file_references(self, path: str) -> set[str]:
        references, executed = self.sources[path].references, self._executed[path]
        names = references if ALL_MEMBERS in executed else [compiler.TOP_LEVEL, *executed]
        return set[str]().union(*(references.get(name, ()) for name in names))

    def _list_text_inputs(self) -> dict[InputKey, str]:
        readers = [
            path for path in self.sources if not _TEXT_READING_NAMES.isdisjoint(self._list_file_references(path))
        ]
        # A package reads its own text, but the record's code could be reading that of any module.
        is_any = any(self._source_keys[path].kind is InputKind.CODE for path in readers)
        inputs = {}
        for path in self.sources if is_any else readers:
            is_unchanged = get_change_signature(path) == self._signatures[path]
            inputs[InputKey(InputKind.FILE, path)] = (
                self._fingerprints.hasher.hash_file(path) if is_unchanged else UNSTABLE
            )
        return inputs


def list_named_variables(references: Iterable[str]) -> list[InputKey]:
    """Return the keys of the environment variables, and prefixes of variables, that `references` could name."""
    names = filter(_VARIABLE_NAME.fullmatch, references)
    return [InputKey(InputKind.VARIABLE, f"{name}*" if name.endswith("_") else name) for name in names]
