"""Which itemsets a run is after."""

from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from ppfm.errors import InputError, whole_number


@dataclass
class Threshold:
    """Itemsets with `count / per >= least`, computed in just that form."""

    least: float
    per: int = 1
    limit: int | None = field(default=None, init=False)

    def keep(self, counts: np.ndarray) -> np.ndarray:
        return np.flatnonzero(counts / self.per >= self.least)

    def floor(self) -> int:
        """No itemset with a lower count will be kept."""
        return max(int(self.least * self.per) - 1, 1)


@dataclass
class Top:
    """The `limit` highest counts. Of equals, the smaller itemset wins, so ties cannot explode."""

    limit: int
    best: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def keep(self, counts: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(counts > self._to_beat())
        merged = np.concatenate([self.best, counts[rows]])
        order = np.argsort(-merged, kind="stable")[: self.limit]
        newcomers = np.sort(order[order >= len(self.best)]) - len(self.best)
        self.best = merged[order]
        return rows[newcomers]

    def floor(self) -> int:
        return int(self._to_beat()) + 1

    def _to_beat(self) -> float:
        return self.best[-1] if len(self.best) == self.limit else 0


Goal = Threshold | Top


def choose_goal(
    baskets: int, min_support: float | None, min_count: int | None, top: int | None
) -> Goal:
    if sum(goal is not None for goal in (min_support, min_count, top)) != 1:
        raise InputError("Give exactly one of the minimum support, the minimum count and top.")
    if top is not None:
        whole_number(top, "top")
        return Top(top)
    if min_count is not None:
        whole_number(min_count, "The minimum count")
        return Threshold(min(min_count, 2**62))
    if (
        isinstance(min_support, bool)
        or not isinstance(min_support, Real)
        or not 0 < min_support <= 1
    ):
        raise InputError(
            f"The minimum support is {min_support!r}. Give a share above 0 and at most 1, such as "
            "0.01 for 1%, or give a minimum count."
        )
    return Threshold(float(min_support), baskets)
