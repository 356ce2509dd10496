"""Write a small pickled posterior of each model, and its predictions. Run it with the first release of bnpkit."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np

import bnpkit as b

STEPS = np.arange(8.0)
RNG = np.random.default_rng(0)
SIGNAL = np.kron(np.column_stack([STEPS < 4, STEPS % 4 < 2]), np.full(2, 3.0))
X = b.hold_out(SIGNAL + RNG.normal(0, 0.3, SIGNAL.shape), 0.1, rng=0)
COUNTS = b.hold_out(RNG.poisson(1 + SIGNAL), 0.1, rng=0)
PANEL = SIGNAL[::2, None] + RNG.normal(0, 0.3, (4, 3, 4))
WORDS = [0, 1, 0, 2, 1, 0]
GAUSSIAN = b.LinearGaussian()
MATRIX = np.abs(STEPS[:, None] - STEPS)

# The prior, the likelihood, the data, the options of `fit`, and the arguments of `predict`.
MODELS = {
    "crp": (b.CRP(), b.Gaussian(), X, {}, {}),
    "crp_counts": (b.CRP(2), b.DirichletMultinomial(), COUNTS, {}, {}),
    "crp_words": (b.CRP(), b.Words(), WORDS, {}, {}),
    "ddcrp": (b.DDCRP(), b.Gaussian(scale=[1, 2, 1, 1]), X, {"distances": b.Sequential(STEPS, cutoff=5)}, {}),
    "ddcrp_euclidean": (b.DDCRP(1, b.WindowDecay(3)), b.Gaussian(), X, {"distances": b.Euclidean(STEPS)}, {}),
    "ddcrp_matrix": (b.DDCRP(decay=b.LogisticDecay()), b.Gaussian(), X, {"distances": MATRIX}, {}),
    "ddcrp_words": (b.DDCRP(), b.Words([3, 2, 1]), WORDS, {}, {}),
    "ibp": (b.IBP(), GAUSSIAN, X, {}, {}),
    "ibp_exponential": (b.IBP(1), b.ExponentialWeights(), X, {}, {}),
    "ibp_detection": (b.IBP(), b.NoisyDetection(), SIGNAL > 0, {"start": "prior"}, {}),
    "dependent": (b.DependentIBP(), GAUSSIAN, X, {"covariates": STEPS}, {"covariates": [2.5, 9]}),
    "dependent_panel": (b.DependentIBP(), GAUSSIAN, PANEL, {"covariates": STEPS[:4]}, {"covariates": [2.5, 9]}),
    "markov": (b.MarkovIBP(), GAUSSIAN, X, {}, {"ahead": 2}),
    "sticky": (b.StickyLogistic(features=3), GAUSSIAN, X, {}, {"ahead": 2}),
    "dpibp": (b.DPIBP(), GAUSSIAN, X, {}, {}),
    "ibpibp": (b.IBPIBP(), GAUSSIAN, X, {}, {}),
    "noisy_or": (b.NoisyOrIBP(), GAUSSIAN, X, {}, {}),
    "inhibitory": (b.InhibitoryIBP(), GAUSSIAN, X, {}, {}),
}

expected, directory = {}, Path(__file__).parent
for name, (prior, likelihood, x, options, where) in MODELS.items():
    posterior = b.fit(prior, likelihood, x, sweeps=6, chains=2, rng=0, diagnose=False, **options)
    calls = [("predict", {}), *([("predict", where)] if where else [])]
    if "crp" in name:
        location = {"ddcrp_matrix": MATRIX[:1].tolist()}.get(name, [8.0])
        arguments = {"x": [1] if "words" in name else [[3.0, 3, 0, 1]]} | ({"at": location} if "dd" in name else {})
        calls = [("score_new", arguments), *([] if "words" in name else calls)]
    expected[name] = {
        "log_joint": posterior.trace("log_joint").tolist(),
        "calls": [(method, kwargs, getattr(posterior, method)(**kwargs).tolist()) for method, kwargs in calls],
    }
    protocol = 5 if name in ("ibp", "ddcrp") else 2 if name == "crp" else 4
    (directory / f"{name}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(posterior, protocol), mtime=0))
(directory / "expected.json").write_text(json.dumps(expected))
