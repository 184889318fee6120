"""What is not an item is left out, or refused with an option that then reads the file rightly."""

import json
import random

import pandas as pd
import pytest
from advice import follow
from hypothesis import given, settings
from hypothesis import strategies as st

import ppfm
from ppfm.baskets.loading import read_catalogue

SHOP = [("jam", "milk", "tea"), ("milk",), ("jam", "tea"), ("milk", "tea")] * 3
NUMBERS = [("3", "5", "9"), ("5",), ("3", "9"), ("5", "9")] * 3
ITEMS = ("jam", "milk", "tea")


def table(rows, mark=","):
    return "".join(mark.join(map(str, row)) + "\n" for row in rows)


def padded(rows, fill):
    return [[*row, *[fill] * (3 - len(row))] for row in rows]


def numbered(rows, form="{}"):
    return [[form.format(at), *row] for at, row in enumerate(rows, 1)]


def flags(yes=1, no=0):
    return [[yes if item in row else no for item in ITEMS] for row in SHOP]


RAGGED = table(SHOP)
QUOTED = [[f'"{item}"' for item in row] for row in SHOP]
LONG = [(at, item) for at, row in enumerate(SHOP, 1) for item in row]
LINES = [(at, n, item) for at, row in enumerate(SHOP, 1) for n, item in enumerate(row, 1)]
PEOPLE = ["Ann", "Bo", "Cy", "Di", "Ed", "Flo"] * 2
NAMED = [[name, *row] for name, row in zip(PEOPLE, SHOP, strict=True)]
LISTS = [[f'"{",".join(row)}"'] for row in SHOP]


@pytest.fixture
def read(tmp_path):
    def read(content, name="x.csv", **options):
        (tmp_path / name).write_text(content)
        return list(ppfm.read_baskets(tmp_path / name, **options))

    return read


PLAIN = {
    "products": "Products\n" + RAGGED,
    "title and products": "Shop\nProducts,,\n" + RAGGED,
    "numbered in German": "Artikel 1,Artikel 2,Artikel 3\n" + RAGGED,
    "a count of items": "Item(s),Item 1,Item 2,Item 3\n" + table([len(r), *r] for r in SHOP),
    "named ids": "TID,Items\n" + table(numbered(SHOP)),
    "named ids, padded": "Date,TID,Items,,\n"
    + table(numbered(numbered(padded(SHOP, "")), "2020-05-{}")),
    "shoppers": "Shopper,Items\n" + table(NAMED),
    "ids and shoppers": "ID,Name,Purchases\n" + table(numbered(NAMED)),
    "long, with ids as floats": "order,item\n"
    + table((at if item == "tea" else f"{at}.0", item) for at, item in LONG),
    "long, with the time of each scan": "Order,Time,Item\n"
    + table((at, f"2020-05-01 10:{n:02}", item) for at, n, item in LINES),
    "long, with row ids and codes": "id,order,item,sku\n"
    + table(numbered((at, item, item.upper()) for at, item in LONG)),
    "named addresses": "email,items\n"
    + table([f"{name}@shop.example", *row] for name, *row in NAMED),
    "long, with units": "order,item,Units Sold\n"
    + table((at, item, int(item in row)) for item in ITEMS for at, row in enumerate(SHOP)),
    "long, shipped apart": "Order,Ship Date,Item,Qty Refunded\n"
    + table((at, f"2020-05-1{n}", item, 0) for at, n, item in LINES),
    "joined files": ("Item 1,Item 2,Item 3\n" + table(SHOP[:4])) * 3,
    "R": '"","V1","V2","V3"\n' + table(numbered(padded(QUOTED, "NA"), '"{}"')),
    "Markdown's fences": f"```csv\n{RAGGED}```\n",
    "a count of rows": RAGGED + "\n(12 rows)\n",
    "a total": RAGGED + "Total: 12 baskets",
    "DOS's end of file": RAGGED + "\x1a",
    "comments": table(SHOP[:4]) + "# day 2, morning\n" + table(SHOP[4:]),
    "a Python list a line": "".join(f"{list(row)}\n" for row in SHOP),
    "a JSON list a line": "".join(f"{json.dumps(row)}\n" for row in SHOP),
    "a set a line": "".join(f"{{{','.join(row)}}}\n" for row in SHOP),
    "long, with a total": "order,item\n" + table(LONG) + "Total,24\n",
    "NA padding": table(padded(SHOP, "NA")),
    "nan padding": table(padded(SHOP, "nan")),
    "long, joined": "order,item\n" + table(LONG[:5]) + "order,item\n" + table(LONG[5:]),
    "long, with flags": "order_id,product_id,new,gift\n" + table((*row, 1, 1) for row in LONG),
    "long, melted": "order,item,value\n"
    + table((at, item, item in row) for item in ITEMS[::-1] for at, row in enumerate(SHOP)),
    "long, with noughts and returns": "order,item,qty\n"
    + table((*row, 2) for row in LONG)
    + "2,jam,0\n4,jam,-1\nC13,tea,(2)\n",
    "ticks": table([ITEMS, *flags("x", "")]),
    "quantities with gaps": table([ITEMS, *flags(7, "")]),
    "quantities with NA": table([ITEMS, *flags(7, "NA")]),
    "quantities": table([ITEMS, *flags(2.5)]),
    "R's row names": table([ITEMS, *numbered(flags())], "\t"),
    "ids, dates and a row of totals": table(
        [("Order", "Date", *ITEMS)]
        + [(at, "1 May 2020", *row) for at, row in enumerate(flags(2), 101)]
        + [("Total", "", 12, 18, 18)]
    ),
    "a title that names the items": "Leeds,Products\n" + RAGGED,
    "ids and lists": "id,items\n" + table(numbered(LISTS)),
    "ids and lines of a list": "id,items\n"
    + table(numbered(['"' + "\n".join(row) + '"'] for row in SHOP)),
    "two columns": "who,what\n" + table(LONG),
    "two columns without a header": table(LONG),
    "double colons": table([("TRX_ID", "Lineitem name"), *LONG], "::"),
    "a row of units": table([ITEMS, ("kg", "l", "kg"), *flags()]),
    "a last separator": table([ITEMS, *flags()]).replace("\n", ",\n"),
}


