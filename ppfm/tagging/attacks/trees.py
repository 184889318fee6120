"""The tag tree and the resource tree (section 2.3)."""

import re
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

Path = tuple[str, ...]

MAX_DEPTH = 32  # WordNet is 20 deep; what lies deeper in an address stays in one last node
_ADDRESS = re.compile(
    r"(?:[a-z][a-z0-9+.-]*://(?:[^/@]*@)?|(?=[^/]+\.[a-z]{2,}(?:[/:?#]|$)))"
    r"(?:www\.)?(?P<host>[^/:?#]*)(?::\d+)?(?P<rest>[^#]*)",
    re.IGNORECASE,
)


def resource_path(resource: Hashable) -> Path:
    """A URL from its top-level domain down, or any other label cut at its slashes.

    >>> resource_path("https://www.Example.com/food/fruit?page=2#top")
    ('com', 'example', 'food', 'fruit', 'page=2')
    >>> resource_path("louvre/17"), resource_path(17)
    (('louvre', '17'), ('17',))
    """
    text = str(resource)
    if ("." in text or ":" in text) and (address := _ADDRESS.match(text)):
        host = reversed(address["host"].lower().split("."))
        text = "/".join([*host, address["rest"].replace("?", "/", 1)])
    return tuple(filter(None, text.split("/", MAX_DEPTH))) or (text,)


class Tree:
    """The tree that some paths span.

    >>> tree = Tree([("food", "fruit"), ("food", "bread")])
    >>> tree.nodes
    [('food',), ('food', 'fruit'), ('food', 'bread')]
    >>> tree.membership.toarray()
    array([[1., 1., 0.],
           [1., 0., 1.]])
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        numbers: dict[Path, int] = {(): -1}
        parents: list[int] = []

        def number(path: Path) -> int:
            if (found := numbers.get(path)) is None:
                parents.append(number(path[:-1]))
                found = numbers[path] = len(parents) - 1
            return found

        nodes = np.array([number(path) for path in paths], int)
        self.nodes = list(numbers)[1:]
        above, rows = np.array(parents, int), np.arange(len(paths))
        levels = [np.empty((2, 0), int)]
        while len(nodes):
            levels.append(np.stack([rows, nodes]))
            nodes = above[nodes]
            rows, nodes = rows[nodes >= 0], nodes[nodes >= 0]
        entries = np.concatenate(levels, axis=1)
        self.membership = sparse.csr_array(
            (np.ones(entries.shape[1]), tuple(entries)), shape=(len(paths), len(self.nodes))
        )


def outline(counts: pd.Series, nodes: int = 20) -> str:
    """One user's tree as text, or its `nodes` heaviest nodes, with their shares."""
    weights = dict(zip(counts.index, counts, strict=True))
    total = sum(weight for path, weight in weights.items() if len(path) == 1)

    def order(path: Path) -> list[tuple[float, str]]:
        return [(-weights[path[: depth + 1]], name) for depth, name in enumerate(path)]

    heaviest = sorted(weights, key=lambda path: (-weights[path], order(path)))
    shown = sorted(heaviest[:nodes], key=order)
    return "\n".join(
        f"{weights[path] / total:4.0%} {'│ ' * (len(path) - 1)}{path[-1]}" for path in shown
    )
