import numpy as np
import pytest

import ppfm


@pytest.mark.parametrize(
    ("name", "mean", "deviation", "median", "support", "singles", "pairs"),
    [  # measured on the output of IBM's program
        ("T25I4D1MN1K", 24.90, 5.46, 0.018, 0.0025, 882, 27_881),
        ("T50I8D1MN1K", 49.58, 8.38, 0.037, 0.01, 813, 24_464),
    ],
)
def test_statistics_match_ibms_program(name, mean, deviation, median, support, singles, pairs):
    baskets = ppfm.quest(name)
    sizes = np.diff(baskets.source.starts)
    assert (len(baskets), len(baskets.items)) == (10**6, 1000)
    assert sizes.min() > 0
    assert (sizes.mean(), sizes.std()) == pytest.approx((mean, deviation), rel=0.01)
    assert np.median(baskets.counts()) / 10**6 == pytest.approx(median, rel=0.1)
    found = ppfm.mine(baskets, support, max_size=2).count_by_size()
    assert found == pytest.approx({1: singles, 2: pairs}, rel=0.1)


def test_the_seed_decides():
    first, again, other = (list(ppfm.quest("t5.i2.d100", seed=seed)) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("name", ["T9I1D200N10", "T1I1D200N1", "T3I10D200N10"])
def test_a_tiny_pool_still_fills_every_basket(name):
    assert all(0 < len(row) == len(set(row)) for row in ppfm.quest(name, patterns=1))


@pytest.mark.parametrize("name", ["T25", "T0I4D1K", "T25I4D0", "T25I4D1KN10", "T25I4D999999M"])
def test_bad_names_are_refused(name):
    with pytest.raises(ppfm.InputError, match=name):
        ppfm.quest(name)
