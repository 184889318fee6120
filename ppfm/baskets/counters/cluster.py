"""Counting on a Dask cluster: each task runs the default counter on a portion of the blocks."""

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from ppfm.baskets.candidates import Candidates
from ppfm.baskets.counters.fast import FastCounter
from ppfm.baskets.granules import Block, Granules, Source, split
from ppfm.errors import InputError

_PATIENCE = 10  # seconds, for a scheduler to answer
_TASKS_A_THREAD = 2
_MOST_BLOCKS = 64  # in a task, which is all that a lost worker wastes


def _distributed() -> Any:
    try:
        import distributed
    except ImportError as error:
        raise InputError("A cluster needs Dask. Run: pip install 'ppfm[distributed]'") from error
    return distributed


@contextmanager
def connect(address: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at `address`, or None if there is no address."""
    if address is None:
        yield None
        return
    distributed = _distributed()
    try:
        client = distributed.Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints, such as tcp://127.0.0.1:8786."
        ) from error
    with client:
        if not client.nthreads():
            print(f"Waiting for a worker to join {address}.", file=sys.stderr)
        try:
            yield client
        except (distributed.KilledWorker, CancelledError) as error:
            raise OSError(f"The cluster at {address} could not finish: {error}") from error


class ClusterCounter(FastCounter):
    """The join and the estimates stay in this process. Workers keep nothing that can be lost."""

    def __init__(
        self, source: Source, is_plain: bool, threads: int | None, max_candidates: int, client: Any
    ) -> None:
        super().__init__(source, is_plain, threads, max_candidates)
        if not isinstance(client, _distributed().Client) or client.asynchronous:
            raise InputError(f"client is {client!r}. Give a synchronous dask.distributed.Client.")
        if client.status != "running":
            raise InputError(f"The client is {client.status}. Connect a new one.")
        self._client = client
        tasks = _TASKS_A_THREAD * sum(client.nthreads().values())
        self._portions = split(source.blocks, max(tasks, len(source.blocks) / _MOST_BLOCKS))
        self._sent: dict[range, Any] = {}

    def count_items(self) -> np.ndarray:
        return self._add(partial(Source.counts, threads=1), self.source.width)

    def count(self, candidates: Candidates) -> np.ndarray:
        if not len(candidates):
            return np.zeros(0, np.int64)
        bare = replace(candidates, subsets=candidates.subsets[:0])
        return self._add(partial(_count, self._recipe(), bare), len(candidates))

    def pairs_by_portion(self, floor: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return self._map(partial(_pairs, self._recipe(), floor), self.conversions.record_portions)

    def _recipe(self) -> "_Recipe":
        return _Recipe(self.codes, self.item_counts, self.source.length, self.max_candidates)

    def _add(self, job: Callable[[Source], np.ndarray], length: int) -> np.ndarray:
        return sum(self._map(job, self._portions), np.zeros(length, np.int64))

    def _map(self, job: Callable[[Source], Any], portions: Iterable[range]) -> Iterator[Any]:
        """The job's result for each portion, in any order."""
        sent = self._send(job)
        # Left alone, Dask would queue short tasks at the one worker that holds the job.
        workers = sorted(self._client.nthreads().items())
        seats = cycle([name for name, threads in workers for _ in range(threads)] or [None])
        results = _distributed().as_completed(loop=self._client.loop)
        for blocks, seat in zip(portions, seats, strict=False):
            wish = {"workers": [seat], "allow_other_workers": True} if seat else {}
            results.add(self._client.submit(_run, sent, self._portion(blocks), pure=False, **wish))
        for done in results:
            yield done.result()

    def _portion(self, blocks: range) -> Any:
        """A stored file travels as its name. Baskets in memory travel whole, once."""
        if blocks not in self._sent:
            portion = self.source.portion(blocks)
            if not portion.on_disk:
                fetch = [Block.compact(portion, block) for block in portion.blocks].__getitem__
                portion = Granules(portion.length, portion.width, portion.block_size, fetch)
            self._sent[blocks] = self._send(portion)
        return self._sent[blocks]

    def _send(self, value: object) -> Any:
        # As a task, which the scheduler can run again: scattered data would die with its worker.
        # As bytes, so that the scheduler needs no sight of the file.
        import dask

        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self._client.submit(bytes, pickle.dumps(value), pure=False)


class _Recipe(NamedTuple):
    codes: np.ndarray
    counts: np.ndarray
    baskets: int
    max_candidates: int

    def counter(self, portion: Source) -> FastCounter:
        counter = FastCounter(portion, True, 1, self.max_candidates)
        counter.kept_words = 0
        counter.focus(self.codes, self.counts * (portion.length / self.baskets))
        return counter


def _run(job: bytes, portion: bytes) -> Any:
    return pickle.loads(job)(pickle.loads(portion))


def _count(recipe: _Recipe, candidates: Candidates, portion: Source) -> np.ndarray:
    return recipe.counter(portion).count(candidates).astype(np.uint32)  # half as much to send


def _pairs(recipe: _Recipe, floor: int, portion: Source) -> tuple[np.ndarray, np.ndarray]:
    return recipe.counter(portion).pairs_of(portion.blocks, floor, recipe.baskets)
