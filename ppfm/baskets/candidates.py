"""Levels of itemsets, and the join that makes each level's candidates.

Items are known here by rank, the rarest frequent item first. Every level is in lexicographic
order, so itemsets with a common prefix are neighbours.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ppfm.errors import InputError
from ppfm.kernels import kernel

MAX_CANDIDATES = 50_000_000  # of one size, unless the caller gives a limit
_ROWS_A_CALL = 2**14  # Ctrl-C is noticed between calls


@dataclass(frozen=True)
class Level:
    """Itemsets of one size."""

    ranks: np.ndarray  # an itemset a row
    subsets: np.ndarray  # rows of the level below that lack one item; the last is the prefix
    # From a counter that infers from them: these itemsets' counts, and those of the level below.
    counts: np.ndarray | None = None
    prefix_counts: np.ndarray | None = None


@dataclass(frozen=True)
class Candidates:
    """Row i of `prefixes`, extended by each item of `last[starts[i]:starts[i + 1]]`."""

    prefixes: np.ndarray
    starts: np.ndarray
    last: np.ndarray
    subsets: np.ndarray
    counts: np.ndarray | None = None  # handed on to the `Level` that is selected
    prefix_counts: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.last)

    @property
    def size(self) -> int:
        return self.prefixes.shape[1] + 1

    def select(self, rows: np.ndarray) -> Level:
        rows = np.ascontiguousarray(rows, np.int64)
        ranks = np.empty((len(rows), self.size), self.prefixes.dtype)
        subsets = np.empty((len(rows), self.subsets.shape[1]), np.int32)
        _spell_out(self.prefixes, self.last, self.subsets, rows, ranks, subsets)
        counts = None if self.counts is None else self.counts[rows]
        return Level(ranks, subsets, counts, self.prefix_counts)

    def items_in_use(self, width: int) -> np.ndarray:
        """Whether each of `width` ranks is in some candidate."""
        in_use = np.zeros(width, np.bool_)
        _mark_items(self.prefixes, self.starts, self.last, in_use)
        return in_use


def rank_type(count: int) -> type:
    """The type for `count` ranks and one more. Ranks are most of a large result's memory."""
    return np.uint16 if count < 2**16 else np.uint32


def single_items(count: int) -> Level:
    ranks: np.ndarray = np.arange(count, dtype=rank_type(count))[:, None].copy()
    return Level(ranks, np.zeros((count, 1), np.int32))


def join(level: Level, every_subset: bool = True, limit: int = MAX_CANDIDATES) -> Candidates:
    """Join itemsets that share a prefix, and prune those with a subset that is not in `level`.

    Without `every_subset` only the subset that lacks the first item is looked up. That leaves more
    candidates, and pays where counting one costs less than the other look-ups.
    """
    count, size = level.ranks.shape
    what = f"candidates of size {size + 1}"
    # Extensions of one itemset of the level below are a run of rows in this one.
    runs = np.zeros(level.subsets[-1, -1] + 3 if count else 1, np.int32)
    ends = np.empty(count, level.ranks.dtype)
    most = _find_runs(level.ranks, level.subsets, ends, runs)
    if size == 1:
        refuse_past(limit, most, what)
    room = min(most, limit + count)  # what is not used is never touched, and so takes no memory
    starts, last = np.zeros(count + 1, np.int64), np.empty(room, np.int32)
    subsets = np.empty((room, size + 1 if every_subset else 2), np.int32)
    for low in range(0, count, _ROWS_A_CALL):
        high = min(low + _ROWS_A_CALL, count)
        made = _join(ends, level.subsets, runs, low, high, min(most, limit), starts, last, subsets)
        refuse_past(limit, made, what)
    return Candidates(level.ranks, starts, last[: starts[-1]], subsets[: starts[-1]])


