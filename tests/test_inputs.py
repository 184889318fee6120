"""Small invented files, in the shapes of files that people have published."""

from collections import Counter
from itertools import chain
from pathlib import Path

import pandas as pd
import pytest
from advice import contents, follow

import ppfm

FOLDER = Path(__file__).parent / "fixtures" / "inputs"


def tally(baskets):
    return len(baskets), Counter(chain(*baskets))


@pytest.mark.parametrize(
    ("name", "length", "counts"),
    [
        ("gbk.csv", 3, {"果酱": 3, "茶叶": 2, "面包": 1}),
        ("item-named-all.csv", 5, {"All": 5, "Tide": 2, "Persil": 2}),
        ("returns.csv", 2, {"mug": 2, "jar": 1}),
        ("order-lines.csv", 3, {"plain_m": 3, "veg_l": 2}),
        ("two-columns.csv", 3, {"tea": 3, "jam": 1, "bun": 1}),
        ("id-and-list.csv", 3, {"jam": 3, "tea": 2, "bun": 1}),
        ("quantities.basket", 3, {"tea": 3, "jam": 2, "bun": 2}),
        ("orange.tab", 3, {"tea": 2, "jam": 2, "bun": 2}),
    ],
)
def test_baskets_that_need_no_option(name, length, counts):
    assert tally(ppfm.read_baskets(FOLDER / name)) == (length, counts)


@pytest.mark.parametrize(
    ("name", "length", "counts"),
    [
        ("shop-export.csv", 2, {"Mug": 2, "Tray": 1, "Jar": 1}),
        ("quoted-lists.csv", 5, {"cocoa": 2, "tea": 2, "jam": 2, "bun": 2}),
    ],
)
def test_the_first_advice_reads_the_baskets(name, length, counts):
    assert tally(follow(lambda: ppfm.read_baskets(FOLDER / name))[0]) == (length, counts)


def test_weights_are_no_items():
    with pytest.raises(ppfm.InputError, match=r"mixed with tokens such as '\(0.50\)'"):
        ppfm.read_baskets(FOLDER / "weights.txt")


@pytest.mark.parametrize("name", ["tags-colons.dat", "tags-no-header.csv"])
def test_tags_without_a_header(name):
    expected = [["1", "10", "slow"], ["1", "11", "funny"], ["2", "10", "slow"]]
    tags = ppfm.read_tags(FOLDER / name, columns={"user": 1, "resource": 2, "tag": 3})
    assert contents(tags) == follow(lambda: ppfm.read_tags(FOLDER / name))[0] == expected


def test_a_charset_in_a_url_is_not_the_files(tmp_path):
    rows = [f"u{at},http://a.example/{at},web" for at in range(3000)]
    rows[4] = "u1,http://b.example/search?charset=iso-8859-1,web"
    rows[2000:2002] = "u2,http://a.example/,café", "u3,http://a.example/,北京"
    (tmp_path / "x.csv").write_text("\n".join(["user,resource,tag", *rows]), "utf-8")
    assert set(ppfm.read_tags(tmp_path / "x.csv").to_pandas()["tag"]) == {"web", "café", "北京"}


def test_a_row_without_a_user_is_left_out_and_counted(caplog):
    assert len(ppfm.read_tags(FOLDER / "tags-deleted-user.csv", split="><")) == 4
    assert "1 of 3 rows has no user" in caplog.text


def test_movielens_keeps_its_times():
    assert contents(ppfm.read_tags(FOLDER / "hetrec")) == [
        ["1", "10", "slow", pd.Timestamp(1_200_000_000, unit="s")],
        ["2", "10", "funny", pd.Timestamp(1_200_000_500, unit="s")],
    ]
