"""CTUPPS's rivals, as far as their abstracts tell: tag suppression (Parra-Arnau et al., 2014), with
random deletion as its control, and PriTop (Zhu et al., 2015). Neither guarantees anything here.
"""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse

from ppfm.errors import InputError, one_of, share, whole_number
from ppfm.tagging.arrays import count_matrix, pair_codes, ranks_within
from ppfm.tagging.folksonomy import LABELS, Folksonomy
from ppfm.tagging.protections.base import Draft, Protection
from ppfm.tagging.protections.safe_classes import feature_of

CATEGORIES = ("classes", "tags", "none")
MOST_TOPICS = 1000
MOST_ADDED = 20_000_000

_UPDATES = 10  # the fewest that gensim's online training is given


@dataclass(frozen=True, kw_only=True)
class Suppression(Protection):
    """Deletes the share `sigma` of each user's assignments, leaving the most even profile.

    `categories` are STBUI's "classes", or the "tags" themselves. With "none" there is no profile
    to even out, and the deletions are at random.
    """

    sigma: float = 0.5
    categories: str = "classes"

    def __post_init__(self) -> None:
        if share(self.sigma, "sigma") == 1:
            raise InputError("sigma=1 would delete everything. Give a share below 1.")
        one_of(self.categories, "categories", CATEGORIES)

    def draft(self, tags: Folksonomy, random: Generator) -> Draft:
        rows, categories = tags.to_pandas(), np.zeros(len(tags), int)
        if self.categories != "none":
            feature = feature_of(rows, self.categories)
            categories = feature.shares.indices[feature.items]
        kept = cap(tags.codes.user, categories, self.sigma, random)
        note = "The tags that are left can still identify users."
        return Draft(rows[kept], tags.friends, notes=(note,))


def cap(users: np.ndarray, categories: np.ndarray, sigma: float, random: Generator) -> np.ndarray:
    """The rows to keep. Entropy is greatest when a user's categories are cut to one level."""
    heights = ranks_within(pair_codes(users, categories), random.permutation(len(users)).argsort())
    sizes = np.bincount(users)
    left = np.maximum(sizes - whole_share(sigma, sizes), 1)
    return ranks_within(users, heights + random.random(len(users))) < left[users]


def whole_share(part: float, sizes: np.ndarray) -> np.ndarray:
    """A share of each size, rounded down, but not by a rounding error.

    >>> whole_share(0.29, np.array([100, 3])).tolist()
    [29, 0]
    """
    return np.minimum(part * sizes + 1e-9, 2**62).astype(np.int64)


