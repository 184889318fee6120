"""Exposure: how much of a person an attacker finds, however the accounts are named or merged.

Each measure is a frame with a row a target. Beside each column stands its chance level, under the
same name and CHANCE. Ties are shared evenly, so a value may be a fraction.
"""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.errors import InputError, Seed, random_source, whole_number
from ppfm.tagging.arrays import (
    count_matrix,
    divide_rows,
    indicator_matrix,
    ranks_within,
    with_values,
)
from ppfm.tagging.attacks.base import Attack, Scorer, blocks, top_k_hits
from ppfm.tagging.attacks.learned import LearnedLinker
from ppfm.tagging.attacks.ssib import SSIB
from ppfm.tagging.folksonomy import Folksonomy, require_tags
from ppfm.tagging.protections.base import Release, publish
from ppfm.tagging.protocol import draw_users, restrict, splittable
from ppfm.tagging.published import Knowledge, Published, Search, other_posts

TOP = 5
NEIGHBOURS = 100  # the posts from which an attacker guesses a person's further tags
CHANCE = " by chance"
BY_SETS = "post ranking by tag sets"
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
        self.source, random = tags, random_source(seed)
        able = splittable(tags, how, min_posts)
        chosen = draw_users(able, whole_number(targets, "targets"), random)
        self.knowledge = other_posts(tags, how, tags.users.get_indexer(chosen), random)

    def of(
        self, release: Release | None = None, attack: Attack | None = None, sees_edits: bool = True
    ) -> pd.DataFrame:
        """The MEASURES of each target with something left to find. By default BM25 attacks.

        With `sees_edits`, the attacker also knows how the release would show the known posts.
        """
        search = Search(self.knowledge, Published(self.source, release))
        found = attacked(search, attack or SSIB()).join(handed(search.published))
        rankings = [f for n, f in post_exposures(search).items() if sees_edits or BY_SETS not in n]
        for name in ("post", "post_handed"):
            found = found.join(
                max(rankings, key=lambda each: each[name].mean())[[name, name + CHANCE]]
            )
        return found.set_axis(self.source.users[found.index])


def attacked(search: Search, attack: Attack) -> pd.DataFrame:
    """The measures of accounts, for an attack that links known users to released ones."""
    if not len(search.targets):
        return _named(search.published, search.targets, np.empty((3, 0)), 1)
    homes = search.published.home[search.targets]
    if isinstance(attack, LearnedLinker) and len(np.unique(homes)) < len(homes):
        attack = copy(attack)
        attack.joint = False  # the queries do not compete for accounts
    scorer = attack.scorer(search.known, search.released)
    return account_exposure(search.published, search.targets, scorer, search.released.users)


def account_exposure(
    published: Published, targets: np.ndarray, scorer: Scorer, accounts: np.ndarray | pd.Index
) -> pd.DataFrame:
    """Hit rates, and the share of the top account's posts that are the target's."""
    found, count = np.empty((3, len(targets))), len(published.account_sizes)
    for block in blocks(len(targets), count):
        users = targets[block]
        scores = np.full((len(users), count), -np.inf)
        scores[:, accounts] = scorer(block)
        found[:2, block] = top_k_hits(scores, published.home[users], np.array([1, TOP]))
        best = scores == scores.max(axis=1, keepdims=True)
        found[2, block] = (published.shares[users] * best).sum(axis=1) / best.sum(axis=1)
    return _named(published, targets, found, max(len(accounts), 1))


def _named(
    published: Published, users: np.ndarray, found: np.ndarray, accounts: int
) -> pd.DataFrame:
    chance = 1 / accounts, min(TOP / accounts, 1), published.shares[users].sum(axis=1) / accounts
    names = [name + end for end in ("", CHANCE) for name in ("hit", "top5", "account")]
    return pd.DataFrame(dict(zip(names, [*found, *chance], strict=True)), users)


def handed(published: Published) -> pd.DataFrame:
    """Account exposure of each published user, if the attacker is told the user's account."""
    users = np.flatnonzero(published.home >= 0)
    chance = published.shares[users].sum(axis=1) / len(published.account_sizes)
    shares = published.shares[users, published.home[users]]
    return pd.DataFrame({"handed": shares, "handed" + CHANCE: chance}, users)


