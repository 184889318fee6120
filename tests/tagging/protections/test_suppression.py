from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import entropy

import ppfm
from ppfm.tagging.protections.rivals import cap


def left(counts, sigma):
    categories = np.repeat(np.arange(len(counts)), counts)
    kept = cap(np.zeros_like(categories), categories, sigma, np.random.default_rng(0))
    return np.bincount(categories[kept], minlength=len(counts))


@settings(max_examples=15)
@given(st.integers(0, 999), st.floats(0.05, 0.9))
def test_it_agrees_with_a_numerical_optimiser(seed, sigma):
    counts = np.random.default_rng(seed).integers(50, 2000, size=6)
    profile = counts / counts.sum()
    best = minimize(
        lambda kept: kept @ np.log(kept),
        profile * (1 - sigma),
        method="SLSQP",
        bounds=[(1e-9, share) for share in profile],
        constraints={"type": "eq", "fun": lambda kept: kept.sum() - (1 - sigma)},
        tol=1e-13,
    )
    assert left(counts, sigma) == pytest.approx(best.x * counts.sum(), abs=1.1)


@settings(max_examples=25)
@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.floats(0, 0.99))
def test_no_other_deletions_leave_more_entropy(counts, sigma):
    kept = left(counts, sigma)
    assert kept.sum() == sum(counts) - int(sigma * sum(counts) + 1e-9)
    others = [c for c in product(*(range(n + 1) for n in counts)) if sum(c) == kept.sum()]
    assert entropy(kept) == pytest.approx(entropy(others, axis=1).max())


@pytest.mark.parametrize(("categories", "wars"), [("classes", 1), ("tags", 1), ("none", None)])
def test_each_user_loses_their_own_share(categories, wars):
    words = ["war"] * 4 + ["dog", "election"]
    rows = [("ann", post, word) for post, word in enumerate(words)] + [("bob", 0, "war")]
    tags = ppfm.Folksonomy(pd.DataFrame(rows, columns=["user", "resource", "tag"]))
    release = ppfm.protect(tags, "suppression", seed=0, categories=categories)
    after = release.tags.to_pandas().assign(**release.origin)
    assert set(after.itertuples(index=False, name=None)) < set(rows)
    assert after["user"].value_counts().to_dict() == {"ann": 3, "bob": 1}
    assert wars in (None, len(after.query("user == 'ann' and tag == 'war'")))


@pytest.mark.parametrize("sigma", [1, -0.1, "0.5", True, float("nan")])
def test_a_bad_sigma_is_refused(sigma):
    tags = ppfm.Folksonomy(pd.DataFrame({"user": [1], "resource": "r", "tag": "t"}))
    with pytest.raises(ppfm.InputError, match=r"sigma.*Give a share"):
        ppfm.protect(tags, "suppression", sigma=sigma)
