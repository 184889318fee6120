"""What one draw of the protocol measures, as plain rows, and intervals over many draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import gammaln

from ppfm.tagging.attacks.distances import JensenShannon
from ppfm.tagging.attacks.ensemble import as_scores
from ppfm.tagging.attacks.identification import top_k_hits, within_hits
from ppfm.tagging.attacks.profiles import Counts, Profiles
from ppfm.tagging.attacks.ssib import SSIB
from ppfm.tagging.attacks.stbui import STBUI
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.lexicon.dictionary import SENSES
from ppfm.tagging.protocol import Draw
from ppfm.tagging.splits import OVERLAP_SHARE, Trial, restrict

Rows = list[dict[str, Any]]

TOPS = (1, 2, 3, 5, 10, 20)
RADII = tuple(round(0.1 * step, 1) for step in range(1, 11))
SUSPECTS = 3  # the K of d-identification in section 3.1
SIZES = {"under 20": 0, "20–99": 20, "100 or more": 100}


def compare_attacks(draw: Draw) -> Rows:
    """Train both attacks and test them. A row has a `measure`, a `name`, an `x` and a `value`.

    The measures are "top" (hit rate at K = x), "within" (hit rate of d-identification at d = x),
    "weight", and "setting" (what else was learned, and the size of the trial).
    """
    known, released, answers = draw.test.known, draw.test.released, draw.test.answers
    stbui, ssib = STBUI().fit(draw.training), SSIB().fit(draw.training)
    scores = stbui.scores_by_feature(known, released)
    scores["SSIB"] = ssib.scores(known, released).to_numpy()
    scores["plain BM25"] = SSIB().scores(known, released).to_numpy()
    scores["size alone"] = -abs(np.subtract.outer(*map(np.log, _sizes(draw.test))))
    scores["chance"] = np.zeros_like(scores["SSIB"])

    rows: list[tuple] = []
    for name, scored in scores.items():
        rates = top_k_hits(scored, answers, np.array(TOPS)).mean(axis=1)
        rows += [("top", name, top, rate) for top, rate in zip(TOPS, rates, strict=True)]
    for name in ("STBUI", "SSIB"):
        rates = [within_hits(scores[name], answers, SUSPECTS, d).mean() for d in RADII]
        rows += [("within", name, d, rate) for d, rate in zip(RADII, rates, strict=True)]
    rows += [("weight", name, 0, weight) for name, weight in stbui.weights.items()]
    settings: dict[str, float] = {"candidates": len(released.users), "assignments": len(released)}
    settings |= {"λ": stbui.tag_tree_share} | ssib.parameters._asdict()
    if "community" in stbui.weights:
        settings["core depth"] = stbui.core_depth
    rows += [("setting", name, 0, float(value)) for name, value in settings.items()]
    return [dict(zip(("measure", "name", "x", "value"), row, strict=True)) for row in rows]


def baseline_and_oracle(draw: Draw, tags: Folksonomy) -> Rows:
    """Hit rates at K = 1 of BM25, untuned and tuned, and of the oracle, in a draw from `tags`."""
    known, released = draw.test.known, draw.test.released
    scores = {
        "plain BM25": SSIB().scores(known, released).to_numpy(),
        "SSIB": SSIB().fit(draw.training).scores(known, released).to_numpy(),
        "oracle": oracle_scores(draw.test, tags),
    }
    return [
        {"name": name, "value": top_k_hits(scored, draw.test.answers, 1).mean()}
        for name, scored in scores.items()
    ]


def oracle_scores(trial: Trial, tags: Folksonomy) -> np.ndarray:
    """The log chance that each account's owner in `tags` gives each known side's tag counts.

    It is for the overlap split, and sees the whole profiles, which no attacker does. Where it
    misses, somebody else was likelier than the target to have given that very sample.
    """
    owners, first = trial.origin.loc[trial.released.users], len(trial.answers)
    whole = restrict(tags, owners.tolist())
    counts = Profiles(trial.known, whole).tags.matrix
    profiles = counts[first + whole.users.get_indexer(owners)].tocsc()
    sizes, scores = profiles.sum(axis=1), np.full((first, len(owners)), -np.inf, np.float32)
    for row in range(first):
        sample = counts[[row]]
        having = profiles[:, sample.indices].toarray()
        able = (having >= sample.data).all(axis=1)
        n, k = having[able], sample.data
        ways = (gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)).sum(axis=1)
        kept, dropped = k.sum(), sizes[able] - k.sum()
        scores[row, able] = ways + kept * np.log(OVERLAP_SHARE) + dropped * np.log1p(-OVERLAP_SHARE)
    return scores


def lexical_choices(trial: Trial, most_steps: int) -> Rows:
    """Hit rate at K = 1 and dimensions, by classes at each height and by each emotion's senses.

    Tags that the lexicon lacks cannot climb, so here they share one class.
    """
    profiles = Profiles(trial.known, trial.released)

    def measured(counts: Counts) -> dict[str, float]:
        distances = JensenShannon(counts, len(trial.answers))(slice(None))
        hits = top_k_hits(as_scores(distances), trial.answers, 1)
        return {"value": hits.mean(), "dimensions": len(counts.components)}

    heights = range(most_steps + 1)
    rows = [("classes", steps, profiles.classes(steps, pool_unknown=True)) for steps in heights]
    rows += [(f"{senses} senses", 0, profiles.emotions(senses)) for senses in SENSES]
    return [{"name": name, "x": x} | measured(counts) for name, x, counts in rows]


def trees_by_size(draw: Draw) -> Rows:
    """Hit rates at K = 1 with the trees and without, by how many assignments the attacker knows."""
    known, released, answers = draw.test.known, draw.test.released, draw.test.answers
    with_trees = STBUI(features=["emotion", "classes", "trees"]).fit(draw.training)
    without = STBUI(features=["emotion", "classes"]).fit(draw.training)
    by_feature = with_trees.scores_by_feature(known, released)
    scores = {
        "emotion and classes": without.scores(known, released).to_numpy(),
        "with the trees": by_feature["STBUI"],
        "trees alone": by_feature["trees"],
    }
    bands = np.digitize(_sizes(draw.test)[0], list(SIZES.values())) - 1
    return [
        {"name": name, "x": label, "value": top_k_hits(scored, answers, 1)[bands == band].mean()}
        for name, scored in scores.items()
        for band, label in enumerate(SIZES)
        if (bands == band).any()
    ]


def _sizes(trial: Trial) -> list[np.ndarray]:
    sides = (trial.known, trial.released)
    return [np.bincount(pd.factorize(side.to_pandas()["user"])[0]) for side in sides]


def intervals(results: pd.DataFrame, by: Sequence[str], least: float = 0) -> pd.DataFrame:
    """The mean `value` of each group's draws, and its 95% Student interval from `least` to 1.

    >>> intervals(pd.DataFrame({"x": 1, "value": [0.4, 0.5, 0.6]}), ["x"]).round(3)
       x  value    low   high
    0  1    0.5  0.252  0.748
    """
    groups = results.groupby(list(by), sort=False)["value"]
    mean = groups.mean()
    margin = (stats.t.ppf(0.975, groups.count() - 1) * groups.sem()).fillna(np.inf)
    low, high = (mean - margin).clip(lower=least), (mean + margin).clip(upper=1)
    return pd.DataFrame({"value": mean, "low": low, "high": high}).reset_index()


def advantage(results: pd.DataFrame, first: str, second: str, by: Sequence[str]) -> pd.DataFrame:
    """The interval of one name's `value` less another's, paired draw by draw, indexed by `by`."""
    wide = results.pivot(index=[*by, "draw"], columns="name", values="value")
    differences = (wide[first] - wide[second]).dropna().rename("value").reset_index()
    return intervals(differences, by, least=-1).set_index(list(by))


def percentages(summary: pd.DataFrame) -> pd.Series:
    """Each row of `intervals` as text, such as "50.0 (25.2 to 74.8)"."""
    scaled = 100 * summary[["value", "low", "high"]]
    return scaled.apply("{0[value]:.1f} ({0[low]:.1f} to {0[high]:.1f})".format, axis=1)
