"""Controls, which show how much of pooling's utility comes from choosing who goes with whom."""

from dataclasses import dataclass

import numpy as np

from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.protections.base import Draft, Protection
from ppfm.tagging.protections.pooling import Pooling, grouping


@dataclass(frozen=True, kw_only=True)
class OneAccount(Protection):
    """Everybody in one account, and nothing else changed."""

    def draft(self, tags: Folksonomy, random: np.random.Generator) -> Draft:
        return Draft(tags.to_pandas(), groups=np.zeros(len(tags), int))


@dataclass(frozen=True, kw_only=True)
class RandomPools(Pooling):
    """Pooling, with the same guarantees, in groups drawn at random."""

    def group(self, people: grouping.People, random: np.random.Generator) -> np.ndarray:
        members = random.permutation(np.flatnonzero(people.volumes))
        return grouping.in_order(members, self.k, len(people.volumes))
