"""MASK's counter: basket by basket, tallying how many of each candidate's items it shows."""

import numpy as np

from ppfm.baskets.candidates import Candidates
from ppfm.baskets.counters.counter import Counter
from ppfm.baskets.granules import starts_of
from ppfm.kernels import kernel


class PartialMatchCounter(Counter):
    def count(self, candidates: Candidates) -> np.ndarray:
        ranks = candidates.select(np.arange(len(candidates))).ranks.ravel()
        starts = starts_of(np.bincount(ranks, minlength=len(self.codes)))
        having = (np.argsort(ranks, kind="stable") // candidates.size).astype(np.uint32)
        at_least = np.zeros((len(candidates), candidates.size + 1), np.int64)
        at_least[:, 0] = self.source.length
        for run in self.records:
            _tally(run, starts, having, at_least)
        return -np.diff(at_least, append=0)


@kernel
def _tally(
    records: np.ndarray, starts: np.ndarray, having: np.ndarray, at_least: np.ndarray
) -> None:
    """`having[starts[r]:starts[r + 1]]` are the candidates that have the rank r."""
    end_mark = len(starts) - 1
    matches = np.zeros(len(at_least), np.uint8)
    first = 0
    for at, rank in enumerate(records):
        if rank != end_mark:
            for j in range(starts[rank], starts[rank + 1]):
                matches[having[j]] += 1
                at_least[having[j], matches[having[j]]] += 1
        else:
            for shown in records[first:at]:
                for j in range(starts[shown], starts[shown + 1]):
                    matches[having[j]] = 0
            first = at + 1
