"""What can be read off a post, and how alike that makes two sets of posts."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.tagging.arrays import divide_rows, indicator_matrix, with_values
from ppfm.tagging.attacks.base import Scorer
from ppfm.tagging.attacks.profiles import nearest_centres
from ppfm.tagging.folksonomy import PLACE

KINDS = ("tags", "resources", "sites", "times", "places")


class Clues:
    """For each kind, a matrix of posts × clues: `published`, and `original` for the source.

    Times and places count at a fine grain and at a coarse one, so that an exact time still meets
    its month, and a place its administrative centre.
    """

    def __init__(
        self, frame: pd.DataFrame, post: np.ndarray, source: pd.DataFrame, source_post: np.ndarray
    ) -> None:
        self.published: dict[str, sparse.csr_array] = {}
        self.original: dict[str, sparse.csr_array] = {}
        for kind in KINDS:
            ours, theirs = [], []
            in_source = None if frame is source else _readings(source, source_post, kind)
            for posts, values in _readings(frame, post, kind):
                codes, names = pd.factorize(values)
                ours.append(incidence(posts, codes, (post.max() + 1, len(names))))
                if in_source is not None:
                    posts, values = next(in_source)
                    codes = pd.Index(names).get_indexer(values)
                    theirs.append(incidence(posts, codes, (source_post.max() + 1, len(names))))
            if any(part.nnz for part in ours):
                self.published[kind] = joined(ours)
                self.original[kind] = joined(theirs) if theirs else self.published[kind]


def _readings(
    frame: pd.DataFrame, post: np.ndarray, kind: str
) -> Iterator[tuple[np.ndarray, pd.Series | np.ndarray]]:
    """Each way to read that kind of clue: posts, and the value that each of them shows."""
    if kind == "tags":
        yield post, frame["tag"]
        return
    rows = one_row_each(post)
    posts = post[rows]
    if kind == "resources":
        yield posts, frame["resource"].iloc[rows].astype(str)
    elif kind == "sites":  # the host of a URL, or the first folder of a path
        names = frame["resource"].iloc[rows].astype(str)
        sites = names.str.replace(r"^((?:\w+://)?[^/]*).*", r"\1", regex=True)
        yield posts, sites.where(names.str.contains("/", regex=False))
    elif kind == "times" and "time" in frame:
        times = frame["time"].to_numpy()[rows]
        for unit in ("M", "D", "h"):
            yield posts, times.astype(f"datetime64[{unit}]").astype("datetime64[s]")
    elif kind == "places" and "latitude" in frame:
        north, east = (frame[column].to_numpy(float)[rows] for column in PLACE)
        centres = nearest_centres(north, east)
        yield posts, np.where(centres < 0, np.nan, centres)
        yield posts, np.round(100 * north) * 100_000 + np.round(100 * east)  # about a kilometre


def one_row_each(post: np.ndarray) -> np.ndarray:
    """The first row of each post, in the posts' order."""
    rows = np.empty(post.max() + 1, int)
    rows[post[::-1]] = np.arange(len(post))[::-1]
    return rows


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Ones at the given places, leaving out those with a row or a column of -1."""
    kept = (rows >= 0) & (columns >= 0)
    return indicator_matrix(rows[kept], columns[kept], shape)


def joined(matrices: Iterable[sparse.csr_array]) -> sparse.csr_array:
    return sparse.hstack(list(matrices), format="csr")


def cosine(known: sparse.csr_array, candidates: sparse.csr_array) -> Scorer:
    """TF-IDF cosine of counts of clues, but for the known side's length, which moves no rank."""
    having = np.bincount(candidates.indices, minlength=candidates.shape[1])
    idf = np.log1p(candidates.shape[0] / np.maximum(having, 1)).astype(np.float32)
    known, candidates = (
        with_values(counts, np.log1p(counts.data) * idf[counts.indices])
        for counts in (known, candidates)
    )
    by_clue = divide_rows(candidates, np.sqrt(candidates.power(2).sum(axis=1))).T.tocsr()
    return lambda rows: (known[rows] @ by_clue).toarray()


def likelihood_ratio(known: sparse.csr_array, posts: sparse.csr_array) -> Scorer:
    """How much likelier a post's clues are if half of them come from the known ones.

    Unlike a cosine, this counts every unfamiliar clue against a post. The clues of a post are far
    from independent, so their sum is divided by the root of their number.
    """
    usual = (np.bincount(posts.indices, minlength=posts.shape[1]) + 0.5) / max(posts.nnz, 1)
    own = divide_rows(known, known.sum(axis=1))
    gains = with_values(own, np.log1p(own.data / usual[own.indices]).astype(np.float32))
    root = np.sqrt(np.diff(posts.indptr), dtype=np.float32)
    by_clue, cost = divide_rows(posts, root).T.tocsr(), np.float32(np.log(2)) * root
    return lambda rows: (gains[rows] @ by_clue).toarray() - cost
