"""Pictures of itemsets and rules, drawn from their frames."""

import textwrap
from typing import TYPE_CHECKING, Any

from ppfm.style import COLOURS, as_text

if TYPE_CHECKING:
    import pandas as pd

_SHARES = ("support", "confidence", "antecedent support", "consequent support", "chance")


def spell(itemset: frozenset) -> str:
    return ", ".join(sorted(map(str, itemset)))


def rule_bars(frame: "pd.DataFrame", measure: str, ax: Any) -> Any:
    names = frame.antecedents.map(spell) + " → " + frame.consequents.map(spell)
    frame = frame.rename(columns={f"{measure}_low": "low", f"{measure}_high": "high"})
    ax = bars(frame, names, measure, "low" in frame, ax)
    if measure == "confidence":
        label = "share of all baskets with the right side"
        ax.plot(frame["consequent support"], frame.index, "D", color=COLOURS[1], label=label)
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1))
    return ax


def scatter(rules: "pd.DataFrame", ax: Any) -> Any:
    """Support against confidence, coloured by lift. The highest lifts are drawn on top."""
    from matplotlib.ticker import PercentFormatter

    ax, rules = _axes(rules, 4, ax), rules.sort_values("lift")
    points = ax.scatter(rules.support, rules.confidence, 14, rules.lift, rasterized=True)
    ax.figure.colorbar(points, ax=ax, label="lift")
    ax.set(xlabel="support", ylabel="confidence")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return ax


def bars(frame: "pd.DataFrame", names: "pd.Series", measure: str, bounded: bool, ax: Any) -> Any:
    """A bar for each row. If `bounded`, its interval from `low` to `high` is drawn too."""
    from matplotlib.ticker import PercentFormatter

    labels = [textwrap.wrap(name, 46, max_lines=6, placeholder=" …") for name in names]
    ax = _axes(frame, 1.2 + len(labels) * (0.1 + 0.15 * max(map(len, labels), default=1)), ax)
    values = frame[measure].where(frame[measure] < float("inf"))  # no bar can show infinity
    errors = abs(frame[["low", "high"]].to_numpy().T - values.to_numpy()) if bounded else None
    ax.barh(frame.index, values, xerr=errors, color=COLOURS[5])
    for row in frame.index[values.isna()]:
        ax.text(0, row, " infinite", verticalalignment="center")
    ax.set_yticks(frame.index, [as_text("\n".join(lines)) for lines in labels], size=9)
    ax.set_ylim(max(len(frame), 1) - 0.4, -0.6)
    if measure in _SHARES:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set_xlabel(f"estimated {measure}, with 95% interval" if bounded else measure)
    return ax


def _axes(frame: "pd.DataFrame", height: float, ax: Any) -> Any:
    """The axes to draw on. A private result's guarantee goes below them."""
    import matplotlib.pyplot as plt

    guarantee = textwrap.wrap(frame.attrs.get("guarantee", ""), 120)
    ax = ax or plt.subplots(figsize=(7, height + 0.13 * len(guarantee)), layout="constrained")[1]
    if guarantee:
        ax.figure.supxlabel(as_text("\n".join(guarantee)), size=7, x=0.01, ha="left")
    return ax
