"""The learned linker: an attack that goes beyond the paper."""

from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ppfm.errors import InputError, Seed, random_source
from ppfm.kernels import in_threads
from ppfm.tagging.attacks import beliefs, rehearsal
from ppfm.tagging.attacks.base import Attack, Candidates, Scorer, require_trials
from ppfm.tagging.attacks.evidence import GROUPS, Evidence, Features
from ppfm.tagging.attacks.ranker import Ranker, chances
from ppfm.tagging.attacks.traces import Traces
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.protocol import Trial

SHORTLIST = 100
_TRAINING_SHORTLIST, _EXAMPLES = 32, 1000  # the examples are for each way
_QUERIES_AT_ONCE = 128
_GROUP_OF = {view: number for number, views in enumerate(GROUPS.values()) for view in views}
# With this many users to learn from, the network and plain likeness count equally.
_HALF_TRUSTED, _LIKENESS = 30, 10.0


class LearnedLinker(Attack):
    """The attacker has some of a person's posts, and wants their account in a release.

    A sparse search shortlists accounts, and a small network weighs all the evidence on each. A
    score is the estimated chance that the account is the person's, if they have one. With `joint`,
    the known users are taken to be different people, who compete for the accounts.
    """

    def __init__(self, *, joint: bool = True) -> None:
        self.joint = joint
        self._names: list[tuple[str, str]] = []
        self._ranker: Ranker | None = None
        self._trust = 0.0

    @property
    def weights(self) -> pd.Series:
        """The share of the success in training that each group of features accounts for."""
        shares = pd.Series(dtype=float) if self._ranker is None else self._ranker.importance
        return shares.rename(dict(enumerate(GROUPS))).rename("weight")

    @property
    def absent(self) -> list[str]:
        """The groups that the training data lacks. They have no weight, not even 0."""
        return [name for name in GROUPS if name not in self.weights]

    def fit(self, *trials: Trial) -> Self:
        """Each trial shows one way in which known and released posts may relate."""
        require_trials(trials)
        random, examples = np.random.default_rng(0), []
        for trial in trials:
            traces = Traces(trial.known, trial.released)
            answers = np.argsort(traces.positions[1])[trial.answers[traces.positions[0]]]
            examples.append(_examples((traces, traces.sides[0], traces.sides[1], answers), random))
        ways = [f"trial {number}" for number in range(len(trials))]
        return self._learn(examples, ways, max(len(trial.answers) for trial in trials), random)

    def rehearse(self, released: Folksonomy, seed: Seed = None, split: str | None = None) -> Self:
        """What `train` does: fit on the release's users, cut in every way or as `split` cuts."""
        random, traces = random_source(seed), Traces(released)
        crowd = rehearsal.sample(traces, random)
        ways = rehearsal.ways(traces, crowd, split)

        def practise(task: tuple[str, np.random.Generator]) -> Features:
            return _examples(rehearsal.cut(traces, crowd, *task), task[1])

        examples = in_threads(practise, zip(ways, random.spawn(len(ways)), strict=True))
        return self._learn(examples, ways, int((np.bincount(crowd.owners) > 1).sum()), random)

    def _learn(
        self, examples: list[Features], ways: list[str], users: int, random: np.random.Generator
    ) -> Self:
        self._names = sorted({name for each in examples for name in each})
        stacks = [self._stack(examples.pop(0)) for _ in ways]
        features = np.concatenate([x[:, : min(x.shape[1] for x in stacks)] for x in stacks])
        way = np.repeat(ways, [len(x) for x in stacks])
        del stacks
        groups = np.array([_GROUP_OF[view] for view, _ in self._names])
        # A known post that is also released gives its author away, and says nothing of habits.
        telling = (way != "overlap") | (way == "overlap").all()
        with threadpool_limits(1, "blas"):  # the products are too small to share out
            self._ranker = Ranker(features, pd.factorize(way)[0], groups, telling, random)
        self._trust = users**2 / (users**2 + _HALF_TRUSTED**2)
        return self

    def _stack(self, features: Features) -> np.ndarray:
        nothing = np.zeros_like(features["tags a post", "repetition"])
        planes = np.array([features.get(name, nothing) for name in self._names], np.float32)
        return np.moveaxis(planes, 0, 2)

    def shortlists(
        self, known: Folksonomy, released: Folksonomy, most: int = SHORTLIST
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each of `known.users`, `most` positions in `released.users` and their scores."""
        if (ranker := self._ranker) is None:
            raise InputError("This linker has no weights yet. Call fit first, or use ppfm.link.")
        traces = Traces(known, released)
        evidence, (own, theirs) = Evidence(traces, *traces.sides), traces.positions
        del traces
        bar = tqdm(desc="Linking", total=len(own), leave=False, disable=None, delay=2)

        def judge(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            columns, likeness = evidence.shortlist(rows, most)
            features = evidence.features(rows, columns)
            odds = ranker(self._stack(features), np.array([n in features for n in self._names]))
            plain = np.float32(_LIKENESS) * np.sqrt(likeness)[..., None]
            bar.update(len(rows))
            return columns, chances(self._trust * odds + (1 - self._trust) * plain)

        batches = np.array_split(np.arange(len(own)), -(-len(own) // _QUERIES_AT_ONCE))
        with bar, threadpool_limits(1, "blas"):
            columns, by_way = map(np.concatenate, zip(*in_threads(judge, batches), strict=True))
        scores = beliefs.over_ways(by_way)
        if self.joint:
            scores = beliefs.one_each(scores, columns)
        as_given = np.argsort(own)
        return theirs[columns[as_given]], scores[as_given].astype(np.float32)

    def candidates(
        self, known: Folksonomy, released: Folksonomy, least: int
    ) -> Iterator[Candidates]:
        if least > SHORTLIST:
            return super().candidates(known, released, least)
        columns, scores = self.shortlists(known, released)
        return iter([Candidates(slice(0, len(scores)), columns, scores)])

    def scorer(self, known: Folksonomy, released: Folksonomy) -> Scorer:
        """An account that is not on a user's shortlist scores 0."""
        (columns, scores), width = self.shortlists(known, released), len(released.users)

        def spread(rows: slice) -> np.ndarray:
            whole = np.zeros((len(columns[rows]), width), np.float32)
            np.put_along_axis(whole, columns[rows], scores[rows], axis=1)
            return whole

        return spread


def _examples(cut: rehearsal.Cut, random: np.random.Generator) -> Features:
    """The features of some shortlists, each with the right account first."""
    traces, known, released, answers = cut
    evidence, rows = Evidence(traces, known, released), random.permutation(known.users)[:_EXAMPLES]
    columns, right = evidence.shortlist(rows, _TRAINING_SHORTLIST)[0], answers[rows, None]
    wrong_first = np.argsort(columns == right, axis=1, kind="stable")
    wrong = np.take_along_axis(columns, wrong_first, axis=1)[:, :-1]
    return evidence.features(rows, np.c_[right, wrong].astype(np.int32))
