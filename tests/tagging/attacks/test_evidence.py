import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

from ppfm.tagging.attacks import evidence


def matrix(shape, seed):
    return sparse.random_array(shape, density=0.15, format="csr", dtype="f4", random_state=seed)


@pytest.mark.parametrize("most", [1, 7, 30, 99])
def test_the_largest_entries_are_those_of_the_whole_product(most):
    left, right = matrix((20, 12), 0), matrix((12, 30), 1)
    whole = (left @ right).toarray()
    columns, values = evidence.largest_products(left, right, most)
    np.testing.assert_allclose(np.sort(values), np.sort(whole)[:, -most:], rtol=1e-5)
    assert (values[:, -1] == values.min(axis=1)).all()
    np.testing.assert_allclose(values, np.take_along_axis(whole, columns, 1), rtol=1e-5)
    assert all(len(set(row)) == min(most, 30) for row in columns)


def test_a_costly_row_drops_its_commonest_tokens_but_never_all(monkeypatch):
    monkeypatch.setattr(evidence, "_MOST_VISITS", 3)
    left, right = np.float32([[1, 1], [1, 0]]), np.float32([[1] * 8, [0] * 7 + [5]])
    found = evidence.largest_products(sparse.csr_array(left), sparse.csr_array(right), 8)
    assert evidence.spread(*found, 8).toarray().tolist() == right[::-1].tolist()


def test_a_views_measures_equal_their_formulas():
    known, released = (np.random.default_rng(n).poisson(0.6, (n, 30)) * 1.0 for n in (9, 15))
    rows, columns = np.array([8, 0, 3]), np.random.default_rng(0).integers(15, size=(3, 6))
    view = evidence.View(sparse.csr_array(np.r_[known, released], dtype=np.float32), 9)
    found = view.measures(rows, columns + 9)

    users = (released > 0).sum(axis=0)
    crowd, idf = (users + 0.5) / (users.sum() + 0.5), np.log1p(15 / (users + 1))
    own, theirs = (normalize(np.sqrt(np.log1p(side)) * idf) for side in (known, released))

    def lift(side):
        distinct = (side > 0).sum(axis=1, keepdims=True)
        witten_bell = (side + distinct * crowd) / (side.sum(axis=1, keepdims=True) + distinct)
        return np.log(witten_bell / crowd)

    expected = {
        "cosine": np.sqrt(own @ theirs.T),
        "known given released": normalize(np.sqrt(known), "l1") @ lift(released).T,
        "released given known": lift(known) @ normalize(np.sqrt(released), "l1").T,
    }
    for name, whole in expected.items():
        np.testing.assert_allclose(found[name], whole[rows[:, None], columns], atol=1e-5)
