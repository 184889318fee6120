"""Invented people: their circles, interests, homes and friends."""

from dataclasses import dataclass

import numpy as np

from ppfm.tagging.generator.draws import zipf
from ppfm.tagging.generator.presets import Site
from ppfm.tagging.generator.vocabulary import CITIES, TOPICS

INTERESTS = 12
_LARGEST_CIRCLE = 120


@dataclass(frozen=True)
class People:
    """Each array has one row a person."""

    circle: np.ndarray
    interests: np.ndarray  # topics, from the favourite down; the first is the circle's
    home: np.ndarray  # a city
    posts: np.ndarray  # how many

    def __len__(self) -> int:
        return len(self.circle)


def draw_people(site: Site, users: int, rng: np.random.Generator) -> People:
    spread = 0.8
    sizes = rng.lognormal(np.log(site.circle) - spread**2 / 2, spread, users)
    ends = np.cumsum(np.clip(np.round(sizes), 2, _LARGEST_CIRCLE))
    circle = rng.permutation(np.searchsorted(ends, np.arange(users), side="right"))

    interests = zipf(rng.random((users, INTERESTS)), TOPICS, head=2)
    interests[:, 0] = interests[circle, 0]  # circle c takes the draw of row c
    home = zipf(rng.random(users), CITIES, head=3)
    home = np.where(rng.random(users) < 0.6, home[circle], home)

    # One draw from each slice of the distribution, or its heavy tail makes the size erratic.
    quantiles = (rng.permutation(users) + rng.random(users)) / users
    posts = np.exp(np.interp(quantiles, list(site.posts), np.log(list(site.posts.values()))))
    return People(circle, interests, home, np.round(posts).astype(np.int64))


def draw_friends(
    site: Site, people: People, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each friendship in both directions, as the real sets list them."""
    users = len(people)
    sociability = rng.lognormal(-0.125, 0.5, users)
    members = np.argsort(people.circle, kind="stable")
    pairs = [rng.choice(users, (round(users * site.distant_friends / 2), 2))]
    for step in range(1, min(users, _LARGEST_CIRCLE)):
        one, other = members[:-step], members[step:]
        chance = site.closeness * sociability[one] * sociability[other]
        linked = (people.circle[one] == people.circle[other]) & (rng.random(len(one)) < chance)
        pairs.append(np.column_stack([one[linked], other[linked]]))
    edges = np.concatenate(pairs)
    edges = edges[edges[:, 0] != edges[:, 1]]
    edges = np.unique(np.concatenate([edges, edges[:, ::-1]]), axis=0)
    return edges[:, 0], edges[:, 1]
