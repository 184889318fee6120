"""The experiment of section 4.2: what a protection costs FolkRank, and what it costs attackers."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from ppfm.errors import random_source
from ppfm.tagging.attacks.base import top_k_hits, within_hits
from ppfm.tagging.attacks.ssib import SSIB
from ppfm.tagging.attacks.stbui import PLACES, STBUI, TIMES
from ppfm.tagging.folkrank import ROUGH, FolkRank
from ppfm.tagging.folksonomy import LABELS, Folksonomy
from ppfm.tagging.linking import train
from ppfm.tagging.protections.base import Draft, Protection
from ppfm.tagging.protections.ctupps import heaviest
from ppfm.tagging.protections.pritop import PriTop, topic_counts
from ppfm.tagging.protections.safe_classes import TAG_FEATURES
from ppfm.tagging.protocol import Draw, splittable
from ppfm_studies.evaluation import SUSPECTS, Rows, intervals

LONGEST_LIST, LEAST_SCORE = 20, 0.1  # a list holds the tags with a tenth of the best score
RESAMPLES = 400
UTILITIES = ("precision", "recall")
CONTEXT = ("resource tree", *TIMES, *PLACES)  # what STBUI measures without reading a tag


class Bench:
    """One draw of the protocol, with attackers and recommendations fixed before any protection.

    Users keep the draw's numbers, so friendships still join the two sides, as in the paper.
    """

    def __init__(self, draw: Draw, seed: int) -> None:
        self.test, self._seed = draw.test, seed
        self._accounts = draw.test.released.users[draw.test.answers]
        self.stbui, self.ssib = STBUI().fit(draw.training), SSIB().fit(draw.training)
        self.feature = heaviest(self.stbui.weights, TAG_FEATURES)
        trained_on = self._scores(draw.training.known, draw.training.released)
        self.radii = {
            name: best_radius(scores, draw.training.answers) for name, scores in trained_on.items()
        }
        resources = draw.test.released.to_pandas()["resource"].unique()
        self._resources = resources.take(
            random_source(seed).integers(len(resources), size=len(self._accounts))
        )
        self._before = self._lists(draw.test.released, self._resources)
        self._assignments = _hashes(draw.test.released.to_pandas())

    def protect(self, protection: Protection | None) -> Draft:
        tags, random = self.test.released, random_source(self._seed)
        if protection is None:
            return Draft(tags.to_pandas(), tags.friends)
        if isinstance(protection, PriTop) and protection.topics == PriTop.topics:
            return protection.perturb(tags, self._topic_counts, random)
        return protection.draft(tags, random)

    def measure(self, draft: Draft, retrain: str | None = None) -> Rows:
        """A row a target: precision, recall, and hits such as "SSIB top" and "SSIB within".

        Every row also has the whole draft's `changed`: assignments added or deleted, as a share of
        the source. `retrain` names a split on which another STBUI learns from the protected data.
        """
        rows, resources = draft.rows, self._resources
        if draft.resources is not None:
            resources = draft.resources.groupby(rows["resource"]).first().reindex(resources)
            rows = rows.assign(resource=draft.resources)
        released = Folksonomy(rows, draft.friends)
        scores = self._scores(self.test.known, released)
        if retrain:
            # Blurring can leave every user with one post, which no such split can cut.
            how = retrain if len(splittable(released, retrain)) else None
            retrained = train(released, STBUI(), self._seed, split=how)
            scores["retrained"] = retrained.scores(self.test.known, released).to_numpy()
        answers, columns = released.users.get_indexer(self._accounts), dict[str, Any]()
        for name, scored in scores.items():
            radius = self.radii.get(name, self.radii["STBUI"])
            columns[f"{name} top"] = top_k_hits(scored, answers, SUSPECTS) * (answers >= 0)
            columns[f"{name} within"] = within_hits(scored, answers, SUSPECTS, radius) * (
                answers >= 0
            )
        pairs = list(zip(self._lists(released, resources), self._before, strict=True))
        columns["precision"] = [len(new & old) / max(len(new), 1) for new, old in pairs]
        columns["recall"] = [len(new & old) / max(len(old), 1) for new, old in pairs]
        changed = np.setxor1d(self._assignments, _hashes(draft.rows), assume_unique=True)
        columns["changed"] = len(changed) / len(self._assignments)
        return cast(Rows, pd.DataFrame(columns).reset_index(names="target").to_dict("records"))

    @cached_property
    def _topic_counts(self) -> np.ndarray:
        return topic_counts(self.test.released, PriTop.topics, random_source(self._seed))

    def _scores(self, known: Folksonomy, released: Folksonomy) -> dict[str, np.ndarray]:
        scores = self.stbui.scores_by_feature(known, released)
        ssib = self.ssib.scores(known, released).to_numpy()
        alone = scores.get(str(self.feature), np.zeros_like(ssib))
        context = np.mean([scores[n] for n in CONTEXT if n in scores] or [0 * ssib], axis=0)
        return {"STBUI": scores["STBUI"], "feature": alone, "context": context, "SSIB": ssib}

    def _lists(self, tags: Folksonomy, asked: Any) -> list[set]:
        graph = FolkRank(tags, reference=self.test.released)
        users = graph.users.get_indexer(self._accounts)
        resources = graph.resources.get_indexer(asked)
        best, scores = graph.top(users, resources, LONGEST_LIST, ROUGH)
        good = scores >= LEAST_SCORE * scores[:, :1]
        return [set(graph.tags[row[kept]]) for row, kept in zip(best, good, strict=True)]


def _hashes(rows: pd.DataFrame) -> np.ndarray:
    return pd.util.hash_pandas_object(rows[LABELS], index=False).unique()


def best_radius(scores: np.ndarray, answers: np.ndarray) -> float:
    """The d with which d-identification names the most targets.

    >>> round(best_radius(np.array([[0.5, 0.4, 0.3, 0.2, 0.1]]), np.array([1])), 3)
    0.6
    """
    right = 1 - scores[np.arange(len(answers)), answers].astype(float)
    radii = np.quantile(right, np.linspace(0, 1, 41)) + 1e-6
    return float(max(radii, key=lambda d: within_hits(scores, answers, SUSPECTS, d).mean()))


def summarise(results: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Each `measure` of `Bench.measure`, with its 95% interval over the targets.

    Hit rates get Wilson's interval, since Student's has no width when every target is found.
    """
    hits = [column for column in results if column.endswith((" top", " within"))]
    long = results.melt(by, [*hits, *UTILITIES], var_name="measure").dropna()
    summary = intervals(long, [*by, "measure"])
    rate, slack = (
        summary["value"],
        1.96**2 / long.groupby([*by, "measure"], sort=False).size().to_numpy(),
    )
    middle, margin = rate + slack / 2, np.sqrt(slack * rate * (1 - rate) + slack**2 / 4)
    for end, sign in (("low", -1), ("high", 1)):
        summary.loc[summary["measure"].isin(hits), end] = (middle + sign * margin) / (1 + slack)
    return summary


