"""Exposure: how much of a person an attacker finds, however the accounts are named or merged.

Every attack gives *findings*: a frame with the columns user (as the source's code), measure, value
and chance, which is what blind guessing scores. Ties are shared evenly, so values may be fractions.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.errors import InputError, Seed, random_source, whole_number
from ppfm.tagging.arrays import divide_rows, indicator_matrix, one_hot, ranks_within
from ppfm.tagging.attacks.base import Attack, Scorer, blocks, top_k_hits
from ppfm.tagging.attacks.learned import LearnedLinker
from ppfm.tagging.attacks.profiles import friend_graph
from ppfm.tagging.attacks.ssib import SSIB
from ppfm.tagging.folksonomy import Folksonomy, require_tags
from ppfm.tagging.protecting import protect
from ppfm.tagging.protections.base import Release
from ppfm.tagging.protocol import draw_users, restrict, splittable
from ppfm.tagging.published import Knowledge, Published, Search, other_posts

TOP = 5
NEIGHBOURS = 100  # the posts from which an attacker guesses a person's further tags
BLIND, BY_SETS = "blind guessing", "post ranking by tag sets"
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
        self.source = tags
        random = random_source(seed)
        able = splittable(tags, how, min_posts)
        chosen = draw_users(able, whole_number(targets, "targets"), random)
        self.knowledge = other_posts(tags, how, chosen, random)

    def of(
        self, release: Release | None = None, attack: Attack | None = None, sees_edits: bool = True
    ) -> pd.DataFrame:
        """The MEASURES of each target with something left to find. By default BM25 attacks.

        With `sees_edits`, the attacker also knows how the release would show the known posts.
        """
        search = Search(self.knowledge, Published(self.source, release))
        if not len(search.targets):
            return pd.DataFrame(columns=list(MEASURES), dtype=float)
        accounts = pd.concat([linked(search, attack or SSIB()), handed(search.published)])
        table = accounts.pivot(index="user", columns="measure", values="value").loc[search.targets]
        for measure, found in ranked_posts(search, sees_edits).groupby("measure"):
            by_attack = found.pivot(index="user", columns="attack", values="value")
            table[measure] = by_attack[by_attack.mean().idxmax()]
        return table[list(MEASURES)].set_axis(self.source.users[search.targets])


def _findings(
    published: Published, users: np.ndarray, accounts: int, **values: Any
) -> pd.DataFrame:
    """The `values` of some measures of accounts, for an attacker who chose among `accounts`."""
    chance = {"hit": 1 / accounts, "top5": min(TOP / accounts, 1)}
    chance["account"] = chance["handed"] = published.shares[users].sum(axis=1) / accounts
    return pd.concat(
        pd.DataFrame({"user": users, "measure": name, "value": value, "chance": chance[name]})
        for name, value in values.items()
    )


def handed(published: Published) -> pd.DataFrame:
    """Account exposure of each published user, if the attacker is told the user's account."""
    users = np.flatnonzero(published.home >= 0)
    shares = published.shares[users, published.home[users]]
    return _findings(published, users, len(published.sizes), handed=shares)


def looked_up(published: Published, kinds: list[str], random: np.random.Generator) -> pd.DataFrame:
    """Every published user's risk from one post that the attacker has seen, averaged over posts.

    The attacker prefers the account with the largest share of posts that match it in `kinds`.
    """
    author = published.author
    accounts = len(published.sizes)
    classes = published.classes(kinds)
    home = published.home[author]
    pair, keys = pd.factorize(classes * accounts + published.account)
    post_class, account = np.divmod(keys, accounts)
    share = np.bincount(pair) / published.sizes[account]
    at = pd.Index(keys).get_indexer(classes * accounts + home)
    by_class = pd.Series(-share).groupby(post_class)
    first, last = (by_class.rank(method=end).to_numpy()[at] for end in ("min", "max"))
    hit, top5 = (np.clip((n + 1 - first) / (last - first + 1), 0, 1) * (at >= 0) for n in (1, TOP))
    # Where posts are dealt, a wrong account can hold some of the person's too.
    best = ranks_within(post_class, -share, random.random(len(share))) == 0
    chosen = pd.Series(account[best], post_class[best])[classes].to_numpy()
    wrong = published.shares[author, chosen] * (chosen != home)
    exposed = hit * published.shares[author, home] + wrong
    found = pd.DataFrame({"hit": hit, "top5": top5, "account": exposed}).groupby(author).mean()
    return _findings(published, found.index.to_numpy(), accounts, **found)


