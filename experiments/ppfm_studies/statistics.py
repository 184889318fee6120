"""Summary statistics of a folksonomy, and results as a sentence."""

import numpy as np
import pandas as pd

from ppfm.tagging.arrays import count_matrix
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.lexicon.wordnet import senses_of

POST = ["user", "resource"]


def sizes(tags: Folksonomy) -> dict[str, np.ndarray]:
    """The distributions that give a folksonomy its shape, each sorted from the largest down."""
    codes = tags.codes
    counts = {
        "uses of a tag": np.bincount(codes.tag),
        "posts of a user": codes.posts_per_user,
        "tags in a post": np.bincount(codes.post),
        "distinct tags of a user": pd.Series(codes.tag).groupby(codes.user).nunique().to_numpy(),
        "posts of a resource": np.bincount(codes.post_resource),
    }
    return {name: np.sort(values)[::-1] for name, values in counts.items()}


def describe(tags: Folksonomy) -> pd.Series:
    """One number a statistic. Those that need times, places or friends appear if they are there."""
    frame, size = tags.to_pandas(), sizes(tags)
    uses = frame["tag"].value_counts()
    words = [str(tag).lower().replace(" ", "_") for tag in uses.index]
    in_wordnet = [bool(senses_of(word) or senses_of(word.removesuffix("s"))) for word in words]
    facts = {
        "users": len(size["posts of a user"]),
        "assignments": len(frame),
        "distinct tags": len(uses),
        "posts of a user, mean": size["posts of a user"].mean(),
        "posts of a user, median": np.median(size["posts of a user"]),
        "users with 10 posts or more, %": 100 * np.mean(size["posts of a user"] >= 10),
        "tags in a post, mean": size["tags in a post"].mean(),
        "distinct tags of a user, median": np.median(size["distinct tags of a user"]),
        "posts of a resource, mean": size["posts of a resource"].mean(),
        "tags used once, %": 100 * np.mean(uses == 1),
        "assignments of the top 100 tags, %": 100 * uses.iloc[:100].sum() / len(frame),
        "assignments of a WordNet word, %": 100 * uses[in_wordnet].sum() / len(frame),
        "posts that repeat their user's tag set, %": 100 * _repeated_share(frame),
    }
    posts = frame.drop_duplicates(POST)
    if "time" in posts:
        gaps = posts.sort_values("time").groupby("user", sort=False)["time"].diff().dropna()
        facts["posts within a day of the last, %"] = 100 * (gaps < pd.Timedelta(days=1)).mean()
    if "latitude" in posts:
        facts["posts with a place, %"] = 100 * posts["latitude"].notna().mean()
    if tags.friends is not None:
        one, other = tags.friendships.T
        one_way = count_matrix(one, other, (len(tags.users), len(tags.users)))
        graph = one_way + one_way.T
        degrees, closed = graph.sum(axis=1), ((graph @ graph) * graph).sum()
        paths = (degrees * (degrees - 1)).sum()
        facts["friends of a user, mean"] = degrees.mean()
        facts["two friends of a user are friends, %"] = 100 * closed / paths if paths else np.nan
    return pd.Series(facts, dtype=float)


def thin(tags: Folksonomy, *, posts: float = 1.0, min_uses: int = 1, seed: int = 0) -> Folksonomy:
    """Drop the tags used under `min_uses` times, then keep a random share of the posts.

    Public copies of data sets are often reduced like this. Comparing with one needs the same cut.
    """
    frame = tags.to_pandas()
    frame = frame[frame.groupby("tag", sort=False)["tag"].transform("size") >= min_uses]
    post = frame.groupby(POST, sort=False).ngroup().to_numpy()
    kept = np.random.default_rng(seed).random(len(frame)) < posts
    return Folksonomy(frame[kept[post]], tags.friends)


def listed(table: pd.DataFrame | pd.Series, template: str = "{:.0%}") -> str:
    """Each row after its label. `template` names a frame's columns, or formats a series' values.

    >>> listed(pd.DataFrame({"hit rate": [0.5, 1]}, ["Flickr", "Last.fm"]), "{hit rate:.0%}")
    'Flickr: 50%; Last.fm: 100%'
    """
    labels = [", ".join(map(str, key)) if isinstance(key, tuple) else key for key in table.index]
    if isinstance(table, pd.Series):
        texts = [template.format(value) for value in table]
    else:
        texts = [template.format_map(row) for row in table.to_dict("records")]
    return "; ".join(f"{label}: {text}" for label, text in zip(labels, texts, strict=True))


def per_cent(table: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
    """Some columns of shares in whole per cent. `columns` maps each heading to its column."""
    return (100 * table[list(columns.values())]).round().astype(int).set_axis(list(columns), axis=1)


def _repeated_share(frame: pd.DataFrame) -> float:
    """The share of posts whose set of tags their user has already given to another resource."""
    # A sum of hashes identifies a set, whatever its order.
    hashed = frame[POST].assign(tags=pd.util.hash_pandas_object(frame["tag"], index=False))
    posts = hashed.groupby(POST, sort=False)["tags"].sum().reset_index()
    return float(posts.duplicated(["user", "tags"]).mean())