@pytest.mark.parametrize("form", PLAIN)
def test_what_is_plain_is_read(read, form):
    assert read(PLAIN[form]) == SHOP


UNCLEAR = {
    "title": "Corner Shop\n" + RAGGED,
    "lower-case title": "sales 2020\n" + RAGGED,
    "two titles and a gap": "Shop report\nSales: May, 2020\n\n" + RAGGED,
    "two titles": "Shop\nMay\n" + RAGGED,
    "unknown header": "first,second,third\n" + RAGGED,
    "remarks": table(
        [["first", "second", "third", "Remarks"], *([*row, "paid"] for row in padded(SHOP, ""))]
    ),
    "ids": table(numbered(SHOP)),
    "coded ids": table(numbered(SHOP, "T{}00")),
    "names": table(NAMED),
    "ids and names": table(numbered(NAMED)),
    "dates": table(["01/05/2020", *row] for row in SHOP),
    "ids and dates": table(numbered(numbered(SHOP, "2020-05-{} 10:00"))),
    "dates and addresses": table(["2020-05-01", "c@shop.example", *row] for row in SHOP),
    "addresses": table([*row, "c@shop.example"] for row in padded(SHOP, "")),
    "lists": table(LISTS),
    "R's lists": table([f'"{{{",".join(row)}}}"'] for row in SHOP),
    "Python's lists": ",bought\n" + table(numbered([f'"{list(row)}"'] for row in SHOP)),
    "noughts after names": table([*row, *[0] * (9 - len(row))] for row in SHOP),
    "amounts": table([(*ITEMS, "paid"), *((*row, 5 + sum(row)) for row in flags())]),
    "line numbers beside names": "Order,Item #,Item Name\n" + table(LINES),
    "row ids beside codes": "item_id,order_id,sku\n" + table(numbered(LONG)),
    "codes with gaps": "Order,SKU,Description\n"
    + table((at, item * (item != "jam"), item) for at, item in LONG),
    "two kinds of basket": "Invoice,Order,Item\n" + table((at // 4, at, item) for at, item in LONG),
    "receipts that restart each day": "Date,Receipt,Item\n"
    + table((f"2020-05-1{at // 4}", at % 4, item) for at, item in LONG),
    "receipts of two shops": "Store,Receipt,Item\n"
    + table((at % 2, at // 2, item) for at, item in LONG),
    "receipts of two customers": "Customer,Receipt,Item\n"
    + table((at % 2, at // 2, item) for at, item in LONG),
    "members and days": "Member_number,Date,itemDescription\n"
    + table((at % 4, f"1-{1 + at // 4}-2015", item) for at, item in LONG),
    "a till's log": table(("2016-10-30", f"10:{at:02}", at, item) for at, item in LONG),
    "unknown names": "who,what,paid\n" + table((at, item, "2.50") for at, item in LONG),
    "named baskets out of order": table(
        ("abcdefghijkl"[at - 1], item) for at, item in sorted(LONG, key=lambda row: row[1] == "tea")
    ),
    "words with spaces between": table(SHOP, " "),
    "purchases with spaces between": table([("order", "item"), *LONG], " "),
    "names for flags": table([ITEMS, *([x * (x in row) for x in ITEMS] for row in SHOP)]),
    "purchases out of order": table(sorted(LONG, key=lambda row: row[0] > 1 and row[1] == "tea")),
}


@pytest.mark.parametrize("form", UNCLEAR)
def test_what_is_unclear_gets_advice_that_reads_it(read, form):
    assert SHOP in follow(lambda: read(UNCLEAR[form]))


@pytest.mark.parametrize(
    "content",
    [
        table(padded(NUMBERS, 0)),
        table(numbered(NUMBERS), " "),
        table(((at, item) for at, row in enumerate(NUMBERS, 11) for item in row), " "),
        "a,b,c\n" + table(padded(NUMBERS, "")),
    ],
)
def test_unclear_numbers(read, content):
    assert NUMBERS in follow(lambda: read(content))


def test_under_the_command_the_advice_repeats_what_was_typed(read, monkeypatch):
    monkeypatch.setattr("sys.argv", ["/bin/ppfm", "convert", "my shop.csv", "x.ppfm"])
    with pytest.raises(ppfm.InputError, match=r"ppfm convert 'my shop.csv' x.ppfm --ignore 1\n"):
        read(UNCLEAR["ids"])


@pytest.mark.parametrize("item", ["caviar", "Caviar", "All", "Total", "date", "ticket"])
def test_no_item_is_treated_by_what_it_is_called(read, item):
    assert [(item,), *SHOP] in follow(lambda: read(f"{item}\n{RAGGED}"))
    assert read(f"{item}\n{RAGGED}{item}\n") == [(item,), *SHOP, (item,)]
    assert read(table([("jam", item), (0, 2), (1, 1), (2, 1)]))[0] == (item,)


@pytest.mark.parametrize("count", [2, 9, 10, 150])
def test_baskets_of_one_size_are_read_however_many(read, count):
    rows = [random.Random(seed).sample(["bun", "egg", *ITEMS], 3) for seed in range(count)]
    assert list(map(set, read(table(rows)))) == list(map(set, rows))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps(SHOP, indent=1), "JSON"),
        ('{"id": 1, "items": ["tea"]}\n', "JSON"),
        ("% shop\n@relation shop\n@attribute tea {t}\n@data\nt\n", "ARFF"),
        ("<table>\n<tr><td>tea</td></tr>\n</table>\n", "HTML"),
        ("%%MatrixMarket matrix coordinate pattern general\n1 1 1\n1 1\n", "Matrix Market"),
        (table((row * 2 for row in flags()), ""), "without separators"),
        ("1 -1 2 -1 -2\n", "sequences"),
    ],
)
def test_what_would_pass_for_baskets_is_named(read, content, message):
    with pytest.raises(ppfm.InputError, match=message):
        read(content)


@pytest.mark.parametrize(("corner", "form"), [("", "T{}"), ("", "Order {}")])
def test_a_matrix_with_an_item_a_row_is_refused(read, corner, form):
    header = [corner, *map(form.format, range(len(SHOP)))]
    content = table([header, *zip(ITEMS, *flags(), strict=True)])
    with pytest.raises(ppfm.InputError, match="Transpose"):
        read(content)
    assert len(read(content, layout="matrix")) == len(ITEMS)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (table(numbered(NAMED)), {"basket": 1}, "column 2 may hold"),
        (
            table(["2020-05-01", "c@shop.example", *row] for row in SHOP),
            {"ignore": 1},
            "column 2 may hold",
        ),
        (table([("a", "b", *ITEMS), *((30, 7, *row) for row in flags())]), {"ignore": 1}, "'b'"),
    ],
)
def test_settling_one_doubt_leaves_the_others(read, content, options, message):
    with pytest.raises(ppfm.InputError, match=message):
        read(content, **options)


def test_purchases_in_any_order_keep_the_commas_in_their_names(read):
    rows = [(at, '"milk, whole"') for at in range(150)] + [(0, "tea")]
    assert follow(lambda: read("order,item\n" + table(rows)))[1][0] == ("milk, whole", "tea")


def test_a_survey_s_question_heads_its_answers(read):
    answers = numbered([[";".join(row)] for row in SHOP], "2020-05-01 10:{:02}")
    assert read(table([["When", "What do you buy?"], *answers]), item=2, split=";") == SHOP


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("order,item\n" + table(LONG) + "NULL,tea\nNULL,jam\n", "NULL or the like"),
        (
            "Receipt,Time,Item\n"
            + table((at % 4, f"2020-05-1{at // 4} 10:0{n}", item) for at, n, item in LINES),
            "differ in 'Time'",
        ),
    ],
)
def test_purchases_that_would_be_grouped_wrongly(read, content, message):
    with pytest.raises(ppfm.InputError, match=message):
        read(content)


