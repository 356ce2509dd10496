"""Compile a tracked file from the very bytes that are fingerprinted. A `.pyc` would miss a quick same-size edit."""

import _imp
import ast
import marshal
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from types import CodeType
from typing import NamedTuple

from claimbook.fingerprints import source as python_source
from claimbook.runner import caches
from claimbook.utils import files
from claimbook.utils.version import __version__

TOP_LEVEL = ""
"""The key of a module's top level in `CompiledSource.references`."""
STAR_IMPORT, RANDOM_TEXT = "<import *>", "<random>"
"""References that stand for `from m import *`, and for a string such as SQL that asks for random numbers."""

_CACHE_VERSION = f"{__version__} 2".encode()
_MAX_NAME_LENGTH = 80
_RANDOM_TEXT = re.compile(r"(?i)\b(random|rand|uuid)\s*\(|\b(using sample|tablesample)\b")
_NUMBA_EXTENSION = re.compile(
    r"overload(_method|_attribute|_classmethod)?|lower_(builtin|cast|constant|[gs]etattr\w*)"
    r"|structref|register_model|type_callable|typeof_impl"
)


class CompiledSource(NamedTuple):
    """A Python file's code, with what the supervisor needs to turn executed functions into inputs."""

    digest: str
    code: CodeType
    fingerprints: python_source.SourceFingerprints
    references: dict[str, frozenset[str]]
    """The names, attributes and name-like strings in the top level and in each function."""
    extends_numba: bool
    function_codes: list[tuple[str, CodeType]]
    """The code objects of the functions in `fingerprints`."""
    locations_by_code_id: dict[int, tuple[str, str]]
    """The path and function name of each of those. Equal code objects can belong to different files."""


# The supervisor fills this without executing anything, and each process that it forks later inherits it.
_loaded_sources: dict[tuple[str, str], CompiledSource] = {}


def compile_source(root: Path, path: str, data: bytes) -> CompiledSource:
    """Return the compiled form of `data`, the content of the file at the absolute `path`, and cache it under `root`.

    Raises:
        SyntaxError: If `data` is not valid Python.
    """
    digest = files.hash_bytes(MAGIC_NUMBER + _CACHE_VERSION + data)
    if compiled := load_compiled_source(root, path, digest):
        return compiled
    with python_source.PARSER_LOCK:
        code, tree = compile(data, path, "exec", dont_inherit=True), python_source.parse_source(data)
    references = defaultdict[str, frozenset[str]](frozenset)
    references[TOP_LEVEL] = frozenset(iter_references(python_source.iter_import_time_nodes(tree)))
    for name, function in python_source.iter_functions(tree):
        references[name] |= frozenset(iter_references(ast.walk(function)))
    names = frozenset[str]().union(*references.values())
    extends_numba = "numba" in names and any(map(_NUMBA_EXTENSION.fullmatch, names))
    fingerprints = python_source.fingerprint_tree(tree)
    content = marshal.dumps((code, tuple(fingerprints), dict(references), extends_numba))
    files.write_file(caches.get_cache_directory(root, "python") / digest, content, durable=False)
    return _register_source(path, digest, content)


def load_compiled_source(root: Path, path: str, digest: str) -> CompiledSource | None:
    """Return what `compile_source` cached for the content with `digest`, as code of the file `path`; or None."""
    if compiled := _loaded_sources.get((path, digest)):
        return compiled
    with suppress(OSError, ValueError, EOFError, TypeError):
        return _register_source(path, digest, (caches.get_cache_directory(root, "python") / digest).read_bytes())
    return None


def _register_source(path: str, digest: str, content: bytes) -> CompiledSource:
    code, fields, references, extends_numba = marshal.loads(content)
    _imp._fix_co_filename(code, sys.intern(path))  # type: ignore[attr-defined]
    fingerprints = python_source.SourceFingerprints(*fields)
    function_codes = list(_iter_function_codes(code, fingerprints.functions))
    locations = {id(function_code): (path, name) for name, function_code in function_codes}
    compiled = CompiledSource(digest, code, fingerprints, references, extends_numba, function_codes, locations)
    _loaded_sources[path, digest] = compiled
    return compiled


def _iter_function_codes(code: CodeType, function_names: dict[str, str]) -> Iterator[tuple[str, CodeType]]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            if constant.co_qualname in function_names:
                yield constant.co_qualname, constant
            else:
                yield from _iter_function_codes(constant, function_names)


def iter_references(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """Yield the names, attributes and name-like strings among `nodes`."""
    docstrings = set()
    for node in nodes:
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name):
                yield name
            case ast.alias(name="*"):
                yield STAR_IMPORT
            case ast.alias(name=dotted_name) | ast.ImportFrom(module=str(dotted_name)):
                yield from dotted_name.split(".")
            case ast.Expr(value=value):
                docstrings.add(value)
            case ast.Constant(value=str() | bytes() as value) if node not in docstrings:
                text = value if isinstance(value, str) else value.decode(errors="replace")
                if len(text) <= _MAX_NAME_LENGTH and text.isidentifier():
                    yield text
                elif _RANDOM_TEXT.search(text):
                    yield RANDOM_TEXT
