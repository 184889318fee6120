"""Other ways to count, which notebook 2 sets beside the package's own."""

from functools import reduce
from itertools import repeat
from operator import and_

import numpy as np
from bitarray import bitarray
from bitarray.util import count_and

from ppfm.baskets.candidates import Candidates
from ppfm.baskets.counters.papers import BitmapCounter, HashTreeCounter
from ppfm.kernels import kernel


class BitarrayCalls(BitmapCounter):
    """BEMASK with one call to the bitarray library for each candidate and block."""

    def count(self, candidates: Candidates) -> np.ndarray:
        counts = np.zeros(len(candidates), np.int64)
        for block in self.blocks():
            granules = [bitarray(buffer=row.data, endian="little") for row in block]
            for row in np.flatnonzero(np.diff(candidates.starts)):
                shared = reduce(and_, (granules[item] for item in candidates.prefixes[row]))
                own = slice(*candidates.starts[row : row + 2])
                lasts = map(granules.__getitem__, candidates.last[own].tolist())
                counts[own] += list(map(count_and, repeat(shared), lasts))
        return counts


class TextbookTree(HashTreeCounter):
    """The hash tree of Agrawal and Srikant (1994), compiled. Pairs stay in the tuned array.

    An inner node hashes the next item to one of `fan_out` children. A leaf lists candidates, and is
    split when it has more than `leaf_size`.
    """

    fan_out = 1024
    leaf_size = 16
    holds_pairs = False  # section 4.4 of the BEMASK paper keeps its tree for larger itemsets

    def count(self, candidates: Candidates) -> np.ndarray:
        if candidates.size == 2 and not self.holds_pairs:
            return super().count(candidates)
        ranks = candidates.select(np.arange(len(candidates))).ranks
        hashes = np.arange(len(self.codes)) % self.fan_out
        order = np.lexsort(hashes[ranks].T[::-1])  # a node's candidates are then neighbours
        ranks, counts = ranks[order], np.zeros(len(ranks), np.int64)
        nodes, children = self._build(hashes[ranks])
        basket = 0
        for run in self.records:
            basket = _walk(run, basket, hashes, nodes, children, ranks, counts)
        return counts[np.argsort(order)]

    def _build(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nodes as `_walk` takes them, and each inner node's children, with 0 for none."""
        rows = np.arange(len(hashes))
        firsts, sizes = rows[:1], np.array([len(rows)])
        nodes: list[np.ndarray] = []
        tables: list[np.ndarray] = []
        for depth in range(hashes.shape[1] + 1):
            is_inner = (sizes > self.leaf_size) & (depth < hashes.shape[1])
            table = np.where(is_inner, sum(map(len, tables)) + np.cumsum(is_inner) - 1, -1)
            nodes.append(np.column_stack([table, firsts, firsts + sizes, np.full_like(sizes, -1)]))
            tables.append(np.zeros((is_inner.sum(), self.fan_out), np.int32))
            if not is_inner.any():
                break
            rows = rows[np.repeat(is_inner, sizes)]
            parents = np.repeat(np.arange(is_inner.sum()), sizes[is_inner])
            slots = parents * self.fan_out + hashes[rows, depth]
            slots, places, sizes = np.unique(slots, return_index=True, return_counts=True)
            tables[-1].flat[slots] = sum(map(len, nodes)) + np.arange(len(slots))
            firsts = rows[places]
        return np.concatenate(nodes).astype(np.int32), np.concatenate(tables)


class TreeForPairsToo(TextbookTree):
    holds_pairs = True


# A node's row: its table of children or -1, its range of candidates, and the last basket to visit.
_TABLE, _FIRST, _END, _VISITOR = range(4)


@kernel
def _walk(
    records: np.ndarray,
    basket: int,
    hashes: np.ndarray,
    nodes: np.ndarray,
    children: np.ndarray,
    ranks: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Count the baskets in `records`, numbered from `basket`. Return the next number."""
    end_mark, size, begin = len(hashes), ranks.shape[1], 0
    held = np.zeros(end_mark, np.bool_)
    stack = np.empty((size * end_mark + 1, 3), np.int64)
    for end in range(len(records)):
        if records[end] != end_mark:
            held[records[end]] = True
            continue
        stack[0, 0], stack[0, 1], stack[0, 2] = 0, begin, 0  # a node, the next place, the depth
        waiting = 1
        while waiting:
            waiting -= 1
            node, start, depth = stack[waiting, 0], stack[waiting, 1], stack[waiting, 2]
            table = nodes[node, _TABLE]
            if table >= 0:
                for at in range(start, end - (size - 1 - depth)):
                    child = children[table, hashes[records[at]]]
                    stack[waiting, 0], stack[waiting, 1] = child, at + 1
                    stack[waiting, 2] = depth + 1
                    waiting += child != 0
            elif nodes[node, _VISITOR] != basket:  # items that hash alike reach a leaf twice
                nodes[node, _VISITOR] = basket
                for candidate in range(nodes[node, _FIRST], nodes[node, _END]):
                    is_held = True
                    for place in range(size):
                        is_held &= held[ranks[candidate, place]]
                    counts[candidate] += is_held
        for at in range(begin, end):
            held[records[at]] = False
        basket, begin = basket + 1, end + 1
    return basket
