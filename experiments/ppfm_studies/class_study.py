"""Measuring what section 3 says of safe classes and of Algorithms 1 and 2."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import jensenshannon

from ppfm.errors import Seed, random_source
from ppfm.tagging.arrays import sparse_arrays
from ppfm.tagging.attacks.base import top_k_hits
from ppfm.tagging.protections.ctupps import CTUPPS
from ppfm.tagging.protections.editing import ClassItems, Member, edit_towards
from ppfm.tagging.protections.safe_classes import diameter, distances, profiles_of
from ppfm.tagging.protocol import Trial
from ppfm_studies.evaluation import SUSPECTS, Rows, within_hits
from ppfm_studies.tradeoffs import best_radius


def study(trial: Trial, protection: CTUPPS, seed: Seed = None) -> dict[str, Any]:
    """Protect a trial's released side, and attack it by the levelled feature alone."""
    draft = protection.draft(trial.released, random_source(seed))
    report, least, targets = draft.report, protection.members, len(trial.answers)
    members, classes, d = report.members, report.classes, report.d

    sides = trial.known.to_pandas(), trial.released.to_pandas(), draft.rows
    users = trial.known.users, members.index, members.index
    known, source, edited = side_by_side(report.feature, sides, users)
    before, after = (1 - distances(known, released) for released in (source, edited))

    clusters = members.groupby("cluster").indices.values()
    safe_at_once = [len(c) for c in clusters if len(c) >= least and diameter(source[c]) <= d]
    halvable = [c for c in clusters if len(c) >= 2 * least and diameter(source[c]) > d]
    merged = classes[~members.groupby("class")["safe_before"].all()]
    as_stated = (merged["diameter_before"] > d) & merged["size"].between(least, 2 * least - 1)
    k, degrees, edits = len(clusters), report.degrees, members["edits"]
    # The attacker picks a d on half of the targets, and is tested on the others.
    first, second = np.array_split(np.arange(targets), 2)
    own = best_radius(before[first], trial.answers[first])

    def hits(scores: np.ndarray, radius: float, rows: Any = slice(None)) -> float:
        return within_hits(scores[rows], trial.answers[rows], SUSPECTS, radius).mean()

    return {
        "users": len(members),
        "k": k,
        "local minimum": k + 1 in degrees and degrees[k - 1] > degrees[k] < degrees[k + 1],
        "degree": degrees[k],
        "degree unclustered": degrees[1],
        "mean diameter": report.mean_diameter,
        "d": d,
        "safe after k-means": sum(safe_at_once) / len(members),
        "clusters to halve": len(halvable),
        "safe after halving": members["safe_before"].mean(),
        "safe after editing": classes.loc[classes["safe"], "size"].sum() / len(members),
        "classes": len(classes),
        "merged classes": len(merged),
        "merged as stated": int(as_stated.sum()),
        "unsafe classes": len(report.unsafe),
        "users edited": (edits > 0).mean(),
        "safe users edited": int((edits[members["safe_before"]] > 0).sum()),
        "added": (report.edits["edit"] == "add").sum() / len(trial.released),
        "deleted": (report.edits["edit"] == "delete").sum() / len(trial.released),
        "hits at d, before": hits(before, d),
        "hits at d": hits(after, d),
        "hits at own d, before": hits(before, own, second),
        "hits at own d": hits(after, own, second),
        "Top-K hits": top_k_hits(after, trial.answers, SUSPECTS).mean(),
    }


def side_by_side(name: str, sides: Sequence[pd.DataFrame], users: Sequence[pd.Index]) -> list:
    """The profiles of each side's users in the feature `name`, in common columns."""
    starts = np.cumsum([0, *map(len, users)])
    numbers = [starts[n] + users[n].get_indexer(rows["user"]) for n, rows in enumerate(sides)]
    rows = pd.concat(sides).assign(user=np.concatenate(numbers))
    profiles = profiles_of(rows, name, pd.RangeIndex(starts[-1]))
    return [profiles[start:end] for start, end in pairwise(starts)]


def against_the_optimum(cases: int, radius: float = 0.2, seed: Seed = None) -> Rows:
    """Algorithm 2's edits and the fewest possible, for random users with 4 tags and 8 posts."""
    random, tags, posts = random_source(seed), 4, 8
    every = np.array(list(product(range(posts + 1), repeat=tags))[1:], float)
    own_component = sparse_arrays(sparse.eye_array(tags, format="csr"))
    items = ClassItems(own_component, own_component, np.arange(tags), np.ones(tags))
    rows: Rows = []
    while len(rows) < cases:
        held, centre = random.choice(every), random.dirichlet(np.ones(tags))
        near = jensenshannon(every, centre[None], 2, axis=1) <= radius
        if fewest := int(abs(every[near] - held).sum(axis=1).min()):
            member = Member(held.copy(), held.copy(), held.copy(), posts - held)
            edits = edit_towards(items, member, centre, radius, tags * posts)
            arrived = bool(edits) and edits[-1][-1] <= radius
            rows.append({"fewest": fewest, "edits": len(edits), "arrived": arrived})
    return rows
