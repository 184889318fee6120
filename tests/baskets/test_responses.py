import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import ppfm

SHOP = ["tea", "whole milk", "jam"]
EXACT = {"p": 1, "q": 0.999998, "seed": 0}


def respond(basket, items=SHOP, **setting):
    return ppfm.distort_basket(basket, items=items, **(EXACT | setting))


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "all.csv").write_text(text, encoding="utf-8", newline="")
        return ppfm.read_baskets(tmp_path / "all.csv", **options)

    return read


def test_flip_rates_of_unseeded_responses():
    lines = [respond(["tea"], p=0.6, q=0.9, seed=None) for _ in range(3000)]
    collected = ppfm.Baskets(lines)
    assert (len(collected), collected.private) == (3000, True)
    assert collected.distortion == ppfm.Distortion(p=0.6, q=0.9)
    for item, rate in {"tea": 0.6, "jam": 0.1, "whole milk": 0.1}.items():
        assert stats.binomtest(collected.granule(item).count(), 3000, rate).pvalue > 1e-8


@given(st.lists(st.text(min_size=1), min_size=1, max_size=6, unique=True), st.data())
def test_any_labels_come_back_and_a_response_is_one_plain_cell(items, data):
    baskets = data.draw(st.lists(st.sets(st.sampled_from(items)), min_size=1, max_size=3))
    lines = [respond(basket, items) for basket in baskets]
    assert list(map(set, ppfm.Baskets(lines))) == baskets
    assert not re.search(r"[\s,;\"']", "".join(lines))


def test_a_response_tells_nothing_of_the_order_or_spelling_that_went_in():
    assert respond(["TEA", "jam", "jam"]) == respond(["jam", "tea"], SHOP[::-1])
    assert respond([1], range(3)) == respond(["1"], ["2", "1", "0"])


def test_padding_is_no_item():
    nan = float("nan")
    assert respond(["tea", None, nan], [*SHOP, nan, None]) == respond(["tea"])


@pytest.mark.parametrize("layout", [None, "fimi", "ragged"])
@pytest.mark.parametrize(
    "form",
    [
        "{}\n{}\n{}\n",
        "{}{}{}",
        "sep=;\nYour basket?\n{};\n{};\n{};",
        "\n{}\r\n\r\n{}\n\ufeff{}",
        'Your answer\n"{}"\n"{}",\n{}',
    ],
)
def test_collected_lines_open_as_distorted_and_keep_empty_baskets(read, form, layout):
    collected = read(form.format(*map(respond, [[], SHOP[:2], []])), layout=layout)
    assert list(collected) == [(), ("tea", "whole milk"), ()]
    assert (collected.distortion.p, collected.private) == (1, False)


def test_a_column_of_responses_is_baskets():
    assert list(ppfm.Baskets(pd.Series([respond(["jam"]), respond([])]))) == [("jam",), ()]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (respond([], q=0.9), "Line 2 .* different settings"),
        (respond([], [*SHOP[:2], "salt"]), "Line 2 .* different settings"),
        (respond([], seed=None), "Line 2 .* different settings"),
        ("tea,jam", "Line 2 .* plain basket"),
        (respond(SHOP)[:-4], "Line 2 .* cut"),
        (respond(SHOP)[:-4] + respond([]), "Line 2 .* cut"),
        (respond([]).replace("ppfm1", "ppfm2"), "Line 2 .* different settings"),
        (respond([]).replace("p=1.0", "p=7"), "Line 2 .* different settings"),
        (respond([]).replace("[]", "[salt]"), "outside their catalogue"),
    ],
)
def test_a_line_that_does_not_belong_is_refused(read, line, message):
    with pytest.raises(ppfm.InputError, match=message):
        read(f"{respond(SHOP)}\n{line}\n")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("ppfm1", "ppfm2", "upgrade"), ("p=1.0", "p=1.0.0", "damaged"), ("p=1.0", "p=7", "p is 7")],
)
def test_settings_that_cannot_be_read_are_refused(read, old, new, message):
    with pytest.raises(ppfm.InputError, match=message):
        read(respond(SHOP).replace(old, new))


def test_responses_are_not_read_as_plain_or_under_another_distortion(read):
    with pytest.raises(ppfm.InputError, match="plain basket"):
        read("tea,jam\n" * 5 + respond(SHOP))
    with pytest.raises(ppfm.InputError, match="carry"):
        read(respond(SHOP), distortion=ppfm.Distortion(p=0.9, q=0.9))
    with pytest.raises(ppfm.InputError, match="already distorted"):
        ppfm.distort(read(respond(SHOP)), item_epsilon=1)


@pytest.mark.parametrize(
    ("basket", "items", "message"),
    [
        ("tea", SHOP, "the basket as a list"),
        ({"tea": 0}, SHOP, "the basket as a list"),
        (["salt"], SHOP, "lacks 'salt'"),
        ([], [], "is empty"),
        ([], [1, "1"], "read the same"),
        ([], None, "items as a list"),
    ],
)
def test_bad_input_is_refused(basket, items, message):
    with pytest.raises(ppfm.InputError, match=message):
        respond(basket, items)