@dataclass(frozen=True, kw_only=True)
class PriTop(Protection):
    """Blurs each user's count in each of `topics` topics, and swaps their tags within topics.

    Half of `epsilon` goes to the topics, a quarter to the counts and a quarter to the swaps. The
    smaller it is, the more noise there is.
    """

    epsilon: float = 1.0
    topics: int = 20

    def __post_init__(self) -> None:
        is_number = isinstance(self.epsilon, Real) and not isinstance(self.epsilon, bool)
        if not is_number or not 0 < self.epsilon < math.inf:
            raise InputError(f"epsilon must be a number above 0, not {self.epsilon!r}.")
        if whole_number(self.topics, "topics") > MOST_TOPICS:
            raise InputError(f"topics={self.topics:,} is past the limit of {MOST_TOPICS:,}.")

    def draft(self, tags: Folksonomy, random: Generator) -> Draft:
        if (added := len(tags.users) * self.topics * 2 / self.epsilon) > MOST_ADDED:
            raise InputError(
                f"epsilon={self.epsilon:g} would add about {added:,.0f} assignments, past the "
                f"limit of {MOST_ADDED:,}. Raise epsilon, or lower topics."
            )
        return self.perturb(tags, topic_counts(tags, self.topics, random), random)

    def perturb(self, tags: Folksonomy, counts: np.ndarray, random: Generator) -> Draft:
        """All that depends on epsilon, given the `topic_counts` of `tags`."""
        codes = tags.codes
        users, tag, names, sizes = codes.user, codes.tag, codes.tags, codes.posts_per_user
        noisy = counts + random.laplace(scale=2 / self.epsilon, size=counts.shape)
        topic = noisy.argmax(axis=1)
        noisy = np.maximum(noisy, np.finfo(float).tiny)

        noise = random.laplace(scale=4 / self.epsilon, size=(len(sizes), counts.shape[1]))
        changes = np.rint(noise).astype(int)
        turns = ranks_within(pair_codes(users, topic[tag]), random.permutation(len(tag)).argsort())
        kept = turns >= -changes[users, topic[tag]]
        positions, chosen = [np.flatnonzero(kept)], [tag[kept]]
        posts = codes.post_row[codes.post_user.argsort(kind="stable")]
        for each in np.unique(topic):
            gainers = np.repeat(np.arange(len(sizes)), changes[:, each].clip(min=0))
            positions.append(posts[np.cumsum(sizes)[gainers] - 1 - random.integers(sizes[gainers])])
            own = np.flatnonzero(topic == each)
            chances = noisy[own, each] / noisy[own, each].sum()
            chosen.append(random.choice(own, len(gainers), p=chances))

        position = np.concatenate(positions)
        # One swap for each of a user's tags, however often they use it.
        pairs, distinct = pd.factorize(users[position] * len(names) + np.concatenate(chosen))
        swapped = swap(distinct % len(names), topic, noisy, float(self.epsilon) / 4, random)
        rows = tags.to_pandas().iloc[position].assign(tag=names.take(swapped[pairs]))
        note = "This PriTop has no privacy guarantee. Resources, times and places are unchanged."
        return Draft(rows.drop_duplicates(LABELS), tags.friends, notes=(note,))


def topic_counts(tags: Folksonomy, topics: int, random: Generator) -> np.ndarray:
    """LDA with a document for each resource: how many uses of each tag fall in each topic."""
    from gensim import matutils, models  # slow to import

    tag, names, resources = tags.codes.tag, tags.codes.tags, tags.codes.resources
    shuffled = random.permutation(len(resources))[tags.codes.resource]
    documents = sparse.csc_matrix(count_matrix(tag, shuffled, (len(names), len(resources))))
    chunk = int(np.clip(len(resources) // _UPDATES, 100, 4000))
    model = models.LdaModel(
        matutils.Sparse2Corpus(documents),
        topics,
        id2word={number: str(number) for number in range(len(names))},
        chunksize=chunk,
        passes=math.ceil(_UPDATES / math.ceil(len(resources) / chunk)),
        iterations=20,
        eval_every=None,
        random_state=int(random.integers(2**32)),
    )
    weights = model.state.sstats.T.astype(float) + np.finfo(float).tiny
    return weights / weights.sum(axis=1, keepdims=True) * np.bincount(tag)[:, None]


def swap(
    tags: np.ndarray, topic: np.ndarray, counts: np.ndarray, epsilon: float, random: Generator
) -> np.ndarray:
    """The exponential mechanism: a tag of the same topic, with a chance ∝ exp(−ε · distance / 2).

    The distance, from 0 to 1, is Hellinger's between two tags' shares of the topics.
    """
    points = np.sqrt(counts / counts.sum(axis=1, keepdims=True))
    swapped, requests = np.empty_like(tags), pd.Series(tags).groupby(tags).indices
    for candidates in pd.Series(topic).groupby(topic).indices.values():
        theirs = points[candidates]
        for tag in sorted(requests.keys() & candidates):
            distances = np.sqrt(np.maximum(1 - 1e-12 - theirs @ points[tag], 0))
            odds, places = np.exp(-epsilon / 2 * distances), requests[tag]
            swapped[places] = random.choice(candidates, len(places), p=odds / odds.sum())
    return swapped
