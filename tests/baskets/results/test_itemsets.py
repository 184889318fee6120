import csv
import io
import json

import numpy as np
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


@given(some_rows, st.sampled_from([{"min_count": 1}, {"min_count": 3}, {"top": 9}]))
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
            for row in csv.DictReader(file)
        ]


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet"])
@pytest.mark.parametrize("rows", [AWKWARD, [[1, np.int64(2)], [2]], [[]]])
def test_files_hold_the_frames(rows, suffix, tmp_path, monkeypatch):
    monkeypatch.setattr("ppfm.baskets.export._ROWS_AT_A_TIME", 4)
    found, path = ppfm.mine(rows, min_count=1), tmp_path / f"out.{suffix}"
    for save, frame in [(found.save, found.to_pandas()), (found.save_rules, found.rules())]:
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
    ppfm.mine([["=1+1", "a;=2", "b,@3", "c\t+4\n-5"]], 1).write_csv(file := io.BytesIO())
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
        (estimated.plot_rules, estimated.rules()[["confidence_low", "confidence_high"]]),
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
    links = [row for subsets in lattice.subsets for row in subsets]
    assert set(sets[:-1]) == set(oracles.frequent(rows, 1e-9))
    for itemset, subsets in zip(sets, links, strict=False):
        assert {sets[row] for row in subsets} == {itemset - {item} for item in itemset}
