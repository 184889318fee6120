"""Baskets held item by item: blocks of granules, in memory or on disk."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ppfm.baskets.sources import Source, starts_of, words_for
from ppfm.kernels import kernel, popcount, trailing_zeros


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
        counts = np.empty(width, np.int32)
        _count_bits(granules, counts)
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
        return cls(
            codes, counts, starts_of(~is_rare * words), bits, starts_of(counts * is_rare), places
        )


class Granules(Source):
    """Blocks that `fetch` hands over by number."""

    def __init__(
        self,
        length: int,
        width: int,
        block_size: int,
        fetch: Callable[[int], Block],
        on_disk: bool = False,
    ) -> None:
        super().__init__(length, width, block_size)
        self.fetch = fetch
        self.on_disk = on_disk

    def block_counts(self, block: int) -> np.ndarray:
        stored = self.fetch(block)
        counts = np.zeros(self.width, np.int64)
        counts[stored.codes] = stored.counts
        return counts

    def _fill_granules(self, block: int, slots: np.ndarray, granules: np.ndarray) -> None:
        codes, _, *lists = self.fetch(block)
        _copy_bits(slots[codes], *lists, granules)

    def _fill_holders(
        self, block: int, slots: np.ndarray, cursors: np.ndarray, places: np.ndarray
    ) -> None:
        codes, _, *lists = self.fetch(block)
        _list_places(slots[codes], *lists, cursors, places)


@kernel
def _count_bits(granules: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(granules)):
        count = 0
        for word in range(granules.shape[1]):
            count += popcount(granules[row, word])
        counts[row] = count


@kernel
def _copy_bits(
    slots: np.ndarray,
    bit_starts: np.ndarray,
    bits: np.ndarray,
    place_starts: np.ndarray,
    places: np.ndarray,
    granules: np.ndarray,
) -> None:
    for row, slot in enumerate(slots):
        if slot >= 0:
            words = bits[bit_starts[row] : bit_starts[row + 1]]
            for word in range(len(words)):
                granules[slot, word] = words[word]
            for place in places[place_starts[row] : place_starts[row + 1]]:
                granules[slot, place >> 6] |= np.uint64(1) << np.uint64(place & 63)


@kernel
def _list_places(
    slots: np.ndarray,
    bit_starts: np.ndarray,
    bits: np.ndarray,
    place_starts: np.ndarray,
    places: np.ndarray,
    cursors: np.ndarray,
    out: np.ndarray,
) -> None:
    for row, slot in enumerate(slots):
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
