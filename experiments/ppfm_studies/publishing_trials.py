"""The trials and the figure of notebook 16."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import ppfm
from ppfm.baskets.accuracy import errors
from ppfm.baskets.itemsets import Itemsets
from ppfm.baskets.reading.spool import canonical
from ppfm_studies.publishing import Baseline

_LEGENDS = {
    "publish": "publish",
    "with catalogue": "publish, given the catalogue",
    "baseline": "tuned baseline",
    "distortion": "distortion (ε for one item)",
}


def compare(baskets: ppfm.Baskets, support: float, epsilon: float, seeds: range) -> list[dict]:
    """A row for each release. Distortion, and publishing with a catalogue, get only one draw."""
    per = "basket" if baskets.origin.customers is None else "customer"
    true, baseline = ppfm.mine(baskets, support, per=per), Baseline(baskets, support, seeds[0])
    settings, rows = baseline.tuned(epsilon, seeds[-1] + 1), []
    for seed in seeds:
        found = ppfm.publish(baskets, support, epsilon=epsilon, seed=seed)
        rows.append(("publish", errors(true, found).identity["all"], _coverage(baseline, found)))
        rows.append(("baseline", baseline.error(epsilon, settings, seed), np.nan))
    found = ppfm.publish(baskets, support, epsilon=epsilon, items=baskets.items, seed=seeds[0])
    rows.append(("with catalogue", errors(true, found).identity["all"], np.nan))
    noise = ppfm.Distortion.choose(item_epsilon=epsilon).standard_error(len(baskets))
    if per == "basket" and noise < support:
        noisy = ppfm.distort(baskets, item_epsilon=epsilon, items=baskets.items, seed=seeds[0])
        rows.append(("distortion", errors(true, ppfm.mine(noisy, support)).identity["all"], np.nan))
    return [dict(zip(["method", "identity", "coverage"], row, strict=True)) for row in rows]


def _coverage(baseline: Baseline, found: Itemsets) -> float:
    """The share of the intervals that hold the true support."""
    frame, code_of = found.to_pandas(), {canonical(x): at for at, x in enumerate(baseline.items)}
    frame["codes"] = [tuple(sorted(code_of[item] for item in each)) for each in frame.itemsets]
    covered = 0
    for _, level in frame.sort_values("codes").groupby(frame.codes.map(len)):
        truth = baseline.people.tally(np.array(level.codes.tolist()))[0] / len(baseline.people)
        covered += ((level.low <= truth) & (truth <= level.high)).sum()
    return covered / len(frame) if len(frame) else np.nan


def plot_errors(means: pd.Series) -> Any:
    """A panel for each data set, from errors indexed by its name, the method and epsilon."""
    names, epsilons = means.index.unique("name"), sorted(means.index.unique("epsilon"))
    rows, columns = -(-len(names) // 2), min(len(names), 2)
    figure = plt.figure(figsize=(3.5 * columns, 1 + 2.3 * rows), layout="constrained")
    lines = {}
    for place, name in enumerate(names, 1):
        ax = figure.add_subplot(rows, columns, place, xscale="log", xlabel="ε")
        for at, method in enumerate(_LEGENDS):
            if method in (own := means[name]).index:
                style = f"C{at}{'oDs^'[at]}-"
                (lines[_LEGENDS[method]],) = ax.plot(own[method].sort_index(), style)
        ax.set(title=name, ylabel="identity error", ylim=(0, None))
        ax.set_xticks(epsilons, [f"{each:g}" for each in epsilons])
        ax.minorticks_off()
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns)
    return figure
