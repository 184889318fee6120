"""The default counter. For each level it takes the cheapest of three ways to count.

- *Whole granules*: AND and count, in tiles that stay in the cache.
- *Bit rows*: candidates with the same first item are counted on granules that have a bit only for
  the baskets that hold it. These projected granules are transposed out of the baskets' bit rows.
  Pairs need no transposing: the bit rows are added up.
- *Records*: the same, projected from each basket's list of items, which suits a wide catalogue. On
  plain data pairs are tallied as they occur, so that those which no basket holds cost nothing.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from llvmlite.binding import get_host_cpu_features

from ppfm.baskets.candidates import Candidates, Level, join, join_and_infer, refuse_past
from ppfm.baskets.counters import fast_kernels as kernels
from ppfm.baskets.counters.counter import Counter
from ppfm.baskets.counters.fast_kernels import BAND, LANES
from ppfm.baskets.granules import Source, aligned_zeros, split, starts_of, words_for
from ppfm.baskets.rows import ranked_records
from ppfm.kernels import in_threads, task_count

# Rough costs in nanoseconds. They choose the method, and never change a count.
_IS_WIDE = get_host_cpu_features().get("avx512vpopcntdq")
_WORD = 0.08 if _IS_WIDE else 0.2  # AND and count
_UNTILED = 1.5  # times as much, on whole granules that may not be in the cache
_BAND = 3.0 if _IS_WIDE else 6.0  # fetching and transposing a vector of a bit row
_ADD = 2.5  # fetching it and adding its bits up, which is enough for pairs
_AND = 4.0  # starting on a granule
_NEW_WORD = 1.5  # making a word of a granule or of a bit row, or listing its bits
_BIT = 1.5  # setting it in a granule
_PAIR = 8.0  # making and judging a candidate pair
_MENTION = 12.0  # visiting a record for one of its items
_STEP = 1.3  # visiting a later item of that record
_CONVERSION = 8.0  # of one purchase into records

_DENSE = 0.5  # the share of a level's unpruned candidates that are frequent, where pruning stops
_PORTION_WORDS = 2**19  # of granules, for each thread
_PORTION_PURCHASES = 2**26  # as records, which take 6 to 8 bytes each


class Way(NamedTuple):
    """A way to count: a kernel, the form of baskets that it reads, and what both would cost."""

    kernel: Any
    form: Callable[[range], list[tuple]]
    portions: list[range]
    costs: np.ndarray  # of counting, for each first item
    conversion: float

    def total(self) -> float:
        return self.costs.sum() + self.conversion


class FastCounter(Counter):
    by_blocks = is_threaded = True
    _previous: tuple = 0, None  # how many candidates the last join made, and from what counts
    kept_words = 2**22  # of granules, between levels: 32 MiB

    def focus(self, codes: np.ndarray, counts: np.ndarray) -> None:
        super().focus(codes, counts)
        self._purchases = purchases = float(counts.sum())
        self.conversions = Conversions(self.source, codes, purchases, self.threads, self.kept_words)
        later = (purchases - np.cumsum(counts)) / self.source.length
        self._scan_costs = counts * (_MENTION + _STEP * later)

    def extend(self, level: Level, floor: int) -> tuple[Candidates, np.ndarray]:
        are_items, (joined, prefix_counts) = level.ranks.shape[1] == 1, self._previous
        # A level that was joined without pruning lacks the subsets that pruning needs.
        is_dense = level.subsets.shape[1] == 1 or len(level.ranks) >= _DENSE * joined
        if self.is_plain and are_items and self._pairs_are_sparse():
            candidates, counts = self._pairs_that_occur(level, floor)
        elif self.is_plain and not are_items and is_dense:
            counting = self.count, self.max_candidates, self.threads
            candidates, counts = join_and_infer(level, prefix_counts, *counting)
        else:
            candidates = join(level, not self.is_plain, self.max_candidates)
            counts = self.count(candidates)
        self._previous = candidates.joined, level.counts
        return candidates, counts

    def count(self, candidates: Candidates) -> np.ndarray:
        if not len(counts := np.zeros(len(candidates), np.int64)):
            return counts
        ranks = np.arange(len(self.codes) + 1, dtype=candidates.prefixes.dtype)
        groups = np.searchsorted(candidates.prefixes[:, 0], ranks)
        lists = candidates.prefixes, candidates.starts, candidates.last, groups
        sizes = np.diff(candidates.starts[groups])
        self.conversions.serve(candidates)
        ands = sizes + np.minimum(np.diff(groups), 2 * sizes)  # the prefixes need some too
        way = min(self._ways(ands, are_pairs=candidates.size == 2), key=Way.total)

        def work(converted: list[tuple], span: tuple[int, int]) -> None:
            for form in converted:
                way.kernel(form, lists, span, counts)

        costs = way.costs / len(way.portions)
        for blocks in way.portions:
            self._share(partial(work, self._convert(way.form, blocks)), groups, costs)
        return counts

    def _ways(self, ands: np.ndarray, are_pairs: bool) -> list[Way]:
        """The three ways to count, given how many granules each first item has to AND."""
        held, counts, purchases = self.conversions, self.item_counts, self._purchases
        blocks, words = len(self.source.blocks), words_for(self.source.length)
        whole = ands * (_WORD * words + _AND * blocks)
        projected = ands * (counts * (_WORD / 64) + _AND * blocks)
        bands = np.ceil(held.slot_of / BAND)
        per_band = _ADD * (counts + 192 * blocks) if are_pairs else _BAND * (counts + 64 * blocks)
        turning = (ands > 0) * (bands * per_band + _NEW_WORD * words)
        turning += ands * blocks if are_pairs else projected
        is_whole = _UNTILED * whole < turning
        turning = np.minimum(turning, _UNTILED * whole)
        scanning = (ands > 0) * self._scan_costs + projected
        granules = 0 if held.kept_granules else _NEW_WORD * held.slots * words + _BIT * purchases
        bit_rows = granules + (not held.kept_bit_rows) * _NEW_WORD * (held.slots + BAND / 2) * words
        records = 0 if held.kept_records else _CONVERSION * purchases
        on_bit_rows = partial(kernels.count_on_bit_rows, is_whole)
        return [
            Way(kernels.count_whole, held.granules, held.granule_portions, whole, granules),
            Way(on_bit_rows, held.bit_rows, held.granule_portions, turning, bit_rows),
            Way(kernels.count_on_records, held.records, held.record_portions, scanning, records),
        ]

    def _convert(self, form: Callable[[range], list[tuple]], blocks: range) -> list[tuple]:
        with self.converting():
            return form(blocks)

    def _share(self, work: Callable, groups: np.ndarray, costs: np.ndarray) -> None:
        """Call `work` on spans of rows that cost alike, given each group's cost."""
        tasks = task_count(total := costs.sum(), self.threads)
        marks = np.arange(1, tasks) * (total / tasks)
        cuts = np.interp(marks, np.append(0, costs).cumsum(), groups).astype(np.int64).tolist()
        in_threads(work, pairwise(sorted({0, *cuts, int(groups[-1])})), self.threads)

    def _pairs_are_sparse(self) -> bool:
        later = np.arange(len(self.codes))[::-1]
        if (pairs := int(later.sum())) > self.max_candidates:
            return True
        every_pair = _PAIR * pairs + min(map(Way.total, self._ways(later, are_pairs=True)))
        return self._scan_costs.sum() + _CONVERSION * self._purchases < every_pair

    def _pairs_that_occur(self, level: Level, floor: int) -> tuple[Candidates, np.ndarray]:
        """A pair that reaches `floor` reaches its share of it in some portion of the baskets."""
        width = len(self.codes)
        portions = self.pairs_by_portion(floor)
        keys, counts = next(portions)
        for more, _ in portions:
            keys = np.union1d(keys, more)
            refuse_past(self.max_candidates, len(keys), "candidates of size 2")
        first, last = np.divmod(keys, width)
        starts = starts_of(np.bincount(first, minlength=width))
        subsets = np.column_stack([last, first]).astype(np.int32)
        candidates = Candidates(level.ranks, starts, last.astype(np.int32), subsets, width**2 // 2)
        is_counted = len(self.conversions.record_portions) == 1
        return candidates, counts if is_counted else self.count(candidates)

    def pairs_by_portion(self, floor: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for blocks in self.conversions.record_portions:
            yield self.pairs_of(floor, self.source.length, blocks)

    def pairs_of(self, floor: int, per: int, blocks: range | None = None) -> tuple[Any, Any]:
        """Pairs (first × width + later) with a support of `floor` / `per` there, and counts."""
        blocks = blocks or self.source.blocks
        floor = -(-floor * self.source.portion(blocks).length // per)
        [records], found = self._convert(self.conversions.records, blocks), []

        def work(span: tuple[int, int]) -> None:
            found.append(kernels.tally_pairs(records, span, floor, self.max_candidates))
            pairs = sum(len(keys) for keys, _ in found)
            refuse_past(self.max_candidates, pairs, "candidates of size 2")

        costs = self._scan_costs * (len(blocks) / len(self.source.blocks))
        self._share(work, np.arange(len(self.codes) + 1), costs)
        keys, counts = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(keys)
        return keys[order], counts[order]


class Conversions:
    """The baskets as `granules`, `bit_rows` or `records`: each a list of tuples for a kernel.

    Counts add over blocks. So a form that would take much memory is made, counted and dropped
    portion by portion, and a small one is kept between levels.
    """

    def __init__(
        self, source: Source, codes: np.ndarray, purchases: float, threads: int, kept_words: int
    ) -> None:
        self.source, self.codes, self.threads, self.kept_words = source, codes, threads, kept_words
        portions = (purchases + source.length) / _PORTION_PURCHASES
        self.record_portions = split(source.blocks, portions)
        self.kept_records: tuple = ()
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
    bit_rows = aligned_zeros(1, -(-slots // BAND) * BAND * words + LANES)[0]  # ends in an empty row
    kernels.turn(form[0], bit_rows)
    return *form, bit_rows
