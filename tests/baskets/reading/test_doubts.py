"""Tables that would give plausible but wrong baskets if they were taken at face value."""

import pytest

import ppfm

BASKETS = [("jam", "milk", "tea"), ("milk",), ("jam", "tea"), ("milk", "tea")] * 3
LINES = [(n, at, item) for n, row in enumerate(BASKETS) for at, item in enumerate(row, 1)]
PAIRS = [(n, item, int(item in row)) for n, row in enumerate(BASKETS) for item in BASKETS[0]]


def read(tmp_path, lines, **options):
    (path := tmp_path / "x.csv").write_text("\n".join(lines))
    return list(ppfm.read_baskets(path, **options))


def test_a_line_under_the_header_is_no_basket(tmp_path):
    rows = [f"{n},{item}" for n, _, item in LINES]
    assert read(tmp_path, ["order,item", "-----,----", *rows]) == BASKETS


def test_the_fimi_layout_splits_at_spaces_whatever_the_suffix(tmp_path):
    assert read(tmp_path, map(" ".join, BASKETS), layout="fimi") == BASKETS


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("Order,Item,Material", LINES, "number the rows"),
        ("item_id,order_id,name", [(at, n, x) for at, (n, _, x) in enumerate(LINES)], "number the"),
        ("order,item,n", PAIRS, "every item"),
        ("Sold,Bill,Item", [(f"2020-05-1{n // 3}", n % 3, x) for n, _, x in LINES], "differ in"),
        ("", [(*row, f"{n}.50") for n, row in enumerate(BASKETS)], "ends in an amount"),
    ],
)
def test_a_doubt_stops_the_read(tmp_path, header, rows, message):
    with pytest.raises(ppfm.InputError, match=message):
        read(tmp_path, [header, *(",".join(map(str, row)) for row in rows)])


def test_a_mark_that_splits_nothing_does_not_hide_lists(tmp_path):
    (path := tmp_path / "tags.csv").write_text("user,url,tag\nu,r,war|vote\n")
    with pytest.raises(ppfm.InputError, match="splits no cell"):
        ppfm.read_tags(path, split=";")