@pytest.mark.parametrize("size", [1, 7, 64, 2**19])
def test_only_the_last_line_is_a_footer_and_it_is_reported(read, monkeypatch, caplog, size):
    monkeypatch.setattr("ppfm.files.CHUNK_BYTES", size)
    assert read(RAGGED * 20 + "\x1a") == read(RAGGED * 20 + "(240 rows)\n\n") == SHOP * 20
    assert "'(240 rows)', was left out" in caplog.text
    assert read((RAGGED + "total,3\n") * 20) == [*SHOP, ("3", "total")] * 20
    assert read(RAGGED + "total,3\n", ignore=0) == [*SHOP, ("3", "total")]


def test_items_that_resemble_a_footer_or_a_list_stay(read):
    assert read("tea\ntea,jam\nTotal 0% yogurt\n")[-1] == ("Total 0% yogurt",)
    assert read("(a),(b)\n(a)\n") == [("(a)", "(b)"), ("(a)",)]
    assert read("tea,#1 jam\n#1 jam\n")[-1] == ("#1 jam",)


def test_lists_of_true_and_false_are_not_mined_as_items():
    rows = [[True, False], [True, True]]
    with pytest.raises(ppfm.InputError, match="layout='matrix'"):
        ppfm.Baskets(rows)
    assert list(ppfm.Baskets(rows, layout="matrix")) == [(0,), (0, 1)]


