"""The file format of a saved posterior.

A file is a NumPy `.npz` archive. Its member `header` is UTF-8 JSON with the format `version` and the `contents`. Each
other member concatenates the arrays of one dtype. In the JSON, every object has one key, which names the type of its
value. Priors and likelihoods appear by their public names, so a file names no module, and reading one runs no code.
"""

import dataclasses
import json
import math
import os
import secrets
import zipfile
import zlib
from collections import Counter, defaultdict
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnpkit.inference.chains import Schedule
from bnpkit.inference.frames import FrameSchema
from bnpkit.inference.protocol import Model
from bnpkit.inference.schema_serialization import deserialize_schema, serialize_schema
from bnpkit.validation import Floats

FORMAT_VERSION = 1


class PosteriorContents(NamedTuple):
    """Everything that is needed to rebuild a posterior."""

    model: Model
    x: Floats
    schema: FrameSchema | None
    chains: list[list[dict[str, Any]]]
    schedule: Schedule
    seed: int
    interrupted: bool


@dataclasses.dataclass(frozen=True)
class UserCode:
    """Stands for a prior or a likelihood that contains the user's own code, which a file cannot hold."""

    description: str


def get_model_class(name: str) -> type | None:
    """Return the prior, likelihood or other parameter class that bnpkit exports as `name`, or None."""
    package = import_module("bnpkit")
    value = getattr(package, name) if name in package.__all__ else None
    return value if isinstance(value, type) and dataclasses.is_dataclass(value) else None


def write_archive(path: str | os.PathLike[str], contents: PosteriorContents) -> None:
    """Write `contents` to `path`, atomically.

    Raises:
        TypeError: If an option or a part of a draw is of a type that cannot be stored.
    """
    encoder, schema = _Encoder(), contents.schema
    fields = {
        "prior": encoder.encode_model_part(contents.model.prior),
        "likelihood": encoder.encode_model_part(contents.model.likelihood),
        "options": encoder.encode(contents.model.options),
        "schema": encoder.encode(schema and serialize_schema(schema)),
        "schedule": dataclasses.astuple(contents.schedule),
        **{name: encoder.encode(getattr(contents, name)) for name in ("x", "chains", "seed", "interrupted")},
    }
    header = json.dumps({"version": FORMAT_VERSION, "contents": fields}).encode()
    members: dict[str, Any] = {dtype: np.concatenate(arrays) for dtype, arrays in encoder.arrays.items()}
    temporary_path = Path(path).with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with temporary_path.open("xb") as file:
            np.savez_compressed(file, header=np.frombuffer(header, np.uint8), **members)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def read_archive(path: str | os.PathLike[str]) -> PosteriorContents:
    """Read the file that `write_archive` wrote to `path`.

    Raises:
        ValueError: If the file is corrupt, or has a newer format version.
    """
    try:
        with open(path, "rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(arrays["header"].tobytes())
        if header["version"] == FORMAT_VERSION:
            return _decode_contents(header["contents"], arrays)
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a valid saved posterior: {error!r}") from error
    raise ValueError(
        f"{path} has format version {header['version']!r}, and this bnpkit reads {FORMAT_VERSION}; upgrade bnpkit"
    )


class _Encoder:
    def __init__(self) -> None:
        self.arrays: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self._sizes: Counter[str] = Counter()

    def encode_model_part(self, value: object) -> Any:
        try:
            return self.encode(value)
        except TypeError:
            return {"user_code": type(value).__name__}

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, np.ndarray):
            return self._encode_array(value)
        if isinstance(value, list | range):
            return [self.encode(item) for item in value]
        if type(value) is tuple:
            return {"tuple": self.encode(list(value))}
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            return {"dict": {key: self.encode(item) for key, item in value.items()}}
        if hasattr(value, "tocoo"):
            matrix = value.tocoo()
            return {"sparse": self.encode([matrix.data, matrix.row, matrix.col, matrix.shape])}
        if dataclasses.is_dataclass(value) and get_model_class(type(value).__name__) is type(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
            return {"model": [type(value).__name__, self.encode(fields)]}
        raise TypeError(f"cannot save a value of type {type(value).__name__}: {value!r}")

    def _encode_array(self, array: NDArray[Any]) -> Any:
        if array.dtype.kind not in "biuf":
            return self.encode(array.tolist())
        dtype = array.dtype.name
        self.arrays[dtype].append(array.ravel())
        self._sizes[dtype] += array.size
        return {"array": [dtype, self._sizes[dtype] - array.size, array.shape]}


def _decode_contents(fields: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> PosteriorContents:
    model = Model(*(_decode(fields[name], arrays) for name in ("prior", "likelihood", "options")))
    schema = fields["schema"] and deserialize_schema(_decode(fields["schema"], arrays))
    x, chains = _decode(fields["x"], arrays), _decode(fields["chains"], arrays)
    return PosteriorContents(
        model, x, schema, chains, Schedule(*fields["schedule"]), fields["seed"], fields["interrupted"]
    )


def _decode(node: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    match node:
        case list():
            return [_decode(item, arrays) for item in node]
        case {"array": [dtype, start, shape]}:
            return arrays[dtype][start : start + math.prod(shape)].reshape(shape)
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"dict": items}:
            return {key: _decode(item, arrays) for key, item in items.items()}
        case {"sparse": items}:
            from scipy.sparse import coo_array

            values, rows, columns, shape = _decode(items, arrays)
            return coo_array((values, (rows, columns)), shape)
        case {"model": [name, fields]} if model_class := get_model_class(name):
            return model_class(**_decode(fields, arrays))
        case {"user_code": description}:
            return UserCode(description)
        case dict():
            raise ValueError(f"unknown value {node!r}")
    return node
