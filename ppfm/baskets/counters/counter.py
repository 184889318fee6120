"""What the level-wise miner asks of a counter."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from ppfm.baskets.candidates import MAX_CANDIDATES, Candidates, Level, join
from ppfm.baskets.granules import Source
from ppfm.baskets.rows import Rows, ranked_records
from ppfm.kernels import cores

_RUN = 512  # baskets


class Counter(ABC):
    """Counts itemsets in `source`."""

    by_blocks = False  # whether a pass reads blocks of granules rather than records
    is_threaded = False  # the papers' counters ignore `threads` and run on one

    def __init__(
        self,
        source: Source,
        is_plain: bool,
        threads: int | None,
        max_candidates: int = MAX_CANDIDATES,
    ) -> None:
        self.source, self.is_plain, self.max_candidates = source, is_plain, max_candidates
        self.total = source.length  # what a support is a share of
        self.threads = (threads or cores()) if self.is_threaded else 1
        self.conversion_seconds = 0.0

    def count_items(self) -> np.ndarray:
        return self.source.counts(self.threads)

    def focus(self, codes: np.ndarray, counts: np.ndarray) -> None:
        """From now on only the items `codes` matter, and each is known by its rank among them."""
        self.codes, self.item_counts = codes, counts

    def extend(self, level: Level, floor: int) -> tuple[Candidates, np.ndarray]:
        """The next candidates and their counts. Those truly below `floor` may be left out."""
        candidates = join(level, self.max_candidates)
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
    def records(self) -> list[np.ndarray]:
        """All baskets as ranks, in runs so short that Ctrl-C is soon noticed between them."""
        runs = []
        with self.converting():
            for block in self.source.blocks:
                portion = self.source.portion(range(block, block + 1))
                ranks = ranked_records(portion, self.codes, 1)[0]
                ends = np.flatnonzero(ranks == len(self.codes)) + 1
                runs += np.split(ranks, ends[_RUN - 1 :: _RUN])
        return runs

    @contextmanager
    def converting(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.conversion_seconds += time.perf_counter() - started
