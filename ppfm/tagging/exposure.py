"""Exposure: how much of a person an attacker finds, however the accounts are named or merged.

Each measure is a frame with a row a target. Beside each column stands its chance level, under the
same name and CHANCE. Ties are shared evenly, so a value may be a fraction.
"""

from collections.abc import Callable
from copy import copy

import numpy as np
import pandas as pd

from ppfm.errors import Seed, random_source, whole_number
from ppfm.tagging import protocol
from ppfm.tagging.attacks.base import Attack, Scorer, blocks, top_k_hits
from ppfm.tagging.attacks.learned import LearnedLinker
from ppfm.tagging.attacks.ssib import SSIB
from ppfm.tagging.folksonomy import Folksonomy, require_tags
from ppfm.tagging.protections.release import Release
from ppfm.tagging.risk.clues import cosine, joined, likelihood_ratio
from ppfm.tagging.risk.knowledge import Search, other_posts
from ppfm.tagging.risk.versions import Source, Version

TOP = 5
CHANCE = " by chance"
MEASURES = {
    "hit": "Account named at the first guess",
    "top5": "Account among five guesses",
    "account": "Account exposure",
    "handed": "Account exposure, given the right account",
    "post": "Post exposure",
    "post_handed": "Post exposure, given the right account",
}


class Exposure:
    """One attacker against any number of releases of `tags`: far cheaper than an audit of each.

    They know what the split `how` holds back of up to `targets` users with `min_posts` posts.
    """

    def __init__(
        self,
        tags: Folksonomy,
        seed: Seed = None,
        *,
        how: str = "disjoint",
        targets: int = 500,
        min_posts: int = 10,
    ) -> None:
        require_tags(tags, "tags")
        self.source, random = Source(tags), random_source(seed)
        able = protocol.splittable(self.source.outline, how, min_posts)
        chosen = protocol.draw_users(able, whole_number(targets, "targets"), random)
        self.knowledge = other_posts(self.source, how, chosen.to_numpy(), random)

    def of(self, release: Release | None = None, attack: Attack | None = None) -> pd.DataFrame:
        """The MEASURES of each target with something left to find. By default BM25 attacks."""
        search = Search(self.knowledge, Version(self.source, release))
        found = attacked(search, attack or SSIB()).join(handed(search.version))
        rankings = list(post_exposures(search).values())
        for name in ("post", "post_handed"):
            best = rankings[np.argmax([each[name].mean() for each in rankings])]
            found = found.join(best[[name, name + CHANCE]])
        return found.set_axis(self.source.users[found.index])


def attacked(search: Search, attack: Attack) -> pd.DataFrame:
    if not len(search.targets):
        return named(search.version, search.targets, np.empty((2, 0)), 1)
    if isinstance(attack, LearnedLinker) and not search.one_each:
        attack = copy(attack)
        attack.joint = False  # the queries do not compete for accounts
    scorer = attack.scorer(search.known, search.released)
    return account_exposure(search.version, search.targets, scorer, search.released.users)


def account_exposure(
    version: Version, targets: np.ndarray, scorer: Scorer, accounts: pd.Index
) -> pd.DataFrame:
    """Hit rates, and the share of the top account's posts that are the target's."""
    answers = accounts.get_indexer(version.account[targets])
    hits, count = np.empty((2, len(targets))), max(len(accounts), 1)
    for block in blocks(len(targets), count):
        hits[:, block] = top_k_hits(scorer(block), answers[block], np.array([1, TOP]))
    return named(version, targets, hits, count)


def named(version: Version, users: np.ndarray, hits: np.ndarray, accounts: int) -> pd.DataFrame:
    """From each user's chances of a hit in one guess and in five. A wrong account holds nothing."""
    shares = version.shares[users]
    found = {"hit": hits[0], "top5": hits[1], "account": hits[0] * shares}
    chance = {"hit": 1 / accounts, "top5": min(TOP / accounts, 1), "account": shares / accounts}
    return pd.DataFrame(found | {name + CHANCE: chance[name] for name in chance}, users)


def handed(version: Version) -> pd.DataFrame:
    """Account exposure of every published user, to an attacker who is told their account."""
    users = np.flatnonzero(version.account >= 0)
    shares = version.shares[users]
    chance = shares / len(version.account_sizes)
    return pd.DataFrame({"handed": shares, "handed" + CHANCE: chance}, users)


def post_exposures(search: Search) -> dict[str, pd.DataFrame]:
    """Post exposure by each way of ranking posts. More clues can mislead, so tags also go alone."""
    # Nobody posts a resource twice, so a known resource would point to other people's posts.
    kinds = [kind for kind in search.version.clues.published if kind != "resources"]
    found = {
        "post ranking by tags": post_exposure(search, ["tags"], cosine),
        "post ranking by all clues": post_exposure(search, kinds, likelihood_ratio),
    }
    # Likeness misleads where people never repeat themselves, and no attacker need do that badly.
    blind = found["post ranking by tags"]
    guesses = {name: blind[name + CHANCE] for name in ("post", "post_handed")}
    return found | {"blind guessing": blind.assign(**guesses)}


def post_exposure(
    search: Search, kinds: list[str], likeness: Callable[..., Scorer]
) -> pd.DataFrame:
    """How many of the top 5 posts are the target's, as a share of the most that could be.

    "post" ranks all posts, whatever their account, and "post_handed" those of the right account.
    """
    version, targets, owner = search.version, search.targets, search.owner
    accounts = version.account[owner]
    order = np.argsort(accounts, kind="stable")
    posts = joined(version.clues.published[kind] for kind in kinds)[
        np.flatnonzero(search.shown)[order]
    ]
    scorer, owner = likeness(joined(search.profiles(kinds)), posts), owner[order]
    starts, ends = (
        np.searchsorted(accounts[order], version.account[targets], side)
        for side in ("left", "right")
    )
    found = np.zeros((2, len(targets)))
    for block in blocks(len(targets), max(len(owner), 1)):
        for row, scores in enumerate(scorer(block), block.start):
            inside = slice(starts[row], ends[row])
            own = scores[inside][owner[inside] == targets[row]]
            found[:, row] = among_top(own, scores), among_top(own, scores[inside])
    own = np.bincount(owner, minlength=len(version.account))[targets]
    most = np.minimum(own, TOP)
    columns = {}
    for name, count, rivals in zip(
        ("post", "post_handed"), found, (len(owner), ends - starts), strict=True
    ):
        columns[name] = count / most
        columns[name + CHANCE] = own * np.minimum(TOP / np.maximum(rivals, 1), 1) / most
    return pd.DataFrame(columns, targets)


def among_top(own: np.ndarray, scores: np.ndarray) -> float:
    """How many of `own`, which are among `scores`, the top 5 holds on average.

    >>> among_top(np.array([9, 1]), np.array([9, 8, 7, 6, 1, 1, 0]))
    1.5
    """
    scores = scores[scores >= own.min()]
    if len(scores) <= TOP:
        return float(len(own))
    last = np.partition(scores, -TOP)[-TOP]
    places_left = (TOP - np.count_nonzero(scores > last)) / np.count_nonzero(scores == last)
    return float(np.count_nonzero(own > last) + np.count_nonzero(own == last) * places_left)
