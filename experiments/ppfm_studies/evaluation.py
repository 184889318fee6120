"""What one draw of the attack's protocol measures, as plain rows, and intervals over many draws."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ppfm.errors import Seed, random_source
from ppfm.tagging.arrays import ranks_within
from ppfm.tagging.attacks.base import Attack, top_k_hits
from ppfm.tagging.attacks.learned import LearnedLinker
from ppfm.tagging.attacks.profiles import Counts, Profiles
from ppfm.tagging.attacks.ssib import SSIB
from ppfm.tagging.attacks.stbui import STBUI, as_scores, jensen_shannon
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.lexicon.wordnet import SENSES
from ppfm.tagging.linking import train
from ppfm.tagging.protocol import OVERLAP_SHARE, Draw, Trial, restrict

Rows = list[dict[str, Any]]

SETTING = ("site", "split")
LEARNED, ALONE = "our learned linker", "our linker, one by one"
TOPS = (1, 2, 3, 5, 10, 20)
RADII = tuple(round(0.1 * step, 1) for step in range(1, 11))
SUSPECTS = 3  # the K of d-identification in section 3.1
SIZES = {"under 20": 0, "20–99": 20, "100 or more": 100}


def compare_attacks(
    draw: Draw, others: Mapping[str, Callable[[], Attack]], control: Seed = None
) -> Rows:
    """Train and test STBUI, each of its features alone, and the `others`.

    The measures are "top" (the hit rate at K = x), "within" (that of d-identification at d = x),
    and STBUI's "weight". Given a seed, "control" is the hit rate at the largest K once the released
    identities have been shuffled. The learned linker trains as `ppfm.link` trains it.
    """
    test, stbui = draw.test, STBUI().fit(draw.training)
    attacks = {name: make() for name, make in others.items()}
    for attack in attacks.values():
        if isinstance(attack, LearnedLinker):
            train(test.released, attack, seed=0)
        else:
            attack.fit(draw.training)
    scores = stbui.scores_by_feature(test.known, test.released)
    scores["equal weights"] = np.mean([scores[n] for n in stbui.weights.index if n in scores], 0)
    if "community" in scores:  # an attacker who finds no community ranks everybody
        found = scores["community"].any(axis=1, keepdims=True)
        scores["community"] = np.where(found, scores["community"], scores.get("emotion", 0))
    scores["tags as written"] = _by_distribution(Profiles(test.known, test.released).tags, test)
    scores |= {n: _scores(attack, test) for n, attack in (attacks | {"plain BM25": SSIB()}).items()}
    scores["chance"] = np.zeros_like(scores["STBUI"])

    rows: list[tuple] = [("weight", name, 0, weight) for name, weight in stbui.weights.items()]
    rows.append(("weight", "λ", 0, stbui.tag_tree_share))
    for name, each in scores.items():
        rates = top_k_hits(each, test.answers, np.array(TOPS)).mean(axis=1)
        rows += [("top", name, top, rate) for top, rate in zip(TOPS, rates, strict=True)]
    for name in [name for name in ("STBUI", "SSIB") if name in scores]:
        hits = (within_hits(scores[name], test.answers, SUSPECTS, d) for d in RADII)
        rows += [("within", name, d, hit.mean()) for d, hit in zip(RADII, hits, strict=True)]
    if control is not None:
        test = shuffle_identities(test, control)
        shuffled = {n: _scores(attack, test) for n, attack in ({"STBUI": stbui} | attacks).items()}
        for name, each in (shuffled | {"chance": scores["chance"]}).items():
            rate = top_k_hits(each, test.answers, TOPS[-1]).mean()
            rows.append(("control", name, TOPS[-1], rate))
    return _named(rows)


def within_hits(scores: np.ndarray, answers: np.ndarray, top: int, within: float) -> np.ndarray:
    """Each target's chance that d-identification names them."""
    near = 1 - scores < within
    return near[np.arange(len(answers)), answers] * top / np.maximum(near.sum(axis=1), top)


def shuffle_identities(trial: Trial, seed: Seed = None) -> Trial:
    """A control: the released ids, and their places in the row order, go to other people's data.

    An attack that still beats chance is reading ids or row order.
    """
    ids, friends = trial.released.users, trial.released.friends
    new_code = random_source(seed).permutation(len(ids))
    user = new_code[trial.released.codes.user]
    frame = trial.released.to_pandas().assign(user=ids[user]).iloc[user.argsort(kind="stable")]
    if friends is not None:
        new_id = dict(zip(ids, ids[new_code], strict=True))
        friends = friends.map(lambda end: new_id.get(end, end))
    return Trial(trial.known, Folksonomy(frame, friends), trial.truth, trial.origin)


def misses(trial: Trial, split: str) -> Rows:
    """The share of the targets that SSIB and the learned linker miss, and the linker's weights.

    Both train on the release alone, and only SSIB is told the split.
    """
    ssib, linker = train(trial.released, "ssib", 0, split=split), LearnedLinker()
    train(trial.released, linker, seed=0)
    scores = {"SSIB": _scores(ssib, trial), LEARNED: _scores(linker, trial)}
    linker.joint = False
    scores[ALONE] = _scores(linker, trial)
    rows = [("misses", name, 1, 1 - _hits(each, trial).mean()) for name, each in scores.items()]
    return _named(rows + [("weight", name, 0, weight) for name, weight in linker.weights.items()])


