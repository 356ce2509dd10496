"""Find the tests that have the marker `pytest.mark.claim` by parsing their file. Nothing here imports pytest."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from claimbook.checks.collectors.namespace import Namespace
from claimbook.checks.collectors.python import evaluate_literal, parse_inputs, parse_replicates, parse_timeout
from claimbook.errors import CheckError, FormatError, Problem
from claimbook.evidence.definition import CheckDefinition, CheckFile
from claimbook.fingerprints.imports import path_to_module_name
from claimbook.fingerprints.source import FunctionNode, parse_source

_MARKER_NAME = "pytest.mark.claim"
_OPTION_NAMES = ("inputs", "timeout", "replicates")
_MARKER_TEXT = re.compile(r"^[ \t]*(?:@|pytestmark\b).*?\bmark\.claim\(([^)]*)", re.MULTILINE)


def collect_tests(path: str, source: bytes) -> CheckFile:
    """Return the marked tests in `source`, the content of the file at the root-relative `path`.

    The only element of a definition's `options` is the test's node id within its file, such as `TestFit::test_slope`.
    """
    id_prefix = path_to_module_name(path.removeprefix("checks/"))
    try:
        tree = parse_source(source)
    except FormatError as error:
        return _recover_tests(path, id_prefix, source.decode(errors="replace"), error)
    finder, checks = _TestFinder(tree), dict[str, CheckDefinition]()
    for names, function, markers in finder.iter_marked_tests(tree.body, (), []):
        line = min(node.lineno for node in [function, *function.decorator_list])
        check = CheckDefinition(
            ".".join([id_prefix, *names]),
            path,
            line,
            function.end_lineno or line,
            doc=ast.get_docstring(function) or "",
            names=finder.namespace.list_used_imports(function),
            kind="pytest",
            options=("::".join(names),),
        )
        check = _apply_markers(check, markers, finder.namespace)
        if duplicate := checks.get(check.id):
            cause = f"{function.name} is also defined on line {duplicate.line}. Give each test a unique name."
            check = replace(check, claims=tuple(dict.fromkeys(duplicate.claims + check.claims)), broken=cause)
        checks[check.id] = check
    problems = [Problem(path, check.line, "error", check.broken) for check in checks.values() if check.broken]
    message = "this claim marker is not on a test, a test class or pytestmark, so it declares no check."
    problems += [Problem(path, line, "error", message) for line in finder.list_unused_marker_lines()]
    return CheckFile(tuple(checks.values()), tuple(problems))


class _TestFinder:
    """Applies pytest's rules for the inheritance of markers to the syntax tree of one file."""

    def __init__(self, tree: ast.Module) -> None:
        self.namespace, self._tree = Namespace(tree), tree
        self._classes = {node.name: node for node in tree.body if isinstance(node, ast.ClassDef)}
        self._used_markers: set[ast.expr] = set()

    def iter_marked_tests(
        self, body: Sequence[ast.stmt], scope: tuple[str, ...], inherited_markers: list[ast.expr]
    ) -> Iterator[tuple[tuple[str, ...], FunctionNode, list[ast.expr]]]:
        """Yield the qualified name, the node and the markers, outermost first, of each marked test in `body`."""
        statements = list(_flatten_blocks(body))
        markers = inherited_markers + self._find_markers(list(filter(_is_pytestmark_assignment, statements)))
        for node in statements:
            if isinstance(node, FunctionNode):
                own_markers = self._find_markers(node.decorator_list)
                is_test = node.name.startswith("test") and not any(map(self._is_fixture, node.decorator_list))
                if own_markers or (markers and is_test):
                    self._used_markers.update(markers + own_markers)
                    yield (*scope, node.name), node, markers + own_markers
            elif isinstance(node, ast.ClassDef):
                ancestors = self._list_ancestors(node)
                bases = [ast.unparse(base) for ancestor in ancestors for base in ancestor.bases]
                if node.name.startswith("Test") or any(base.endswith("TestCase") for base in bases):
                    class_markers = self._find_markers([item for cls in ancestors for item in cls.decorator_list])
                    yield from self.iter_marked_tests(
                        _merge_class_bodies(ancestors), (*scope, node.name), markers + class_markers
                    )

    def list_unused_marker_lines(self) -> list[int]:
        """Return the lines of the markers that `iter_marked_tests` has not attributed to any test."""
        calls = [node for node in ast.walk(self._tree) if isinstance(node, ast.Call) and self._is_marker(node.func)]
        return sorted(call.lineno for call in calls if call not in self._used_markers)

    def _find_markers(self, nodes: Sequence[ast.AST]) -> list[ast.expr]:
        """Return the markers under `nodes`, including those in `pytest.param` and behind top-level constants."""
        markers, pending, visited = list[ast.expr](), list(reversed(nodes)), set[ast.AST]()
        while pending:
            node = pending.pop()
            node = self.namespace.resolve_constant(node) if isinstance(node, ast.Name) else node
            if node in visited:
                continue
            visited.add(node)
            if isinstance(node, ast.expr) and self._is_marker(node.func if isinstance(node, ast.Call) else node):
                markers.append(node)
            else:
                pending += reversed(list(ast.iter_child_nodes(node)))
        return markers

    def _is_marker(self, node: ast.expr) -> bool:
        return self.namespace.resolve_name(self.namespace.resolve_constant(node)) == _MARKER_NAME

    def _is_fixture(self, decorator: ast.expr) -> bool:
        function = decorator.func if isinstance(decorator, ast.Call) else decorator
        return self.namespace.resolve_name(function) == "pytest.fixture"

    def _list_ancestors(self, node: ast.ClassDef) -> list[ast.ClassDef]:
        """Return `node` and those of its base classes that are defined earlier in this file."""
        bases = [self._classes.get(ast.unparse(base)) for base in node.bases]
        return [
            node,
            *(cls for base in bases if base and base.lineno < node.lineno for cls in self._list_ancestors(base)),
        ]


