"""The pictures of the attack's features and results."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from ppfm.style import COLOURS, as_text
from ppfm_studies.evaluation import SETTING, intervals


def curves(
    results: pd.DataFrame, names: Sequence[str], xlabel: str, ylabel: str = "hit rate"
) -> Any:
    """A line for each of `names`, with its interval, on a scale that fits each panel."""
    figure, panels = _panels(results, xlabel, height=2.1)
    for axes, rows in panels:
        # Lines may coincide, so the first has large markers and shows through the others' dashes.
        styles = zip(COLOURS, ["o-", "s--", "D:", "^-.", "v--", "<:", ">-.", "P--"], strict=True)
        for name, (colour, form) in zip(names, styles, strict=False):
            line = rows[rows["name"] == name]
            style = {"color": colour, "ms": 8 if name == names[0] else 4, "fillstyle": "none"}
            axes.plot(line["x"], line["value"], form, label=as_text(name), **style)
            axes.fill_between(line["x"], line["low"], line["high"], color=colour, alpha=0.15, lw=0)
        axes.set_ylim(top=min(axes.get_ylim()[1], 1 + 0.04 * (1 - axes.get_ylim()[0])))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        if pd.api.types.is_numeric_dtype(rows["x"]) and (rows["x"] % 1 == 0).all():
            axes.set_xticks(rows["x"].unique())
    figure.supylabel(ylabel, fontsize="medium")
    if len(names) > 1:
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def bars(results: pd.DataFrame, names: Sequence[str], xlabel: str) -> Any:
    """A bar for each of `names`, with its interval, or the word "absent"."""
    figure, panels = _panels(results, xlabel, height=0.7 + 0.17 * len(names), sharey=True)
    for axes, rows in panels:
        rows = rows.set_index("name").reindex(names)
        errors = [rows["value"] - rows["low"], rows["high"] - rows["value"]]
        axes.barh(range(len(names)), rows["value"], xerr=errors, error_kw={"lw": 0.8})
        for place in np.flatnonzero(rows["value"].isna()):
            axes.text(0.01, place, "absent", va="center", fontsize="small", color="#666666")
        axes.set_yticks(range(len(names)), names)
        axes.set(xlim=(0, 1.02), ylim=(len(names) - 0.4, -0.6))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="y", visible=False)
    return figure


def _panels(results: pd.DataFrame, xlabel: str, height: float, sharey: bool = False) -> tuple:
    """A panel for each site and split, with the intervals of its rows; two across, for a phone."""
    summary = intervals(results, [*SETTING, "name", "x"])
    summary.loc[summary["high"] - summary["low"] == 1, ["low", "high"]] = np.nan  # of one draw
    groups = summary.groupby(list(SETTING), sort=False)
    across, down = min(len(groups), 2), -(-len(groups) // 2)
    size = (6.4, 0.7 + height * down) if across == 2 else (5.5, 1.4 + height)
    figure, grid = plt.subplots(down, across, figsize=size, sharey=sharey, squeeze=False)
    figure.supxlabel(xlabel, fontsize="medium")
    grid[-1, -1].set_visible(len(groups) == grid.size)
    for axes, ((site, split), _) in zip(grid.flat, groups, strict=False):
        axes.set_title(f"{as_text(site)}: {split}")
    return figure, [(axes, rows) for axes, (_, rows) in zip(grid.flat, groups, strict=False)]


def histograms(counts: dict[str, pd.Series], title: str, columns: int = 1) -> Any:
    """A bar chart of each of some counts."""
    rows = -(-len(counts) // columns)
    figure, grid = plt.subplots(rows, columns, figsize=(7, 0.6 + 2.3 * rows), squeeze=False)
    for axes, (name, series) in zip(grid.flat, counts.items(), strict=False):
        if pd.api.types.is_numeric_dtype(series.index):
            axes.bar(series.index, series)
            axes.locator_params(axis="x", integer=True)
        else:
            axes.bar(range(len(series)), series)
            axes.set_xticks(range(len(series)), map(as_text, series.index), rotation=90)
        axes.set_title(name)
        axes.grid(axis="x", visible=False)
    figure.suptitle(title)
    figure.supylabel("assignments", fontsize="medium")
    return figure


def outline(counts: pd.Series, nodes: int = 20) -> str:
    """One user's tree as text, or its `nodes` heaviest nodes, with their shares."""
    weights = counts.to_dict()
    total = sum(weight for path, weight in weights.items() if len(path) == 1)

    def order(path: tuple[str, ...]) -> list[tuple[float, str]]:
        return [(-weights[path[: depth + 1]], name) for depth, name in enumerate(path)]

    heaviest = sorted(weights, key=lambda path: (-weights[path], order(path)))
    shown = sorted(heaviest[:nodes], key=order)
    return "\n".join(f"{weights[p] / total:4.0%} {'│ ' * (len(p) - 1)}{p[-1]}" for p in shown)
