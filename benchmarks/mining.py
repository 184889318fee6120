"""Time `ppfm.mine` against pyfim, rusket and mlxtend. docs/speed.md gives the rules.

python benchmarks/mining.py [--data DIR] [--patience SECONDS]
"""

import argparse
import multiprocessing
import time
from collections.abc import Callable, Sized
from multiprocessing.connection import Connection
from pathlib import Path

import fim
import numpy as np
import pandas as pd
import rusket
from mlxtend import frequent_patterns
from scipy import sparse

import ppfm
from ppfm.compendium.provenance import hardware

REAL = {
    "groceries.csv": 10,
    "bms1.txt": 60,
    "retail.dat": 18,
    "mushroom.dat": 813,
    "chess.dat": 1598,
}
GENERATED = {"T10I4D100KN1K": 100, "T25I4D1MN1K": 2500, "T50I8D1MN1K": 10_000}


def best_time(work: Callable[[], Sized], connection: Connection) -> None:
    """Send the result's size and the time of each run: five, or as many as start within 10 s."""
    begun = time.perf_counter()
    for _ in range(5):
        started = time.perf_counter()
        result = work()
        connection.send((time.perf_counter() - started, len(result)))
        del result
        if time.perf_counter() - begun > 10:
            break


def timed(work: Callable[[], Sized], patience: float) -> tuple[float, int]:
    """The best time, in a process of its own, which is stopped when patience runs out."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=best_time, args=(work, sender))
    process.start()
    process.join(patience)
    process.kill()
    runs = [(np.inf, 0)]
    while receiver.poll():
        runs.append(receiver.recv())
    return min(runs)


def compare(baskets: ppfm.Baskets, least: int, patience: float) -> dict[str, object]:
    rows = [list(row) for row in baskets]
    held = baskets.in_rows().source
    matrix = sparse.csr_matrix((np.ones(len(held.codes), bool), held.codes, held.starts))
    frame = pd.DataFrame.sparse.from_spmatrix(matrix)
    share = (least - 0.5) / len(rows)  # some peers drop a count that is exactly at the threshold
    padded = [*rows, []]  # or pyfim leaves out the items that are in every basket
    ours = {
        "mine": lambda: ppfm.mine(baskets, min_count=least),
        "lists to frame": lambda: ppfm.mine(rows, min_count=least).to_pandas(),
    }
    peers = {
        **{
            f"pyfim {name}": lambda name=name: getattr(fim, name)(padded, supp=-least)
            for name in ("eclat", "fpgrowth", "apriori", "relim", "sam")
        },
        "rusket eclat": lambda: rusket.eclat(matrix, min_support=share),
        "rusket fpgrowth": lambda: rusket.fpgrowth(matrix, min_support=share),
        "mlxtend fpgrowth": lambda: frequent_patterns.fpgrowth(frame, min_support=share),
    }
    expected = len(ours["mine"]())  # also compiles the kernels
    seconds: dict[str, float] = {}
    for name, work in (ours | peers).items():
        seconds[name], size = timed(work, patience)
        if size not in (0, expected):
            raise SystemExit(f"{name} found {size} itemsets, and ppfm {expected}.")
    result: dict[str, object] = {"itemsets": expected} | {name: seconds[name] for name in ours}
    for library in ("pyfim", "rusket", "mlxtend"):
        result[library] = min(seconds[name] for name in peers if name.startswith(library))
    return result | {"fastest peer": min(peers, key=seconds.__getitem__)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real data")
    parser.add_argument("--patience", type=float, default=30, help="seconds for one miner")
    options = parser.parse_args()
    results = {}
    for name, least in ((REAL if options.data else {}) | GENERATED).items():
        real = name in REAL
        baskets = ppfm.read_baskets(options.data / "baskets" / name) if real else ppfm.quest(name)
        results[f"{name} at {least}"] = compare(baskets, least, options.patience)
    print(hardware())
    print(pd.DataFrame.from_dict(results, "index").to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
