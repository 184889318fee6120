"""What each post shows of its author, as tokens that can be counted.

Posts, users and tokens are numbered by their content, so neither the users' labels nor the order
of the rows can reach the linker. A resource's label is only ever compared for equality, whole or
by its site or folder: ids that were handed out in sequence say nothing.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from copy import copy
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.tagging.arrays import indicator_matrix
from ppfm.tagging.attacks.profiles import resource_path
from ppfm.tagging.folksonomy import Folksonomy

HOUR, DAY = 3600, 86_400
_PARTNERS = 3  # a tag is paired with this many of its post's, so that pairs grow as tags do
_LONGEST = 60  # characters of a tag that its spelling is taken from
_ENOUGH = 3  # different times that are all round, which is no chance
_MIX = np.uint64(0x9E3779B97F4A7C15)
_WORD = re.compile(r"[^\W_]+")
_MARK = re.compile(r"[\W_]")


class Side(NamedTuple):
    """Some posts, and who wrote them. Users are numbered from 0, and each has a post."""

    posts: np.ndarray
    owners: np.ndarray
    users: int
    friends: sparse.csr_array | None = None  # users × released users


class Traces:
    """The posts of one or more folksonomies, the last of which is the release.

    `tokens[view]` has a row a post, and `spellings[view]` a row a tag. For each folksonomy, `sides`
    has its posts and `positions` says where each numbered user stands in its `users`.
    """

    def __init__(self, *folksonomies: Folksonomy) -> None:
        frames = [tags.to_pandas() for tags in folksonomies]
        numbered = [pd.factorize(frame.pop("user")) for frame in frames]
        starts = np.cumsum([0, *(len(labels) for _, labels in numbered)])
        users = np.concatenate([rows + starts[i] for i, (rows, _) in enumerate(numbered)])
        frames = [frame.dropna(axis="columns", how="all") for frame in frames]
        frame = pd.concat(frames, join="inner", ignore_index=True)
        tags, tag_names, tag_hashes = _by_content(frame["tag"])
        resources, resource_names, resource_hashes = _by_content(frame["resource"])

        posts, keys = pd.factorize(users * len(resource_names) + resources)
        owners, resources = np.divmod(keys, len(resource_names))
        tagged = indicator_matrix(posts, tags, (len(keys), len(tag_names)))
        tag_sets = np.add.reduceat(tag_hashes[tagged.indices], tagged.indptr[:-1])
        details = frame.drop(columns=["resource", "tag"]).groupby(posts).min()
        hashes = _mixed(tag_sets, resource_hashes[resources])
        for column in details:
            hashes = _mixed(hashes, pd.util.hash_array(details[column].to_numpy()))

        fingerprints = np.zeros(starts[-1], np.uint64)
        np.add.at(fingerprints, owners, hashes)
        by_content = np.lexsort([fingerprints, np.repeat(starts[:-1], np.diff(starts))])
        owners = np.argsort(by_content)[owners]
        order = np.lexsort([hashes, owners])
        owners, resources, tagged = owners[order], resources[order], tagged[order]
        details = details.iloc[order]

        self.positions = [
            part - start
            for part, start in zip(np.split(by_content, starts[1:-1]), starts, strict=False)
        ]
        people = [
            pd.Index(labels[at], tupleize_cols=False)
            for (_, labels), at in zip(numbered, self.positions, strict=True)
        ]
        self.sides = []
        for each, own, start in zip(folksonomies, people, starts, strict=False):
            mine = np.flatnonzero((owners >= start) & (owners < start + len(own)))
            friends = _friends(each.friends, own, people[-1])
            self.sides.append(Side(mine, owners[mine] - start, len(own), friends))

        self.spellings = _spellings(tag_names)
        self.tokens = {"resources": _one_each(resources)} | _uses(tagged, resources)
        self.tokens["folders"] = _folders(resource_names)[resources]
        self.seconds = None
        if "time" in details:
            self.seconds = _seconds(details["time"].to_numpy(), self.sides)
            self.tokens |= _moments(self.seconds)
        if "latitude" in details:
            self.tokens |= _places(*details[["latitude", "longitude"]].to_numpy(float).T)

    def only(self, posts: np.ndarray, tagged: sparse.csr_array) -> "Traces":
        """These posts, numbered afresh, with the tags `tagged`. It has no sides."""
        part = copy(self)
        part.sides, part.positions = [], []
        part.tokens = {view: tokens[posts] for view, tokens in self.tokens.items()}
        part.tokens |= _uses(tagged, part.tokens["resources"].indices)
        part.seconds = None if self.seconds is None else self.seconds[posts]
        return part


def _by_content(labels: pd.Series) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Each row's number, and each number's text and hash. 2012 is the same label as "2012"."""
    rows, distinct = pd.factorize(labels.map(str) if labels.dtype == object else labels)
    names = np.array([str(label) for label in distinct.tolist()], object)
    hashes = pd.util.hash_array(names, categorize=False)
    order = np.argsort(hashes)
    return np.argsort(order)[rows], names[order].tolist(), hashes[order]


def _mixed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(first * _MIX + second)


def _one_each(*values: np.ndarray) -> sparse.csr_array:
    """A token for each distinct value of each array, and none where a value is missing."""
    parts = [_counted(np.flatnonzero(pd.notna(v)), v[pd.notna(v)], len(v)) for v in values]
    return sparse.hstack(parts, format="csr")


def _lists(lists: Iterable[Sequence[str]]) -> sparse.csr_array:
    lists = list(lists)
    rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    return _counted(rows, np.fromiter(chain.from_iterable(lists), object), len(lists))


