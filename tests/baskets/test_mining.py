from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import oracles
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from ways import WAYS, forced

import ppfm
from ppfm.baskets import granules
from ppfm.baskets.counters import papers
from ppfm_studies import published

PRIVATE = ["fast", "bemask", "emask", "mask"]
ALL = [*PRIVATE, "apriori"]


@st.composite
def some_rows(draw):
    rows = draw(st.lists(st.lists(st.integers(0, 6), max_size=8), min_size=1, max_size=30))
    everywhere = draw(st.sampled_from([[], [7]]))
    length = draw(st.sampled_from([len(rows), 63, 64, 65, 130, 200]))
    return [rows[at % len(rows)] + everywhere for at in range(length)]


def in_small_blocks(rows, distortion=None):
    with mock.patch.object(granules, "BLOCK_SIZE", 64):
        return ppfm.Baskets(rows, distortion)


def every_answer(baskets, algorithms, **goal):
    answers = [ppfm.mine(baskets, algorithm=each, **goal).supports() for each in algorithms]
    for way in WAYS:
        with forced(way):
            answers.append(ppfm.mine(baskets, threads=3, **goal).supports())
    with mock.patch.object(papers, "_PROBE_COST", 0):
        answers.append(ppfm.mine(baskets, algorithm="emask", **goal).supports())
    return answers


@given(some_rows(), st.integers(1, 30))
@example([[]], 1)
@example([[1, 1, 1], [], [1, 2, 2]], 1)
def test_every_algorithm_agrees_with_brute_force(rows, least):
    support = min(least, len(rows)) / len(rows)  # so counts fall exactly on the threshold
    expected = oracles.frequent(rows, support)
    for answer in every_answer(in_small_blocks(rows), ALL, min_support=support):
        assert answer == expected


@given(
    some_rows(),
    st.sampled_from([(0.5, 0.97), (0.9, 0.9), (0.75, 0.75), (0.5, 1), (1, 0.8)]),
    st.sampled_from([0.05, 0.25, 0.28, 0.5]),
)
def test_private_algorithms_agree_with_exact_fractions_and_each_other(rows, chances, support):
    p, q = chances
    noisy = in_small_blocks(rows, ppfm.Distortion(p=p, q=q))
    support = max(support, noisy.distortion.standard_error(len(rows)) + 1e-9)
    first, *others = every_answer(noisy, PRIVATE, min_support=support, estimator="unbiased")
    assert first == pytest.approx(oracles.estimated(rows, noisy.items, p, q, support))
    assert all(answer == first for answer in others)
    first, *others = every_answer(noisy, PRIVATE, min_support=support)
    assert all(answer == first for answer in others)


@pytest.mark.parametrize("algorithm", ALL)
def test_a_count_exactly_at_the_threshold_is_frequent(algorithm):
    assert 0.28 * 25 > 7
    found = ppfm.mine([["a", "b"]] * 7 + [["c"]] * 6 + [[]] * 12, 0.28, algorithm=algorithm)
    assert set(found.supports()) == {frozenset("a"), frozenset("b"), frozenset("ab")}


@pytest.mark.parametrize("distorted", [False, True])
def test_long_granules_agree_in_memory_and_from_disk(distorted, tmp_path):
    baskets = ppfm.quest("T8I4D70001N60", patterns=40)
    if distorted:
        baskets = ppfm.distort(baskets, p=0.7, q=0.95, seed=1)
    baskets.save(tmp_path / "x.ppfm")
    stored = ppfm.read_baskets(tmp_path / "x.ppfm")
    first, *others = every_answer(baskets, ["emask"], min_support=0.04)
    others += every_answer(stored, ["bemask"], min_support=0.04)
    assert max(map(len, first)) > 3
    assert all(answer == first for answer in others)


def test_reads_count_records_until_the_granules_exist(tmp_path):
    baskets = in_small_blocks([[1, 2, 3]] * 130)
    baskets.save(tmp_path / "x.ppfm")
    runs = [
        (baskets, "emask"),
        (baskets, "bemask"),
        (ppfm.read_baskets(tmp_path / "x.ppfm"), "bemask"),
    ]
    reads = [ppfm.mine(data, 1, algorithm=algorithm).effort.reads for data, algorithm in runs]
    assert reads == [3 * 130, 2 * 130 + 2 * 3, 3 * 3]