def baseline_and_oracle(draw: Draw, tags: Folksonomy) -> Rows:
    """Hit rates at K = 1 of tuned SSIB and of the oracle, in a draw from `tags`."""
    scores = {"SSIB": _scores(SSIB().fit(draw.training), draw.test)}
    scores["oracle"] = oracle(draw.test, tags)
    return _named([("top", n, 1, _hits(each, draw.test).mean()) for n, each in scores.items()])


def oracle(trial: Trial, tags: Folksonomy) -> np.ndarray:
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
        of_its_tags = stats.binom.logpmf(sample.data, having[able], OVERLAP_SHARE).sum(axis=1)
        others = (sizes - having.sum(axis=1))[able]
        scores[row, able] = of_its_tags + others * np.log1p(-OVERLAP_SHARE)
    return scores


def lexical_choices(trial: Trial, most_steps: int) -> Rows:
    """Hit rate at K = 1 and dimensions, by classes at each height and by each emotion's senses.

    Tags that the lexicon lacks cannot climb, so here they share one class.
    """
    profiles = Profiles(trial.known, trial.released)
    classes = ([[m.class_at(steps)] for m in profiles.meanings] for steps in range(most_steps + 1))
    choices = [("classes", n, profiles.tags.regrouped(each)) for n, each in enumerate(classes)]
    choices += [(f"{senses} senses", 0, profiles.emotions(senses)) for senses in SENSES]
    rows = [("top", n, x, _hits(_by_distribution(c, trial), trial).mean()) for n, x, c in choices]
    return _named(rows + [("dimensions", n, x, len(c.components)) for n, x, c in choices])


def equal_sizes(tags: Folksonomy, size: int, seed: Seed = None) -> Folksonomy:
    """Exactly `size` random assignments of each user who has that many."""
    user = tags.codes.user
    drawn = ranks_within(user, random_source(seed).random(len(user))) < size
    return Folksonomy(tags.to_pandas()[drawn & (np.bincount(user) >= size)[user]])


def trees_by_size(draw: Draw) -> Rows:
    """Hit rates at K = 1 with the trees and without, by how many assignments the attacker knows."""
    bands = np.digitize(np.bincount(draw.test.known.codes.user), list(SIZES.values())) - 1
    rows, labels = [], list(SIZES)
    for name, trees in (("without the trees", []), ("with the trees", ["trees"])):
        attack = STBUI(features=["emotion", "classes", *trees]).fit(draw.training)
        hits = _hits(_scores(attack, draw.test), draw.test)
        rows += [("top", name, labels[b], hits[bands == b].mean()) for b in np.unique(bands)]
    return _named(rows)


def _scores(attack: Attack, trial: Trial) -> np.ndarray:
    return attack.scores(trial.known, trial.released).to_numpy()


def _by_distribution(counts: Counts, trial: Trial) -> np.ndarray:
    first = len(trial.answers)
    return as_scores(jensen_shannon(counts.matrix[:first], counts.matrix[first:])(slice(None)))


def _hits(scores: np.ndarray, trial: Trial) -> np.ndarray:
    return top_k_hits(scores, trial.answers, 1)


def _named(rows: Sequence[tuple]) -> Rows:
    return [dict(zip(("measure", "name", "x", "value"), row, strict=True)) for row in rows]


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


def advantage(
    results: pd.DataFrame,
    first: Hashable,
    second: Hashable,
    by: Sequence[str] = SETTING,
    of: str = "name",
) -> pd.DataFrame:
    """The interval of one name's `value` less another's, paired draw by draw, indexed by `by`."""
    wide = results.pivot_table("value", [*by, "draw"], of, sort=False)
    wide = wide.reindex(columns=[first, second])  # a name that is absent leaves no rows
    differences = (wide[first] - wide[second]).dropna().rename("value").reset_index()
    return intervals(differences, by, least=-1).set_index(list(by))


def percentages(summary: pd.DataFrame) -> pd.Series:
    """Each row of `intervals` as text, such as "50.0 (25.2 to 74.8)"."""
    rows = 100 * summary[["value", "low", "high"]].to_numpy()
    return pd.Series(["{:.1f} ({:.1f} to {:.1f})".format(*row) for row in rows], summary.index)


def listed(summary: pd.DataFrame) -> str:
    """The same on one line, each after its row's labels."""
    labels = summary.index.to_frame().to_numpy(str)
    pairs = zip(labels, percentages(summary), strict=True)
    return "; ".join(f"{', '.join(label)}: {text}" for label, text in pairs) or "none in this data"


def table(results: pd.DataFrame, names: Sequence[str], by: Sequence[str] = SETTING) -> pd.DataFrame:
    """Percentages with their intervals, in a column for each of `names`."""
    cells = percentages(intervals(results, [*by, "name"]).set_index([*by, "name"]))
    return cells.unstack("name").reindex(columns=names).fillna("absent").rename_axis(columns=None)
