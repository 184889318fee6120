import gzip

import numpy as np
import pandas as pd
import pytest

import ppfm

SHOP = [("crème", "whole milk"), ("007", "NA", "null"), ("whole milk",)]
CLEAN = "whole milk,crème\n007,NA,null\nwhole milk\n"
NUMBERS = [("1", "2", "10"), ("2",), ("3", "10"), ("1", "3")]
LONG = "7,whole milk\n8,007\n7,crème\n8,NA\n8,null\n9,whole milk\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="x.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(ppfm.read_baskets(tmp_path / name, **options))

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        *(CLEAN.replace(",", mark) for mark in (";", "\t", "|", " , ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",,\n,,\n")),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "# exported, by hand\n" + CLEAN,
        CLEAN.replace("è", "e\u0300").replace(" ", "\xa0", 1),
        CLEAN.replace("crème", "crème,Whole Milk"),
        "Items\n" + CLEAN,
        "Item 1,ITEM 2,item3\n" + CLEAN,
        "Sales\nTID,Item1,Item2,Item3\n1,whole milk,crème,\n2,007,NA,null\n3,whole milk,,\n",
        '"whole milk", "crème"\n"007","NA","null","NA"\n"whole milk"\n',
        "Order ID,Product\n" + LONG,
        "Sales\n\nINVOICE_NO;ITEM\n" + LONG.replace(",", ";"),
    ],
)
def test_a_shops_file_as_people_save_it(read, content):
    assert read(content) == SHOP


@pytest.mark.parametrize("name", ["x.dat", "x.csv"])
@pytest.mark.parametrize(
    "content",
    [
        "1 2 10 \n2 \n3 10 \n1 3 \n",
        "\n 10  2 1 1\r\n\r\n2\r\n3 10\r\n1 3",
        "1\t2 10\n2\n3 10\n1 3\n",
        "1,2,10\n2\n3,10\n1,3\n",
        "# a note, with a comma\n1 2 10\n2\n3 10\n1 3\n",
        "Sales, May 2020\n1 2 10\n2\n3 10\n1 3\n",
    ],
)
def test_a_fimi_file_as_people_save_it(read, content, name):
    assert read(content, name) == NUMBERS


@pytest.mark.parametrize(
    "content",
    [
        "a,b,c\n1,0,1\n0,0,0\n0,1,1\n",
        "Sales\na;b;c\nTrue;False;TRUE\nFalse;False;False\n\nFalse;True;True\n",
        ",a,b,c\n0,2,0,1\n1,0,0,0\n2,0,7,1\n",
        "id,a,b,c\nx1,1,0,1\nx2,0,0,0\nx3,0,1,1\n",
    ],
)
def test_a_matrix(read, content):
    assert read(content) == [("a", "c"), (), ("b", "c")]


@pytest.mark.parametrize("index", [False, True])
def test_numbered_items_as_pandas_saves_them(read, index):
    rows = [("103", "105", "106"), ("105",), ("103", "106"), ("106",)] * 3
    frame = pd.DataFrame([dict(enumerate(map(int, row))) for row in rows])
    assert read(frame.to_csv(index=index)) == read(frame.to_csv(index=False, header=False)) == rows
    long = pd.Series(rows).explode()
    assert read(pd.crosstab(long.index, long).rename_axis("order").to_csv(index=index)) == rows


def test_a_matrix_as_numpy_and_r_save_it(read, tmp_path):
    np.savetxt(tmp_path / "m.txt", [[1, 0, 1], [0, 0, 1], [1, 1, 0]])
    assert list(ppfm.read_baskets(tmp_path / "m.txt")) == [("1", "3"), ("3",), ("1", "2")]
    rows = read('"whole milk" "tea" "jam"\n1 0 0\n0 1 1\n1 1 0\n0 0 1\n', "x.txt")
    assert rows == [("whole milk",), ("tea", "jam"), ("whole milk", "tea"), ("jam",)]


def test_a_header_above_numbered_columns_is_no_basket(read):
    assert read("user,movie\n" + LONG, basket=1, item=2) == SHOP
    assert read("TID,Items\nt1,a,b\nt2,a\n", basket=1) == [("a", "b"), ("a",)]


def test_other_forms(read):
    assert read(gzip.compress(CLEAN.encode()), "x.csv.gz") == SHOP
    assert read("whole milk\ntea\n") == [("whole milk",), ("tea",)]
    assert read('"a, b",c\nc\n') == [("a, b", "c"), ("c",)]
    assert read("a,A,12b,12B\n") == [("12B", "12b", "A", "a")]
    assert read("a, b\na, b\tc\n", "x.tsv") == [("a, b",), ("a, b", "c")]
    assert read("a b\nb\n", "x.txt") == [("a", "b"), ("b",)]
    assert read("@ITEM=1=red apple\n1 2\n", "x.txt") == [("2", "red apple")]
    assert read("0 1 1\n1 0 0\n1 0 1\n", "x.txt") == [("2", "3"), ("1",), ("1", "3")]
    assert (
        read(LONG, basket=1, item=2) == read("who,what\n" + LONG, basket="Who", item="what") == SHOP
    )
    assert read("t1,a,b\nt2,a\n", basket=1) == [("a", "b"), ("a",)]
    assert read("a,b\n" * 12, layout="ragged") == [("a", "b")] * 12


def test_distorted_text_keeps_its_empty_baskets(read):
    noise = ppfm.Distortion(p=0.5, q=0.97)
    assert read("\n1 2\n\n", "x.dat", distortion=noise) == [(), ("1", "2"), ()]
    assert read("\na,b\n\n", distortion=noise) == [(), ("a", "b"), ()]
    assert read("caviar\n\na,b\na\n", distortion=noise) == [("caviar",), (), ("a", "b"), ("a",)]
    assert read("a,b,c\n1,,1\n,,\n", layout="matrix", distortion=noise) == [("a", "c"), ()]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        (" \n\n", {}, "empty"),
        (b"PK\x03\x04\x00\x00\x81\x00\x00", {}, "not a zip file"),
        (b"\x89PNG\x00\x00\x81\x00\x00", {}, "not text"),
        ('a,b\n"c,d\ne\n', {}, "Line 2"),
        ('"a,b"\n"a,c"\na\n', {}, "whole list in one cell"),
        ("who,what,coupon\n" + "7,tea,\n8,jam,c1\n" * 9, {}, "--basket .* --item"),
        (
            LONG.replace("NA", "a").replace("null", "b").replace("007", "c") * 2,
            {},
            "--basket .* --item",
        ),
        ("".join(f"{at // 2} {at}\n" for at in range(20)), {}, "--basket .* --item"),
        ("".join(f"t{at},a,b{',c' * (at % 2)}\n" for at in range(30)), {}, "may hold ids"),
        ("order,item\n1,a\n,b\n", {}, "row 3 has an item but no basket"),
        ("id,items\n1,a b\n2,a\n", {}, "no basket has two rows"),
        ("order,item\n" + LONG, {"item": "nope"}, "no column 'nope'"),
        ("a,b\n1,0\n0,oops\n", {"layout": "matrix"}, "column 'b' has 'oops'"),
        (CLEAN, {"layout": "wide"}, "Choose from"),
    ],
)
def test_what_is_bad_or_ambiguous_is_refused(read, content, options, message):
    with pytest.raises(ppfm.InputError, match=message):
        read(content, **options)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path / "none.ppfm", tmp_path):
        with pytest.raises(ppfm.InputError, match="Cannot read"):
            ppfm.read_baskets(path)
