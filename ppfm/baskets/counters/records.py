"""A block's baskets as sorted lists of ranks, for counters that go basket by basket."""

from typing import NamedTuple

import numpy as np

from ppfm.baskets.sources import Source
from ppfm.compiled import kernel


class Records(NamedTuple):
    ranks: np.ndarray  # basket after basket, each ended by a rank one past the highest
    mention_starts: np.ndarray  # for each rank, into `mentions`
    mentions: np.ndarray  # where in `ranks` it stands


def ranked_records(source: Source, block: int, codes: np.ndarray) -> Records:
    starts, places = source.holders(block, codes)
    baskets = source.block_length(block)
    ranks = np.empty(len(places) + baskets, np.uint16 if len(codes) < 2**16 else np.uint32)
    mentions = np.empty(len(places), np.uint32)
    _deal(starts, places, np.zeros(baskets, np.uint32), ranks, mentions)
    return Records(ranks, starts, mentions)


@kernel
def _deal(
    starts: np.ndarray,
    places: np.ndarray,
    cursors: np.ndarray,
    ranks: np.ndarray,
    mentions: np.ndarray,
) -> None:
    """Deal the ranks out in order to the baskets that hold them, which sorts each basket."""
    width = len(starts) - 1
    for place in places:
        cursors[place] += 1
    start = 0
    for basket in range(len(cursors)):
        end = start + cursors[basket]
        cursors[basket] = start
        ranks[end] = width
        start = end + 1
    for rank in range(width):
        for at in range(np.uint64(starts[rank]), np.uint64(starts[rank + 1])):
            cursor = cursors[places[at]]
            ranks[cursor] = rank
            mentions[at] = cursor
            cursors[places[at]] = cursor + 1