def looked_up(
    published: Published, classes: np.ndarray, random: np.random.Generator
) -> pd.DataFrame:
    """Every published user's risk from one post that the attacker has seen, averaged over posts.

    The attacker prefers the account with the largest share of posts in that post's class.
    """
    author, home, accounts = published.author, published.home, len(published.account_sizes)
    pair, keys = pd.factorize(classes * accounts + published.account)
    post_class, account = np.divmod(keys, accounts)
    share = np.bincount(pair) / published.account_sizes[account]
    at = pd.Index(keys).get_indexer(classes * accounts + home[author])
    first, last = (
        pd.Series(-share).groupby(post_class).rank(method=end).to_numpy()[at]
        for end in ("min", "max")
    )
    hit, top5 = (np.clip((n + 1 - first) / (last - first + 1), 0, 1) * (at >= 0) for n in (1, TOP))
    # Where posts are dealt, a wrong account can hold some of the person's too.
    chosen = np.empty(classes.max() + 1, int)
    best = ranks_within(post_class, -share, random.random(len(share))) == 0
    chosen[post_class[best]] = account[best]
    wrong = published.shares[author, chosen[classes]] * (chosen[classes] != home[author])
    exposed = hit * published.shares[author, home[author]] + wrong
    found = pd.DataFrame(np.c_[hit, top5, exposed]).groupby(author).mean()
    return _named(published, found.index.to_numpy(), found.to_numpy().T, accounts)


def similar_accounts(search: Search) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Each attack on accounts that needs no training: its name, its one clue, and its results."""
    published, kinds = search.published, list(search.published.clues)

    def measured(scorer: Scorer) -> pd.DataFrame:
        return account_exposure(published, search.targets, scorer, search.accounts)

    for clue in ["", *kinds]:
        known, posts = search.profiles([clue] if clue else kinds)
        yield f"similar {clue or 'posts'}", clue, measured(cosine(known, search.by_account(posts)))
    if published.release and (interests := published.release.interests) is not None:
        codes = published.tags.codes
        at = codes.users.get_indexer(interests.index), codes.tags.get_indexer(interests)
        listed = indicator_matrix(*at, (len(codes.users), len(codes.tags)))[search.accounts]
        yield "published interests", "", measured(cosine(search.profiles(["tags"])[0], listed))
    if len(search.targets) and search.known.friends is not None:
        # A target's known friends are not their published ones, but are often friends with those.
        count = len(published.account_sizes)
        told, shown = (np.asarray(side.friends, int) for side in (search.known, search.released))
        told, shown = (np.vstack([pairs, pairs[:, ::-1]]).T for pairs in (told, shown))
        graph = indicator_matrix(shown[0], shown[1], (count, count))
        friends = indicator_matrix(-1 - told[0], told[1], (len(search.targets), count))
        alike, ruled_out = (
            cosine(friends @ graph, graph[search.accounts]),
            friends[:, search.accounts],
        )
        yield (
            "shared friends",
            "friends",
            measured(lambda rows: np.where(ruled_out[rows].toarray(), -1, alike(rows))),
        )


def post_exposures(search: Search) -> dict[str, pd.DataFrame]:
    """For each way to rank posts, how many of the top 5 are the target's, of the most possible.

    "post" ranks all posts, whatever their account, and "post_handed" those of the right account.
    """
    published, targets = search.published, search.targets
    author, account = published.author[search.shown], published.account[search.shown]
    own = np.bincount(author, minlength=len(published.home))[targets]
    # Likeness misleads where people never repeat themselves, and no attacker need do that badly.
    found = {"blind guessing": np.zeros((2, len(targets)))}
    for block, rankings in _rankings(search):
        for row, target in enumerate(targets[block]):
            theirs = np.flatnonzero(author == target)
            inside = np.flatnonzero(account == published.home[target])
            both = inside[author[inside] == target]
            found["blind guessing"][:, block.start + row] = (
                len(theirs) * min(TOP / len(author), 1),
                len(both) * min(TOP / max(len(inside), 1), 1),
            )
            for name, scores in rankings.items():
                ranked = scores[row]
                found.setdefault(name, np.zeros((2, len(targets))))[:, block.start + row] = (
                    among_top(ranked[theirs], ranked),
                    among_top(ranked[both], ranked[inside]),
                )
    names = [name + end for end in ("", CHANCE) for name in ("post", "post_handed")]
    chance, most = found["blind guessing"], np.minimum(own, TOP)
    return {
        name: pd.DataFrame((np.vstack([counts, chance]) / most).T, targets, names)
        for name, counts in found.items()
    }


def _rankings(search: Search) -> Iterator[tuple[slice, dict[str, np.ndarray]]]:
    """Block by block, each ranking's scores for the posts shown."""
    published, shown = search.published, search.shown
    # Nobody posts a resource twice, so a known resource would point to other people's posts.
    kinds = [kind for kind in published.clues if kind != "resources"]
    known, tags = search.profiles(["tags"])
    by_tags, by_clues = cosine(known, tags), likelihood_ratio(*search.profiles(kinds))
    # A name or a token joins a post to the other posts on its resource, and so to their tags.
    resources = search.profiles(["resources"])[1]
    by_resource = cosine(known, (resources @ (resources.T @ tags)).tocsr())
    # An attacker who knows the method can tell what the known posts are cut down to.
    classes = published.classes(kinds)
    seen = search.knows @ count_matrix(
        published.original, classes, (search.knows.shape[1], classes.max() + 1), np.float32
    )
    crowd = np.bincount(classes[shown])[classes[shown]].astype(np.float32)
    by_name = _taste_for_resources(search)
    for block in blocks(len(search.targets), max(len(shown), 1)):
        alike, named, linked = by_tags(block), by_name(block), by_resource(block)
        in_class = (seen[block].toarray()[:, classes[shown]] + alike / 1000) / crowd
        yield (
            block,
            {
                "post ranking by tags": alike,
                "post ranking by all clues": by_clues(block),
                BY_SETS: in_class,
                "post ranking by named resources": named * alike,
                f"{BY_SETS} and named resources": named * in_class,
                f"{BY_SETS} and linked posts": linked * in_class,
            },
        )


