"""Extract a Python file's public definitions and docstrings without running it."""

import ast
import warnings
from typing import Any

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def parse_outline(source: bytes) -> dict[str, Any]:
    """Return the `doc` and the public `definitions` of the module `source`. Both are empty if it does not parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        return {"doc": _get_docstring(tree), "definitions": _list_public_definitions(tree.body)}
    except (SyntaxError, ValueError, RecursionError):
        return {"doc": "", "definitions": []}


def _list_public_definitions(body: list[ast.stmt]) -> list[dict[str, Any]]:
    definitions = {node.name: node for node in body if isinstance(node, _Definition) and not node.name.startswith("_")}
    return [
        {
            "name": node.name,
            "kind": "class" if isinstance(node, ast.ClassDef) else "def",
            "signature": _format_signature(node),
            "doc": _get_docstring(node),
            "line": node.lineno,
            "members": _list_public_definitions(node.body) if isinstance(node, ast.ClassDef) else [],
        }
        for node in definitions.values()
    ]


def _format_signature(node: _Definition) -> str:
    """Format the parameters with their defaults; for a class, those of its constructor or else its fields."""
    if isinstance(node, ast.ClassDef):
        for member in node.body:
            if isinstance(member, ast.FunctionDef) and member.name == "__init__":
                return _format_signature(member)
        fields = [
            ast.unparse(child.target) + (f"={ast.unparse(child.value)}" if child.value else "")
            for child in node.body
            if isinstance(child, ast.AnnAssign) and "ClassVar" not in ast.unparse(child.annotation)
        ]
        public = [field for field in fields if not field.startswith("_")]
        return f"({', '.join(public)})" if public else ""
    if any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
        return ""
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    parameters = ast.unparse(node.args).split(", ")
    return f"({', '.join(parameters[parameters[0] in ('self', 'cls') :])})"


def _get_docstring(node: ast.Module | _Definition) -> str:
    return (ast.get_docstring(node) or "").encode(errors="replace").decode()
