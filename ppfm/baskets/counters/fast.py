"""The default counter. For each level it takes the cheapest of three ways to count.

- *Whole granules*: AND them and count the bits.
- *Bit rows*: candidates with the same first item are counted on granules that have a bit only for
  the baskets that hold it. These projected granules are transposed out of the baskets' bit rows.
  Pairs need no transposing: the bit rows are added up.
- *Records*: the same, projected from each basket's list of items, which suits a wide catalogue. On
  plain data pairs are tallied as they occur, so that those which no basket holds cost nothing.

Counts add up over blocks. So a form of the baskets that would take much memory is made, counted and
dropped portion by portion, and a small one is kept between levels.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding

from ppfm.baskets.candidates import Candidates, Level, join_and_infer, refuse_past
from ppfm.baskets.counters import fast_kernels as kernels
from ppfm.baskets.counters.counter import Counter
from ppfm.baskets.counters.fast_kernels import BAND, LANES
from ppfm.baskets.granules import aligned_zeros, split, starts_of, words_for
from ppfm.baskets.rows import ranked_records
from ppfm.kernels import in_threads, task_count

# Rough costs in nanoseconds. They choose the method, and never change a count.
_IS_WIDE = binding.get_host_cpu_features().get("avx512vpopcntdq")
_WORD = 0.08 if _IS_WIDE else 0.2  # AND and count
_WHOLE = 1.5  # times as much on whole granules, which may not be in the cache
_BAND = 3.0 if _IS_WIDE else 6.0  # fetching and transposing a vector of a bit row
_ADD = 2.5  # fetching it and adding its bits up, which is enough for pairs
_AND = 4.0  # starting on a granule
_NEW_WORD = 1.5  # making a word of a granule or of a bit row, or listing its bits
_BIT = 1.5  # setting it in a granule
_PAIR = 8.0  # making and judging a candidate pair
_MENTION = 12.0  # visiting a record for one of its items
_STEP = 1.3  # visiting a later item of that record
_CONVERSION = 8.0  # of one purchase into records

_KEPT_WORDS = 2**22  # of granules, between levels: 32 MiB
_PORTION_WORDS = 2**19  # of granules, for each thread
_PORTION_PURCHASES = 2**26  # as records, which take 6 to 8 bytes each


class Way(NamedTuple):
    """A way to count: a kernel, the form of baskets that it reads, and what both would cost."""

    kernel: Any
    form: str
    costs: np.ndarray  # of counting, for each first item
    conversion: float

    def total(self) -> float:
        return self.costs.sum() + self.conversion


class FastCounter(Counter):
    by_blocks = is_threaded = True

    def focus(self, codes: np.ndarray, counts: np.ndarray) -> None:
        super().focus(codes, counts)
        self._purchases, baskets = float(counts.sum()), self.source.length
        later = (self._purchases - np.cumsum(counts)) / baskets
        self._scan_costs = counts * (_MENTION + _STEP * later)
        portions = (self._purchases + baskets) / _PORTION_PURCHASES
        self.record_portions = split(self.source.blocks, portions)
        self._kept: dict[str, dict[range, list[tuple]]] = {"records": {}}
        self._give_slots(np.ones(len(codes), np.bool_))

    def extend(self, level: Level, floor: int) -> tuple[Candidates, np.ndarray]:
        if not self.is_plain:
            return super().extend(level, floor)
        if level.ranks.shape[1] > 1:
            counting = self.count, self.max_candidates, self.threads
            counted = join_and_infer(level, self._prefix_counts, *counting)
        elif self._pairs_are_sparse():
            counted = self._pairs_that_occur(level, floor)
        else:
            counted = super().extend(level, floor)
        self._prefix_counts: Any = level.counts
        return counted

    def count(self, candidates: Candidates) -> np.ndarray:
        width, are_kept = len(self.codes), self._kept["granules"]
        if not (are_kept and self._has_slot.all()):
            in_use = candidates.items_in_use(width)
            if not are_kept or (in_use & ~self._has_slot).any():
                self._give_slots(in_use)
        ranks = np.arange(width + 1, dtype=candidates.prefixes.dtype)
        groups = np.searchsorted(candidates.prefixes[:, 0], ranks)
        sizes = np.diff(candidates.starts[groups])
        ands = sizes + np.minimum(np.diff(groups), 2 * sizes)  # the prefixes need some too
        way = min(self._ways(ands, are_pairs=candidates.size == 2), key=Way.total)
        lists = candidates.prefixes, candidates.starts, candidates.last
        counts = np.zeros(len(candidates), np.int64)

        def work(converted: list[tuple], span: tuple[int, int]) -> None:
            for part in converted:
                way.kernel(part, lists, groups.clip(*span), counts)

        portions = self.record_portions if way.form == "records" else self._granule_portions
        costs = way.costs / len(portions)
        for blocks in portions:
            self._share(partial(work, self._convert(way.form, blocks)), groups, costs)
        return counts

    def _give_slots(self, in_use: np.ndarray) -> None:
        """From now on make granules only for the ranks `in_use`. The commonest gets slot 0."""
        self._has_slot, self._slots = in_use, int(in_use.sum())
        self._slot_of = (self._slots - np.cumsum(in_use)).astype(np.uint32)
        self._words = self._slots * words_for(self.source.length)
        is_small = 2 * self._words <= _KEPT_WORDS  # its bit rows can then be kept too
        portions = 1 if is_small else self._words / _PORTION_WORDS / self.threads
        self._granule_portions = split(self.source.blocks, portions)
        self._kept |= {"granules": {}, "bit rows": {}}

    def _convert(self, form: str, blocks: range) -> list[tuple]:
        """Those blocks in that form, as tuples for its kernel."""
        if blocks in self._kept[form]:
            return self._kept[form][blocks]
        granules = self._convert("granules", blocks) if form == "bit rows" else []
        with self.converting():
            if form == "records":
                made = [ranked_records(self.source.portion(blocks), self.codes, self.threads)]
            elif form == "granules":
                made = in_threads(self._granules, blocks, self.threads)
            else:
                made = in_threads(_with_bit_rows, granules, self.threads)
        if blocks == self.source.blocks or (form == "granules" and self._words <= _KEPT_WORDS):
            self._kept[form][blocks] = made
        return made

    def _granules(self, block: int) -> tuple:
        return self.source.granules(block, self.codes[self._has_slot][::-1], LANES), self._slot_of

    def _ways(self, ands: np.ndarray, are_pairs: bool) -> list[Way]:
        """The three ways to count, given how many granules each first item has to AND."""
        counts, blocks = self.item_counts, len(self.source.blocks)
        words = words_for(self.source.length)
        whole = ands * (_WHOLE * _WORD * words + _AND * blocks)
        projected = ands * (counts * (_WORD / 64) + _AND * blocks)
        per_band = _ADD * (counts + 192 * blocks) if are_pairs else _BAND * (counts + 64 * blocks)
        turning = np.ceil(self._slot_of / BAND) * per_band + _NEW_WORD * words
        turning += ands * blocks if are_pairs else projected
        scanning = (ands > 0) * self._scan_costs + projected
        making = {
            "granules": _NEW_WORD * self._words + _BIT * self._purchases,
            "bit rows": _NEW_WORD * (self._slots + BAND / 2) * words,
            "records": _CONVERSION * self._purchases,
        }
        granules, bit_rows, records = (0 if self._kept[form] else making[form] for form in making)
        on_bit_rows = partial(kernels.count_on_bit_rows, whole < turning)
        return [
            Way(kernels.count_whole, "granules", whole, granules),
            Way(on_bit_rows, "bit rows", np.minimum(whole, turning), granules + bit_rows),
            Way(kernels.count_on_records, "records", scanning, records),
        ]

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
        portions = self.pairs_by_portion(floor)
        keys, counts = next(portions)
        for more, _ in portions:
            keys = np.union1d(keys, more)
            refuse_past(self.max_candidates, len(keys), "candidates of size 2")
        first, last = np.array(np.divmod(keys, len(self.codes)), np.int32)
        starts = starts_of(np.bincount(first, minlength=len(self.codes)))
        candidates = Candidates(level.ranks, starts, last, first[:, None])
        is_counted = len(self.record_portions) == 1 or not len(keys)
        return candidates, counts if is_counted else self.count(candidates)

    def pairs_by_portion(self, floor: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return map(partial(self.pairs_of, floor, self.source.length), self.record_portions)

    def pairs_of(self, floor: int, per: int, blocks: range | None = None) -> tuple[Any, Any]:
        """Pairs (first × width + later) with a support of `floor` / `per` there, and counts."""
        blocks = blocks or self.source.blocks
        floor = -(-floor * self.source.portion(blocks).length // per)
        [records], found = self._convert("records", blocks), []

        def work(span: tuple[int, int]) -> None:
            found.append(kernels.tally_pairs(records, span, floor, self.max_candidates))
            pairs = sum(len(keys) for keys, _ in found)
            refuse_past(self.max_candidates, pairs, "candidates of size 2")

        costs = self._scan_costs * (len(blocks) / len(self.source.blocks))
        self._share(work, np.arange(len(self.codes) + 1), costs)
        keys, counts = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(keys)
        return keys[order], counts[order]


def _with_bit_rows(form: tuple) -> tuple:
    slots, words = form[0].shape
    bit_rows = aligned_zeros(1, -(-slots // BAND) * BAND * words + LANES)[0]  # ends in an empty row
    kernels.turn(form[0], bit_rows)
    return *form, bit_rows
