"""Apriori's and EMASK's counter: basket by basket, with the candidates in a hash tree.

It is tuned as a serious Apriori is. Pairs go in a triangular array. Baskets lose the items that no
candidate has. Each node's table is sized to its children, and is probed only where that costs
less than looking its children up in the basket.
"""

import numpy as np

from ppfm.baskets.candidates import Candidates
from ppfm.baskets.counters.counter import Counter
from ppfm.baskets.granules import starts_of
from ppfm.kernels import kernel

_SLOTS_A_CHILD = 4
_PROBE_COST = 64  # in look-ups of a child, as measured: a probe misses the cache and mispredicts


class HashTreeCounter(Counter):
    def count(self, candidates: Candidates) -> np.ndarray:
        width = len(self.codes)
        if candidates.size == 2:
            counts = np.zeros(len(candidates), np.uint32)
            row_starts = candidates.starts[:-1] - np.arange(width) - 1
            for run in self.records:
                _count_pairs(run, row_starts, counts)
            return counts.astype(np.int64)
        tree = _build(candidates.select(np.arange(len(candidates))).ranks)
        visits = np.zeros(len(tree[0]), np.uint32)
        in_use = candidates.items_in_use(width)
        for run in self.records:
            _count_in_tree(run, in_use, candidates.size, *tree, visits, _PROBE_COST)
        return visits[-len(candidates) :].astype(np.int64)


def _build(ranks: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each node's item, its first child and its first slot; and the slots. Leaves come last."""
    is_new = np.ones(ranks.shape, bool)  # whether the row differs from the one above, up to here
    is_new[1:] = np.logical_or.accumulate(ranks[1:] != ranks[:-1], axis=1)
    items = np.concatenate([[0], ranks.T[is_new.T]]).astype(np.uint32)
    children = [is_new[:, :1].sum(axis=0)]
    for depth in range(1, ranks.shape[1]):
        children.append(
            np.add.reduceat(is_new[:, depth], np.flatnonzero(is_new[:, depth - 1]), dtype=np.int64)
        )
    child_counts = np.concatenate(children)
    first_child = 1 + starts_of(child_counts)
    first_slot = starts_of(2 ** np.ceil(np.log2(child_counts * _SLOTS_A_CHILD)).astype(np.int64))
    slots = np.zeros(first_slot[-1], np.uint32)  # 0 is the root, so it can stand for empty
    _fill_tables(items, first_child, first_slot, slots)
    return items, first_child, first_slot, slots


@kernel
def _fill_tables(
    items: np.ndarray, first_child: np.ndarray, first_slot: np.ndarray, slots: np.ndarray
) -> None:
    for node in range(len(first_child) - 1):
        table = slots[first_slot[node] : first_slot[node + 1]]
        for child in range(first_child[node], first_child[node + 1]):
            slot = items[child] & (len(table) - 1)
            while table[slot]:
                slot = (slot + 1) & (len(table) - 1)
            table[slot] = child


@kernel
def _count_pairs(records: np.ndarray, row_starts: np.ndarray, counts: np.ndarray) -> None:
    end_mark = len(row_starts)
    end = 0
    for at, first in enumerate(records):
        if first != end_mark:
            while end <= at or records[end] != end_mark:
                end += 1
            row = row_starts[first]
            for later in range(np.uint64(at + 1), np.uint64(end)):
                counts[np.uint64(row + records[later])] += 1


@kernel
def _count_in_tree(
    records: np.ndarray,
    in_use: np.ndarray,
    size: int,
    items: np.ndarray,
    first_child: np.ndarray,
    first_slot: np.ndarray,
    slots: np.ndarray,
    visits: np.ndarray,
    probe_cost: int,
) -> None:
    end_mark = len(in_use)
    basket = np.empty(end_mark + 1, np.uint32)
    after = np.zeros(end_mark, np.uint32)  # for an item of the basket, the place that follows it
    reached = np.empty(len(items) + 1, np.uint32)  # the nodes that the basket matches, by depth
    length = 0
    for rank in records:
        if rank != end_mark:
            basket[length] = rank
            length += in_use[rank]
            continue
        if length >= size:
            for place in range(length):
                after[basket[place]] = place + 1
            reached[0] = 0
            low, count = 0, 1
            for depth in range(size):
                high, stop = count, length - (size - 1 - depth)
                for at in range(low, high):
                    node = reached[at]
                    start = np.int64(after[items[node]]) if depth else 0
                    if first_child[node + 1] - first_child[node] <= probe_cost * (stop - start):
                        for child in range(
                            np.uint64(first_child[node]), np.uint64(first_child[node + 1])
                        ):
                            reached[np.uint64(count)] = child
                            count += after[items[child]] != 0
                        continue
                    table, mask = first_slot[node], first_slot[node + 1] - first_slot[node] - 1
                    for place in range(start, stop):
                        item = basket[np.uint64(place)]
                        slot = item & mask
                        found = slots[np.uint64(table + slot)]
                        while (found != 0) & (items[found] != item):
                            slot = (slot + 1) & mask
                            found = slots[np.uint64(table + slot)]
                        reached[np.uint64(count)] = found
                        count += found != 0
                low = high
            for at in range(low, count):
                visits[reached[at]] += 1
            for place in range(length):
                after[basket[place]] = 0
        length = 0
