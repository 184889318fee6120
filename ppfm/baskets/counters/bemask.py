"""BEMASK's counter: AND the granules and count the bits, all in bitarray's own calls."""

from collections.abc import Iterable
from functools import cached_property
from itertools import repeat

import numpy as np
from bitarray import bitarray
from bitarray.util import count_and

from ppfm.baskets.candidates import Candidates
from ppfm.baskets.counters.counter import Counter


class BitmapCounter(Counter):
    by_blocks = True

    def count(self, candidates: Candidates) -> np.ndarray:
        rows = np.flatnonzero(np.diff(candidates.starts))
        prefixes = candidates.prefixes[rows].tolist()
        extensions = [
            last.tolist() for last in np.split(candidates.last, candidates.starts[rows[1:]])
        ]
        counts = np.zeros(len(candidates), np.int64)
        for granules in self._pass():
            counts += _count_block(granules, prefixes, extensions)
        return counts

    def _pass(self) -> Iterable[list[bitarray]]:
        """Stored baskets are read a block at a time, so they need not fit in memory."""
        return map(self._granules, self.source.blocks) if self.source.on_disk else self._converted

    @cached_property
    def _converted(self) -> list[list[bitarray]]:
        with self.converting():
            return [self._granules(block) for block in self.source.blocks]

    def _granules(self, block: int) -> list[bitarray]:
        """Bitarrays over the numpy rows' own memory."""
        rows = self.source.granules(block, self.codes)
        return [bitarray(buffer=row.data, endian="little") for row in rows]


def _count_block(
    granules: list[bitarray], prefixes: list[list[int]], extensions: list[list[int]]
) -> list[int]:
    counts: list[int] = []
    path: list[tuple[int, bitarray]] = []  # each item of the last prefix, with the AND up to it
    for prefix, last in zip(prefixes, extensions, strict=True):
        for depth, rank in enumerate(prefix):
            if depth >= len(path) or path[depth][0] != rank:
                path[depth:] = [
                    (rank, path[depth - 1][1] & granules[rank] if depth else granules[rank])
                ]
        counts.extend(map(count_and, repeat(path[-1][1]), map(granules.__getitem__, last)))
    return counts