def test_a_catalogue_as_a_spreadsheet_saves_it(tmp_path):
    (path := tmp_path / "items.csv").write_text('tea,,\n"jam, red",,\n,,\n"milk,";\n')
    assert read_catalogue(path) == ["tea", "jam, red", "milk,"]


def test_each_suspicion_can_be_overruled(read):
    assert read("Corner Shop\n" + RAGGED, header_rows=0) == [("Corner Shop",), *SHOP]
    assert read("1,a\n2,a,b\n3,b\n", basket=0) == [("1", "a"), ("2", "a", "b"), ("3", "b")]
    assert read("2020-05-01,a\n", ignore=0) == [("2020-05-01", "a")]


def test_a_few_ids_are_noticed_too(read):
    with pytest.raises(ppfm.InputError, match="may hold ids"):
        read("1,milk,tea\n2,milk\n")


def test_a_row_with_an_id_is_a_basket_even_if_empty(read):
    assert read("TID,Item1,Item2\n1,a,b\n2,,\n,,\n") == [("a", "b"), ()]


def test_na_is_an_item_unless_it_pads(read):
    assert read("EU,NA\nNA\nEU\n") == [("EU", "NA"), ("NA",), ("EU",)]
    assert read("EU,NA\nNA,\nEU,\n") == [("EU", "NA"), ("NA",), ("EU",)]
    assert read('"EU","NA","SA"\n"NA",NA,NA\n') == [("EU", "NA", "SA"), ("NA",)]
    assert read("order,item\n1,NA\n1,EU\n") == [("EU", "NA")]
    padding, item = follow(lambda: read("EU,SA\nEU,NA\n"))
    assert (padding, item) == ([("EU", "SA"), ("EU",)], [("EU", "SA"), ("EU", "NA")])


@pytest.mark.parametrize("ids", ["787", "aba"])
@pytest.mark.parametrize("items", [("milk", "tea", "jam"), ("2", "3", "1")])
def test_two_columns_may_be_purchases_in_any_order(read, ids, items):
    rows = list(zip(ids, items, strict=True))
    ways = follow(lambda: read(table(rows)))
    assert ways[0] == [(items[2], items[0]), (items[1],)]
    assert list(map(set, ways[-1])) == list(map(set, rows))
    for names in (None, ["who", "what"]):
        with pytest.raises(ppfm.InputError, match="names the basket"):
            ppfm.Baskets(pd.DataFrame(rows, columns=names))


