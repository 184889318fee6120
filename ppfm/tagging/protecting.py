"""`ppfm.protect`: a version of a folksonomy that can be published in its place."""

from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from ppfm.errors import InputError, Seed, one_of, random_source
from ppfm.tagging.folksonomy import ENDS, Folksonomy, require_tags
from ppfm.tagging.protections.base import Protection, Release
from ppfm.tagging.protections.ctupps import CTUPPS
from ppfm.tagging.protections.pooling import Pooling
from ppfm.tagging.protections.rivals import PriTop, Suppression

METHODS: dict[str, type[Protection]] = {
    "pool": Pooling,
    "ctupps": CTUPPS,
    "suppression": Suppression,
    "pritop": PriTop,
}


def protect(
    tags: Folksonomy, method: str | Protection = "pool", seed: Seed = None, **settings: Any
) -> Release:
    """Protect `tags` by pooling (`k=`), "ctupps" (`alpha=`), "suppression" (`sigma=`) or "pritop"
    (`epsilon=`). Only pooling guarantees anything; docs/releasing-tags.md says what.

    Whatever the method, users are renamed at random and rows shuffled. Randomness comes from the
    operating system. A `seed` is for experiments: whoever guesses it can undo the shuffle.
    """
    require_tags(tags, "tags")
    random = random_source(seed)
    if not isinstance(method, Protection):
        name, protection = method, choose(method, **settings)
    elif settings:
        raise InputError(f"Give {', '.join(settings)} to the protection object, not to protect.")
    else:
        names = {kind: name for name, kind in METHODS.items()}
        name, protection = names.get(type(method), type(method).__name__), method
    release = _publish(tags, name, protection, random)
    protection.check(release)
    return release


def choose(method: str, **settings: Any) -> Protection:
    """The protection called `method`, with its settings checked."""
    kind = METHODS[one_of(method, "method", METHODS)]
    known = signature(kind).parameters
    if unknown := [setting for setting in settings if setting not in known]:
        raise InputError(
            f"The method {method} has no setting {unknown[0]}. "
            f"Its settings are: {', '.join(known) or 'none'}."
        )
    return kind(**settings)


def _publish(
    source: Folksonomy, method: str, protection: Protection, random: np.random.Generator
) -> Release:
    """Rename the users at random and shuffle the rows, so that neither says who is who."""
    draft = protection.draft(source, random)
    order = random.permutation(len(draft.rows))
    rows = draft.rows.iloc[order].reset_index(drop=True)
    origin = rows[["user", "resource"]].copy()

    groups = rows["user"] if draft.groups is None else pd.Series(draft.groups[order])
    labels = pd.Index(groups.unique(), tupleize_cols=False)
    names = pd.Series([f"account{number}" for number in random.permutation(len(labels))], labels)
    homes = groups.map(names).rename("account")
    accounts = homes.set_axis(origin["user"])[~origin["user"].duplicated().to_numpy()]
    rows["user"] = homes if draft.dealt is None else pd.Series(draft.dealt[order]).map(names)
    if draft.resources is not None:
        rows["resource"] = draft.resources.iloc[order].reset_index(drop=True)
    interests = draft.interests
    if interests is not None:  # sorted, because their order says how many people share each
        interests = interests.rename(names).rename_axis("account").rename("tag")
        interests = interests.sort_values(key=lambda tags: tags.map(str)).sort_index(kind="stable")

    tags = Folksonomy(rows, None if draft.friends is None else _renamed(draft.friends, accounts))
    before = source.counts()
    after = tags.counts() | {"users": len(accounts), "posts": int((~origin.duplicated()).sum())}
    after["resources"] = origin["resource"].nunique()  # one may have several new names
    kept = pd.DataFrame({"before": before, "after": after}).loc[list(before)].fillna(0).astype(int)
    return Release(
        tags, accounts, origin, method, protection, kept, draft.notes, draft.report, interests
    )


def _renamed(friends: pd.DataFrame, accounts: pd.Series) -> pd.DataFrame:
    """Each friendship between two released users once, in an order that their new names set."""
    ends = pd.DataFrame({end: friends[end].map(accounts) for end in ENDS}).dropna().to_numpy(object)
    pairs = pd.DataFrame(np.sort(ends, axis=1), columns=ENDS).drop_duplicates()
    return pairs[pairs["user"] != pairs["friend"]].sort_values(ENDS)
