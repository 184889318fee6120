"""Privacy against utility: any protection as a point, and the methods compared at one exposure."""

from itertools import cycle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ppfm.tagging.arrays import rate_interval
from ppfm.tagging.audit import LIMIT, audit
from ppfm.tagging.exposure import MEASURES, Exposure, inference
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.protecting import protect
from ppfm.tagging.protections.base import Protection
from ppfm.tagging.protections.pooling import Pooling
from ppfm.tagging.published import Published
from ppfm.tagging.utility import Utility

EXPOSURES, UTILITIES = ["post", "account", "post_handed"], ["pair", "personal"]
INTERVALS = {name: (f"{name} low", f"{name} high") for name in EXPOSURES + UTILITIES}
TITLES = {name: title.lower() for name, title in MEASURES.items()} | {
    "posts": "posts kept",
    "assignments": "assignments kept",
    "pair": "pair utility",
    "personal": "personal utility",
}


class Frontier:
    """One attacker's knowledge and one set of FolkRank questions, for every release of `tags`."""

    def __init__(self, tags: Folksonomy, seed: int, users: int = 500) -> None:
        self.tags, self._seed, self._users = tags, seed, users
        self._exposure = Exposure(tags, seed, targets=users)
        self._utility = Utility(tags, seed, users)

    def point(self, protection: Protection | None) -> dict[str, float]:
        """Posts kept, and each exposure and utility with the ends of its 95% interval."""
        release = None if protection is None else protect(self.tags, protection, self._seed)
        # Pooling's cuts can be foreseen from the published sets; the rivals' random edits cannot.
        found = self._exposure.of(release, sees_edits=isinstance(protection, Pooling))
        point = {"posts": release.posts_kept if release else 1.0}
        kept = self._utility.kept(release) if release else None
        for name in EXPOSURES:
            point |= _estimate(name, found[name])
        for name in UTILITIES:
            ones = dict.fromkeys((name, *INTERVALS[name]), 1.0)
            point |= ones if kept is None else _estimate(name, kept[name])
        return point

    def audited(self, rounds: int = 1) -> dict[str, float]:
        """The default release against the brief audit, with `rounds` sets of FolkRank questions."""
        random = np.random.default_rng(self._seed)
        release = protect(self.tags, seed=random)
        kept = pd.concat(
            Utility(self.tags, random, self._users).kept(release) for _ in range(rounds)
        )
        found = audit(self.tags, release, random, targets=self._users, brief=True)
        point = {"posts": release.posts_kept, "assignments": len(release.tags) / len(self.tags)}
        for name in EXPOSURES:
            rate = found.risk.loc["protected"].loc[name, ["value", "low", "high"]]
            point |= dict(zip((name, *INTERVALS[name]), rate, strict=True))
        for name in UTILITIES:
            point |= _estimate(name, kept[name])
        for version, each in (("unprotected", None), ("protected", release)):
            guesses = inference(Published(self.tags, each), self._exposure.knowledge, random)
            point[f"{version} excess"] = guesses["excess"]
        return point


def _estimate(name: str, values: pd.Series) -> dict[str, float]:
    figures = values.mean(), *rate_interval(values.mean(), len(values))
    return dict(zip((name, *INTERVALS[name]), map(float, figures), strict=True))


def at_exposure(points: pd.DataFrame, limit: float = LIMIT) -> pd.DataFrame:
    """For each `method`, its best utilities with both account and post exposure within `limit`.

    Settings between two points count too, along a straight line. A method that never gets that low
    is given at its lowest exposure, with `reaches` false.
    """
    rows, points = {}, points.assign(exposure=points[["account", "post"]].max(axis=1))
    for method, own in points.sort_values("exposure").groupby("method", sort=False):
        level = np.clip(limit, own["exposure"].min(), own["exposure"].max())
        reached = own[own["exposure"] <= level]
        best = {
            name: max(reached[name].max(), np.interp(level, own["exposure"], own[name]))
            for name in UTILITIES
        }
        rows[method] = {"exposure": level, **best, "reaches": level <= limit}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")


def percentages(table: pd.DataFrame) -> pd.DataFrame:
    return table.map("{:.1%}".format).rename(columns=TITLES)


def by_site(table: pd.DataFrame, *columns: str) -> str:
    """Some columns of a table with a row a site, as a sentence for each site."""
    shown = percentages(table[list(columns)])
    return " ".join(
        f"{site}: {'; '.join(f'{name} {value}' for name, value in row.items())}."
        for site, row in shown.iterrows()
    )


def plot_frontier(points: pd.DataFrame, title: str) -> Figure:
    """Each utility against post and account exposure: a line a method, with 95% intervals."""
    figure, panels = plt.subplots(2, 2, sharex=True, sharey=True, figsize=(6.5, 6))
    for (row, column), axes in np.ndenumerate(panels):
        across, up = EXPOSURES[column], UTILITIES[row]
        methods = points.sort_values(across).groupby("method")
        for method, marker in zip(points["method"].unique(), cycle("*osD^vPX")):
            own = methods.get_group(method)
            errors = (own[list(INTERVALS[n])].sub(own[n], axis=0).abs().T for n in (up, across))
            axes.errorbar(
                own[across], own[up], *errors, marker=marker, label=method, elinewidth=0.5
            )
        axes.axvline(LIMIT, color="black", linestyle=":", linewidth=1)
        axes.set(xlabel=TITLES[across], ylabel=TITLES[up], xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.label_outer()
    figure.suptitle(title)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
