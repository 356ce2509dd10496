"""The CRP and ddCRP: their closed forms against enumeration, and their samples against their closed forms."""

import itertools
import math
from collections import Counter, defaultdict
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.stats import chisquare

from bnpkit import CRP, DDCRP
from bnpkit.partitions import exact
from bnpkit.partitions.decays import ExponentialDecay, LogisticDecay, WindowDecay
from bnpkit.partitions.distances import Euclidean, Sequential, to_distances
from bnpkit.partitions.labels import canonicalize_labels, label_components

INF = np.inf
TIMES = Sequential([0, 0.5, 0.5, 2, 3])
ASYMMETRIC = np.array([[0, 1, 2, INF], [0.5, 0, INF, 1], [3, 0, 0, 1], [INF, 2, 0.1, 0]])


def assert_samples_follow(samples, distribution):
    counts = Counter(map(tuple, samples.tolist()))
    assert counts.keys() <= distribution.keys()
    assert (
        chisquare(
            [counts[key] for key in distribution], [float(p) * len(samples) for p in distribution.values()]
        ).pvalue
        > 1e-6
    )


@pytest.mark.parametrize(
    ("decay", "distances", "gap"),
    [
        (lambda d: 2, Sequential([0, 1, 2, 3]), 0),
        (lambda d: 2 * (d == 0), Sequential([0, 0, 1, 1]), 0),
        (WindowDecay(2), Sequential([0, 1, 2]), Fraction(1, 4)),
        (lambda d: 2**-d, Sequential([0, 1, 2]), Fraction(4, 105)),
        (lambda d: 1, np.ones((3, 3)), Fraction(1, 108)),
        (lambda d: 1, [[0, INF, INF], [INF, 0, INF], [1, 1, 0]], Fraction(1, 6)),
    ],
)
def test_reference_distances_from_marginal_invariance(decay, distances, gap):
    assert DDCRP(1, decay).distance_from_invariance(distances) == gap


def test_the_last_row_can_always_be_marginalised_out():
    assert DDCRP(1, WindowDecay(2)).distance_from_invariance(3, customer=2) == 0


def test_partitions_are_counted_by_the_bell_numbers():
    assert [len(set(exact.enumerate_partitions(n))) for n in range(7)] == [1, 1, 2, 5, 15, 52, 203]


@given(st.integers(1, 40).flatmap(lambda n: st.lists(st.integers(0, n - 1), min_size=n, max_size=n)))
def test_clusters_are_the_connected_components(links):
    n = len(links)
    _, components = connected_components(sparse.coo_array((np.ones(n), (range(n), links)), (n, n)), directed=False)
    assert (
        label_components(np.array([links, range(n), links])).tolist()[::2]
        == [canonicalize_labels(components).tolist()] * 2
    )


@pytest.mark.parametrize(("distances", "n"), [(TIMES, 5), (ASYMMETRIC, 4)])
def test_the_partition_distribution_is_the_sum_over_links(distances, n):
    prior, probability_by_labels = DDCRP(0.7, ExponentialDecay(1.5)), defaultdict(float)
    for links in itertools.product(*(range(i + 1 if distances is TIMES else n) for i in range(n))):
        probability_by_labels[tuple(label_components(np.array(links)))] += math.exp(
            prior.log_prob_of_links(links, distances)
        )
    distribution = prior.partition_law(distances)
    assert sum(distribution.values()) == 1
    for labels in exact.enumerate_partitions(n):
        assert float(distribution.get(labels, 0)) == pytest.approx(probability_by_labels[labels])
        assert math.exp(prior.log_prob(labels, distances)) == pytest.approx(probability_by_labels[labels])
    assert prior.expected_clusters(distances) == pytest.approx(
        sum((max(k) + 1) * p for k, p in probability_by_labels.items())
    )


@pytest.mark.parametrize("distances", [TIMES, ASYMMETRIC, Euclidean([[0, 0], [1, 0], [0, 2], [1, 0]])])
def test_ddcrp_samples_follow_the_exact_distribution(distances):
    prior = DDCRP(0.7, LogisticDecay(1))
    assert_samples_follow(prior.sample(distances, rng=0, size=40_000), prior.partition_law(distances))
    counts = prior.count_clusters(distances, 70_000, rng=1)
    assert len(counts) == 70_000
    assert counts.mean() == pytest.approx(prior.expected_clusters(distances), abs=5 * counts.std() / 70_000**0.5)


