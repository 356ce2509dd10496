"""Bayesian nonparametric models: priors with their closed forms, and one `fit` for them all.

A name's module is imported when the name is first used, so that one model never loads or compiles another.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bnpkit.correlated.prior import DPIBP, IBPIBP, InhibitoryIBP, NoisyOrIBP
    from bnpkit.dependent.kernels import Matern, SquaredExponential
    from bnpkit.dependent.prior import DependentIBP
    from bnpkit.features.likelihoods import ExponentialWeights, LinearGaussian, NoisyDetection
    from bnpkit.ibp.prior import IBP
    from bnpkit.inference.diagnostics import ConvergenceWarning
    from bnpkit.inference.driver import fit
    from bnpkit.inference.loading import load_posterior
    from bnpkit.inference.posterior import Posterior
    from bnpkit.inference.scores import hold_out
    from bnpkit.markov.prior import MarkovIBP, StickyLogistic
    from bnpkit.partitions.crp.prior import CRP
    from bnpkit.partitions.ddcrp.prior import DDCRP
    from bnpkit.partitions.decays import ExponentialDecay, LogisticDecay, WindowDecay
    from bnpkit.partitions.distances import Euclidean, Sequential
    from bnpkit.partitions.likelihoods import DirichletMultinomial, Gaussian, Words

_MODULE_BY_NAME = {
    "CRP": "partitions.crp.prior",
    "DDCRP": "partitions.ddcrp.prior",
    "DirichletMultinomial": "partitions.likelihoods",
    "Gaussian": "partitions.likelihoods",
    "IBP": "ibp.prior",
    "ExponentialWeights": "features.likelihoods",
    "LinearGaussian": "features.likelihoods",
    "NoisyDetection": "features.likelihoods",
    "DependentIBP": "dependent.prior",
    "Matern": "dependent.kernels",
    "SquaredExponential": "dependent.kernels",
    "MarkovIBP": "markov.prior",
    "StickyLogistic": "markov.prior",
    "DPIBP": "correlated.prior",
    "IBPIBP": "correlated.prior",
    "InhibitoryIBP": "correlated.prior",
    "NoisyOrIBP": "correlated.prior",
    "Sequential": "partitions.distances",
    "Euclidean": "partitions.distances",
    "WindowDecay": "partitions.decays",
    "ExponentialDecay": "partitions.decays",
    "LogisticDecay": "partitions.decays",
    "Words": "partitions.likelihoods",
    "hold_out": "inference.scores",
    "ConvergenceWarning": "inference.diagnostics",
    "Posterior": "inference.posterior",
    "fit": "inference.driver",
    "load_posterior": "inference.loading",
}

__all__ = [
    "CRP",
    "DDCRP",
    "DPIBP",
    "IBP",
    "IBPIBP",
    "ConvergenceWarning",
    "DependentIBP",
    "DirichletMultinomial",
    "Euclidean",
    "ExponentialDecay",
    "ExponentialWeights",
    "Gaussian",
    "InhibitoryIBP",
    "LinearGaussian",
    "LogisticDecay",
    "MarkovIBP",
    "Matern",
    "NoisyDetection",
    "NoisyOrIBP",
    "Posterior",
    "Sequential",
    "SquaredExponential",
    "StickyLogistic",
    "WindowDecay",
    "Words",
    "fit",
    "hold_out",
    "load_posterior",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'bnpkit' has no attribute {name!r}")
    return getattr(import_module(f"bnpkit.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
