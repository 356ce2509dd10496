"""Partition models through `fit`: exact posteriors, predictions, recovery, degenerate data and invalid arguments."""

import itertools
import math
import pickle
from collections import Counter
from functools import partial

import numba
import numpy as np
import pytest
from scipy import sparse, stats
from scipy.special import logsumexp

import bnpkit
from bnpkit import CRP, DDCRP, DirichletMultinomial, Gaussian
from bnpkit.inference.diagnostics import rhat
from bnpkit.inference.scores import hold_out
from bnpkit.jit_numerics import vectorized_log
from bnpkit.partitions import exact
from bnpkit.partitions.decays import ExponentialDecay, WindowDecay
from bnpkit.partitions.distances import Euclidean, Sequential
from bnpkit.partitions.likelihoods import Words, bind_likelihood
from bnpkit.partitions.mixture.state import PartitionState
from bnpkit.partitions.mixture.statistics import recompute_statistics

fit = partial(bnpkit.fit, rng=0, chains=1, diagnose=False)

POINTS = np.array([[10.0, -1], [12, 0], [15, np.nan], [16, 2], [11, 1]])
GAUSSIAN = Gaussian(mean=[13, 0], scale=[2, 1], shrinkage=0.5, dof=5)
COUNTS = np.array([[3, 0, 1], [9, 1, 2], [0, 2, 1], [0, 0, 0], [1, 3, 0]])
MULTINOMIAL = DirichletMultinomial(4, base=[2, 1, 1])
TIMES = np.array([0, 1, 1.5, 3, 4])


def compute_gaussian_evidence(rows):
    """Within a cluster, each column is one draw from a multivariate t."""
    total = 0.0
    for column, mean, scale in zip(rows.T, GAUSSIAN.mean, GAUSSIAN.scale, strict=True):
        if n := len(values := column[~np.isnan(column)]):
            total += stats.multivariate_t(np.full(n, mean), scale**2 * (np.eye(n) + 1 / 0.5), df=5).logpdf(values)
    return total


def compute_count_evidence(rows):
    priors = np.array([2, 1, 1]) + np.cumsum(rows, axis=0) - rows
    return sum(stats.dirichlet_multinomial.logpmf(r, p, r.sum()) for r, p in zip(rows, priors, strict=True) if r.any())


def compute_log_joint(prior, options, evidence, x, labels):
    labels = np.array(labels)
    return prior.log_prob(labels, **options) + sum(evidence(x[labels == k]) for k in set(labels))


LIKELIHOODS = {
    "gaussian": (GAUSSIAN, np.nan_to_num(POINTS), compute_gaussian_evidence),
    "gaussian with a missing value": (GAUSSIAN, POINTS, compute_gaussian_evidence),
    "counts": (MULTINOMIAL, COUNTS, compute_count_evidence),
}
PRIORS = {
    "CRP": (CRP(1.3), {}),
    "sequential": (DDCRP(0.8, ExponentialDecay(2)), {"distances": Sequential(TIMES)}),
    "general": (DDCRP(1.5, ExponentialDecay(2)), {"distances": Euclidean(TIMES)}),
}


@pytest.mark.parametrize(("prior", "likelihood"), list(itertools.product(PRIORS, LIKELIHOODS)))
def test_draws_follow_the_enumerated_posterior(prior, likelihood):
    (prior, options), (likelihood, x, evidence) = PRIORS[prior], LIKELIHOODS[likelihood]
    joints = {
        labels: compute_log_joint(prior, options, evidence, x, labels) for labels in exact.enumerate_partitions(5)
    }
    draws = fit(prior, likelihood, x, sweeps=12_010, warmup=10, thin=4, **options).draws
    for draw in draws[:30]:
        labels = tuple(draw.labels)
        assert draw.log_likelihood == pytest.approx(joints[labels] - prior.log_prob(labels, **options))
        if not isinstance(options.get("distances"), Euclidean):
            assert draw.log_joint == pytest.approx(joints[labels])
    actual = Counter(tuple(draw.labels) for draw in draws)
    probabilities = np.exp(list(joints.values()) - logsumexp(list(joints.values())))
    pooled = np.where(probabilities * len(draws) < 10, probabilities.argmax(), np.arange(52))
    observed, expected = (
        np.bincount(pooled, side)[np.unique(pooled)] for side in ([actual[k] for k in joints], probabilities)
    )
    assert stats.chisquare(observed, expected * len(draws)).pvalue > 1e-6