def ranked_accounts(search: Search, scorer: Scorer) -> pd.DataFrame:
    """Hit rates, and the share of the top account's posts that are the target's."""
    published, targets = search.published, search.targets
    hit, top5, account = np.empty((3, len(targets)))
    for block in blocks(len(targets), len(published.sizes)):
        users = targets[block]
        scores = np.full((len(users), len(published.sizes)), -np.inf)
        scores[:, search.accounts] = scorer(block)
        hit[block], top5[block] = top_k_hits(scores, published.home[users], np.array([1, TOP]))
        best = scores == scores.max(axis=1, keepdims=True)
        account[block] = (published.shares[users] * best).sum(axis=1) / best.sum(axis=1)
    found = _findings(published, targets, len(search.accounts), hit=hit, top5=top5, account=account)
    return found.assign(posts_known=search.posts_known[found.index])


def linked(search: Search, attack: Attack) -> pd.DataFrame:
    """The findings of an attack that links known users to released ones."""
    homes = pd.Index(search.published.home[search.targets])
    if isinstance(attack, LearnedLinker) and homes.has_duplicates:
        attack = copy(attack)
        attack.joint = False  # the targets do not compete for accounts
    return ranked_accounts(search, attack.scorer(*search.sides))


def similar_accounts(search: Search) -> Iterator[tuple[str, str, Scorer]]:
    """Each attack on accounts that needs no training: its name, its one clue, and its scorer."""
    published = search.published
    kinds = list(published.clues)
    for clue in ["", *kinds]:
        known, posts = search.profiles([clue] if clue else kinds)
        yield f"similar {clue or 'posts'}", clue, cosine(known, search.by_account(posts))
    if published.release and (interests := published.release.interests) is not None:
        codes = published.tags.codes
        at = codes.users.get_indexer(interests.index), codes.tags.get_indexer(interests)
        listed = indicator_matrix(*at, (len(codes.users), len(codes.tags)))[search.accounts]
        yield "published interests", "", cosine(search.profiles(["tags"])[0], listed)
    if search.sides[0].friends is not None:
        # A target's known friends are not their published ones, but are often friends with those.
        count = len(search.targets)
        graph = friend_graph(*search.sides)[:, count:]
        accounts = len(search.accounts)
        alike = cosine(graph[:count] @ graph[count:], graph[count : count + accounts])
        known = graph[:count, :accounts]  # whom the target therefore cannot be
        yield "shared friends", "friends", lambda at: np.where(known[at].toarray(), -1, alike(at))


def ranked_posts(search: Search, sees_edits: bool = True) -> pd.DataFrame:
    """For each `attack` on posts, how many of its top 5 are the target's, of the most possible.

    "post" ranks all posts, whatever their account, and "post_handed" those of the right account.
    """
    published = search.published
    rows = []
    author = published.author[search.shown]
    account = published.account[search.shown]
    for user, rankings in zip(search.targets, _rankings(search, sees_edits), strict=True):
        theirs = np.flatnonzero(author == user)
        inside = account == published.home[user]
        both = theirs[inside[theirs]]
        choices = {"post": (theirs, slice(None)), "post_handed": (both, inside)}
        for measure, (own, among) in choices.items():
            found = {
                attack: among_top(scores[own], scores[among]) / min(len(theirs), TOP)
                for attack, scores in rankings.items()
            }
            for attack, value in found.items():
                rows.append((attack, user, measure, value, found[BLIND]))
    return pd.DataFrame(rows, columns=["attack", "user", "measure", "value", "chance"])


def _rankings(search: Search, sees_edits: bool) -> Iterator[dict[str, np.ndarray]]:
    """Target by target, each attack's scores for the posts shown."""
    published, shown = search.published, search.shown
    # Nobody posts a resource twice, so a known resource would point to other people's posts.
    kinds = [kind for kind in published.clues if kind != "resources"]
    known, tags = search.profiles(["tags"])
    by_tags = cosine(known, tags)
    by_clues = likelihood_ratio(*search.profiles(kinds))
    # A name or a token joins a post to the other posts on its resource, and so to their tags.
    resources = search.profiles(["resources"])[1]
    by_resource = cosine(known, (resources @ (resources.T @ tags)).tocsr())
    # An attacker who knows the method can tell what the known posts are cut down to.
    classes = published.classes(kinds)
    shape = search.knows.shape[1], classes.max() + 1
    seen = search.knows @ indicator_matrix(published.original, classes, shape)
    crowd = np.bincount(classes[shown])[classes[shown]].astype(np.float32)
    by_name = _taste_for_resources(search)
    for block in blocks(len(search.targets), len(shown)):
        alike, named = by_tags(block), by_name(block)
        # Likeness misleads where people never repeat themselves, and guessing is always open.
        scores = {
            BLIND: np.zeros_like(alike),
            "post ranking by tags": alike,
            "post ranking by all clues": by_clues(block),
            "post ranking by named resources": named * alike,
        }
        if sees_edits:
            scores[BY_SETS] = (seen[block].toarray()[:, classes[shown]] + alike / 1000) / crowd
            scores[f"{BY_SETS} and named resources"] = named * scores[BY_SETS]
            scores[f"{BY_SETS} and linked posts"] = by_resource(block) * scores[BY_SETS]
        for row in range(len(alike)):
            yield {attack: each[row] for attack, each in scores.items()}


