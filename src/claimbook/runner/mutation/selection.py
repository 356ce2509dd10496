"""Choose the mutants of a check from the inputs that it used, and order them by how much they are likely to show.

Changing a check's own code makes even an empty check fail, so that code is mutated only if there is no other.
"""

import ast
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import NamedTuple

from claimbook.errors import FormatError
from claimbook.evidence.definition import CheckDefinition
from claimbook.fingerprints.current import Fingerprints
from claimbook.fingerprints.keys import ALL_MEMBERS, InputKey, InputKind
from claimbook.runner.mutation.data_operators import MAX_DATA_BYTES, list_data_mutations
from claimbook.runner.mutation.mutant import Mutant, Mutation
from claimbook.runner.mutation.notebook_operators import list_notebook_mutations
from claimbook.runner.mutation.python_operators import Function, PythonSource, list_names
from claimbook.runner.mutation.script_operators import LEXER_BY_SUFFIX, list_script_mutations
from claimbook.utils.files import hash_bytes

_CHECK_DIRECTORIES = ("checks/", "tests/")
_CONFIGURATION_NAMES = {"pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini", "matplotlibrc", "renv.lock"}
_CODE_SUFFIXES = (".py", ".ipynb", *LEXER_BY_SUFFIX)
_UNREACHED_DEPTH = 10


class InputFile(NamedTuple):
    """A file that a check used."""

    path: str
    """The path to report."""
    absolute_path: str
    content: bytes
    """Empty if the file exceeds `MAX_DATA_BYTES`."""
    function_names: set[str]
    """For Python code, the qualified names of the functions that ran, or `ALL_MEMBERS`."""

    @property
    def suffix(self) -> str:
        return PurePath(self.absolute_path).suffix.lower()


class Selection(NamedTuple):
    mutants: list[Mutant]
    unsupported_paths: list[str]
    """The data files that cannot be perturbed, because of their format or size."""


@dataclass
class _Unit:
    """A function, a constant or a whole file. The budget is spread evenly over units of equal depth."""

    file: InputFile
    name: str
    mutations: list[Mutation]
    referenced_names: set[str] = field(default_factory=set)
    is_constant: bool = False
    depth: int = 0
    """The number of references between the check and this unit."""


def read_input_files(fingerprints: Fingerprints, keys: Iterable[InputKey]) -> list[InputFile]:
    """Read the code and data files that `keys` name, except packages, settings and files that no longer exist."""
    input_files: dict[str, InputFile] = {}
    for key in keys:
        if not key.source and key.kind is not InputKind.FILE:
            continue
        for absolute_path in filter(os.path.isfile, fingerprints.list_paths(key)[:1]):
            name = os.path.basename(absolute_path)
            if name in _CONFIGURATION_NAMES or name.startswith("."):
                continue
            if absolute_path not in input_files:
                content = Path(absolute_path).read_bytes() if os.path.getsize(absolute_path) <= MAX_DATA_BYTES else b""
                path = _get_reported_path(fingerprints.root, key.source or key, absolute_path)
                input_files[absolute_path] = InputFile(path, absolute_path, content, set())
            if key.kind in (InputKind.FUNCTION, InputKind.FILE):
                input_files[absolute_path].function_names.add(key.member or ALL_MEMBERS)
    return sorted(input_files.values(), key=lambda file: file.path)


def select_mutants(check: CheckDefinition, input_files: list[InputFile]) -> Selection:
    """Return the mutants of the data and of the model code in `input_files`, which `check` used."""
    code_files = [file for file in input_files if file.suffix in _CODE_SUFFIXES or file.path == check.path]
    code_units = [unit for file in code_files for unit in _iter_code_units(check, file, code_files)]
    _assign_depths(code_units)
    model_units, helper_units, body_units = list[_Unit](), list[_Unit](), list[_Unit]()
    for unit in code_units:
        is_own_file = unit.file.path == check.path
        if unit.depth == _UNREACHED_DEPTH and (unit.is_constant or is_own_file):
            continue
        if is_own_file and not unit.name:
            body_units.append(unit)
        else:
            (helper_units if _is_check_code(check, unit.file) else model_units).append(unit)

    code_words = set().union(*map(_list_words, code_files))
    data_units = [
        _Unit(file, "", list_data_mutations(file.absolute_path, file.content, code_words))
        for file in input_files
        if file not in code_files
    ]
    unsupported_paths = [unit.file.path for unit in data_units if not unit.mutations]
    # A function that no reference leads to usually ran on import, and does not show that the check uses a model.
    for units in (model_units, helper_units):
        if any(unit.mutations and unit.depth < _UNREACHED_DEPTH for unit in units):
            return Selection(_order_mutants([*units, *data_units]), unsupported_paths)
    if data_units:
        return Selection(_order_mutants(data_units), unsupported_paths)
    is_supported = PurePath(check.path).suffix.lower() in _CODE_SUFFIXES
    return Selection(_order_mutants(body_units), [] if is_supported else [check.path])


def _is_check_code(check: CheckDefinition, file: InputFile) -> bool:
    return file.path == check.path or file.path.startswith(_CHECK_DIRECTORIES) or file.path.endswith("conftest.py")


def _list_words(file: InputFile) -> set[str]:
    return {word.decode() for word in re.findall(rb"\w+", file.content)}


