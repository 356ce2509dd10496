"""Perturbations of data files. Their descriptions never include the data, which may be private."""

import csv
import gzip
import io
import json
import random
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import PurePath
from typing import Any

from claimbook.runner.mutation.mutant import Mutation

MAX_DATA_BYTES = 50_000_000

_MAX_COLUMN_COUNT = 20
_SAMPLED_ROW_COUNT = 200
_NUMBER = re.compile(r"(?<![\w.:/-])-?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?![\w.:/-])", re.ASCII)
_DELIMITERS = {".csv": ",;\t|", ".tsv": "\t", ".tab": "\t"}
# Both keep integers integral, so that the check's parser still accepts them.
_TRANSFORMS: dict[str, Callable[[Any], Any]] = {"double and add 1 to": lambda x: 2 * x + 1, "negate": lambda x: -x}

_Perturbation = tuple[str, Callable[[], bytes]]


def list_data_mutations(name: str, content: bytes, code_words: Collection[str] = ()) -> list[Mutation]:
    """Return perturbations of the file `name` with `content`, or none if its format is unsupported or invalid.

    The supported formats are CSV, TSV, JSON, other text, NumPy's .npy and .npz, Parquet, and gzip of any of them.

    Args:
        code_words: The words in the check's code. If any name a table's columns, only those are perturbed singly.
    """
    try:
        perturbations = list(_iter_perturbations(PurePath(name), content, code_words))
    except (ValueError, OSError, EOFError, csv.Error, zipfile.BadZipFile):
        return []
    # An analysis that standardises its data is invariant under both transforms, so negation comes after shuffling.
    return [
        Mutation(1, change, change, build_content, priority=int(change.startswith("negate")))
        for change, build_content in perturbations
    ]


def _iter_perturbations(path: PurePath, content: bytes, code_words: Collection[str]) -> Iterator[_Perturbation]:
    suffix = path.suffix.lower()
    if suffix == ".gz":
        with gzip.open(io.BytesIO(content)) as stream:
            content = stream.read(MAX_DATA_BYTES + 1)
        if len(content) <= MAX_DATA_BYTES:
            for change, build_content in _iter_perturbations(path.with_suffix(""), content, code_words):
                yield change, partial(_compress_content, build_content)
    elif suffix in (".npy", ".npz"):
        yield from _perturb_arrays(content)
    elif suffix == ".parquet":
        if find_spec("pyarrow"):
            yield from _perturb_parquet(content)
    elif b"\0" in content or not content.strip():
        return
    elif suffix == ".json":
        yield from _perturb_json(json.loads(content))
    # Latin-1 maps bytes to characters one to one, so text in any ASCII-compatible encoding is preserved.
    elif suffix in _DELIMITERS:
        yield from _perturb_table(content.decode("latin-1"), _DELIMITERS[suffix], code_words)
    else:
        yield from _perturb_text(content.decode("latin-1"))


def _compress_content(build_content: Callable[[], bytes]) -> bytes:
    return gzip.compress(build_content(), compresslevel=1, mtime=0)


def _transform_numbers(text: str, transform: Callable[[Any], Any]) -> str:
    def replace_number(match: re.Match[str]) -> str:
        is_integer = match[0].lstrip("-").isdigit() and len(match[0]) < 20
        return repr(transform(int(match[0]) if is_integer else float(match[0])))

    return _NUMBER.sub(replace_number, text)


def _shuffle_items(items: list[Any], seed: int = 0) -> list[Any]:
    return random.Random(seed).sample(items, len(items))


