"""What callers may pass as a seed."""

import numpy as np

from ppfm.errors import whole_number

Seed = int | np.random.Generator | None


def random_source(seed: Seed) -> np.random.Generator:
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(whole_number(seed, "seed", least=0))
