"""Pictures of itemsets and rules, drawn from their frames."""

import textwrap
from typing import TYPE_CHECKING, Any

from ppfm.style import COLOURS, as_text

if TYPE_CHECKING:
    import pandas as pd

_LINE = 46  # characters of a label
_SHARES = ("support", "confidence", "antecedent support", "consequent support", "chance")


def spell(itemset: frozenset) -> str:
    return ", ".join(sorted(map(str, itemset)))


def plot_itemsets(frame: "pd.DataFrame", is_estimated: bool, ax: Any) -> Any:
    bounds = ["low", "high"] if is_estimated else []
    return _bars(frame, [spell(each) for each in frame.itemsets], "support", bounds, ax)


def plot_rules(frame: "pd.DataFrame", measure: str, ax: Any) -> Any:
    sides = zip(frame.antecedents, frame.consequents, strict=True)
    names = [f"{spell(given)} → {spell(then)}" for given, then in sides]
    bounds = [name for name in (f"{measure}_low", f"{measure}_high") if name in frame]
    ax = _bars(frame, names, measure, bounds, ax)
    if measure == "confidence":
        marks = frame["consequent support"], range(len(frame))
        ax.plot(*marks, "D", color=COLOURS[1], label="share of all baskets with the right side")
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1))
    return ax


def scatter_rules(frame: "pd.DataFrame", ax: Any) -> Any:
    """Support against confidence, coloured by lift. The highest lifts are drawn on top."""
    from matplotlib.ticker import PercentFormatter

    ax, frame = _axes(frame, 4, ax), frame.sort_values("lift")
    points = ax.scatter(frame.support, frame.confidence, 14, frame.lift, rasterized=True)
    ax.figure.colorbar(points, ax=ax, label="lift")
    ax.set(xlabel="support", ylabel="confidence")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return ax


def _bars(frame: "pd.DataFrame", names: list[str], measure: str, bounds: list[str], ax: Any) -> Any:
    from matplotlib.ticker import PercentFormatter

    labels = [textwrap.wrap(name, _LINE, max_lines=6, placeholder=" …") for name in names]
    ax = _axes(frame, 1.2 + len(labels) * (0.1 + 0.15 * max(map(len, labels), default=1)), ax)
    values = frame[measure].where(frame[measure] < float("inf"))  # no bar can show infinity
    errors = abs(frame[bounds].to_numpy().T - values.to_numpy()) if bounds else None
    ax.barh(range(len(frame)), values, xerr=errors, color=COLOURS[5])
    for row in values.index[values.isna()]:
        ax.text(0, row, " infinite", verticalalignment="center")
    ax.set_yticks(range(len(frame)), [as_text("\n".join(lines)) for lines in labels], size=9)
    ax.set_ylim(max(len(frame), 1) - 0.4, -0.6)
    if measure in _SHARES:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel(f"estimated {measure}, with 95% interval" if bounds else measure)
    return ax


def _axes(frame: "pd.DataFrame", height: float, ax: Any) -> Any:
    """The axes to draw on. A private result's guarantee goes below them."""
    import matplotlib.pyplot as plt

    guarantee = textwrap.wrap(frame.attrs.get("guarantee", ""), 120)
    ax = ax or plt.subplots(figsize=(7, height + 0.13 * len(guarantee)), layout="constrained")[1]
    if guarantee:
        ax.figure.supxlabel(as_text("\n".join(guarantee)), size=7, x=0.01, ha="left")
    return ax
