"""Exposure: how much of a person an attacker finds, however the accounts are named or merged.

A `Search` sets an attacker's `Knowledge` against what is `Published`. Every attack on it gives
*findings*: a frame with the columns user, measure, value and chance, which is what blind guessing
scores. Users are the source's codes. Ties are shared evenly, so a value may be a fraction.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.errors import InputError, Seed, random_source, whole_number
from ppfm.tagging.arrays import count_matrix, divide_rows, indicator_matrix, ranks_within
from ppfm.tagging.attacks.base import Attack, Scorer, blocks, top_k_hits
from ppfm.tagging.attacks.learned import LearnedLinker
from ppfm.tagging.attacks.profiles import nearest_centres
from ppfm.tagging.attacks.ssib import SSIB
from ppfm.tagging.folksonomy import PLACE, Folksonomy, require_tags
from ppfm.tagging.protecting import protect
from ppfm.tagging.protections.base import Release
from ppfm.tagging.protocol import cut, draw_users, restrict, splittable

TOP = 5
NEIGHBOURS = 100  # the posts from which an attacker guesses a person's further tags
BLIND, BY_SETS = "blind guessing", "post ranking by tag sets"
CLUES = ("tags", "resources", "sites", "times", "places")
COLUMNS = {"tags": ["tag"], "resources": ["resource"], "times": ["time"], "places": PLACE}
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


class Published:
    """The `source` as it is, or a `release` of it, with each post traced to its author.

    Posts are told apart by their true authors, even where two people in one account tagged one
    resource. That can only flatter the attacker.
    """

    def __init__(self, source: Folksonomy, release: Release | None = None) -> None:
        self.source, self.release = source, release
        codes = source.codes
        self.tags = release.tags if release else source
        origin = release.origin if release else source.to_pandas()
        self.post = origin.groupby(["user", "resource"], sort=False).ngroup().to_numpy()  # of a row
        first = ~pd.Index(self.post).duplicated()
        self.author = codes.users.get_indexer(origin["user"][first])  # of each post
        self.resource = codes.resources.get_indexer(origin["resource"][first])
        self.account = self.tags.codes.user[first]
        before = release.kept.loc["assignments", "before"] if release else len(source)
        if (self.author < 0).any() or before != len(source):
            raise InputError("The release was made from other tags. Give those instead.")
        in_source = pd.MultiIndex.from_arrays([codes.post_user, codes.post_resource])
        pairs = pd.MultiIndex.from_arrays([self.author, self.resource])
        self.original = in_source.get_indexer(pairs)  # or -1 for an invented post
        shown_as = codes.resources.get_indexer(self.tags.to_pandas()["resource"][first])
        uses_tokens = release is not None and release.protection.uses_tokens
        self.has_token = uses_tokens & (shown_as != self.resource)

        accounts = release.accounts.reindex(codes.users) if release else codes.users
        self.home = self.tags.users.get_indexer(accounts)  # of each user, or -1
        self.sizes = np.bincount(self.account)  # of each account, in posts
        self.shares = count_matrix(self.author, self.account, (len(self.home), len(self.sizes)))
        self.shares.data /= self.sizes[self.shares.indices]  # of each account, by user

    @cached_property
    def clues(self) -> dict[str, tuple[sparse.csr_array, sparse.csr_array]]:
        """For each kind that is published, posts × clues: for these posts, and for the source's."""
        found = {}
        codes = self.source.codes
        for kind in CLUES:
            posts, values = _clues(self.tags, self.post, kind)
            clue, names = pd.factorize(values)
            if len(names):
                ours = indicator_matrix(posts, clue, (len(self.author), len(names)))
                posts, values = _clues(self.source, codes.post, kind)
                clue = pd.Index(names).get_indexer(values)
                found[kind] = ours, indicator_matrix(posts, clue, (len(codes.post_row), len(names)))
        return found

    def classes(self, kinds: list[str]) -> np.ndarray:
        """A number for each post, the same for posts that agree exactly in these kinds of clue.

        Tokens all look alike here. Any other new name, and any random edit, is taken to be known.
        """
        resources = np.where(self.has_token[self.post], -1, self.tags.codes.resource)
        frame = self.tags.to_pandas().assign(resource=resources)
        columns = [column for kind in kinds for column in COLUMNS.get(kind, [])]
        value = frame.groupby(columns, sort=False, dropna=False).ngroup().to_numpy()
        has = indicator_matrix(self.post, value, (len(self.author), value.max() + 1))
        sums = np.add.reduceat(pd.util.hash_array(has.indices + 1), has.indptr[:-1])
        return pd.factorize(sums)[0]


