"""Smaller or made-up baskets for a plan to experiment on."""

import numpy as np

from ppfm.baskets.baskets import Baskets
from ppfm.baskets.granules import starts_of
from ppfm.baskets.origin import Origin
from ppfm.baskets.releasing import joined, take
from ppfm.baskets.rows import Rows, block_rows

_MOST_BLOCKS = 32
_MOST_PURCHASES = 20_000_000


def sample(baskets: Baskets, count: int, random: np.random.Generator) -> Baskets:
    """About `count` of the baskets, or all of them, held as rows. Items become their codes."""
    source, parts = baskets.source, []
    blocks = source.blocks[:: -(-len(source.blocks) // _MOST_BLOCKS)]
    share = min(count / sum(map(source.block_length, blocks)), 1)
    for block in blocks:
        rows = Rows(*block_rows(source, block), source.width)
        parts.append(take(rows, random.permutation(rows.length)[: round(share * rows.length)]))
    return Baskets.over(tuple(range(source.width)), joined(parts), Origin())


def rows_of(sampled: Baskets) -> Rows:
    assert isinstance(sampled.source, Rows)
    return sampled.source


def commonest(baskets: Baskets, width: int) -> Baskets:
    """A sample with only its `width` commonest items."""
    rows = rows_of(baskets)
    kept = np.sort(np.argsort(-rows.counts(), kind="stable")[:width])
    recode = np.full(rows.width, -1)
    recode[kept] = np.arange(len(kept))
    fewer = Rows.recoded(rows.starts, rows.codes.copy(), recode, len(kept))
    return Baskets.over(tuple(kept.tolist()), fewer, Origin())


def typical(count: int, width: int, mean_size: float, random: np.random.Generator) -> Baskets:
    """Baskets as shops have them: popularity falls with rank by Zipf's law, and sizes vary."""
    count = min(count, int(_MOST_PURCHASES / mean_size))
    popularity = 1 / (np.arange(width) + 6)
    popularity /= popularity.sum()
    appetites = random.gamma(2, 1 / 2, count)
    # An item drawn twice counts once, so a basket needs more draws than it has items.
    draws, some = mean_size, np.quantile(appetites, np.linspace(0.025, 0.975, 20))
    for _ in range(20):
        size = -np.expm1(-draws * np.outer(some, popularity)).sum(axis=1).mean()
        draws = min(draws * mean_size / size, 5 * mean_size)
    starts = starts_of(random.poisson(draws * appetites))
    codes = random.choice(width, starts[-1], p=popularity)
    rows = Rows.recoded(starts, codes, np.arange(width), width)
    return Baskets.over(tuple(range(width)), rows, Origin())
