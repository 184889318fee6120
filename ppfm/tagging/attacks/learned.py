"""The learned linker: an attack that goes beyond the paper.

Each training trial shows one *scenario*: the known posts are other posts than the released ones,
or later ones, or earlier ones, or partly the same.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ppfm.errors import InputError
from ppfm.kernels import in_threads
from ppfm.tagging.attacks.base import Attack, Candidates, Scorer, require_trials
from ppfm.tagging.attacks.evidence import GROUPS, Evidence, Features
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.protocol import Trial

SHORTLIST = 100
_TRAINING_SHORTLIST, _EXAMPLES = 32, 1000  # the examples are for each scenario
# With this many users to learn from, the network and the shortlist's cosine count equally.
_HALF_TRUSTED, _COSINE_WEIGHT = 30, 10.0
_HIDDEN, _BATCH, _EPOCHS, _STEPS = 48, 48, 7, (60, 600)
_RATE, _DECAY, _DROPOUT = 0.01, 0.1, 0.1
_QUERIES_AT_ONCE, _ITERATIONS = 128, 30
_GROUP_OF = {view: number for number, views in enumerate(GROUPS.values()) for view in views}


class LearnedLinker(Attack):
    """The attacker has some of a person's posts, and wants their account in a release.

    A sparse search shortlists accounts, and a small network weighs all the evidence on each. A
    score is the estimated chance that the account is the person's, if they have one. With `joint`,
    the known users are taken to be different people, who compete for the accounts.
    """

    training_splits = ("disjoint", "temporal", "earlier", "overlap")
    training_users, training_targets = 2000, _EXAMPLES
    training_shares = (0.05, 0.7)  # so that it also meets people of whom little is known

    def __init__(self, *, joint: bool = True) -> None:
        self.joint = joint
        self._network: Network | None = None

    @property
    def weights(self) -> pd.Series:
        """The share of the success in training that each group of features accounts for."""
        if self._network is None:
            return pd.Series(dtype=float, name="weight")
        return (
            self._network.importance(self._sample).rename(dict(enumerate(GROUPS))).rename("weight")
        )

    @property
    def absent(self) -> list[str]:
        """The groups that the training data lacks. They have no weight, not even 0."""
        return pd.Index(GROUPS).difference(self.weights.index, sort=False).tolist()

    def fit(self, *trials: Trial) -> Self:
        require_trials(trials)
        examples = in_threads(_examples, trials)
        self._names = sorted({name for each in examples for name in each})
        stacks = [self._stack(each) for each in examples]
        features = np.concatenate([x[:, : min(x.shape[1] for x in stacks)] for x in stacks])
        scenarios = np.repeat(np.arange(len(stacks)), [len(x) for x in stacks])
        groups = np.array([_GROUP_OF[view] for view, _ in self._names])
        with threadpool_limits(1, "blas"):  # the products are too small to share out
            self._network = Network(features, scenarios, groups, np.random.default_rng(0))
        # For `weights`. The last split is left out, since shared posts say nothing of habits.
        self._sample = np.concatenate([features[scenarios == n][:100] for n in range(3)])
        users = max(len(trial.answers) for trial in trials)
        self._trust = users**2 / (users**2 + _HALF_TRUSTED**2)
        return self

    def _stack(self, features: Features) -> np.ndarray:
        blank = np.zeros_like(features["size", "reuse"])
        return np.moveaxis(
            np.array([features.get(n, blank) for n in self._names], np.float32), 0, 2
        )

    def shortlists(self, known: Folksonomy, released: Folksonomy) -> tuple[np.ndarray, np.ndarray]:
        """For each of `known.users`, some positions in `released.users` and their scores."""
        if (network := self._network) is None:
            raise InputError("This linker has no weights yet. Call fit first, or use ppfm.link.")
        evidence, users, accounts = _compare(known, released)
        bar = tqdm(desc="Linking", total=len(users), leave=False, disable=None, delay=2)

        def judge(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            columns, cosine = evidence.shortlist(rows, SHORTLIST)
            features = evidence.features(rows, columns)
            logits = network(self._stack(features), np.array([n in features for n in self._names]))
            plain = _COSINE_WEIGHT * np.sqrt(cosine)[..., None]
            bar.update(len(rows))
            return columns, softmax(self._trust * logits + (1 - self._trust) * plain)

        batches = np.array_split(np.arange(len(users)), -(-len(users) // _QUERIES_AT_ONCE))
        with bar, threadpool_limits(1, "blas"):
            columns, by_scenario = map(
                np.concatenate, zip(*in_threads(judge, batches), strict=True)
            )
        scores = mix_scenarios(by_scenario)
        if self.joint:
            scores = one_account_each(scores, columns)
        return accounts[columns[users.argsort()]], scores[users.argsort()].astype(np.float32)

    def candidates(
        self, known: Folksonomy, released: Folksonomy, least: int
    ) -> Iterator[Candidates]:
        if least > SHORTLIST:
            return super().candidates(known, released, least)
        return iter([(slice(0, len(known.users)), *self.shortlists(known, released))])

    def scorer(self, known: Folksonomy, released: Folksonomy) -> Scorer:
        """An account that is not on a user's shortlist scores 0."""
        (columns, scores), width = self.shortlists(known, released), len(released.users)

        def spread(rows: slice) -> np.ndarray:
            whole = np.zeros((len(columns[rows]), width), np.float32)
            np.put_along_axis(whole, columns[rows], scores[rows], axis=1)
            return whole

        return spread


