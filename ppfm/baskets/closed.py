"""Closed and maximal itemsets, by a depth-first search that never lists their subsets.

A node of the search is an itemset and its *extensions*: the items that it is frequent with, each
with the granule of the baskets that hold both. A child adds one extension, and may go on to add the
later ones. As in LCM and DCI-Closed, the earlier ones are kept only to check against: a child whose
baskets all hold one of them is not closed, and nor is anything below it. So no result is looked up
among the others, and the first items can be searched in separate threads.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ppfm.baskets.candidates import refuse_past
from ppfm.baskets.counters.counter import Counter
from ppfm.baskets.granules import starts_of
from ppfm.baskets.lattice import Found
from ppfm.baskets.rows import ranked_records
from ppfm.kernels import kernel, popcount

_TASKS_A_THREAD = 16
# An extension's granule is at `start` in the search's one array of words.
_EXTENSION = np.dtype([(name, np.int64) for name in ("rank", "count", "start")])
# A node has the extensions from `begin` to `end`, and has yet to try those from `next` to `last`.
# Its `size` items are in `count` baskets. Its granules have `width` words and stop before `top`.
_NODE_FIELDS = "begin", "next", "last", "end", "size", "count", "width", "top"
_NODE = np.dtype([(name, np.int64) for name in _NODE_FIELDS])


def depth_first(
    counter: Counter, floor: int, kind: str, max_size: int | None, max_itemsets: int
) -> tuple[np.ndarray, list[Found]]:
    """The frequent items' codes by rank, and the closed or maximal itemsets of each size."""
    item_counts = counter.count_items()
    codes = np.flatnonzero(item_counts >= floor)
    codes = codes[np.argsort(item_counts[codes], kind="stable")]
    with counter.converting():
        records = ranked_records(counter.source, codes, counter.threads)
    limits, stop = (min(max_size or len(codes), len(codes)), max_itemsets), np.zeros(1, np.bool_)
    purchases, parts = starts_of(item_counts[codes]), []
    even_shares = np.linspace(0, purchases[-1], _TASKS_A_THREAD * counter.threads)
    spans = pairwise([0, *np.unique(np.searchsorted(purchases, even_shares)).tolist()])
    search = partial(_search, records, kind == "maximal", floor, limits, stop)
    with ThreadPoolExecutor(counter.threads) as pool:  # this thread only waits, so notices Ctrl-C
        try:
            for part in pool.map(search, reversed(list(spans))):
                parts.append(part)
                refuse_past(max_itemsets, sum(len(each[0]) for each in parts), f"{kind} itemsets")
        finally:
            stop[0] = True
    counts, sizes, ranks = map(np.concatenate, zip(*parts, strict=True))
    if not len(counts):
        return codes, [Found(ranks[:, None], None, counts)]
    starts, levels = starts_of(sizes), []
    for size in range(1, sizes.max() + 1):
        rows = np.flatnonzero(sizes == size)
        levels.append(Found(sliding_window_view(ranks, size)[starts[rows]], None, counts[rows]))
    return codes, levels


