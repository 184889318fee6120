"""The one level-wise miner. An algorithm is the counter that it is handed."""

import time
from typing import Any

import numpy as np

from ppfm.baskets import reconstruction
from ppfm.baskets.baskets import Baskets
from ppfm.baskets.candidates import refuse_past, single_items
from ppfm.baskets.counters.choice import make_counter
from ppfm.baskets.counters.counter import Counter
from ppfm.baskets.itemsets import Effort, Itemsets
from ppfm.baskets.lattice import Found, Lattice
from ppfm.baskets.reconstruction import Estimates, Estimator
from ppfm.baskets.shrinkage import reconcile, shrinkage
from ppfm.baskets.thresholds import Cutoff, choose_cutoff, lowest_usable
from ppfm.errors import InputError, one_of, whole_number

MAX_ITEMSETS = 20_000_000


def mine(
    baskets: Any,
    min_support: float | None = None,
    *,
    min_count: int | None = None,
    top: int | None = None,
    max_size: int | None = None,
    algorithm: str = "fast",
    estimator: str = "shrinkage",
    threads: int | None = None,
    client: Any = None,
    max_itemsets: int = MAX_ITEMSETS,
) -> Itemsets:
    """Find the frequent itemsets of plain baskets, or estimate them from distorted ones.

    Give one of `min_support`, `min_count` and `top`. Only `fast` uses more than one thread, or a
    Dask `client`. The papers' estimator is `"unbiased"`.

    >>> found = mine([["tea", "milk"], ["tea"], ["tea", "milk", "jam"], []], min_support=0.5)
    >>> found.supports()[frozenset({"tea", "milk"})], len(found)
    (0.5, 3)
    """
    started = time.perf_counter()
    baskets = Baskets(baskets)
    noise = baskets.distortion
    cutoff = choose_cutoff(len(baskets), min_support, min_count, top, lowest_usable(baskets))
    for name, value in {"The maximum size": max_size, "threads": threads}.items():
        if value is not None:
            whole_number(value, name)
    whole_number(max_itemsets, "max_itemsets")
    one_of(estimator, "estimator", ["shrinkage", "unbiased"])
    if algorithm == "apriori" and noise:
        raise InputError(
            "Apriori would count the noise in distorted baskets. Use 'emask' or 'fast'."
        )

    shrinks = noise is not None and estimator == "shrinkage"
    estimate: Estimator = reconstruction.exact
    if noise:
        estimate = (
            shrinkage(noise, len(baskets), cutoff.floor, max(max_itemsets, MAX_ITEMSETS) // 4)
            if shrinks
            else reconstruction.unbiased(noise)
        )
    counter = make_counter(
        algorithm,
        baskets.source,
        is_plain=not noise,
        threads=threads,
        client=client,
        max_candidates=5 * max_itemsets // 2,
    )
    codes, levels, candidates = level_wise(counter, estimate, cutoff, max_size, max_itemsets)
    if shrinks:
        reconcile(levels)
    lattice = Lattice(baskets.items, codes, tuple(levels))
    chosen, cut = cutoff.choose(lattice, settled=not shrinks)
    seconds, reads = time.perf_counter() - started, counter.reads(len(levels))
    effort = Effort(seconds, counter.conversion_seconds, tuple(candidates), reads)
    return Itemsets(
        len(baskets), noise, effort, lattice, chosen, cut if shrinks else None, baskets.origin.file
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
        candidates, observed = counter.extend(level, cutoff.floor())
        if not len(candidates):
            break
        counted.append(len(candidates))
        estimates = estimate(observed, candidates.subsets, estimates)
        kept = cutoff.keep(estimates.counts, estimates.slack)
        total = len(kept) + sum(len(each.counts) for each in levels)
        refuse_past(max_itemsets, total, "frequent itemsets")
        level = candidates.select(kept)
        estimates = estimates.take(kept) if level.counts is None else Estimates(level.counts)
    return codes, levels, counted
