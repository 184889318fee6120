"""CTUPPS: hide each user in a class of similar users, by adding and deleting tags (section 3)."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd

from ppfm.errors import InputError, one_of, share, whole_number
from ppfm.tagging.attacks.profiles import lineage, resource_path
from ppfm.tagging.attacks.stbui import PLACES, STBUI, TIMES
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.linking import train
from ppfm.tagging.protections import safe_classes
from ppfm.tagging.protections.base import Draft, Protection
from ppfm.tagging.protections.editing import Editor
from ppfm.tagging.protections.rivals import whole_share
from ppfm.tagging.protections.safe_classes import FEATURES, TAG_FEATURES, feature_of, profiles_of

FALLBACK_D = 0.9  # where the paper's rule gives 1, which any N users would meet
ANY_RESOURCE = "*"


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """What CTUPPS did to one feature. It names users and their edits, so it is private."""

    feature: str
    d: float
    mean_diameter: float  # of the k-means clusters: the paper's d
    degrees: pd.Series  # the privacy degree of each number of clusters tried
    members: pd.DataFrame  # by user: cluster, class, safe_before, edits
    classes: pd.DataFrame  # by class: size, diameter_before, edits, diameter, safe
    edits: pd.DataFrame  # in order: the assignment, edit, component, distance to the centre
    weights: pd.Series | None = None  # STBUI's, if they chose the feature
    environment: tuple["Report", ...] = ()  # the same for a time and a place distribution

    @property
    def unsafe(self) -> pd.DataFrame:
        """The classes that could not be made safe."""
        return self.classes[~self.classes["safe"]]

    def __repr__(self) -> str:
        added, unsafe = int((self.edits["edit"] == "add").sum()), self.unsafe
        return (
            f"Levelled {self.feature} to d = {self.d:.3g}: {added:,} assignments added and "
            f"{len(self.edits) - added:,} deleted, for {(self.members['edits'] > 0).sum():,} "
            f"users. {len(unsafe):,} of {len(self.classes):,} classes are not safe, with "
            f"{unsafe['size'].sum():,} of {len(self.members):,} users."
        )


@dataclass(frozen=True, kw_only=True)
class CTUPPS(Protection):
    """Aims at classes of at least `members` users who are within `d` of each other in `feature`.

    By default the feature is the tag distribution that STBUI weighs most, and d is the mean
    diameter of the k-means clusters. A user's edits are at most `alpha` times their assignments.
    `environment` adds section 3.3: it also levels a time and a place distribution, blurs the
    resources and hides the friendships. A safe class is no defence against other features.
    """

    alpha: float = 1.0
    members: int = 30
    d: float | None = None
    feature: str | None = None
    environment: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.alpha, bool) or not isinstance(self.alpha, Real) or not self.alpha >= 0:
            raise InputError(f"alpha must be a number of at least 0, not {self.alpha!r}.")
        whole_number(self.members, "members", least=2)
        if self.d is not None:
            share(self.d, "d")
        if self.feature is not None:
            one_of(self.feature, "feature", FEATURES)
        if not isinstance(self.environment, bool):
            raise InputError(f"environment must be True or False, not {self.environment!r}.")

    def draft(self, tags: Folksonomy, random: np.random.Generator) -> Draft:
        if len(tags.users) < self.members:
            raise InputError(
                f"A safe class needs {self.members} users, but the data has {len(tags.users)}. "
                "Give more users, or lower members."
            )
        attack = STBUI()
        if self.feature is None or self.environment:
            train(tags, attack, random)
        main = self.feature or heaviest(attack.weights, TAG_FEATURES) or TAG_FEATURES[0]
        extra = [heaviest(attack.weights, group) for group in (TIMES, PLACES) if self.environment]
        # The main feature comes last, since each feature's edits disturb those before it.
        names = [*(name for name in extra if name and name != main), main]
        rows, reports = tags.to_pandas().assign(edit=""), []
        for done, name in enumerate(names, 1):
            allowed = whole_share(self.alpha * done / len(names), np.bincount(tags.codes.user))
            rows, report = self._level(rows, name, allowed, random)
            reports.append(report)
        rows = rows[rows["edit"] != "delete"].drop(columns="edit")
        *others, last = (self._judged(report, rows) for report in reports)
        weights = attack.weights if len(attack.weights) else None
        report = replace(last, weights=weights, environment=tuple(others))

        notes = (*map(repr, [last, *others]), "Whatever was not levelled can still identify users.")
        if self.environment:
            return Draft(rows, resources=blur(rows, self.members), report=report, notes=notes)
        return Draft(rows, tags.friends, report=report, notes=notes)

    def _level(
        self, rows: pd.DataFrame, name: str, allowed: np.ndarray, random: np.random.Generator
    ) -> tuple[pd.DataFrame, Report]:
        editor = Editor(rows, feature_of(rows, name), allowed)
        profiles = editor.profiles
        if not profiles.nnz:
            raise InputError(f"The data has nothing to count in {name}. Choose another feature.")
        clusters, mean_diameter, degrees = safe_classes.cluster(profiles, self.members, random)
        own_d = mean_diameter if mean_diameter < 1 else FALLBACK_D
        d = own_d if self.d is None else float(self.d)
        classes, safe = [], np.zeros(len(allowed), bool)
        for whole in pd.Series(clusters).groupby(clusters).indices.values():
            classes += safe_classes.bisect(profiles, whole, self.members, d, random)
        for users in classes:
            safe[users] = len(users) >= self.members and safe_classes.diameter(profiles[users]) <= d

        labels = np.full(len(allowed), -1)
        for users in safe_classes.merge_small(profiles, classes, self.members):
            anchors, movers = users[safe[users]], users[~safe[users]]
            fits = editor.level(movers, anchors, d)
            labels[users] = labels.max() + 1
            if len(anchors):  # newcomers who cannot fit must not spoil a class that was safe
                labels[movers[~fits]] += 1
        rows, edits = editor.finish(random)

        members = pd.DataFrame({"cluster": clusters, "class": labels, "safe_before": safe})
        members.index = pd.Index(rows["user"].unique(), name="user", tupleize_cols=False)
        members["edits"] = edits["user"].value_counts().reindex(members.index, fill_value=0)
        table = members.groupby("class")["edits"].agg(size="size", edits="sum")
        table.insert(1, "diameter_before", safe_classes.diameters(profiles, labels))
        return rows, Report(name, d, mean_diameter, degrees, members, table, edits)

    def _judged(self, report: Report, rows: pd.DataFrame) -> Report:
        """Safety is measured afresh from the finished rows, not taken from the editor's books."""
        profiles = profiles_of(rows, report.feature, report.members.index)
        widths = safe_classes.diameters(profiles, report.members["class"])
        safe = (report.classes["size"] >= self.members) & (widths <= report.d)
        return replace(report, classes=report.classes.assign(diameter=widths, safe=safe))


def heaviest(weights: pd.Series, among: tuple[str, ...]) -> str | None:
    """Of those features that the data has, the one with the largest weight."""
    return max((name for name in among if name in weights), key=weights.get, default=None)


def blur(rows: pd.DataFrame, members: int) -> pd.Series:
    """Each resource becomes the deepest folder above it that `members` users share, or "*".

    >>> rows = pd.DataFrame({"user": [1, 2, 3], "resource": ["louvre/1", "louvre/2", "prado/1"]})
    >>> blur(rows, members=2).tolist()
    ['louvre', 'louvre', '*']
    """
    posts = rows[["user", "resource"]].drop_duplicates()
    names = [  # that each post could go by, from the vaguest to its own
        [ANY_RESOURCE, *map("/".join, lineage(resource_path(label))), label]
        for label in posts["resource"]
    ]
    named = posts.assign(name=names).explode("name")
    common = named[named.groupby("name", sort=False)["user"].transform("nunique") >= members]
    return rows["resource"].map(common.groupby("resource", sort=False)["name"].last())
