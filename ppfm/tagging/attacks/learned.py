"""The learned linker: an attack that goes beyond the paper.

Each training trial shows one *scenario*: the known posts are other posts than the released ones,
or later ones, or earlier ones, or partly the same. Each scenario has its own weights.
"""

from itertools import accumulate
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ppfm.errors import InputError
from ppfm.kernels import in_threads
from ppfm.tagging.attacks.base import Attack, Candidates, Scorer, fit_logit, require_trials
from ppfm.tagging.attacks.evidence import LIKENESS, Evidence, Features, spread
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.protocol import Trial

GROUPS = {
    "choice of tags": ("tags", "letters"),
    "tags used together": ("tag sets",),
    "writing habits": ("style", "tags a post"),
    "resources": ("resources", "folders", "co-taggers"),
    "dates": ("hours", "days", "months", "period"),
    "places": ("spots", "regions"),
    "friends": ("friends",),
    "amount of activity": ("size",),
}
_OPTIONAL = GROUPS["dates"] + GROUPS["places"] + GROUPS["friends"]
SHORTLIST, _TRAINING_SHORTLIST = 100, 32
_EXAMPLES = 1000  # for each scenario
_RIDGE = 1.5  # the pull towards plain likeness, which prevails when there are few examples
_ITERATIONS = 50  # of each loop that converges
_QUERIES_AT_ONCE = 128


