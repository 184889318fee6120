import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from scipy.spatial.distance import jensenshannon

from ppfm.tagging.attacks.profiles import Counts, Tree
from ppfm.tagging.attacks.stbui import JensenShannon, TreeDistance

counts = arrays(float, (6, 4), elements=st.integers(0, 3).map(float), fill=st.nothing())


def as_counts(matrix, components):
    return Counts(sparse.csr_array(matrix), pd.RangeIndex(len(matrix)), components)


@given(counts)
def test_jensen_shannon_equals_scipys(matrix):
    def slow(p, q):
        return np.nan if not p.any() else jensenshannon(p, q, base=2) if q.any() else 1

    found = JensenShannon(as_counts(matrix, range(4)), 3)(slice(1, 3))
    expected = [[slow(p, q) for q in matrix[3:]] for p in matrix[1:3]]
    np.testing.assert_allclose(found, expected, atol=1e-7)


@given(counts)
def test_tree_distance_equals_the_formula(leaves):
    leaves[:, 0] += 1
    paths = [("a",), ("a", "b", "c"), ("a", "d"), ("e", "f")]
    tree = Tree(paths)
    below = np.array([[path[: len(node)] == node for node in tree.nodes] for path in paths])
    shares, depths = leaves @ below / leaves.sum(1, keepdims=True), [len(n) for n in tree.nodes]
    expected = [[abs(w - v) @ depths / ((w + v) @ depths) for v in shares[2:]] for w in shares[:2]]
    found = TreeDistance(as_counts(leaves @ tree.membership, tree.nodes), 2)(slice(None))
    np.testing.assert_allclose(found, expected, atol=1e-9)
