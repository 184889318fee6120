"""The pictures of the attack's results."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from ppfm.style import COLOURS, as_text


def curves(summary: pd.DataFrame, xlabel: str, ylabel: str = "hit rate") -> Any:
    """A line for each `name`, with its interval, in a panel for each `site` and `split`."""
    figure, panels = _panels(summary, height=1.9)
    colours = dict(zip(summary["name"].unique(), COLOURS, strict=False))
    for axes, rows in panels:
        for name, line in rows.groupby("name", sort=False):
            style = {"color": "#777777", "ls": ":"} if name == "chance" else {"marker": "o"}
            style.setdefault("color", colours[name])
            axes.plot(line["x"], line["value"], label=name, **style)
            axes.fill_between(
                line["x"], line["low"], line["high"], color=style["color"], alpha=0.15
            )
        axes.set_ylim(-0.03, 1.03)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        if pd.api.types.is_numeric_dtype(rows["x"]) and (rows["x"] % 1 == 0).all():
            axes.set_xticks(rows["x"].unique())
    figure.supxlabel(xlabel, fontsize="medium")
    figure.supylabel(ylabel, fontsize="medium")
    handles, names = panels[0][0].get_legend_handles_labels()
    if len(names) > 1:
        figure.legend(handles, names, loc="outside upper center", ncols=len(names))
    return figure


def bars(summary: pd.DataFrame, names: list[str], xlabel: str) -> Any:
    """A bar for each of `names`, with its interval, or the word "absent"."""
    figure, panels = _panels(summary, height=0.6 + 0.16 * len(names))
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
    figure.supxlabel(xlabel, fontsize="medium")
    return figure


def _panels(summary: pd.DataFrame, height: float) -> tuple[Any, list]:
    """Two across, to be legible on a phone: a row a site, and any third split after them."""
    splits = list(summary["split"].unique())
    says_nothing = summary["high"] - summary["low"] == 1  # such a band would hide the rest
    summary = summary.assign(low=summary["low"].mask(says_nothing))
    summary["high"] = summary["high"].mask(says_nothing)
    groups = summary.groupby(["site", "split"], sort=False)
    settings = sorted(groups, key=lambda group: splits.index(group[0][1]) // 2)
    across = min(len(settings), 2)
    down = -(-len(settings) // across)
    figure, grid = plt.subplots(
        down, across, figsize=(7, 0.7 + height * down), sharex=True, sharey=True, squeeze=False
    )
    panels = []
    for axes, ((site, split), rows) in zip(grid.flat, settings, strict=False):
        axes.set_title(f"{site}: {split}")
        panels.append((axes, rows))
    if len(settings) < grid.size:
        grid[-1, -1].set_visible(False)
        grid[-2, -1].tick_params(labelbottom=True)
    return figure, panels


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
