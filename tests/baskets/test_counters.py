import subprocess
import sys
import threading
import tracemalloc
from collections import Counter
from itertools import combinations
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from ways import WAYS, forced

import ppfm
from ppfm import kernels as compiled
from ppfm.baskets import candidates as levels
from ppfm.baskets import granules
from ppfm.baskets.counters import fast_kernels
from ppfm.baskets.counters.fast import FastCounter


def of_matrix(matrix, block_size):
    with mock.patch.object(granules, "BLOCK_SIZE", block_size):
        return ppfm.Baskets(sparse.csr_matrix(matrix))


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("baskets", "items", "chance", "block_size"),
    [(1, 5, 1, 64), (700, 513, 0.03, 256), (130, 1100, 0.03, 128), (12_001, 9, 0.8, 8192)],
)
def test_every_way_counts_what_a_matrix_shows(way, streaming, baskets, items, chance, block_size):
    """The shapes cross the edges of a word, a band, a block and a round of projection."""
    random = np.random.default_rng(0)
    matrix = random.random((baskets, items)) < chance
    counter = FastCounter(of_matrix(matrix, block_size).source, False, 3)
    codes = random.permutation(items)
    columns = np.packbits(matrix.T[codes], axis=1)
    level = levels.single_items(items)
    with forced(way, streaming):
        counter.focus(codes, matrix.sum(axis=0)[codes])
        for _ in range(4):
            candidates, counts = counter.extend(level, 1)
            ranks = candidates.select(np.arange(len(candidates))).ranks
            expected = np.bitwise_count(np.bitwise_and.reduce(columns[ranks], axis=1)).sum(axis=1)
            assert np.array_equal(counts, expected)
            level = candidates.select(np.flatnonzero(counts >= min(baskets, 2)))


def test_turning_gives_each_basket_its_row_of_bits():
    matrix = np.random.default_rng(0).random((1024, 512)) < 0.5
    granules = np.packbits(matrix.T, axis=1, bitorder="little").copy().view(np.uint64)
    bit_rows = np.zeros(granules.size, np.uint64)
    fast_kernels.turn(granules, bit_rows)
    bits = np.unpackbits(bit_rows.view(np.uint8), bitorder="little").reshape(1024, 8, 64)
    assert np.array_equal(bits.transpose(0, 2, 1).reshape(1024, 512), matrix)


@given(st.integers(0, 10**6), st.floats(0.5, 1))
def test_the_join_agrees_with_sets(seed, share):
    random, level = np.random.default_rng(seed), levels.single_items(8)
    while len(level.ranks):
        known = list(map(tuple, level.ranks.tolist()))
        with mock.patch.object(levels, "_ROWS_A_CALL", 3):
            candidates = levels.join(level)
            made = candidates.select(np.arange(len(candidates)))
        size, expected = candidates.size, []
        for each in combinations(range(8), size):
            subsets = [each[:at] + each[at + 1 :] for at in range(size)]
            if set(subsets) <= set(known):
                expected.append((list(each), list(map(known.index, subsets))))
        assert list(zip(made.ranks.tolist(), made.subsets.tolist(), strict=True)) == expected
        assert np.array_equal(
            made.subsets[:, -1], np.arange(len(known)).repeat(np.diff(candidates.starts))
        )
        level = candidates.select(np.flatnonzero(random.random(len(candidates)) < share))


@pytest.mark.parametrize("streaming", [False, True])
def test_pairs_of_a_wide_catalogue_whether_bunched_or_spread(streaming):
    random = np.random.default_rng(0)
    rows = [random.choice(5000, 8, replace=False).tolist() for _ in range(640)]
    rows += [[1, 2]] * 3  # all in one block
    for at in (0, 200, 400):
        rows[at] = [*rows[at], 5001, 5002]  # one in each of three
    pairs = Counter(frozenset(pair) for row in rows for pair in combinations(row, 2))
    with mock.patch.object(granules, "BLOCK_SIZE", 64), forced("records", streaming):
        found = ppfm.mine(rows, min_count=3, max_size=2).supports()
    expected = {pair: count / len(rows) for pair, count in pairs.items() if count >= 3}
    assert {each: found[each] for each in found if len(each) == 2} == expected
    assert len(expected) >= 2


