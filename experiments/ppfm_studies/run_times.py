"""Timing counters inside the one miner, and drawing the BEMASK paper's Tables 4–5 and Figs 4–7."""

import time
from collections.abc import Callable, Iterable
from hashlib import sha256
from typing import Any, cast

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

import ppfm
from ppfm.baskets.candidates import Candidates
from ppfm.baskets.counters.choice import COUNTERS
from ppfm.baskets.counters.counter import Counter
from ppfm.baskets.counters.papers import BitmapCounter
from ppfm.baskets.releasing import take
from ppfm.baskets.rows import Rows


def measure(baskets: ppfm.Baskets, support: float, counter: type[Counter]) -> dict[str, Any]:
    """Mine with `counter` on one thread, with the papers' estimator."""
    COUNTERS[name := f"timed {counter.__name__}"] = counter
    try:
        found = ppfm.mine(baskets, support, algorithm=name, estimator="unbiased", threads=1)
    finally:
        del COUNTERS[name]
    assert found.effort
    answer = sorted((sorted(map(str, items)), share) for items, share in found.supports().items())
    return {
        "seconds": found.effort.seconds,
        "conversion": found.effort.conversion_seconds,
        "reads": found.effort.reads,
        "candidates": sum(found.effort.candidates),
        "above_pairs": sum(count for size, count in found.count_by_size().items() if size > 2),
        "answer": sha256(repr(answer).encode()).hexdigest()[:12],
        "scaled": False,
    }


def measure_scaled(
    baskets: ppfm.Baskets, support: float, counter: type[Counter], sample: int
) -> dict[str, Any]:
    """The seconds that `measure` would give, from counting a whole run's candidates in a sample.

    Only the time that grows with the baskets is scaled: that beyond the time for a single basket.
    """
    if len(baskets) <= sample:
        return measure(baskets, support, counter)
    levels: list[tuple[Counter, Candidates]] = []
    counting: list[float] = []

    class Recorder(BitmapCounter):
        """Notes each level's candidates, which are the same for the slow counter."""

        def count(self, candidates: Candidates) -> np.ndarray:
            started = time.perf_counter()
            counts = super().count(candidates)
            counting.append(time.perf_counter() - started)
            levels.append((self, candidates))
            return counts

    def replay(length: int) -> float:
        slow = counter(take(rows, np.arange(length)), baskets.distortion is None, 1)
        started = time.perf_counter()
        for recorder, candidates in levels:
            slow.focus(recorder.codes, recorder.item_counts)
            slow.count(candidates)
        return time.perf_counter() - started

    rows = cast(Rows, baskets.source)
    rest = measure(baskets, support, Recorder)["seconds"] - sum(counting)
    fixed = replay(1)
    growing = max(replay(sample) - fixed, 0) * len(baskets) / sample
    return {"seconds": rest + fixed + growing, "scaled": True}


def rounded(value: float) -> str:
    """Three significant digits, since times run from milliseconds to hours.

    >>> rounded(0.00123456), rounded(1.5), rounded(1234.5)
    ('0.00123', '1.5', '1230')
    """
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def ends(values: Iterable[float]) -> str:
    """The first and the last, in words.

    >>> ends([3.14159, 2, 1]), ends([4.381]), ends([])
    ('3.14 to 1', '4.38', 'not measured')
    """
    numbers = list(map(rounded, values))
    return " to ".join(dict.fromkeys(numbers[:1] + numbers[-1:])) or "not measured"


def span(values: Iterable[float]) -> str:
    """The lowest and the highest, in words."""
    return ends(sorted(values))


def leads(ratios: pd.DataFrame, words: Callable[[Iterable[float]], str] = span) -> str:
    """BEMASK's lead over the two trees, which are the columns."""
    tuned, textbook = (words(ratios[column]) for column in ratios)
    return f"{tuned} times over the tuned EMASK, and {textbook} over the textbook one"


def times_table(runs: pd.DataFrame, paper: pd.DataFrame) -> pd.DataFrame:
    """A row for each counter and a column for each support. A * marks the rows of scaled times."""
    rows = runs.counter + runs.scaled.map({False: ", seconds", True: ", seconds*"})
    ours = runs.seconds.groupby([rows, runs.support]).median().map(rounded).unstack()
    theirs = paper.T.dropna(how="all").map(str).add_suffix(", the paper", axis=0)
    table = pd.concat([ours.reindex(rows.unique()), theirs])[ours.columns]
    return table.fillna("").add_suffix("%").rename_axis(index="counter", columns=None)


def curves(here: pd.DataFrame, paper: pd.DataFrame, title: str, quantity: str) -> Figure:
    """A curve for each column against support, and the paper's in a second panel."""
    sides = [(name, side) for name, side in [("Here", here), ("The paper", paper)] if side.size]
    is_ratio = quantity != "Run time"
    figure, axes = plt.subplots(1, len(sides), figsize=(6.5, 4), sharey=is_ratio, squeeze=False)
    for ax, (name, side) in zip(axes.flat, sides, strict=True):
        for column in side:
            place = list(here).index(column)
            marker = "osD^vPX"[place % 7]
            ax.semilogy(side[column], marker=marker, color=f"C{place}", label=column)
        if is_ratio:
            ax.axhline(1, color="black", linewidth=0.8)
        unit = ", times" if is_ratio else ", seconds" if side is here else ", unit not given"
        ax.set(title=name, xlabel="minimum support, %", ylabel=quantity + unit)
    for ax in axes.flat:  # a short scale may hold no power of ten
        low, high = ax.get_ylim()
        ticks = LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,))
        ax.yaxis.set(major_locator=ticks, major_formatter="{x:,g}", minor_formatter="")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.suptitle(title, parse_math=False)
    return figure
