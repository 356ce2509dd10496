"""Fingerprints of a Python file's top level and of each function, ignoring comments, docstrings and layout."""

import ast
import builtins
import copy
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from threading import RLock
from typing import NamedTuple

from claimbook.errors import FormatError
from claimbook.utils import files

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

CHECK_DECORATORS = frozenset({"claimbook.check", "claimbook.checks.decorator.check"})
# Applying one of these decorators affects nothing but the function itself.
_PURE_DECORATORS = (
    *CHECK_DECORATORS,
    "claimbook.cache_result",
    "functools.",
    "numba.njit",
    "numba.jit",
    "pytest.mark.",
)
_DOCUMENTED_NODES = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
# Python 3.11 can raise SystemError when two threads parse at once.
PARSER_LOCK = RLock()


class SourceFingerprints(NamedTuple):
    """The fingerprints of one Python file."""

    top_level: str
    """Of all that runs on import. A definition that has no effect but to bind its name is left out."""
    functions: dict[str, str]
    """Of each top-level function and each method, by qualified name. A nested function is part of the outer one."""
    signatures: dict[str, str]
    """Of the parameters of each function that `top_level` leaves out, except checks."""
    whole_file: str


def parse_source(source: bytes) -> ast.Module:
    """Return the syntax tree of `source`.

    Raises:
        FormatError: If `source` is not valid Python.
    """
    try:
        with PARSER_LOCK, warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError as error:
        raise FormatError(error.lineno or 1, f"{type(error).__name__}: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise FormatError(1, f"SyntaxError: {error or 'too deeply nested'}") from None


def fingerprint_source(source: bytes) -> SourceFingerprints:
    """Return the fingerprints of `source`. If it does not compile, they are those of its bytes."""
    try:
        tree = parse_source(source)
        # The parser accepts some errors, such as a duplicate parameter, that make the whole file unimportable.
        with PARSER_LOCK, warnings.catch_warnings(action="ignore"):
            compile(source, "<source>", "exec", dont_inherit=True)
    except (FormatError, SyntaxError, ValueError, RecursionError):
        return SourceFingerprints(files.hash_bytes(source), {}, {}, files.hash_bytes(source))
    return fingerprint_tree(tree)


def fingerprint_tree(tree: ast.Module) -> SourceFingerprints:
    """Return the fingerprints of a parsed file."""
    definitions = defaultdict(list)
    for name, node in iter_functions(tree):
        definitions[name].append(_hash_nodes([node]))
    functions = {name: _hash_words(hashes) for name, hashes in definitions.items()}
    omitted = _find_pure_definitions(tree)
    reduced = copy.copy(tree)
    reduced.body = [statement for statement in tree.body if statement not in omitted]
    top_level = _hash_nodes([reduced], skips_bodies=True)
    signatures = {node.name: _hash_signature(node) for node, is_check in omitted.items() if not is_check}
    return SourceFingerprints(top_level, functions, signatures, _hash_words([top_level, *functions.values()]))


def iter_functions(scope: ast.AST, prefix: str = "") -> Iterator[tuple[str, FunctionNode]]:
    """Yield the qualified name and node of each function under `scope` that is not nested in another function."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, FunctionNode):
            yield prefix + node.name, node
        elif not isinstance(node, ast.expr):
            yield from iter_functions(node, f"{prefix}{node.name}." if isinstance(node, ast.ClassDef) else prefix)


def iter_import_time_nodes(statement: ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes under `statement`, except those in the bodies of functions."""
    pending = [statement]
    while pending:
        yield (node := pending.pop())
        body = node.body if isinstance(node, FunctionNode) else ()
        pending += (child for child in ast.iter_child_nodes(node) if not (isinstance(child, ast.stmt) and body))


def get_import_bindings(nodes: Iterable[ast.AST]) -> dict[str, str]:
    """Return the full dotted name of each name that an import statement among `nodes` binds."""
    bindings = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top_name = alias.name.partition(".")[0]
                bindings[alias.asname or top_name] = alias.name if alias.asname else top_name
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                bindings[alias.asname or alias.name] = f"{node.module or ''}.{alias.name}".lstrip(".")
    return bindings


def get_dotted_name(node: ast.AST) -> str:
    """Return `a.b.c` for that expression, or "" if `node` is not a dotted name."""
    attributes = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(attributes)]) if isinstance(node, ast.Name) else ""


