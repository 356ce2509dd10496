"""Mutation operators for the Python cells of a Jupyter notebook."""

import json
from functools import partial
from typing import Any

from claimbook.errors import FormatError
from claimbook.runner.mutation.mutant import Mutation
from claimbook.runner.mutation.python_operators import PythonSource


def list_notebook_mutations(content: bytes) -> list[Mutation]:
    """Return the mutations of each code cell in `content` that is plain Python, or none if it is no notebook."""
    try:
        notebook = json.loads(content)
        sources = {
            index: "".join(cell["source"])
            for index, cell in enumerate(notebook["cells"])
            if cell["cell_type"] == "code"
        }
    except (ValueError, KeyError, TypeError):
        return []
    mutations = []
    for index, text in sources.items():
        try:
            source = PythonSource(text.encode())
        except FormatError:
            continue
        for mutation in source.list_mutations(source.tree, is_check_code=True):
            change = f"cell {index + 1}, line {mutation.line}: {mutation.change}"
            build_content = partial(_replace_cell, notebook, index, mutation)
            mutations.append(mutation._replace(line=1, change=change, build_content=build_content))
    return mutations


def _replace_cell(notebook: dict[str, Any], index: int, mutation: Mutation) -> bytes:
    cells = list(notebook["cells"])
    cells[index] = cells[index] | {"source": mutation.build_content().decode()}
    return json.dumps(notebook | {"cells": cells}).encode()
