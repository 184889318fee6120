"""Baskets as sorted lists of ranks, for counting basket by basket, and the pairs in them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ppfm.baskets.candidates import rank_type
from ppfm.baskets.sources import Source
from ppfm.kernels import in_threads, kernel


class Records(NamedTuple):
    ranks: np.ndarray  # basket after basket, each ended by a rank one past the highest
    mention_starts: np.ndarray  # for each rank, into `mentions`
    mentions: np.ndarray  # where in `ranks` it stands
    ends: np.ndarray  # where in `ranks` the next basket starts


def ranked_records(source: Source, codes: np.ndarray, threads: int) -> Records:
    holders = in_threads(lambda block: source.holders(block, codes), source.blocks, threads)
    mention_starts = sum((starts for starts, _ in holders), np.zeros(len(codes) + 1, np.int64))
    size = int(mention_starts[-1]) + source.length
    ranks: np.ndarray = np.empty(size, rank_type(len(codes)))
    mentions = np.empty(mention_starts[-1], np.uint32 if size < 2**32 else np.uint64)
    ends = np.zeros(source.length, mentions.dtype)
    tasks, first_mentions, first = [], mention_starts[:-1], 0
    for block, (starts, places) in enumerate(holders):
        cursors = ends[block * source.block_size :][: source.block_size]
        tasks.append((starts, places, first, first_mentions, cursors, ranks, mentions))
        first_mentions, first = first_mentions + np.diff(starts), first + len(places) + len(cursors)
    in_threads(lambda task: _deal(*task), tasks, threads)
    return Records(ranks, mention_starts, mentions, ends + 1)


def pairs_in(
    ranks: np.ndarray, mention_starts: np.ndarray, mentions: np.ndarray, firsts: range, floor: int
) -> Iterator[np.ndarray]:
    """Batches of rows (first rank × width + later rank, count), for pairs that reach `floor`."""
    tally = np.zeros(len(mention_starts) - 1, np.uint32)
    room, low = np.empty((len(tally) + 2**16, 2), np.int64), firsts.start
    while low < firsts.stop:
        low, used = _tally_pairs(
            ranks, mention_starts, mentions, low, firsts.stop, floor, tally, room
        )
        yield room[:used].copy()


@kernel
def _deal(
    starts: np.ndarray,
    places: np.ndarray,
    start: np.int64,
    first_mentions: np.ndarray,
    cursors: np.ndarray,
    ranks: np.ndarray,
    mentions: np.ndarray,
) -> None:
    """Deal the ranks out in order to the baskets that hold them, which sorts each basket."""
    width = len(starts) - 1
    for place in places:
        cursors[place] += 1
    for basket in range(len(cursors)):
        end = start + np.int64(cursors[basket])
        cursors[basket] = start
        ranks[end] = width
        start = end + 1
    for rank in range(width):
        mention = np.uint64(first_mentions[rank])
        for at in range(np.uint64(starts[rank]), np.uint64(starts[rank + 1])):
            cursor = cursors[places[at]]
            ranks[cursor] = rank
            mentions[mention] = cursor
            cursors[places[at]] = cursor + np.uint32(1)
            mention += np.uint64(1)


@kernel
def _tally_pairs(
    ranks: np.ndarray,
    mention_starts: np.ndarray,
    mentions: np.ndarray,
    low: int,
    high: int,
    floor: int,
    tally: np.ndarray,
    pairs: np.ndarray,
) -> tuple[int, int]:
    """List pairs while there is room. Return the next first rank, and how many were listed."""
    end_mark, one, used = len(tally), np.uint64(1), 0
    while low < high and used + end_mark <= len(pairs):
        own, listed = mentions[mention_starts[low] : mention_starts[low + 1]], used
        for mention in own:
            cursor = mention + one
            while ranks[cursor] != end_mark:
                rank = ranks[cursor]
                tally[rank] = count = tally[rank] + np.uint32(1)
                if count == floor:
                    pairs[used, 0] = rank
                    used += 1
                cursor += one
        for at in range(listed, used):
            pairs[at, 1] = tally[pairs[at, 0]]
            pairs[at, 0] += low * end_mark
        if end_mark - low < 256 * len(own):
            for rank in range(np.uint64(low), np.uint64(end_mark)):
                tally[rank] = 0
        else:  # of a wide catalogue, clear only what was touched
            for mention in own:
                cursor = mention + one
                while ranks[cursor] != end_mark:
                    tally[ranks[cursor]] = 0
                    cursor += one
        low += 1
    return low, used