class LearnedLinker(Attack):
    """The attacker has some of a person's posts, and wants their account in a release.

    A sparse search shortlists accounts, and a conditional logit weighs all the evidence on each. A
    score is the estimated chance that the account is the person's, if they have one. With `joint`,
    the known users are taken to be different people, who compete for the accounts.
    """

    training_splits = ("disjoint", "temporal", "earlier", "overlap")
    training_users, training_targets = 2000, _EXAMPLES
    training_shares = (0.05, 0.7)  # so that it also meets people of whom little is known

    def __init__(self, *, joint: bool = True) -> None:
        self.joint = joint
        self.weights = pd.Series(dtype=float, name="weight")  # each group's share of the success
        self._coefficients: np.ndarray | None = None  # scenario × input

    @property
    def absent(self) -> list[str]:
        """The groups that the training data lacks. They have no weight, not even 0."""
        return [group for group in GROUPS if group not in self.weights]

    def fit(self, *trials: Trial) -> Self:
        require_trials(trials)
        examples = in_threads(_examples, trials)
        names = list(examples[0])
        # One more scenario is an attacker who has only the tags and resources.
        examples.append({n: x[:300] * (n[0] not in _OPTIONAL) for n, x in examples[0].items()})
        pooled = np.array([np.hstack([each[n].ravel() for each in examples]) for n in names], "f4")
        self._mean = pooled.mean(axis=1)
        self._spread = np.maximum(pooled.std(axis=1), 0.1)
        inputs = [self._inputs(each) for each in examples]
        prior = np.zeros((len(examples), 2 * len(names)))
        for view, weight in LIKENESS.items():
            prior[:, names.index((view, "cosine"))] = weight
        cases = [(each, 0, scenario) for scenario, each in enumerate(inputs)]
        self._coefficients = fit_logit(cases, prior, _RIDGE, options={"maxiter": _ITERATIONS})

        # A feature that never varies belongs to no group.
        views = np.where(np.ptp(pooled, axis=1) > 1e-4, [view for view, _ in names], "")
        masks = {group: np.tile(np.isin(views, members), 2) for group, members in GROUPS.items()}
        parts = {group: self._coefficients * mask for group, mask in masks.items() if mask.any()}
        # The fourth split is left out, since shared posts say nothing of habits.
        gains = sum(shapley_values(parts, each[:, :100]) for each in inputs[:-1][:3])
        self.weights = pd.Series(gains, name="weight").clip(lower=1e-9)
        self.weights /= self.weights.sum()
        return self

    def _inputs(self, features: Features) -> np.ndarray:
        """Each feature in standard units, and again times how much is known of the user.

        So a measure can count for more where it rests on more assignments.
        """
        stack = np.array(list(features.values()), np.float32)
        scaled = (stack - self._mean[:, None, None]) / self._spread[:, None, None]
        size = scaled[list(features).index(("size", "known assignments"))]
        return np.concatenate([scaled, scaled * np.tanh(size / 2)])

    def shortlists(self, known: Folksonomy, released: Folksonomy) -> tuple[np.ndarray, np.ndarray]:
        """For each of `known.users`, some positions in `released.users` and their scores."""
        if (coefficients := self._coefficients) is None:
            raise InputError("This linker has no weights yet. Call fit first, or use ppfm.link.")
        own, theirs = in_content_order(known), in_content_order(released)
        evidence = Evidence(own, theirs)
        users = len(known.users)
        bar = tqdm(desc="Linking", total=users, leave=False, disable=None, delay=2)

        def judge(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            columns = evidence.shortlist(rows, SHORTLIST)
            inputs = self._inputs(evidence.features(rows, columns))
            bar.update(len(rows))
            return columns, softmax(np.tensordot(coefficients.astype("f4"), inputs, 1), axis=(0, 2))

        batches = np.split(np.arange(users), range(_QUERIES_AT_ONCE, users, _QUERIES_AT_ONCE))
        with bar, threadpool_limits(1, "blas"):
            shortlists, chances = zip(*in_threads(judge, batches), strict=True)
        columns = np.concatenate(shortlists)
        scores = mix_scenarios(np.concatenate(chances, axis=1))
        if self.joint:
            scores = one_account_each(scores, columns)
        rows = own.users.get_indexer(known.users)
        return released.users.get_indexer(theirs.users)[columns[rows]], scores[rows].astype("f4")

    def candidates(self, known: Folksonomy, released: Folksonomy, least: int) -> Candidates:
        if least > SHORTLIST:
            return super().candidates(known, released, least)
        return iter([(slice(0, len(known.users)), *self.shortlists(known, released))])

    def scorer(self, known: Folksonomy, released: Folksonomy) -> Scorer:
        """An account that is not on a user's shortlist scores 0."""
        scores = spread(*self.shortlists(known, released), len(released.users))
        return lambda rows: scores[rows].toarray()


def in_content_order(tags: Folksonomy) -> Folksonomy:
    """The rows sorted by what they say.

    So neither the users' labels nor the order of the rows can reach the linker, even in a tie.
    """
    frame = tags.to_pandas()
    hashes = pd.util.hash_pandas_object(frame[["resource", "tag"]], index=False)
    fingerprints = hashes.groupby(tags.codes.user).transform("sum")
    return Folksonomy(frame.iloc[np.lexsort([hashes, fingerprints])], tags.friends)


def _examples(trial: Trial) -> Features:
    """The features of some shortlists, each with the right account first."""
    known, released = in_content_order(trial.known), in_content_order(trial.released)
    right = Trial(known, released, trial.truth, trial.origin).answers[:_EXAMPLES, None]
    evidence = Evidence(known, released)
    rows = np.arange(len(right))
    columns = evidence.shortlist(rows, _TRAINING_SHORTLIST)
    wrong = np.take_along_axis(columns, np.argsort(columns == right, kind="stable"), 1)[:, :-1]
    # A shortlist that lacks the account would teach that a poor match is a good one.
    kept = (columns == right).any(axis=1) | (rows == 0)  # but one example is needed
    return evidence.features(rows[kept], np.c_[right, wrong][kept])


def shapley_values(parts: dict[str, np.ndarray], inputs: np.ndarray) -> pd.Series:
    """What each part of the coefficients adds to the chances of the first candidates.

    The parts are added one after another, in four random orders and in their reverses.
    """
    logits = {name: np.tensordot(part, inputs, 1) for name, part in parts.items()}
    gains = pd.Series(0.0, list(parts))
    orders = np.random.default_rng(0).permuted([gains.index] * 4, axis=1)
    for names in [*orders, *orders[:, ::-1]]:
        totals = accumulate(logits[name] for name in names)
        merits = [softmax(total, axis=(0, 2))[..., 0].sum() for total in totals]
        gains.loc[names] += np.diff(merits, prepend=inputs.shape[1] / inputs.shape[2])
    return gains / (2 * len(orders))


def mix_scenarios(chances: np.ndarray) -> np.ndarray:
    """Sum scenario × query × candidate over the scenarios, weighing more those that most show.

    Their shares are found by expectation–maximisation, from one imagined query of each.
    """
    by_scenario = chances.sum(axis=2, dtype=float).T
    shares = np.ones(len(chances))
    for _ in range(_ITERATIONS):
        shares = 1 + shares * (by_scenario / (by_scenario @ shares)[:, None]).sum(axis=0)
    mixed = np.tensordot(shares, chances, 1)
    return mixed / mixed.sum(axis=1, keepdims=True)


def one_account_each(chances: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The chances, given that no two known users own one account, by belief propagation.

    They stay as they are if over a fifth of the sure matches clash, as where accounts are pooled.

    >>> one_account_each(np.array([[0.99, 0.01], [0.6, 0.4]]), np.array([[0, 1], [0, 2]])).round(2)
    array([[0.98, 0.02],
           [0.02, 0.98]])
    """
    sure = columns[chances > 0.9]
    if len(chances) > len(np.unique(columns)) or len(np.unique(sure)) < 0.8 * len(sure):
        return chances
    unclaimed = np.ones(chances.shape)
    for _ in range(_ITERATIONS):
        weights = chances * unclaimed
        # A user may also be absent, or off the shortlist, so no claim is beyond doubt.
        claims = chances / (weights.sum(axis=1, keepdims=True) - weights + 1e-3)
        rival_claims = np.bincount(columns.ravel(), claims.ravel())[columns] - claims
        unclaimed = np.sqrt(unclaimed / (1 + rival_claims))
    weights = chances * unclaimed
    return weights / weights.sum(axis=1, keepdims=True)