def _iter_code_units(check: CheckDefinition, file: InputFile, code_files: list[InputFile]) -> Iterator[_Unit]:
    if file.suffix == ".py":
        file_name = os.fsencode(os.path.basename(file.absolute_path))
        pattern = re.compile(rb"[\"'/ ]" + re.escape(file_name) + rb"[\"' \n]")
        is_executed = any(pattern.search(other.content) for other in code_files if other is not file)
        yield from _iter_python_units(check, file, is_executed)
    elif file.suffix == ".ipynb":
        yield _Unit(file, "", list_notebook_mutations(file.content), _list_words(file))
    else:
        mutations = list_script_mutations(file.content, file.suffix) if file.suffix in LEXER_BY_SUFFIX else []
        yield _Unit(file, "", mutations, _list_words(file))


def _get_reported_path(root: Path, key: InputKey, absolute_path: str) -> str:
    path = PurePath(absolute_path)
    if path.is_relative_to(root):
        return path.relative_to(root).as_posix()
    if key.kind is InputKind.MODULE:
        return key.name.replace(".", "/") + ("/__init__.py" if path.name == "__init__.py" else ".py")
    return key.label


def _iter_python_units(check: CheckDefinition, file: InputFile, is_executed: bool) -> Iterator[_Unit]:
    """Yield the functions that ran and the constants. The body of a check or a script is the unit with an empty name.

    Args:
        is_executed: Whether other code names the file, as a command line that runs it does.
    """
    try:
        source = PythonSource(file.content)
    except FormatError:
        return
    is_check_code = _is_check_code(check, file)
    functions = source.list_functions()
    candidates = (
        node
        for _, node in functions
        if (file.path, node.end_lineno) == (check.path, check.end_line) and check.id.endswith(f".{node.name}")
    )
    check_function = next(candidates, None)
    for name, node in functions:
        if node is check_function:
            yield from _iter_check_units(source, file, node)
        elif file.function_names & {name, ALL_MEMBERS}:
            names = set().union(*map(list_names, [node.args, *node.body]))
            yield _Unit(file, name, source.list_mutations(node, is_check_code=is_check_code), names)
    is_script = not check_function and (file.path == check.path or is_executed)
    statements = [node for node in source.tree.body if not isinstance(node, Function | ast.ClassDef)]
    if is_script:
        mutations = [m for node in statements for m in source.list_mutations(node, is_check_code=is_check_code)]
        yield _Unit(file, "", mutations, set().union(*map(list_names, statements)))
    for name, value in [] if is_script else source.list_constants():
        # In a check's own code, a collection of numbers is data, and a single number is usually a tolerance.
        is_data = sum(isinstance(node, ast.Constant) for node in ast.walk(value)) > 2 or isinstance(value, ast.Lambda)
        mutations = source.list_mutations(value) if is_data or not is_check_code else []
        yield _Unit(file, name, mutations, list_names(value), is_constant=True)
    for alias in (node for statement in statements for node in ast.walk(statement) if isinstance(node, ast.alias)):
        if alias.asname:
            yield _Unit(file, alias.asname, [], {alias.name}, is_constant=True)


def _iter_check_units(source: PythonSource, file: InputFile, function: Function) -> Iterator[_Unit]:
    """Yield the check's body, and each function nested in it, such as a `draw`."""
    mutations = [m for statement in function.body for m in source.list_mutations(statement, is_check_code=True)]
    yield _Unit(file, "", mutations, list_names(function))
    nested = [node for node in ast.walk(function) if isinstance(node, Function | ast.Lambda) and node is not function]
    inner_nodes = {child for node in nested for child in ast.walk(node) if child is not node}
    for index, node in enumerate(node for node in nested if node not in inner_nodes):
        yield _Unit(file, f"<locals>.{index}", source.list_mutations(node, is_check_code=True))


def _assign_depths(units: list[_Unit]) -> None:
    """Search breadth-first from the check, following names. A class's name leads to its special methods."""
    units_by_name = defaultdict(list)
    for unit in units:
        owner, _, name = unit.name.rpartition(".")
        if name.startswith("__") and owner:
            name = owner.rpartition(".")[2]
        units_by_name["" if owner == "<locals>" else name].append(unit)
        unit.depth = _UNREACHED_DEPTH
    names, depth = {""}, 0
    while reached := [unit for name in names for unit in units_by_name.pop(name, ())]:
        for unit in reached:
            unit.depth = min(depth, _UNREACHED_DEPTH - 1)
        names, depth = set().union(*(unit.referenced_names for unit in reached)), depth + 1


def _order_mutants(units: list[_Unit]) -> list[Mutant]:
    ranked_mutants, occurrences = [], Counter[tuple[str, str, str]]()
    for unit in units:
        for rank, mutation in enumerate(sorted(unit.mutations, key=lambda mutation: mutation.priority), 1):
            identity = unit.file.path, unit.name, mutation.change
            occurrences[identity] += 1
            mutant_id = hash_bytes(repr((identity, occurrences[identity])).encode())[:12]
            mutant = Mutant(mutant_id, unit.file.path, unit.file.absolute_path, mutation)
            ranked_mutants.append(((rank * (unit.depth + 1 + unit.is_constant), mutation.priority), mutant))
    return [mutant for _, mutant in sorted(ranked_mutants, key=lambda pair: pair[0])]
