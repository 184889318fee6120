from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import ppfm
from ppfm.baskets.counters.customers import CustomerCounter, People
from ppfm.baskets.mining import Threshold, level_wise
from ppfm.baskets.reconstruction import exact

WIDTH = 8
LOGS = st.lists(
    st.tuples(st.integers(-1, 5), st.frozensets(st.integers(0, WIDTH - 1))), max_size=20
)


def coded(log):
    log = [(-1, range(WIDTH)), *log]  # so that an item's code is its label
    baskets = ppfm.Baskets([list(basket) for _, basket in log], layout="ragged")
    return baskets.source, np.array([who for who, _ in log], np.int32)


def holders(log, itemset):
    return {who for who, basket in log if who >= 0 and basket >= set(itemset)}


@given(LOGS, st.integers(1, 4), st.randoms(), st.sampled_from([0.0, 0.3, 1.0]))
def test_tallies_agree_with_sets(log, size, random, density):
    itemsets = [each for each in combinations(range(WIDTH), size) if random.random() < density]
    weights = {who: random.randint(1, 9) for who in sorted(holders(log, ()))}
    totals, held = People.of(*coded(log)).tally(
        np.array(itemsets, int).reshape(-1, size), np.array([*weights.values()], np.int64)
    )
    assert totals.tolist() == [sum(map(weights.get, holders(log, each))) for each in itemsets]
    assert held.tolist() == [sum(who in holders(log, each) for each in itemsets) for who in weights]


@given(LOGS, st.integers(1, 3))
def test_the_miner_finds_what_enough_customers_bought_in_one_basket(log, least):
    codes, levels, _ = level_wise(CustomerCounter(*coded(log)), exact, Threshold(least))
    found = {
        frozenset(codes[ranks].tolist()): count
        for level in levels
        for ranks, count in zip(level.ranks, level.counts, strict=True)
    }
    every = (each for size in range(WIDTH) for each in combinations(range(WIDTH), size + 1))
    counts = {frozenset(each): len(holders(log, each)) for each in every}
    assert found == {itemset: count for itemset, count in counts.items() if count >= least}