def _clues(tags: Folksonomy, post: np.ndarray, kind: str) -> tuple[np.ndarray, Any]:
    """Posts, and a clue of this `kind` that each shows.

    Times and places count at several grains, so that an exact time still meets its month.
    """
    frame = tags.to_pandas()
    if kind == "tags":
        return post, frame["tag"]
    posts, rows = np.unique(post, return_index=True)
    names = frame["resource"].iloc[rows].astype(str)
    if kind == "resources":
        return posts, names
    if kind == "sites":  # the host of a URL, or the first folder of a path
        sites = names.str.replace(r"^((?:\w+://)?[^/]*).*", r"\1", regex=True)
        return posts, sites.where(names.str.contains("/", regex=False))
    grains = []
    if kind == "times" and "time" in frame:
        times = frame["time"].to_numpy()[rows]
        for unit in ("M", "D", "h"):
            period = times.astype(f"datetime64[{unit}]").astype(int)
            grains.append(np.where(np.isnat(times), np.nan, period))
    if kind == "places" and "latitude" in frame:
        north, east = frame[PLACE].to_numpy(float)[rows].T
        grains.append(np.where(np.isnan(north), np.nan, nearest_centres(north, east)))
        grains.append(np.round(100 * north) * 100_000 + np.round(100 * east))  # about a kilometre
    numbers = [len(grains) * values + grain for grain, values in enumerate(grains)]  # kept apart
    return np.tile(posts, len(grains)), np.ravel(numbers)


class Knowledge(NamedTuple):
    """What an attacker knows of each target, in the source's codes."""

    posts: np.ndarray  # as they were before any protection
    hidden: np.ndarray  # for each post, whether it is taken out of what is published
    friends: np.ndarray | None = None  # pairs that the attacker knows
    published_friends: np.ndarray | None = None
    posts_known: np.ndarray | int = 0  # on a curve, the point at which each of `posts` is known


def other_posts(
    source: Folksonomy, how: str, targets: pd.Index, random: np.random.Generator
) -> Knowledge:
    """Posts that are not in the release: those that the split `how` holds back, in random order."""
    parts = cut(source, how, source.users.isin(targets), random)
    posts = random.permutation(np.unique(source.codes.post[parts.known]))
    hidden = np.bincount(source.codes.post, parts.released) == 0
    return Knowledge(posts, hidden, parts.known_friends, parts.released_friends)


def one_post(published: Published, targets: pd.Index, random: np.random.Generator) -> Knowledge:
    """One post of each target, drawn from those that are published. The others are to be found."""
    codes = published.source.codes
    able = np.flatnonzero(codes.users.isin(targets)[published.author] & (published.original >= 0))
    drawn = able[ranks_within(published.author[able], random.random(len(able))) == 0]
    posts = published.original[drawn]
    return Knowledge(posts, np.isin(np.arange(len(codes.post_row)), posts))


