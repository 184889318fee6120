"""Who shares an account: people with the same favourite tags, and a like number of posts.

Simulated annealing swaps people between groups. A group is worth the votes that its five most
voted tags get, less two costs: the posts that the cap would withhold, and the share of the account
that its active members supply. Without the second, people with a post or two would be used as
padding, and those who are easiest to find would hide among the fewest.
"""

from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from ppfm.kernels import kernel
from ppfm.tagging.utility import TOP

_ROUNDS = 50
_TEMPERATURES = (0.35, 0.04)  # in votes
_SWAPS_A_VOTER, _MOST_SWAPS = 5000, 3 * 10**7
# The allowances: a share of all posts, and an active member's mean share in units of 1/k. A cost's
# price, as the share of all votes that one such unit is worth, rises while the cost is above it.
_SPARE_POSTS, _SPARE_SHARE = 0.01, 1.05
_LEAST_PRICES, _MOST_PRICES = np.array([1, 0.02]), np.array([10, 2])


class People(NamedTuple):
    """Arrays with an entry a user."""

    favourites: np.ndarray  # TOP tags, padded with -1
    votes: np.ndarray  # 1 for an active user, and less for the others
    volumes: np.ndarray  # posts


class _Ballots(NamedTuple):
    """Pairs of a voter and one of their favourites. Those for one tag lie together."""

    voters: np.ndarray
    tags: np.ndarray
    starts: np.ndarray