@pytest.mark.parametrize(("prior", "likelihood"), list(itertools.product(["CRP", "sequential"], LIKELIHOODS)))
def test_a_new_row_is_scored_by_the_ratio_of_joint_densities(prior, likelihood):
    (prior, options), (likelihood, x, evidence) = PRIORS[prior], LIKELIHOODS[likelihood]
    x, fit_options = x[[0, 1, 3, 4, 2]], {"distances": Sequential(TIMES[:4])} if options else {}
    posterior = fit(prior, likelihood, x[:4], sweeps=5, warmup=4, **fit_options)
    draw = posterior.best
    joints = [compute_log_joint(prior, options, evidence, x, [*draw.labels, k]) for k in range(draw.n_clusters + 1)]
    actual = posterior.score_new(x[4:], **({"at": TIMES[4:]} if options else {}))
    assert actual == pytest.approx([logsumexp(joints) - draw.log_joint])


def test_a_missing_value_is_scored_by_the_ratio_of_evidences():
    posterior, truth = fit(CRP(1), GAUSSIAN, POINTS, sweeps=5, warmup=4), np.nan_to_num(POINTS, nan=0.7)
    in_cluster = posterior.best.labels == posterior.best.labels[2]
    expected = compute_gaussian_evidence(truth[in_cluster]) - compute_gaussian_evidence(POINTS[in_cluster])
    assert posterior.score(truth).log_likelihood == pytest.approx(expected)


def test_the_distribution_of_a_missing_count_sums_to_one_and_has_its_stated_mean():
    x = np.array([[30, np.nan, 20], [25, 9, 22], [np.nan] * 3])
    posterior = fit(CRP(1), MULTINOMIAL, x, sweeps=5, warmup=4)
    distribution, values = posterior.sampler.predict(None, posterior.best), np.arange(600)[:, None, None]
    probabilities = np.exp(distribution.log_density(values))
    assert probabilities.sum(axis=0) == pytest.approx(np.ones((3, 3)), abs=1e-4)
    assert (values * probabilities).sum(axis=0) == pytest.approx(distribution.mean, rel=1e-3)
    splits = posterior.score_new([[k, np.nan, 4 - k] for k in range(5)])
    assert np.exp(splits).sum() == pytest.approx(1)


def make_blobs(n=300, columns=2):
    labels = np.arange(n) // 50 % 3
    return 8.0 * np.eye(3, columns)[labels] + np.random.default_rng(5).normal(size=(n, columns)), labels


def compute_rand_index(actual, labels):
    return np.mean((actual[:, None] == actual) == (labels[:, None] == labels))


@pytest.mark.parametrize("columns", [2, 20])
@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-40, 0), (1e40, 0), (1, 1e9)])
@pytest.mark.parametrize("covariance", ["full", "diagonal"])
def test_defaults_find_clusters_at_any_scale(unit, origin, columns, covariance):
    x, labels = make_blobs(columns=columns)
    best = fit(CRP(), Gaussian(covariance=covariance), origin + unit * x, sweeps=200).best
    assert compute_rand_index(best.labels, labels) > 0.98
    assert (best.means[0] - origin) / unit == pytest.approx(8 * np.eye(3, columns)[0], abs=0.5)
    assert best.sds[0] / unit == pytest.approx(np.ones(columns), abs=0.3)


def test_clusters_predict_held_out_values():
    x, _ = make_blobs(columns=3)
    score = fit(CRP(), Gaussian(), hold_out(x, 0.1, rng=0), sweeps=100).score(x)
    assert score.count == 90
    assert score.rmse < 0.5 * x.std()


