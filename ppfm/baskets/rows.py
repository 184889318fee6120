"""Baskets held one after another, so that memory follows the purchases."""

from typing import NamedTuple

import numpy as np

from ppfm.baskets import granules
from ppfm.baskets.candidates import rank_type
from ppfm.baskets.granules import Source, starts_of
from ppfm.kernels import in_threads, kernel


class Rows(Source):
    """Basket i is `codes[starts[i]:starts[i + 1]]`, in any order and without repeats."""

    def __init__(self, starts: np.ndarray, codes: np.ndarray, width: int) -> None:
        length, size = len(starts) - 1, granules.BLOCK_SIZE
        blocks = [RowBlock(starts[first:][: size + 1], codes) for first in range(0, length, size)]
        super().__init__(length, width, size, blocks.__getitem__)
        self.starts, self.codes = starts, codes

    @classmethod
    def recoded(cls, starts: np.ndarray, raw: np.ndarray, recode: np.ndarray, width: int) -> "Rows":
        """Rows of the codes `recode[raw]`, less repeats and less those recoded as -1."""
        starts = starts.astype(np.int64)
        is_short = raw.dtype == np.uint16 and width <= 2**16
        codes = np.require(raw, np.uint16 if is_short else np.int32, ["C", "W"])
        _recode(starts, codes, recode.astype(np.int32), np.full(width, -1, np.int64))
        return cls(starts, codes[: starts[-1]], width)

    @classmethod
    def of(cls, source: Source) -> "Rows":
        blocks = in_threads(lambda block: block_rows(source, block), source.blocks)
        return cls.joined([cls(*block, source.width) for block in blocks])

    @classmethod
    def joined(cls, parts: list["Rows"]) -> "Rows":
        starts = starts_of(np.concatenate([np.diff(part.starts) for part in parts]))
        return cls(starts, np.concatenate([part.codes for part in parts]), parts[0].width)


class RowBlock(NamedTuple):
    """A run of baskets, as `Rows` holds them."""

    starts: np.ndarray
    codes: np.ndarray

    def fill_counts(self, counts: np.ndarray) -> None:
        _count(self.codes[self.starts[0] : self.starts[-1]], counts)

    def fill_granules(self, slots: np.ndarray, out: np.ndarray) -> None:
        spare = len(out) + (np.arange(len(slots), dtype=np.int32) & 15)  # see `_set_bits`
        _set_bits(self.starts, self.codes, np.where(slots < 0, spare, slots), out)

    def fill_holders(self, slots: np.ndarray, cursors: np.ndarray, places: np.ndarray) -> None:
        _transpose(self.starts, self.codes, slots, cursors, places)


def block_rows(source: Source, block: int) -> tuple[np.ndarray, np.ndarray]:
    """The starts and codes of one block's baskets, each in the catalogue's order."""
    item_starts, places = source.holders(block, np.arange(source.width))
    baskets = source.block_length(block)
    starts = starts_of(np.bincount(places, minlength=baskets))
    codes = np.empty(len(places), np.int32)
    _transpose(item_starts, places, np.arange(baskets, dtype=np.int32), starts[:-1].copy(), codes)
    return starts, codes


def ranked_records(source: Source, codes: np.ndarray, threads: int) -> tuple[np.ndarray, ...]:
    """Baskets as *records*, which are sorted lists of ranks: `ranks`, `mention_starts`, `mentions`.

    In `ranks`, each basket closes with a rank one past the highest. Rank r stands at the places
    `mentions[mention_starts[r]:mention_starts[r + 1]]`.
    """
    holders = in_threads(lambda block: source.holders(block, codes), source.blocks, threads)
    mention_starts = sum((starts for starts, _ in holders), np.zeros(len(codes) + 1, np.int64))
    size = int(mention_starts[-1]) + source.length
    ranks: np.ndarray = np.empty(size, rank_type(len(codes)))
    mentions = np.empty(mention_starts[-1], np.uint32 if size < 2**32 else np.uint64)
    tasks, first_mentions, start = [], mention_starts[:-1], 0
    for block, (starts, places) in enumerate(holders):
        cursors = np.zeros(source.block_length(block), mentions.dtype)
        tasks.append(((starts, places), start, first_mentions, cursors))
        first_mentions = first_mentions + np.diff(starts)
        start += len(places) + len(cursors)
    in_threads(lambda task: _deal(*task, (ranks, mentions)), tasks, threads)
    return ranks, mention_starts, mentions


@kernel
def _recode(starts: np.ndarray, codes: np.ndarray, recode: np.ndarray, seen_in: np.ndarray) -> None:
    kept = 0
    start = starts[0]
    starts[0] = 0
    for basket in range(len(starts) - 1):
        for raw in codes[start : starts[basket + 1]]:
            code = recode[raw]
            if code >= 0 and seen_in[code] != basket:
                seen_in[code] = basket
                codes[kept] = code
                kept += 1
        start = starts[basket + 1]
        starts[basket + 1] = kept


@kernel
def _count(codes: np.ndarray, counts: np.ndarray) -> None:
    for code in codes:
        counts[np.uint32(code)] += 1


@kernel
def _set_bits(starts: np.ndarray, codes: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    # A cache line of every granule is gathered first: writing bit by bit would thrash the cache.
    # Unwanted items go to 16 spare slots, since writes to a single one would wait on each other.
    columns = np.zeros((8, len(out) + 16), np.uint64)
    baskets = len(starts) - 1
    for first in range(0, baskets, 512):
        for basket in range(first, min(first + 512, baskets)):
            word, bit = np.uint64(basket >> 6 & 7), np.uint64(1) << np.uint64(basket & 63)
            for at in range(np.uint64(starts[basket]), np.uint64(starts[basket + 1])):
                columns[word, np.uint32(slots[np.uint32(codes[at])])] |= bit
        words = np.uint64(min(8, out.shape[1] - first // 64))
        for slot in range(np.uint64(len(out))):
            for line in range(words):
                out[slot, np.uint64(first // 64) + line] = columns[line, slot]
        columns[:] = 0


@kernel
def _transpose(
    starts: np.ndarray, values: np.ndarray, slots: np.ndarray, cursors: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(starts) - 1):
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            slot = slots[np.uint32(values[at])]
            if slot >= 0:
                out[np.uint64(cursors[slot])] = row
                cursors[slot] += 1


@kernel
def _deal(
    holders: tuple, start: np.int64, first_mentions: np.ndarray, cursors: np.ndarray, out: tuple
) -> None:
    """Deal the ranks out in order to the baskets that hold them, which sorts each basket."""
    (starts, places), (ranks, mentions) = holders, out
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
