"""Levels of itemsets, and the join that makes each level's candidates.

Items are known here by rank, the rarest frequent item first. Every level is in lexicographic
order, so itemsets with a common prefix are neighbours.
"""

from dataclasses import dataclass

import numpy as np

from ppfm.compiled import kernel
from ppfm.errors import InputError

MAX_CANDIDATES = 50_000_000  # of one size


@dataclass(frozen=True)
class Level:
    """Itemsets of one size."""

    ranks: np.ndarray  # an itemset a row
    subsets: np.ndarray  # rows of the level below that lack one item; the last is the prefix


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

    def select(self, rows: np.ndarray) -> Level:
        subsets = self.subsets.take(rows, axis=0)
        ranks = np.empty((len(rows), self.size), np.int32)
        _spell_out(self.prefixes, subsets, self.last[rows], ranks)
        return Level(ranks, subsets)

    def items_in_use(self, width: int) -> np.ndarray:
        """Whether each of `width` ranks is in some candidate."""
        in_use = np.zeros(width, np.bool_)
        _mark_items(self.prefixes, self.starts, self.last, in_use)
        return in_use


def single_items(count: int) -> Level:
    return Level(np.arange(count, dtype=np.int32)[:, None].copy(), np.zeros((count, 1), np.int32))


def join(level: Level, every_subset: bool = True) -> Candidates:
    """Join itemsets that share a prefix, and prune those with a subset that is not in `level`.

    Without `every_subset` only the subset that lacks the first item is looked up. That leaves more
    candidates, and pays where counting one costs less than the other look-ups.
    """
    count, known = level.subsets.shape
    # Extensions of one itemset of the level below are a run of rows in this one.
    runs = np.zeros(level.subsets.max(initial=0) + 2, np.int64)
    most = _find_runs(level.subsets, runs)
    room = min(most, MAX_CANDIDATES + 1)
    starts, last = np.zeros(count + 1, np.int64), np.empty(room, np.int32)
    subsets = np.empty((room, known + 1 if every_subset else 2), np.int32)
    ends = np.ascontiguousarray(level.ranks[:, -1])
    made = (
        most
        if known == 1 and most > room
        else _join(ends, level.subsets, runs, starts, last, subsets)
    )
    refuse_past(MAX_CANDIDATES, made, f"candidates of size {level.ranks.shape[1] + 1}")
    return Candidates(level.ranks, starts, last[:made], subsets[:made])


def refuse_past(limit: int, count: int, what: str) -> None:
    if count > limit:
        raise InputError(
            f"There are more than {limit:,} {what}, which is the limit. "
            "Raise the minimum support, lower top, or set a maximum size."
        )


@kernel
def _find_runs(subsets: np.ndarray, runs: np.ndarray) -> int:
    """Fill `runs`, and return a bound on the number of candidates."""
    for row in range(len(subsets)):
        runs[subsets[row, -1] + 1] += 1
    for at in range(1, len(runs)):
        runs[at] += runs[at - 1]
    most = 0
    for row in range(len(subsets)):
        tail = subsets[row, 0]
        most += min(runs[subsets[row, -1] + 1] - row - 1, runs[tail + 1] - runs[tail])
    return most


@kernel
def _join(
    ends: np.ndarray,
    subsets: np.ndarray,
    runs: np.ndarray,
    starts: np.ndarray,
    last: np.ndarray,
    new_subsets: np.ndarray,
) -> int:
    """An item extends an itemset if it extends each of its subsets, so intersect their runs."""
    others = subsets.shape[1] - 1
    cursors, stops = np.empty(others, np.int64), np.empty(others, np.int64)
    made = 0
    for row in range(len(ends)):
        siblings_end = runs[subsets[row, others] + 1]
        if row + 1 < siblings_end:
            for j in range(others):
                cursors[j], stops[j] = runs[subsets[row, j]], runs[subsets[row, j] + 1]
        for sibling in range(row + 1, siblings_end):
            item = ends[sibling]
            found = 0
            while found < others:
                at, stop = cursors[found], stops[found]
                while at < stop and ends[at] < item:
                    at += 1
                cursors[found] = at
                if at == stop or ends[at] != item:
                    break
                found += 1
            if found == others:
                if made == len(last):
                    return made
                last[made] = item
                for j in range(new_subsets.shape[1] - 1):
                    new_subsets[made, j] = cursors[j] if j < others else sibling
                new_subsets[made, -1] = row
                made += 1
            elif cursors[found] == stops[found]:
                break
        starts[row + 1] = made
    return made


@kernel
def _spell_out(
    prefixes: np.ndarray, subsets: np.ndarray, last: np.ndarray, out: np.ndarray
) -> None:
    size = prefixes.shape[1]
    for row in range(len(last)):
        prefix = np.uint32(subsets[row, -1])
        for j in range(size):
            out[row, j] = prefixes[prefix, j]
        out[row, size] = last[row]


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