class Search:
    """Knowledge set against what is published, from which the hidden posts are gone.

    A user with nothing left to find is no target: counting them as safe would dilute the risk.
    With `everybody` they stay, as a control group must.
    """

    def __init__(self, knowledge: Knowledge, published: Published, everybody: bool = False) -> None:
        self.knowledge, self.published = knowledge, published
        codes = published.source.codes
        self.shown = np.flatnonzero(~np.append(knowledge.hidden, False)[published.original])
        self.accounts = pd.unique(published.account[self.shown])  # that have a post left
        authors = codes.post_user[knowledge.posts]
        kept = np.isin(authors, published.author[self.shown]) | everybody
        # On a curve, a user is a target once for each of its points.
        queries = (knowledge.posts_known * len(codes.users) + authors)[kept]
        queries, query = np.unique(queries, return_inverse=True)
        self.posts_known, self.targets = np.divmod(queries, len(codes.users))
        shape = len(queries), len(codes.post_row)
        self.knows = indicator_matrix(query, knowledge.posts[kept], shape)  # targets × posts

    def profiles(self, kinds: list[str]) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Counts of clues: for each target's known posts together, and for each post shown."""
        ours, theirs = zip(*(self.published.clues[kind] for kind in kinds), strict=True)
        return self.knows @ sparse.hstack(theirs, "csr"), sparse.hstack(ours, "csr")[self.shown]

    def by_account(self, posts: sparse.csr_array) -> sparse.csr_array:
        """The rows of the posts shown, summed for each of `accounts`."""
        account = pd.factorize(self.published.account[self.shown])[0]
        shape = len(self.accounts), len(account)
        return indicator_matrix(account, np.arange(len(account)), shape) @ posts

    @cached_property
    def sides(self) -> tuple[Folksonomy, Folksonomy]:
        """For an attack: the targets, labelled -1, -2 and so on, and `accounts`, both in order."""
        published, source = self.published, self.published.source
        shape = self.knows.shape[1], len(source)
        rows_of_posts = indicator_matrix(source.codes.post, np.arange(len(source)), shape)
        target, rows = (self.knows @ rows_of_posts).nonzero()
        known = source.to_pandas().iloc[rows].assign(user=-1 - target.astype(int))
        released = published.tags.to_pandas().assign(user=published.account[published.post])
        released = released[np.isin(published.post, self.shown)]
        if self.knowledge.friends is None or published.tags.friends is None:
            return Folksonomy(known), Folksonomy(released)
        # Renaming must not pass for protection, so the attacker recognises all other accounts.
        labels = published.home.copy()
        labels[self.targets] = -1 - np.arange(len(self.targets))
        told, shown = (
            pairs[(published.home[pairs] >= 0).all(axis=1)]
            for pairs in (self.knowledge.friends, self.knowledge.published_friends)
        )
        return Folksonomy(known, labels[told]), Folksonomy(released, published.home[shown])


def _findings(
    published: Published, users: np.ndarray, accounts: int, **values: Any
) -> pd.DataFrame:
    """The `values` of some measures of accounts, for an attacker who chose among `accounts`."""
    share = published.shares[users].sum(axis=1) / accounts
    chance = {
        "hit": 1 / accounts,
        "top5": min(TOP / accounts, 1),
        "account": share,
        "handed": share,
    }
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
        told, shown = (np.asarray(side.friends, int) for side in search.sides)
        count = len(published.sizes)
        graph = indicator_matrix(shown.ravel(), shown[:, ::-1].ravel(), (count, count))
        target = -1 - told.min(axis=1)
        friend = told.max(axis=1)
        friends = indicator_matrix(target, friend, (len(search.targets), count))
        alike = cosine(friends @ graph, graph[search.accounts])
        known = friends[:, search.accounts]
        yield (
            "shared friends",
            "friends",
            lambda rows: np.where(known[rows].toarray(), -1, alike(rows)),
        )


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
    published, codes = search.published, search.published.source.codes
    shape = len(codes.post_row), len(codes.resources)
    known = search.knows @ indicator_matrix(np.arange(shape[0]), codes.post_resource, shape)
    posted = indicator_matrix(codes.post_user, codes.post_resource, (len(codes.users), shape[1]))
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
    authors = published.source.codes.post_user
    known, posts = search.profiles(["tags"])
    theirs = count_matrix(authors, np.arange(len(authors)), (len(published.home), len(authors)))
    used = theirs[search.targets] @ published.clues["tags"][1]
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
