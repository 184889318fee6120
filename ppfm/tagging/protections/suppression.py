"""Tag suppression (Parra-Arnau et al., 2014), and random deletion as its control."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from ppfm.errors import InputError, one_of, share
from ppfm.tagging.arrays import pair_codes, ranks_within
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.protections.base import Draft, Protection
from ppfm.tagging.protections.safe_classes import feature_of

CATEGORIES = ("classes", "tags", "none")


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
