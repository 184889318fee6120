"""Baskets in blocks, and the granules of a block: for each item, a bit for each basket.

`Source` is what an algorithm may ask of baskets, whether they are held as rows or as granules.
Items are known here by their codes, which are their places in the catalogue.
"""

from collections.abc import Callable
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from ppfm.kernels import in_threads, kernel, trailing_zeros

BLOCK_SIZE = 65_536  # baskets; a place within a block then fits 16 bits


def words_for(baskets: int) -> int:
    return (baskets + 63) // 64


def starts_of(lengths: np.ndarray) -> np.ndarray:
    """Where each of a run of lists starts, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def split(whole: range, pieces: float) -> list[range]:
    """`whole` in even pieces, none of them empty. Their number is rounded up.

    >>> split(range(5), 1.2), split(range(2), 7)
    ([range(0, 2), range(2, 5)], [range(0, 1), range(1, 2)])
    """
    count = min(max(ceil(pieces), 1), len(whole))
    return [whole[len(whole) * at // count : len(whole) * (at + 1) // count] for at in range(count)]


def aligned_zeros(rows: int, words: int) -> np.ndarray:
    """Empty granules that start on a cache line, since a split vector load costs double."""
    spare = np.zeros(rows * words + 8, np.uint64)
    skip = -spare.ctypes.data % 64 // 8
    return spare[skip : skip + rows * words].reshape(rows, words)


class Source:
    """`length` baskets over `width` items. `fetch` gives the `Block` or `RowBlock` of a number."""

    def __init__(
        self, length: int, width: int, block_size: int, fetch: Callable, on_disk: bool = False
    ) -> None:
        self.length, self.width, self.block_size = length, width, block_size
        self.fetch, self.on_disk = fetch, on_disk
        self.blocks = range(-(-length // block_size))

    def block_length(self, block: int) -> int:
        return min(self.block_size, self.length - block * self.block_size)

    def block_counts(self, block: int) -> np.ndarray:
        """How many of the block's baskets hold each item."""
        counts = np.zeros(self.width, np.int64)
        self.fetch(block).fill_counts(counts)
        return counts

    def counts(self, threads: int | None = None) -> np.ndarray:
        """How many baskets hold each item."""
        total = np.zeros(self.width, np.int64)
        for run in split(self.blocks, len(self.blocks) / 32):  # so that few counts wait in memory
            total += sum(in_threads(self.block_counts, run, threads))
        return total

    def portion(self, blocks: range) -> "Source":
        """The baskets of some neighbouring blocks."""
        if blocks == self.blocks:
            return self
        length, fetch = sum(map(self.block_length, blocks)), partial(_among, self.fetch, blocks)
        return Source(length, self.width, self.block_size, fetch, self.on_disk)

    def granules(self, block: int, codes: np.ndarray, multiple: int = 1) -> np.ndarray:
        """A row of words for each code, padded to a `multiple`. Bit i is the block's basket i."""
        words = -(-words_for(self.block_length(block)) // multiple) * multiple
        granules = aligned_zeros(len(codes), words)
        self.fetch(block).fill_granules(self._slots(codes), granules)
        return granules

    def holders(self, block: int, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For code i, `places[starts[i]:starts[i + 1]]` are the block's baskets that hold it."""
        starts = starts_of(self.block_counts(block)[codes])
        places = np.empty(starts[-1], np.uint16)
        self.fetch(block).fill_holders(self._slots(codes), starts[:-1].copy(), places)
        return starts, places

    def _slots(self, codes: np.ndarray) -> np.ndarray:
        slots = np.full(self.width + 1, -1, np.int32)  # the code -1 is an item that nobody holds
        slots[codes] = np.arange(len(codes))
        return slots


def _among(fetch: Callable, blocks: range, place: int) -> Any:
    return fetch(blocks[place])


class Block(NamedTuple):
    """The granules of a run of baskets. Each item has either words of bits or a list of places."""

    codes: np.ndarray  # int32
    counts: np.ndarray  # int32
    bit_starts: np.ndarray  # int64, into `bits`
    bits: np.ndarray  # uint64
    place_starts: np.ndarray  # int64, into `places`
    places: np.ndarray  # uint16

    @classmethod
    def dense(cls, granules: np.ndarray) -> "Block":
        """A block with a row of `granules` for every item of the catalogue."""
        width, words = granules.shape
        counts = np.bitwise_count(granules).sum(axis=1, dtype=np.int32)
        codes, bit_starts = np.arange(width, dtype=np.int32), np.arange(width + 1) * words
        no_places = np.zeros(width + 1, np.int64), np.zeros(0, np.uint16)
        return cls(codes, counts, bit_starts, granules.ravel(), *no_places)

    @classmethod
    def compact(cls, source: Source, block: int) -> "Block":
        """A block of `source` whose size follows its purchases."""
        counts = source.block_counts(block)
        codes = np.flatnonzero(counts).astype(np.int32)
        counts = counts[codes].astype(np.int32)
        words = words_for(source.block_length(block))
        is_rare = counts < words  # its places then take under a quarter of the room of its bits
        bits = source.granules(block, codes[~is_rare]).ravel()
        _, places = source.holders(block, codes[is_rare])
        bit_starts, place_starts = starts_of(~is_rare * words), starts_of(counts * is_rare)
        return cls(codes, counts, bit_starts, bits, place_starts, places)

    def fill_counts(self, counts: np.ndarray) -> None:
        counts[self.codes] = self.counts

    def fill_granules(self, slots: np.ndarray, granules: np.ndarray) -> None:
        _copy_bits(tuple(self), slots, granules)

    def fill_holders(self, slots: np.ndarray, cursors: np.ndarray, places: np.ndarray) -> None:
        _list_places(tuple(self), slots, cursors, places)


@kernel
def _copy_bits(block: tuple, slots: np.ndarray, granules: np.ndarray) -> None:
    codes, _, bit_starts, bits, place_starts, places = block
    for row, code in enumerate(codes):
        slot = slots[code]
        if slot >= 0:
            words = bits[bit_starts[row] : bit_starts[row + 1]]
            for word in range(len(words)):
                granules[slot, word] = words[word]
            for place in places[place_starts[row] : place_starts[row + 1]]:
                granules[slot, place >> 6] |= np.uint64(1) << np.uint64(place & 63)


@kernel
def _list_places(block: tuple, slots: np.ndarray, cursors: np.ndarray, out: np.ndarray) -> None:
    codes, _, bit_starts, bits, place_starts, places = block
    for row, code in enumerate(codes):
        slot = slots[code]
        if slot >= 0:
            at = cursors[slot]
            for index, word in enumerate(bits[bit_starts[row] : bit_starts[row + 1]]):
                while word:
                    out[at] = 64 * index + trailing_zeros(word)
                    word &= word - np.uint64(1)
                    at += 1
            for place in places[place_starts[row] : place_starts[row + 1]]:
                out[at] = place
                at += 1
