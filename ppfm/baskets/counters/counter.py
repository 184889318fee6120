"""What the level-wise miner asks of a counter."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from ppfm.baskets.counters.records import Records, ranked_records
from ppfm.baskets.levels import Candidates, Level, join
from ppfm.baskets.rows import Rows
from ppfm.baskets.sources import Source
from ppfm.compiled import in_threads

Converted = TypeVar("Converted")


class Counter(ABC):
    """Counts itemsets in `source`. The papers' counters ignore `threads` and run on one."""

    by_blocks = False  # whether a pass reads blocks of granules rather than records

    def __init__(self, source: Source, is_plain: bool, threads: int | None) -> None:
        self.source = source
        self.is_plain = is_plain
        self.threads = 1
        self.conversion_seconds = 0.0

    def count_items(self) -> np.ndarray:
        return self.source.counts(self.threads)

    def focus(self, codes: np.ndarray, counts: np.ndarray) -> None:
        """From now on only the items `codes` matter, and each is known by its rank among them."""
        self.codes, self.item_counts = codes, counts

    def extend(self, level: Level, floor: int) -> tuple[Candidates, np.ndarray]:
        """The next candidates and their counts. Those truly below `floor` may be left out."""
        candidates = join(level)
        return candidates, self.count(candidates) if len(candidates) else np.zeros(0, np.int64)

    @abstractmethod
    def count(self, candidates: Candidates) -> np.ndarray:
        """Each candidate's full matches, or a row of its tallies."""

    def reads(self, passes: int) -> int:
        """How many records and blocks that many passes over the data read."""
        records, blocks = self.source.length, len(self.source.blocks)
        if not self.by_blocks:
            return passes * records
        if isinstance(self.source, Rows):  # read once for the items, and once more to convert
            return min(passes, 2) * records + (passes - 1) * blocks
        return passes * blocks

    @cached_property
    def records(self) -> list[Records]:
        return self.convert(lambda block: ranked_records(self.source, block, self.codes))

    def convert(self, one_block: Callable[[int], Converted]) -> list[Converted]:
        started = time.perf_counter()
        blocks = in_threads(one_block, self.source.blocks, self.threads)
        self.conversion_seconds += time.perf_counter() - started
        return blocks
