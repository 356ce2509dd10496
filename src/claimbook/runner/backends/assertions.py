"""Record the outcome of each assertion in the Python code of a script or a notebook, for `--assertions`."""

import ast
import builtins
import json
from collections.abc import Iterator
from contextlib import contextmanager

_RECORDER_NAME = "__claimbook_assertions__"


class AssertionRecorder(ast.NodeTransformer):
    """Rewrites `assert` statements, and calls such as `assert_allclose(…)`, to append to the file `findings_path`.

    An `assert` in code that has not been rewritten is not recorded, so its failure is an ordinary exception.
    """

    def __init__(self, findings_path: str) -> None:
        self._findings_path = findings_path
        self._outcomes: set[tuple[str, bool]] = set()
        setattr(builtins, _RECORDER_NAME, self)

    def record_condition(self, text: str, condition: object) -> bool:
        """Record and return the truth value of `condition`, which the assertion with the source `text` tests."""
        if (outcome := (text, bool(condition))) not in self._outcomes:
            self._outcomes.add(outcome)
            with open(self._findings_path, "a", encoding="utf-8") as stream:
                stream.write(json.dumps({"assertion": outcome[1], "name": text}) + "\n")
        return outcome[1]

    @contextmanager
    def record_call(self, text: str) -> Iterator[None]:
        """Record whether the block, which is the call with the source `text`, raises AssertionError."""
        try:
            yield
        except AssertionError:
            self.record_condition(text, False)
            raise
        self.record_condition(text, True)

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        node.test = _build_call("record_condition", node, ast.Constant(f"assert {ast.unparse(node.test)}"), node.test)
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        match node.value:
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name.startswith("assert_"):
                manager = _build_call("record_call", node, ast.Constant(ast.unparse(node)))
                return ast.copy_location(ast.With([ast.withitem(manager)], [node]), node)
        return node


def _build_call(method_name: str, location: ast.AST, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(_RECORDER_NAME, ast.Load()), method_name, ast.Load())
    return ast.fix_missing_locations(ast.copy_location(ast.Call(function, list(arguments), []), location))
