"""IBM's Quest generator of synthetic baskets, as its program behaves (see docs/baskets.md)."""

import re

import numpy as np

from ppfm.baskets.baskets import Baskets
from ppfm.baskets.distortion import Origin
from ppfm.baskets.granules import starts_of
from ppfm.baskets.rows import Rows
from ppfm.errors import InputError, random_source, whole_number
from ppfm.kernels import kernel

MAX_PURCHASES = 2 * 10**9
MAX_POOL = 10**6  # patterns, and items

_NAME = re.compile(r"T(\d+(?:\.\d+)?)\.?I(\d+(?:\.\d+)?)\.?D(\d+)([KM]?)(?:\.?N(\d+)([KM]?))?")
_UNITS = {"": 1, "K": 10**3, "M": 10**6}
_INHERITED = 0.25
_KEEP_MEAN, _KEEP_SD = 0.75, 0.1


def quest(name: str, patterns: int = 10_000, seed: int | None = 0) -> Baskets:
    """Generate the data set with a name such as T25I4D1MN1K.

    T is the mean basket size, I the mean pattern size, D the baskets and N the items (1K if
    left out). The items are the numbers from 0.

    >>> quest("T10I4D2KN50")
    <Baskets: 2,000 baskets of 50 items>
    """
    basket_size, pattern_size, length, width = _parse(name)
    whole_number(patterns, "patterns")
    random = random_source(seed)
    if (
        max(basket_size * length, pattern_size * patterns * 100) > MAX_PURCHASES
        or max(patterns, width) > MAX_POOL
    ):
        raise InputError(
            f"{name} with {patterns:,} patterns is too large. Keep T × D within {MAX_PURCHASES:,}, "
            f"I × patterns within {MAX_PURCHASES // 100:,}, and N and patterns within {MAX_POOL:,}."
        )
    sizes = np.minimum(1 + random.poisson(pattern_size - 1, patterns), width)
    inherited = np.rint(sizes * _INHERITED * random.exponential(size=patterns)).astype(np.int64)
    pool = _patterns(random, _cumulative_weights(random, width), inherited, starts_of(sizes))
    weights = _cumulative_weights(random, patterns)
    keep = random.normal(_KEEP_MEAN, _KEEP_SD, patterns)
    aims = np.minimum(1 + random.poisson(basket_size - 1, length), width)
    codes = np.empty(np.minimum(aims + sizes.max(), width).sum(), np.int32)
    starts = _fill_baskets(random, (*pool, weights, keep), aims, width, codes)
    return Baskets.over(tuple(range(width)), Rows(starts, codes[: starts[-1]], width), Origin())


def _parse(name: str) -> tuple[float, float, int, int]:
    if match := _NAME.fullmatch(str(name).upper()):
        basket_size, pattern_size = float(match[1]), float(match[2])
        length = int(match[3]) * _UNITS[match[4]]
        width = int(match[5]) * _UNITS[match[6]] if match[5] else 1000
        if length >= 1 and 1 <= basket_size <= width and 1 <= pattern_size <= width:
            return basket_size, pattern_size, length, width
    raise InputError(
        f"{name!r} names no Quest data set. Write it like T25I4D1MN1K, with T and I from 1 to N."
    )


def _cumulative_weights(random: np.random.Generator, count: int) -> np.ndarray:
    totals = np.cumsum(random.exponential(size=count))
    return totals / totals[-1]


@kernel
def _shuffle_front(random: np.random.Generator, items: np.ndarray, count: int) -> None:
    """Move `count` of the items, chosen at random, to the front."""
    for at in range(count):
        other = at + int(random.random() * (len(items) - at))
        items[at], items[other] = items[other], items[at]


@kernel
def _patterns(
    random: np.random.Generator, item_weights: np.ndarray, inherited: np.ndarray, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The starts and items of the patterns. Each inherits some items from the one before it."""
    items, seen_in = np.empty(starts[-1], np.int32), np.full(len(item_weights), -1)
    for pattern in range(len(starts) - 1):
        before = items[starts[max(pattern - 1, 0)] : starts[pattern]]
        own = items[starts[pattern] : starts[pattern + 1]]
        shared = min(inherited[pattern], len(before), len(own))
        _shuffle_front(random, before, shared)
        for at in range(len(own)):
            item = before[at] if at < shared else np.searchsorted(item_weights, random.random())
            while seen_in[item] == pattern:
                item = np.searchsorted(item_weights, random.random())
            own[at] = item
            seen_in[item] = pattern
    return starts, items


@kernel
def _fill_baskets(
    random: np.random.Generator, pool: tuple, aims: np.ndarray, width: int, codes: np.ndarray
) -> np.ndarray:
    """Fill the baskets with parts of patterns, and return where each starts in `codes`."""
    pattern_starts, pattern_items, weights, keep = pool
    starts, seen_in = np.zeros(len(aims) + 1, np.int64), np.full(width, -1)
    pattern = np.searchsorted(weights, random.random())
    for basket, aim in enumerate(aims):
        size = idle = 0
        while size < aim and idle < 100:  # a small pool may not hold enough items for the aim
            items = pattern_items[pattern_starts[pattern] : pattern_starts[pattern + 1]]
            kept = len(items)
            while kept and random.random() > keep[pattern]:
                kept -= 1
            if size and size + kept > aim and random.random() < 0.5:
                break  # the next basket starts with this pattern
            dropped = len(items) - kept
            _shuffle_front(random, items, dropped)
            idle += 1
            for item in items[dropped:]:
                if seen_in[item] != basket:
                    seen_in[item] = basket
                    codes[starts[basket] + size] = item
                    size += 1
                    idle = 0
            pattern = np.searchsorted(weights, random.random())
        starts[basket + 1] = starts[basket] + size
    return starts
