import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import pdist

from ppfm.tagging.protections import safe_classes


def groups(sizes, seed=0, spread=0.05):
    """Counts of users whose group favours its own component."""
    random = np.random.default_rng(seed)
    tastes = np.repeat(np.eye(len(sizes)) + spread, sizes, axis=0)
    return sparse.csr_array(random.poisson(100 * tastes).astype(float))


def as_sets(classes):
    return {frozenset(rows.tolist()) for rows in classes}


@settings(max_examples=20)
@given(st.integers(2, 200), st.integers(0, 99))
def test_the_diameter_is_the_greatest_distance(users, seed):
    counts = np.random.default_rng(seed).gamma(1, size=(users, 5))
    expected = pdist(counts, "jensenshannon").max() / np.sqrt(np.log(2))
    assert safe_classes.diameter(sparse.csr_array(counts)) == pytest.approx(expected)


def test_the_privacy_degree_finds_planted_groups():
    clusters, _, degrees = safe_classes.cluster(groups([30] * 4), 10, np.random.default_rng(0))
    assert pd.factorize(clusters)[0].tolist() == np.arange(4).repeat(30).tolist()
    assert degrees.index.tolist() == [1, 2, 3, 4, 5]


def test_without_a_local_minimum_the_best_is_taken():
    clusters, _, degrees = safe_classes.cluster(groups([10] * 3), 10, np.random.default_rng(0))
    assert len(set(clusters)) == 3 == degrees.idxmin()


def test_the_privacy_degree_is_averaged_over_users():
    counts = sparse.csr_array([[1.0, 0, 0]] * 2 + [[1, 1, 0]] + [[0, 0, 1]])
    _, mean_diameter, degrees = safe_classes.cluster(counts, 2, np.random.default_rng(0))
    wide = pdist([[1, 0], [1, 1]], "jensenshannon")[0] / np.sqrt(np.log(2))
    assert degrees.tolist() == pytest.approx([1 / np.log2(5), 3 / 4 * wide / np.log2(4)])
    assert mean_diameter == pytest.approx(wide / 2)


def test_halves_are_equal_and_far_apart():
    halves = safe_classes.halves(groups([10, 11]), np.random.default_rng(0))
    assert sorted(map(len, halves)) == [10, 11]
    assert any(set(range(10)) <= set(half) for half in halves)


@pytest.mark.parametrize(
    ("members", "d", "sizes"),
    [(10, 0.5, [20] * 2), (21, 0.5, [40]), (10, 1, [40]), (10, 0, [10] * 4)],
)
def test_bisection_stops_when_narrow_or_too_small(members, d, sizes):
    classes = safe_classes.bisect(
        groups([20, 20]), np.arange(40), members, d, np.random.default_rng(0)
    )
    assert [len(rows) for rows in classes] == sizes
    assert sorted(np.concatenate(classes)) == list(range(40))


def test_a_small_class_joins_the_nearest():
    classes = [np.arange(10), np.arange(10, 20), np.arange(20, 22)]
    merged = safe_classes.merge_small(groups([10, 12]), classes, 10)
    assert as_sets(merged) == as_sets([np.arange(10), np.arange(10, 22)])