def test_sparse_counts_are_clustered():
    rng, labels = np.random.default_rng(0), np.arange(90) // 30
    topics = rng.dirichlet(np.full(50, 0.2), 3)
    best = fit(CRP(), DirichletMultinomial(), sparse.csr_array(rng.multinomial(40, topics[labels])), sweeps=60).best
    assert compute_rand_index(best.labels, labels) == 1
    assert best.proportions == pytest.approx(topics, abs=0.04)


def test_a_learned_window_is_near_the_true_window():
    rng = np.random.default_rng(0)
    words = rng.integers(500, size=600)[DDCRP(3, WindowDecay(30)).sample(600, rng)]
    posterior = fit(DDCRP(decay=WindowDecay()), Words(np.ones(500)), words, sweeps=400)
    assert np.median(posterior.trace("a")) == pytest.approx(30, abs=3)
    assert np.median(posterior.trace("alpha")) == pytest.approx(3, rel=0.5)


def test_chains_agree_on_a_window_over_general_distances():
    x, line = make_blobs(150)[0], Euclidean(np.arange(150), cutoff=40)
    widths = fit(DDCRP(decay=WindowDecay()), Gaussian(), x, distances=line, sweeps=1000, chains=3).trace("a")
    assert all(len(np.unique(np.ceil(chain))) > 2 for chain in widths)
    assert rhat(widths) < 1.2


@pytest.mark.parametrize("prior", [CRP(0.7), DDCRP(0.7, ExponentialDecay(2))])
def test_the_language_model_sums_over_partitions(prior):
    words, model = np.array([1, 0, 1, 1, 2]), Words([5, 3, 2])
    probability = 0.0
    for labels, p in prior.partition_law(5).items():
        if len(cluster_words := set(zip(labels, words, strict=True))) == max(labels) + 1:
            probability += float(p) * math.prod(model.base[word] for _, word in cluster_words)
    assert model.log_probs(prior, words).sum() == pytest.approx(math.log(probability))
    next_log_probability = fit(prior, model, words[:3], sweeps=2).score_new(
        [1], **({"at": 3} if isinstance(prior, DDCRP) else {})
    )
    assert next_log_probability == pytest.approx(model.log_probs(prior, words)[3:4])


@pytest.mark.parametrize("prior", [CRP(), DDCRP(decay=WindowDecay(3))])
@pytest.mark.parametrize(
    ("likelihood", "x"),
    [
        *itertools.product(
            [Gaussian(), Gaussian(covariance="diagonal")],
            [
                [4.0],
                np.full((20, 2), 0.1),
                [[1, np.nan], [np.nan, np.nan], [2, np.nan]],
                np.arange(40) % 2,
                [0, 1, 2, 1e99],
            ],
        ),
        (DirichletMultinomial(), np.zeros((4, 3))),
        (DirichletMultinomial(), [[1e9, 0], [np.nan, 1e9], [np.nan, np.nan]]),
    ],
)
def test_degenerate_data_give_finite_results(prior, likelihood, x):
    posterior = fit(prior, likelihood, x, sweeps=60)
    assert np.isfinite(posterior.trace("log_joint")).all()
    assert np.isfinite(posterior.predict()).all()


@pytest.mark.parametrize("prior", [CRP(), DDCRP()])
def test_threads_and_pickling_change_nothing(prior):
    one, three = (fit(prior, Gaussian(), make_blobs(100)[0], sweeps=30, chains=3, threads=n) for n in (1, 3))
    three = pickle.loads(pickle.dumps(three))
    assert np.array_equal(one.trace("log_joint"), three.trace("log_joint"))
    assert np.array_equal(one.best.means, three.best.means)


@numba.njit
def compute_move_odds(cluster_statistics, partition, alpha, bounds, odds):
    for row, own_slot in enumerate(partition.labels):
        bounds[row], own_score = (
            cluster_statistics.bound_move_odds(row, partition, alpha),
            cluster_statistics.score_member(row, own_slot),
        )
        cluster_statistics.score_row(row, partition.order, partition.cluster_count[0] + 1, partition.scores)
        for k in range(partition.cluster_count[0] + 1):
            weight = alpha if k == partition.cluster_count[0] else partition.sizes[k] * (k != own_slot)
            odds[row] += weight * math.exp(partition.scores[k] - own_score) / (partition.sizes[own_slot] - 1)


