"""Each miner, driven as well as we know how. Files are FIMI, with whole numbers as items.

A tool has a method for each task that it can do: `mine`, `closed`, `maximal`, `rules`, and `frame`,
which goes from lists to a frame of frozensets. Each takes the data, the minimum count and the name
of an algorithm. Imports wait for first use, so that a process pays only for its own library.
"""

from collections.abc import Callable, Iterable
from functools import cache, cached_property, partialmethod
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

CONFIDENCE = 0.5
# Some peers drop what is exactly at a threshold, so they get one that is a hair lower.
_HALF_A_BASKET = 0.5
_PEERS_CONFIDENCE = CONFIDENCE - 1e-9


class Tool:
    module: str
    algorithms: tuple[str, ...]  # the likeliest winner first
    read: Callable[..., Any]  # the quickest way from a file to something that `mine` takes

    @cached_property
    def library(self) -> Any:
        return import_module(self.module)

    def load(self, path: str) -> Any:
        """The library's own form in memory."""
        return self.read(path)

    def listed(self, found: Any, baskets: int) -> Iterable[tuple[Iterable, int]]:
        """Each itemset with its count."""
        frame = found.to_pandas() if hasattr(found, "to_pandas") else found
        counts = (frame["support"] * baskets).round().astype(int)
        return zip(frame["itemsets"].tolist(), counts.tolist(), strict=True)

    def listed_rules(self, rules: Any) -> Iterable[tuple[Iterable, Any]]:
        """The two sides of each rule that has one consequent: pyfim finds no others."""
        sides = zip(rules["antecedents"].tolist(), rules["consequents"].tolist(), strict=True)
        return ((given, *then) for given, then in sides if len(then) == 1)


class Ppfm(Tool):
    module, algorithms = "ppfm", ("fast",)

    def read(self, path: str) -> Any:
        return self.library.read_baskets(path)

    def mine(self, data: Any, least: int, algorithm: str, kind: str = "all") -> Any:
        return self.library.mine(data, min_count=least, kind=kind, estimator="unbiased")

    closed, maximal = partialmethod(mine, kind="closed"), partialmethod(mine, kind="maximal")

    def rules(self, data: Any, least: int, algorithm: str) -> Any:
        return self.mine(data, least, algorithm).rules(CONFIDENCE)

    def frame(self, data: Any, least: int, algorithm: str) -> Any:
        return self.mine(data, least, algorithm).to_pandas()


class DistortedPpfm(Ppfm):
    """Mines a distortion of the baskets, at the paper's setting."""

    def load(self, path: str) -> Any:
        plain = self.read(path)
        return self.library.distort(plain, p=0.5, q=0.97, items=plain.items, seed=0)


class Pyfim(Tool):
    module, algorithms = "fim", ("fpgrowth", "eclat", "apriori")

    def read(self, path: str) -> Any:
        with open(path, "rb") as file:
            return [line.split() for line in file]

    def load(self, path: str) -> Any:
        return list(StreamedPyfim().read(path))

    def mine(self, data: Any, least: int, algorithm: str, **options: Any) -> Any:
        # Without an empty basket, it leaves out the items that are in every basket.
        return getattr(self.library, algorithm)(chain(data, [[]]), supp=-least, **options)

    closed, maximal = partialmethod(mine, target="c"), partialmethod(mine, target="m")
    rules = partialmethod(
        mine, target="r", zmin=2, mode="o", report="acl", conf=100 * _PEERS_CONFIDENCE
    )

    def listed(self, found: Any, baskets: int) -> Iterable[tuple[Iterable, int]]:
        return found

    def listed_rules(self, rules: Any) -> Iterable[tuple[Iterable, Any]]:
        return ((given, then) for then, given, *_ in rules)


class StreamedPyfim(Pyfim):
    """Hands the lines over one by one. On a large file that is as fast, in far less memory."""

    def read(self, path: str) -> Any:
        self._number = cache(int)  # pyfim crashes unless the items outlive its call
        with open(path, "rb") as file:
            for line in file:
                yield list(map(self._number, line.split()))


class Rusket(Tool):
    """Its `lcm` is left out: on mushroom it lists 1.6 million itemsets where 76,198 are closed."""

    module, algorithms = "rusket", ("fpgrowth", "eclat", "negfin", "fin")

    def read(self, path: str) -> Any:
        return _matrix(path)

    def mine(self, data: Any, least: int, algorithm: str, names: bool = False) -> Any:
        support = (least - _HALF_A_BASKET) / data.shape[0]
        return self.library.mine(data, min_support=support, method=algorithm, use_colnames=names)

    def rules(self, data: Any, least: int, algorithm: str) -> Any:
        found, baskets = self.mine(data, least, algorithm), data.shape[0]
        return self.library.association_rules(found, baskets, min_threshold=_PEERS_CONFIDENCE)

    def frame(self, data: Any, least: int, algorithm: str) -> Any:
        found = self.mine(self.library.from_transactions(data), least, algorithm, names=True)
        return found.assign(itemsets=list(map(frozenset, found["itemsets"].tolist())))


class Mlxtend(Tool):
    module, algorithms = "mlxtend.frequent_patterns", ("fpgrowth",)

    def read(self, path: str) -> Any:
        import pandas as pd

        matrix = _matrix(path)
        (bought,) = matrix.getnnz(axis=0).nonzero()  # an empty column would cost it time
        return pd.DataFrame.sparse.from_spmatrix(matrix[:, bought], columns=bought.astype(str))

    def mine(self, data: Any, least: int, algorithm: str) -> Any:
        support = (least - _HALF_A_BASKET) / len(data)
        return getattr(self.library, algorithm)(data, support, use_colnames=True)

    def maximal(self, data: Any, least: int, algorithm: str) -> Any:
        return self.mine(data, least, "fpmax")

    def rules(self, data: Any, least: int, algorithm: str) -> Any:
        found = self.mine(data, least, algorithm)
        return self.library.association_rules(found, len(data), min_threshold=_PEERS_CONFIDENCE)

    def frame(self, data: Any, least: int, algorithm: str) -> Any:
        import pandas as pd
        from mlxtend.preprocessing import TransactionEncoder

        matrix = (encoder := TransactionEncoder()).fit_transform(data, sparse=True)
        one_hot = pd.DataFrame.sparse.from_spmatrix(matrix, columns=encoder.columns_)
        return self.mine(one_hot, least, algorithm)


def _matrix(path: str) -> Any:
    """A sparse matrix of the baskets, by numpy's own parser."""
    import numpy as np
    from scipy import sparse

    numbers = np.fromstring(Path(path).read_bytes().replace(b"\n", b" -1 "), np.int32, sep=" ")
    ends, items = np.flatnonzero(numbers < 0), numbers[numbers >= 0]
    starts = np.append(0, ends - np.arange(len(ends))).astype(np.int32)
    if numbers[-1] >= 0:  # the last line has no end
        starts = np.append(starts, np.int32(len(items)))
    return sparse.csr_matrix((np.ones(len(items), bool), items, starts))


TOOLS: dict[str, Tool] = {
    "ppfm": Ppfm(),
    "ppfm, distorted": DistortedPpfm(),
    "pyfim": Pyfim(),
    "pyfim, streamed": StreamedPyfim(),
    "rusket": Rusket(),
    "mlxtend": Mlxtend(),
}
