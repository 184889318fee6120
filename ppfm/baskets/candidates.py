"""Levels of itemsets, and the join that makes each level's candidates.

Items are known here by rank, the rarest frequent item first. Every level is in lexicographic
order, so itemsets with a common prefix are neighbours.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ppfm.baskets.granules import split, starts_of
from ppfm.errors import InputError
from ppfm.kernels import in_threads, kernel, task_count

MAX_CANDIDATES = 50_000_000  # of one size, unless the caller gives a limit
_ROWS_A_CALL = 2**14  # Ctrl-C is noticed between calls


@dataclass(frozen=True)
class Level:
    """Itemsets of one size."""

    ranks: np.ndarray  # an itemset a row
    subsets: np.ndarray  # rows of the level below that lack one item; the last is the prefix
    counts: np.ndarray | None = None  # as the miner has estimated them


@dataclass(frozen=True)
class Candidates:
    """Row i of `prefixes`, extended by each item of `last[starts[i]:starts[i + 1]]`."""

    prefixes: np.ndarray
    starts: np.ndarray
    last: np.ndarray
    subsets: np.ndarray

    def __len__(self) -> int:
        return len(self.last)

    @property
    def size(self) -> int:
        return self.prefixes.shape[1] + 1

    def select(self, rows: np.ndarray, threads: int = 1) -> Level:
        rows = np.ascontiguousarray(rows, np.int64)
        ranks = np.empty((len(rows), self.size), self.prefixes.dtype)
        subsets = np.empty((len(rows), self.subsets.shape[1]), np.int32)
        own = self.prefixes, self.last, self.subsets
        _in_spans(partial(_spell_out, own, rows, (ranks, subsets)), len(rows), ranks.size, threads)
        return Level(ranks, subsets)

    def items_in_use(self, width: int) -> np.ndarray:
        """Whether each of `width` ranks is in some candidate."""
        in_use = np.zeros(width, np.bool_)
        in_use[self.last] = in_use[self.prefixes[np.diff(self.starts) > 0]] = True
        return in_use


def rank_type(count: int) -> type:
    """The type for `count` ranks and one more. Ranks are most of a large result's memory."""
    return np.uint16 if count < 2**16 else np.uint32


def single_items(count: int) -> Level:
    return Level(np.arange(count, dtype=rank_type(count))[:, None], np.zeros((count, 1), np.int32))