def _perturb_text(text: str) -> Iterator[_Perturbation]:
    def transform_text(transform: Callable[[Any], Any]) -> bytes:
        return _transform_numbers(text, transform).encode("latin-1")

    if _NUMBER.search(text):
        for verb, transform in _TRANSFORMS.items():
            yield f"{verb} every number", partial(transform_text, transform)
    lines = text.encode("latin-1").splitlines()
    if len(lines) > 2:
        yield "shuffle the lines", lambda: b"\n".join([lines[0], *_shuffle_items(lines[1:]), b""])
        yield "delete the second half of the lines", lambda: b"\n".join([*lines[: (len(lines) + 1) // 2], b""])
    else:
        yield "delete the second half of the text", lambda: text[: len(text.strip()) // 2].encode("latin-1")


def _perturb_table(text: str, delimiters: str, code_words: Collection[str]) -> Iterator[_Perturbation]:
    # With decimal commas, each line has more commas than semicolons, but the header does not.
    header = next((line for line in io.StringIO(text, newline=None) if line.strip() and line[0] != "#"), "")
    delimiter = max(delimiters, key=header.count)
    rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
    numeric_counts = Counter(
        index for row in rows[:_SAMPLED_ROW_COUNT] for index, cell in enumerate(row) if _is_numeric(cell)
    )
    width = Counter(map(len, filter(None, rows))).most_common(1)[0][0]
    first_row = next(index for index, row in enumerate(rows) if len(row) == width and not row[0].startswith("#"))
    # Leaving a row of data unchanged is harmless, whereas changing a header crashes the check.
    has_header = len(rows) > first_row + 1 and not all(map(_is_numeric, rows[first_row]))
    body_start = first_row + has_header

    def write_rows(body: list[list[str]]) -> bytes:
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=delimiter, lineterminator="\n").writerows([*rows[:body_start], *body])
        return buffer.getvalue().encode("latin-1")

    def transform_columns(columns: set[int], transform: Callable[[Any], Any]) -> bytes:
        return write_rows(
            [
                [_transform_cell(cell, transform) if index in columns else cell for index, cell in enumerate(row)]
                for row in rows[body_start:]
            ]
        )

    def shuffle_columns(columns: range) -> bytes:
        body = [list(row) for row in rows[body_start:]]
        for column in columns:
            complete_rows = [row for row in body if len(row) > column]
            cells = _shuffle_items([row[column] for row in complete_rows], column)
            for row, cell in zip(complete_rows, cells, strict=True):
                row[column] = cell
        return write_rows(body)

    if len(numeric_counts) > 1:
        for verb, transform in _TRANSFORMS.items():
            yield f"{verb} every number", partial(transform_columns, set(numeric_counts), transform)
    has_several_rows = len(rows) - body_start > 1
    if has_several_rows and width > 2:
        yield "shuffle each column separately", partial(shuffle_columns, range(width))
    column_words = [re.findall(r"\w+", name, re.ASCII) for name in rows[first_row]] * has_header
    named_columns = [i for i, words in enumerate(column_words) if words and all(word in code_words for word in words)]
    # An identifier usually comes first and an outcome last.
    for column in reversed((named_columns or range(width))[-_MAX_COLUMN_COUNT:]):
        if column in numeric_counts:
            for verb, transform in _TRANSFORMS.items():
                yield f"{verb} column {column + 1}", partial(transform_columns, {column}, transform)
        if has_several_rows:
            yield f"shuffle column {column + 1}", partial(shuffle_columns, range(column, column + 1))
    if has_several_rows:
        yield "delete the second half of the rows", lambda: write_rows(rows[body_start : (body_start + len(rows)) // 2])


def _is_numeric(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip().replace(",", ".", 1)))


def _transform_cell(cell: str, transform: Callable[[Any], Any]) -> str:
    if not _is_numeric(cell):
        return cell
    result = _transform_numbers(cell.replace(",", "."), transform)
    return result.replace(".", ",") if "," in cell else result


def _perturb_json(document: Any) -> Iterator[_Perturbation]:
    def map_numbers(value: Any, transform: Callable[[Any], Any], selected_key: str | None, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: map_numbers(item, transform, selected_key, name) for name, item in value.items()}
        if isinstance(value, list):
            return [map_numbers(item, transform, selected_key, key) for item in value]
        if type(value) not in (int, float):
            return value
        numeric_keys.setdefault(key)
        return transform(value) if selected_key in (None, key) else value

    def transform_document(transform: Callable[[Any], Any], selected_key: str | None) -> bytes:
        return json.dumps(map_numbers(document, transform, selected_key)).encode()

    numeric_keys: dict[str, None] = {}
    map_numbers(document, lambda x: x, None)
    selections: list[tuple[str, str | None]] = [("every number", None)] * bool(numeric_keys)
    if len(numeric_keys) > 1:
        selections += [(f"numeric field {index}", key) for index, key in enumerate(numeric_keys, 1)][:_MAX_COLUMN_COUNT]
    for label, selected_key in selections:
        for verb, transform in _TRANSFORMS.items():
            yield f"{verb} {label}", partial(transform_document, transform, selected_key)
    if isinstance(document, list) and len(document) > 1:
        yield "delete the second half of the items", lambda: json.dumps(document[: len(document) // 2]).encode()


def _list_array_transforms(array: Any) -> dict[str, Callable[[Any], Any]]:
    transforms = dict(_TRANSFORMS) if array.dtype.kind in "iuf" else {}
    if array.dtype.kind == "b":
        transforms["invert"] = lambda x: ~x
    if array.size > 1:
        transforms["shuffle"] = _shuffle_array
    return transforms


def _shuffle_array(array: Any) -> Any:
    import numpy as np

    return np.random.default_rng(0).permutation(array.ravel()).reshape(array.shape)


def _perturb_arrays(content: bytes) -> Iterator[_Perturbation]:
    import numpy as np

    loaded = np.load(io.BytesIO(content), allow_pickle=False)
    is_single = isinstance(loaded, np.ndarray)
    arrays = {"": loaded} if is_single else dict(loaded)

    def transform_array(name: str, transform: Callable[[Any], Any]) -> bytes:
        buffer, changed = io.BytesIO(), np.asarray(transform(arrays[name]), arrays[name].dtype)
        if is_single:
            np.save(buffer, changed)
        else:
            np.savez(buffer, allow_pickle=False, **arrays | {name: changed})
        return buffer.getvalue()

    for index, name in enumerate(list(arrays)[:_MAX_COLUMN_COUNT], 1):
        for verb, transform in _list_array_transforms(arrays[name]).items():
            yield f"{verb} {'the array' if is_single else f'array {index}'}", partial(transform_array, name, transform)


def _perturb_parquet(content: bytes) -> Iterator[_Perturbation]:
    from importlib import import_module

    arrow, parquet = import_module("pyarrow"), import_module("pyarrow.parquet")
    table = parquet.ParquetFile(io.BytesIO(content)).read()

    def transform_column(index: int, transform: Callable[[Any], Any]) -> bytes:
        buffer, field = io.BytesIO(), table.field(index)
        column = arrow.array(transform(table[index].to_numpy()), field.type, from_pandas=True, safe=False)
        parquet.write_table(table.set_column(index, field, column), buffer)
        return buffer.getvalue()

    for index in range(min(table.num_columns, _MAX_COLUMN_COUNT)):
        if (values := table[index].to_numpy()).dtype.kind in "biuf":
            for verb, transform in _list_array_transforms(values).items():
                yield f"{verb} column {index + 1}", partial(transform_column, index, transform)