@kernel
def _search(
    records: tuple, is_maximal: bool, floor: int, limits: tuple, stop: np.ndarray, span: tuple
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The counts, sizes and ranks of the itemsets whose rarest item is in the `span` of ranks."""
    (ranks, mention_starts, _), (max_size, max_itemsets) = records, limits
    items = len(mention_starts) - 1
    itemset, nodes = np.empty(items, ranks.dtype), np.empty(items + 2, _NODE)
    tally, frequent = np.zeros(items + 1, np.uint32), np.empty(items + 1, np.uint32)
    scratch = tally, frequent, np.zeros(items + 1, np.uint64), np.empty_like(ranks)
    extensions, words = np.empty(4 * items, _EXTENSION), np.empty(0, np.uint64)
    places = np.empty(len(ranks) // 64 + 1, np.uint64)
    counts, sizes, members = [np.int64(0)][:0], [np.int64(0)][:0], [ranks[0]][:0]  # typed lists
    for first in range(*span):
        words = _project(records, first, floor, is_maximal, scratch, nodes[0], (extensions, words))
        depth = 0
        while depth >= 0 and len(counts) <= max_itemsets and not stop[0]:
            node, child = nodes[depth], nodes[depth + 1]
            if node.next == node.last:
                depth -= 1
                continue
            if 2 * node.end > len(extensions):
                extensions = np.concatenate((extensions, extensions))
            while 2 * node.top + 2 * node.width > len(words):
                words = np.concatenate((words, words))
            stack = extensions, words, itemset
            count = _descend(node, child, stack, places, floor, is_maximal)
            if count and child.size <= max_size:
                depth, size = depth + 1, child.size
                if is_maximal:
                    count = _look_ahead(child, node.top, stack, count, floor)
                    size += child.end - child.last
                if count and size <= max_size:
                    counts.append(count)
                    sizes.append(size)
                    for at in range(size):
                        members.append(itemset[at])
    return np.array(counts), np.array(sizes), np.array(members)


@kernel
def _project(
    records: tuple, first: int, floor: int, is_maximal: bool, scratch: tuple, root: Any, stack: Any
) -> np.ndarray:
    """Make `root` a node whose only child is `first`, over just the baskets that hold that item."""
    (ranks, mention_starts, mentions), (tally, frequent, start_of, copied) = records, scratch
    extensions, words = stack
    end_mark, one, used, complete = len(tally) - 1, np.uint64(1), np.uint64(0), 0
    for mention in mentions[mention_starts[first] : mention_starts[first + 1]]:
        cursor = np.uint64(mention)
        while cursor and ranks[cursor - one] != end_mark:
            cursor -= one
        while ranks[cursor] != end_mark:
            copied[used] = ranks[cursor]
            cursor, used = cursor + one, used + one
        copied[used], used = end_mark, used + one
        complete += np.int64(cursor - mention) == end_mark - first
    baskets, listed = copied[:used], 0
    for rank in baskets:
        tally[rank] = count = tally[rank] + np.uint32(1)
        if count == floor:
            frequent[listed], listed = rank, listed + 1
    # Each itemset below is in the `complete` baskets, which hold every later item. So an earlier
    # item that is in fewer baskets than that cannot show that it is not closed.
    least, width, end = 0 if is_maximal else complete, (np.int64(tally[first]) + 63) // 64, 0
    for side in (-1, 0, 1):  # the earlier items, the first item, and the later ones
        for rank in frequent[:listed]:
            is_needed = rank != end_mark and tally[rank] >= least
            if is_needed and np.sign(np.int64(rank) - first) == side:
                extension, end = extensions[end], end + 1
                extension.rank, extension.count, extension.start = rank, tally[rank], end * width
                start_of[rank] = end * width  # all other items share the granule at 0
        if side == 0:
            root.next, root.last, root.count = end - 1, end, tally[first]
    root.begin, root.end, root.size, root.width, root.top = 0, end, 0, width, (end + 1) * width
    if root.top > len(words):
        words = np.empty(8 * root.top, np.uint64)
    words[: root.top] = 0
    basket = np.uint64(0)
    for rank in baskets:
        words[start_of[rank] + (basket >> np.uint64(6))] |= one << (basket & np.uint64(63))
        basket += np.uint64(rank == end_mark)
        tally[rank] = 0
    for rank in frequent[:listed]:
        start_of[rank] = 0
    return words


@kernel
def _descend(node: Any, child: Any, stack: tuple, places: Any, floor: int, is_maximal: bool) -> int:
    """Make the node's next child. Return its count, or 0 if nothing from there on is wanted."""
    extensions, words, itemset = stack
    chosen, own, width = node.next, np.uint64(node.top), np.uint64(0)
    node.next += 1
    count, start = extensions[chosen].count, np.uint64(extensions[chosen].start)
    for place in range(np.uint64(node.width)):  # the child keeps only the words that are not 0
        words[own + width], places[width] = words[start + place], place
        width += np.uint64(words[start + place] != 0)
    itemset[node.size], size = extensions[chosen].rank, node.size + 1
    top, end, later = own + width, node.end, node.end
    least = 0 if is_maximal else count  # no itemset below has a lower count
    for other in range(chosen + 1, node.end):
        least -= node.count - extensions[other].count
    for other in range(node.begin, node.end):
        if other <= chosen and (other == chosen or extensions[other].count < least):
            later = end
            continue
        start, shared = np.uint64(extensions[other].start), 0
        for at in range(width):
            words[top + at] = both = words[own + at] & words[start + places[at]]
            shared += popcount(both)
        if other < chosen and shared >= (floor if is_maximal and node.next == node.end else count):
            return 0
        if shared == count:
            itemset[size], size = extensions[other].rank, size + 1
        elif shared >= floor:
            slot = end
            while other > chosen and slot > later and extensions[slot - 1].count > shared:
                extensions[slot] = extensions[slot - 1]  # the rarest first keeps the search small
                slot -= 1
            extension = extensions[slot]
            extension.rank, extension.count, extension.start = extensions[other].rank, shared, top
            top, end = top + width, end + 1
    child.begin, child.next, child.last, child.end = node.end, later, end, end
    child.size, child.count, child.width, child.top = size, count, width, top
    return count


@kernel
def _look_ahead(node: Any, start: int, stack: tuple, count: int, floor: int) -> int:
    """Add the last extensions while they stay frequent together, so that none needs a child.

    The node's own granule is at `start`. Return the count, or 0 if the itemset is not maximal.
    """
    extensions, words, itemset = stack
    own, spare, width = np.uint64(start), np.uint64(node.top), np.uint64(node.width)
    for other in range(node.end - 1, node.begin - 1, -1):
        theirs, shared = np.uint64(extensions[other].start), 0
        for at in range(width):
            words[spare + at] = both = words[own + at] & words[theirs + at]
            shared += popcount(both)
        if shared >= floor:
            if other < node.next or other + 1 < node.last:
                return 0
            itemset[node.size + node.end - node.last] = extensions[other].rank
            node.last, count, own, spare = other, shared, spare, own
    return count
