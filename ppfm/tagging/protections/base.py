"""The shape that every protection has: settings in, a draft out, and a release made of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from html import escape
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ppfm.errors import InputError
from ppfm.tagging.folksonomy import ENDS, Folksonomy

# A release is judged by FolkRank's TOP tags, for the users who have MIN_POSTS posts.
TOP, MIN_POSTS = 5, 10


@dataclass(frozen=True)
class Draft:
    """What a protection would publish, still under the original names of users and resources."""

    rows: pd.DataFrame  # user, resource, tag [, time, latitude, longitude]; others are dropped
    friends: pd.DataFrame | None = None  # pairs to publish; None withholds them all
    groups: np.ndarray | None = None  # row for row: users with one label share an account
    resources: pd.Series | None = None  # row for row: the resource as published, if it differs
    report: Any = None  # the method's own account of what it did; private
    notes: tuple[str, ...] = ()  # sentences for the publisher: counts, never a name or a tag
    dealt: np.ndarray | None = None  # row for row: the group that shows it, if not its author's
    interests: pd.Series | None = None  # group → a tag that its account stands for


class Protection(ABC):
    """A frozen, keyword-only dataclass whose fields are the keywords of `ppfm.protect`.

    It checks its settings in `__post_init__`. Renaming and shuffling are left to `publish`.
    """

    # Whether a renamed resource gets a random name, which no attacker can know beforehand.
    uses_tokens: ClassVar[bool] = False
    advice: ClassVar[str] = "pooling, the default method"  # what to try if an audit fails it

    @abstractmethod
    def draft(self, tags: Folksonomy, random: np.random.Generator) -> Draft:
        """Edit `tags`, which is not empty, drawing all randomness from `random`."""

    def check(self, release: "Release") -> None:  # noqa: B027 (most methods promise nothing)
        """Raise unless the finished release keeps every promise of this method."""


@dataclass(frozen=True, repr=False, eq=False)
class Release:
    """Publish `tags`. Never publish `accounts`, `origin` or `report`: they undo the protection."""

    tags: Folksonomy
    accounts: pd.Series  # original user → the account that stands for them, if they have a post
    origin: pd.DataFrame  # original user and resource, row for row with tags.to_pandas()
    method: str
    protection: Protection  # the method with its settings
    kept: pd.DataFrame  # users, posts, tags and so on: how many there were, before and after
    notes: tuple[str, ...] = ()
    report: Any = None
    interests: pd.Series | None = None  # account → a tag that it stands for; may be published

    @property
    def posts_kept(self) -> float:
        """The share of the source's posts of which something is released."""
        before, after = self.kept.loc["posts"]
        return float(after / before)

    @property
    def title(self) -> str:
        """The method and those of its settings that are numbers, such as "pool (k = 10)"."""
        numbers = [
            f"{name} = {value:g}"
            for name, value in vars(self.protection).items()
            if isinstance(value, int | float) and not isinstance(value, bool)
        ]
        return f"{self.method} ({', '.join(numbers)})" if numbers else self.method

    def without_friends(self) -> "Release":
        """The release as a file holds it."""
        kept = self.kept.copy()
        kept.loc[kept.index == "friendships", "after"] = 0
        return replace(self, tags=Folksonomy(self.tags.to_pandas()), kept=kept)

    def describe(self) -> str:
        """What was released and what withheld, in counts alone."""
        lines = [f"Release by {self.title}: {len(self.tags.users):,} accounts."]
        for name, before, after in self.kept.itertuples():
            change = f"{abs(before - after):,} {'withheld' if after <= before else 'more'}"
            lines.append(f"  {name:<12}{after:>11,} of {before:>9,}  ({change})")
        return "\n".join([*lines, *self.notes])

    def __repr__(self) -> str:
        return self.describe()

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self.describe())}</pre>"


def publish(
    source: Folksonomy,
    draft: Draft,
    method: str,
    protection: Protection,
    random: np.random.Generator,
) -> Release:
    """Rename the users at random and shuffle the rows, so that neither says who is who."""
    if draft.rows.empty:
        raise InputError(f"{method} would withhold every assignment. Choose a weaker setting.")
    order = random.permutation(len(draft.rows))
    rows = draft.rows.iloc[order].reset_index(drop=True)
    origin = rows[["user", "resource"]].copy()

    groups, labels = pd.factorize(rows["user"] if draft.groups is None else draft.groups[order])
    names = pd.Series([f"account{number}" for number in random.permutation(len(labels))], labels)
    first = ~origin["user"].duplicated().to_numpy()
    accounts = names.iloc[groups[first]].set_axis(pd.Index(origin["user"][first])).rename("account")
    shown = groups if draft.dealt is None else names.index.get_indexer(draft.dealt[order])
    rows["user"] = names.array.take(shown)
    if draft.resources is not None:
        rows["resource"] = draft.resources.iloc[order].reset_index(drop=True)
    interests = draft.interests
    if interests is not None:  # sorted, because their order says how many people share each
        interests = interests.rename(names).rename_axis("account").rename("tag")
        interests = interests.sort_values(key=lambda tags: tags.map(str)).sort_index(kind="stable")

    tags = Folksonomy(rows, _renamed_friends(draft.friends, accounts))
    before = source.counts()
    after = tags.counts() | {"users": len(accounts), "posts": int((~origin.duplicated()).sum())}
    after["resources"] = origin["resource"].nunique()  # one may have several new names
    kept = pd.DataFrame({"before": before, "after": after}).loc[list(before)].fillna(0).astype(int)
    return Release(
        tags, accounts, origin, method, protection, kept, draft.notes, draft.report, interests
    )


def _renamed_friends(friends: pd.DataFrame | None, accounts: pd.Series) -> pd.DataFrame | None:
    """Each friendship between two released users once, in an order that their new names set."""
    if friends is None:
        return None
    ends = pd.DataFrame({end: friends[end].map(accounts) for end in ENDS}).dropna().to_numpy(object)
    pairs = pd.DataFrame(np.sort(ends, axis=1), columns=ENDS).drop_duplicates()
    return pairs[pairs["user"] != pairs["friend"]].sort_values(ENDS)
