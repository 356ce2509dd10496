"""Mutation operators for Python source. Each mutant keeps the line numbers, and is valid for numba if the source is."""

import ast
import copy
import io
import re
import tokenize
from collections.abc import Iterator
from functools import partial
from importlib.util import decode_source
from typing import Any, NamedTuple, TypeVar

from claimbook.fingerprints.source import iter_functions, parse_source
from claimbook.runner.mutation.mutant import Mutation

Function = ast.FunctionDef | ast.AsyncFunctionDef
_Node = TypeVar("_Node", bound=ast.AST)

_MAX_SNIPPET_LENGTH = 60
_BINARY_OPERATORS: dict[type[ast.operator], type[ast.operator]] = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.FloorDiv: ast.Mult,
    ast.Mod: ast.FloorDiv,
    ast.Pow: ast.Mult,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
    ast.BitXor: ast.BitOr,
    ast.LShift: ast.RShift,
    ast.RShift: ast.LShift,
}
_COMPARISONS: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Lt: ast.GtE,
    ast.LtE: ast.Gt,
    ast.Gt: ast.LtE,
    ast.GtE: ast.Lt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}
_OPPOSITE_NAMES = {"min": "max", "minimum": "maximum", "argmin": "argmax", "any": "all", "floor": "ceil", "sin": "cos"}
_OPPOSITE_NAMES |= {second: first for first, second in _OPPOSITE_NAMES.items()}
_METHOD_REPLACEMENTS = _OPPOSITE_NAMES | {"mean": "sum", "sum": "mean", "var": "std", "std": "var", "median": "max"}
_REMOVABLE_FUNCTIONS = {"abs", "sqrt", "exp", "log", "sorted", "sort"}
# Changing these almost always crashes, or changes only the random stream, and neither shows sensitivity.
_SKIPPED_KEYWORDS = {"axis", "dtype", "shape", "size", "keepdims", "seed", "random_state", "rng", "stacklevel"}
_SKIPPED_CALLS = re.compile(
    r"print|warn|debug|info|warning|isinstance|seed|default_rng|RandomState|reshape|empty|_?(require|validate)_\w+"
)
_NUMERIC_ANNOTATION = re.compile(r"float|\bint|array|matrix|vector|series|tensor|number|real|\bany\b", re.IGNORECASE)
_FINDING_METHODS = {"value", "mean", "paired", "compare_distribution", "bootstrap_statistic"}
_CONDITION_METHODS = {"expect", "expect_example"}


class _Replacement(NamedTuple):
    node: ast.expr | ast.stmt
    new_node: ast.expr | ast.stmt
    operator: str
    priority: int


class PythonSource:
    """A parsed Python file.

    Raises:
        FormatError: If `content` does not parse.
    """

    def __init__(self, content: bytes) -> None:
        self.tree = parse_source(content)
        self._encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
        self._lines = decode_source(content).encode().splitlines(keepends=True)

    def list_functions(self) -> list[tuple[str, Function]]:
        """Return each function and method with its qualified name. A nested function is part of its parent."""
        return list(iter_functions(self.tree))

    def list_constants(self) -> list[tuple[str, ast.expr]]:
        """Return the name and value of each assignment at the top level of the module or of a class."""
        classes = [node for node in self.tree.body if isinstance(node, ast.ClassDef)]
        return [
            (target.id, statement.value)
            for body in (self.tree.body, *(node.body for node in classes))
            for statement in body
            if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value
            for target in ast.walk(statement)
            if isinstance(target, ast.Name) and isinstance(target.ctx, ast.Store)
        ]

    def list_mutations(self, node: ast.AST, *, is_check_code: bool = False) -> list[Mutation]:
        """Return the mutations of `node`, a part of `tree`, in source order.

        Args:
            is_check_code: Whether `node` may record findings. Their targets, and literals that stand alone, are then
                left unchanged, since any check fails once its expected value is changed.
        """
        return [
            Mutation(
                replacement.node.lineno,
                replacement.operator,
                _describe_replacement(replacement),
                partial(self._apply_replacement, replacement),
                replacement.priority,
            )
            for replacement in _iter_replacements(node, is_check_code, has_numeric_result=True)
        ]

    def _apply_replacement(self, replacement: _Replacement) -> bytes:
        node, text = replacement.node, ast.unparse(replacement.new_node)
        end_line = node.end_lineno or node.lineno
        extra_line_count = end_line - node.lineno
        if isinstance(node, ast.expr):
            text = "(" + text + "\n" * extra_line_count + ")"
        elif extra_line_count:
            text += "; (" + "\n" * extra_line_count + ")"
        before = b"".join(self._lines[: node.lineno - 1]) + self._lines[node.lineno - 1][: node.col_offset]
        after = self._lines[end_line - 1][node.end_col_offset :] + b"".join(self._lines[end_line:])
        return (before.decode() + text + after.decode()).encode(self._encoding, "backslashreplace")


