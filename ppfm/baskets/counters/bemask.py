"""BEMASK's counter, as in its paper: a block at a time, AND the granules and count the bits.

A granule's words are laid out as a little-endian bitarray's, so either can view the other. The loop
is compiled, as the paper's was. It reads every word of every candidate, and skips nothing.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ppfm.baskets.candidates import Candidates
from ppfm.baskets.counters.counter import Counter
from ppfm.kernels import kernel, popcount

_PREFIXES_A_CALL = 256  # Ctrl-C is noticed between calls


class BitmapCounter(Counter):
    by_blocks = True

    def count(self, candidates: Candidates) -> np.ndarray:
        counts = np.zeros(len(candidates), np.int64)
        for granules in self.blocks():
            for low in range(0, len(candidates.prefixes), _PREFIXES_A_CALL):
                prefixes = candidates.prefixes[low : low + _PREFIXES_A_CALL]
                _and_and_count(granules, prefixes, candidates.starts[low:], candidates.last, counts)
        return counts

    def blocks(self) -> Iterable[np.ndarray]:
        """Each block's granules. Stored baskets are read anew, so they need not fit in memory."""
        return self._read() if self.source.on_disk else self._converted

    def _read(self) -> Iterable[np.ndarray]:
        return (self.source.granules(block, self.codes) for block in self.source.blocks)

    @cached_property
    def _converted(self) -> list[np.ndarray]:
        with self.converting():
            return list(self._read())


@kernel
def _and_and_count(
    granules: np.ndarray,
    prefixes: np.ndarray,
    starts: np.ndarray,
    last: np.ndarray,
    counts: np.ndarray,
) -> None:
    shared = np.empty(granules.shape[1], np.uint64)  # the baskets that hold the whole prefix
    for row in range(len(prefixes)):
        if starts[row] == starts[row + 1]:
            continue
        shared[:] = ~np.uint64(0)
        for item in prefixes[row]:
            for word in range(len(shared)):
                shared[word] &= granules[item, word]
        for candidate in range(starts[row], starts[row + 1]):
            granule, count = granules[last[candidate]], 0
            for word in range(len(shared)):
                count += popcount(shared[word] & granule[word])
            counts[candidate] += count
