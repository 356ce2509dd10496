"""Migration of a posterior that the first release of bnpkit pickled.

The unpickler imports nothing that the file names. It builds NumPy arrays, and replaces every other class or function by
an inert record of its name and attributes. The model is then rebuilt from those records.
"""

import codecs
import os
import pickle
from typing import Any

import numpy as np

from bnpkit.inference.archive import PosteriorContents, UserCode, get_model_class
from bnpkit.inference.chains import Schedule
from bnpkit.inference.protocol import Model

_ALLOWED_GLOBALS = {
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("numpy._core.multiarray", "_reconstruct"): np.empty(0).__reduce__()[0],
    ("numpy._core.multiarray", "scalar"): np.float64(0).__reduce__()[0],
    ("numpy._core.numeric", "_frombuffer"): np.empty(1).__reduce_ex__(5)[0],
    ("_codecs", "encode"): lambda text, encoding: codecs.latin_1_encode(text)[0],
    ("__builtin__", "bytes"): lambda: b"",
}
# The arguments that select the first release's model, where the default has since changed.
_RELEASED_DEFAULTS = {
    "Gaussian": {"covariance": "diagonal"},
    "LinearGaussian": {"columns": "shared"},
    "ExponentialWeights": {"columns": "shared"},
}


class _Record:
    """The constructor arguments and the attributes of a pickled object."""

    source_module: str
    arguments: tuple[Any, ...]

    def __new__(cls, *arguments: Any) -> "_Record":
        record = super().__new__(cls)
        record.arguments = arguments
        return record

    def __setstate__(self, state: Any) -> None:
        self.attributes = state[0] if isinstance(state, tuple) else state

    def __getitem__(self, name: str) -> Any:
        return self.attributes[name]


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _ALLOWED_GLOBALS.get((module, name)) or type(name, (_Record,), {"source_module": module})


def read_legacy_pickle(path: str | os.PathLike[str]) -> PosteriorContents:
    """Read the pickled posterior at `path`, without running any code that it names.

    Raises:
        ValueError: If the file is not a posterior that the first release pickled.
    """
    try:
        with open(path, "rb") as file:
            posterior = _RestrictedUnpickler(file).load()
        if "model" not in posterior.attributes:
            model, x = _migrate_sampler(posterior["sampler"])
            chains = [[_migrate_draw(draw) for draw in chain] for chain in posterior["chains"]]
            schedule = Schedule(**posterior["schedule"].attributes)
            return PosteriorContents(model, x, None, chains, schedule, posterior["_seed"], posterior["interrupted"])
    except (pickle.UnpicklingError, AttributeError, EOFError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is neither a saved posterior nor a pickled one: {error!r}") from error
    raise ValueError(f"{path} was pickled by a bnpkit that has `Posterior.save`; read it with pickle.load")


def _migrate_sampler(sampler: _Record) -> tuple[Model, Any]:
    """Return the model and the data from which an equivalent sampler can be built."""
    x, options = sampler["x"], {}
    match type(sampler).__name__:
        case "CRPSampler":
            prior, likelihood = _build("CRP", alpha=sampler["alpha"]), _migrate_part(sampler["family"]["likelihood"])
        case "DDCRPSampler":
            prior, likelihood = _migrate_part(sampler["prior"]["prior"]), _migrate_part(sampler["family"]["likelihood"])
            options["distances"] = _migrate_distances(sampler["prior"]["distances"])
        case "LanguageSampler":
            prior, likelihood = _build("CRP", alpha=sampler["alpha"]), _build("Words", base=sampler["base"])
            if sampler["links"] is not None:
                prior = _migrate_part(sampler["links"]["prior"])
                options["distances"] = _migrate_distances(sampler["links"]["distances"])
        case "IBPSampler":
            prior, likelihood = _build("IBP", alpha=sampler["alpha"]), _migrate_part(sampler["likelihood"])
        case "MarkovSampler" | "CategorySampler":
            prior, likelihood = _migrate_part(sampler["prior"]), _migrate_part(sampler["likelihood"])
        case "DependentSampler":
            prior, likelihood = _migrate_part(sampler["prior"]), _migrate_part(sampler["likelihood"])
            options["covariates"] = sampler["covariates"][:: x.shape[1] if x.ndim == 3 else 1]
            options["truncation"] = sampler["truncation"]
            if x.ndim == 2 and sampler["prior"]["regime"] != "exchangeable":
                options["items"] = sampler["items"]
        case name:
            raise TypeError(f"its sampler {name} is not one of bnpkit's")
    return Model(prior, likelihood, options), x


def _migrate_distances(distances: _Record) -> Any:
    if "cutoff" in distances.attributes:
        return _build(
            type(distances).__name__, **{key: item for key, item in distances.attributes.items() if key != "size"}
        )
    from scipy.sparse import coo_array

    return coo_array((distances["values"], (distances["sources"], distances["targets"])), (distances["size"],) * 2)


def _migrate_part(value: Any) -> Any:
    """Rebuild a prior, a likelihood or one of their fields. The result is `UserCode` if it contains the user's code."""
    if isinstance(value, type):
        return UserCode(value.__name__)
    if not isinstance(value, _Record):
        return value
    name = type(value).__name__
    if not value.source_module.startswith("bnpkit."):
        return UserCode(name)
    fields = {key: _migrate_part(item) for key, item in getattr(value, "attributes", {}).items()}
    if any(isinstance(item, UserCode) for item in fields.values()):
        return UserCode(name)
    return _build(name, **fields, **_RELEASED_DEFAULTS.get(name, {}))


def _migrate_draw(draw: _Record) -> dict[str, Any]:
    parts = dict(draw.attributes)
    if "hidden" in parts:
        mix, levels, scales, paths, spare_weights = parts["hidden"].arguments
        parts["hidden"] = {"mix": mix, "levels": levels, "scales": scales, "spare_weights": spare_weights}
        parts["hidden"] |= {("shared_paths", "item_paths")[process]: path for process, path in paths.items()}
    return parts


def _build(name: str, **fields: Any) -> Any:
    if (model_class := get_model_class(name)) is None:
        raise TypeError(f"{name} is not a model class")
    return model_class(**fields)
