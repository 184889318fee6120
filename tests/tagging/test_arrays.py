from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ppfm.tagging.arrays import count_matrix, indicator_matrix, ranks_within, rate_interval

pairs = st.lists(st.tuples(st.integers(0, 4), st.integers(-1, 3)), min_size=1).map(np.array)


@given(pairs)
def test_ranks_within_groups_equal_those_of_pandas(rows):
    groups, keys = rows.T
    expected = pd.Series(keys).groupby(groups).rank(method="first") - 1
    assert ranks_within(groups, keys).tolist() == expected.tolist()


@given(pairs)
def test_a_count_matrix_counts_all_but_the_missing(rows):
    expected = Counter((row, column) for row, column in rows.tolist() if column >= 0)
    assert dict(count_matrix(*rows.T, (5, 4)).todok().items()) == expected
    assert dict(indicator_matrix(*rows.T, (5, 4)).todok().items()) == dict.fromkeys(expected, 1)


@pytest.mark.parametrize("hits", [0, 1, 13, 40])
def test_a_rates_interval_is_scipys_exact_one(hits):
    assert rate_interval(hits / 40, 40) == pytest.approx(stats.binomtest(hits, 40).proportion_ci())
