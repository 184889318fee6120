"""Which itemsets count as frequent, and the lowest threshold that the data allows."""

import math
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Context
from itertools import count
from typing import NamedTuple

import numpy as np

from ppfm.baskets.baskets import Baskets
from ppfm.baskets.lattice import Lattice
from ppfm.errors import InputError, share, whole_number


class Lowest(NamedTuple):
    """The lowest count that can be mined, and why."""

    least: float = 0
    reason: str = ""


def lowest_usable(baskets: Baskets) -> Lowest:
    noise = baskets.distortion.standard_error(len(baskets)) if baskets.distortion else 0
    floor = baskets.origin.floor
    return max(
        Lowest(noise * len(baskets), "lower supports drown in the noise of the distortion"),
        Lowest(floor, f"items in fewer than about {floor} baskets were withheld from this release"),
    )


@dataclass
class Threshold:
    """Itemsets with `count / per >= least`, computed in just that form."""

    least: float
    per: int = 1

    def keep(self, counts: np.ndarray, slack: np.ndarray | None = None) -> np.ndarray:
        if counts.dtype.kind == "i":  # the same test, without a division for each count
            return np.flatnonzero(counts >= self.least_count())
        hoped = counts if slack is None else counts + slack
        return np.flatnonzero(hoped / self.per >= self.least)

    def least_count(self) -> int:
        """The lowest whole count that will be kept."""
        return next(each for each in count(self.floor()) if each / self.per >= self.least)

    def floor(self) -> int:
        """No itemset with a lower count will be kept."""
        return max(int(self.least * self.per) - 1, 1)

    def choose(self, lattice: Lattice, settled: bool) -> tuple[np.ndarray | None, float]:
        """The rows to report, or None for all; and the count that parts true ones from false.

        `settled` says that all that was kept is known to be wanted.
        """
        return None if settled else self.keep(lattice.counts), self.least_count() - 0.5


@dataclass
class Top:
    """The `limit` highest counts. Of equals, the smaller itemset wins, so ties cannot explode."""

    limit: int
    lowest: Lowest
    best: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def keep(self, counts: np.ndarray, slack: np.ndarray | None = None) -> np.ndarray:
        rows = np.flatnonzero((counts > self._to_beat()) & (counts >= self.lowest.least))
        merged = np.concatenate([self.best, counts[rows]])
        order = np.argsort(-merged, kind="stable")[: self.limit]
        newcomers = np.sort(order[order >= len(self.best)]) - len(self.best)
        self.best = merged[order]
        return rows[newcomers]

    def floor(self) -> int:
        return max(int(self._to_beat()) + 1, int(self.lowest.least))

    least_count = floor

    def choose(self, lattice: Lattice, settled: bool) -> tuple[np.ndarray, float]:
        if self.lowest.least and len(lattice) < self.limit:
            raise InputError(
                f"Only {len(lattice):,} itemsets can be told from these baskets, not the top "
                f"{self.limit:,}: {self.lowest.reason}. Lower top, or collect more baskets."
            )
        return np.sort(np.argsort(-lattice.counts, kind="stable")[: self.limit]), self._to_beat()

    def _to_beat(self) -> float:
        return self.best[-1] if len(self.best) == self.limit else 0


Cutoff = Threshold | Top


def choose_cutoff(
    baskets: int, min_support: float | None, min_count: int | None, top: int | None, lowest: Lowest
) -> Cutoff:
    if sum(cutoff is not None for cutoff in (min_support, min_count, top)) != 1:
        raise InputError("Give exactly one of the minimum support, the minimum count and top.")
    if top is not None:
        return Top(whole_number(top, "top"), lowest)
    if min_count is not None:
        cutoff = Threshold(min(whole_number(min_count, "The minimum count"), 2**53))
    else:
        cutoff = Threshold(share(min_support, "The minimum support", zero=False), baskets)
    if cutoff.least < lowest.least / cutoff.per:
        if lowest.least > baskets:
            raise InputError(f"No support can be mined: {lowest.reason}. Collect more baskets.")
        support = Context(3, ROUND_CEILING).create_decimal(repr(lowest.least / baskets))
        raise InputError(
            f"The threshold is too low for these baskets: {lowest.reason}. The lowest usable "
            f"support is {support:f}, or a count of {math.ceil(lowest.least):,}."
        )
    return cutoff
