"""The attacker who has seen some of a person's posts as they were published, and looks them up."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ppfm.tagging.arrays import divide_rows
from ppfm.tagging.attacks.base import Scorer
from ppfm.tagging.exposure import TOP, named
from ppfm.tagging.folksonomy import PLACE
from ppfm.tagging.risk.clues import incidence
from ppfm.tagging.risk.versions import Version

COLUMNS = {"tags": ["tag"], "resources": ["resource"], "times": ["time"], "places": PLACE}


def signatures(version: Version) -> dict[str, np.ndarray]:
    """For each kind of clue, a 64-bit hash of exactly what each post shows.

    Pooling's tokens all look alike here, because nobody can know one beforehand. Any other new
    name, and any random edit, is taken to be known.
    """
    frame, release, found = version.frame, version.release, {}
    for kind in filter(COLUMNS.__contains__, version.clues.published):
        codes = {column: pd.factorize(frame[column])[0] for column in COLUMNS[kind]}
        if kind == "resources" and release is not None and release.method == "pool":
            given, published = release.origin["resource"], frame["resource"]
            codes["resource"][(given.astype(str) != published.astype(str)).to_numpy()] = -1
        values = pd.util.hash_pandas_object(pd.DataFrame(codes), index=False).to_numpy()
        distinct = ~pd.DataFrame({"post": version.post, "value": values}).duplicated().to_numpy()
        found[kind] = np.zeros(len(version.owner), np.uint64)
        # Hashed again, or the sum would be nearly linear in the codes of a place.
        np.add.at(found[kind], version.post[distinct], pd.util.hash_array(values[distinct]))
    return found


def looks(hashes: Iterable[np.ndarray]) -> np.ndarray:
    """A number for each post, the same for posts that agree in all these signatures."""
    columns = pd.DataFrame(dict(enumerate(hashes)))
    return columns.groupby(list(columns), sort=False).ngroup().to_numpy()


def by_one_post(version: Version, look: np.ndarray) -> pd.DataFrame:
    """Every published user's risk, averaged over which of their posts the attacker has seen.

    Of the accounts with such a post, the attacker prefers the one that has the largest share of
    its posts looking so: the best guess, if all accounts are as likely.
    """
    accounts = len(version.account_sizes)
    pair, keys = pd.factorize(look * accounts + version.account[version.owner])
    shares = pd.Series(np.bincount(pair) / version.account_sizes[keys % accounts])
    first, last = (
        shares.groupby(keys // accounts).rank(method=end, ascending=False).to_numpy()
        for end in ("min", "max")
    )
    users = np.flatnonzero(version.sizes)
    hits = [
        np.bincount(version.owner, hit[pair])[users] / version.sizes[users]
        for hit in (np.clip((top + 1 - first) / (last - first + 1), 0, 1) for top in (1, TOP))
    ]
    return named(version, users, np.array(hits), accounts)


def by_posts(version: Version, look: np.ndarray, rows: np.ndarray, posts: np.ndarray) -> Scorer:
    """Scores for targets (`rows`) of whom the attacker has seen several `posts`.

    An account scores 1 for each look that it has, and less than 1 more for their shares in it.
    """
    every = np.arange(len(look))
    shape = len(version.account_sizes), len(look)
    counts = incidence(version.account[version.owner], every, shape) @ incidence(
        every, look, (len(look), look.max() + 1)
    )
    by_look = (counts.sign() + divide_rows(counts, 2.0 * version.account_sizes)).T.tocsr()
    seen = incidence(rows, look[posts], (rows.max() + 1, look.max() + 1))
    return lambda block: (seen[block] @ by_look).toarray()