def join(level: Level, limit: int = MAX_CANDIDATES) -> Candidates:
    """Join itemsets that share a prefix, and prune those with a subset that is not in `level`."""
    count, size = level.ranks.shape
    # Extensions of one itemset of the level below are a run of rows in this one.
    lengths = np.bincount(level.subsets[:, -1], minlength=level.subsets.max(initial=0) + 1)
    known = level.ranks[:, -1].copy(), level.subsets, starts_of(lengths)
    most = int((lengths * (lengths - 1) // 2).sum())
    if size == 1:  # no pair is pruned
        refuse_past(limit, most, "candidates of size 2")
    room = min(most, limit + count)  # what is not used is never touched, and so takes no memory
    starts, last = np.zeros(count + 1, np.int64), np.empty(room, np.int32)
    subsets = np.empty((room, size + 1), np.int32)
    for rows in split(range(count), count / _ROWS_A_CALL):
        made = _join(known, (starts, last, subsets), rows.start, rows.stop, limit)
        refuse_past(limit, made, f"candidates of size {size + 1}")
    return Candidates(level.ranks, starts, last[: starts[-1]], subsets[: starts[-1]])


def join_and_infer(
    level: Level, prefix_counts: np.ndarray, count: Callable, limit: int, threads: int
) -> tuple[Candidates, np.ndarray]:
    """Join plain data without pruning, and find the counts. Of its subsets, each gets its prefix.

    If every basket that holds an itemset's prefix also holds its last item, then adding that item
    to a superset of the prefix changes no count. This is the Pascal algorithm's inference, and
    `count` is asked only for the counts that do not follow from it.
    """
    starts = np.zeros(len(level.ranks) + 1, np.int64)
    joined = _count_siblings(level.subsets, starts)
    refuse_past(limit, joined, f"candidates of size {level.ranks.shape[1] + 1}")
    last, prefixes = np.empty(joined, np.int32), np.empty((joined, 1), np.int32)
    counts = np.empty(joined, np.int64)
    known = level.ranks, level.subsets, level.counts, prefix_counts
    infer = partial(_infer, known, (starts, last, prefixes, counts))
    _in_spans(infer, len(level.ranks), 5 * joined, threads)
    candidates = Candidates(level.ranks, starts, last, prefixes)
    if 10 * np.count_nonzero(counts) < joined:  # too few follow to repay picking out the others
        return candidates, count(candidates)
    if len(unknown := np.flatnonzero(counts == 0)):
        rows = prefixes[:, 0][unknown]
        firsts = np.flatnonzero(np.diff(rows, prepend=-1))
        to_count = level.ranks.take(rows[firsts], 0), np.append(firsts, len(rows)), last[unknown]
        counts[unknown] = count(Candidates(*to_count, prefixes[:0]))
    return candidates, counts


def _in_spans(work: Callable[[int, int], None], rows: int, cost: float, threads: int) -> None:
    spans = split(range(rows), task_count(cost, threads))
    in_threads(lambda span: work(span.start, span.stop), spans, threads)


def refuse_past(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"There are more than {limit:,} {what}, which is the limit. Raise the minimum support, "
            "lower top, or set a maximum size. If there is memory to spare, raise max_itemsets "
            "(--max-itemsets)."
        )


@kernel
def _join(level: tuple, candidates: tuple, low: int, high: int, limit: int) -> int:
    """An item extends an itemset if it extends each of its subsets, so intersect their runs."""
    (ends, subsets, runs), (starts, last, new_subsets) = level, candidates
    made, prefix, cursors = starts[low], subsets.shape[1] - 1, np.empty(subsets.shape[1], np.int64)
    for row in range(low, high):
        for j in range(prefix):
            cursors[j] = runs[subsets[row, j]]
        for sibling in range(row + 1, runs[subsets[row, prefix] + 1]):
            for j in range(prefix):
                at, stop = cursors[j], runs[subsets[row, j] + 1]
                while at < stop and ends[at] < ends[sibling]:
                    at += 1
                cursors[j] = new_subsets[made, j] = at
                if at == stop or ends[at] != ends[sibling]:
                    break
            else:
                last[made] = ends[sibling]
                new_subsets[made, prefix], new_subsets[made, prefix + 1] = sibling, row
                made += 1
        starts[row + 1] = made
        if made > limit:
            break
    return int(made)


@kernel
def _spell_out(candidates: tuple, rows: np.ndarray, level: tuple, low: int, high: int) -> None:
    (prefixes, last, subsets), (out, links) = candidates, level
    size, columns = np.uint64(prefixes.shape[1]), np.uint64(subsets.shape[1])
    for at in range(np.uint64(low), np.uint64(high)):
        row, prefix = np.uint64(rows[at]), np.uint32(0)
        for j in range(columns):
            links[at, j] = prefix = np.uint32(subsets[row, j])
        for j in range(size):
            out[at, j] = prefixes[prefix, j]
        out[at, size] = last[row]


@kernel
def _count_siblings(subsets: np.ndarray, starts: np.ndarray) -> int:
    """Give each row a place for each later row with the same prefix. Return their number."""
    one, column = np.uint64(1), np.uint64(subsets.shape[1] - 1)
    later, prefix, total = 0, -1, 0
    for end in range(len(subsets), 0, -1):
        row = np.uint64(end) - one
        later = (later + 1) * (subsets[row, column] == prefix)
        starts[row + one], prefix = later, subsets[row, column]
    for at in range(np.uint64(len(starts))):
        starts[at] = total = total + starts[at]
    return total


@kernel
def _infer(level: tuple, candidates: tuple, low: int, high: int) -> None:
    """Pair these rows with their later siblings. A count that does not follow is left as 0."""
    (ranks, subsets, known, prefix_counts), (starts, last, prefixes, counts) = level, candidates
    one, item, column = np.uint64(1), np.uint64(ranks.shape[1] - 1), np.uint64(subsets.shape[1] - 1)
    for row in range(np.uint64(low), np.uint64(high)):
        at, sibling, own = np.uint64(starts[row]), row + one, known[row]
        whole = prefix_counts[np.uint32(subsets[row, column])]
        while at < np.uint64(starts[row + one]):
            last[at], prefixes[at, 0] = ranks[sibling, item], row
            counts[at] = min(own, known[sibling]) * (max(own, known[sibling]) == whole)
            at, sibling = at + one, sibling + one
