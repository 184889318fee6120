"""How time and memory grow with the baskets, and how time falls with the workers."""

import logging
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import ppfm
from ppfm.baskets.baskets import Baskets
from ppfm_studies.benchmark.processes import medians, whole_process

Row = dict[str, Any]


def command(*arguments: object, repeats: int = 1) -> Row:
    """The median seconds and peak megabytes of a `ppfm` command, as a whole process."""
    words = list(map(str, arguments))
    return medians([whole_process("ppfm", "command", arguments=words) for _ in range(repeats)])


def save_first(baskets: Baskets, share: float, path: Path) -> int:
    """Store about that share of the baskets, in whole blocks, and return their number."""
    blocks = baskets.source.blocks
    portion = baskets.source.portion(blocks[: max(1, round(share * len(blocks)))])
    Baskets.over(baskets.items, portion, baskets.origin).save(path)
    return portion.length


def paces(baskets: Sequence[int], seconds: Sequence[float]) -> np.ndarray:
    """Seconds for each further million baskets, from each run to the next larger one.

    Time over size would not do: the start of a process is most of a small run, and hides growth.

    >>> paces([10**6, 2 * 10**6, 4 * 10**6], [11, 14, 26]).tolist()
    [3.0, 6.0]
    """
    return np.diff(seconds) / np.diff(baskets) * 1e6


def on_clusters(path: Path, support: float, sizes: list[int], repeats: int) -> Iterator[Row]:
    """Mine a stored file with each number of threads, then of one-thread Dask workers."""
    baskets = ppfm.read_baskets(path)

    def timed(**options: Any) -> Row:
        # The first run loads the kernels and checks the blocks.
        _, *runs = (
            ppfm.mine(baskets, support, estimator="unbiased", **options) for _ in range(1 + repeats)
        )
        return {
            "seconds": median(found.effort.seconds for found in runs),
            "same": all(found.supports() == expected for found in runs),
        }

    expected = ppfm.mine(baskets, support, estimator="unbiased").supports()
    for size in sizes:
        yield {"on": "threads", "workers": size} | timed(threads=size)
    if not find_spec("distributed"):
        return
    with local_cluster(sizes[0]) as cluster, cluster.get_client() as client:
        for size in sizes:
            cluster.scale(size)
            client.wait_for_workers(size)
            yield {"on": "Dask", "workers": size} | timed(client=client)


def local_cluster(workers: int) -> Any:
    """Separate processes of one thread each, reachable from this machine only."""
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )
