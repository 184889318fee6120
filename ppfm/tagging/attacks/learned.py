"""The learned linker: an attack that goes beyond the paper.

A *scenario* is one way in which the known posts may relate to the released ones: they are other
posts, later ones, earlier ones, or partly the same.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ppfm.errors import InputError
from ppfm.kernels import in_threads
from ppfm.tagging.arrays import indicator_matrix
from ppfm.tagging.attacks.base import Attack, Candidates, Scorer, require_trials
from ppfm.tagging.attacks.evidence import GROUPS, Evidence, Features, Tokens
from ppfm.tagging.attacks.profiles import friend_graph
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.protocol import Trial, hold_back, restrict

SHORTLIST = 100
_TRAINING_SHORTLIST, _EXAMPLES = 32, 1000  # the examples are for each scenario
_MOST_USERS, _MOST_ASSIGNMENTS = 10_000, 500_000  # that training samples from a release
_KNOWN_SHARES, _KNOWN_FRIENDSHIPS = (0.2, 0.7), 0.35
_BARELY_KNOWN = 0.15  # the share of the training users of whom only a few posts are known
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
        """Each trial shows one scenario."""
        require_trials(trials)
        random, examples = np.random.default_rng(0), []
        for trial in trials:
            evidence, users, accounts = _compare(trial.known, trial.released)
            examples.append(_examples(evidence, accounts.argsort()[trial.answers[users]], random))
        scenarios = [f"trial {number}" for number in range(len(trials))]
        return self._learn(examples, scenarios, max(len(t.answers) for t in trials), random)

    def fit_release(
        self, released: Folksonomy, random: np.random.Generator, split: str | None = None
    ) -> Self:
        """Cut the release's users in two, in every scenario or as `split` cuts them."""
        crowd = _training_crowd(_in_content_order(released)[0], random)
        tokens, divisible = Tokens(crowd), int((crowd.codes.posts_per_user > 1).sum())
        if not divisible:
            scenarios = ["overlap"]
        elif split is not None:
            scenarios = [split] * (1 if split == "temporal" else 3)  # a random cut bears repeating
        else:
            dated = np.isfinite(tokens.seconds).any()
            scenarios = ["disjoint", *(["temporal", "earlier"] if dated else ["disjoint"] * 2)]
            scenarios.append("overlap")

        def examples(task: tuple[str, np.random.Generator]) -> Features:
            evidence = _cut(tokens, crowd.friendships, *task)
            return _examples(
                evidence, pd.Index(evidence.released).get_indexer(evidence.known), task[1]
            )

        tasks = zip(scenarios, random.spawn(len(scenarios)), strict=True)
        return self._learn(in_threads(examples, tasks), scenarios, divisible, random)

    def _learn(
        self,
        examples: list[Features],
        scenarios: list[str],
        users: int,
        random: np.random.Generator,
    ) -> Self:
        self._names = sorted({name for each in examples for name in each})
        stacks = [self._stack(each) for each in examples]
        features = np.concatenate([x[:, : min(x.shape[1] for x in stacks)] for x in stacks])
        scenario = np.repeat(scenarios, [len(x) for x in stacks])
        groups = np.array([_GROUP_OF[view] for view, _ in self._names])
        with threadpool_limits(1, "blas"):  # the products are too small to share out
            self._network = Network(features, pd.factorize(scenario)[0], groups, random)
        self._trust = users**2 / (users**2 + _HALF_TRUSTED**2)
        # For `weights`. A known post that is also released says nothing of its author's habits.
        telling = np.flatnonzero((scenario != "overlap") | (scenario == "overlap").all())
        self._sample = features[random.permutation(telling)[:300]]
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


def _in_content_order(tags: Folksonomy) -> tuple[Folksonomy, np.ndarray]:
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
    (known, users), (released, accounts) = map(_in_content_order, (known, released))
    tokens, graph = Tokens(known, released), friend_graph(known, released)
    known_rows, released_rows = np.split(np.arange(len(tokens.user)), [len(known)])
    return Evidence(tokens, known_rows, released_rows, (graph, graph)), users, accounts


def _training_crowd(released: Folksonomy, random: np.random.Generator) -> Folksonomy:
    """The release or, if it is large, some of its users."""
    order = random.permutation(len(released.users))[:_MOST_USERS]
    # A cap on what one user counts for keeps a few giants from filling the sample.
    sizes = np.minimum(np.bincount(released.codes.user)[order], _MOST_ASSIGNMENTS // 500)
    chosen = released.users[order[sizes.cumsum() <= _MOST_ASSIGNMENTS]]
    return released if len(chosen) == len(released.users) else restrict(released, chosen)


def _cut(
    tokens: Tokens, friendships: np.ndarray, scenario: str, random: np.random.Generator
) -> Evidence:
    """Cut everybody who can be cut in two, with more variety than the protocol's splits have."""
    users = tokens.user.max() + 1

    def drawn(owners: np.ndarray, *keys: np.ndarray, spare: bool = True) -> np.ndarray:
        """A share of each owner's things. Without `spare`, it may be their only one."""
        shares, few = random.uniform(*_KNOWN_SHARES, users), random.geometric(0.3, users)
        barely = random.random(users) < _BARELY_KNOWN
        shares[barely] = np.minimum(shares, few / np.bincount(owners))[barely]
        return (
            hold_back(owners, shares, random, *keys)
            if spare
            else ~hold_back(owners, 1 - shares, random)
        )

    if scenario == "overlap":  # both sides take whole posts, or single tags, or share the tags out
        manner = random.choice(["posts", "tags", "shared out"], users, p=[0.35, 0.5, 0.15])
        by_post, shared_out = ((manner == name)[tokens.user] for name in ("posts", "shared out"))
        known, withheld = (
            np.where(
                by_post, drawn(tokens.owner, spare=s)[tokens.post], drawn(tokens.user, spare=s)
            )
            for s in (False, True)
        )
        shared_out &= (np.bincount(tokens.user, ~known) > 0)[tokens.user]
        released = np.where(shared_out, ~known, ~withheld)
    else:
        keys = {"disjoint": [], "temporal": [-tokens.seconds], "earlier": [tokens.seconds]}
        known = drawn(tokens.owner, *keys[scenario])[tokens.post]
        released = ~known
    pairs, shape = random.permuted(friendships, axis=1), (users, users)
    told = random.random(len(pairs)) < _KNOWN_FRIENDSHIPS
    own, theirs = (indicator_matrix(*pairs[part].T, shape) for part in (told, ~told))
    return Evidence(
        tokens, np.flatnonzero(known), np.flatnonzero(released), (own, theirs + theirs.T)
    )


def _examples(evidence: Evidence, answers: np.ndarray, random: np.random.Generator) -> Features:
    """The features of some shortlists, each with the right account first."""
    rows = random.permutation(len(answers))[:_EXAMPLES]
    columns, right = evidence.shortlist(rows, _TRAINING_SHORTLIST)[0], answers[rows, None]
    wrong = np.take_along_axis(columns, np.argsort(columns == right, kind="stable"), 1)[:, :-1]
    return evidence.features(rows, np.c_[right, wrong].astype(np.int32))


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
