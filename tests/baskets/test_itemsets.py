import csv
import io
import json
import pickle
from dataclasses import replace

import numpy as np
import openpyxl
import oracles
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import ppfm

some_rows = st.lists(st.lists(st.integers(0, 5), max_size=6), min_size=1, max_size=20)
AWKWARD = [["=1+1", 'a,"b"\n', "é", "x;=2"], ["é", "7", "{}%s"]]


@pytest.fixture(scope="module")
def estimated():
    plain = ppfm.quest("T6I3D5KN30", patterns=15)
    return ppfm.mine(ppfm.distort(plain, p=0.7, q=0.95, seed=0), 0.05)


def test_the_frame_has_labels_as_given_and_the_highest_support_first():
    frame = ppfm.mine([[("a", 1), 2.5], [2.5], []], min_count=1).to_pandas()
    assert list(frame.columns) == ["support", "itemsets", "low", "high"]
    assert frame.itemsets.tolist() == [{2.5}, {("a", 1)}, {2.5, ("a", 1)}]
    expected = [2 / 3, 1 / 3, 1 / 3]
    assert frame.support.tolist() == frame.low.tolist() == frame.high.tolist() == expected


@given(some_rows, st.sampled_from([{"min_count": 1}, {"min_count": 3}]))
def test_closed_and_maximal_follow_their_definitions(rows, goal):
    found = ppfm.mine(rows, **goal)
    every = found.supports()
    above = {each: [every[other] for other in every if each < other] for each in every}
    closed = {each: every[each] for each in every if every[each] not in above[each]}
    maximal = {each: every[each] for each in every if not above[each]}
    assert found.closed().supports() == found.closed().closed().supports() == closed
    assert found.maximal().supports() == found.closed().maximal().supports() == maximal
    assert len(found.closed()) == sum(found.closed().count_by_size().values()) == len(closed)


def test_estimates_have_maximal_itemsets_but_no_closed_ones(estimated):
    every = estimated.supports()
    maximal = {each for each in every if not any(each < other for other in every)}
    assert set(estimated.maximal().supports()) == maximal
    with pytest.raises(ppfm.InputError, match="maximal"):
        estimated.closed()


def test_expected_false_sums_the_chances(estimated):
    frame = estimated.to_pandas()
    assert frame.chance.between(0.5, 1).all()
    assert estimated.expected_false == pytest.approx((1 - frame.chance).sum())
    assert f"about {estimated.expected_false:.0f} of them" in repr(estimated)
    assert ppfm.mine([[1]], 1).expected_false == 0


def read_back(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path).to_dict("records")
    if path.suffix == ".json":
        return json.loads(path.read_text("utf-8"), parse_constant=pytest.fail)
    with path.open(encoding="utf-8", newline="") as file:
        return [
            {name: None if cell == "inf" else json.loads(cell) for name, cell in row.items()}
            for row in csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ",")
        ]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "parquet"])
@pytest.mark.parametrize("rows", [AWKWARD, [[1, np.int64(2)], [2]], [[]]])
def test_files_hold_the_frames(rows, suffix, tmp_path, monkeypatch):
    monkeypatch.setattr("ppfm.baskets.export._ROWS_AT_A_TIME", 4)
    found, path = ppfm.mine(rows, min_count=1), tmp_path / f"out.{suffix}"
    filtered = found.rules().iloc[1::2, ::-1].assign(margin=-1.5)
    for save, frame in [
        (found.save, found.to_pandas()),
        (found.save_rules, found.rules()),
        (lambda path: ppfm.save(filtered, path), filtered),
    ]:
        save(path)
        written = [
            {
                name: np.inf if cell is None else cell if np.isscalar(cell) else frozenset(cell)
                for name, cell in row.items()
            }
            for row in read_back(path)
        ]
        assert written == frame.to_dict("records")


