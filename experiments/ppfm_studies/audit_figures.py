"""The tables and figures of an audit's page. No label in them comes from the data."""

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ppfm.style import COLOURS
from ppfm.tagging.audit import Audit, percent, with_interval
from ppfm.tagging.exposure import MEASURES


def rate_table(rates: pd.DataFrame, across: str) -> pd.DataFrame:
    """Rates with their intervals as text, with the index level `across` as the columns."""
    cells = pd.Series([with_interval(row) for _, row in rates.iterrows()], rates.index, object)
    rows, columns = rates.index.droplevel(across).unique(), rates.index.unique(across)
    wide = cells.unstack(across).reindex(index=rows, columns=columns).fillna("not measured")
    wide = wide.rename(index=MEASURES, columns=MEASURES)
    return wide.rename_axis(index=[None] * wide.index.nlevels, columns=None)


def breakdown(audit: Audit, by: str, *measures: str) -> pd.DataFrame:
    """The worst rate of each of `measures`, for each version and each value of `by`."""
    rates = audit.worst(by)
    rates = rates[rates.index.isin(measures, "measure")].swaplevel("measure", by)
    return rate_table(rates.sort_index(), "measure")


def strongest(audit: Audit) -> pd.DataFrame:
    """Which attacker is behind each worst figure of the version to be published."""
    risk = audit.risk.loc[audit.versions[-1]].rename(index=MEASURES).rename_axis(index=None)
    names = {"knows": "attacker knows", "attack": "method", "users": "users tested"}
    return risk[list(names)].rename(columns=names).assign(chance=risk["chance"].map(percent))


def inference_table(inference: pd.DataFrame) -> pd.DataFrame:
    names = {"members": "in the data", "control": "left out", "low": "from", "high": "to"}
    shares = inference[["members", "control", "excess", "low", "high"]].map("{:.1%}".format)
    return shares.rename(columns=names).assign(people=inference["users"])


def plot_curves(audit: Audit) -> Figure:
    """Hit rate and account exposure against the number of posts known."""
    rates = audit.worst("posts_known")
    figure, panels = plt.subplots(1, 2, figsize=(5.8, 3.7), sharey=True)
    for axes, measure in zip(panels, ("hit", "account"), strict=True):
        curves = rates.xs(measure, level="measure").reset_index()
        for version, curve in curves.groupby("version", observed=True):
            colour, counts = COLOURS[audit.versions.index(str(version))], curve["posts_known"]
            axes.plot(counts, curve["value"], "o-", color=colour, label=version)
            axes.fill_between(counts, curve["low"], curve["high"], color=colour, alpha=0.12, lw=0)
        chance = curves.groupby("posts_known")["chance"].max()
        axes.plot(chance.index, chance, ":", color="black", label="chance")
        axes.set(xscale="log", xlabel="posts known", ylim=(-0.03, 1.03), title=MEASURES[measure])
        axes.set_xticks(chance.index, map(str, chance.index))
        axes.minorticks_off()
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
