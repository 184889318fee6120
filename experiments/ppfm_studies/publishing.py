"""What `publish` is measured against: a baseline of truncated baskets, and an empirical audit."""

import math
from functools import cache, partial
from operator import getitem

import numpy as np
from scipy import sparse, stats

import ppfm
from ppfm.baskets.candidates import join, single_items
from ppfm.baskets.counters.customers import People
from ppfm.baskets.distortion import Origin
from ppfm.baskets.mechanisms import noise_scale, rho_for
from ppfm.baskets.rows import Rows

# The items that a person keeps, the sizes that share the budget, and how much counts are scaled up
# for each item, to make up for truncation.
CHOICES: tuple = (
    [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192],
    [1, 2, 3, 4, 5, 6],
    [1, 1.05, 1.15, 1.3, 1.6, 2, 3],
)
_MOST_CANDIDATES = 10**6  # a setting so noisy that it passes this is stopped there


class Baseline:
    """Keeps a few random items of each person, and adds Gaussian noise to each candidate's count.

    It is given the catalogue, the number of people and the best settings free of charge.
    """

    def __init__(self, baskets: ppfm.Baskets, support: float, seed: int) -> None:
        self.people = People.of(baskets.source, baskets.origin.customers)
        self.items, self.least = baskets.items, support * len(self.people)
        per = "basket" if baskets.origin.customers is None else "customer"
        self.true = set(ppfm.mine(baskets, support, per=per).supports())
        cells, width = self.people.baskets.tocoo(), len(self.items)
        owners = np.searchsorted(self.people.starts, cells.row, side="right") - 1
        pairs, pair_of_cell = np.unique(owners * width + cells.col, return_inverse=True)
        order = np.argsort(pairs // width + np.random.default_rng(seed).random(len(pairs)))
        self._owners, self._codes = np.divmod(pairs[order], width)  # each person's items, shuffled
        self._cells, self._pair_of_cell = cells, np.argsort(order)[pair_of_cell]

    def _truncated(self, codes: np.ndarray, length: int) -> People:
        is_wanted = np.isin(self._codes, codes)
        before: np.ndarray = np.cumsum(is_wanted) - is_wanted
        firsts = np.cumsum(np.bincount(self._owners + 1))[self._owners]
        kept = (is_wanted & (before - before[firsts] < length))[self._pair_of_cell]
        places = self._cells.row[kept], self._cells.col[kept]
        baskets = sparse.csr_array((self._cells.data[kept], places), self._cells.shape)
        return People(baskets, self.people.starts)

    def error(self, epsilon: float, settings: tuple, seed: int) -> float:
        """The identity error of one release. It needs no δ for selection, so δ is 10⁻⁶ in all."""
        (length, sizes, gain), random = settings, np.random.default_rng(seed)
        rho = rho_for(epsilon, 2e-6) / sizes

        def frequent(people: People, itemsets: np.ndarray) -> np.ndarray:
            count, size = itemsets.shape
            scale = noise_scale(math.sqrt(min(math.comb(length, size), count)), rho)
            noisy = people.tally(itemsets)[0] + random.normal(0, scale, count)
            return np.flatnonzero(noisy * gain**size >= self.least)

        every = np.arange(len(self.items))
        codes = frequent(self._truncated(every, length), every[:, None])
        found, level = codes[:, None].tolist(), single_items(len(codes))
        people = self._truncated(codes, length)
        for _ in range(sizes - 1 if len(codes) ** 2 / 2 < _MOST_CANDIDATES else 0):
            if not 0 < len(candidates := join(level)) < _MOST_CANDIDATES:
                break
            itemsets = codes[candidates.select(np.arange(len(candidates))).ranks]
            level = candidates.select(frequent(people, itemsets))
            found += codes[level.ranks].tolist()
        named = {frozenset(self.items[code] for code in itemset) for itemset in found}
        return len(named ^ self.true) / len(self.true)

    def tuned(self, epsilon: float, seed: int) -> tuple:
        """Settings that no step to a neighbouring choice improves, judged against the truth."""

        @cache
        def error(places: tuple) -> float:
            return self.error(epsilon, tuple(map(getitem, CHOICES, places)), seed)

        steps = [(0, 0, 0), (1, 0, -1), (-1, 0, 1), *np.eye(3, dtype=int), *-np.eye(3, dtype=int)]
        length = int(np.searchsorted(CHOICES[0][:-1], 1.5 * len(self._codes) / len(self.people)))
        best, last = (length, 1, 2), [len(choices) - 1 for choices in CHOICES]
        while best != (better := min(map(tuple, np.clip(np.add(best, steps), 0, last)), key=error)):
            best = better
        return tuple(map(getitem, CHOICES, best))


def planted_neighbours(items: int = 1500, buyers: int = 85) -> tuple[ppfm.Baskets, ppfm.Baskets]:
    """Customers who buy one item each, without and with one who buys everything 20 times."""

    def shop(repeats: int) -> ppfm.Baskets:
        sizes = np.repeat([0, 1, items], [1, items * buyers, repeats])
        rows = Rows(
            np.cumsum(sizes), np.tile(np.arange(items, dtype=np.int32), buyers + repeats), items
        )
        customers = np.minimum(np.arange(rows.length, dtype=np.int32), items * buyers)
        return ppfm.Baskets.over(tuple(range(items)), rows, Origin(customers=customers))

    return shop(0), shop(20)


def audited_epsilon(
    without: ppfm.Baskets, planted: ppfm.Baskets, epsilon: float, runs: int, seed: int
) -> float:
    """A lower bound on ε, at 95% confidence, from how well releases tell the two data sets apart.

    The attacker looks at the mean published count. A fifth of the runs choose where to cut it.
    """
    random, support = np.random.default_rng(seed), 0.7 / len(without.items)
    publish = partial(ppfm.publish, epsilon=epsilon, delta=1e-6, max_size=1, seed=random)

    def mean_count(baskets: ppfm.Baskets) -> float:
        found = publish(baskets, support, items=without.items)
        return found.baskets * float(np.mean([*found.supports().values()]))

    means = np.array([[mean_count(each) for _ in range(runs)] for each in (without, planted)])
    trials, cut = runs - runs // 5, np.median(means[:, : runs // 5], axis=1).mean()
    false_alarms, hits = (
        stats.binomtest(int(np.sum(row[-trials:] > cut)), trials).proportion_ci() for row in means
    )
    return math.log(max((hits.low - 1e-6) / false_alarms.high, 1))
