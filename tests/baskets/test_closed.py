import signal
import threading
from dataclasses import replace
from unittest import mock

import numpy as np
import oracles
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import ppfm
from ppfm.baskets import granules

KINDS = ["closed", "maximal"]
TRAP = [list("abc")] * 3 + [["d"]]


@st.composite
def some_rows(draw):
    """Runs of equal baskets, so that some words of a granule are 0."""
    baskets = st.lists(st.integers(0, 6), max_size=8)
    runs = draw(st.lists(st.tuples(baskets, st.sampled_from([1, 1, 2, 3, 70])), min_size=1))
    everywhere = draw(st.sampled_from([[], [7]]))
    return [row + everywhere for row, times in runs[:12] for _ in range(times)]


def of_kind(supports, kind, max_size=None):
    def covers(larger, each):
        return each < larger and (kind == "maximal" or supports[larger] == supports[each])

    kept = [each for each in supports if not any(covers(larger, each) for larger in supports)]
    return {each: supports[each] for each in kept if len(each) <= (max_size or len(each))}


@given(some_rows(), st.sampled_from([1, 2, 3, 5, 71]), st.sampled_from([None, None, 1, 2, 3]))
@example([[]], 1, None)
def test_both_kinds_agree_with_brute_force(rows, least, max_size):
    every = oracles.frequent(rows, least / len(rows))
    with mock.patch.object(granules, "BLOCK_SIZE", 128):
        baskets = ppfm.Baskets(rows)
    for kind in KINDS:
        for how in ({"threads": 3}, {"algorithm": "apriori"}):
            found = ppfm.mine(baskets, min_count=least, kind=kind, max_size=max_size, **how)
            assert found.supports() == of_kind(every, kind, max_size)
            assert (found.kind, len(found)) == (kind, len(found.to_pandas()))


@given(some_rows(), st.integers(1, 12), st.sampled_from([None, None, 2]))
@example(TRAP, 4, None)
@example([[]], 1, None)
def test_the_top_are_closed_or_maximal_in_the_data(rows, top, max_size):
    every = oracles.frequent(rows, 1e-9)
    highest = sorted(value for each, value in every.items() if len(each) <= (max_size or 9))[-top:]
    frequent = {each: value for each, value in every.items() if value >= highest[0]}
    for kind, among in [("closed", every), ("maximal", frequent)]:
        expected = of_kind(among, kind, max_size)
        algorithm = "bemask" if top % 3 == 0 else "fast"
        found = ppfm.mine(
            rows, top=top, kind=kind, max_size=max_size, algorithm=algorithm
        ).supports()
        assert found.items() <= expected.items()
        assert list(found.values()) == sorted(expected.values(), reverse=True)[:top]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("name", "least"), [("T20I10D1KN40", 130), ("T10I4D3KN2K", 3)])
def test_both_kinds_agree_with_pyfim(kind, name, least):
    fim = pytest.importorskip("fim")
    baskets = ppfm.quest(name, patterns=300)
    theirs = fim.fpgrowth([*baskets, []], target=kind[0], supp=-least)
    found = ppfm.mine(baskets, min_count=least, kind=kind).supports()
    assert len(found) > 1000
    assert found == {frozenset(items): count / len(baskets) for items, count in theirs}


@pytest.mark.parametrize(
    ("name", "least", "kind", "expected"),
    [
        ("mushroom.dat", 41, "closed", 76_198),  # with {85}, the item that is in every basket
        ("chess.dat", 959, "maximal", 134_624),
        ("retail.dat", 18, "closed", 65_301),
        ("retail.dat", 18, "maximal", 25_580),
    ],
)
def test_pyfims_counts_on_real_files(real_data, name, least, kind, expected):
    baskets = ppfm.read_baskets(real_data / "baskets" / name)
    assert len(ppfm.mine(baskets, min_count=least, kind=kind)) == expected


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("goal", [{"min_count": 1}, {"top": 300}])
def test_a_huge_basket_is_one_itemset(kind, goal):
    assert ppfm.mine([range(200)], kind=kind, **goal).count_by_size() == {200: 1}


