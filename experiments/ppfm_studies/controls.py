"""Controls, which show what mixing people achieves alone, and what choosing the groups adds."""

from dataclasses import dataclass

import numpy as np

from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.protections.base import Draft, Protection
from ppfm.tagging.protections.pooling import Pooling, Tastes


@dataclass(frozen=True, kw_only=True)
class OneAccount(Protection):
    """Everybody in one account, and nothing else changed."""

    def draft(self, tags: Folksonomy, random: np.random.Generator) -> Draft:
        return Draft(tags.to_pandas(), groups=np.zeros(len(tags), int))


@dataclass(frozen=True, kw_only=True)
class RandomPools(Pooling):
    """Pooling, with the same guarantees, in groups drawn without regard to anybody's tags."""

    def group(self, tastes: Tastes, random: np.random.Generator) -> np.ndarray:
        return random.permutation(len(tastes.votes)) % (len(tastes.votes) // self.k)