def test_crp_samples_and_closed_forms_agree():
    prior = CRP(1.5)
    distribution = prior.partition_law(5)
    assert distribution == DDCRP(3, lambda d: 2).partition_law(5)
    assert_samples_follow(prior.sample(5, rng=0, size=40_000), distribution)
    for labels, probability in distribution.items():
        assert prior.log_prob([f"table {9 - label}" for label in labels]) == pytest.approx(math.log(probability))
    by_count = [float(sum(p for labels, p in distribution.items() if max(labels) + 1 == k)) for k in range(6)]
    assert prior.cluster_count_law(5) == pytest.approx(by_count)
    assert prior.expected_clusters(5) == pytest.approx(np.arange(6) @ by_count)
    assert_samples_follow(prior.count_clusters(5, 500_000, rng=0)[:, None], {(k,): by_count[k] for k in range(1, 6)})


def test_one_row_forms_one_cluster():
    assert CRP(1).sample(1).tolist() == DDCRP(1, WindowDecay(2)).sample(1).tolist() == [0]
    assert DDCRP(1, WindowDecay(2)).distance_from_invariance(1) == 0


def test_decays_follow_their_definitions():
    assert WindowDecay(2)([1.9, 2, INF]).tolist() == [1, 0, 0]
    assert ExponentialDecay(2)([0, 2, INF]) == pytest.approx([1, 1 / math.e, 0])
    assert LogisticDecay(2)([2, 3, 1e4, INF]) == pytest.approx([0.5, 1 / (1 + math.e), 0, 0])
    for decay in (WindowDecay(3), ExponentialDecay(3), LogisticDecay(3)):
        assert decay([decay.get_cutoff(3)]) == 0


@given(st.lists(st.integers(0, 30), min_size=1, max_size=12), st.integers(1, 12))
def test_every_form_of_distances_gives_the_same_graph(ticks, cutoff):
    times, cutoff = 0.1 * np.sort(ticks), 0.1 * cutoff
    distances = np.where(np.tri(len(times), k=-1, dtype=bool), times[:, None] - times, INF)
    indices = np.nonzero(distances < cutoff)
    sparse_distances = sparse.coo_array(
        (distances[indices], indices), distances.shape
    )  # zero distances are stored, and so count
    for graph in (
        Sequential(times, cutoff=cutoff).build_graph(INF),
        *(to_distances(d).build_graph(cutoff) for d in (distances, sparse_distances)),
    ):
        assert (graph.get_sources().tolist(), graph.targets.tolist()) == (indices[0].tolist(), indices[1].tolist())
        assert graph.distances.tolist() == distances[indices].tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CRP(0), "alpha must be positive"),
        (lambda: CRP().sample(3), "alpha is None"),
        (lambda: CRP(1).sample(2.5), "n must be an integer"),
        (lambda: CRP(1).partition_law(11), "n must be at most 10"),
        (lambda: CRP(1).log_prob([0, np.nan]), "labels must not be NaN"),
        (lambda: DDCRP(1, WindowDecay), "decay must be a function"),
        (lambda: DDCRP(1).sample(3), "a is None"),
        (lambda: WindowDecay(-1), "a must be positive"),
        (lambda: DDCRP(1, lambda d: 1 - d).sample(4), r"decay\(2.0\) is -1.0"),
        (lambda: DDCRP(1, lambda d: [1, 2]).sample(4), "one weight for each distance"),
        (lambda: DDCRP(1, WindowDecay(2)).sample([0, 1, 2]), r"pass Sequential\(times\)"),
        (lambda: DDCRP(1, WindowDecay(2)).sample([[0, np.nan], [1, 0]]), r"distances\[0, 1\] is nan"),
        (lambda: DDCRP(1, WindowDecay(2)).partition_law(11), "at most 10"),
        (lambda: DDCRP(1, WindowDecay(2)).log_prob([0, 0], 3), "distances must cover the 2 rows"),
        (lambda: DDCRP(1, WindowDecay(2)).log_prob_of_links([0, 3, 1], 3), r"links\[1\] is 3"),
        (lambda: DDCRP(1, lambda d: 1).sample(100_000), "give a cutoff"),
        (lambda: Sequential([0, 2, 1]), r"times must be in order.*times\[2\]"),
        (lambda: Sequential(np.array(["2020-01-01"], dtype="datetime64[D]")), "choose a unit"),
    ],
)
def test_bad_arguments_raise_errors_that_name_them(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