def list_names(node: ast.AST) -> set[str]:
    """Return the variable names, attribute names and strings in `node`. A string may be passed to `getattr`."""
    children = list(ast.walk(node))
    names = {child.id for child in children if isinstance(child, ast.Name)}
    names |= {child.value for child in children if isinstance(child, ast.Constant) and isinstance(child.value, str)}
    return names | {child.attr for child in children if isinstance(child, ast.Attribute)}


def _iter_replacements(node: ast.AST, is_check_code: bool, has_numeric_result: bool) -> Iterator[_Replacement]:
    if _is_skipped(node) or (is_check_code and isinstance(node, ast.Assign) and _is_literal(node.value)):
        return
    if isinstance(node, Function):
        has_numeric_result = node.returns is None or bool(_NUMERIC_ANNOTATION.search(ast.unparse(node.returns)))
    if is_check_code and (arguments := _get_finding_inputs(node)) is not None:
        children = arguments
    else:
        if isinstance(node, ast.Lambda):
            yield from _replace_result(node.body)
        elif isinstance(node, ast.Return) and node.value and has_numeric_result:
            yield from _replace_result(node.value)
        yield from _replace_node(node)
        children = _list_mutable_children(node)
    for child in children:
        yield from _iter_replacements(child, is_check_code, has_numeric_result)


def _is_skipped(node: ast.AST) -> bool:
    """Return whether `node` is validation, logging or formatting, which cannot change a finding without a crash."""
    if isinstance(node, ast.If):
        return isinstance(node.body[-1], ast.Raise) and not node.orelse
    if isinstance(node, ast.Expr):
        return _is_skipped(node.value)
    if isinstance(node, ast.Call):
        return bool(_SKIPPED_CALLS.fullmatch(_get_callee_name(node)))
    if isinstance(node, ast.keyword):
        return node.arg in _SKIPPED_KEYWORDS
    return isinstance(node, ast.Raise | ast.Assert | ast.JoinedStr | ast.arg | ast.pattern)


def _list_mutable_children(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, Function):
        return [node.args, *node.body]
    if isinstance(node, ast.AnnAssign):
        return [node.value] if node.value else []
    # Compiled code does not check bounds, so a changed index could read arbitrary memory.
    if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice | ast.Compare):
        return [node.value]
    return list(ast.iter_child_nodes(node))


def _get_finding_inputs(node: ast.AST) -> list[ast.AST] | None:
    """Return the computed arguments of a statement or call that records a finding, or None for any other node."""
    if isinstance(node, ast.Dict):
        # A script reports a finding as a JSON object.
        fields = {getattr(key, "value", None): value for key, value in zip(node.keys, node.values, strict=True)}
        if "name" in fields and fields.keys() & {"value", "expect"}:
            return [fields["value"]] if "value" in fields and not _is_literal(fields["value"]) else []
    call = node.value if isinstance(node, ast.Expr) else node
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
        return None
    if not re.fullmatch(r"\w*run|.*get_run\(\)", ast.unparse(call.func.value)):
        return None
    arguments = call.args[1:] if call.func.attr in _FINDING_METHODS | _CONDITION_METHODS else []
    if call.func.attr in _CONDITION_METHODS:
        arguments = [argument.left for argument in arguments if isinstance(argument, ast.Compare)]
    return [argument for argument in arguments if not _is_literal(argument)]