def in_content_order(tags: Folksonomy) -> tuple[Folksonomy, np.ndarray]:
    """The rows sorted by what they say, and the position in `tags.users` of each new user code.

    So neither the users' labels nor the order of the rows can reach the linker, even in a tie.
    """
    codes, fingerprints = tags.codes, np.zeros(len(tags.users), np.uint64)
    resource, tag = (
        pd.util.hash_array(np.array(list(map(str, labels.tolist())), object), categorize=False)
        for labels in (codes.resources, codes.tags)
    )
    hashes = pd.util.hash_array(3 * resource[codes.resource] + tag[codes.tag])
    np.add.at(fingerprints, codes.user, hashes)
    order = np.lexsort([hashes, fingerprints[codes.user]])
    return Folksonomy(tags.to_pandas().iloc[order], tags.friends), pd.unique(codes.user[order])


def _compare(known: Folksonomy, released: Folksonomy) -> tuple[Evidence, np.ndarray, np.ndarray]:
    """The evidence, and the positions of its users in `known.users` and in `released.users`."""
    (known, users), (released, accounts) = map(in_content_order, (known, released))
    return Evidence(known, released), users, accounts


def _examples(trial: Trial) -> Features:
    """The features of some shortlists, each with the right account first."""
    evidence, users, accounts = _compare(trial.known, trial.released)
    rows = np.arange(len(users))[:_EXAMPLES]  # the order of content is as good as random
    right = accounts.argsort()[trial.answers[users[rows]], None]
    columns = evidence.shortlist(rows, _TRAINING_SHORTLIST)[0]
    wrong = np.take_along_axis(columns, np.argsort(columns == right, kind="stable"), 1)[:, :-1]
    return evidence.features(rows, np.c_[right, wrong])


