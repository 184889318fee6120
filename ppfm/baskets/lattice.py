"""The levels of a mining run laid end to end, so that one row number names an itemset."""

import gc
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ppfm.baskets.granules import starts_of

if TYPE_CHECKING:
    import pandas as pd

# Columns by name. Those named in SET_COLUMNS hold rows of a lattice.
Table = dict[str, np.ndarray]
SET_COLUMNS = ("itemsets", "antecedents", "consequents")


class Found(NamedTuple):
    """The frequent itemsets of one size, in lexicographic order of their items' ranks."""

    ranks: np.ndarray
    subsets: np.ndarray  # rows of the level below: all on distorted data; the last is the prefix
    counts: np.ndarray
    variances: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Lattice:
    """Every subset of an itemset here is here too."""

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

    @cached_property
    def subsets(self) -> list[np.ndarray]:
        """For each level, the row of each itemset without its item j. The empty set's is -1."""
        width = len(self.code_of_rank)
        within = [np.zeros((width, 1), np.int64)]  # rows of the level below
        for below, level in zip(self.levels, self.levels[1:], strict=False):
            keys = below.subsets[:, -1].astype(np.int64) * width + below.ranks[:, -1]
            prefixes = level.subsets[:, -1]
            wanted = within[-1][prefixes].T * width + level.ranks[:, -1]
            within.append(np.vstack([np.searchsorted(keys, wanted), prefixes]).T)
        return [rows + first for rows, first in zip(within, [-1, *self.starts], strict=False)]

    def by_size(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each level, its places in `rows` and the ranks of the items of the itemsets there."""
        for level, first, end in zip(self.levels, self.starts, self.starts[1:], strict=False):
            places = np.flatnonzero((first <= rows) & (rows < end))
            yield places, level.ranks.take(rows[places] - first, 0)

    def labels(self) -> list[Hashable]:
        """The frequent items, by rank."""
        return [self.items[code] for code in self.code_of_rank.tolist()]

    def sets(self, rows: np.ndarray) -> np.ndarray:
        """A frozenset of labels for each row."""
        labels = np.fromiter(self.labels(), object, len(self.code_of_rank))
        sets = np.empty(len(rows), object)
        collecting = gc.isenabled()
        gc.disable()  # a million new sets would set off full collections that free nothing
        try:
            for places, ranks in self.by_size(rows):
                members = zip(*labels[ranks.T].tolist(), strict=True)
                sets[places] = np.fromiter(map(frozenset, members), object, len(places))
        finally:
            if collecting:
                gc.enable()
        return sets

    def frame(self, table: Table) -> "pd.DataFrame":
        """The table with a frozenset, made once, for each itemset that it names."""
        import pandas as pd

        if "itemsets" in table:
            named = {"itemsets": self.sets(table["itemsets"])}
        else:
            used, sets = np.zeros(len(self), bool), np.empty(len(self), object)
            used[table["antecedents"]] = used[table["consequents"]] = True
            sets[used] = self.sets(np.flatnonzero(used))
            named = {name: sets[table[name]] for name in ("antecedents", "consequents")}
        series = {name: pd.Series(sets, dtype=object, copy=False) for name, sets in named.items()}
        return pd.DataFrame(table | series, copy=False)
