"""The pictures of safe classes (Fig 12) and of utility against hit rate (Figs 16 and 17)."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter
from scipy import sparse

from ppfm.style import COLOURS
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.protections.release import Release
from ppfm.tagging.protections.safe_classes import distances, profiles_of

_MARKERS = "os^DvPX<"


def classes(source: Folksonomy, release: Release) -> Any:
    """Users before and after CTUPPS, on the plane that best keeps their distances."""
    report, members = release.report, release.report.members
    edited = release.tags.to_pandas().assign(user=release.origin["user"])
    sides = (source.to_pandas(), members.index), (edited, members.index)
    profiles = sparse.vstack(profiles_of(report.feature, *sides), format="csr")
    places = np.split(_plane(distances(profiles, profiles)), 2)
    safety = [members["safe_before"], members["class"].map(report.classes["safe"])]

    figure, panels = plt.subplots(1, 2, figsize=(7, 3.9), sharex=True, sharey=True)
    for axes, place, safe, when in zip(panels, places, safety, ("Before", "After"), strict=True):
        styles = zip(members.groupby("class").indices.items(), cycle(COLOURS), cycle(_MARKERS))
        for (label, users), colour, marker in styles:
            faces = [colour if is_safe else "none" for is_safe in safe.iloc[users]]
            style = {"facecolors": faces, "edgecolors": colour, "marker": marker}
            axes.scatter(*place[users].T, s=22, label=f"class {label}", **style)
        axes.set(title=f"{when}: {safe.sum()} of {len(safe)} users are safe", aspect="equal")
    figure.supxlabel("Jensen–Shannon distance, flattened. Hollow marks are unsafe.", size="medium")
    figure.legend(*panels[1].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def _plane(apart: np.ndarray) -> np.ndarray:
    """Classical multidimensional scaling."""
    centring = np.eye(len(apart)) - 1 / len(apart)
    values, vectors = np.linalg.eigh(-centring @ apart**2 @ centring / 2)
    return (vectors * np.sqrt(abs(values)))[:, :-3:-1]


def progress(edits: pd.DataFrame, radius: float) -> Any:
    """One user's distance from their class's centre, edit by edit."""
    figure, axes = plt.subplots(figsize=(6, 2.8))
    axes.plot(np.arange(1, len(edits) + 1), edits["distance"], marker="o")
    axes.axhline(radius, color="#777777", ls=":", label="d / 2")
    axes.set(xlabel="edits made", ylabel="distance from the centre")
    axes.locator_params(axis="x", integer=True)
    axes.legend()
    return figure


def tradeoffs(summary: pd.DataFrame, utility: str, attacks: Mapping[str, str]) -> Any:
    """A row of panels for each site, and a column for each of `attacks` (title → column)."""
    sites = summary.groupby("site", sort=False)
    size = (7, 1.1 + 2.4 * len(sites))
    figure, grid = plt.subplots(
        len(sites), len(attacks), figsize=size, sharex=True, sharey=True, squeeze=False
    )
    for (site, rows), panels in zip(sites, grid, strict=True):
        for (title, hit), axes in zip(attacks.items(), panels, strict=True):
            _lines(axes, rows, hit, utility)
            axes.set(title=f"{site}\n{title}", xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.supxlabel("hit rate", fontsize="medium")
    figure.supylabel(f"FolkRank's {utility}", fontsize="medium")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def _lines(axes: Any, rows: pd.DataFrame, hit: str, utility: str) -> None:
    unprotected = rows["method"] == "none"
    colours = dict(zip(rows.loc[~unprotected, "method"].unique(), COLOURS, strict=False))
    lines = rows[~unprotected].groupby(["method", "line"], sort=False)
    for ((method, name), line), marker in zip(lines, cycle(_MARKERS)):
        points = pd.concat([rows[unprotected], line])
        x, y = (points[points["measure"] == measure] for measure in (hit, utility))
        bars = [
            abs(axis[["low", "high"]].to_numpy().T - axis["value"].to_numpy()) for axis in (y, x)
        ]
        colour = colours[method]
        axes.errorbar(x["value"], y["value"], *bars, fmt="none", color=colour, lw=0.6, alpha=0.4)
        axes.plot(x["value"], y["value"], color=colour, marker=marker, lw=1.2, label=name)
