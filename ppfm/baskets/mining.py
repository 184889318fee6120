"""`mine`, and the one level-wise loop. An algorithm is the counter that the loop is handed."""

import math
import time
from dataclasses import dataclass, field, replace
from decimal import ROUND_CEILING, Context
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from ppfm.baskets import reconstruction
from ppfm.baskets.baskets import Baskets
from ppfm.baskets.candidates import refuse_past, single_items
from ppfm.baskets.closed import depth_first
from ppfm.baskets.counters.choice import make_counter
from ppfm.baskets.counters.counter import Counter
from ppfm.baskets.counters.fast import FastCounter
from ppfm.baskets.itemsets import Effort, Itemsets
from ppfm.baskets.lattice import Found, Lattice
from ppfm.baskets.reconstruction import Estimates, Estimator
from ppfm.baskets.shrinkage import Shrinkage, reconcile
from ppfm.errors import InputError, one_of, share, whole_number

MAX_ITEMSETS = 20_000_000
_MOST_SEARCHED_FROM_DISK = 4_000_000  # baskets, since the depth-first search holds them in memory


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
            return np.flatnonzero(counts >= self.floor())
        hoped = counts if slack is None else counts + slack
        return np.flatnonzero(hoped / self.per >= self.least)

    def floor(self) -> int:
        """The lowest whole count that will be kept."""
        nearly = max(int(self.least * self.per) - 1, 1)
        return next(each for each in count(nearly) if each / self.per >= self.least)

    def choose(self, lattice: Lattice, settled: bool) -> tuple[np.ndarray | None, float]:
        """The rows to report, or None for all; and the count that parts true ones from false.

        `settled` says that all that was kept is known to be wanted.
        """
        return None if settled else self.keep(lattice.counts), self.floor() - 0.5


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