def test_too_many_are_refused_against_a_limit_that_can_be_raised():
    def all_but_one(items):
        return [set(range(items)) - {item} for item in range(items)]

    assert len(ppfm.mine(all_but_one(10), min_count=1, kind="closed", max_itemsets=1022)) == 1022
    for items in (10, 60):
        with pytest.raises(ppfm.InputError, match=r"1,021 closed.*max_itemsets"):
            ppfm.mine(all_but_one(items), min_count=1, kind="closed", max_itemsets=1021)


def test_ctrl_c_stops_a_search_that_would_not_end():
    rows = [set(range(60)) - {item} for item in range(60)]
    ppfm.mine(TRAP, 0.5, kind="maximal")  # loads the kernels
    main = threading.main_thread().ident
    threading.Timer(0.2, signal.pthread_kill, [main, signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        ppfm.mine(rows, min_count=30, kind="maximal", max_size=20)


@pytest.mark.parametrize("estimator", ["unbiased", "shrinkage"])
def test_maximal_estimates_have_no_estimated_superset(estimator):
    plain = ppfm.quest("T6I4D4KN20", patterns=6)
    noisy = ppfm.distort(plain, p=0.9, q=0.95, items=plain.items, seed=0)
    every = ppfm.mine(noisy, 0.1, estimator=estimator).supports()
    assert max(map(len, every)) > 3
    found = ppfm.mine(noisy, 0.1, estimator=estimator, kind="maximal")
    assert found.supports() == of_kind(every, "maximal")
    short = ppfm.mine(noisy, 0.1, estimator=estimator, kind="maximal", max_size=2)
    assert set(short.supports()) == set(of_kind(every, "maximal", 2))
    top = ppfm.mine(noisy, top=30, estimator=estimator, kind="maximal").supports()
    assert 0 < len(top) < 30
    assert top == of_kind(top, "maximal")
    with pytest.raises(ppfm.InputError, match="maximal ones instead"):
        ppfm.mine(noisy, 0.1, kind="closed")


def test_a_large_store_is_streamed_and_not_loaded(tmp_path):
    ppfm.Baskets(TRAP).save(tmp_path / "x.ppfm")
    with mock.patch.multiple("ppfm.baskets.mining", _MOST_SEARCHED_FROM_DISK=3, depth_first=None):
        found = ppfm.mine(ppfm.read_baskets(tmp_path / "x.ppfm"), min_count=1, kind="closed")
    assert found.supports() == {frozenset("abc"): 0.75, frozenset("d"): 0.25}


def test_a_result_knows_whether_it_was_cut_short():
    runs = [{"top": 4}, {"top": 9}, *({"min_count": 1, "max_size": size} for size in (2, 3, None))]
    assert [ppfm.mine(TRAP, **run).complete for run in runs] == [False, True, False, True, True]


def with_customers(rows, customers):
    baskets = ppfm.Baskets(rows)
    origin = replace(baskets.origin, customers=np.array(customers, np.int32))
    return ppfm.Baskets.over(baskets.items, baskets.source, origin)


@pytest.mark.parametrize("kind", ["all", *KINDS])
def test_a_customer_counts_once_and_only_for_items_bought_together(kind):
    rows = [list(each) for each in ("ab", "ab", "a", "b", "ac", "abc")]
    every = {"a": 3 / 3, "b": 2 / 3, "c": 1 / 3, "ab": 1 / 3, "ac": 1 / 3}
    every = {frozenset(each): support for each, support in every.items()}
    found = ppfm.mine(with_customers(rows, [0, 0, 1, 1, 2, -1]), 1 / 3, per="customer", kind=kind)
    assert found.supports() == (every if kind == "all" else of_kind(every, kind))
    assert "in 3 customers" in found.describe()


@pytest.mark.parametrize(
    ("customers", "options", "message"),
    [
        ([0], {"kind": "open"}, "Choose from all, closed, maximal"),
        ([0], {"per": "shop"}, "Choose from basket, customer"),
        ([-1], {"per": "customer"}, "no customers"),
        ([0], {"per": "customer", "algorithm": "mask"}, "default algorithm"),
    ],
)
def test_bad_options_are_refused(customers, options, message):
    with pytest.raises(ppfm.InputError, match=message):
        ppfm.mine(with_customers([[1]], customers), top=1, **options)
