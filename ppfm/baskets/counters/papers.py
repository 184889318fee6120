"""The counters that the BEMASK paper compares: its own, EMASK's and MASK's. All are compiled."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ppfm.baskets.candidates import Candidates
from ppfm.baskets.counters.counter import Counter
from ppfm.baskets.granules import starts_of
from ppfm.kernels import kernel, popcount

_PREFIXES_A_CALL = 256  # Ctrl-C is noticed between calls
_SLOTS_A_CHILD = 4
_PROBE_COST = 64  # in look-ups of a child, as measured: a probe misses the cache and mispredicts


class BitmapCounter(Counter):
    """BEMASK's counter: a block at a time, AND the granules and count the bits.

    It reads every word of every candidate, and skips nothing.
    """

    by_blocks = True

    def count(self, candidates: Candidates) -> np.ndarray:
        counts = np.zeros(len(candidates), np.int64)
        for granules in self.blocks():
            for low in range(0, len(candidates.prefixes), _PREFIXES_A_CALL):
                prefixes = candidates.prefixes[low : low + _PREFIXES_A_CALL]
                _count_bits(granules, prefixes, candidates.starts[low:], candidates.last, counts)
        return counts

    def blocks(self) -> Iterable[np.ndarray]:
        """Each block's granules. Stored baskets are read anew, so they need not fit in memory."""
        return self._read() if self.source.on_disk else self._converted

    def _read(self) -> Iterable[np.ndarray]:
        return (self.source.granules(block, self.codes) for block in self.source.blocks)

    @cached_property
    def _converted(self) -> list[np.ndarray]:
        with self.converting():
            return list(self._read())


@kernel
def _count_bits(
    granules: np.ndarray,
    prefixes: np.ndarray,
    starts: np.ndarray,
    last: np.ndarray,
    counts: np.ndarray,
) -> None:
    shared = np.empty(granules.shape[1], np.uint64)  # the baskets that hold the whole prefix
    for row in range(len(prefixes)):
        if starts[row] == starts[row + 1]:
            continue
        shared[:] = ~np.uint64(0)
        for item in prefixes[row]:
            for word in range(len(shared)):
                shared[word] &= granules[item, word]
        for candidate in range(starts[row], starts[row + 1]):
            granule, count = granules[last[candidate]], 0
            for word in range(len(shared)):
                count += popcount(shared[word] & granule[word])
            counts[candidate] += count


class HashTreeCounter(Counter):
    """Apriori's and EMASK's counter: basket by basket, with the candidates in a hash tree.

    It is tuned as a serious Apriori is. Pairs go in a triangular array. Baskets lose the items that
    no candidate has. Each node's table is sized to its children, and is probed only where that
    costs less than looking its children up in the basket.
    """

    def count(self, candidates: Candidates) -> np.ndarray:
        width = len(self.codes)
        if candidates.size == 2:
            counts = np.zeros(len(candidates), np.uint32)
            row_starts = candidates.starts[:-1] - np.arange(width) - 1
            for run in self.records:
                _count_pairs(run, row_starts, counts)
            return counts.astype(np.int64)
        tree = _build_tree(candidates.select(np.arange(len(candidates))).ranks)
        visits = np.zeros(len(tree[0]), np.uint32)
        in_use = candidates.items_in_use(width)
        for run in self.records:
            _count_in_tree(run, in_use, candidates.size, tree, visits, _PROBE_COST)
        return visits[-len(candidates) :].astype(np.int64)


def _build_tree(ranks: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each node's item, its first child and its first slot; and the slots. Leaves come last."""
    is_new = np.ones(ranks.shape, bool)  # whether the row differs from the one above, up to here
    is_new[1:] = np.logical_or.accumulate(ranks[1:] != ranks[:-1], axis=1)
    items = np.concatenate([[0], ranks.T[is_new.T]]).astype(np.uint32)
    # Below the top, a node is a first child just where its parent is new too.
    is_first = is_new.T[:-1][is_new.T[1:]]
    first_child = np.r_[1, len(items) - len(is_first) + np.flatnonzero(is_first), len(items)]
    room = np.diff(first_child) * _SLOTS_A_CHILD
    first_slot = starts_of(2 ** np.ceil(np.log2(room)).astype(np.int64))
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
    records: np.ndarray, in_use: np.ndarray, size: int, tree: tuple, visits: np.ndarray, cost: int
) -> None:
    """Add to the `visits` of each leaf that a basket matches. `cost` is that of one probe."""
    items, first_child, first_slot, slots = tree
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
                    first, end = first_child[node], first_child[node + 1]
                    if end - first <= cost * (stop - start):
                        for child in range(np.uint64(first), np.uint64(end)):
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


class PartialMatchCounter(Counter):
    """MASK's counter: basket by basket, tallying how many of each candidate's items it shows."""

    def count(self, candidates: Candidates) -> np.ndarray:
        ranks = candidates.select(np.arange(len(candidates))).ranks.ravel()
        starts = starts_of(np.bincount(ranks, minlength=len(self.codes)))
        having = (np.argsort(ranks, kind="stable") // candidates.size).astype(np.uint32)
        at_least = np.zeros((len(candidates), candidates.size + 1), np.int64)
        at_least[:, 0] = self.source.length
        for run in self.records:
            _tally(run, starts, having, at_least)
        return -np.diff(at_least, append=0)


@kernel
def _tally(
    records: np.ndarray, starts: np.ndarray, having: np.ndarray, at_least: np.ndarray
) -> None:
    """`having[starts[r]:starts[r + 1]]` are the candidates that have the rank r."""
    end_mark = len(starts) - 1
    matches = np.zeros(len(at_least), np.uint8)
    for rank in records:
        if rank == end_mark:
            matches[:] = 0
            continue
        for candidate in having[starts[rank] : starts[rank + 1]]:
            matches[candidate] += 1
            at_least[candidate, matches[candidate]] += 1