def at_equal_hits(
    results: pd.DataFrame, hit: str, utility: str, shares: Sequence[float], seed: int = 0
) -> pd.DataFrame:
    """Each method's best `utility` with the `hit` rate cut to each of `shares` of what it was.

    `results` has a row for each method, line, strength, draw and target, with the strengths of a
    line from weak to strong, and the method "none". A line starts at "none" and runs straight from
    point to point. The answer has a column a method, with NaN where the method never gets that far,
    and a row for each share and resample of the targets; resample 0 is the targets as they are.
    """
    keys = ["method", "line", "strength"]
    means = {}
    for column in (hit, utility):
        wide = results.pivot(index=["draw", "target"], columns=keys, values=column)
        picks = random_source(seed).multinomial(len(wide), [1 / len(wide)] * len(wide), RESAMPLES)
        means[column] = np.vstack([np.ones(len(wide)), picks]) / len(wide) @ wide.to_numpy()
    points = wide.columns.to_frame(index=False)
    start = points.index[points["method"] == "none"][0]
    hits, utilities = means[hit], means[utility]
    goals = np.multiply.outer(shares, hits[:, start])
    best: dict[Any, np.ndarray] = {}
    for (method, _), line in points.drop(index=start).groupby(["method", "line"], sort=False):
        for a, b in zip([start, *line.index[:-1]], line.index, strict=True):
            crosses = (hits[:, a] > goals) & (hits[:, b] <= goals)
            along = (hits[:, a] - goals) / np.where(crosses, hits[:, a] - hits[:, b], np.nan)
            between = utilities[:, a] + along * (utilities[:, b] - utilities[:, a])
            at_b = np.where(hits[:, b] <= goals, utilities[:, b], np.nan)
            best[method] = np.fmax(best.get(method, np.nan), np.fmax(between, at_b))
    index = pd.MultiIndex.from_product([shares, range(RESAMPLES + 1)], names=["share", "resample"])
    return pd.DataFrame({method: values.ravel() for method, values in best.items()}, index)


def leads(equal: pd.DataFrame, first: str, rivals: Sequence[str]) -> pd.DataFrame:
    """By share and rival, the lead of `first` in `at_equal_hits`, with its 95% interval.

    A method that never gets that far counts as 0. Shares that neither reaches are left out.
    """
    rows = []
    for share, resamples in equal.groupby("share", sort=False):
        for rival in rivals:
            if resamples[[first, rival]].iloc[0].notna().any():
                lead = resamples[first].fillna(0) - resamples[rival].fillna(0)
                rows.append((share, rival, lead.iloc[0], *lead.iloc[1:].quantile([0.025, 0.975])))
    columns = ["share", "rival", "value", "low", "high"]
    return pd.DataFrame(rows, columns=columns).set_index(["share", "rival"])
