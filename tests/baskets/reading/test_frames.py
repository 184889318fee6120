import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import ppfm


def padded(rows, **options):
    width = max(map(len, rows))
    return pd.DataFrame([[*row, *[None] * (width - len(row))] for row in rows], **options)


ROWS = [["jam", "milk", "tea"], ["milk"], ["jam", "tea"], ["milk", "tea"]]
SHOP = list(map(tuple, ROWS))
LONG = pd.DataFrame(
    [(at, item) for at, row in enumerate(ROWS, 7) for item in row], columns=["order", "item"]
)
ONE_HOT = pd.crosstab(LONG["order"], LONG["item"])

FRAMES = {
    "one-hot": ONE_HOT,
    "booleans": ONE_HOT > 0,
    "quantities": ONE_HOT * 3,
    "quantities with gaps": (ONE_HOT * 2.5).where(ONE_HOT > 0),
    "one-hot with ids": ONE_HOT.reset_index(),
    "one-hot with dates": ONE_HOT.assign(when=pd.Timestamp("2020-05-01")),
    "one-hot as text": ONE_HOT.astype(str),
    "margins": pd.crosstab(
        "T" + LONG["order"].astype(str).str.zfill(2), LONG["item"], margins=True
    ),
    "long": LONG,
    "long, under other names": LONG.set_axis(["a", "b"], axis=1),
    "long, with more": LONG.assign(price=1.5).astype({"item": "category"}),
    "padded": padded(ROWS),
    "padded with empty strings": padded(ROWS).fillna(""),
    "padded, with ids": padded(ROWS).add_prefix("Item ").reset_index(names="TID"),
    "a column of lists": pd.DataFrame({"who": range(4), "what": ROWS}),
}


@pytest.mark.parametrize("form", FRAMES)
def test_a_frame_and_its_parquet_file(form, tmp_path):
    frame = FRAMES[form].copy()
    assert list(ppfm.Baskets(frame)) == list(ppfm.read_baskets(frame)) == SHOP
    assert frame.equals(FRAMES[form])
    frame.rename(columns=str).to_parquet(tmp_path / "x.parquet")
    assert list(ppfm.read_baskets(tmp_path / "x.parquet")) == SHOP


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (pd.Series(ROWS), {}),
        (pd.Series(map(np.array, ROWS)), {}),
        (pd.Series(map(",".join, ROWS)), {"split": ","}),
        (list(map(";".join, ROWS)), {"split": ";"}),
        (padded(ROWS).to_numpy(), {}),
        (padded(ROWS).fillna("").to_numpy().tolist(), {}),
        (pa.Table.from_pandas(LONG), {}),
        (LONG.set_axis(["a", "b"], axis=1), {"basket": "a", "item": "b"}),
        (LONG.set_axis([0, 1], axis=1), {"basket": 0, "item": 1}),
        (LONG.assign(note="x").set_index(["order", "item"]), {"basket": "order"}),
        (pa.Table.from_pandas(LONG).to_reader(), {}),
        (LONG.set_index("order"), {"basket": "order", "item": "item"}),
        (LONG.assign(item=[[item] for item in LONG["item"]]), {"basket": "order"}),
        (padded(ROWS, columns=["a", "b", "c"]), {"layout": "ragged"}),
    ],
)
def test_other_forms(data, options):
    assert list(ppfm.Baskets(data, **options)) == SHOP


def test_labels_come_back_as_they_were_given(tmp_path):
    frame = padded([[10, 20, 30], [20], []])
    assert list(ppfm.Baskets(frame)) == [(10, 20, 30), (20,), ()]
    assert {type(item) for item in ppfm.Baskets(frame).items} == {int}
    assert list(ppfm.Baskets(padded([[7, "7", "NA"], ["NA"]]))) == [(7, "7", "NA"), ("NA",)]
    frame.rename(columns=str).to_parquet(tmp_path / "x.parquet")
    assert ppfm.read_baskets(tmp_path / "x.parquet").items == ("10", "20", "30")


def test_a_missing_list_is_an_empty_basket():
    assert list(ppfm.Baskets(pd.Series([["a"], None, np.nan]))) == [("a",), (), ()]


