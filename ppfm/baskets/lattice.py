"""The levels of a mining run laid end to end, so that one row number names an itemset."""

import gc
import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ppfm.baskets.granules import starts_of

Columns = dict[str, np.ndarray]
_Z_95 = 1.959964


def interval(prefix: str, estimates: np.ndarray, variances: Any, most: float = math.inf) -> Columns:
    """The columns of a 95% interval, kept within 0 and `most` as far as the estimate itself is."""
    margin = _Z_95 * np.sqrt(variances)
    high = np.minimum(estimates + margin, np.maximum(estimates, most))
    return {f"{prefix}low": np.maximum(estimates - margin, 0), f"{prefix}high": high}


def chance_above(least: float, estimates: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The chance that each true value is at least `least`, by the normal law.

    >>> chance_above(10, np.array([10.0, 12.0]), np.array([4.0, 4.0])).round(3).tolist()
    [0.5, 0.841]
    """
    scores = (least - estimates) / np.sqrt(2 * variances + 1e-300)
    return np.fromiter(map(math.erfc, scores.tolist()), float, len(scores)) / 2


class Found(NamedTuple):
    """The itemsets of one size. With `subsets`, they are in lexicographic order of their ranks."""

    ranks: np.ndarray
    subsets: np.ndarray | None  # rows of the level below, of which the last is the prefix
    counts: np.ndarray
    variances: np.ndarray | None = None


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A million new sets would set off full collections that free nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclass(frozen=True, eq=False)
class Lattice:
    """Level i holds the itemsets of i + 1 items, and may be empty."""

    items: tuple[Hashable, ...]
    code_of_rank: np.ndarray
    levels: tuple[Found, ...]

    def __len__(self) -> int:
        return self.spans[-1].stop

    @cached_property
    def spans(self) -> list[slice]:
        """The rows of each level."""
        starts = starts_of(np.array([len(level.counts) for level in self.levels]))
        return [slice(*ends) for ends in pairwise(starts.tolist())]

    @property
    def sizes(self) -> np.ndarray:
        lengths = [len(level.counts) for level in self.levels]
        return np.repeat(np.arange(len(lengths)) + 1, lengths)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.concatenate([level.counts for level in self.levels])

    @cached_property
    def variances(self) -> np.ndarray | None:
        parts = [level.variances for level in self.levels if level.variances is not None]
        return np.concatenate(parts) if parts else None

    @property
    def prefixes(self) -> list[np.ndarray]:
        """For each level, its prefixes' rows in the level below. Empty if subsets are not held."""
        return [level.subsets[:, -1] for level in self.levels if level.subsets is not None]

    @cached_property
    def subsets(self) -> np.ndarray:
        """At [r, j], the row of itemset r without its item j. It is -1 if there is no such row."""
        subsets = np.full((len(self), len(self.levels)), -1, np.int32)
        width = np.int64(len(self.code_of_rank))
        keys = np.arange(width) - width  # an itemset's is its prefix's row * width + its last rank
        for at, (below, span) in enumerate(pairwise(self.spans), 1):
            prefixes, last = self.prefixes[at] + below.start, self.levels[at].ranks[:, -1]
            wanted = subsets[prefixes, :at].T * width + last
            subsets[span, :at] = np.searchsorted(keys, wanted).T + below.start
            subsets[span, at] = prefixes
            keys = prefixes * width + last
        return subsets

    def labels(self) -> list[Hashable]:
        """The frequent items, by rank."""
        return [self.items[code] for code in self.code_of_rank.tolist()]

    @_without_garbage_collection()
    def spelt(self, rows: np.ndarray, spell: Callable, join: Callable) -> np.ndarray:
        """For each row, `join` of its items as `spell` gives them, in the catalogue's order."""
        code_of_rank = self.code_of_rank.astype(np.int32)  # which sorts faster
        words = np.empty(len(self.items), object)
        words[code_of_rank] = np.fromiter(map(spell, self.labels()), object)
        is_used, made = np.zeros(len(self), bool), np.empty(len(self), object)
        is_used[rows] = True
        for level, span in zip(self.levels, self.spans, strict=True):
            codes = np.sort(code_of_rank[level.ranks.compress(is_used[span], axis=0)])
            members = zip(*words[codes.T].tolist(), strict=True)
            made[span][is_used[span]] = np.fromiter(map(join, members), object)
        return made[rows]

    @_without_garbage_collection()
    def sets(self, rows: np.ndarray) -> np.ndarray:
        """A frozenset of labels for each row."""
        if not self.prefixes or np.count_nonzero(np.bincount(rows)) < 0.7 * len(self):
            return self.spelt(rows, lambda label: label, frozenset)
        # If most are wanted, adding an item to each prefix's set takes less time and memory.
        singles = np.fromiter(map(frozenset, zip(self.labels())), object)
        made = [singles]
        for level, prefixes in zip(self.levels[1:], self.prefixes[1:], strict=True):
            made.append(made[-1][prefixes] | singles[level.ranks[:, -1]])
        return np.concatenate(made)[rows]
