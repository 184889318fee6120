"""Counts that follow from those of smaller itemsets, as in the Pascal algorithm's inference.

If every basket that holds an itemset's prefix also holds its last item, that item is *implied*:
adding it to any superset of the prefix changes no count. Dense data is full of such items.
"""

from collections.abc import Callable

import numpy as np

from ppfm.baskets.candidates import Candidates, Level
from ppfm.kernels import kernel


def infer_or_count(
    level: Level, candidates: Candidates, count: Callable[[Candidates], np.ndarray], least: float
) -> np.ndarray:
    """The counts of the join of `level`. `count` is asked only for those that do not follow.

    Inferring pays if more than the share `least` of the level's itemsets end in an implied item.
    """
    if level.prefix_counts is None:
        return count(candidates)
    is_implied = np.empty(len(level.ranks), np.bool_)
    implied = _find_implied(level.subsets, level.counts, level.prefix_counts, is_implied)
    if implied <= least * len(is_implied):
        return count(candidates)
    counts = np.empty(len(candidates), np.int64)
    starts, places = np.empty_like(candidates.starts), np.empty(len(candidates), np.int64)
    lists = candidates.starts, candidates.last, candidates.subsets
    _infer(level.ranks, level.counts, is_implied, *lists, counts, starts, places)
    places = places[: starts[-1]]
    unknown = Candidates(level.ranks, starts, candidates.last[places], candidates.subsets[:0])
    counts[places] = count(unknown)
    return counts


@kernel
def _find_implied(
    subsets: np.ndarray, counts: np.ndarray, prefix_counts: np.ndarray, is_implied: np.ndarray
) -> int:
    found, prefix = 0, np.uint64(subsets.shape[1] - 1)
    for row in range(np.uint64(len(counts))):
        is_implied[row] = counts[row] == prefix_counts[np.uint32(subsets[row, prefix])]
        found += is_implied[row]
    return found


@kernel
def _infer(
    ranks: np.ndarray,
    known: np.ndarray,
    is_implied: np.ndarray,
    starts: np.ndarray,
    last: np.ndarray,
    subsets: np.ndarray,
    counts: np.ndarray,
    unknown_starts: np.ndarray,
    unknown: np.ndarray,
) -> None:
    """Fill in the `counts` that follow, and list the places of the others, prefix by prefix."""
    one, listed, end = np.uint64(1), np.uint64(0), np.uint64(ranks.shape[1] - 1)
    unknown_starts[0] = 0
    for row in range(np.uint64(len(ranks))):
        sibling = np.uint64(row)
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + one])):
            sibling += one
            while ranks[sibling, end] != last[at]:
                sibling += one
            counts[at] = min(known[row], known[sibling])
            unknown[listed] = at
            tail = np.uint32(subsets[at, 0])
            listed += np.uint64(not (is_implied[row] | is_implied[sibling] | is_implied[tail]))
        unknown_starts[row + one] = listed
