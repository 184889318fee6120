"""The forms of baskets that the default counter reads, made a portion at a time.

Counts add over blocks. So a form that would take much memory is made, counted and dropped portion
by portion, and a small one is kept between levels.
"""

import numpy as np

from ppfm.baskets.candidates import Candidates
from ppfm.baskets.counters.fast_kernels import BAND, turn
from ppfm.baskets.counters.records import Records, ranked_records
from ppfm.baskets.counters.vectors import LANES
from ppfm.baskets.sources import Source, aligned_zeros, split, words_for
from ppfm.kernels import in_threads

KEPT_WORDS = 2**22  # of granules: 32 MiB
_PORTION_WORDS = 2**19  # of granules, for each thread
_PORTION_PURCHASES = 2**26  # as records, which take 6 to 8 bytes each


class Forms:
    """`granules`, `bit_rows` and `records` each list the first arguments for calls of a kernel."""

    def __init__(
        self, source: Source, codes: np.ndarray, purchases: float, threads: int, kept_words: int
    ) -> None:
        self.source, self.codes, self.threads, self.kept_words = source, codes, threads, kept_words
        self.record_portions = split(
            source.blocks, (purchases + source.length) / _PORTION_PURCHASES
        )
        self.kept_records: Records | None = None
        self._start_granules(np.ones(len(codes), np.bool_))

    def serve(self, candidates: Candidates) -> None:
        """From now on make granules for the items of `candidates`, unless they are kept."""
        if not (self.kept_granules and self.slots == len(self.codes)):
            in_use = candidates.items_in_use(len(self.codes))
            if not self.kept_granules or (in_use > self._in_use).any():
                self._start_granules(in_use)

    def _start_granules(self, in_use: np.ndarray) -> None:
        self._in_use, self.slots = in_use, int(in_use.sum())
        self.slot_of = (self.slots - np.cumsum(in_use)).astype(np.uint32)  # the commonest first
        self._words = self.slots * words_for(self.source.length)
        is_small = 2 * self._words <= self.kept_words  # its bit rows can then be kept too
        portions = 1 if is_small else self._words / _PORTION_WORDS / self.threads
        self.granule_portions = split(self.source.blocks, portions)
        self.kept_granules: dict[range, list[tuple]] = {}
        self.kept_bit_rows: list[tuple] = []

    def granules(self, blocks: range) -> list[tuple]:
        if blocks in self.kept_granules:
            return self.kept_granules[blocks]
        codes = self.codes[self._in_use][::-1]
        made = in_threads(
            lambda at: (self.source.granules(at, codes, LANES), self.slot_of), blocks, self.threads
        )
        if self._words <= self.kept_words:
            self.kept_granules[blocks] = made
        return made

    def bit_rows(self, blocks: range) -> list[tuple]:
        made = self.kept_bit_rows or in_threads(_with_bit_rows, self.granules(blocks), self.threads)
        if blocks == self.source.blocks:
            self.kept_bit_rows = made
        return made

    def records(self, blocks: range) -> list[tuple]:
        portion = self.source.portion(blocks)
        made = self.kept_records or ranked_records(portion, self.codes, self.threads)
        if blocks == self.source.blocks:
            self.kept_records = made
        return [made[:3]]


def _with_bit_rows(form: tuple) -> tuple:
    slots, words = form[0].shape
    bit_rows = aligned_zeros(-(-slots // BAND) * BAND, words).ravel()
    turn(form[0], bit_rows)
    return *form, bit_rows
