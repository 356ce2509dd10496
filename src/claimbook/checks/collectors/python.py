"""Find the functions that are decorated with `@check` by parsing their file. Nothing here runs a record's code."""

import ast
import re
from dataclasses import replace
from typing import Any

from claimbook.checks.collectors.namespace import Namespace
from claimbook.errors import CheckError, FormatError, Problem
from claimbook.evidence.definition import CheckDefinition, CheckFile
from claimbook.fingerprints.imports import path_to_module_name
from claimbook.fingerprints.source import CHECK_DECORATORS, FunctionNode, parse_source

MAX_REPLICATES = 10_000

_DECORATOR_NAMES = {*CHECK_DECORATORS, "check"}
_OPTION_NAMES = ("regimes", "descriptions", "inputs", "timeout", "replicates")
_CLAIM_LITERAL = re.compile(r"""["']([A-Z]+-(?:\d+|tmp\w+)(?:#\w+)?)(?=["'\s,)]|$)""")


def collect_checks(path: str, source: bytes) -> CheckFile:
    """Return the checks in `source`, the content of the file at `path` from the root, such as `checks/dibp.py`."""
    id_prefix = path_to_module_name(path.removeprefix("checks/"))
    try:
        tree = parse_source(source)
    except FormatError as error:
        broken_checks = _recover_checks(path, id_prefix, source.decode(errors="replace"), error)
        return CheckFile(broken_checks, (Problem(path, error.line, "error", error.message),))
    namespace, checks, problems = Namespace(tree), dict[str, CheckDefinition](), list[Problem]()
    for function, decorator in _find_decorated_functions(tree, namespace):
        first_line, last_line = function.decorator_list[0].lineno, function.end_lineno or function.lineno
        check = CheckDefinition(f"{id_prefix}.{function.name}", path, first_line, last_line)
        check = _parse_declaration(check, function, decorator, namespace)
        if duplicate := checks.get(check.id):
            cause = f"{function.name} is also defined on line {duplicate.line}. Give each check a unique name."
            check = replace(check, claims=tuple(dict.fromkeys(duplicate.claims + check.claims)), broken=cause)
        checks[check.id] = check
        if check.broken:
            problems.append(Problem(path, check.line, "error", check.broken))
    return CheckFile(tuple(checks.values()), tuple(problems))


def _find_decorated_functions(tree: ast.Module, namespace: Namespace) -> list[tuple[FunctionNode, ast.expr]]:
    functions = [node for node in ast.walk(tree) if isinstance(node, FunctionNode)]
    return [
        (function, decorator)
        for function in sorted(functions, key=lambda function: function.lineno)
        for decorator in function.decorator_list
        if namespace.resolve_name(decorator.func if isinstance(decorator, ast.Call) else decorator) in _DECORATOR_NAMES
    ]


def _parse_declaration(
    check: CheckDefinition, function: FunctionNode, decorator: ast.expr, namespace: Namespace
) -> CheckDefinition:
    """Return `check` with the arguments of `decorator`. If they are invalid, it is broken but keeps its claims."""
    check = replace(check, doc=ast.get_docstring(function) or "", names=namespace.list_used_imports(function))
    if not isinstance(decorator, ast.Call):
        return replace(check, broken='write @check("NOTE-002#C1"), or @check() for a check of no claim.')
    claims = [evaluate_literal(namespace.resolve_constant(argument)) for argument in decorator.args]
    check = replace(check, claims=tuple(dict.fromkeys(claim for claim in claims if isinstance(claim, str))))
    options = {keyword.arg: namespace.resolve_constant(keyword.value) for keyword in decorator.keywords}
    try:
        if not all(isinstance(claim, str) for claim in claims):
            raise CheckError('write each claim as a literal, as in @check("NOTE-002#C1").')
        if unknown_names := options.keys() - set(_OPTION_NAMES):
            raise CheckError(f"@check takes {'=, '.join(_OPTION_NAMES)}=, not {unknown_names.pop() or '**'}.")
        regimes = _parse_regimes(options.get("regimes"))
        check = replace(
            check,
            regimes=regimes,
            regime_descriptions=_parse_descriptions(options.get("descriptions"), regimes),
            timeout=parse_timeout(options.get("timeout")),
            replicates=parse_replicates(options.get("replicates")),
            inputs=parse_inputs(options.get("inputs")),
        )
        if isinstance(function, ast.AsyncFunctionDef) or function.col_offset:
            raise CheckError("a check must be a plain function at the top level of its file.")
    except CheckError as error:
        return replace(check, broken=str(error))
    return check


