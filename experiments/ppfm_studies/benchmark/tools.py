"""Each miner, driven as well as we know how. Files are FIMI, with whole numbers as items.

Imports wait inside the methods, so that a process pays only for the library that it times.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cache
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

# Some peers drop what is exactly at a threshold, so they get one that is a hair lower.
_HALF_A_BASKET = 0.5
_HAIR = 1e-9


class Tool(ABC):
    module: str
    algorithms: tuple[str, ...]  # the likeliest winner first

    @abstractmethod
    def read(self, path: str) -> Any:
        """The quickest way from a file to something that `mine` takes."""

    def load(self, path: str) -> Any:
        """The library's own form in memory."""
        return self.read(path)

    @abstractmethod
    def mine(self, data: Any, least: int, algorithm: str) -> Any: ...

    @abstractmethod
    def rules(self, data: Any, least: int, algorithm: str, confidence: float) -> Any: ...

    def listed(self, found: Any, baskets: int) -> Iterable[tuple[Iterable, int]]:
        """Each itemset with its count."""
        counts = (found["support"] * baskets).round().astype(int)
        return zip(found["itemsets"].tolist(), counts.tolist(), strict=True)

    def listed_rules(self, rules: Any) -> Iterable[tuple[Iterable, Any]]:
        """The two sides of each rule that has one consequent: pyfim finds no others."""
        sides = zip(rules["antecedents"].tolist(), rules["consequents"].tolist(), strict=True)
        return ((given, *then) for given, then in sides if len(then) == 1)


class Ppfm(Tool):
    module, algorithms = "ppfm", ("fast",)

    def read(self, path: str) -> Any:
        import ppfm

        return ppfm.read_baskets(path)

    def mine(self, data: Any, least: int, algorithm: str) -> Any:
        import ppfm

        return ppfm.mine(data, min_count=least, algorithm=algorithm, estimator="unbiased")

    def rules(self, data: Any, least: int, algorithm: str, confidence: float) -> Any:
        return self.mine(data, least, algorithm).rules(min_confidence=confidence)

    def listed(self, found: Any, baskets: int) -> Iterable[tuple[Iterable, int]]:
        return super().listed(found.to_pandas(), baskets)


class PrivatePpfm(Ppfm):
    """Mines a distortion of the baskets, at the paper's setting."""

    def load(self, path: str) -> Any:
        import ppfm

        plain = self.read(path)
        return ppfm.distort(plain, p=0.5, q=0.97, items=plain.items, seed=0)


class Pyfim(Tool):
    module, algorithms = "fim", ("eclat", "fpgrowth", "apriori")

    def read(self, path: str) -> Any:
        with open(path, "rb") as file:
            return [line.split() for line in file]

    def load(self, path: str) -> Any:
        starts, items = _parse(path)
        flat = items.tolist()
        return [flat[start:end] for start, end in pairwise(starts.tolist())]

    def mine(self, data: Any, least: int, algorithm: str, **options: Any) -> Any:
        import fim

        # Without an empty basket, it leaves out the items that are in every basket.
        return getattr(fim, algorithm)(chain(data, [[]]), supp=-least, **options)

    def rules(self, data: Any, least: int, algorithm: str, confidence: float) -> Any:
        options = {"target": "r", "zmin": 2, "mode": "o", "report": "acl"}
        return self.mine(data, least, algorithm, conf=100 * (confidence - _HAIR), **options)

    def listed(self, found: Any, baskets: int) -> Iterable[tuple[Iterable, int]]:
        return found

    def listed_rules(self, rules: Any) -> Iterable[tuple[Iterable, Any]]:
        return ((given, then) for then, given, *_ in rules)


class StreamedPyfim(Pyfim):
    """Hands the lines over one by one, which spares the memory of the lists."""

    def read(self, path: str) -> Any:
        self._number = cache(int)  # pyfim crashes unless the items outlive its call
        with open(path, "rb") as file:
            for line in file:
                yield list(map(self._number, line.split()))


class Rusket(Tool):
    # Not its lcm, which finds only the closed itemsets.
    module, algorithms = "rusket", ("fpgrowth", "eclat", "negfin", "fin")

    def read(self, path: str) -> Any:
        return _matrix(path)

    def mine(self, data: Any, least: int, algorithm: str) -> Any:
        import rusket

        support = (least - _HALF_A_BASKET) / data.shape[0]
        return rusket.mine(data, min_support=support, method=algorithm, use_colnames=False)

    def rules(self, data: Any, least: int, algorithm: str, confidence: float) -> Any:
        import rusket

        found = self.mine(data, least, algorithm)
        return rusket.association_rules(found, data.shape[0], min_threshold=confidence - _HAIR)


class Mlxtend(Tool):
    module, algorithms = "mlxtend", ("fpgrowth",)

    def read(self, path: str) -> Any:
        import pandas as pd

        matrix = _matrix(path)
        (bought,) = matrix.getnnz(axis=0).nonzero()  # an empty column would cost it time
        return pd.DataFrame.sparse.from_spmatrix(matrix[:, bought], columns=bought.astype(str))

    def mine(self, data: Any, least: int, algorithm: str) -> Any:
        from mlxtend import frequent_patterns

        support = (least - _HALF_A_BASKET) / len(data)
        return getattr(frequent_patterns, algorithm)(data, support, use_colnames=True)

    def rules(self, data: Any, least: int, algorithm: str, confidence: float) -> Any:
        from mlxtend.frequent_patterns import association_rules

        found = self.mine(data, least, algorithm)
        return association_rules(found, len(data), min_threshold=confidence - _HAIR)


def _parse(path: str) -> tuple[Any, Any]:
    """Where each basket starts, and the items, by numpy's own parser."""
    import numpy as np

    numbers = np.fromstring(
        Path(path).read_bytes().replace(b"\n", b" -1 "), dtype=np.int32, sep=" "
    )
    ends = np.flatnonzero(numbers < 0)
    items = numbers[numbers >= 0]
    unended = [len(items)] * int(numbers[-1] >= 0)
    return np.concatenate([[0], ends - np.arange(len(ends)), unended]).astype(np.int32), items


def _matrix(path: str) -> Any:
    import numpy as np
    from scipy import sparse

    starts, items = _parse(path)
    return sparse.csr_matrix((np.ones(len(items), bool), items, starts))


TOOLS: dict[str, Tool] = {
    "ppfm": Ppfm(),
    "ppfm, distorted": PrivatePpfm(),
    "pyfim": Pyfim(),
    "pyfim, streamed": StreamedPyfim(),
    "rusket": Rusket(),
    "mlxtend": Mlxtend(),
}
