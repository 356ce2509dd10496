"""Resolve the names in a Python file from its source alone."""

import ast
from collections import defaultdict

from claimbook.fingerprints.source import FunctionNode, get_dotted_name, get_import_bindings


class Namespace:
    """The imports and top-level definitions of the file whose syntax tree is `tree`."""

    def __init__(self, tree: ast.Module) -> None:
        self._imports = get_import_bindings(ast.walk(tree))
        self._definitions: dict[str, list[ast.stmt]] = defaultdict(list)
        self._references: dict[ast.AST, set[str]] = {}
        for statement in tree.body:
            for name in _list_bound_names(statement):
                self._definitions[name].append(statement)

    def resolve_name(self, node: ast.expr) -> str:
        """Return `numpy.random.default_rng` for `np.random.default_rng`, or "" if `node` is no imported name."""
        first, dot, rest = get_dotted_name(node).partition(".")
        if first in self._definitions and first not in self._imports:
            return ""
        return self._imports.get(first, first) + dot + rest

    def resolve_constant(self, node: ast.expr) -> ast.expr:
        """Return the expression that is assigned to the name `node`, if there is exactly one; otherwise `node`."""
        match self._definitions.get(node.id) if isinstance(node, ast.Name) else None:
            case [ast.Assign(targets=[ast.Name()], value=value) | ast.AnnAssign(value=ast.expr() as value)]:
                return value
        return node

    def list_used_imports(self, function: ast.stmt) -> tuple[str, ...]:
        """Return the imported names that `function` uses, itself or through the file's other definitions."""
        used_names, visited, pending = set(), {function}, [function]
        while pending:
            for name in self._get_references(pending.pop()):
                first, dot, rest = name.partition(".")
                if first in self._imports:
                    used_names.add(self._imports[first] + dot + rest)
                unvisited = set(self._definitions.get(first, ())) - visited
                visited |= unvisited
                pending += unvisited
        return tuple(sorted(name for name in used_names if name.partition(".")[0] != "claimbook"))

    def _get_references(self, statement: ast.stmt) -> set[str]:
        if statement not in self._references:
            names, pending = set(), list[ast.AST]([statement])
            while pending:
                if name := get_dotted_name(node := pending.pop()):
                    names.add(name)
                else:
                    pending += ast.iter_child_nodes(node)
            self._references[statement] = names
        return self._references[statement]


def _list_bound_names(statement: ast.stmt) -> list[str]:
    if isinstance(statement, FunctionNode | ast.ClassDef):
        return [statement.name]
    return [node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
