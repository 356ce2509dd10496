"""Prepare an IPython kernel for a check's cells. The kernel runs this file by its path, and may have no claimbook."""

import ast
import os
import runpy
import sys
from typing import Any


class _ReferenceReporter(ast.NodeTransformer):
    """Reports the names in each cell, which show whether it uses a file's size or a native library's generator."""

    def __init__(self, runtime: Any) -> None:
        self._runtime = runtime

    def visit(self, node: ast.AST) -> ast.AST:
        from claimbook.runner.python.compiler import iter_references

        self._runtime.state.send_message("cell_references", sorted(set(iter_references(ast.walk(node)))))
        return node


def prepare_kernel(shell: Any, records_assertions: bool) -> None:
    """Make the record's modules importable in `shell`, and with `records_assertions` record the cells' assertions."""
    runtime_module = sys.modules.get("claimbook.runner.python.runtime")
    if runtime := runtime_module and runtime_module.get_runtime():
        sys.path.extend([entry for entry in runtime.imports.search_path if entry not in sys.path])
        # The kernel has drawn random numbers for itself. Seeding again also resumes watching the generators.
        runtime.children.seed_generators(int(os.environ["CLAIMBOOK_SEED"]))
        runtime.randomness.forget_sources()
        # A kernel can exit without running its exit handlers.
        shell.events.register("post_execute", lambda: runtime.children.send_checkpoint(is_final=True))
        shell.ast_transformers.append(_ReferenceReporter(runtime))
    if records_assertions:
        module = runpy.run_path(os.path.join(os.path.dirname(__file__), "assertions.py"))
        shell.ast_transformers.append(module["AssertionRecorder"](os.environ["CLAIMBOOK_FINDINGS"]))
