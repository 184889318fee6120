"""The experiment of section 4.2: what a protection costs FolkRank, and what it costs attackers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from ppfm.errors import random_source
from ppfm.tagging.arrays import rate_interval
from ppfm.tagging.attacks.base import top_k_hits
from ppfm.tagging.attacks.ssib import SSIB
from ppfm.tagging.attacks.stbui import PLACES, STBUI, TIMES
from ppfm.tagging.folkrank import ROUGH, FolkRank
from ppfm.tagging.folksonomy import LABELS, Folksonomy
from ppfm.tagging.linking import train
from ppfm.tagging.protections.base import Draft, Protection
from ppfm.tagging.protections.ctupps import CTUPPS, heaviest
from ppfm.tagging.protections.rivals import PriTop, topic_counts
from ppfm.tagging.protections.safe_classes import TAG_FEATURES
from ppfm.tagging.protocol import Trial, draw, restrict, splittable
from ppfm_studies.evaluation import SUSPECTS, Rows, intervals, within_hits

LONGEST_LIST, LEAST_SCORE = 20, 0.1  # a list holds the tags with a tenth of the best score
RESAMPLES = 400
UTILITIES = ("precision", "recall")
CONTEXT = ("resource tree", *TIMES, *PLACES)  # what STBUI measures without reading a tag


class Attackers:
    """Attackers, each with the d of its d-identification, all learned from one training trial.

    They are "STBUI"; STBUI trained and run on the "tags" alone; the one "feature" that CTUPPS
    levels; the "context" of resources, times and places; and "SSIB".
    """

    def __init__(self, training: Trial, feature: str | None = None) -> None:
        self.stbui, self.ssib = STBUI().fit(training), SSIB().fit(training)
        known, released = tags_only(training.known), tags_only(training.released)
        self.on_tags = STBUI().fit(replace(training, known=known, released=released))
        # Beside the resources, both tag distributions may weigh next to nothing.
        self.feature = feature or heaviest(self.on_tags.weights, TAG_FEATURES)
        trained_on = self.scores(training.known, training.released)
        self.radii = {name: best_radius(s, training.answers) for name, s in trained_on.items()}
        heaviest_of_all, d = self.stbui.weights.idxmax(), self.radii["STBUI"]
        self.learned = {"heaviest": heaviest_of_all, "STBUI's d": d, "levelled": self.feature}

    def scores(self, known: Folksonomy, released: Folksonomy) -> dict[str, np.ndarray]:
        scores = self.stbui.scores_by_feature(known, released)
        ssib = self.ssib.scores(known, released).to_numpy()
        alone = scores.get(str(self.feature), np.zeros_like(ssib))
        context = np.mean([scores[n] for n in CONTEXT if n in scores] or [0 * ssib], axis=0)
        on_tags = self.on_tags.scores(tags_only(known), tags_only(released)).to_numpy()
        others = {"tags": on_tags, "feature": alone, "context": context, "SSIB": ssib}
        return {"STBUI": scores["STBUI"]} | others


class Experiment:
    """One test trial of the protocol, with attackers and recommendations fixed before protection.

    The attackers are trained `draws` times, each on a new split of the users who are not targets.
    Users keep the trial's numbers, so friendships still join the two sides, as in the paper.
    """

    def __init__(self, tags: Folksonomy, split: str, seed: int, draws: int = 1, **sizes: int):
        (training, self.test), self._seed = draw(tags, split, seed=seed, **sizes), seed
        self.attackers, others = [Attackers(training)], restrict(tags, training.origin.unique())
        self.feature, sizes["targets"] = self.attackers[0].feature, len(training.answers)
        for number in range(1, draws):
            again = draw(others, split, seed=seed + number, training_targets=1, **sizes).test
            self.attackers.append(Attackers(again, self.feature))
        released = self.test.released
        self._accounts, resources = released.users[self.test.answers], released.codes.resources
        self._resources = resources[random_source(seed).choice(len(resources), len(self._accounts))]
        self._before = self._lists(released, self._accounts, self._resources)
        self._assignments = _hashes(released.to_pandas())

    def protect(self, protection: Protection | None) -> Draft:
        """Unless CTUPPS names a feature, it levels the one that STBUI on tags weighs most."""
        tags, random = self.test.released, random_source(self._seed)
        if protection is None:
            return Draft(tags.to_pandas(), tags.friends)
        if isinstance(protection, CTUPPS) and protection.feature is None:
            protection = replace(protection, feature=self.feature)
        if isinstance(protection, PriTop) and protection.topics == PriTop.topics:
            return protection.perturb(tags, self._topic_counts, random)
        return protection.draft(tags, random)

    def measure(self, draft: Draft, retrain: str | None = None) -> Rows:
        """A row a draw and target: precision, recall, and hits such as "SSIB top" or "SSIB within".

        Every row also has the whole draft's `changed`: assignments added or deleted, as a share of
        the source. `retrain` names a split on which another STBUI learns from the protected data.
        """
        rows, friends = draft.rows, draft.friends
        accounts, resources = self._accounts, self._resources
        if draft.resources is not None:
            resources = draft.resources.groupby(rows["resource"]).first().reindex(resources)
            rows = rows.assign(resource=draft.resources)
        if draft.groups is not None:  # a target's account is the one with most of their rows
            rows, friends = rows.assign(user=pd.factorize(draft.groups)[0]), None
            usual = rows["user"].groupby(draft.rows["user"].to_numpy()).agg(lambda s: s.mode()[0])
            accounts = pd.Index(usual.reindex(accounts, fill_value=-1))
        released = Folksonomy(rows, friends)
        pairs = list(zip(self._lists(released, accounts, resources), self._before, strict=True))
        costs = pd.DataFrame({"target": range(len(pairs))})
        costs["precision"] = [len(new & old) / max(len(new), 1) for new, old in pairs]
        costs["recall"] = [len(new & old) / max(len(old), 1) for new, old in pairs]
        changed = np.setxor1d(self._assignments, _hashes(draft.rows), assume_unique=True)
        costs["changed"] = len(changed) / len(self._assignments)

        answers, tables = released.users.get_indexer(accounts), []
        for number, attackers in enumerate(self.attackers, 1):
            scores, hits = attackers.scores(self.test.known, released), {}
            if retrain:
                # Blurring can leave every user with one post, which no such split can cut.
                how = retrain if len(splittable(released, retrain)) else None
                retrained = train(released, STBUI(), self._seed, split=how)
                scores["retrained"] = retrained.scores(self.test.known, released).to_numpy()
            for name, scored in scores.items():
                d = attackers.radii.get(name, attackers.radii["STBUI"])
                hits[f"{name} top"] = top_k_hits(scored, answers, SUSPECTS) * (answers >= 0)
                hits[f"{name} within"] = within_hits(scored, answers, SUSPECTS, d) * (answers >= 0)
            tables.append(costs.assign(draw=number, **attackers.learned, **hits))
        return cast(Rows, pd.concat(tables).to_dict("records"))

    @cached_property
    def _topic_counts(self) -> np.ndarray:
        return topic_counts(self.test.released, PriTop.topics, random_source(self._seed))

    def _lists(self, tags: Folksonomy, accounts: pd.Index, asked: Any) -> list[set]:
        graph = FolkRank(tags, reference=self.test.released)
        users = graph.users.get_indexer(accounts)
        resources = graph.resources.get_indexer(asked)
        best, scores = graph.top(users, resources, LONGEST_LIST, ROUGH)
        good = scores >= LEAST_SCORE * scores[:, :1]
        return [set(graph.tags[row[kept]]) for row, kept in zip(best, good, strict=True)]


def tags_only(tags: Folksonomy) -> Folksonomy:
    """The same users and tags, with one resource for all and no times, places or friends."""
    return Folksonomy(tags.to_pandas()[["user", "tag"]].assign(resource="any"))


def label_points(lines: Mapping[str, Sequence[Protection]], every: int = 1) -> dict:
    """Each protection under its line and its strength, which is the settings that the line varies.

    With `every=2`, every second one is left out, but never a line's last.

    >>> list(label_points({"PriTop": [PriTop(epsilon=9), PriTop(epsilon=3)]}))
    [('none', 'none'), ('PriTop', 'epsilon = 9'), ('PriTop', 'epsilon = 3')]
    """
    points: dict[tuple[str, str], Any] = {("none", "none"): None}
    for line, protections in lines.items():
        settings = [[f"{name} = {value}" for name, value in vars(p).items()] for p in protections]
        for protection, own in list(zip(protections, settings, strict=True))[::-every][::-1]:
            varied = [each for each in own if not all(each in other for other in settings)]
            points[line, ", ".join(varied) or "as given"] = protection
    return points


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
    """Each `measure` of `Experiment.measure`, with its 95% interval over the targets.

    Hit rates get a binomial interval, since Student's has no width when every target is found.
    """
    hits = [column for column in results if column.endswith((" top", " within"))]
    long = results.melt(by, [*hits, *UTILITIES], var_name="measure").dropna()
    summary = intervals(long, [*by, "measure"])
    targets = long.groupby([*by, "measure"], sort=False).size().to_numpy()
    is_hit, binomial = summary["measure"].isin(hits), rate_interval(summary["value"], targets)
    summary.loc[is_hit, ["low", "high"]] = np.column_stack(binomial)[is_hit]
    return summary


def at_equal_hits(
    results: pd.DataFrame, hit: str, utility: str, shares: Sequence[float], seed: int = 0
) -> pd.DataFrame:
    """Each method's best `utility` with the `hit` rate cut to each of `shares` of what it was.

    `results` has a row for each line, strength (from weak to strong) and target. A line's
    name up to the first comma is its method. It starts at the line "none" and runs straight from
    point to point. The answer has a column a method, with NaN where the method never gets that far,
    and a row for each share and resample of the targets; resample 0 is the targets as they are.
    """
    means = {}
    for column in (hit, utility):
        wide = results.pivot(index="target", columns=["line", "strength"], values=column)
        picks = random_source(seed).multinomial(len(wide), [1 / len(wide)] * len(wide), RESAMPLES)
        means[column] = np.vstack([np.ones(len(wide)), picks]) / len(wide) @ wide.to_numpy()
    points = wide.columns.to_frame(index=False)
    start = points.index[points["line"] == "none"][0]
    hits, utilities = means[hit], means[utility]
    goals = np.multiply.outer(shares, hits[:, start])
    best: dict[Any, np.ndarray] = {}
    for name, line in points.drop(index=start).groupby("line", sort=False):
        method = name.partition(",")[0]
        for a, b in zip([start, *line.index[:-1]], line.index, strict=True):
            crosses = (hits[:, a] > goals) & (hits[:, b] <= goals)
            along = (hits[:, a] - goals) / np.where(crosses, hits[:, a] - hits[:, b], np.nan)
            between = utilities[:, a] + along * (utilities[:, b] - utilities[:, a])
            at_b = np.where(hits[:, b] <= goals, utilities[:, b], np.nan)
            best[method] = np.fmax(best.get(method, np.nan), np.fmax(between, at_b))
    levels = [f"{share:.0%}" for share in shares], range(RESAMPLES + 1)
    index = pd.MultiIndex.from_product(levels, names=["share", "resample"])
    return pd.DataFrame({method: values.ravel() for method, values in best.items()}, index)


def leads(equal: pd.DataFrame, first: str, rivals: Sequence[str]) -> pd.DataFrame:
    """By share and rival, the lead of `first` in `at_equal_hits`, with its 95% interval.

    A method that never gets that far counts as 0. Shares that neither reaches are left out.
    """
    rows = []
    for share, resamples in equal.groupby("share", sort=False):
        for rival in rivals:
            reached = resamples[[first, rival]].iloc[0].notna()
            if reached.any():
                lead = resamples[first].fillna(0) - resamples[rival].fillna(0)
                low, high = lead.iloc[1:].quantile([0.025, 0.975])
                rows.append((share, rival, lead.iloc[0], low, high, *reached))
    columns = ["share", "rival", "value", "low", "high", "first reached", "rival reached"]
    return pd.DataFrame(rows, columns=columns).set_index(["share", "rival"])


def leads_in_words(lead: pd.DataFrame, first: str) -> str:
    """The range of `leads` over each rival, and how often there was nothing to compare."""
    both = lead[lead["first reached"] & lead["rival reached"]]
    ranges = both["value"].mul(100).groupby("rival").agg(["min", "max"])
    sentences = [
        f"{first}'s lead over {rival} is {low:+z.0f} to {high:+z.0f} percentage points."
        for rival, (low, high) in ranges.iterrows()
    ]
    for column, who in (("first reached", first), ("rival reached", "the rival")):
        if short := len(lead) - lead[column].sum():
            sentences.append(f"In {short} of {len(lead)} cases, {who} cannot hide enough people.")
    return " ".join(sentences) or "No method hides enough people to be compared."


def fall(results: pd.DataFrame, measure: str, start: tuple, end: tuple, by: str) -> pd.DataFrame:
    """For each `by`, how far `measure` falls between two (line, strength), paired by target."""
    wide = results.pivot(index=[by, "target"], columns=["line", "strength"])
    ends = pd.DataFrame({"start": wide[measure][start], "end": wide[measure][end]})
    ends = ends.assign(changed_before=wide["changed"][start], changed_after=wide["changed"][end])
    paired = (ends["start"] - ends["end"]).reset_index(name="value")
    return intervals(paired, [by], least=-1).set_index(by).join(ends.groupby(by).mean())