def _merge_class_bodies(ancestors: list[ast.ClassDef]) -> list[ast.stmt]:
    statements, overridden_names = list[ast.stmt](), set[str]()
    for ancestor in ancestors:
        statements += [node for node in ancestor.body if getattr(node, "name", None) not in overridden_names]
        overridden_names.update(node.name for node in ancestor.body if isinstance(node, FunctionNode | ast.ClassDef))
    return statements


def _flatten_blocks(body: Sequence[ast.AST]) -> Iterator[ast.AST]:
    for node in body:
        if isinstance(node, ast.If | ast.Try | ast.With | ast.ExceptHandler):
            yield from _flatten_blocks(list(ast.iter_child_nodes(node)))
        else:
            yield node


def _is_pytestmark_assignment(node: ast.AST) -> bool:
    match node:
        case ast.Assign(targets=[target]) | ast.AnnAssign(target=target) | ast.AugAssign(target=target):
            return isinstance(target, ast.Name) and target.id == "pytestmark"
    return False


def _apply_markers(check: CheckDefinition, markers: list[ast.expr], namespace: Namespace) -> CheckDefinition:
    """Return `check` with the arguments of `markers`. If they are invalid, it is broken but keeps its claims."""
    calls = [marker for marker in markers if isinstance(marker, ast.Call)]
    claims = [evaluate_literal(namespace.resolve_constant(argument)) for call in calls for argument in call.args]
    check = replace(check, claims=tuple(dict.fromkeys(claim for claim in claims if isinstance(claim, str))))
    options = {keyword.arg: namespace.resolve_constant(keyword.value) for call in calls for keyword in call.keywords}
    try:
        if len(calls) < len(markers) or not all(isinstance(claim, str) for claim in claims):
            raise CheckError('write each claim as a literal, as in @pytest.mark.claim("NOTE-002#C1").')
        if unknown_names := options.keys() - set(_OPTION_NAMES):
            raise CheckError(f"the claim marker takes {'=, '.join(_OPTION_NAMES)}=, not {unknown_names.pop() or '**'}.")
        return replace(
            check,
            timeout=parse_timeout(options.get("timeout")),
            replicates=parse_replicates(options.get("replicates")),
            inputs=parse_inputs(options.get("inputs")),
        )
    except CheckError as error:
        return replace(check, broken=str(error))


def _recover_tests(path: str, check_id: str, text: str, error: FormatError) -> CheckFile:
    """Represent an unparsable file by one broken check, with the claims that its markers appear to name."""
    if not (arguments := _MARKER_TEXT.findall(text)):
        return CheckFile()
    claims = tuple(dict.fromkeys(re.findall(r"""["']([A-Z]+-[\w#]+)""", " ".join(arguments))))
    check = CheckDefinition(check_id, path, 1, text.count("\n") + 1, claims, broken=str(error), kind="pytest")
    return CheckFile((check,), (Problem(path, error.line, "error", error.message),))