@pytest.mark.parametrize("way", WAYS)
def test_memory_does_not_grow_with_a_stored_file(way, tmp_path):
    peaks = []
    for baskets in (2048, 2048, 20_480):  # the first run loads the kernels
        matrix = np.random.default_rng(0).random((baskets, 40)) < 0.4
        of_matrix(matrix, 2048).save(path := tmp_path / f"{len(peaks)}.ppfm")
        stored = ppfm.read_baskets(path)
        with forced(way, streaming=True):
            tracemalloc.start()
            assert len(ppfm.mine(stored, 0.35, threads=1)) == 40
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[2] - peaks[1] < 18_432 * 40 / 8 / 2  # half of what the new granules would take


def test_small_granules_are_made_once():
    baskets = ppfm.quest("T8I4D3KN30", patterns=10)
    with (
        forced("whole"),
        mock.patch.object(baskets.source, "granules", wraps=baskets.source.granules) as made,
    ):
        assert max(ppfm.mine(baskets, 0.02).count_by_size()) > 3
    assert made.call_count == 1


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("items", [20, 100])
def test_too_many_candidates_are_refused_by_the_options_name(way, items):
    with forced(way), pytest.raises(ppfm.InputError, match=r"1,000 candidates.*--max-itemsets"):
        ppfm.mine([range(items)], 1, max_itemsets=400)


def test_threads_keep_order_and_stop_after_an_interrupt():
    assert compiled.in_threads(lambda at: -at, range(50), 4) == [-at for at in range(50)]
    started = []
    interrupted = threading.Event()

    def work(task):
        started.append(task)
        if threading.current_thread() is threading.main_thread():
            interrupted.set()
            raise KeyboardInterrupt
        interrupted.wait()
        threading.Event().wait(0.01)

    with pytest.raises(KeyboardInterrupt):
        compiled.in_threads(work, range(1000), 2)
    assert len(started) < 1000


def test_threads_nest():
    rows = compiled.in_threads(
        lambda a: compiled.in_threads(lambda b: a * b, range(9), 9), range(40), 40
    )
    assert rows == np.outer(range(40), range(9)).tolist()


def test_a_second_process_neither_compiles_nor_imports_the_compiler():
    expected = len(ppfm.mine([[1, 2, 3], [1, 2]], 0.5))
    script = """import sys, ppfm
print(len(ppfm.mine([[1, 2, 3], [1, 2]], 0.5)), "numba.np.arrayobj" in sys.modules)"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert (done.stdout.split(), done.stderr) == ([str(expected), "False"], "")


def with_implied_items(seed, baskets):
    """Some items are copies, unions and intersections of others, and one is in every basket."""
    random = np.random.default_rng(seed)
    a, b, c, d, e, f = random.random((6, baskets)) < random.uniform(0.3, 0.9, (6, 1))
    return np.column_stack([a, b, c, d, e, f, a, a | b, c & d, b | e | f, a | ~a])


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("seed", "least"), [(0, 1), (1, 20), (2, 60)])
def test_inferred_counts_are_the_true_ones(way, streaming, seed, least):
    matrix = with_implied_items(seed, 300)
    subsets = (each for size in range(1, 12) for each in combinations(range(11), size))
    counts = {frozenset(each): matrix[:, each].all(axis=1).sum() for each in subsets}
    with forced(way, streaming):
        found = ppfm.mine(of_matrix(matrix, 128), min_count=least)
    assert found.supports() == {each: n / 300 for each, n in counts.items() if n >= least}


def test_most_counts_are_inferred_where_items_are_implied():
    with mock.patch.object(
        FastCounter, "count", autospec=True, side_effect=FastCounter.count
    ) as count:
        found = ppfm.mine(of_matrix(with_implied_items(0, 50_000), 2**16), min_count=1)
    assert len(found) == 2**11 - 1
    assert sum(len(call.args[1]) for call in count.call_args_list) < len(found) / 4


@pytest.mark.parametrize("items", [2**16 - 1, 2**16])
def test_ranks_and_their_end_mark_at_the_edge_of_sixteen_bits(items):
    basket = [0, items - 2, items - 1]
    found = ppfm.mine([[item] for item in range(items)] + [basket], min_count=1)
    longer = {each for each in found.supports() if len(each) > 1}
    assert longer == {frozenset(basket), *map(frozenset, combinations(basket, 2))}
    assert len(found) == items + 4
