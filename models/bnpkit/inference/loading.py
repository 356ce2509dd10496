"""`load_posterior`, the inverse of `Posterior.save`."""

from os import PathLike

from bnpkit.inference.archive import UserCode, read_archive
from bnpkit.inference.legacy_pickle import read_legacy_pickle
from bnpkit.inference.posterior import Posterior
from bnpkit.inference.protocol import Model, Prior

ZIP_SIGNATURE = b"PK"


def load_posterior(path: str | PathLike[str], *, prior: Prior | None = None, likelihood: object = None) -> Posterior:
    """Read a file that `Posterior.save` wrote, or a posterior that the first release pickled. It runs no stored code.

    Args:
        path: The file to read.
        prior: The prior that was fitted, if it contains your own code, such as a decay function.
        likelihood: The likelihood that was fitted, if it contains your own code.

    Raises:
        OSError: If the file cannot be read.
        ValueError: If the file is not a posterior or has a newer format, or if `prior` or `likelihood` is required and
            missing, or given and not required.
    """
    with open(path, "rb") as file:
        is_archive = file.read(len(ZIP_SIGNATURE)) == ZIP_SIGNATURE
    contents = read_archive(path) if is_archive else read_legacy_pickle(path)
    parts = contents.model._asdict()
    for name, replacement in (("prior", prior), ("likelihood", likelihood)):
        if not isinstance(parts[name], UserCode):
            if replacement is not None:
                raise ValueError(f"{name} must not be given, because {path} already holds {parts[name]!r}")
        elif replacement is None:
            raise ValueError(
                f"the {name} in {path} is a {parts[name].description} with code that a file cannot hold; "
                f"pass the same one as load_posterior(path, {name}=...)"
            )
        else:
            parts[name] = replacement
    model = Model(**parts)
    sampler = model.prior.sampler(model.likelihood, contents.x, **model.options)
    chains = [[sampler.restore_draw(draw_parts) for draw_parts in chain] for chain in contents.chains]
    return Posterior(
        sampler,
        chains,
        contents.schedule,
        model=model,
        schema=contents.schema,
        seed=contents.seed,
        interrupted=contents.interrupted,
    )
