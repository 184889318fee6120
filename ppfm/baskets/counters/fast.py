"""The default counter. For each level it takes the cheapest of three ways to count.

- *Whole granules*: AND and count, in tiles that stay in the cache.
- *Projected granules*: candidates with the same first item are counted on granules that have a bit
  only for the baskets that hold that item.
- *Pairs that occur*, on plain data: tally the items that follow each item in its baskets, so that
  pairs which no basket holds cost nothing.
"""

from collections.abc import Callable

import numpy as np
from llvmlite.binding import get_host_cpu_features

from ppfm.baskets.counters import fast_kernels as kernels
from ppfm.baskets.counters.counter import Counter
from ppfm.baskets.levels import MAX_CANDIDATES, Candidates, Level, join, refuse_past
from ppfm.baskets.sources import Source, aligned_zeros, starts_of, words_for
from ppfm.compiled import cores, in_threads

# Rough costs in nanoseconds. They choose the method, and never change a count.
_WORD = 0.04 if get_host_cpu_features().get("avx512vpopcntdq") else 0.15  # AND and count
_NEW_WORD = 3.0  # allocating and filling a word of a granule
_PAIR = 15.0  # making and judging a candidate pair
_MENTION = 6.0  # visiting a basket for one of its items
_STEP = 0.5  # visiting a later item of that basket
_CONVERSION = 3.0  # of one purchase into records
_WORTH_A_THREAD = 300_000
_TILE_WORDS = 64_000  # over all items: half a megabyte


class FastCounter(Counter):
    by_blocks = True

    def __init__(self, source: Source, is_plain: bool, threads: int | None) -> None:
        super().__init__(source, is_plain, threads)
        self.threads = threads or cores()
        self._words = words_for(source.length)
        self._granules: list[np.ndarray] = []
        self._granule_of = np.zeros(0, np.uint32)

    def extend(self, level: Level, floor: int) -> tuple[Candidates, np.ndarray]:
        width, size = level.ranks.shape
        if size == 1 and self.is_plain:
            pairs, scan = width * (width - 1) // 2, self._scan_cost(np.arange(width))
            if pairs > MAX_CANDIDATES or scan < self._whole_cost(pairs, width) + _PAIR * pairs:
                return self._pairs_that_occur(level, floor, scan)
        candidates = join(level, every_subset=not self.is_plain)
        return candidates, self.count(candidates)

    def count(self, candidates: Candidates) -> np.ndarray:
        counts = np.zeros(len(candidates), np.int64)
        if not len(candidates):
            return counts
        width = len(self.codes)
        groups = np.searchsorted(candidates.prefixes[:, 0], np.arange(width + 1, dtype=np.int32))
        group_sizes = np.diff(candidates.starts[groups])
        firsts = np.flatnonzero(group_sizes)
        ands = group_sizes + np.diff(groups)
        projected = self._scan_cost(firsts) + _WORD * float(ands @ self.item_counts) / 64
        in_use = None if self._granules else np.flatnonzero(candidates.items_in_use(width))
        whole = self._whole_cost(int(ands.sum()), 0 if in_use is None else len(in_use))
        if candidates.size > 2 and projected < whole:
            self._count_projected(candidates, groups, firsts, counts, projected)
            return counts
        if in_use is not None:  # no later level has an item that this one lacks
            codes = self.codes[in_use]
            self._granules = self.convert(
                lambda block: self.source.granules(block, codes, kernels.LANES)
            )
            self._granule_of = np.zeros(width, np.uint32)
            self._granule_of[in_use] = np.arange(len(in_use))
        self._count_whole(candidates, counts, whole)
        return counts

    def _whole_cost(self, ands: int, new_granules: int) -> float:
        return ands * (self._words * _WORD + 5) + new_granules * self._words * _NEW_WORD

    def _scan_cost(self, firsts: np.ndarray) -> float:
        """Of reading, for each of `firsts`, the later items of every basket that holds it."""
        purchases = np.cumsum(self.item_counts)
        later = (purchases[-1] - purchases[firsts]) / self.source.length
        conversion = 0 if "records" in vars(self) else _CONVERSION * purchases[-1]
        return float(self.item_counts[firsts] @ (_MENTION + _STEP * later) + conversion)

    def _share(self, work: Callable[[np.ndarray], object], tasks: np.ndarray, cost: float) -> list:
        """Deal the tasks out in turn, which evens the load, since neighbours cost alike."""
        threads = min(self.threads, 1 + int(cost / _WORTH_A_THREAD))
        return in_threads(work, [tasks[turn::threads].copy() for turn in range(threads)], threads)

    def _count_whole(self, candidates: Candidates, counts: np.ndarray, cost: float) -> None:
        cuts = np.searchsorted(
            candidates.starts, np.linspace(0, len(counts), 16 * self.threads + 1).astype(np.int64)
        )
        tile = max(128, _TILE_WORDS // len(self._granules[0]) // kernels.LANES * kernels.LANES)
        lists = candidates.prefixes, candidates.starts, candidates.last

        def work(spans: np.ndarray) -> None:
            path = aligned_zeros(candidates.size, min(tile, self._granules[0].shape[1]))
            for granules in self._granules:
                kernels.count_whole(granules, self._granule_of, *lists, spans, path, counts)

        self._share(work, np.column_stack([cuts[:-1], cuts[1:]]), cost)

    def _count_projected(
        self,
        candidates: Candidates,
        groups: np.ndarray,
        firsts: np.ndarray,
        counts: np.ndarray,
        cost: float,
    ) -> None:
        records = self.records
        lists = candidates.prefixes, candidates.starts, candidates.last

        def work(own: np.ndarray) -> None:
            partner_starts, partners = kernels.list_partners(*lists, groups, own, len(self.codes))
            most = int(np.diff(partner_starts).max(initial=0))
            room = aligned_zeros(most + 1, kernels.PROJECTED_WORDS).ravel()
            path = aligned_zeros(candidates.size, kernels.PROJECTED_WORDS)
            for block in records:
                kernels.count_projected(
                    *block, *lists, groups, own, partner_starts, partners, room, path, counts
                )

        self._share(work, firsts, cost)

    def _pairs_that_occur(
        self, level: Level, floor: int, cost: float
    ) -> tuple[Candidates, np.ndarray]:
        records, width = self.records, len(self.codes)
        rows = max(1, min(width, 2**18 // width))  # of tallies at a time: a megabyte

        def work(first_rows: np.ndarray) -> list[np.ndarray]:
            tallies = np.zeros((rows, width), np.uint32)
            found, total = [np.zeros((0, 3), np.int64)], 0
            room = np.empty((tallies.size, 3), np.int64)
            for low in first_rows:
                used = 0
                for block in records:
                    used = kernels.tally_pairs(*block, low, floor, tallies, room, used)
                kernels.collect_pairs(low, tallies, room[:used])
                found.append(room[:used].copy())
                total += used
                refuse_past(MAX_CANDIDATES, total, "candidates of size 2")
            return found

        parts = self._share(work, np.arange(0, width, rows), cost)
        pairs = np.concatenate([found for part in parts for found in part])
        first, last, counts = pairs[np.argsort(pairs[:, 0] * width + pairs[:, 1])].T
        starts = starts_of(np.bincount(first, minlength=width))
        subsets = np.column_stack([last, first]).astype(np.int32)
        return Candidates(level.ranks, starts, last.astype(np.int32), subsets), counts.copy()