class Network:
    """A neural network with one hidden layer, which picks the right account from a shortlist.

    It has an output for each scenario, and one softmax over all (candidate, scenario) pairs. So it
    learns to tell the scenario, as well as the account.
    """

    def __init__(
        self,
        features: np.ndarray,
        scenarios: np.ndarray,
        groups: np.ndarray,
        random: np.random.Generator,
    ) -> None:
        """Learn by AdamW from `features` (query × candidate × feature), the right candidate first.

        Each query has the number of its scenario, and each feature that of its group. Groups are
        hidden at random, since later data may lack them.
        """
        self._mean = features.mean(axis=(0, 1), dtype=float).astype(np.float32)
        self._scale = (np.ptp(features, (0, 1)) > 1e-4) / np.maximum(features.std((0, 1)), 0.1)
        inputs, self._groups = self._inputs(features), groups
        first = random.normal(0, 0.5 / np.sqrt(inputs.shape[2]), (inputs.shape[2], _HIDDEN))
        second = random.normal(0, 0.1, (_HIDDEN, 2 + scenarios.max()))
        self._layers = [x.astype(np.float32) for x in (first, np.zeros(_HIDDEN), second)]
        moments = [(np.zeros_like(layer), np.zeros_like(layer)) for layer in self._layers]
        steps = int(np.clip(_EPOCHS * len(inputs) / _BATCH, *_STEPS))
        for step in range(1, steps + 1):
            batch = random.integers(len(inputs), size=_BATCH)
            shown = (random.random((_BATCH, 1, groups.max() + 1)) > _DROPOUT).astype(np.float32)
            slopes = self._gradient(
                inputs[batch] * np.tile(shown[..., groups], 2), scenarios[batch]
            )
            rate = _RATE * min(step / 20, 1 - step / steps)
            for layer, slope, (mean, square) in zip(self._layers, slopes, moments, strict=True):
                mean += 0.1 * (slope - mean)
                square += 0.01 * (slope**2 - square)
                layer -= rate * (
                    mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-6) + _DECAY * layer
                )

    def __call__(self, features: np.ndarray, shown: np.ndarray) -> np.ndarray:
        """The logit of each query, candidate and scenario, from the features that are `shown`."""
        return self._forward(self._inputs(features) * np.tile(shown, 2))[1]

    def importance(self, features: np.ndarray) -> pd.Series:
        """Each group's share in the right candidates' chances: its Shapley value, sampled.

        Groups are shown one after another, in four random orders and in their reverses. One whose
        features never vary is left out.
        """
        present, inputs = np.unique(self._groups[self._scale > 0]), self._inputs(features)

        def merit(shown: np.ndarray) -> float:
            logits = self._forward(inputs * np.tile(np.isin(self._groups, shown), 2))[1]
            return float(softmax(logits)[:, 0].sum())

        gains, random = pd.Series(0.0, present), np.random.default_rng(0)
        for order in (random.permutation(present) for _ in range(4)):
            for each in (order, order[::-1]):
                gains.loc[each] += np.diff([merit(each[:n]) for n in range(len(each) + 1)])
        gains = gains.clip(lower=1e-9)
        return gains / gains.sum()

    def _inputs(self, features: np.ndarray) -> np.ndarray:
        """Each feature, and how far it falls short of the shortlist's best."""
        scaled = (features - self._mean) * self._scale
        return np.concatenate([scaled, scaled - scaled.max(axis=1, keepdims=True)], axis=2)

    def _forward(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, bias, second = self._layers
        hidden = np.maximum(inputs.reshape(-1, len(first)) @ first + bias, 0)
        common, own = np.split((hidden @ second).reshape(*inputs.shape[:2], -1), [1], axis=2)
        return hidden, common + own  # what all scenarios share, and each one's own part

    def _gradient(self, inputs: np.ndarray, scenarios: np.ndarray) -> list[np.ndarray]:
        """The gradient of the mean log loss, for each layer."""
        hidden, logits = self._forward(inputs)
        errors = softmax(logits)
        errors[np.arange(len(errors)), 0, scenarios] -= 1
        errors = errors.reshape(len(hidden), -1) / len(inputs)
        errors = np.c_[errors.sum(axis=1), errors]
        back = errors @ self._layers[2].T * (hidden > 0)
        return [inputs.reshape(len(hidden), -1).T @ back, back.sum(axis=0), hidden.T @ errors]


def softmax(logits: np.ndarray) -> np.ndarray:
    """Each query's chances, over its candidates and scenarios."""
    # The floor keeps clear of subnormal numbers, which are very slow.
    odds = np.exp(np.maximum(logits - logits.max(axis=(1, 2), keepdims=True), -30))
    return odds / odds.sum(axis=(1, 2), keepdims=True)


def mix_scenarios(chances: np.ndarray) -> np.ndarray:
    """Sum query × candidate × scenario over the scenarios, weighing more those that most show.

    Their shares are found by expectation–maximisation, from one imagined query of each.
    """
    by_scenario, shares = chances.sum(axis=1, dtype=float), np.ones(chances.shape[2])
    for _ in range(_ITERATIONS):
        shares = 1 + shares * (by_scenario / (by_scenario @ shares)[:, None]).sum(axis=0)
    mixed = chances @ shares.astype(np.float32)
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
