"""`mine`, and the one level-wise loop. An algorithm is the counter that the loop is handed."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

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
from ppfm.baskets.thresholds import Cutoff, Threshold, Top, choose_cutoff, lowest_usable
from ppfm.errors import InputError, one_of, whole_number

MAX_ITEMSETS = 20_000_000
_MOST_SEARCHED_FROM_DISK = 4_000_000  # baskets, since the depth-first search holds them in memory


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
    whole_number(max_itemsets, "max_itemsets")
    one_of(estimator, "estimator", ["shrinkage", "unbiased"])
    one_of(kind, "kind", ["all", "closed", "maximal"])
    new_counter = partial(make_counter, baskets, algorithm, per, threads, client, max_itemsets)
    counter = new_counter()
    cutoff = choose_cutoff(counter.total, min_support, min_count, top, lowest_usable(baskets))
    every_itemset = partial(_every_itemset, baskets, estimator, max_itemsets)
    if kind == "closed" and baskets.distortion:
        raise InputError(
            "Closed itemsets rest on supports being exactly equal, which distortion hides. "
            "Ask for the maximal ones instead."
        )
    if kind == "maximal" and top:
        commonest = every_itemset(new_counter(), cutoff, max_size)
        cutoff = Threshold(min(commonest._lattice.counts[commonest._rows()], default=1))
    must_stream = baskets.source.on_disk and len(baskets) > _MOST_SEARCHED_FROM_DISK

    if kind == "all":
        found = every_itemset(counter, cutoff, max_size)
    elif type(counter) is FastCounter and counter.is_plain and not must_stream:
        codes, levels = depth_first(counter, cutoff, kind, max_size, max_itemsets)
        effort = Effort(0, counter.conversion_seconds, (), counter.reads(1))
        lattice = Lattice(baskets.items, codes, tuple(levels))
        found = Itemsets(counter.total, None, effort, lattice, _input=baskets.origin.file)
    elif isinstance(cutoff, Threshold):  # one size more shows which itemsets have supersets
        found = every_itemset(counter, cutoff, max_size and max_size + 1)
        found = replace(found, complete=True)._uncovered(kind)
    else:
        raise InputError(
            "The top closed itemsets need the default algorithm, counting by basket, no cluster, "
            "and baskets that fit in memory. Give a minimum support or a minimum count instead."
        )
    if kind != "all" and (top or max_size):
        rows = found._order()
        rows = rows[found._lattice.sizes[rows] <= max_size] if max_size else rows
        found = replace(found, _chosen=np.sort(rows[:top]), complete=False)
    assert found.effort
    effort = replace(found.effort, seconds=time.perf_counter() - started)
    return replace(found, effort=effort, unit=per, kind=kind)


def _every_itemset(
    baskets: Baskets,
    estimator: str,
    max_itemsets: int,
    counter: Counter,
    cutoff: Cutoff,
    max_size: int | None,
) -> Itemsets:
    noise, estimate = baskets.distortion, reconstruction.exact
    shrinks = noise is not None and estimator == "shrinkage"
    if noise:
        estimate = (
            Shrinkage(noise, len(baskets), cutoff.floor, max(max_itemsets, MAX_ITEMSETS) // 4)
            if shrinks
            else reconstruction.unbiased(noise)
        )
    codes, levels, candidates = level_wise(counter, estimate, cutoff, max_size, max_itemsets)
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
    found = lattice, chosen, cut if shrinks else None
    return Itemsets(
        counter.total, noise, effort, *found, baskets.origin.file, complete=not is_cut_short
    )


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