def test_more_items_than_sixteen_bits_can_rank():
    rows = [[3 * at, 3 * at + 1, 3 * at + 2] for at in range(22_000)]
    assert ppfm.mine(rows, min_count=1).count_by_size() == {1: 66_000, 2: 66_000, 3: 22_000}


@given(some_rows(), st.integers(1, 40), st.sampled_from(ALL))
def test_top_gives_the_highest_supports(rows, top, algorithm):
    every = oracles.frequent(rows, 1e-9)
    found = ppfm.mine(rows, top=top, algorithm=algorithm)
    assert list(found.supports().values()) == sorted(every.values(), reverse=True)[:top]
    assert found.supports().items() <= every.items()
    assert len(found) == sum(found.count_by_size().values()) == min(top, len(every))


def test_top_survives_a_basket_full_of_ties():
    assert ppfm.mine([range(200)], top=300).count_by_size() == {1: 200, 2: 100}


@given(some_rows(), st.integers(1, 3))
def test_max_size_and_min_count(rows, size):
    expected = {s: v for s, v in oracles.frequent(rows, 2 / len(rows)).items() if len(s) <= size}
    assert ppfm.mine(rows, min_count=2, max_size=size).supports() == expected


def test_the_papers_worked_example():
    found = ppfm.mine(published.TABLE_1, 0.375, algorithm="bemask")
    pairs = [{4, 5}, {5, 10}, {10, 11}]
    singles = [{item} for item in published.TABLE_3_FREQUENT]
    assert set(found.supports()) == set(map(frozenset, singles + pairs))


def test_runs_in_several_threads_at_once():
    baskets = ppfm.quest("T10I4D5KN100")
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: ppfm.mine(baskets, 0.02).supports(), range(8)))
    assert answers == [ppfm.mine(baskets, 0.02, algorithm="apriori").supports()] * 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one"),
        ({"min_support": 0.1, "top": 3}, "exactly one"),
        ({"min_support": 0}, "above 0"),
        ({"min_support": 5}, "at most 1"),
        ({"min_support": float("nan")}, "above 0"),
        ({"min_support": "0.1"}, "above 0"),
        ({"min_count": 0.5}, "whole number"),
        ({"top": 0}, "whole number"),
        ({"top": 1, "max_size": 0}, "whole number"),
        ({"top": 1, "max_itemsets": 0}, "whole number"),
        ({"top": 1, "algorithm": "eclat"}, "Choose from"),
        ({"top": 1, "estimator": "magic"}, "unbiased"),
        ({"top": 1, "algorithm": "apriori"}, "count the noise"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ppfm.InputError, match=message):
        ppfm.mine(ppfm.Baskets([[1]], ppfm.Distortion(p=0.5, q=0.97)), **options)


@pytest.mark.parametrize("algorithm", ["fast", "apriori"])
def test_an_explosion_is_refused_against_a_limit_that_can_be_raised(algorithm):
    with pytest.raises(ppfm.InputError, match="max_itemsets"):
        ppfm.mine([range(12)], 1, algorithm=algorithm, max_itemsets=4094)
    assert len(ppfm.mine([range(12)], 1, algorithm=algorithm, max_itemsets=4095)) == 2**12 - 1


def test_one_basket_of_forty_items_is_refused():
    with pytest.raises(ppfm.InputError, match="limit"):
        ppfm.mine([range(40)], 1)


@pytest.mark.parametrize("estimator", ["shrinkage", "unbiased"])
def test_a_threshold_within_the_noise_is_refused_with_the_lowest_that_works(estimator):
    noisy = ppfm.distort([["a"]] * 1000, p=0.5, q=0.97, seed=0)
    # √(0.97 · 0.03 / 1000) / 0.47 = 0.011478, which is a count of 11.5; the floor is 15.
    whole = ppfm.Baskets(list(noisy), noisy.distortion)
    for baskets, support, count, cause in [
        (whole, 0.0115, 12, "noise"),
        (noisy, 0.015, 15, "withheld"),
    ]:
        for goal in ({"min_support": support - 0.0001}, {"min_count": count - 1}):
            with pytest.raises(
                ppfm.InputError, match=f"{cause}.* {support}, or a count of {count}"
            ):
                ppfm.mine(baskets, estimator=estimator, **goal)
        assert len(ppfm.mine(baskets, support, estimator=estimator)) == 1
        assert len(ppfm.mine(baskets, min_count=count, estimator=estimator)) == 1
        with pytest.raises(ppfm.InputError, match=f"Only 1 .*{cause}"):
            ppfm.mine(baskets, top=2, estimator=estimator)
