"""CPU seconds from starting Python to the end of a short first fit, with an empty numba cache.

python benchmarks/bnpkit_first_fit.py [--baseline PYTHON] [NAME …]

PYTHON is an interpreter with the first release of bnpkit. The target is half of its time. Each fit is repeated
with the cache that it filled, and must then give the same draws.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from typing import NamedTuple

from timing import show_target, show_time

MODELS = {
    "CRP": "CRP(), Gaussian(), x",
    "CRP-diagonal": "CRP(), Gaussian(dof=4), x",
    "ddCRP": "DDCRP(), Gaussian(), x",
    "IBP": "IBP(), LinearGaussian(), x",
    "Markov": "MarkovIBP(), LinearGaussian(), x",
    "DP-IBP": "DPIBP(), LinearGaussian(), x",
    "noisy-or": "NoisyOrIBP(), LinearGaussian(), x",
    "dependent": "DependentIBP(), LinearGaussian(), x, covariates=range(40)",
}
SCRIPT = """
import hashlib, time, numpy
from bnpkit import {names}, fit
x = numpy.kron(numpy.eye(2), numpy.full((20, 2), 5)) + numpy.random.default_rng(0).normal(size=(40, 4))
posterior = fit({arguments}, sweeps=20, chains=1, rng=0, diagnose=False)
print(time.process_time(), hashlib.sha256(posterior.trace("log_joint").tobytes()).hexdigest())
"""


class Result(NamedTuple):
    seconds: float
    draws_digest: str


def measure_fits(python: str, arguments: str, run_count: int) -> list[Result]:
    """Call `fit` with `arguments` in `run_count` processes of `python`, which share an initially empty cache."""
    script = SCRIPT.format(
        names=", ".join(part.split("(")[0] for part in arguments.split(", ")[:2]), arguments=arguments
    )
    with tempfile.TemporaryDirectory() as cache_directory:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory, "OPENBLAS_NUM_THREADS": "1"}
        outputs = [
            subprocess.check_output([python, "-B", "-c", script], env=environment, text=True) for _ in range(run_count)
        ]
    return [Result(float(seconds), digest) for seconds, digest in map(str.split, outputs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MODELS))
    parser.add_argument("--baseline", metavar="PYTHON")
    arguments, targets = parser.parse_args(), []
    for name in arguments.names or MODELS:
        cold, warm = measure_fits(sys.executable, MODELS[name], 2)
        show_time(name, cold.seconds)
        show_time("  with a warm cache", warm.seconds)
        targets.append(show_target("  gives the same draws", cold.draws_digest == warm.draws_digest, at_least=1))
        if arguments.baseline:
            (baseline,) = measure_fits(arguments.baseline, MODELS[name], 1)
            ratio = cold.seconds / baseline.seconds
            targets.append(show_target(f"  ratio to {baseline.seconds:.1f} s", ratio, at_most=0.5))
    sys.exit(not all(targets))


if __name__ == "__main__":
    main()
