"""Timing every miner on the same work."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import islice
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ppfm.baskets.baskets import Baskets
from ppfm.baskets.rows import block_rows
from ppfm_studies.benchmark.processes import Stopped, Worker, medians
from ppfm_studies.benchmark.tools import TOOLS

_TRIAL_BASKETS = 100_000
_CLOSE = 1.3  # times the fastest on those baskets
_RESTART = 0.3  # seconds: stopping a trial sooner would save nothing
_ENOUGH = 5.0  # seconds of runs, after which no more repeats start

Row = dict[str, Any]


def write_fimi(baskets: Baskets, path: Path) -> Path:
    labels = pa.array(map(str, baskets.items), pa.string())
    with path.open("w") as file:
        for block in baskets.source.blocks:
            starts, codes = block_rows(baskets.source, block)
            lines = pc.binary_join(pa.ListArray.from_arrays(starts, labels.take(codes)), " ")
            file.write("\n".join([*lines.to_pylist(), ""]))
    return path


@dataclass(frozen=True)
class Case:
    path: Path
    baskets: int
    percent: float
    confidence: float | None = None

    @classmethod
    def of(cls, path: Path, percent: float, confidence: float | None = None) -> "Case":
        with path.open("rb") as file:
            return cls(path, sum(1 for _ in file), percent, confidence)

    def job(self, algorithm: str, from_file: bool) -> Row:
        return {
            "path": str(self.path) if from_file else None,
            "least": ceil(self.baskets * self.percent / 100 - 1e-9),
            "algorithm": algorithm,
            "confidence": self.confidence,
        }


class Contest:
    """Keeps a warm process for each library. `folder` is for scratch files."""

    def __init__(self, folder: Path, limit: float, repeats: int, most_algorithms: int) -> None:
        self.folder, self.limit, self.repeats = folder, limit, repeats
        self.most_algorithms = most_algorithms
        self._workers = {tool: Worker(tool) for tool in TOOLS}
        self._best: dict[tuple[str, Case], str | None] = {}
        self._warm_up = folder / "warm-up.dat"
        self._warm_up.write_text("0 1\n" * 64)

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()

    def warm(self, tool: str, case: Case, from_file: bool) -> Row:
        """Calls in a process that has done such work before."""

        def measure(algorithm: str) -> Row:
            worker = self._ready(tool, None if from_file else case.path)
            job = case.job(algorithm, from_file)
            if tool.startswith("ppfm"):  # it may have kernels to load or compile
                worker.ask("run", **job)
            row = self._repeat(lambda: worker.ask("run", self.limit, **job))
            if tool == "ppfm" and case.confidence is None:
                row["to_pandas"] = worker.ask("to_pandas")["seconds"]
            del row["MB"]  # earlier cases count towards it
            return row | self._answer(worker, case)

        return self._outcome(tool, case, measure)

    def whole(self, tool: str, case: Case) -> Row:
        """From the start of Python to the result."""

        def measure(algorithm: str) -> Row:
            with Worker(tool) as worker:

                def once() -> Row:
                    worker.stop()
                    started = time.perf_counter()
                    row = worker.ask("run", self.limit, **case.job(algorithm, from_file=True))
                    return row | {"seconds": time.perf_counter() - started}

                return self._repeat(once) | self._answer(worker, case)

        return self._outcome(tool, case, measure)

    def _outcome(self, tool: str, case: Case, measure: Callable[[str], Row]) -> Row:
        nothing = {"seconds": np.nan, "answer": None, "algorithm": None}
        if not find_spec(TOOLS[tool].module):
            return nothing | {"status": "absent"}
        try:
            algorithm = self._best_algorithm(tool.split(",")[0], case)
            return measure(algorithm) | {"status": "finished", "algorithm": algorithm}
        except Stopped as stopped:
            if tool.startswith("ppfm") and str(stopped).startswith("failed"):
                raise
            if str(stopped) == "time limit":  # from a file it would only take longer
                self._best[tool, case] = None
            return nothing | {"status": str(stopped)}

    def _best_algorithm(self, tool: str, case: Case) -> str:
        """Race the library's algorithms on the first baskets, and the close ones on them all."""
        if (tool, case) not in self._best:
            algorithms = list(TOOLS[tool].algorithms[: self.most_algorithms])
            if tool != "ppfm" and case.baskets > _TRIAL_BASKETS:
                # Past twice the part's share of the limit, the whole could hardly finish in time.
                limit = self.limit * min(1, 2 * _TRIAL_BASKETS / case.baskets)
                algorithms = self._race(tool, algorithms, self._trial(case), limit, _CLOSE)
            if len(algorithms) > 1:
                algorithms = self._race(tool, algorithms, case, self.limit, 1)
            self._best[tool, case] = algorithms[0] if algorithms else None
        if (best := self._best[tool, case]) is None:
            raise Stopped("time limit")
        return best

    def _race(
        self, tool: str, algorithms: list[str], case: Case, limit: float, margin: float
    ) -> list[str]:
        """The algorithms that take at most `margin` times as long as the fastest, fastest first."""
        times = {}
        for algorithm in algorithms:
            job = case.job(algorithm, from_file=False)
            try:
                worker = self._ready(tool, case.path)
                seconds = worker.ask("run", max(limit, _RESTART), **job)["seconds"]
                if seconds < _RESTART:  # too short to trust
                    seconds = min(seconds, worker.ask("run", **job)["seconds"])
            except Stopped as stopped:
                if str(stopped).startswith("failed") and algorithm == algorithms[0]:
                    raise
                continue
            times[algorithm], limit = seconds, min(limit, margin * seconds)
        return [each for each in sorted(times, key=times.__getitem__) if times[each] <= limit]

    def _trial(self, case: Case) -> Case:
        path = self.folder / f"first-of-{case.path.name}"
        with case.path.open("rb") as file:
            path.write_bytes(b"".join(islice(file, _TRIAL_BASKETS)))
        return replace(case, path=path, baskets=_TRIAL_BASKETS)

    def _ready(self, tool: str, path: Path | None) -> Worker:
        worker = self._workers[tool]
        if worker.process is None:  # import the library
            first = Case(self._warm_up, 64, 100, 0.5)
            worker.ask("run", **first.job(TOOLS[tool].algorithms[0], from_file=True))
        if path:
            worker.ask("load", path=str(path))
        return worker

    def _repeat(self, once: Callable[[], Row]) -> Row:
        runs = [once()]
        while len(runs) < self.repeats and sum(run["seconds"] for run in runs) < _ENOUGH:
            runs.append(once())
        return medians(runs) | {"runs": len(runs)}

    def _answer(self, worker: Worker, case: Case) -> Row:
        return worker.ask("answer", baskets=case.baskets, are_rules=case.confidence is not None)