def _taste_for_resources(search: Search) -> Scorer:
    """How much likelier a target is than most people to have posted on each post's resource.

    The attacker knows which named resources go together, from everybody else's original posts.
    """
    published, codes = search.published, search.published.source.codes
    shape = len(codes.post_row), len(codes.resources)
    known = search.knows @ indicator_matrix(np.arange(shape[0]), codes.post_resource, shape)
    posted = indicator_matrix(codes.post_user, codes.post_resource, (len(codes.users), shape[1]))
    alike, people = cosine(known, posted), posted.sum(axis=0)
    resource = published.resource[search.shown]
    is_named = ~published.renamed[published.row[search.shown]] & (resource >= 0)
    named, column = np.unique(resource[is_named], return_inverse=True)
    posted, known, people = posted[:, named], known[:, named], people[named]

    def scorer(rows: slice) -> np.ndarray:
        likeness, targets = alike(rows), search.targets[rows]
        likeness[np.arange(len(targets)), targets] = 0
        usual = likeness.mean(axis=1, keepdims=True) + 1e-9
        lift = (likeness @ posted + usual) / (people + 1) / usual
        scores = np.ones((len(targets), len(resource)), np.float32)
        scores[:, is_named] = np.where(known[rows].toarray(), 0, lift)[:, column]
        return scores

    return scorer


