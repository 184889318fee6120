"""Each user's assignments, counted in every way that the attacks need (sections 2.1 to 2.4)."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.errors import whole_number
from ppfm.tagging.attacks.environment import administrative_centres, nearest_centres, positions
from ppfm.tagging.attacks.trees import Tree, resource_path
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.lexicon.meanings import UNKNOWN, Lexicon, Meaning, default_lexicon
from ppfm.tagging.lexicon.words import EMOTIONS


@dataclass(frozen=True)
class Counts:
    """How many of each user's assignments fall in each component: Definition 1, unnormalised."""

    matrix: sparse.csr_array  # a row a user
    users: pd.Index
    components: Sequence[Any]

    def of(self, user: Hashable) -> pd.Series:
        """One user's counts that are not zero."""
        row = self.matrix[[self.users.get_loc(user)]]
        return pd.Series(row.data, _labels([self.components[i] for i in row.indices]), name=user)

    def shares(self) -> sparse.csr_array:
        """The rows as distributions. A user with nothing to count keeps an empty row."""
        return divide_rows(self.matrix, self.matrix.sum(axis=1))


class Profiles:
    """The users of one or more folksonomies, in one vocabulary: a row a user, side after side.

    Users on different sides are different rows, whatever their labels.

    >>> frame = pd.DataFrame({"user": "u", "resource": "r", "tag": ["war", "election"]})
    >>> Profiles(Folksonomy(frame)).classes(steps=2).of("u").to_dict()
    {'group_action.n.01': 2.0}
    """

    def __init__(self, *sides: Folksonomy, lexicon: Lexicon | None = None) -> None:
        self._lexicon = lexicon or default_lexicon()
        frames = [side.to_pandas() for side in sides]
        numbered = [pd.factorize(frame.pop("user")) for frame in frames]
        starts = np.cumsum([0, *(len(users) for _, users in numbered)])
        self.users = _labels([user for _, users in numbered for user in users.tolist()])
        self._rows = np.concatenate([rows + starts[i] for i, (rows, _) in enumerate(numbered)])
        self._frame = pd.concat(frames, ignore_index=True)

    @cached_property
    def tags(self) -> Counts:
        """The tags as they were written. 2012 from Python is "2012" from a file."""
        tags = self._frame["tag"]
        return self._count(*pd.factorize(tags.map(str) if tags.dtype == object else tags))

    @cached_property
    def meanings(self) -> list[Meaning]:
        """The meaning of each of `tags.components`."""
        return self._lexicon.meanings(self.tags.components)

    def emotions(self, senses: str = "noun") -> Counts:
        """Each tag counts for its nearest emotion word, and a tie is shared evenly."""
        ties, distinct = _number([meaning.emotions(senses) for meaning in self.meanings])
        shares = [[(word in tie) / max(len(tie), 1) for word in EMOTIONS] for tie in distinct]
        return self._regroup(self.tags, sparse.csr_array(shares)[ties], EMOTIONS)

    def classes(self, steps: int = 1, *, pool_unknown: bool = False) -> Counts:
        """Each tag counts for the class `steps` above it, or for its word class.

        A tag that the lexicon lacks is a class of its own: such tags are mostly names, which YAGO
        would tell apart. `pool_unknown` puts them in one class, to judge the lexicon alone.
        """
        steps = whole_number(steps, "steps", least=0)

        def class_of(meaning: Meaning) -> str:
            apart = meaning.fixed_class == UNKNOWN and not pool_unknown
            return "/".join(meaning.path) if apart else meaning.class_at(steps)

        classes, names = _number([class_of(meaning) for meaning in self.meanings])
        return self._regroup(self.tags, sparse.eye_array(len(names), format="csr")[classes], names)

    def tag_tree(self) -> Counts:
        """Each tag counts for every node on its path. A component is the path to a node."""
        tree = Tree([meaning.path for meaning in self.meanings])
        return self._regroup(self.tags, tree.membership, tree.nodes)

    def resource_tree(self) -> Counts:
        resources = self._count(*pd.factorize(self._frame["resource"]))
        tree = Tree([resource_path(resource) for resource in resources.components])
        return self._regroup(resources, tree.membership, tree.nodes)

    def times(self, span: str) -> Counts:
        """Assignments by their position within `span`; empty rows where there are no times."""
        position = self._positions(span)
        return self._count(position, np.arange(position.max(initial=-1) + 1))

    def places(self, span: str) -> Counts:
        """Assignments by position within `span` and nearest administrative centre."""
        position, centre = self._positions(span), self._centres
        usable = (position >= 0) & (centre >= 0)
        width = position.max(initial=0) + 1
        components = np.full(len(position), -1)
        components[usable], pairs = pd.factorize((centre * width + position)[usable])
        names = administrative_centres()["name"].tolist() if len(pairs) else []
        labels = [(int(pair % width), names[pair // width]) for pair in pairs]
        return self._count(components, labels)

    @cached_property
    def _moments(self) -> tuple[np.ndarray, pd.DatetimeIndex]:
        rows, moments = pd.factorize(self._frame["time"])
        return rows, pd.DatetimeIndex(moments)

    def _positions(self, span: str) -> np.ndarray:
        if "time" not in self._frame:
            return np.full(len(self._frame), -1)
        rows, moments = self._moments
        return np.append(positions(moments, span), -1)[rows]

    @cached_property
    def _centres(self) -> np.ndarray:
        if "latitude" not in self._frame:
            return np.full(len(self._frame), -1)
        return nearest_centres(*self._frame[["latitude", "longitude"]].to_numpy(float).T)

    def _count(self, columns: np.ndarray, components: Sequence[Hashable] | np.ndarray) -> Counts:
        """`columns` has each assignment's component, or -1 if it has none."""
        kept = columns >= 0
        matrix = sparse.csr_array(
            (np.ones(kept.sum()), (self._rows[kept], columns[kept])),
            shape=(len(self.users), len(components)),
        )
        labels = components.tolist() if hasattr(components, "tolist") else components
        return Counts(matrix, self.users, labels)

    def _regroup(
        self, counts: Counts, membership: sparse.csr_array, components: Sequence[Hashable]
    ) -> Counts:
        return Counts(counts.matrix @ membership, self.users, components)


def divide_rows(matrix: sparse.csr_array, divisors: np.ndarray) -> sparse.csr_array:
    return with_values(matrix, matrix.data / per_entry(matrix, divisors))


def per_entry(matrix: sparse.csr_array, by_row: np.ndarray) -> np.ndarray:
    return np.repeat(by_row, np.diff(matrix.indptr))


def with_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    # Copies, because scipy sorts a matrix's indices in place.
    return sparse.csr_array((values, matrix.indices.copy(), matrix.indptr), shape=matrix.shape)


def _number(values: Sequence[Hashable]) -> tuple[np.ndarray, list]:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(v, len(numbers)) for v in values], int), list(numbers)


def _labels(values: list) -> pd.Index:
    return pd.Index(values, tupleize_cols=False)
