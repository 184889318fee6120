"""Who gave which tag to which resource, and perhaps when, where and among which friends."""

from functools import cached_property
from os import PathLike

import numpy as np
import pandas as pd

from ppfm.errors import InputError
from ppfm.tables import to_pandas
from ppfm.tagging.arrays import pair_codes
from ppfm.tagging.times_and_places import parse_places, parse_times

LABELS = ["user", "resource", "tag"]
PLACE = ["latitude", "longitude"]
ENDS = ["user", "friend"]
_COPY_ON_WRITE = int(pd.__version__.split(".")[0]) >= 3


class Codes:
    """A folksonomy in integers. Everything is numbered from 0 in order of first appearance.

    `user`, `resource`, `tag` and `post` have each row's number. The plurals have the labels.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self.user, users = pd.factorize(frame["user"])
        self.users = users.rename("user")
        self.resource, self.resources = pd.factorize(frame["resource"])
        self.tag, self.tags = pd.factorize(frame["tag"])
        self.post = pair_codes(self.user, self.resource)
        self.post_row = np.flatnonzero(~pd.Index(self.post).duplicated())  # the first of each
        self.post_user = self.user[self.post_row]
        self.post_resource = self.resource[self.post_row]
        self.posts_per_user = np.bincount(self.post_user)
        for array in vars(self).values():
            if isinstance(array, np.ndarray):
                array.flags.writeable = False


class Folksonomy:
    """An immutable table of assignments, one (user, resource, tag) a row.

    `frame` is a pandas, polars or Arrow table. It may also have a `time`, and a `latitude` with a
    `longitude`; other columns are left out. Rows keep their order and labels their type. `friends`
    is a table with the columns `user` and `friend`, or a list of pairs.

    >>> frame = pd.DataFrame({"user": [7, 7, 8], "resource": "a", "tag": ["war", "vote", "war"]})
    >>> Folksonomy(frame, friends=[(7, 8), (8, 7)])
    <Folksonomy: users 2, resources 1, tags 2, posts 2, assignments 3, friendships 1>
    """

    def __init__(self, frame: object, friends: object = None) -> None:
        if isinstance(frame, str | PathLike):
            raise InputError("Folksonomy takes a table. For a file, use read_tags.")
        self._frame = tidy_assignments(to_pandas(frame), "The frame")
        self._friends = None if friends is None else _tidy_friends(friends)

    def __len__(self) -> int:
        return len(self._frame)

    def to_pandas(self) -> pd.DataFrame:
        """A copy: user, resource, tag and, where the data has them, time, latitude, longitude."""
        return self._frame.copy(deep=not _COPY_ON_WRITE)

    @property
    def friends(self) -> pd.DataFrame | None:
        """A copy of the pairs (user, friend) as they were given, or None."""
        return None if self._friends is None else self._friends.copy()

    @property
    def users(self) -> pd.Index:
        """Everybody with an assignment, in order of first appearance."""
        return self.codes.users

    @cached_property
    def codes(self) -> Codes:
        """The users, resources, tags and posts as read-only arrays of integers."""
        return Codes(self._frame)

    @cached_property
    def friendships(self) -> np.ndarray:
        """Each friendship between two of `users` once, as a row of their two codes."""
        if self._friends is None:
            return np.empty((0, 2), int)
        pairs = np.sort(np.c_[*(self.users.get_indexer(self._friends[end]) for end in ENDS)])
        return np.unique(pairs[(pairs[:, 0] >= 0) & (pairs[:, 0] != pairs[:, 1])], axis=0)

    def counts(self) -> dict[str, int]:
        """How many users, posts and so on there are. A friendship counts once."""
        frame, codes = self._frame, self.codes
        counts = {f"{label}s": len(getattr(codes, f"{label}s")) for label in LABELS}
        counts |= {"posts": len(codes.post_user), "assignments": len(frame)}
        for column, name in (("time", "with a time"), ("latitude", "with a place")):
            if column in frame:
                counts[name] = int(frame[column].count())
        if self._friends is not None:
            pairs = zip(self._friends["user"], self._friends["friend"], strict=True)
            counts["friendships"] = len({frozenset(pair) for pair in pairs if pair[0] != pair[1]})
        return counts

    def __repr__(self) -> str:
        return f"<Folksonomy: {', '.join(f'{name} {n:,}' for name, n in self.counts().items())}>"

    def _repr_html_(self) -> str:
        """Counts, never rows: a notebook is often shared, and the rows are personal."""
        return pd.DataFrame(self.counts(), ["Folksonomy"]).map("{:,}".format).to_html(border=0)


def require_tags(tags: object, name: str) -> None:
    """Refuse the argument `name` unless it is a folksonomy with something in it."""
    if not isinstance(tags, Folksonomy):
        raise InputError(
            f"{name} must be a Folksonomy, not a {type(tags).__name__}. "
            "Make one with ppfm.Folksonomy(frame) or ppfm.read_tags(path)."
        )
    if not len(tags):
        raise InputError(f"{name} has no assignments. Give it at least one.")


def tidy_assignments(
    frame: pd.DataFrame, source: str, dayfirst: bool | None = None
) -> pd.DataFrame:
    """A checked copy of the known columns, with impossible times and places made missing."""
    tidy = _labels(frame, LABELS, source)
    if "time" in frame:
        tidy["time"] = parse_times(_column(frame, "time", source), source, dayfirst)
    if "latitude" in frame or "longitude" in frame:
        north, east = (_column(frame, name, source) for name in PLACE)
        tidy["latitude"], tidy["longitude"] = parse_places(north, east, source)
    return tidy


def _column(frame: pd.DataFrame, name: str, source: str) -> pd.Series:
    if (found := list(frame.columns)).count(name) != 1:
        raise InputError(
            f"{source} needs one column named {name!r}. Its columns are {found}: rename one."
        )
    return frame[name]


def _labels(frame: pd.DataFrame, columns: list[str], source: str) -> pd.DataFrame:
    labels = pd.DataFrame({n: _column(frame, n, source).reset_index(drop=True) for n in columns})
    for column, values in labels.items():
        if (missing := values.isna().to_numpy()).any():
            raise InputError(
                f"{source}, row {frame.index[missing.argmax()]}: the {column} is missing. Fill "
                "or drop the row. (pandas reads labels such as NA and null as missing; read_tags "
                "does not.)"
            )
        if isinstance(values.dtype, pd.CategoricalDtype):  # unused categories would count as users
            labels[column] = values.astype(values.cat.categories.dtype)
        elif values.dtype == object and pd.api.types.infer_dtype(values) != "string":
            try:
                values.unique()
            except TypeError as error:
                raise InputError(
                    f"{source}: a {column} is not a single label ({error}). Give each its own "
                    f"row, as frame.explode({column!r}) does."
                ) from error
    return labels


def _tidy_friends(friends: object) -> pd.DataFrame:
    try:
        is_table = hasattr(friends, "columns")
        pairs = to_pandas(friends) if is_table else pd.DataFrame(friends, columns=ENDS)
    except (TypeError, ValueError) as error:
        raise InputError(
            "friends must be a table with the columns user and friend, or a list of pairs."
        ) from error
    return _labels(pairs, ENDS, "The table of friends")