def _find_pure_definitions(tree: ast.Module) -> dict[FunctionNode, bool]:
    """Return the top-level definitions that cannot affect other code by existing, each with whether it is a check."""
    nodes_by_statement = {statement: list(iter_import_time_nodes(statement)) for statement in tree.body}
    all_nodes = [node for nodes in nodes_by_statement.values() for node in nodes]
    imports = get_import_bindings(all_nodes)
    if "*" in imports:
        return {}
    # A definition whose name occurs elsewhere at the top level could shadow it, or be needed in that position.
    name_counts = Counter([*imports, *vars(builtins), *(node.id for node in all_nodes if isinstance(node, ast.Name))])
    name_counts.update(node.name for node in all_nodes if isinstance(node, FunctionNode | ast.ClassDef))
    # The value of a name that is bound several times depends on where the definition that uses it stands.
    binding_counts = Counter(name for nodes in nodes_by_statement.values() for name in _list_bound_names(nodes))
    bound_names, definitions = set(vars(builtins)), {}
    for statement, nodes in nodes_by_statement.items():
        if isinstance(statement, FunctionNode) and name_counts[statement.name] == 1:
            decorators = [_resolve_decorator(decorator, imports) for decorator in statement.decorator_list]
            if _has_pure_header(statement, nodes, decorators, bound_names):
                definitions[statement] = not CHECK_DECORATORS.isdisjoint(decorators)
        bound_names.update(name for name in _list_bound_names(nodes) if binding_counts[name] == 1 or name in imports)
    return definitions


def _list_bound_names(nodes: list[ast.AST]) -> list[str]:
    definitions = [node.name for node in nodes if isinstance(node, FunctionNode | ast.ClassDef)]
    assignments = [node.id for node in nodes if isinstance(node, ast.Name) and type(node.ctx) is ast.Store]
    return [*get_import_bindings(nodes), *definitions, *assignments]


def _resolve_decorator(decorator: ast.expr, imports: dict[str, str]) -> str:
    first, dot, rest = get_dotted_name(decorator.func if isinstance(decorator, ast.Call) else decorator).partition(".")
    return imports[first] + dot + rest if first in imports else ""


def _has_pure_header(function: FunctionNode, nodes: list[ast.AST], decorators: list[str], bound: set[str]) -> bool:
    """Whether evaluating the decorators, defaults and annotations calls nothing and uses only `bound` names."""
    if function.name.startswith("__") or not all(name.startswith(_PURE_DECORATORS) for name in decorators):
        return False
    parameters = {node.arg for node in nodes if isinstance(node, ast.arg)}
    for node in nodes:
        if isinstance(node, ast.Call) and node not in function.decorator_list and get_dotted_name(node.func) != "dict":
            return False
        if isinstance(node, ast.Name) and node.id not in bound and node.id not in parameters:
            return False
    return True


def _hash_signature(function: FunctionNode) -> str:
    """Hash what decides the result of a call that does not enter the body: a wrong call, or a generator's."""
    arguments = function.args
    positional = [parameter.arg for parameter in (*arguments.posonlyargs, *arguments.args)]
    keywords = [
        (parameter.arg, bool(default))
        for parameter, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    ]
    is_generator = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(function))
    shape = positional, len(arguments.defaults), keywords, bool(arguments.vararg), bool(arguments.kwarg), is_generator
    return _hash_words([type(function).__name__, repr(shape)])


def _hash_nodes(nodes: list[ast.AST], *, skips_bodies: bool = False) -> str:
    """Unlike `ast.dump`, this omits empty fields, which are what newer versions of Python add."""
    words, pending = [], list[object](nodes)
    while pending:
        item = pending.pop()
        if isinstance(item, ast.Constant):
            words.append(hex(item.value) if type(item.value) is int else ascii(item.value))
        elif isinstance(item, ast.AST):
            fields = {name: value for name, value in ast.iter_fields(item) if value is not None and value != []}
            if skips_bodies and isinstance(item, FunctionNode):
                del fields["body"]
            elif isinstance(item, _DOCUMENTED_NODES):
                fields["body"] = item.body[1:] if ast.get_docstring(item, clean=False) is not None else item.body
            elif isinstance(item, ast.JoinedStr):
                # Some releases of Python 3.12 end a format specification with an empty string.
                fields["values"] = [part for part in item.values if getattr(part, "value", None) != ""]
            words.append(f"{type(item).__name__}({' '.join(fields)})")
            pending += fields.values()
        elif isinstance(item, list):
            words.append(f"[{len(item)}]")
            pending += item
        else:
            words.append(ascii(item))
    return _hash_words(words)


def _hash_words(words: list[str]) -> str:
    return files.hash_bytes("\n".join(words).encode())