def mine(
    baskets: Any,
    min_support: float | None = None,
    *,
    min_count: int | None = None,
    top: int | None = None,
    max_size: int | None = None,
    kind: str = "all",
    per: str = "basket",
    algorithm: str = "fast",
    estimator: str = "shrinkage",
    threads: int | None = None,
    client: Any = None,
    max_itemsets: int = MAX_ITEMSETS,
) -> Itemsets:
    """Find the frequent itemsets of plain baskets, or estimate them from distorted ones.

    Give one of `min_support`, `min_count` and `top`. Only `fast` uses more than one thread, or a
    Dask `client`. The papers' estimator is `"unbiased"`.

    `kind="closed"` gives the itemsets that have no superset with the same support, and `"maximal"`
    those that have no frequent superset. For maximal itemsets, `top` sets the threshold at the
    support of the `top`-th commonest itemset. With `per="customer"`, a support is the share of
    customers who bought the items together in some basket.

    >>> baskets = [["tea", "milk"], ["tea"], ["tea", "milk", "jam"], []]
    >>> mine(baskets, min_support=0.5).supports()[frozenset({"tea", "milk"})]
    0.5
    >>> [len(mine(baskets, 0.5, kind=kind)) for kind in ("all", "closed", "maximal")]
    [3, 2, 1]
    """
    started = time.perf_counter()
    baskets = Baskets(baskets)
    for name, value in {"The maximum size": max_size, "threads": threads}.items():
        if value is not None:
            whole_number(value, name)
    max_itemsets = min(whole_number(max_itemsets, "max_itemsets"), 2**53)
    one_of(estimator, "estimator", ["shrinkage", "unbiased"])
    one_of(kind, "kind", ["all", "closed", "maximal"])
    noise, file = baskets.distortion, baskets.origin.file
    if kind == "closed" and noise:
        raise InputError(
            "Closed itemsets rest on supports being exactly equal, which distortion hides. "
            "Ask for the maximal ones instead."
        )
    new_counter = partial(make_counter, baskets, algorithm, per, threads, client, max_itemsets)
    counter = new_counter()
    cutoff = choose_cutoff(counter.total, min_support, min_count, top, lowest_usable(baskets))
    shrinks = bool(noise) and estimator == "shrinkage"
    every_itemset = partial(_every_itemset, baskets, shrinks, max_itemsets)

    def of_kind(counter: Counter, threshold: Threshold) -> Itemsets:
        must_stream = baskets.source.on_disk and len(baskets) > _MOST_SEARCHED_FROM_DISK
        if type(counter) is FastCounter and not noise and not must_stream:
            least = threshold.floor()
            codes, levels = depth_first(counter, least, kind, max_size, max_itemsets)
            effort = Effort(0, counter.conversion_seconds, (), counter.reads(1))
            lattice = Lattice(baskets.items, codes, tuple(levels))
            found = Itemsets(counter.total, None, effort, lattice, _input=file, kind=kind)
        else:  # one size more shows which itemsets have supersets
            found = every_itemset(counter, threshold, max_size and max_size + 1)
            found = replace(found, complete=True)._uncovered(kind)
        if not (top or max_size):
            return found
        rows = found._order()
        rows = rows[found._lattice.sizes[rows] <= max_size] if max_size else rows
        return replace(found, _chosen=np.sort(rows[:top]), complete=False)

    if kind == "all":
        found = every_itemset(counter, cutoff, max_size)
    elif isinstance(cutoff, Threshold):
        found = of_kind(counter, cutoff)
    else:  # start at the count of the last of the top itemsets, and go down until enough are closed
        found = every_itemset(counter, cutoff, max_size)
        least = min(found._lattice.counts[found._rows()], default=1)
        found = of_kind(new_counter(), Threshold(least))
        while kind == "closed" and len(found) < cutoff.limit and (least := least * 4 // 5):
            found = of_kind(new_counter(), Threshold(least))
    effort = found.effort and replace(found.effort, seconds=time.perf_counter() - started)
    return replace(found, effort=effort, unit=per)


def _every_itemset(
    baskets: Baskets, shrinks: bool, limit: int, counter: Counter, cutoff: Cutoff, max_size: Any
) -> Itemsets:
    noise = baskets.distortion
    estimate: Estimator = reconstruction.exact
    if noise and shrinks:
        estimate = Shrinkage(noise, len(baskets), cutoff.floor, max(limit, MAX_ITEMSETS) // 4)
    elif noise:
        estimate = reconstruction.unbiased(noise)
    codes, levels, candidates = level_wise(counter, estimate, cutoff, max_size, limit)
    if shrinks:
        reconcile(levels)
    lattice = Lattice(baskets.items, codes, tuple(levels))
    chosen, cut = cutoff.choose(lattice, settled=not shrinks)
    if isinstance(cutoff, Top) and isinstance(estimate, Shrinkage):
        cut = estimate.count_exceeded_by(cutoff.limit)
    effort = Effort(0, counter.conversion_seconds, tuple(candidates), counter.reads(len(levels)))
    # An itemset that is one item larger would have more than `max_size` subsets in the last level.
    is_cut_short = len(levels) == max_size and len(levels[-1].counts) > len(levels)
    is_cut_short |= isinstance(cutoff, Top) and len(lattice) >= cutoff.limit
    found = lattice, chosen, cut if shrinks else None, baskets.origin.file
    return Itemsets(counter.total, noise, effort, *found, complete=not is_cut_short)


def level_wise(
    counter: Counter,
    estimate: Estimator,
    cutoff: Cutoff,
    max_size: int | None = None,
    max_itemsets: int = MAX_ITEMSETS,
) -> tuple[np.ndarray, list[Found], list[int]]:
    """Count, estimate and keep the itemsets of each size in turn, as Apriori does.

    Returns the frequent items' codes by rank, the itemsets of each size, and how many candidates of
    each size were counted.
    """
    observed = counter.count_items()
    empty_set = Estimates.of_empty_set(counter.source.length)
    estimates = estimate(observed, single_items(len(observed)).subsets, empty_set)
    codes = cutoff.keep(estimates.counts)
    # Rarest first: prefixes are then rare, which makes every counter's work smaller.
    codes = codes[np.argsort(observed[codes], kind="stable")]
    level, estimates = single_items(len(codes)), estimates.take(codes)
    counter.focus(codes, observed[codes])
    levels, counted = [], [len(observed)]
    while True:
        levels.append(Found(level.ranks, level.subsets, estimates.counts, estimates.variances))
        if len(level.ranks) < 2 or len(levels) == max_size:
            break
        level = replace(level, counts=estimates.counts)
        candidates, observed = counter.extend(level, cutoff.floor())
        if not len(candidates):
            break
        counted.append(len(candidates))
        estimates = estimate(observed, candidates.subsets, estimates)
        kept = cutoff.keep(estimates.counts, estimates.slack)
        total = len(kept) + sum(len(each.counts) for each in levels)
        refuse_past(max_itemsets, total, "frequent itemsets")
        level, estimates = candidates.select(kept, counter.threads), estimates.take(kept)
    return codes, levels, counted
