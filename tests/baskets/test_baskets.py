import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import ppfm
from ppfm_studies import published

ONE_HOT = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 1]])


@given(st.lists(st.lists(st.integers() | st.text(max_size=2)), min_size=1, max_size=70))
def test_rows_and_granules_come_back(rows):
    baskets = ppfm.Baskets(iter(rows))
    assert [sorted(row, key=repr) for row in baskets] == [
        sorted(set(row), key=repr) for row in rows
    ]
    for item in baskets.items[:5]:
        assert baskets.granule(item).tolist() == [item in row for row in rows]


def test_the_papers_granules():
    baskets = ppfm.Baskets(published.TABLE_1)
    assert {item: baskets.granule(item).to01() for item in baskets.items} == published.TABLE_2


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        pd.DataFrame,
        sparse.csr_matrix,
        sparse.coo_array,
        lambda m: pd.DataFrame(m == 1),
        lambda m: pd.DataFrame(m).replace(0, np.nan),
        lambda m: pd.DataFrame(m == 1).astype("boolean").where(m == 1),
        lambda m: pd.DataFrame(m == 1).astype(pd.SparseDtype(bool, False)),
    ],
)
def test_one_hot_forms(form):
    assert list(ppfm.Baskets(form(ONE_HOT))) == [(0, 2), (), (1, 2)]


def test_the_callers_matrix_is_left_alone():
    matrix = sparse.csr_array(([1, 0, 1], [2, 1, 0], [0, 3]), shape=(1, 3))
    assert list(ppfm.Baskets(matrix)) == [(0, 2)]
    assert dict(zip(matrix.indices, matrix.data, strict=True)) == {2: 1, 1: 0, 0: 1}


def test_padding_is_not_an_item():
    assert list(ppfm.Baskets([["a", None, float("nan"), pd.NA]])) == [("a",)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no baskets"),
        ("file.csv", "read_baskets"),
        (["milk", "tea"], "Basket 1 is not a list"),
        ([[1], 2], "Basket 2 is not a list"),
        ([[[1]]], "unhashable"),
        ([{"milk": 0}], "dict"),
        (pd.DataFrame({"order": [1, 2], "item": [5, 6]}), "no basket has two rows"),
        (pd.DataFrame([[1, 0]], columns=["a", "a"]), "two columns"),
    ],
)
def test_bad_rows_are_refused(rows, message):
    with pytest.raises(ppfm.InputError, match=message):
        ppfm.Baskets(rows)


def test_a_distortion_cannot_be_dropped_or_swapped():
    noisy = ppfm.distort([[1], [2]], p=0.5, q=0.97, items=[1, 2], seed=0)
    assert (
        ppfm.Baskets(noisy).distortion
        == noisy.in_rows().distortion
        == ppfm.Distortion(p=0.5, q=0.97)
    )
    assert not ppfm.Baskets(noisy).private
    with pytest.raises(ppfm.InputError, match="carry"):
        ppfm.Baskets(noisy, ppfm.Distortion(p=0.9, q=0.9))


def test_memory_and_disk_follow_the_purchases(tmp_path):
    def work(rows):
        ppfm.Baskets(rows).save(tmp_path / "wide.ppfm")
        return len(ppfm.mine(ppfm.read_baskets(tmp_path / "wide.ppfm"), min_count=2))

    work([[0, 1, 2]] * 2)  # compile
    tracemalloc.start()
    found = work([[at, -1, -2] for at in range(60_000)])  # 450 MB as granules
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == 3
    assert peak < 60e6
    assert (tmp_path / "wide.ppfm").stat().st_size < 5e6


def test_importing_loads_nothing_heavy():
    code = "import sys, ppfm.cli; print({'numba', 'numpy', 'pandas', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