def evaluate_literal(node: ast.expr | None) -> Any:
    """Return the value of a literal, or of a product of numbers such as `20 * 60`; otherwise None."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        left, right = evaluate_literal(node.left), evaluate_literal(node.right)
        return left * right if isinstance(left, int | float) and isinstance(right, int | float) else None
    return node.value if isinstance(node, ast.Constant) else None


def _list_dict_items(node: ast.expr) -> list[tuple[Any, ast.expr]]:
    """Return the literal key and the value's node of each item of a dict display or a `dict(…)` call."""
    match node:
        case ast.Dict(keys=keys, values=values):
            return list(zip(map(evaluate_literal, keys), values, strict=True))
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords):
            return [(keyword.arg, keyword.value) for keyword in keywords]
    return []


def _is_omitted(node: ast.expr | None) -> bool:
    return node is None or (isinstance(node, ast.Constant) and node.value is None)


def _parse_regimes(node: ast.expr | None) -> tuple[str, ...]:
    if node is None or _is_omitted(node):
        return ()
    names = [name for name, _ in _list_dict_items(node)]
    if not names or not all(isinstance(name, str) and name.strip() and name.isprintable() for name in names):
        raise CheckError('write regimes as a dict with literal names, as in regimes={"small": 10, "large": 1000}.')
    if len(set(names)) < len(names):
        raise CheckError("two regimes have the same name. Give each a unique name.")
    return tuple(names)


def _parse_descriptions(node: ast.expr | None, regimes: tuple[str, ...]) -> tuple[str, ...]:
    if node is None or _is_omitted(node):
        return ()
    descriptions = {name: evaluate_literal(value) for name, value in _list_dict_items(node)}
    if not descriptions or not all(isinstance(text, str) for text in descriptions.values()):
        raise CheckError('write descriptions as a dict of literals, as in descriptions={"small": "Ten points."}.')
    if unknown_names := [name for name in descriptions if name not in regimes]:
        raise CheckError(f"descriptions has the key {unknown_names[0]!r}, which is not the name of a regime.")
    return tuple(" ".join(descriptions.get(regime, "").split()) for regime in regimes)


def parse_timeout(node: ast.expr | None) -> float:
    seconds = CheckDefinition.timeout if node is None else evaluate_literal(node)
    if not isinstance(seconds, int | float) or not 0 < seconds < 1e9:
        raise CheckError("write timeout as a positive number of seconds, as in timeout=3600.")
    return seconds


def parse_replicates(node: ast.expr | None) -> int:
    count = CheckDefinition.replicates if node is None else evaluate_literal(node)
    if type(count) is not int or not 1 <= count <= MAX_REPLICATES:
        raise CheckError(f"write replicates as an integer from 1 to {MAX_REPLICATES}, as in replicates=20.")
    return count


def parse_inputs(node: ast.expr | None) -> tuple[str, ...]:
    items = node.elts if isinstance(node, ast.List | ast.Tuple | ast.Set) else [node]
    return tuple(path for path in map(evaluate_literal, items) if isinstance(path, str))


def _recover_checks(path: str, id_prefix: str, text: str, error: FormatError) -> tuple[CheckDefinition, ...]:
    """Return the checks that an unparsable file appears to declare, or else one check that represents the file."""
    offsets = [match.start() for match in re.finditer(r"^[ \t]*@[ \t]*(?:\w+\.)?check\b", text, re.MULTILINE)]
    checks: dict[str, CheckDefinition] = {}
    for start, end in zip(offsets, [*offsets[1:], len(text)], strict=False):
        line = text.count("\n", 0, start) + 1
        function = re.compile(r"\bdef\s+(\w+)").search(text, start, end)
        check_id = f"{id_prefix}.{function[1] if function else f'line_{line}'}"
        claims = _CLAIM_LITERAL.findall(text, start, function.start() if function else end)
        claims = list(dict.fromkeys([*checks[check_id].claims, *claims] if check_id in checks else claims))
        end_line = line + text[start:end].rstrip().count("\n")
        checks[check_id] = CheckDefinition(check_id, path, line, end_line, tuple(claims), broken=str(error))
    all_claims = tuple(dict.fromkeys(_CLAIM_LITERAL.findall(text)))
    return tuple(checks.values()) or (
        CheckDefinition(id_prefix, path, 1, text.count("\n") + 1, all_claims, broken=str(error)),
    )
