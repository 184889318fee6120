"""Pooling: common tag sets hide each post, and dealing hides which account it belongs to.

docs/releasing-tags.md states the guarantees and their limits.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from tqdm import tqdm

from ppfm.errors import InputError, one_of, whole_number
from ppfm.kernels import kernel
from ppfm.tagging.arrays import count_matrix, indicator_matrix, one_hot, pair_codes, ranks_within
from ppfm.tagging.attacks.base import blocks
from ppfm.tagging.attacks.profiles import administrative_centres, nearest_centres
from ppfm.tagging.folksonomy import LABELS, PLACE, Codes, Folksonomy
from ppfm.tagging.protections.base import MIN_POSTS, TOP, Draft, Protection, Release
from ppfm.tagging.protections.tag_sets import common_sets, tag_ranks

TIMES = {"none": None, "month": "M", "year": "Y"}
SEVERAL = 3  # the people of an account who use each of its interests
SWAPS_A_PERSON, MOST_SWAPS = 2000, 2 * 10**7
ROUNDS, TRIES = 3, 16  # how often each post is dealt, and among how many accounts
CROWDING, RELATED = 30.0, 0.15  # in dealing: the cost of other tags, and the worth of related ones


class Tastes(NamedTuple):
    """What groups are formed by, with a row for each person in the release."""

    favourites: np.ndarray  # their TOP tags, with -1 for one that is not published
    votes: np.ndarray  # how much their taste counts


@dataclass(frozen=True, kw_only=True)
class Pooling(Protection):
    """Each account stands for k to 2k − 1 people, and k or more show whatever a post shows.

    `times` is "none", "month" or "year", and `places` is "none" or "centre".
    """

    k: int = 10
    times: str = "none"
    places: str = "none"
    uses_tokens: ClassVar[bool] = True
    advice: ClassVar[str] = "a larger k, or more users' tags"

    def __post_init__(self) -> None:
        whole_number(self.k, "k", least=2)
        one_of(self.times, "times", TIMES)
        one_of(self.places, "places", ["none", "centre"])

    def draft(self, tags: Folksonomy, random: np.random.Generator) -> Draft:
        # Shuffled, so that no tie is broken by a row's place in the log.
        frame = tags.to_pandas().drop_duplicates(LABELS).sample(frac=1, random_state=random)
        codes = Folksonomy(frame[LABELS]).codes
        k = int(self.k)
        with tqdm(desc="Pooling", total=3, leave=False, disable=None, delay=1) as steps:
            of_user, of_resource = tag_ranks(codes)
            details = self._details(frame.iloc[codes.post_row])
            rows, shown_details = common_sets(codes, of_resource, details, k)
            kept = frame[LABELS].iloc[rows].assign(**shown_details)
            shown = Folksonomy(kept[LABELS]).codes
            steps.update()
            tastes = _tastes(codes, of_user, shown)
            groups = self.group(tastes, random)
            interests = _interests(groups, shown, tastes, min(SEVERAL, k))
            steps.update()
            posts = one_hot(shown.post).T.tocsr() @ one_hot(shown.tag)
            dealt = deal(posts, shown.post_resource, interests, random)
        names, tokens = _names(shown, _shows(kept, shown.post), dealt, k, random)
        group, tag = interests.nonzero()
        return Draft(
            kept,
            groups=groups[shown.user],
            resources=names.iloc[shown.post],
            notes=(f"{tokens:,} of {len(dealt):,} posts have a token for a resource.",),
            dealt=dealt[shown.post],
            interests=pd.Series(shown.tags[tag], group),
        )

    def group(self, tastes: Tastes, random: np.random.Generator) -> np.ndarray:
        """Each person's group. Simulated annealing joins those who have the same favourites."""
        favourites, votes = tastes
        people = np.arange(len(votes))
        groups = int(len(votes) // self.k)
        shape = favourites.max() + 2, len(people)
        fans = count_matrix(favourites.ravel(), people.repeat(TOP), shape)
        swaps = int(min(SWAPS_A_PERSON * votes.sum(), MOST_SWAPS) * min(1, 10 / self.k))
        seated = random.permutation(people)  # the person in seat s is in group s % groups
        for temperature in np.geomspace(0.35, 0.04, 50) * votes.max():
            movers = random.choice(people, swaps // 50 + 10, p=votes / votes.sum())
            _swap(seated, groups, tastes, fans.indptr, fans.indices, movers, temperature, random)
        return np.argsort(seated) % groups

    def check(self, release: Release) -> None:
        if broken := broken_conditions(release, self.k):
            raise InputError(
                f"Pooling could not ensure that {' and '.join(broken)}, so nothing is released. "
                "Try another k."
            )

    def _details(self, posts: pd.DataFrame) -> list[pd.DataFrame]:
        """The time and the place of each post, as far as they were asked for."""
        details = []
        if "time" in posts and (unit := TIMES[self.times]):
            exact = posts["time"].to_numpy()
            cut = exact.astype(f"datetime64[{unit}]").astype(exact.dtype)
            cut[cut == np.datetime64(0, "s")] = np.datetime64("NaT")  # readers take 0 for missing
            details.append(pd.DataFrame({"time": cut}))
        if "latitude" in posts and self.places == "centre":
            nearest = nearest_centres(*posts[PLACE].to_numpy().T)
            details.append(administrative_centres()[PLACE].reindex(nearest))
        return details


def broken_conditions(release: Release, k: int) -> list[str]:
    """What `release` lacks to be pooled with this k, counted afresh as a reader would see it."""
    frame, codes = release.tags.to_pandas(), release.tags.codes
    person, people = pd.factorize(release.origin["user"])
    posts = pd.DataFrame({"shows": _shows(frame, codes.post), "person": person[codes.post_row]})
    named = frame["resource"].to_numpy(object) == release.origin["resource"].to_numpy(object)
    alike = posts.groupby(["shows", codes.post_resource])["person"].transform("nunique")
    crowds = posts.value_counts().groupby("shows").agg(["size", "max", "sum"])
    sizes = release.accounts.value_counts().reindex(codes.users, fill_value=0)
    home = codes.users.get_indexer(release.accounts[people])
    sharing = pd.Series(person).groupby([home[person], codes.tag]).nunique()
    interests = pd.Series() if release.interests is None else release.interests
    at = codes.users.get_indexer(interests.index), codes.tags.get_indexer(interests)
    sharers = sharing.reindex(pd.MultiIndex.from_arrays(at), fill_value=0)
    several = min(SEVERAL, k)
    conditions = {
        f"each account stands for {k} to {2 * k - 1} people": sizes.between(k, 2 * k - 1).all()
        and sizes.sum() == len(people),
        "each post has one author": (person == person[codes.post_row][codes.post]).all(),
        f"{k} people show whatever a post shows": (crowds["size"] >= k).all(),
        f"nobody supplies over 2/{k} of such posts": (crowds["max"] * k <= 2 * crowds["sum"]).all(),
        f"{k} people show the same on a named resource": (alike[named[codes.post_row]] >= k).all(),
        f"{several} of an account's people use each of its interests": (sharers >= several).all(),
    }
    return [condition for condition, holds in conditions.items() if not holds]


def _shows(frame: pd.DataFrame, post: np.ndarray) -> np.ndarray:
    """A number for what each post shows. It sums the rows' hashes, so a repeated row stands out."""
    hashes = pd.util.hash_pandas_object(frame.drop(columns=["user", "resource"]), index=False)
    return pd.factorize(pd.Series(pd.util.hash_array(hashes.to_numpy())).groupby(post).sum())[0]


def deal(
    shown: sparse.csr_array,
    resources: np.ndarray,
    interests: sparse.csr_array,
    random: np.random.Generator,
) -> np.ndarray:
    """An account for each post, such that each account's `interests` become its commonest tags.

    It is given only what is published, a row of tags and a resource for each post, and takes the
    posts in random order. So an account cannot depend on an author.
    """
    order = random.permutation(len(resources))
    by_tag = interests.T.tocsr()
    on = one_hot(resources)
    suited = (by_tag / 1e6 + _related(on.T @ shown, by_tag)).tocsr()
    # Its resource follows a post's tags, so that two posts on one resource can be kept apart.
    posts = sparse.hstack([shown, on], "csr")[order].sorted_indices()
    arrays = ((each.indptr, each.indices, each.data) for each in (posts, interests, suited))
    return _deal(*arrays, random)[np.argsort(order)]


def _related(on_resources: sparse.csr_array, by_tag: sparse.csr_array) -> sparse.csr_array:
    """For each tag, the TRIES accounts whose other interests go with it most, and how much."""
    lists = sparse.vstack([on_resources.sign(), SEVERAL * by_tag.T], "csr")
    uses = lists.power(2).sum(axis=0)
    together = (lists.T @ lists - sparse.diags_array(uses)).tocsr()
    usual = uses / uses.sum() @ by_tag  # all there is to go by for a tag with no company
    best = min(TRIES, len(usual))
    parts = []
    for block in blocks(*by_tag.shape):
        counts = together[block]
        chances = ((counts @ by_tag).toarray() + 10 * usual) / (counts.sum(axis=1)[:, None] + 10)
        least = np.partition(chances, -best)[:, [-best]]
        parts.append(sparse.csr_array(chances * (chances >= least)))
    return sparse.vstack(parts)


def _tastes(source: Codes, ranks: np.ndarray, shown: Codes) -> Tastes:
    """The tastes of the people `shown`, from the `ranks` of each row's tag for its user."""
    favourites = np.full((len(source.users), TOP), -1)
    liked = ranks < TOP
    as_shown = shown.tags.get_indexer(source.tags)
    favourites[source.user[liked], ranks[liked]] = as_shown[source.tag[liked]]
    people = source.users.get_indexer(shown.users)
    sizes = source.posts_per_user[people]  # a few posts say little about a person's taste
    return Tastes(favourites[people], np.where(sizes < MIN_POSTS, sizes / MIN_POSTS**2, 1))


def _interests(groups: np.ndarray, shown: Codes, tastes: Tastes, several: int) -> sparse.csr_array:
    """Groups × tags: the TOP most voted of the tags that `several` of it use in the release."""
    people = np.arange(len(groups))
    shape = len(groups), len(shown.tags)
    members = count_matrix(groups, people, (groups.max() + 1, len(people)))
    liked = count_matrix(people.repeat(TOP), tastes.favourites.ravel(), shape)
    sharing = members @ indicator_matrix(shown.user, shown.tag, shape)
    scores = ((members * tastes.votes @ liked + sharing / 1000) * (sharing >= several)).tocoo()
    best = (ranks_within(scores.row, -scores.data) < TOP) & (scores.data > 0)
    return indicator_matrix(scores.row[best], scores.col[best], scores.shape)


def _names(
    shown: Codes, shows: np.ndarray, dealt: np.ndarray, k: int, random: np.random.Generator
) -> tuple[pd.Series, int]:
    """Each post's resource if k posts show the same on it, or a token; and how many have tokens.

    Tokens are a random numbering. Unlike a hash, it cannot be tested against a list of URLs.
    """
    labels, resources = shown.resources, shown.post_resource
    # Two posts on one resource would merge in one account, so the second gets another name.
    repeat = ranks_within(pair_codes(resources, dealt), random.random(len(dealt)))
    copy = pair_codes(resources, repeat)
    alike = pair_codes(copy, shows)
    named = (np.bincount(alike)[alike] >= k) & (repeat == 0)
    prefix = "token"
    while labels.astype(str).str.startswith(prefix).any():
        prefix += "-"
    hidden, number = np.unique(copy[~named], return_inverse=True)
    names = labels.to_numpy(object)[resources]
    names[~named] = [f"{prefix}{each}" for each in random.permutation(len(hidden))[number]]
    return pd.Series(names).infer_objects(), len(number)


@kernel
def _agreement(members: np.ndarray, tastes: Tastes, tally: np.ndarray, best: np.ndarray) -> float:
    """The votes of a group's TOP tags, less for those with few fans. `tally` is left all zero."""
    favourites, votes = tastes
    for member in members:
        for place in range(TOP):
            tally[favourites[member, place], 0] += votes[member]
            tally[favourites[member, place], 1] += 1 / SEVERAL
    tally[-1, 0] = 0  # the padding has no votes
    best[:] = 0
    for member in members:
        for place in range(TOP):
            tag = favourites[member, place]
            count = tally[tag, 0] * min(tally[tag, 1], 1)
            tally[tag, 0] = tally[tag, 1] = 0
            if count > best[TOP - 1]:
                for at in range(TOP):
                    best[at], count = max(best[at], count), min(best[at], count)
    return best.sum()


@kernel
def _swap(
    seated: np.ndarray,
    groups: int,
    tastes: Tastes,
    starts: np.ndarray,
    fans: np.ndarray,
    movers: np.ndarray,
    temperature: float,
    random: np.random.Generator,
) -> None:
    """Try each mover in the group of somebody who shares a favourite, or the other way round."""
    seats = np.argsort(seated)
    work = tastes, np.zeros((len(starts) - 1, 2)), np.zeros(TOP)
    agreed = np.array([_agreement(seated[group::groups], *work) for group in range(groups)])
    for mover in movers:
        tag = tastes.favourites[mover, int(random.random() * TOP)]
        fan = mover if tag < 0 else fans[_draw(starts, tag, random)]
        user, host = (mover, fan) if random.random() < 0.5 else (fan, mover)
        here = seats[user]
        home, away = here % groups, seats[host] % groups
        if home == away:
            continue
        there = away + groups * int(random.random() * len(seated[away::groups]))
        seated[here], seated[there] = seated[there], user
        after = _agreement(seated[home::groups], *work), _agreement(seated[away::groups], *work)
        if sum(after) - agreed[home] - agreed[away] >= temperature * np.log(random.random()):
            seats[user], seats[seated[here]] = there, here
            agreed[home], agreed[away] = after
        else:
            seated[here], seated[there] = user, seated[here]


@kernel
def _draw(starts: np.ndarray, row: int, random: np.random.Generator) -> int:
    """The position of a random entry in one row of a sparse matrix."""
    return starts[row] + int(random.random() * (starts[row + 1] - starts[row]))


@kernel
def _deal(posts: tuple, interests: tuple, suited: tuple, random: np.random.Generator) -> Any:
    """Move each post to the account, of TRIES drawn, whose interests it helps most to stand out."""
    starts, items, _ = posts
    wanted_starts, wanted, _ = interests
    suited_starts, suited_accounts, relatedness = suited
    dealt = np.arange(len(starts) - 1) % (len(wanted_starts) - 1)
    sizes = np.bincount(dealt)
    counts = np.zeros(16 * len(items), np.int32)  # of each item in each account
    for turn in range(ROUNDS):
        for post in range(len(dealt)):
            own = items[starts[post] : starts[post + 1]]
            best = -np.inf
            tags, resource = own[:-1], own[-1]
            if turn:
                counts[_slot(counts, dealt[post], own)] -= 1
            sizes[dealt[post]] -= 1
            for _ in range(TRIES if sizes[dealt[post]] else 0):  # no account is left empty
                tag = tags[int(random.random() * len(tags))]
                account = int(random.random() * len(sizes))
                gain = 0.0
                if suited_starts[tag] < suited_starts[tag + 1] and random.random() < 0.8:
                    at = _draw(suited_starts, tag, random)
                    account = suited_accounts[at]
                    gain = RELATED * relatedness[at]
                listed = wanted[wanted_starts[account] : wanted_starts[account + 1]]
                gain += _gain(counts, account, tags, listed)
                gain -= 1e12 * counts[_slot(counts, account, resource)]
                if gain > best:
                    best, dealt[post] = gain, account
            sizes[dealt[post]] += 1
            counts[_slot(counts, dealt[post], own)] += 1
    return dealt


@kernel
def _gain(counts: np.ndarray, account: int, tags: np.ndarray, interests: np.ndarray) -> float:
    """An interest gains less the commoner it is. Another tag costs more as it nears their level."""
    inverse = 1e-3
    for tag in interests:
        inverse += 1 / (counts[_slot(counts, account, tag)] + 1)
    level = (len(interests) + 1e-3) / inverse  # the harmonic mean of their counts
    total = 0.0
    for tag in tags:
        uses = counts[_slot(counts, account, tag)] + 1
        total += 1 / uses if tag in interests else -CROWDING * uses**2 / level**3
    return total


@kernel
def _slot(counts: np.ndarray, account: int, items: Any) -> Any:
    """`counts` is a hash table, whose rare collisions cost only a little utility."""
    return (account * 2654435761 + items) % len(counts)
