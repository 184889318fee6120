"""What one draw of the protocol measures, as plain rows, and intervals over many draws."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import gammaln

from ppfm.errors import Seed, random_source
from ppfm.tagging.attacks.base import Attack, Scorer, blocks, top_k_hits, within_hits
from ppfm.tagging.attacks.learned import LearnedLinker
from ppfm.tagging.attacks.profiles import Counts, Profiles
from ppfm.tagging.attacks.ssib import SSIB
from ppfm.tagging.attacks.stbui import STBUI, JensenShannon, as_scores
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.lexicon.wordnet import SENSES
from ppfm.tagging.linking import train
from ppfm.tagging.protocol import (
    MIN_POSTS,
    OVERLAP_SHARE,
    Draw,
    Trial,
    draw_users,
    restrict,
    split,
    splittable,
)

Rows = list[dict[str, Any]]
Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of scores and their right columns

LEARNED, ALONE = "learned (our extension)", "learned, one by one"
TOPS = (1, 2, 3, 5, 10, 20)
RADII = tuple(round(0.1 * step, 1) for step in range(1, 11))
SUSPECTS = 3  # the K of d-identification in section 3.1
SIZES = {"under 20": 0, "20–99": 20, "100 or more": 100}


def by_target(
    trial: Trial, scorer: Callable[[slice], dict[str, np.ndarray]], measure: Measure
) -> dict[str, np.ndarray]:
    """`measure` of each of some named scores, with the targets along its last axis.

    The targets are scored a block at a time, so no targets × accounts matrix is held whole.
    """
    parts: dict[str, list[np.ndarray]] = {}
    for block in blocks(len(trial.answers), len(trial.released.users)):
        for name, scores in scorer(block).items():
            parts.setdefault(name, []).append(measure(scores, trial.answers[block]))
    return {name: np.concatenate(each, axis=-1) for name, each in parts.items()}


def _together(scorers: dict[str, Scorer]) -> Callable[[slice], dict[str, np.ndarray]]:
    return lambda rows: {name: scorer(rows) for name, scorer in scorers.items()}


def _first_hits(trial: Trial, scorers: dict[str, Scorer]) -> dict[str, np.ndarray]:
    return by_target(trial, _together(scorers), partial(top_k_hits, top=1))


def _every_hit(scores: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """A row for each of TOPS, and then for each of RADII."""
    within = [within_hits(scores, answers, SUSPECTS, d) for d in RADII]
    return np.vstack([top_k_hits(scores, answers, np.array(TOPS)), *within])


def compare_attacks(draw: Draw, *, learned: bool = False, control: Seed = None) -> Rows:
    """Train the attacks and test them. A row has a `measure`, a `name`, an `x` and a `value`.

    The measures are "top" (hit rate at K = x), "within" (hit rate of d-identification at d = x),
    "weight", and "setting" (what else was learned, and the size of the trial). Given a seed,
    "control" is the hit rate at the largest K once the released identities have been shuffled.
    The `learned` linker trains as `ppfm.link` trains it, on the test's release.
    """
    known, released = draw.test.known, draw.test.released
    stbui, ssib = STBUI().fit(draw.training), SSIB().fit(draw.training)
    attacks: dict[str, Attack] = {"SSIB": ssib}
    if learned:
        attacks[LEARNED] = train(released, "learned", seed=0)
    sizes = [np.log(each) for each in _sizes(draw.test)]

    def chance(rows: slice) -> np.ndarray:
        return np.zeros((len(sizes[0][rows]), len(sizes[1])), np.float32)

    scorers = {name: attack.scorer(known, released) for name, attack in attacks.items()}
    scorers["plain BM25"] = SSIB().scorer(known, released)
    scorers["size alone"] = lambda rows: -abs(np.subtract.outer(sizes[0][rows], sizes[1]))
    features, others = (
        stbui.scorer_by_feature(known, released),
        _together(scorers | {"chance": chance}),
    )

    rows: list[tuple] = []
    for name, hits in by_target(draw.test, lambda b: features(b) | others(b), _every_hit).items():
        tops, within = np.split(hits.mean(axis=1), [len(TOPS)])
        rows += [("top", name, top, rate) for top, rate in zip(TOPS, tops, strict=True)]
        if name in ("STBUI", "SSIB"):
            rows += [("within", name, d, rate) for d, rate in zip(RADII, within, strict=True)]
    if control is not None:
        shuffled = shuffle_identities(draw.test, control)
        scorers = {
            n: a.scorer(known, shuffled.released) for n, a in (attacks | {"STBUI": stbui}).items()
        }
        found = by_target(
            shuffled, _together(scorers | {"chance": chance}), partial(top_k_hits, top=TOPS[-1])
        )
        rows += [("control", name, TOPS[-1], hits.mean()) for name, hits in found.items()]
    rows += [("weight", name, 0, weight) for name, weight in stbui.weights.items()]
    settings: dict[str, float] = {"candidates": len(released.users), "assignments": len(released)}
    settings |= {"λ": stbui.tag_tree_share} | ssib.parameters._asdict()
    if "community" in stbui.weights:
        settings["core depth"] = stbui.core_depth
    rows += [("setting", name, 0, float(value)) for name, value in settings.items()]
    return _named(rows)


def _named(rows: list[tuple]) -> Rows:
    return [dict(zip(("measure", "name", "x", "value"), row, strict=True)) for row in rows]


def misses(tags: Folksonomy, how: str, seed: Seed = None) -> Rows:
    """The learned linker against SSIB, when half of the users with enough posts are looked for.

    Both train on the release alone, and only SSIB is told the split. The measures are "misses"
    (the share missed at K = 1) and the linker's "weight".
    """
    random = random_source(seed)
    able = splittable(tags, how, MIN_POSTS[how])
    crowd = draw_users(able, len(able), random)
    trial = split(restrict(tags, crowd), how, crowd[: len(crowd) // 2], random)
    linker = LearnedLinker().rehearse(trial.released, random)
    alone = copy(linker)
    alone.joint = False
    attacks = {
        "SSIB": train(trial.released, "ssib", random, split=how),
        LEARNED: linker,
        ALONE: alone,
    }
    scorers = {name: attack.scorer(trial.known, trial.released) for name, attack in attacks.items()}
    rows = [("misses", n, 1, 1 - hits.mean()) for n, hits in _first_hits(trial, scorers).items()]
    return _named(rows + [("weight", name, 0, weight) for name, weight in linker.weights.items()])


def baseline_and_oracle(draw: Draw, tags: Folksonomy) -> Rows:
    """Hit rates at K = 1 of BM25, untuned and tuned, and of the oracle, in a draw from `tags`."""
    known, released = draw.test.known, draw.test.released
    scorers = {
        "plain BM25": SSIB().scorer(known, released),
        "SSIB": SSIB().fit(draw.training).scorer(known, released),
        "oracle": oracle(draw.test, tags),
    }
    return [
        {"name": n, "value": hits.mean()} for n, hits in _first_hits(draw.test, scorers).items()
    ]


def oracle(trial: Trial, tags: Folksonomy) -> Scorer:
    """The log chance that each account's owner in `tags` gives each known side's tag counts.

    It is for the overlap split, and sees the whole profiles, which no attacker does. Where it
    misses, somebody else was likelier than the target to have given that very sample.
    """
    owners, first = trial.origin.loc[trial.released.users], len(trial.answers)
    whole = restrict(tags, owners.tolist())
    counts = Profiles(trial.known, whole).tags.matrix
    profiles = counts[first + whole.users.get_indexer(owners)].tocsc()
    sizes = profiles.sum(axis=1)

    def score(row: int) -> np.ndarray:
        sample, scores = counts[[row]], np.full(len(owners), -np.inf, np.float32)
        having = profiles[:, sample.indices].toarray()
        able = (having >= sample.data).all(axis=1)
        n, k = having[able], sample.data
        ways = (gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)).sum(axis=1)
        kept, dropped = k.sum(), sizes[able] - k.sum()
        scores[able] = ways + kept * np.log(OVERLAP_SHARE) + dropped * np.log1p(-OVERLAP_SHARE)
        return scores

    return lambda rows: np.stack([score(row) for row in range(first)[rows]])


def lexical_choices(trial: Trial, most_steps: int) -> Rows:
    """Hit rate at K = 1 and dimensions, by classes at each height and by each emotion's senses.

    Tags that the lexicon lacks cannot climb, so here they share one class.
    """
    profiles = Profiles(trial.known, trial.released)

    def measured(counts: Counts) -> dict[str, float]:
        distances = JensenShannon(counts, len(trial.answers))
        hits = _first_hits(trial, {"": lambda rows: as_scores(distances(rows))})[""]
        return {"value": hits.mean(), "dimensions": len(counts.components)}

    heights = range(most_steps + 1)
    rows = [("classes", steps, profiles.classes(steps, pool_unknown=True)) for steps in heights]
    rows += [(f"{senses} senses", 0, profiles.emotions(senses)) for senses in SENSES]
    return [{"name": name, "x": x} | measured(counts) for name, x, counts in rows]


def trees_by_size(draw: Draw) -> Rows:
    """Hit rates at K = 1 with the trees and without, by how many assignments the attacker knows."""
    known, released = draw.test.known, draw.test.released
    with_trees = STBUI(features=["emotion", "classes", "trees"]).fit(draw.training)
    without = STBUI(features=["emotion", "classes"]).fit(draw.training)
    by_feature, plain = (
        with_trees.scorer_by_feature(known, released),
        without.scorer(known, released),
    )

    def score(rows: slice) -> dict[str, np.ndarray]:
        each = by_feature(rows)
        named = {"with the trees": each["STBUI"], "trees alone": each["trees"]}
        return {"emotion and classes": plain(rows)} | named

    bands = np.digitize(_sizes(draw.test)[0], list(SIZES.values())) - 1
    return [
        {"name": name, "x": label, "value": hits[bands == band].mean()}
        for name, hits in by_target(draw.test, score, partial(top_k_hits, top=1)).items()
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


def shuffle_identities(trial: Trial, seed: Seed = None) -> Trial:
    """A control: the released ids, and their places in the row order, go to other people's data.

    An attack that still beats chance is reading ids or row order.
    """
    random = random_source(seed)
    ids = trial.released.users
    new_id = pd.Series(random.permutation(ids), ids)
    frame, friends = trial.released.to_pandas(), trial.released.friends
    frame["user"] = frame["user"].map(new_id)
    frame = frame.iloc[ids.get_indexer(frame["user"]).argsort(kind="stable")]
    if friends is not None:
        friends = friends.apply(lambda ends: ends.map(new_id))
    return Trial(trial.known, Folksonomy(frame, friends), trial.truth, trial.origin)