@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_of_a_csv_is_a_formula(separator):
    ppfm.mine([["=1+1", "a;=2", "b,@3", "c\t+4\n-5"]], 1).save(file := io.BytesIO())
    rows = list(csv.reader(io.StringIO(file.getvalue().decode()), delimiter=separator))
    assert len(rows) == 2**4
    assert not any(cell.lstrip()[0] in "=+-@" for row in rows for cell in row)


def test_labels_stay_text_in_tables_and_plots():
    baskets = ppfm.Baskets([["<script>", r"$\oops{$"]])
    found = ppfm.mine(baskets, 1)
    for html in (found._repr_html_(), baskets._repr_html_()):
        assert "&lt;script&gt;" in html
    for plot, bars in [(found.plot, 3), (found.plot_rules, 2)]:
        axes = plot(ax=Figure().subplots())
        axes.figure.savefig(io.BytesIO())
        assert len(axes.patches) == bars


def test_plots_draw_the_intervals(estimated):
    for plot, bounds in [
        (estimated.plot, estimated.to_pandas()[["low", "high"]]),
        (estimated.plot_rules, estimated.rules(sort_by="lift")[["lift_low", "lift_high"]]),
    ]:
        drawn = np.array(plot(top=5, ax=Figure().subplots()).collections[0].get_segments())
        assert drawn[:, :, 0] == pytest.approx(bounds.head().to_numpy())


@pytest.mark.parametrize("noise", [None, ppfm.Distortion(p=0.9, q=0.9)])
def test_no_frequent_itemset_gives_empty_results(noise):
    found = ppfm.mine(ppfm.Baskets([["a"]] + [[]] * 99, noise), 0.5)
    assert len(found) == len(found.to_pandas()) == len(found.rules()) == len(found.maximal()) == 0
    assert "confidence" in found.rules()
    assert not found.plot(ax=Figure().subplots()).patches
    assert not found.plot_rules(ax=Figure().subplots()).patches


@given(some_rows)
def test_the_lattice_links_each_itemset_to_its_subsets(rows):
    lattice = ppfm.mine(rows, min_count=1)._lattice
    sets = [*lattice.sets(np.arange(len(lattice))), frozenset()]
    assert set(sets[:-1]) == set(oracles.frequent(rows, 1e-9))
    for itemset, subsets in zip(sets, lattice.subsets, strict=False):
        assert {sets[row] for row in subsets[: len(itemset)]} == {
            itemset - {item} for item in itemset
        }


def test_a_result_cut_short_names_no_closed_or_maximal_itemsets():
    cut_short = ppfm.mine([["a", "b", "c"]] * 3 + [["d"]], top=4)
    for kind in ("closed", "maximal"):
        with pytest.raises(ppfm.InputError, match=f'kind="{kind}"'):
            getattr(cut_short, kind)()


