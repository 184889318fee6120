"""Timing every miner on the same work."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import islice
from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd

from ppfm.baskets.baskets import Baskets
from ppfm_studies.benchmark.processes import Row, Stopped, Worker, repeated
from ppfm_studies.benchmark.tools import TOOLS

_TRIAL_BASKETS = 100_000
_CLOSE = 1.3  # times the fastest on those baskets
_RESTART = 0.3  # seconds: stopping a trial sooner would save nothing


def write_fimi(baskets: Baskets, path: Path) -> Path:
    with path.open("w", newline="\n") as file:
        file.writelines(" ".join(map(str, basket)) + "\n" for basket in baskets)
    return path


@dataclass(frozen=True)
class Case:
    """A file, a minimum support in per cent, the name of a tool's method, and a time limit."""

    path: Path
    baskets: int
    percent: float
    task: str
    limit: float

    @classmethod
    def of(cls, path: Path, percent: float, task: str, limit: float) -> "Case":
        with path.open("rb") as file:
            return cls(path, sum(1 for _ in file), percent, task, limit)

    def job(self, algorithm: str, from_file: bool) -> Row:
        least = ceil(self.baskets * self.percent / 100 - 1e-9)
        path = str(self.path) if from_file else None
        return {"task": self.task, "path": path, "least": least, "algorithm": algorithm}


class Contest:
    """Keeps a warm process for each library. `folder` is for scratch files."""

    def __init__(self, folder: Path, repeats: int, most_algorithms: int) -> None:
        self.folder, self.repeats, self.most_algorithms = folder, repeats, most_algorithms
        self._workers = {tool: Worker(tool) for tool in TOOLS}
        self._best: dict[tuple[str, Case], list[str]] = {}

    def close(self) -> None:
        for worker in self._workers.values():
            worker.stop()

    def run(self, tool: str, case: Case, start: str) -> Row:
        """Time a warm call from `"memory"` or from the `"file"`, or else a whole `"process"`."""
        nothing = {"seconds": np.nan, "answer": None, "algorithm": None, "limit": case.limit}
        if not find_spec(TOOLS[tool].module.partition(".")[0]):
            return nothing | {"status": "absent"}
        try:
            algorithm = self._best_algorithm(tool.split(",")[0], case)
            job, worker = case.job(algorithm, start != "memory"), self._workers[tool]
            if start != "process":
                self._ready(tool, case.path if start == "memory" else None)
            if tool.startswith("ppfm"):  # it may have kernels to load or compile
                worker.ask("run", **job)
            ask = worker.afresh if start == "process" else worker.ask
            row = repeated(lambda: ask("run", case.limit, **job), self.repeats)
            row["answer"] = worker.ask("answer", task=case.task, baskets=case.baskets)["answer"]
            if start != "process":  # earlier cases count towards it
                del row["MB"]
            return nothing | row | {"status": "finished", "algorithm": algorithm}
        except Stopped as stopped:
            if str(stopped) == "time limit":  # from a file it would only take longer
                self._best[tool, case] = []
            return nothing | {"status": str(stopped)}

    def _best_algorithm(self, tool: str, case: Case) -> str:
        """Race the library's algorithms on the first baskets, and the close ones on them all."""
        case = replace(case, task="mine") if case.task == "frame" else case
        if (tool, case) not in self._best:
            algorithms = list(TOOLS[tool].algorithms[: self.most_algorithms])
            if tool != "ppfm" and case.baskets > _TRIAL_BASKETS:
                algorithms = self._race(tool, algorithms, self._trial(case), _CLOSE)
            if len(algorithms) > 1:
                algorithms = self._race(tool, algorithms, case, 1)
            self._best[tool, case] = algorithms
        if not self._best[tool, case]:
            raise Stopped("time limit")
        return self._best[tool, case][0]

    def _race(self, tool: str, algorithms: list[str], case: Case, margin: float) -> list[str]:
        """The algorithms that take at most `margin` times as long as the fastest, fastest first."""
        times, limit = {}, case.limit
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
        # Past twice the part's share of the limit, the whole could hardly finish in time.
        limit = case.limit * min(1, 2 * _TRIAL_BASKETS / case.baskets)
        return replace(case, path=path, baskets=_TRIAL_BASKETS, limit=limit)

    def _ready(self, tool: str, path: Path | None) -> Worker:
        worker = self._workers[tool]
        if worker.process is None:  # import the library
            (tiny := self.folder / "warm-up.dat").write_text("0 1\n" * 64)
            worker.ask("run", task="rules", path=str(tiny), least=64, algorithm="fpgrowth")
        if path:
            worker.ask("load", path=str(path))
        return worker


def leads(runs: pd.DataFrame, ours: str = "ppfm") -> pd.DataFrame:
    """For each case of `runs`, the fastest peer, and how many times as long as `ours` it took.

    If every peer was stopped at the time limit, the ratio is that of the limit: a lower bound.
    """
    runs = runs.reindex(columns=runs.columns.union(["MB"]))
    own = runs[runs.tool == ours].set_index("case")
    peers = runs[~runs.tool.str.startswith("ppfm")]
    peers = peers.assign(seconds=peers.seconds.mask(peers.status == "time limit", peers.limit))
    best = peers.dropna(subset="seconds").sort_values("seconds").drop_duplicates("case")
    best = best.set_index("case").loc[own.index.intersection(best.case, sort=False)]
    names = [f"{row.tool} {row.algorithm}" for row in best.itertuples()]
    columns = {
        "fastest peer": np.where(best.status == "finished", names, "none finished"),
        "times as fast": best.seconds / own.seconds[best.index],
        "share of its memory": own.MB[best.index] / best.MB,
    }
    return pd.DataFrame(columns, best.index)


def table(runs: pd.DataFrame, column: str = "seconds") -> pd.DataFrame:
    """`column` for each case and tool, or else why there is no figure; and then ppfm's lead."""
    cells = runs[column].map(lambda value: f"{float(f'{value:.3g}'):g}")
    cells = runs.assign(cell=cells.where(runs.status == "finished", runs.status))
    wide = cells.pivot(index="case", columns="tool", values="cell")
    lead = ["fastest peer", "times as fast"] if column == "seconds" else ["share of its memory"]
    wide = wide.loc[runs.case.unique(), runs.tool.unique()].join(leads(runs)[lead].round(2))
    return wide.astype(object).fillna("").rename_axis(index=None, columns=None)
