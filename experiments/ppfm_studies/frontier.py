"""Privacy against utility: any protection as a point, and the methods compared at one exposure."""

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ppfm.tagging.exposure import Exposure
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.linking import train
from ppfm.tagging.protecting import protect
from ppfm.tagging.protections.base import Protection
from ppfm.tagging.risk.rates import interval
from ppfm.tagging.utility import Utility

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EXPOSURES, UTILITIES = ["account", "handed", "post", "post_handed"], ["pair", "personal"]


class Frontier:
    """One attacker's knowledge and one set of FolkRank questions, for every release of `tags`."""

    def __init__(self, tags: Folksonomy, seed: int, users: int = 500) -> None:
        self.tags, self._seed = tags, seed
        self._exposure = Exposure(tags, seed, targets=users)
        self._utility = Utility(tags, seed, users)

    def point(self, protection: Protection | None, learned: bool = False) -> dict[str, float]:
        """Posts kept, and each exposure and utility with its 95% interval, as "pair low" and so on.

        BM25 attacks the accounts and, if `learned`, so does the learned linker: the worse counts.
        """
        release = None if protection is None else protect(self.tags, protection, self._seed)
        found = self._exposure.of(release)
        if learned:
            linker = train(release.tags if release else self.tags, "learned", self._seed)
            other = self._exposure.of(release, linker)
            found = max(found, other, key=lambda each: each["account"].mean())
        point = {"posts": release.posts_kept if release else 1.0}
        for name in EXPOSURES:
            point |= _estimate(name, found[name])
        kept = self._utility.kept(release) if release else None
        for name in UTILITIES:
            ones = {name: 1.0, f"{name} low": 1.0, f"{name} high": 1.0}
            point |= ones if kept is None else _estimate(name, kept[name])
        return point


def _estimate(name: str, values: pd.Series) -> dict[str, float]:
    low, high = interval(np.array(values.mean()), np.array(len(values)))
    return {name: float(values.mean()), f"{name} low": float(low), f"{name} high": float(high)}


def at_exposure(points: pd.DataFrame, limit: float) -> pd.DataFrame:
    """A row for each `method` of `points`: its best utilities with `account` at `limit` or less.

    Settings between two points count too, along a straight line. A method that never gets that low
    is given at its lowest exposure, with `reaches` false.
    """
    rows = {}
    for method, own in points.sort_values("account").groupby("method", sort=False):
        account = np.clip(limit, own["account"].min(), own["account"].max())
        reached = own[own["account"] <= account]
        best = {
            name: max(reached[name].max(), np.interp(account, own["account"], own[name]))
            for name in UTILITIES
        }
        rows[method] = {"account": account, **best, "reaches": account <= limit}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")


def plot_frontier(points: pd.DataFrame, exposure: str, limit: float | None = None) -> "Figure":
    """Each utility against `exposure`: a line a method, with 95% intervals."""
    import matplotlib.pyplot as plt
    from matplotlib.ticker import PercentFormatter

    figure, axes = plt.subplots(1, 2, sharey=True, figsize=(6.5, 3.7))
    for axis, name in zip(axes, UTILITIES, strict=True):
        methods = points.groupby("method", sort=False)
        for (method, own), marker in zip(methods, cycle("*osD^vPX")):
            own = own.sort_values(exposure)
            across, up = (
                [own[each] - own[f"{each} low"], own[f"{each} high"] - own[each]]
                for each in (exposure, name)
            )
            style = {"marker": marker, "label": method, "elinewidth": 0.5}
            axis.errorbar(own[exposure], own[name], np.abs(up), np.abs(across), **style)
        if limit is not None:
            axis.axvline(limit, color="black", linestyle=":", linewidth=1)
        axis.set(title=f"{name.capitalize()} utility", xlabel=f"{exposure} exposure")
        axis.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
        axis.xaxis.set_major_formatter(PercentFormatter(1))
    axes[0].set(ylabel="share of FolkRank's top 5 kept")
    axes[0].yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
