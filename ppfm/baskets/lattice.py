"""The levels of a mining run laid end to end, so that one row number names an itemset."""

import gc
import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ppfm.baskets.granules import starts_of

if TYPE_CHECKING:
    import pandas as pd

# Columns by name. Those named in SET_COLUMNS hold rows of a lattice.
Table = dict[str, np.ndarray]
SET_COLUMNS = ("itemsets", "antecedents", "consequents")

_Z_95 = 1.959964


def interval(
    estimates: np.ndarray, variances: np.ndarray, most: float = math.inf
) -> tuple[np.ndarray, np.ndarray]:
    """The bounds of a 95% interval, kept within 0 and `most` as far as the estimate itself is."""
    margin = _Z_95 * np.sqrt(variances)
    high = np.minimum(estimates + margin, np.maximum(estimates, most))
    return np.maximum(estimates - margin, 0), high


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


@dataclass(frozen=True, eq=False)
class Lattice:
    """Level i holds the itemsets of i + 1 items, and may be empty."""

    items: tuple[Hashable, ...]
    code_of_rank: np.ndarray
    levels: tuple[Found, ...]

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each level, and the end of the last."""
        return starts_of(np.array([len(level.counts) for level in self.levels]))

    @property
    def sizes(self) -> np.ndarray:
        return np.repeat(np.arange(1, len(self.starts)), np.diff(self.starts))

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
    def subsets(self) -> list[np.ndarray]:
        """For each level, the row of each itemset without its item j. The empty set's is -1."""
        width, prefixes = len(self.code_of_rank), self.prefixes
        within = [np.zeros((width, 1), np.int64)]  # rows of the level below
        for at, (below, level) in enumerate(zip(self.levels, self.levels[1:], strict=False)):
            keys = prefixes[at].astype(np.int64) * width + below.ranks[:, -1]
            wanted = within[-1][prefixes[at + 1]].T * width + level.ranks[:, -1]
            within.append(np.vstack([np.searchsorted(keys, wanted), prefixes[at + 1]]).T)
        return [rows + first for rows, first in zip(within, [-1, *self.starts], strict=False)]

    def by_size(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each level, its places in `rows` and the ranks of the items of the itemsets there."""
        for level, first, end in zip(self.levels, self.starts, self.starts[1:], strict=False):
            places = np.flatnonzero((first <= rows) & (rows < end))
            yield places, level.ranks.take(rows[places] - first, 0)

    def labels(self) -> list[Hashable]:
        """The frequent items, by rank."""
        return [self.items[code] for code in self.code_of_rank.tolist()]

    def spelt(self, rows: np.ndarray, labels: Iterable[Any], join: Callable) -> np.ndarray:
        """`join` of each row's `labels`, in the catalogue's order; made once for equal rows."""
        by_code = np.argsort(self.code_of_rank)
        place_of_rank = np.argsort(by_code).astype(np.int32)
        in_order = _objects(labels)[by_code]
        is_used, made = np.zeros(len(self), bool), np.empty(len(self), object)
        is_used[rows] = True
        used = np.flatnonzero(is_used)
        with _no_collections():
            for places, ranks in self.by_size(used):
                members = in_order[np.sort(place_of_rank[ranks]).T].tolist()
                made[used[places]] = _objects(map(join, zip(*members, strict=True)))
        return made[rows]

    def sets(self, rows: np.ndarray) -> np.ndarray:
        """A frozenset of labels for each row."""
        if 2 * len(rows) < len(self) or not self.prefixes:
            return self.spelt(rows, self.labels(), frozenset)
        return self._every_set()[rows]

    def _every_set(self) -> np.ndarray:
        """Adding an item to a prefix's set takes half the time and room of starting afresh."""
        singles = _objects(frozenset([label]) for label in self.labels())
        made = [singles]
        with _no_collections():
            for level, prefixes in zip(self.levels[1:], self.prefixes[1:], strict=True):
                made.append(made[-1][prefixes] | singles[level.ranks[:, -1]])
        return np.concatenate(made)

    def frame(self, table: Table) -> "pd.DataFrame":
        """The table with a frozenset for each itemset that it names."""
        import pandas as pd

        names = [name for name in SET_COLUMNS if name in table]
        sets = np.split(self.sets(np.concatenate([table[name] for name in names])), len(names))
        columns = (pd.Series(column, dtype=object, copy=False) for column in sets)
        return pd.DataFrame(table | dict(zip(names, columns, strict=True)), copy=False)


def _objects(values: Iterable[Any]) -> np.ndarray:
    return np.fromiter(values, object)


@contextmanager
def _no_collections() -> Iterator[None]:
    """A million new sets would set off full garbage collections that free nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