def inference(
    published: Published, knowledge: Knowledge, random: np.random.Generator
) -> dict[str, Any]:
    """Guess some people's further tags from what is published, and from a version without them.

    Empty if there are too few users for that. The attack with the greatest excess counts.
    """
    source, release, authors = published.source, published.release, published.source.codes.post_user
    # A tenth at most, so that the two versions differ in little else.
    people = random.permutation(np.unique(authors[knowledge.posts]))[: len(source.users) // 10]
    if len(people) < 2:
        return {}
    without, is_theirs = published, np.isin(authors, people)
    if release:
        try:
            draft = release.protection.draft(restrict(source, source.users.delete(people)), random)
            without = Published(source, publish(source, draft, "", release.protection, random))
        except InputError:  # too few are left to protect
            return {}
    posts = knowledge.posts[is_theirs[knowledge.posts]]
    members, control = (
        _guessed(Search(Knowledge(posts, hidden), version, everybody=True))
        for version, hidden in (
            (published, knowledge.hidden),
            (without, knowledge.hidden | is_theirs),
        )
    )
    attack = (members - control).mean().idxmax()
    excess = (members - control)[attack]
    return {
        "members": members[attack].mean(),
        "control": control[attack].mean(),
        "excess": excess.mean(),
        "low": excess.mean() - 1.96 * excess.sem(),
        "high": excess.mean() + 1.96 * excess.sem(),
        "users": len(excess),
        "attack": attack,
    }


def _guessed(search: Search) -> pd.DataFrame:
    """For each way to guess five further tags, the share of the guesses that each target uses."""
    published, authors = search.published, search.published.source.codes.post_user
    known, posts = search.profiles(["tags"])
    theirs = count_matrix(authors, np.arange(len(authors)), (len(published.home), len(authors)))
    used = theirs[search.targets] @ published.clues["tags"][1]
    found = {}
    for name, rows, most in (
        ("the likeliest account", search.by_account(posts), 1),
        ("the likeliest posts", posts, NEIGHBOURS),
    ):
        alike, count = cosine(known, rows), min(most, rows.shape[0])
        found[name] = np.zeros(len(search.targets))
        for block in blocks(len(search.targets), max(*rows.shape)) if count else ():
            near = np.argpartition(-alike(block), count - 1)[:, :count]
            at = np.arange(near.size) // count, near.ravel()
            counts = (indicator_matrix(*at, (len(near), rows.shape[0])) @ rows).toarray()
            counts[known[block].nonzero()] = 0
            found[name][block] = [
                among_top(each[(each > 0) & (right > 0)], each[each > 0]) / TOP
                for each, right in zip(counts, used[block].toarray(), strict=True)
            ]
    return pd.DataFrame(found, search.targets)


def among_top(own: np.ndarray, scores: np.ndarray) -> float:
    """How many of `own`, which are among `scores`, the top 5 holds on average.

    >>> among_top(np.array([9, 1]), np.array([9, 8, 7, 6, 1, 1, 0]))
    1.5
    """
    if not len(own) or np.count_nonzero(scores > own.max()) >= TOP:
        return 0.0
    scores = scores[scores >= np.sort(own)[-TOP:][0]]
    if len(scores) <= TOP:
        return float(min(len(own), TOP))
    last = np.partition(scores, -TOP)[-TOP]
    places_left = (TOP - np.count_nonzero(scores > last)) / np.count_nonzero(scores == last)
    return float(np.count_nonzero(own > last) + np.count_nonzero(own == last) * places_left)


def cosine(known: sparse.csr_array, candidates: sparse.csr_array) -> Scorer:
    """TF-IDF cosine of counts of clues, but for the known side's length, which moves no rank."""
    having = np.bincount(candidates.indices, minlength=candidates.shape[1])
    idf = np.log1p(candidates.shape[0] / np.maximum(having, 1)).astype(np.float32)
    known, candidates = (
        with_values(counts, np.log1p(counts.data) * idf[counts.indices])
        for counts in (known, candidates)
    )
    by_clue = divide_rows(candidates, np.sqrt(candidates.power(2).sum(axis=1))).T.tocsr()
    return lambda rows: (known[rows] @ by_clue).toarray()


def likelihood_ratio(known: sparse.csr_array, posts: sparse.csr_array) -> Scorer:
    """How much likelier a post's clues are if half of them come from the known ones.

    Unlike a cosine, this counts every unfamiliar clue against a post. The clues of a post are far
    from independent, so their sum is divided by the root of their number.
    """
    usual = (np.bincount(posts.indices, minlength=posts.shape[1]) + 0.5) / max(posts.nnz, 1)
    own = divide_rows(known)
    gains = with_values(own, np.log1p(own.data / usual[own.indices]).astype(np.float32))
    root = np.sqrt(np.diff(posts.indptr), dtype=np.float32)
    by_clue, cost = divide_rows(posts, root).T.tocsr(), np.float32(np.log(2)) * root
    return lambda rows: (gains[rows] @ by_clue).toarray() - cost
