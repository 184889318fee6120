"""Baskets held one after another, so that memory follows the purchases."""

import numpy as np

from ppfm.baskets.sources import Source, starts_of
from ppfm.kernels import kernel


class Rows(Source):
    """Basket i is `codes[starts[i]:starts[i + 1]]`, in any order and without repeats."""

    def __init__(self, starts: np.ndarray, codes: np.ndarray, width: int) -> None:
        super().__init__(len(starts) - 1, width)
        self.starts = starts
        self.codes = codes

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
        blocks = [block_rows(source, block) for block in source.blocks]
        starts = starts_of(np.concatenate([np.diff(starts) for starts, _ in blocks]))
        return cls(starts, np.concatenate([codes for _, codes in blocks]), source.width)

    def _block_starts(self, block: int) -> np.ndarray:
        first = block * self.block_size
        return self.starts[first : first + self.block_length(block) + 1]

    def block_counts(self, block: int) -> np.ndarray:
        starts = self._block_starts(block)
        counts = np.zeros(self.width, np.int64)
        _count(self.codes[starts[0] : starts[-1]], counts)
        return counts

    def _fill_granules(self, block: int, slots: np.ndarray, granules: np.ndarray) -> None:
        _set_bits(self._block_starts(block), self.codes, slots, granules)

    def _fill_holders(
        self, block: int, slots: np.ndarray, cursors: np.ndarray, places: np.ndarray
    ) -> None:
        _transpose(self._block_starts(block), self.codes, slots, cursors, places)


def block_rows(source: Source, block: int) -> tuple[np.ndarray, np.ndarray]:
    """The starts and codes of one block's baskets, each in the catalogue's order."""
    item_starts, places = source.holders(block, np.arange(source.width))
    baskets = source.block_length(block)
    starts = starts_of(np.bincount(places, minlength=baskets))
    codes = np.empty(len(places), np.int32)
    _transpose(item_starts, places, np.arange(baskets, dtype=np.int32), starts[:-1].copy(), codes)
    return starts, codes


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
def _set_bits(
    starts: np.ndarray, codes: np.ndarray, slots: np.ndarray, granules: np.ndarray
) -> None:
    # A cache line of every granule is gathered first: writing bit by bit would thrash the cache.
    columns = np.zeros((8, len(granules) + 1), np.uint64)  # slot -1 lands in each one's word 0
    baskets = len(starts) - 1
    for first in range(0, baskets, 512):
        for basket in range(first, min(first + 512, baskets)):
            word, bit = np.uint64(basket >> 6 & 7), np.uint64(1) << np.uint64(basket & 63)
            for at in range(np.uint64(starts[basket]), np.uint64(starts[basket + 1])):
                columns[word, np.uint32(slots[np.uint32(codes[at])] + 1)] |= bit
        words = np.uint64(min(8, granules.shape[1] - first // 64))
        for slot in range(np.uint64(len(granules))):
            for line in range(words):
                granules[slot, np.uint64(first // 64) + line] = columns[line, slot + np.uint64(1)]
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