def test_excel_shows_itemsets_as_text(tmp_path):
    found = ppfm.mine([["=1+1"], ["citrus fruit", "root vegetables"], ["a\x0bb"]], min_count=1)
    ppfm.save(found.to_pandas().assign(note="=2+2", gap=np.nan), tmp_path / "a.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "a.xlsx").active.rows
    assert [cell.value for cell in header] == ["support", "itemsets", "low", "high", "note", "gap"]
    assert {row[1].value for row in rows} > {"=1+1", "citrus fruit, root vegetables", "a_x000B_b"}
    assert {cell.data_type for row in rows for cell in row[1::3]} == {"s"}
    assert rows[0][0].value == pytest.approx(1 / 3)
    found.save_rules(tmp_path / "a.xlsx")
    assert pd.read_excel(tmp_path / "a.xlsx").conviction.tolist() == [np.inf] * 2


def test_a_users_own_columns_are_kept_and_stay_text(tmp_path):
    frame = ppfm.mine([["a"], ["b"]], 0.5).to_pandas()[["itemsets"]]
    ppfm.save(frame.assign(note=['=1,"2"', None], gain=[np.nan, -np.inf]), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines() == [
        "itemsets,note,gain",
        '"[""a""]","\'=1,""2""",',
        '"[""b""]",,-inf',
    ]


def test_the_suffix_chooses_the_format_and_an_input_is_safe(tmp_path):
    (shop := tmp_path / "secret-shop.csv").write_text("a,b\na\n")
    found = ppfm.mine(ppfm.read_baskets(shop), 0.5)
    for path, message in [(tmp_path / "a.pdf", "ends in .csv"), (shop, "is an input")]:
        with pytest.raises(ppfm.InputError, match=message):
            found.save_rules(path)
    assert list(tmp_path.iterdir()) == [shop]
    assert b"secret-shop" not in pickle.dumps(found)
    assert pickle.loads(pickle.dumps(found)).supports() == found.supports()


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet", "xlsx"])
def test_a_guarantee_reaches_every_output(suffix, tmp_path):
    found = replace(ppfm.mine([["a", "b"], []], 0.5), guarantee="Safe, by this much.")
    path = tmp_path / f"a.{suffix}"
    read = getattr(pd, f"read_{suffix}", pd.read_excel)
    filtered = found.rules().query("lift > 1")
    for save in (found.save, found.save_rules, lambda path: ppfm.save(filtered, path)):
        save(path)
        assert set(read(path).guarantee) == {"Safe, by this much."}
    assert "Safe, by this much" in repr(found)
    assert "Safe, by this much" in found.plot(ax=Figure().subplots()).figure.get_supxlabel()


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet", "xlsx"])
def test_a_result_with_no_rows_is_saved_with_no_rows(suffix, tmp_path):
    found = ppfm.publish([["tea"], [], [], []] * 500, 0.9, items=["tea"], seed=0)
    path, read = tmp_path / f"a.{suffix}", getattr(pd, f"read_{suffix}", pd.read_excel)
    assert len(found) == found.save_rules(path) == 0
    for save in (found.save, found.save_rules, lambda path: ppfm.save(found.to_pandas(), path)):
        save(path)
        assert read(path).empty


def test_rules_are_drawn_by_any_measure_with_whole_labels(estimated):
    rules = estimated.rules(sort_by="leverage")
    bars = estimated.plot_rules(top=4, ax=Figure().subplots(), sort_by="leverage")
    assert [bar.get_width() for bar in bars.patches] == rules.leverage.nlargest(4).tolist()
    points = estimated.plot_rules(ax=Figure().subplots(), kind="scatter").collections[0]
    assert sorted(points.get_array()) == sorted(rules.lift)
    long = [f"an item with quite a long name, number {n}" for n in range(2)]
    labels = ppfm.mine([long], 1).plot_rules(ax=Figure().subplots()).get_yticklabels()
    assert "\n" in labels[0].get_text()
    assert all(name in labels[0].get_text().replace("\n", " ") for name in long)


def test_a_reshaped_frame_is_saved_whole_or_refused(tmp_path):
    frame, path = ppfm.mine([["a", "b"], ["a"]], 0.5).to_pandas(), tmp_path / "x.parquet"
    banded = frame.assign(band=pd.cut(frame.support, [0, 0.5, 1]))
    ppfm.save(banded.set_index("itemsets", drop=False), path)
    assert pd.read_parquet(path).band.tolist() == ["(0.5, 1.0]", "(0.0, 0.5]", "(0.0, 0.5]"]
    with pytest.raises(ppfm.InputError, match="same name"):
        ppfm.save(pd.concat([frame, frame.support * 2], axis=1), path)


def test_json_holds_labels_that_it_has_no_number_for(tmp_path):
    ppfm.mine([[np.inf], [("a", 1)]], 0.5).save(tmp_path / "x.json")
    assert sorted(str(row["itemsets"]) for row in read_back(tmp_path / "x.json")) == [
        "['inf']",
        "[['a', 1]]",
    ]


def test_an_unknown_item_of_any_type_is_named():
    with pytest.raises(ppfm.InputError, match="not among the items"):
        ppfm.mine([["a", "b"]], 1).rules(right=pd.Timestamp("2020-01-01"))