def test_lists_of_flags_are_never_items():
    flags = ONE_HOT.to_numpy().tolist()
    with pytest.raises(ppfm.InputError, match="layout='matrix'"):
        ppfm.Baskets(flags)
    assert list(ppfm.Baskets(flags, layout="matrix")) == [(0, 1, 2), (1,), (0, 2), (1, 2)]
    assert ppfm.Baskets(flags, layout="ragged").items == (0, 1)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (LONG.set_axis(["a", "b"], axis=1).assign(c="x"), {}, "basket=\\['a'\\], item='b'"),
        (pd.DataFrame({"a": [1, 2, 1], "b": [5, 6, 6]}), {}, "not evident"),
        (padded([[pd.Timestamp("2020-05-01"), *row] for row in ROWS]), {}, "dates"),
        (pd.DataFrame({"a": ROWS, "b": ROWS}), {}, "item="),
        (pd.DataFrame({"a": [["x"], "y"]}), {}, "Basket 2 is not a list"),
        (pd.Series(["a,b", "a"]), {}, "split="),
        (LONG, {"item": "nope"}, "no column 'nope'"),
        (LONG.assign(order=[np.nan] * 8), {}, "row 1 has an item but no basket"),
        (
            ONE_HOT.astype(object).replace(0, "?!"),
            {"layout": "matrix"},
            "'jam' has '\\?!'",
        ),
        (pd.DataFrame(), {}, "no baskets"),
    ],
)
def test_what_is_bad_or_unclear_is_refused(data, options, message):
    with pytest.raises(ppfm.InputError, match=message):
        ppfm.Baskets(data, **options)


def test_a_crosstab_with_an_item_a_row_is_refused():
    sales = pd.DataFrame({"order": [7, 7, 8], "product": ["tea", "jam", "tea"]})
    wrong_way = pd.crosstab(sales["product"], sales["order"])
    with pytest.raises(ppfm.InputError, match="Transpose"):
        ppfm.Baskets(wrong_way)
    assert list(ppfm.Baskets(wrong_way.T)) == [("jam", "tea"), ("tea",)]


DATED = [[f"2020-05-0{day}", *row] for day, row in enumerate([["jam", "tea"], ["tea"]], 1)]


@pytest.mark.filterwarnings("error")
def test_the_columns_of_lists_count_from_one():
    assert list(ppfm.Baskets(DATED, ignore=1)) == [("jam", "tea"), ("tea",)]


def test_a_number_that_could_mean_two_columns_is_refused():
    with pytest.raises(ppfm.InputError, match="as a string"):
        ppfm.Baskets(padded(DATED), ignore=1)
    assert list(ppfm.Baskets(padded(DATED), ignore="1")) == [("jam", "tea"), ("tea",)]
    named = padded(DATED, columns=[2020, "Item 1", "Item 2"])
    assert list(ppfm.Baskets(named, ignore=2020)) == [("jam", "tea"), ("tea",)]


@pytest.mark.parametrize("items", [["tea", "jam", "tea"], [["tea"], ["jam"], ["tea"]]])
def test_several_columns_name_a_basket(items):
    days = pd.to_datetime(["2020-05-01", "2020-05-01", "2020-05-02"])
    sales = pd.DataFrame({"member": 7, "date": days, "item": items})
    assert list(ppfm.Baskets(sales, basket=["member", "date"])) == [("jam", "tea"), ("tea",)]


def test_a_python_list_with_other_literals_loses_its_quotes():
    cells = pd.Series(["['tea', None]", "['tea', 'a, b', True]"])
    assert list(ppfm.Baskets(cells, split=",")) == [("None", "tea"), ("True", "a, b", "tea")]


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (["order"], {"basket": "order"}),
        (["customer"], {"customer": "customer"}),
        (["order", "customer"], {}),
        (["order", "household"], {}),
        (["order", "customer"], {"basket": "order"}),
    ],
)
def test_a_pivot_table_loses_its_margins_whatever_its_index(rows, options):
    sales = LONG.assign(customer=LONG["order"] + 10, household=LONG["order"] // 2)
    table = pd.crosstab([sales[name] for name in rows], sales["item"], margins=True)
    assert list(ppfm.Baskets(table, **options)) == SHOP


def test_split_reads_the_strings_in_a_column_of_lists():
    frame = pd.DataFrame({"items": [["jam", "milk", "tea"], "milk", "jam,tea", ["milk", "tea"]]})
    assert list(ppfm.Baskets(frame, split=",")) == SHOP


def test_a_one_hot_array_is_not_copied():
    matrix = np.eye(20_000, 100)
    tracemalloc.start()
    baskets = ppfm.Baskets(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert baskets.counts().tolist() == [1] * 100
    assert peak < matrix.nbytes / 2
