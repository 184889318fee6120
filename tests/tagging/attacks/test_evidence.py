import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

from ppfm.tagging.attacks import learned


def matrix(shape, seed):
    return sparse.random_array(shape, density=0.15, format="csr", random_state=seed)


@pytest.mark.parametrize("most", [1, 7, 30, 99])
def test_the_largest_entries_are_those_of_the_whole_product(most):
    left, right = matrix((20, 12), 0), matrix((12, 30), 1)
    whole = (left @ right).toarray()
    columns, values = learned.largest_products(left, right, most)
    np.testing.assert_allclose(values, -np.sort(-whole)[:, :most], rtol=1e-5)
    np.testing.assert_allclose(values, np.take_along_axis(whole, columns, 1), rtol=1e-5)
    assert all(len(set(row)) == min(most, 30) for row in columns)


def test_a_costly_row_drops_its_commonest_tokens_but_never_all(monkeypatch):
    monkeypatch.setattr(learned, "_MOST_VISITS", 3)
    left, right = [[1.0, 1], [1, 0]], [[1.0] * 8, [0] * 7 + [5]]
    found = learned.pruned_product(sparse.csr_array(left), sparse.csr_array(right), 8)
    assert found.toarray().tolist() == right[::-1]


def test_a_views_measures_equal_their_formulas():
    known, released = (np.random.default_rng(n).poisson(0.6, (n, 30)) * 1.0 for n in (9, 15))
    rows, columns = np.array([8, 0, 3]), np.random.default_rng(0).integers(15, size=(3, 6))
    view = learned._View(sparse.csr_array(known), sparse.csr_array(released))
    found = view.measures(rows, columns.astype(np.int32))

    users = (released > 0).sum(axis=0)
    crowd, idf = (users + 0.5) / (users.sum() + 0.5), np.log1p(15 / (users + 1))
    own, theirs = (normalize(np.sqrt(np.log1p(side)) * idf) for side in (known, released))
    distinct = (released > 0).sum(axis=1, keepdims=True)
    witten_bell = (released + distinct * crowd) / (released.sum(axis=1, keepdims=True) + distinct)
    expected = {
        "cosine": np.sqrt(own @ theirs.T),
        "known given released": normalize(np.sqrt(known), "l1") @ np.log(witten_bell / crowd).T,
    }
    for name, whole in expected.items():
        np.testing.assert_allclose(found[name], whole[rows[:, None], columns], atol=1e-5)
