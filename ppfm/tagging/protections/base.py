"""The shape that every protection has: settings in, a draft out, and the release made of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ppfm.errors import InputError
from ppfm.tagging.folksonomy import Folksonomy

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

    def __post_init__(self) -> None:
        if self.rows.empty:
            raise InputError("The protection would withhold every row. Choose a weaker setting.")


class Protection(ABC):
    """A frozen, keyword-only dataclass whose fields are the keywords of `ppfm.protect`.

    It checks its settings in `__post_init__`. Renaming and shuffling are left to `protect`.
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

    __repr__ = describe