def ratios(runs: pd.DataFrame, limit: float, ours: str = "ppfm") -> pd.DataFrame:
    """For each case of `runs`, the fastest peer, and how many times as long as `ours` it took.

    If every peer was stopped at the time `limit`, the ratio is that of the limit: a lower bound.
    """
    rows = {}
    for name, case in runs.groupby("case", sort=False):
        own = case.set_index("tool").loc[ours]
        peers = case[~case.tool.str.startswith("ppfm")]
        peers = peers.assign(seconds=peers.seconds.mask(peers.status == "time limit", limit))
        if peers.seconds.notna().any():
            best = peers.loc[peers.seconds.idxmin()]
            rows[name] = {
                "fastest peer": f"{best.tool} {best.algorithm}"
                if best.status == "finished"
                else "none finished",
                "times as fast": best.seconds / own.seconds,
                "share of its memory": own.get("MB", np.nan) / best.get("MB", np.nan),
            }
    columns = ["fastest peer", "times as fast", "share of its memory"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns)


def table(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """`column` for each case and tool, to three digits, or else why there is no figure."""
    cells = (
        runs[column]
        .map(lambda value: f"{float(f'{value:.3g}'):g}")
        .where(runs.status == "finished", runs.status)
    )
    wide = runs.assign(cell=cells).pivot(index="case", columns="tool", values="cell")
    return wide.loc[runs.case.unique(), runs.tool.unique()].rename_axis(index=None, columns=None)