def in_order(members: np.ndarray, k: int, users: int) -> np.ndarray:
    """Each user's group, or -1: `members` cut into as many runs of k or more as they can fill."""
    groups = np.full(users, -1)
    groups[members] = np.arange(len(members)) * (len(members) // k) // len(members)
    return groups


def _first_groups(members: np.ndarray, active: int, k: int, users: int) -> np.ndarray:
    """Swaps keep these sizes. Most are k, since the fewer share five tags the better they agree.

    Where many people have few posts, some are 2k − 1: those give a few active people enough cover.
    """
    size = 2 * k - 1
    large = min(int(0.6 * (len(members) - active)) // size, active // 3, (len(members) - k) // size)
    inside = slice(active, active + large * size)
    groups = in_order(np.delete(members, inside), k, users)
    groups[members[inside]] = groups.max() + 1 + np.arange(large * size) // size
    return groups


def anneal(people: People, k: int, random: np.random.Generator) -> np.ndarray:
    """Each user's group, or -1 if they have no post."""
    favourites, votes, volumes = people
    members = random.permutation(np.flatnonzero(volumes))
    members = members[np.argsort(-volumes[members], kind="stable")]
    groups = _first_groups(members, int((votes[members] == 1).sum()), k, len(volumes))
    members = members[np.argsort(groups[members], kind="stable")]
    starts = np.r_[0, np.cumsum(np.bincount(groups[members]))]
    voters, places = np.nonzero((favourites >= 0) & (volumes > 0)[:, None])
    if len(starts) == 2 or not len(voters):
        return groups

    # Few and small numbers keep the tallies in the processor's cache.
    favourites = (np.searchsorted(np.union1d(favourites, -1), favourites) - 1).astype(np.int32)
    people = People(favourites, votes, volumes)
    order = np.argsort(favourites[voters, places], kind="stable")
    voters, tags = voters[order], favourites[voters, places][order]
    ballots = _Ballots(voters, tags, np.searchsorted(tags, np.arange(favourites.max() + 2)))
    chances, weight = votes[voters] / votes[voters].sum(), votes[members].sum()
    swaps = int(min(_SWAPS_A_VOTER * weight, _MOST_SWAPS) * min(1, 10 / k) / _ROUNDS) + 100
    wholes = np.array([volumes.sum(), max((votes[members] == 1).sum(), 1) / k])
    allowances = wholes * (_SPARE_POSTS, _SPARE_SHARE)
    prices = np.sqrt(_LEAST_PRICES * _MOST_PRICES)
    temperatures = np.geomspace(*_TEMPERATURES, _ROUNDS) * votes.max()
    for temperature in tqdm(temperatures, "Grouping", leave=False, disable=None, delay=1):
        draws = np.repeat(np.arange(len(voters)), random.multinomial(swaps, chances))
        random.shuffle(draws)
        in_votes = prices * TOP * weight / wholes
        costs = _sweep(
            members, starts, groups, people, k, ballots, draws, in_votes, temperature, random
        )
        prices = np.clip(
            prices * np.where(costs > allowances, 1.15, 1 / 1.1), _LEAST_PRICES, _MOST_PRICES
        )
    return groups


@kernel
def cap(volumes: np.ndarray, members: np.ndarray, k: int) -> int:
    """The most posts that one member may keep, so as to supply at most 2/k of all that are kept."""
    most, kept = 0, 0
    for member in members:
        most, kept = max(most, volumes[member]), kept + volumes[member]
    while most * k > 2 * kept:
        most, kept = 2 * kept // k, 0
        for member in members:
            kept += min(volumes[member], most)
    return most


@kernel
def _costs(
    members: np.ndarray, votes: np.ndarray, volumes: np.ndarray, k: int
) -> tuple[int, float]:
    """The posts lost to the cap, and the share of the rest that active members supply."""
    most, lost, kept, active = cap(volumes, members, k), 0, 0, 0
    for member in members:
        posts = min(volumes[member], most)
        lost += volumes[member] - posts
        kept += posts
        active += posts * (votes[member] == 1)
    return lost, active / kept


@kernel
def _agreement(
    members: np.ndarray,
    favourites: np.ndarray,
    votes: np.ndarray,
    tally: np.ndarray,
    best: np.ndarray,
) -> float:
    """The votes of the group's TOP most voted tags. `tally` is all zero before and after."""
    for member in members:
        for place in range(TOP):
            tally[favourites[member, place]] += votes[member]
    tally[-1] = 0  # the padding's
    best[:] = 0
    for member in members:
        for place in range(TOP):
            tag = favourites[member, place]
            count, tally[tag] = tally[tag], 0
            if count > best[TOP - 1]:
                for at in range(TOP):
                    best[at], count = max(best[at], count), min(best[at], count)
    return best.sum()


@kernel
def _sweep(
    members: np.ndarray,
    starts: np.ndarray,
    groups: np.ndarray,
    people: People,
    k: int,
    ballots: _Ballots,
    draws: np.ndarray,
    prices: np.ndarray,
    temperature: float,
    random: np.random.Generator,
) -> np.ndarray:
    """For each ballot drawn, try its voter in another group. Returns the two costs, in all."""
    favourites, votes, volumes = people
    tally, best = np.zeros(len(ballots.starts)), np.zeros(TOP)
    agreed, costs = np.zeros(len(starts) - 1), np.zeros((len(starts) - 1, 2))
    for group in range(len(agreed)):
        inside = members[starts[group] : starts[group + 1]]
        agreed[group] = _agreement(inside, favourites, votes, tally, best)
        costs[group, 0], costs[group, 1] = _costs(inside, votes, volumes, k)

    for ballot in draws:
        user, tag = ballots.voters[ballot], ballots.tags[ballot]
        if random.random() < 0.8:  # to somebody with the same favourite
            fellows = ballots.starts[tag + 1] - ballots.starts[tag]
            away = groups[ballots.voters[ballots.starts[tag] + int(random.random() * fellows)]]
        else:
            away = int(random.random() * len(agreed))
        home = groups[user]
        if home == away:
            continue
        left = members[starts[home] : starts[home + 1]]
        right = members[starts[away] : starts[away + 1]]
        here, there = 0, int(random.random() * len(right))
        while left[here] != user:
            here += 1
        left[here], right[there] = right[there], user
        lost_left, share_left = _costs(left, votes, volumes, k)
        lost_right, share_right = _costs(right, votes, volumes, k)
        needed = agreed[home] + agreed[away] + temperature * np.log(random.random())
        needed += prices[0] * (lost_left + lost_right - costs[home, 0] - costs[away, 0])
        needed += prices[1] * (share_left + share_right - costs[home, 1] - costs[away, 1])
        agreed_left = _agreement(left, favourites, votes, tally, best)
        if agreed_left + agreed[away] + TOP * votes[user] >= needed:
            agreed_right = _agreement(right, favourites, votes, tally, best)
            if agreed_left + agreed_right >= needed:
                groups[user], groups[left[here]] = away, home
                agreed[home], agreed[away] = agreed_left, agreed_right
                costs[home, 0], costs[home, 1] = lost_left, share_left
                costs[away, 0], costs[away, 1] = lost_right, share_right
                continue
        left[here], right[there] = user, left[here]
    return np.array([costs[:, 0].sum(), costs[:, 1].sum()])
