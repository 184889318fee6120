"""Counting people rather than baskets. A person holds an itemset if one of their baskets does."""

import numpy as np
from scipy import sparse

from ppfm.baskets.candidates import MAX_CANDIDATES, Candidates
from ppfm.baskets.counters.counter import Counter
from ppfm.baskets.granules import Source, starts_of
from ppfm.baskets.rows import Rows
from ppfm.kernels import kernel

_PEOPLE_A_CALL = 2**12  # Ctrl-C is noticed between calls


class People:
    """Baskets in memory, by owner. Person i has the rows `starts[i]:starts[i + 1]` of `baskets`."""

    def __init__(self, baskets: sparse.csr_array, starts: np.ndarray) -> None:
        self.baskets, self.starts = baskets, starts

    @classmethod
    def of(cls, source: Source, customers: np.ndarray | None) -> "People":
        """Baskets of customer -1 are left out. Without customers, each basket is a person."""
        rows = source if isinstance(source, Rows) else Rows.of(source)
        cells = np.ones(len(rows.codes), bool), rows.codes, rows.starts
        baskets = sparse.csr_array(cells, shape=(source.length, source.width))
        if customers is None:
            return cls(baskets, np.arange(source.length + 1))
        order = np.argsort(customers, kind="stable")[np.count_nonzero(customers < 0) :]
        return cls(baskets[order], starts_of(np.unique(customers[order], return_counts=True)[1]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def recoded(self, old: np.ndarray, new: np.ndarray, width: int) -> "People":
        """With each item of `old` known by its code in `new`, and without the other items."""
        shape = self.baskets.shape[1], width
        baskets = self.baskets @ sparse.csr_array((np.ones(len(old), bool), (old, new)), shape)
        baskets.sort_indices()
        return People(baskets, self.starts)

    def tally(
        self, itemsets: np.ndarray, weights: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The total weight of each itemset's holders, and how many itemsets each person holds.

        `itemsets` has a row of rising codes for each, in lexicographic order. The weights are
        whole numbers, 1 by default. People of weight 0 are passed over.
        """
        weights = np.ones(len(self), np.int64) if weights is None else weights
        totals, held = np.zeros(len(itemsets), np.int64), np.zeros(len(self), np.int64)
        tree = _prefix_tree(itemsets, self.baskets.shape[1])
        rows = self.starts, self.baskets.indptr, self.baskets.indices
        last_holder = np.full(len(itemsets), -1, np.int32)
        for first in range(0, len(self), _PEOPLE_A_CALL):
            span = first, min(first + _PEOPLE_A_CALL, len(self))
            _tally(rows, tree, span, weights, (last_holder, totals, held))
        return totals, held


class CustomerCounter(Counter):
    """Counts the customers who hold each candidate, out of `len(people)`."""

    def __init__(
        self, source: Source, customers: np.ndarray | None, max_candidates: int = MAX_CANDIDATES
    ) -> None:
        super().__init__(source, is_plain=True, threads=1, max_candidates=max_candidates)
        with self.converting():
            self.people = People.of(source, customers)
        self.total = len(self.people)

    def count_items(self) -> np.ndarray:
        return self.people.tally(np.arange(self.source.width)[:, None])[0]

    def focus(self, codes: np.ndarray, counts: np.ndarray) -> None:
        self.people = self.people.recoded(codes, np.arange(len(codes)), len(codes))

    def count(self, candidates: Candidates) -> np.ndarray:
        return self.people.tally(candidates.select(np.arange(len(candidates))).ranks)[0]


def _prefix_tree(itemsets: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The node of each first item or -1, each node's item, and where its children start.

    Nodes are numbered level by level, so the last ones are the itemsets themselves.
    """
    is_new = np.ones(itemsets.shape, bool)
    is_new[1:] = np.logical_or.accumulate(itemsets[1:] != itemsets[:-1], axis=1)
    items = itemsets.T[is_new.T].astype(np.int32)
    nodes = np.cumsum(is_new.T).reshape(is_new.T.shape) - 1
    roots = np.full(width, -1, np.int32)
    roots[itemsets[:, 0]] = nodes[0]
    return roots, items, np.append(nodes[1:][is_new.T[:-1]], len(items))


@kernel
def _tally(rows: tuple, tree: tuple, span: tuple, weights: np.ndarray, out: tuple) -> None:
    """Walk the tree with each basket of a `span` of people."""
    (person_starts, basket_starts, codes), (roots, items, children) = rows, tree
    last_holder, totals, held = out
    first_leaf = len(children) - 1
    last_basket = np.full(len(roots), -1, np.int32)
    found = np.empty(len(items) + 1, np.uint32)  # the nodes that the basket holds
    for person in range(*span):
        if not weights[person]:
            continue
        for basket in range(person_starts[person], person_starts[person + 1]):
            row = codes[basket_starts[basket] : basket_starts[basket + 1]]
            # Each node is written, and then kept or not, since a branch would be mispredicted.
            size = at = 0
            for item in row:
                last_basket[item], found[size] = basket, roots[item]
                size += roots[item] >= 0
            while at < size:
                node = np.int64(found[at])
                at += 1
                if node >= first_leaf:
                    if last_holder[node - first_leaf] != person:
                        last_holder[node - first_leaf] = person
                        totals[node - first_leaf] += weights[person]
                        held[person] += 1
                    continue
                low, high = children[node], children[node + 1]
                least, most = items[low], items[high - 1]
                if high - low > len(row) and most - least == high - low - 1:  # a run with no gap
                    for item in row:
                        found[size] = low + item - least
                        size += (least <= item) & (item <= most)
                else:
                    for child in range(np.uint64(low), np.uint64(high)):
                        found[size] = child
                        size += last_basket[np.uint32(items[child])] == basket