def _replace_result(value: ast.expr) -> Iterator[_Replacement]:
    if isinstance(value, ast.Tuple):
        for element in value.elts:
            yield from _replace_result(element)
    elif not isinstance(value, ast.Compare | ast.BoolOp | ast.JoinedStr | ast.Dict | ast.Starred | ast.Constant):
        yield _Replacement(value, ast.BinOp(value, ast.Mult(), ast.Constant(2)), "double the result", 0)
        yield _Replacement(value, ast.UnaryOp(ast.USub(), value), "negate the result", 1)
        yield _Replacement(value, ast.BinOp(value, ast.Add(), ast.Constant(1)), "add 1 to the result", 2)
    elif isinstance(value, ast.Constant) and type(value.value) in (int, float) and value.value:
        yield _Replacement(value, ast.UnaryOp(ast.USub(), value), "negate the result", 1)


def _replace_node(node: ast.AST) -> Iterator[_Replacement]:
    if isinstance(node, ast.BinOp | ast.AugAssign) and type(node.op) in _BINARY_OPERATORS:
        yield _Replacement(node, _copy_node(node, op=_BINARY_OPERATORS[type(node.op)]()), "replace an operator", 1)
    elif isinstance(node, ast.Compare) and type(node.ops[0]) in _COMPARISONS:
        operators = [_COMPARISONS[type(node.ops[0])](), *node.ops[1:]]
        yield _Replacement(node, _copy_node(node, ops=operators), "invert a comparison", 1)
    elif isinstance(node, ast.BoolOp):
        operator = ast.Or() if isinstance(node.op, ast.And) else ast.And()
        yield _Replacement(node, _copy_node(node, op=operator), "replace a logical operator", 3)
    elif isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.UAdd):
        yield _Replacement(node, node.operand, "remove a negation", 2)
    elif isinstance(node, ast.Constant) and isinstance(node.value, bool):
        yield _Replacement(node, ast.Constant(not node.value), "invert a boolean", 3)
    elif isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        # Halving keeps a probability valid.
        value = node.value / 2 if 0 < node.value < 1 else node.value * 2 if node.value > 1 else node.value + 1
        yield _Replacement(node, ast.Constant(value), "change a constant", 2)
    elif isinstance(node, ast.Call):
        yield from _replace_call(node)
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        yield _Replacement(node, ast.Pass(), "delete a call", 3)
    elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
        yield _Replacement(node, ast.Pass(), "delete an assignment", 2)


def _replace_call(call: ast.Call) -> Iterator[_Replacement]:
    name = _get_callee_name(call)
    if isinstance(call.func, ast.Attribute) and name in _METHOD_REPLACEMENTS:
        function: ast.expr = _copy_node(call.func, attr=_METHOD_REPLACEMENTS[name])
        yield _Replacement(call, _copy_node(call, func=function), "replace a function", 2)
    elif name in ("min", "max", "any", "all"):
        yield _Replacement(call, _copy_node(call, func=ast.Name(_OPPOSITE_NAMES[name])), "replace a function", 2)
    elif name in _REMOVABLE_FUNCTIONS and call.args and not isinstance(call.args[0], ast.Starred):
        yield _Replacement(call, call.args[0], "remove a function", 2)


def _copy_node(node: _Node, **fields: Any) -> _Node:
    duplicate = copy.copy(node)
    vars(duplicate).update(fields)
    return duplicate


def _get_callee_name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _is_literal(node: ast.expr) -> bool:
    """Return whether `node` is a scalar computed from literals alone."""
    return not any(isinstance(child, ast.Name | ast.List | ast.Tuple | ast.Dict) for child in ast.walk(node))


def _describe_replacement(replacement: _Replacement) -> str:
    before, after = ast.unparse(replacement.node), ast.unparse(replacement.new_node)
    if replacement.operator.endswith("the result"):
        return f"{replacement.operator} of {_shorten_text(before, 0)}"
    # Both excerpts are centred on the first difference, which a long expression would otherwise hide.
    is_long = max(len(before), len(after)) > _MAX_SNIPPET_LENGTH
    difference_index = next((i for i, (a, b) in enumerate(zip(before, after, strict=False)) if a != b), 0)
    start = max(difference_index - _MAX_SNIPPET_LENGTH // 2, 0) if is_long else 0
    return f"{_shorten_text(before, start)} → {_shorten_text(after, start)}"


def _shorten_text(text: str, start: int) -> str:
    end = start + _MAX_SNIPPET_LENGTH
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