def test_numbered_purchases_whose_ids_are_also_items(read):
    rows = [(at % 7, at % 5) for at in range(35)]
    assert follow(lambda: read(table(rows)))[0] == [tuple("01234")] * 7


def test_a_single_column_with_spaces_can_be_read_both_ways(read):
    words, names = follow(lambda: read("whole milk\noat milk\ntea\n"))
    assert (words[0], names[0]) == (("milk", "whole"), ("whole milk",))


def test_a_separator_that_comes_late(read):
    content, expected = "tea\n" * 400 + "jam;tea\n", [("tea",)] * 400 + [("jam", "tea")]
    assert expected in follow(lambda: read(content))
    assert expected in follow(lambda: read(content, "x.txt"))


@pytest.mark.parametrize("content", ["1 2\n3\n" * 200 + "1,2\n", "a b\nb c d\n" * 9 + "a b|c\n"])
def test_a_rare_mark_among_spaces_is_not_taken_for_the_separator(read, content):
    with pytest.raises(ppfm.InputError, match="separator="):
        read(content, "x.dat")
    assert len(read(content, "x.dat", separator="space")[0]) == 2


@pytest.mark.parametrize(("yes", "no"), [(1, 0), (True, False), ("yes", "no")])
def test_the_smallest_matrices(read, yes, no):
    assert read(f"a,b\n{yes},{no}\n{no},{yes}\n") == [("a",), ("b",)]
    assert read(f"a\n{yes}\n{no}\n") == [("a",), ()]


def test_a_repeated_one_is_no_matrix(read):
    assert read("1 2\n1 1 2\n") == [("1", "2")] * 2


def test_three_quantities_are_no_ids(read):
    assert read("a,b,c\n2,0,1\n0,0,1\n1,1,0\n") == [("a", "c"), ("c",), ("a", "b")]


def test_a_header_that_may_be_a_purchase(read):
    content = "who,what\nann,tea\nann,jam\nbo,tea\n"
    assert follow(lambda: read(content))[0] == [("jam", "tea"), ("tea",)]


@pytest.mark.parametrize(
    "items", ["abcdefntxy", "0123456", [f"item {n}" for n in range(30)], ["I1", "I2", "I3", "I4"]]
)
def test_ordinary_baskets_raise_no_suspicion(read, items):
    draw = random.Random(0)
    for count in [1, 2, 3, 5, 8, 15, 120] * 4:
        rows = [draw.sample(items, draw.randint(1, 4)) for _ in range(count)]
        rows.append(rows[0])  # or a lone first item could be a title
        is_spaced_column = " " in items[0] and max(map(len, rows)) == 1  # which is a true doubt
        baskets = read(table(rows), separator="," if is_spaced_column else None)
        assert list(map(set, baskets)) == list(map(set, rows))


CELLS = [*'01127ab,,,;\t "\n\n\n#-', "NA", "item", "order", "Item 1", "2020-01-01", "sep=;\n"]
OPTIONS = {
    "layout": st.sampled_from(["fimi", "ragged", "long", "matrix"]),
    "basket": st.sampled_from([0, 1, 2, "order"]),
    "item": st.sampled_from([0, 2, "item"]),
    "customer": st.integers(0, 2),
    "label": st.just(3),
    "ignore": st.integers(0, 2),
    "header_rows": st.integers(0, 3),
    "split": st.just(";"),
    "distortion": st.just(ppfm.Distortion(p=0.5, q=0.9)),
}
options = st.lists(st.sampled_from(list(OPTIONS)), max_size=3).flatmap(
    lambda names: st.fixed_dictionaries({name: OPTIONS[name] for name in names})
)


@settings(max_examples=200)
@given(st.lists(st.sampled_from(CELLS), max_size=25).map("".join), options)
def test_any_text_gives_baskets_or_an_input_error(tmp_path_factory, content, options):
    (path := tmp_path_factory.getbasetemp() / "any.csv").write_text(content)
    try:
        baskets = ppfm.read_baskets(path, **options)
    except ppfm.InputError as error:
        assert str(error)[0].isupper() or str(error).startswith(str(path))
    else:
        assert "" not in baskets.items
        assert sum(map(len, baskets)) == baskets.counts().sum()
