"""How time and memory grow with the baskets, and how time falls with the workers."""

import logging
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import ppfm
from ppfm.baskets.baskets import Baskets
from ppfm_studies.benchmark.processes import Row, Worker, repeated


def command(*arguments: object, repeats: int = 1) -> Row:
    """The median seconds and peak megabytes of a `ppfm` command, as a whole process."""
    worker, words = Worker("ppfm"), list(map(str, arguments))
    try:
        return repeated(lambda: worker.afresh("command", arguments=words), repeats)
    finally:
        worker.stop()


def first(baskets: Baskets, share: float) -> Baskets:
    """About that share of the baskets, in whole blocks, and two blocks if there are two."""
    blocks = baskets.source.blocks
    portion = baskets.source.portion(blocks[: max(2, round(share * len(blocks)))])
    return Baskets.over(baskets.items, portion, baskets.origin)


def streamed(baskets: Baskets, support: float, repeats: int) -> list[Row]:
    """Store the baskets, then time `ppfm distort` and `ppfm mine` on the stored files."""
    with TemporaryDirectory() as folder:
        plain, noisy, out = (Path(folder, name) for name in ("plain.ppfm", "noisy.ppfm", "out.csv"))
        baskets.save(plain)
        steps = {"distort": command("distort", plain, noisy, "--p", 0.5, "--q", 0.97)}
        steps["mine"] = command("mine", noisy, "--min-support", support, "-o", out, repeats=repeats)
        sizes = {"baskets": len(baskets), "file, GB": noisy.stat().st_size / 1e9}
    return [{"step": step} | sizes | row for step, row in steps.items()]


def on_clusters(plain: Baskets, path: Path, support: float, sizes: list[int]) -> Iterator[Row]:
    """Mine a stored distortion with each number of threads, then of one-thread Dask workers."""
    ppfm.distort(plain, p=0.5, q=0.97, items=plain.items, seed=0).save(path)
    baskets = ppfm.read_baskets(path)

    def timed(**options: Any) -> Row:
        for _ in range(2):  # the first run loads the kernels and checks the blocks
            started = perf_counter()
            found = ppfm.mine(baskets, support, estimator="unbiased", **options)
        row = {"baskets": len(baskets), "seconds": perf_counter() - started}
        return row | {"same": found.supports() == expected}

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