def test_the_bound_on_the_move_odds_is_never_below_the_odds():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(500):
        labels = np.repeat(np.arange(3), rng.choice([8, 9, 60], 3))[: rng.choice([8, 180])]
        x = rng.normal(size=(3, 8))[labels] * rng.exponential(3) + rng.standard_t(3, (len(labels), 8))
        model = Gaussian(
            scale=10 ** rng.uniform(-1, 2), shrinkage=10 ** rng.uniform(-4, 3), dof=10 ** rng.uniform(-3, 3)
        )
        partition, (bounds, odds) = PartitionState.from_labels(labels), np.zeros((2, len(labels)))
        cluster_statistics = bind_likelihood(model, x[:, : rng.integers(1, 9)]).initialize_statistics(
            rng, len(partition.order)
        )
        recompute_statistics(cluster_statistics, partition)
        compute_move_odds(cluster_statistics, partition, rng.exponential(), bounds, odds)
        ratios.extend(odds[bounds < np.inf] / bounds[bounds < np.inf])
    assert 0.8 < max(ratios) <= 1


def test_the_vector_logarithm_is_accurate():
    for x in np.concatenate([10 ** np.linspace(-300, 300, 999), np.linspace(0.5, 2, 999), [1 + 1e-15, 1]]):
        assert vectorized_log(x) == pytest.approx(math.log(x), rel=1e-15, abs=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(CRP(), Gaussian(), [[1, np.inf]]), r"x\[0, 1\] is inf"),
        (lambda: fit(CRP(), Gaussian(), np.zeros((2, 2, 2))), "x must be 1 or 2-dimensional"),
        (lambda: fit(CRP(), "gaussian", POINTS), "likelihood must be Gaussian"),
        (lambda: fit(CRP(), Gaussian(scale=[1, 2, 3]), POINTS), "scale must be one number or one for each of 2"),
        (lambda: fit(CRP(), Gaussian(scale=1e-9), POINTS), "scale must be at least"),
        (lambda: Gaussian(scale=1, covariance="full"), "scale applies only to covariance=.diagonal."),
        (lambda: Gaussian(covariance="tied"), "covariance must be one of"),
        (lambda: Gaussian(scale=[1, 0]), "scale must be positive"),
        (lambda: Gaussian(dof="4"), "dof must be a number"),
        (lambda: fit(CRP(), DirichletMultinomial(), [[1, 0.5]]), "x must hold counts"),
        (lambda: fit(CRP(), MULTINOMIAL, [[1, 2]]), "base must have a weight for each of 2"),
        (lambda: DirichletMultinomial(base=[1, 0]), r"base\[1\] is 0"),
        (lambda: fit(CRP(), Gaussian(), POINTS, distances=5), "no argument 'distances'"),
        (lambda: fit(DDCRP(), Gaussian(), POINTS, distances=4), "distances must cover the 5 rows"),
        (lambda: fit(DDCRP(), Gaussian(), POINTS, distances=np.zeros((5, 5))), "decay cannot be learned"),
        (lambda: fit(DDCRP(), Words(), [0, 1], distances=np.ones((2, 2))), "must be sequential"),
        (lambda: fit(CRP(), Words([1, 1]), [0, 2]), r"x\[1\] is 2"),
        (lambda: Words().log_probs(DDCRP(1), [0, 1]), "a is None"),
        (lambda: fit(DDCRP(), Gaussian(), POINTS, sweeps=2).score_new(POINTS), "at must give the time"),
        (lambda: fit(DDCRP(), Gaussian(), POINTS, sweeps=2).score_new(POINTS, at=[5, 6]), "each of the 5 new rows"),
        (lambda: fit(CRP(), Gaussian(), POINTS, sweeps=2).score_new(COUNTS), "the 2 columns that were fitted"),
    ],
)
def test_bad_arguments_raise_errors_that_name_them(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
