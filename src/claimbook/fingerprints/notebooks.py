"""Read the cells of a Jupyter notebook, without its stored outputs, and fingerprint those that run."""

import json
from typing import Any, NamedTuple

from claimbook.errors import FormatError
from claimbook.utils import files


class Cell(NamedTuple):
    """One cell. `number` counts cells of every kind from 1, and `kind` is `code`, `markdown` or `raw`."""

    number: int
    kind: str
    source: str
    is_skipped: bool


class Notebook(NamedTuple):
    """A notebook. `language` is in lower case."""

    kernel_name: str
    language: str
    cells: tuple[Cell, ...]


def parse_notebook(data: bytes) -> Notebook:
    """Parse `data`, the content of an `.ipynb` file. This is much faster than importing nbformat.

    Raises:
        FormatError: If `data` is not a notebook of format 4.
    """
    try:
        document = json.loads(data)
        metadata = document.get("metadata") or {}
        kernel = metadata.get("kernelspec") or {}
        language = kernel.get("language") or (metadata.get("language_info") or {}).get("name") or "python"
        cells = tuple(_parse_cell(number, cell) for number, cell in enumerate(document["cells"], 1))
        return Notebook(str(kernel.get("name") or "python3"), language.lower(), cells)
    except json.JSONDecodeError as error:
        raise FormatError(error.lineno, f"the notebook is not valid JSON: {error.msg}.") from None
    except (ValueError, AttributeError, KeyError, TypeError, RecursionError):
        raise FormatError(1, "the file is not a notebook of format 4. Open it in Jupyter and save it.") from None


def fingerprint_notebook(notebook: Notebook) -> str:
    """Return a hash of what decides the execution of `notebook`: its kernel's name and its code cells."""
    cells = [(cell.source, cell.is_skipped) for cell in notebook.cells if cell.kind == "code" and cell.source.strip()]
    return files.hash_bytes(ascii([notebook.kernel_name, cells]).encode())


def _parse_cell(number: int, cell: dict[str, Any]) -> Cell:
    tags = (cell.get("metadata") or {}).get("tags") or ()
    return Cell(number, str(cell["cell_type"]), "".join(cell["source"]).replace("\r\n", "\n"), "skip-execution" in tags)