def _counted(rows: np.ndarray, keys: np.ndarray, height: int) -> sparse.csr_array:
    tokens, distinct = pd.factorize(keys)
    return indicator_matrix(rows, tokens, (height, len(distinct)))


def _uses(tagged: sparse.csr_array, resources: np.ndarray) -> dict[str, sparse.csr_array]:
    """The views that depend on which tags a post has."""
    count, width = tagged.shape
    sizes, tags = np.diff(tagged.indptr), tagged.indices.astype(np.int64)
    posts = np.repeat(np.arange(count, dtype=np.int32), sizes)

    rows, pairs = [], []
    for step in range(1, _PARTNERS + 1):
        together = posts[step:] == posts[:-step]
        rows.append(posts[step:][together])
        pairs.append(tags[step:][together] * width + tags[:-step][together])
    return {
        "tags": tagged,
        "tag pairs": _counted(np.concatenate(rows), np.concatenate(pairs), count),
        "tag sets": _one_each(np.add.reduceat(pd.util.hash_array(tags + 1), tagged.indptr[:-1])),
        "tags a post": _one_each(np.rint(3 * np.log2(sizes))),
        "assignments": _counted(posts, resources[posts].astype(np.int64) * width + tags, count),
    }


def _spellings(tags: list[str]) -> dict[str, sparse.csr_array]:
    tags = [tag[:_LONGEST] for tag in tags]
    words = [_WORD.findall(unicodedata.normalize("NFKC", tag).casefold()) for tag in tags]
    joined = ["".join(each) for each in words]
    return {
        "words": _lists([*each, j] if j else [] for each, j in zip(words, joined, strict=True)),
        "letters": _runs_of_four([f" {text} " for text in joined]),
        "style": _lists(map(_style, tags, words)),
    }


def _runs_of_four(texts: list[str]) -> sparse.csr_array:
    letters = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32).astype(np.uint64)
    rows = np.repeat(np.arange(len(texts)), list(map(len, texts)))
    starts = np.flatnonzero(rows[3:] == rows[:-3])
    keys = letters[starts]
    for step in (1, 2, 3):
        keys = keys * _MIX + letters[starts + step]
    return _counted(rows[starts], keys, len(texts))


def _style(tag: str, words: list[str]) -> list[str]:
    """Habits of writing that outlast a change of subject."""
    case = "lower" if tag.islower() else "upper" if tag.isupper() else f"mixed {tag.istitle()}"
    habits = [case, f"{min(len(words), 5)} words", f"length {int(2 * np.log2(len(tag) + 1))}"]
    habits += _MARK.findall(tag)
    if not tag.isascii():
        habits += [unicodedata.name(c, "?").split()[0] for c in tag if not c.isascii()]
    if any(map(str.isdigit, tag)):
        habits.append("number" if tag.isdigit() else "digits")
    return [*habits, *(f"ends in {end}" for end in ("s", "ing") if tag.endswith(end))]


def _folders(resources: list[str]) -> sparse.csr_array:
    """What each resource lies in: its site, and its first folders."""
    names = pd.Series(resources)
    inside = names[names.str.contains("[/.]")].str.replace(r"([^/])/[^/]*$", r"\1", regex=True)
    rows, folders = pd.factorize(inside.reindex(names.index))
    paths = [*map(resource_path, folders), ()]  # the last serves the resources that lie in none
    return _lists(["/".join(path[: n + 1]) for n in range(min(len(path), 4))] for path in paths)[
        rows
    ]


def _seconds(times: np.ndarray, sides: list[Side]) -> np.ndarray:
    """If one side's times were cut to the year, month, day or hour, all are cut alike."""
    distinct = [pd.Series(times[side.posts]).dropna().unique().to_numpy() for side in sides]
    for unit in ("datetime64[Y]", "datetime64[M]", "datetime64[D]", "datetime64[h]"):
        if any(len(each) >= _ENOUGH and (each.astype(unit) == each).all() for each in distinct):
            times = times.astype(unit)
            break
    return (times.astype("datetime64[ms]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def _moments(seconds: np.ndarray) -> dict[str, sparse.csr_array]:
    return {
        "hours": _one_each(seconds // 600, seconds // (2 * HOUR)),
        "days": _one_each(seconds // DAY, seconds // (5 * DAY)),
        "months": _one_each(seconds // (30 * DAY), seconds // (120 * DAY)),
        "time of day": _one_each(seconds % DAY // HOUR, seconds % DAY // (4 * HOUR)),
        "weekday": _one_each(seconds // DAY % 7),
    }


def _places(latitude: np.ndarray, longitude: np.ndarray) -> dict[str, sparse.csr_array]:
    def cells(degrees: float) -> np.ndarray:
        return latitude // degrees * 1e7 + longitude // degrees

    return {
        "spots": _one_each(cells(0.0005), cells(0.02)),
        "regions": _one_each(cells(0.5), cells(3), cells(15)),
        "has a place": _one_each(np.isnan(latitude)),
    }


def _friends(
    pairs: pd.DataFrame | None, own: pd.Index, public: pd.Index
) -> sparse.csr_array | None:
    """Which released users are friends of each of `own`, whose labels are never public ones."""
    if pairs is None:
        return None
    ends = [pairs["user"], pairs["friend"]]
    mine = np.concatenate([own.get_indexer(end) for end in ends])
    theirs = np.concatenate([public.get_indexer(end) for end in ends[::-1]])
    other_end = np.roll(mine, len(pairs))
    kept = (mine >= 0) & (theirs >= 0) & (mine != theirs if own is public else other_end < 0)
    return (
        indicator_matrix(mine[kept], theirs[kept], (len(own), len(public))) if kept.any() else None
    )
