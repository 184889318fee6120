"""Counting on a Dask cluster: each task runs the default counter on a portion of the blocks."""

import pickle
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from ppfm.baskets.candidates import Candidates
from ppfm.baskets.counters.fast import FastCounter
from ppfm.baskets.granules import Block, Source, split
from ppfm.errors import InputError

_PATIENCE = 10  # seconds, for a scheduler to answer
_TASKS_A_THREAD = 3  # with fewer, Dask would queue them all at the worker that holds the job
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

    def __init__(self, client: Any, source: Source, *options: Any) -> None:
        super().__init__(source, *options)
        if not isinstance(client, _distributed().Client) or client.asynchronous:
            raise InputError(f"client is {client!r}. Give a synchronous dask.distributed.Client.")
        if client.status != "running":
            raise InputError(f"The client is {client.status}. Connect a new one.")
        self._client = client
        tasks = _TASKS_A_THREAD * sum(client.nthreads().values())
        self._portions = split(source.blocks, max(tasks, len(source.blocks) / _MOST_BLOCKS))
        self._pickled = cache(partial(_pickled, source))
        self.codes = self.item_counts = np.zeros(0, np.int64)  # until the items are counted

    def count_items(self) -> np.ndarray:
        return reduce(np.add, self._map(self._portions, FastCounter.count_items))

    def count(self, candidates: Candidates) -> np.ndarray:
        candidates = replace(candidates, subsets=candidates.subsets[:0])  # less to send
        return reduce(np.add, self._map(self._portions, FastCounter.count, candidates))

    def pairs_by_portion(self, floor: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return self._map(self.record_portions, FastCounter.pairs_of, floor, self.source.length)

    def _map(self, portions: list[range], method: Callable, *arguments: Any) -> Iterator[Any]:
        """What that method of each portion's own counter returns, in any order."""
        import dask

        supports = self.item_counts / self.source.length
        job = pickle.dumps((self.codes, supports, self.max_candidates, method, arguments))
        results = _distributed().as_completed(loop=self._client.loop)
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            # As a task, which the scheduler can run again: scattered data dies with its worker.
            sent = self._client.submit(bytes, job, pure=False)
            parts = list(map(self._pickled, portions))
            results.update(self._client.map(_run, parts, job=sent, pure=False))
        return (done.result() for done in results)


def _pickled(source: Source, blocks: range) -> bytes:
    """A portion as bytes, so that the scheduler need not see a file. A file travels as its name."""
    portion = source.portion(blocks)
    if not portion.on_disk:
        fetch = [Block.compact(portion, block) for block in portion.blocks].__getitem__
        portion = Source(portion.length, portion.width, portion.block_size, fetch)
    return pickle.dumps(portion)


def _run(portion: bytes, job: bytes) -> Any:
    source = pickle.loads(portion)
    codes, supports, limit, method, arguments = pickle.loads(job)
    counter = FastCounter(source, True, 1, limit)
    counter.focus(codes, supports * source.length)
    return method(counter, *arguments)
