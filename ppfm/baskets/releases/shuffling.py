"""Baskets in random order, so that a row's place says nothing of whose it is."""

from collections.abc import Iterator

import numpy as np

from ppfm.baskets.granules import Source, starts_of
from ppfm.baskets.releases.noise import RandomWords
from ppfm.baskets.rows import Rows, block_rows
from ppfm.kernels import in_threads, kernel

_PURCHASES_A_RUN = 2**24
_FEWEST_BLOCKS, _MOST_BLOCKS = 2, 8  # with two, a short last block is never shuffled alone


def shuffled(source: Source, size: int, draw: RandomWords) -> Iterator[Rows]:
    """The baskets of `source`, `size` at a time, which must divide its block size."""
    for run in _runs(source):
        rows = _in_memory(source, run)
        order = np.argsort(draw(rows.length))
        for first in range(0, rows.length, size):
            yield take(rows, order[first : first + size])
        del rows


def take(rows: Rows, chosen: np.ndarray) -> Rows:
    """The baskets at the places `chosen`."""
    firsts = rows.starts[chosen]
    starts = starts_of(rows.starts[chosen + 1] - firsts)
    codes = np.empty(starts[-1], np.int32)
    _gather(rows.codes, firsts, starts, codes)
    return Rows(starts, codes, rows.width)


def joined(parts: list[Rows]) -> Rows:
    starts = starts_of(np.concatenate([np.diff(part.starts) for part in parts]))
    return Rows(starts, np.concatenate([part.codes for part in parts]), parts[0].width)


def _runs(source: Source) -> list[np.ndarray]:
    """The blocks that are shuffled together: all of them, unless they stream from disk."""
    blocks = np.array(source.blocks)
    if not source.on_disk:
        return [blocks]
    purchases = max(source.block_counts(block).sum() for block in source.blocks)
    run = np.clip(_PURCHASES_A_RUN // max(purchases, 1), _FEWEST_BLOCKS, _MOST_BLOCKS)
    return np.array_split(blocks, max(len(blocks) // run, 1))


def _in_memory(source: Source, run: np.ndarray) -> Rows:
    if isinstance(source, Rows) and not source.on_disk:
        return source
    return joined(
        in_threads(lambda block: Rows(*block_rows(source, block), source.width), run.tolist())
    )


@kernel
def _gather(codes: np.ndarray, firsts: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(firsts)):
        source, target = np.uint64(firsts[row]), np.uint64(starts[row])
        for at in range(np.uint64(starts[row + 1] - starts[row])):
            out[target + at] = codes[source + at]
