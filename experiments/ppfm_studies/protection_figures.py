"""The pictures of tag data, of safe classes (Fig 12) and of protections (Figs 16 and 17)."""

from collections.abc import Mapping
from itertools import chain, cycle, repeat
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter
from scipy import sparse

from ppfm.style import COLOURS, as_text
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.protections.base import Release
from ppfm.tagging.protections.safe_classes import distances
from ppfm_studies.class_study import side_by_side
from ppfm_studies.statistics import sizes

_MARKERS = "os^DvPX<"
_ORIGINS = {"generated": "C0", "generated, thinned": "C5", "real": "C1"}


def distributions(sets: Mapping[tuple[str, str], Folksonomy], sites: list[str]) -> Any:
    """Four distributions of size, with a column for each site and a curve for each origin."""
    shown = ["uses of a tag", "posts of a user", "tags in a post", "distinct tags of a user"]
    figure, grid = plt.subplots(len(shown), len(sites), figsize=(6.5, 8), sharey=True)
    for site, origin in (key for key in sets if key[0] in sites):
        column, size_of = grid[:, sites.index(site)], sizes(sets[site, origin])
        for axes, name in zip(column, shown, strict=True):
            values, counts = np.unique(size_of[name], return_counts=True)
            reaching = counts[::-1].cumsum()[::-1] / counts.sum()
            axes.loglog(values, reaching, color=_ORIGINS[origin], label=origin)
            axes.set_xlabel(name)
        column[0].set_title(site)
        column[-1].legend(loc="lower left")
    figure.supylabel("share that reaches the size", fontsize="medium")
    return figure


def hit_rates(rates: pd.DataFrame) -> Any:
    """A panel for each split, with a bar and its interval for each site and origin."""
    splits = rates.groupby("split", sort=False)
    heights = splits.size() + 1
    size = 6, 0.6 + 0.27 * heights.sum()
    figure, panels = plt.subplots(len(splits), figsize=size, sharex=True, height_ratios=heights)
    for (split, rows), axes in zip(splits, panels, strict=True):
        names, colours = rows["site"] + ", " + rows["origin"], rows["origin"].map(_ORIGINS)
        bars = axes.barh(names, rows["value"], xerr=_error_bars(rows), color=colours)
        axes.bar_label(bars, fmt="{:.0%}", label_type="center", color="white")
        axes.set(title=split, xlim=(0, 1.02))
        axes.invert_yaxis()
    axes.set_xlabel("right account first (95% interval)")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def flatten(source: Folksonomy, release: Release) -> pd.DataFrame:
    """Users before and after CTUPPS, on the plane that best keeps their distances."""
    report, members = release.report, release.report.members
    edited = release.tags.to_pandas().assign(user=release.origin["user"])
    sides = side_by_side(report.feature, [source.to_pandas(), edited], [members.index] * 2)
    profiles = sparse.vstack(sides, format="csr")
    x, y = _plane(distances(profiles, profiles)).T
    before = members[["class"]].assign(when="Before", safe=members["safe_before"])
    after = before.assign(when="After", safe=members["class"].map(report.classes["safe"]))
    return pd.concat([before, after], ignore_index=True).assign(x=x, y=y)


def classes(points: pd.DataFrame) -> Any:
    """The points of `flatten`, with a colour and a marker for each class."""
    figure, panels = plt.subplots(1, 2, figsize=(7, 3.9), sharex=True, sharey=True)
    for axes, (when, users) in zip(panels, points.groupby("when", sort=False), strict=True):
        styles = zip(users.groupby("class"), cycle(COLOURS), cycle(_MARKERS))
        for (label, its), colour, marker in styles:
            faces = np.where(its["safe"], colour, "none").tolist()
            style = {"facecolors": faces, "edgecolors": colour, "marker": marker}
            axes.scatter(its["x"], its["y"], s=22, label=f"class {label}", **style)
        axes.set(title=f"{when}: {users['safe'].sum()} of {len(users)} are safe", aspect="equal")
    figure.supxlabel("Jensen–Shannon distance, flattened. Hollow marks are unsafe.", size="medium")
    figure.legend(*panels[1].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def _plane(apart: np.ndarray) -> np.ndarray:
    """Classical multidimensional scaling."""
    centring = np.eye(len(apart)) - 1 / len(apart)
    values, vectors = np.linalg.eigh(-centring @ apart**2 @ centring / 2)
    return (vectors * np.sqrt(abs(values)))[:, :-3:-1]


def tradeoffs(summary: pd.DataFrame, utility: str, attacks: Mapping[str, str]) -> Any:
    """A row of panels for each site, and a column for each of `attacks` (title → column)."""
    sites = summary.groupby("site", sort=False)
    size = (7, 1.4 + 2.5 * len(sites))
    figure, grid = plt.subplots(
        len(sites), len(attacks), figsize=size, sharex=True, sharey=True, squeeze=False
    )
    for (site, rows), panels in zip(sites, grid, strict=True):
        for (title, hit), axes in zip(attacks.items(), panels, strict=True):
            _lines(axes, rows, hit, utility)
            axes.set(title=f"{as_text(site)}\n{title}", xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.supxlabel("hit rate", fontsize="medium")
    figure.supylabel(f"FolkRank's {utility}", fontsize="medium")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def _lines(axes: Any, rows: pd.DataFrame, hit: str, utility: str) -> None:
    """Lines often coincide, so each has its own colour, dashes and hollow marker."""
    unprotected = rows["line"] == "none"
    dashes, size = cycle(["-", "--", ":", "-."]), chain([10, 7, 3.5], repeat(5))  # CTUPPS's nest
    lines = rows[~unprotected].groupby("line", sort=False)
    for (name, line), colour, marker in zip(lines, cycle(COLOURS), cycle(_MARKERS)):
        points = pd.concat([rows[unprotected], line])
        x, y = (points[points["measure"] == measure] for measure in (hit, utility))
        bars = _error_bars(y), _error_bars(x)
        axes.errorbar(x["value"], y["value"], *bars, fmt="none", color=colour, lw=0.5, alpha=0.35)
        style = {"color": colour, "ls": next(dashes), "marker": marker, "mfc": "none"}
        axes.plot(x["value"], y["value"], lw=1.4, ms=next(size), label=as_text(name), **style)


def _error_bars(rows: pd.DataFrame) -> np.ndarray:
    return abs(rows[["low", "high"]].to_numpy().T - rows["value"].to_numpy())
