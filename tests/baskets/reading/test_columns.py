"""The columns that name a basket's customer and an item's label."""

import io

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from advice import follow
from hypothesis import given
from hypothesis import strategies as st

import ppfm
from ppfm.baskets.reading.spool import canonical

SHOP = [("jam", "tea"), ("tea",), ("jam",), ("tea",)]
FORMS = {
    "long": "Order,Customer ID,Item\n1,,tea\n1,70,jam\n2,80,tea\n3,NULL,jam\n4,70.0,tea\n",
    "ragged": "Customer ID,Item 1,Item 2\n70,tea,jam\n80,tea,\n,jam,\n70,tea,\n",
    "matrix": "Customer ID,jam,tea\n70,1,1\n80,0,1\n,1,0\n70,0,2\n",
    "lists": 'Order,Customer ID,Items\n1,70,"tea,jam"\n2,80,tea\n3,,jam\n4,70,tea\n',
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "x.csv").write_text(content)
        return ppfm.read_baskets(tmp_path / "x.csv", **options)

    return read


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", [None, pd.DataFrame, pl.from_pandas, pa.table])
def test_customers_in_each_layout_and_kind_of_table(read, form, kind):
    def load(content, **options):
        if kind is None:
            return read(content, **options)
        return ppfm.Baskets(kind(pd.read_csv(io.StringIO(content))), **options)

    renamed = FORMS[form].replace("Customer ID", "Card")
    for baskets in (load(FORMS[form]), load(renamed, customer="Card")):
        assert list(baskets) == SHOP
        assert baskets.origin.customers.tolist() == [0, 1, -1, 0]
        assert baskets.origin.customers.dtype == "int32"
    without = load(FORMS[form], customer=0)
    assert (list(without), without.origin.customers) == (SHOP, None)


def test_customers_beside_lists_and_without_a_header(read):
    frame = pd.DataFrame({"customer": ["ann", "bo", None, "ann"], "bought": map(list, SHOP)})
    headless = read("ann,jam,tea\nbo,tea\n\n,jam\nann,tea\n", customer=1)
    for baskets in (ppfm.Baskets(frame), headless):
        assert (list(baskets), baskets.origin.customers.tolist()) == (SHOP, [0, 1, -1, 0])


@pytest.mark.parametrize("form", FORMS)
def test_customers_in_a_frames_index(form):
    baskets = ppfm.Baskets(pd.read_csv(io.StringIO(FORMS[form])).set_index("Customer ID"))
    assert (list(baskets), baskets.origin.customers.tolist()) == (SHOP, [0, 1, -1, 0])


def test_a_polars_column_of_lists():
    assert list(ppfm.Baskets(pl.DataFrame({"bought": list(map(list, SHOP))}))) == SHOP


def test_a_given_layout_never_splits_a_name(read):
    baskets = read('order,item\n1,"salt, pepper"\n2,"salt, pepper"\n', layout="long")
    assert baskets.items == ("salt, pepper",)


def test_whether_spellings_merge_depends_on_no_other_item(read):
    assert len(read("7,7.0,straße,strasse\n").items) == 2


def test_a_basket_with_two_customers_is_refused(read):
    apart, together = follow(lambda: read("Order,Customer,Item\n1,ann,tea\n1,bo,jam\n1,bo,tea\n"))
    assert (apart, together) == ([("tea",), ("jam", "tea")], [("jam", "tea")])


def test_the_customers_of_a_store_can_be_set_aside(read, tmp_path):
    read(FORMS["long"]).save(tmp_path / "x.ppfm")
    assert ppfm.read_baskets(tmp_path / "x.ppfm").origin.customers.tolist() == [0, 1, -1, 0]
    assert ppfm.read_baskets(tmp_path / "x.ppfm", customer=0).origin.customers is None
    with pytest.raises(ppfm.InputError, match="no column 'anything'"):
        ppfm.read_baskets(tmp_path / "x.ppfm", customer="anything")
    read(FORMS["long"], customer=0).save(tmp_path / "y.ppfm")
    with pytest.raises(ppfm.InputError, match="no column 'Customer ID'"):
        ppfm.read_baskets(tmp_path / "y.ppfm", customer="Customer ID")


def test_one_line_says_what_was_read(read, caplog):
    caplog.set_level("INFO", "ppfm")
    read(FORMS["long"])
    assert caplog.messages == [
        "Read x.csv (ASCII text, long layout, item column 'Item', basket column 'Order', customer "
        "column 'Customer ID'): 4 baskets of 2 items, most often ['tea', 'jam']."
    ]


def test_labels_replace_codes_and_never_merge_them(read):
    rows = "1,10,Tea\n1,20,Mug\n2,10,damaged\n2,30,MUG\n3,10,Tea\n3,40,\n"
    content = "InvoiceNo,StockCode,Description\n" + rows
    frame = pd.read_csv(io.StringIO(content))
    for baskets in (read(content, label="Description"), ppfm.Baskets(frame, label=3)):
        assert list(baskets) == [("Mug (20)", "Tea"), ("MUG (30)", "Tea"), ("40", "Tea")]
        assert baskets.origin.renamed
    with pytest.raises(ppfm.InputError, match="long layout"):
        read(FORMS["ragged"], label=2)


@given(st.lists(st.text("tTeé7 .0", max_size=4), min_size=1, max_size=8))
def test_no_two_items_of_a_file_share_a_canonical_form(tmp_path_factory, labels):
    (path := tmp_path_factory.getbasetemp() / "labels.csv").write_text(",".join(["x", *labels]))
    items = ppfm.read_baskets(path, layout="ragged", header_rows=0, ignore=0).items
    assert sorted(map(canonical, items)) == sorted({*map(canonical, ["x", *labels])} - {""})


@pytest.mark.parametrize("names", [("ann", "ann", "bo"), (7, 7, 8)])
def test_a_customer_s_baskets_may_stand_together(read, names):
    content = "customer,item1,item2\n{},tea,jam\n{},tea,\n{},jam,\n".format(*names)
    for baskets in (read(content), ppfm.Baskets(pd.read_csv(io.StringIO(content)))):
        assert (list(baskets), baskets.origin.customers.tolist()) == (SHOP[:3], [0, 0, 1])


def test_a_store_may_be_the_customer(read):
    baskets = read("Store,Order,Item\na,1,tea\na,1,jam\nb,2,tea\n", customer="Store")
    assert baskets.origin.customers.tolist() == [0, 1]


def test_only_the_items_of_a_matrix_decide_their_spelling(read):
    assert read("order,1.0,2.0,3.0\n11,1,0,1\n12,0,1,1\n13,1,1,0\n").items == ("1", "2", "3")