def infer_or_count(
    level: Level, candidates: Candidates, count: Callable[[Candidates], np.ndarray], least: float
) -> np.ndarray:
    """The counts of the join of `level`. `count` is asked only for those that do not follow.

    This is the Pascal algorithm's counting inference. If every basket that holds an itemset's
    prefix also holds its last item, that item is *implied*: adding it to any superset of the prefix
    changes no count. Dense data is full of such items.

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


def refuse_past(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"There are more than {limit:,} {what}, which is the limit. Raise the minimum support, "
            "lower top, or set a maximum size. If there is memory to spare, raise max_itemsets "
            "(--max-itemsets)."
        )


@kernel
def _find_runs(ranks: np.ndarray, subsets: np.ndarray, ends: np.ndarray, runs: np.ndarray) -> int:
    """Fill in each row's last item and the runs. Return a bound on the number of candidates."""
    item, prefix = np.uint64(ranks.shape[1] - 1), np.uint64(subsets.shape[1] - 1)
    one = np.uint64(1)
    for row in range(np.uint64(len(ends))):
        ends[row] = ranks[row, item]
        runs[np.uint64(subsets[row, prefix]) + one] = row + one
    end = most = 0
    for at in range(np.uint64(len(runs))):
        length = max(runs[at] - end, 0)
        most += length * (length - 1) // 2
        runs[at] = end = end + length
    return most


@kernel
def _join(
    ends: np.ndarray,
    subsets: np.ndarray,
    runs: np.ndarray,
    low: int,
    high: int,
    limit: int,
    starts: np.ndarray,
    last: np.ndarray,
    new_subsets: np.ndarray,
) -> int:
    """An item extends an itemset if it extends each of its subsets, so intersect their runs."""
    one, made = np.uint64(1), np.uint64(starts[low])
    prefix, columns = np.uint64(subsets.shape[1] - 1), np.uint64(new_subsets.shape[1])
    for row in range(np.uint64(low), np.uint64(high)):
        first = made
        sibling, siblings_end = row + one, np.uint64(runs[np.uint64(subsets[row, prefix]) + one])
        tail = np.uint64(min(subsets[row, 0], len(runs) - 2))
        at, stop = np.uint64(runs[tail]), np.uint64(runs[tail + one])
        if not prefix:  # an item's only subset is its prefix
            at = sibling
        while sibling < siblings_end and at < stop:
            item = ends[sibling]
            while at < stop and ends[at] < item:
                at += one
            if at < stop and ends[at] == item:
                last[made] = item
                new_subsets[made, columns - one - one] = sibling
                new_subsets[made, columns - one] = row
                new_subsets[made, 0] = at
                made += one
                at += one
            sibling += one
        for j in range(one, min(prefix, columns - one - one)):  # the other subsets prune further
            other = np.uint64(min(subsets[row, j], len(runs) - 2))
            at, stop, kept = np.uint64(runs[other]), np.uint64(runs[other + one]), first
            for candidate in range(first, made):
                while at < stop and ends[at] < last[candidate]:
                    at += one
                if at < stop and ends[at] == last[candidate]:
                    last[kept] = last[candidate]
                    for column in range(columns):
                        new_subsets[kept, column] = new_subsets[candidate, column]
                    new_subsets[kept, j] = at
                    kept += one
            made = kept
        starts[row + one] = made
        if np.int64(made) > limit:
            break
    return int(np.int64(made))


@kernel
def _spell_out(
    prefixes: np.ndarray,
    last: np.ndarray,
    subsets: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
    out_subsets: np.ndarray,
) -> None:
    size, columns = np.uint64(prefixes.shape[1]), np.uint64(subsets.shape[1])
    for at in range(np.uint64(len(rows))):
        row, prefix = np.uint64(rows[at]), np.uint32(0)
        for j in range(columns):
            out_subsets[at, j] = prefix = np.uint32(subsets[row, j])
        for j in range(size):
            out[at, j] = prefixes[prefix, j]
        out[at, size] = last[row]


@kernel
def _mark_items(
    prefixes: np.ndarray, starts: np.ndarray, last: np.ndarray, in_use: np.ndarray
) -> None:
    for row in range(len(prefixes)):
        if starts[row] < starts[row + 1]:
            for j in range(prefixes.shape[1]):
                in_use[prefixes[row, j]] = True
    for item in last:
        in_use[item] = True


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