def _taste_for_resources(search: Search) -> Scorer:
    """How much likelier a target is than most people to have posted on each post's resource.

    The attacker knows which named resources go together, from everybody else's original posts.
    """
    published = search.published
    codes = published.source.codes
    on = one_hot(codes.post_resource)
    known = search.knows @ on
    posted = one_hot(codes.post_user).T.tocsr() @ on
    alike = cosine(known, posted)
    resource = published.resource[search.shown]
    is_named = ~published.has_token[search.shown] & (resource >= 0)
    named, column = np.unique(resource[is_named], return_inverse=True)
    posted, known = posted[:, named], known[:, named]
    people = posted.sum(axis=0)

    def scorer(rows: slice) -> np.ndarray:
        likeness = alike(rows)
        targets = search.targets[rows]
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
    source, release = published.source, published.release
    authors = source.codes.post_user
    # A tenth at most, so that the two versions differ in little else.
    people = random.permutation(np.unique(authors[knowledge.posts]))[: len(source.users) // 10]
    if len(people) < 2:
        return {}
    without = published
    is_theirs = np.isin(authors, people)
    if release:
        others = restrict(source, source.users.delete(people))
        try:
            made = protect(others, release.protection, random)
        except InputError:  # too few are left to protect
            return {}
        without = Published(source, replace(made, kept=release.kept))  # as if of the source
    posts = knowledge.posts[is_theirs[knowledge.posts]]
    members = _guessed(published, Knowledge(posts, knowledge.hidden))
    control = _guessed(without, Knowledge(posts, knowledge.hidden | is_theirs))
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


def _guessed(published: Published, knowledge: Knowledge) -> pd.DataFrame:
    """For each way to guess five further tags, the share of the guesses that each target uses."""
    search = Search(knowledge, published, everybody=True)
    known, posts = search.profiles(["tags"])
    theirs = one_hot(published.source.codes.post_user)[:, search.targets].T.tocsr()
    used = theirs @ published.clues["tags"][1]
    found = {}
    for name, rows, most in (
        ("the likeliest account", search.by_account(posts), 1),
        ("the likeliest posts", posts, NEIGHBOURS),
    ):
        alike = cosine(known, rows)
        count = min(most, rows.shape[0])
        found[name] = np.zeros(len(search.targets))
        for target in range(len(search.targets) if count else 0):
            near = np.argpartition(-alike(slice(target, target + 1))[0], count - 1)[:count]
            counts = rows[near].sum(axis=0)
            counts[known[[target]].indices] = 0
            right = counts[used[[target]].indices]
            found[name][target] = among_top(right[right > 0], counts) / TOP
    return pd.DataFrame(found, search.targets)


def among_top(own: np.ndarray, scores: np.ndarray) -> float:
    """How many of `own`, which are among `scores`, the top 5 holds on average.

    >>> float(among_top(np.array([9, 1]), np.array([9, 8, 7, 6, 1, 1, 0])))
    1.5
    """
    found = 0.0
    for score in np.unique(own)[::-1]:
        if (places_left := TOP - np.count_nonzero(scores > score)) <= 0:
            break
        found += np.sum(own == score) * min(places_left / np.count_nonzero(scores == score), 1)
    return found


def cosine(known: sparse.csr_array, candidates: sparse.csr_array) -> Scorer:
    """TF-IDF cosine of counts of clues, but for the known side's length, which moves no rank."""
    having = np.bincount(candidates.indices, minlength=candidates.shape[1])
    idf = np.log1p(candidates.shape[0] / np.maximum(having, 1)).astype(np.float32)
    known = (known.log1p() * idf).tocsr()
    candidates = (candidates.log1p() * idf).tocsr()
    by_clue = divide_rows(candidates, np.sqrt(candidates.power(2).sum(axis=1))).T.tocsr()
    return lambda rows: (known[rows] @ by_clue).toarray()


def likelihood_ratio(known: sparse.csr_array, posts: sparse.csr_array) -> Scorer:
    """How much likelier a post's clues are if half of them come from the known ones.

    Unlike a cosine, this counts every unfamiliar clue against a post. The clues of a post are far
    from independent, so their sum is divided by the root of their number.
    """
    usual = (np.bincount(posts.indices, minlength=posts.shape[1]) + 0.5) / max(posts.nnz, 1)
    gains = (divide_rows(known) / usual).tocsr().log1p().astype(np.float32)
    root = np.sqrt(np.diff(posts.indptr), dtype=np.float32)
    by_clue = divide_rows(posts, root).T.tocsr()
    cost = np.float32(np.log(2)) * root
    return lambda rows: (gains[rows] @ by_clue).toarray() - cost
