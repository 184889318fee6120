"""Counts of frequent itemsets in public data sets, as pyfim computes them."""

import pandas as pd
import pytest

import ppfm

KNOWN = {
    "retail.dat": (88_162, 16_470, {441: 580, 89: 7_589, 18: 67_186}),
    "chess.dat": (3_196, 75, {2238: 48_731, 1598: 1_272_932}),
    "mushroom.dat": (8_124, 119, {1625: 53_583, 813: 574_431}),
    "T10I4D100K.dat": (100_000, 870, {500: 1_073, 100: 27_532}),
    "bms1.txt": (59_601, 497, {149: 565, 60: 3_991}),
    "groceries.csv": (9_835, 169, {99: 333, 10: 13_492}),
    "Groceries_onehot.tsv.gz": (9_835, 169, {99: 333, 10: 13_492}),
    "BreadBasket_DMS.csv": (9_531, 95, {96: 63}),
    "online_retail_2010-12-01.csv": (136, 1_348, {8: 43}),
    "online_retail.csv.gz": (20_728, 3_941, {415: 353}),
    "spmf_contextPasquierWithNames.txt": (5, 5, {2: 15}),
}
COLUMNS = {"BreadBasket_DMS.csv": {"basket": 3, "item": 4}}


@pytest.mark.parametrize("name", KNOWN)
def test_known_answers(real_data, name):
    length, width, answers = KNOWN[name]
    baskets = ppfm.read_baskets(real_data / "baskets" / name, **COLUMNS.get(name, {}))
    assert (len(baskets), len(baskets.items)) == (length, width)
    assert {least: len(ppfm.mine(baskets, min_count=least)) for least in answers} == answers
    least = max(answers)
    expected = ppfm.mine(baskets, min_count=least).supports()
    for algorithm in ("apriori", "bemask"):
        assert ppfm.mine(baskets, min_count=least, algorithm=algorithm).supports() == expected


def test_a_table_without_a_header_is_not_taken_for_baskets(real_data):
    with pytest.raises(ppfm.InputError, match="--basket 3 --item 4"):
        ppfm.read_baskets(real_data / "baskets" / "BreadBasket_DMS.csv")


def test_online_retails_customers(real_data):
    customers = ppfm.read_baskets(real_data / "baskets" / "online_retail.csv.gz").origin.customers
    assert ((customers >= 0).sum(), customers.max() + 1) == (18_536, 4_339)


def test_the_two_forms_of_groceries_agree_with_their_frames(real_data):
    folder = real_data / "baskets"
    ragged = pd.read_csv(folder / "groceries.csv", header=None, names=range(32))
    matrix = pd.read_csv(folder / "Groceries_onehot.tsv.gz", sep="\t", header=None)
    for frame in (ragged, matrix):
        assert len(ppfm.mine(ppfm.Baskets(frame), min_count=99)) == 333


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_a_shops_export_in_other_formats(real_data, tmp_path, suffix):
    path = real_data / "baskets" / "online_retail_2010-12-01.csv"
    frame = pd.read_csv(path, parse_dates=["InvoiceDate"])
    (frame.to_excel if suffix == "xlsx" else frame.to_parquet)(copy := tmp_path / f"x.{suffix}")
    assert (
        list(ppfm.read_baskets(copy)) == list(ppfm.Baskets(frame)) == list(ppfm.read_baskets(path))
    )
