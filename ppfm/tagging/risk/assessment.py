"""Every attack on one version of the data, user by user."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.errors import InputError
from ppfm.tagging import exposure, linking
from ppfm.tagging.attacks.base import Attack
from ppfm.tagging.attacks.ssib import SSIB
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.risk import matching
from ppfm.tagging.risk.clues import cosine, incidence, joined
from ppfm.tagging.risk.knowledge import Knowledge, Search, one_post, ranks
from ppfm.tagging.risk.versions import Version

OTHER, LATER, PUBLISHED, ACCOUNT = "other posts", "later posts", "one published post", "the account"
SEVERAL, UNTRAINED = "published posts", "nothing"
NAMES = {"stbui": "STBUI", "ssib": "SSIB", "learned": "learned linker"}
COUNTS = (1, 2, 5, 10, 20)
COHORT = 40  # a curve goes on while it has this many users, or a quarter of the targets

Trained = dict[tuple[str, str], Attack]  # (attack, what it was trained on) → the fitted attack


class Label(NamedTuple):
    knows: str
    attack: str
    trained_on: str = UNTRAINED
    clue: str = ""  # the one kind of clue that the attack uses, if it uses only one
    posts_known: int = 0  # on a curve; otherwise 0


@dataclass
class Findings:
    """What is kept of a version once it has been attacked."""

    sizes: np.ndarray  # each user's published posts
    outcomes: dict[Label, pd.DataFrame] = field(default_factory=dict)  # frames of `exposure`
    notes: list[str] = field(default_factory=list)

    def add(self, label: Label, found: pd.DataFrame) -> None:
        if len(found):
            self.outcomes[label] = pd.concat([self.outcomes.get(label), found])


def train(
    tags: Folksonomy, name: str, on: str, random: np.random.Generator, notes: list[str]
) -> Trained:
    """One attack fitted on `tags`, or none and a note if they give it nothing to learn from."""
    try:
        return {(NAMES.get(name, name), on): linking.train(tags, name, random)}
    except InputError:
        notes.append(f"The {on} gave {NAMES.get(name, name)} too little to learn from.")
        return {}


class Assessment:
    def __init__(self, version: Version, random: np.random.Generator) -> None:
        self.version, self.random = version, random
        self.findings = Findings(version.sizes)
        self.signatures = matching.signatures(version)
        self.looks = matching.looks(self.signatures.values())

    def published_post(self, targets: np.ndarray) -> None:
        """Looking a post up is cheap enough for everybody. Only `targets` have posts ranked."""
        version, add = self.version, self.findings.add
        add(Label(ACCOUNT, "none needed"), exposure.handed(version))
        add(Label(PUBLISHED, "exact match"), matching.by_one_post(version, self.looks))
        for kind, hashes in self.signatures.items():
            found = matching.by_one_post(version, matching.looks([hashes]))
            add(Label(PUBLISHED, f"exact match of {kind}", clue=kind), found)
        self._rank_posts(PUBLISHED, Search(one_post(version, targets, self.random), version))

    def other_posts(self, knows: str, knowledge: Knowledge, attacks: Trained) -> None:
        search = Search(knowledge, self.version)
        for (name, on), found in self._link(search, attacks):
            self.findings.add(Label(knows, name, on), found)
        self._rank_posts(knows, search)
        # On these users too, or a sample's account exposure could pass its own upper bound.
        handed = exposure.handed(self.version).loc[search.targets]
        self.findings.add(Label(knows, "none needed"), handed)
        for kind in self.version.clues.published:
            self.findings.add(Label(knows, f"similar {kind}", clue=kind), _similar(search, [kind]))
        if len(search.targets) and search.known.friends is not None:
            self.findings.add(Label(knows, "shared friends", clue="friends"), _by_friends(search))

    def curves(self, knowledge: Knowledge, attacks: Trained) -> None:
        """The same users at every point, or the curve would mix knowledge with activity."""
        version, source = self.version, self.version.source
        known = np.bincount(source.owner[knowledge.posts], minlength=len(source.users))
        enough = min(COHORT, np.count_nonzero(known) / 4)
        counts = [n for n in COUNTS if np.count_nonzero(known >= n) >= enough]
        cohort = np.flatnonzero((known >= counts[-1]) & (version.sizes > 0))
        if not len(cohort):
            return
        search = Search(knowledge.by_counts(counts, cohort, source), version)
        for (name, on), found in self._link(search, attacks):
            for turn, count in enumerate(counts):
                part = found[search.queries // len(cohort) == turn]
                self.findings.add(Label(OTHER, name, on, posts_known=count), part)

        posts = self.random.permutation(np.flatnonzero(np.isin(version.owner, cohort)))
        rows = np.searchsorted(cohort, version.owner[posts])
        accounts = pd.RangeIndex(len(version.account_sizes))
        for count in counts:
            seen = ranks(rows) < count
            scorer = matching.by_posts(version, self.looks, rows[seen], posts[seen])
            found = exposure.account_exposure(version, cohort, scorer, accounts)
            self.findings.add(Label(SEVERAL, "exact match", posts_known=count), found)

    def _link(
        self, search: Search, attacks: Trained
    ) -> Iterator[tuple[tuple[str, str], pd.DataFrame]]:
        """The untrained attacks are a floor, for data too small to train on."""
        yield ("similar posts", UNTRAINED), _similar(search, self.version.clues.published)
        for (name, on), attack in ({("BM25", UNTRAINED): SSIB()} | attacks).items():
            try:
                yield (name, on), exposure.attacked(search, attack)
            except InputError:
                self.findings.notes.append(f"{name} found none of its features on both sides.")

    def _rank_posts(self, knows: str, search: Search) -> None:
        for name, found in exposure.post_exposures(search).items():
            self.findings.add(Label(knows, name), found)


def _similar(search: Search, kinds: Iterable[str]) -> pd.DataFrame:
    version, kinds = search.version, list(kinds)
    posts = np.flatnonzero(search.shown)
    shape = len(version.account_sizes), len(search.shown)
    holds = incidence(version.account[search.owner], posts, shape)
    accounts = joined(holds @ version.clues.published[kind] for kind in kinds)
    return _closest(search, joined(search.profiles(kinds)), accounts)


def _by_friends(search: Search) -> pd.DataFrame:
    """A target's known friends are not their published ones, but are often friends with those."""
    count = len(search.version.account_sizes)
    known, published = (np.asarray(side.friends, int) for side in (search.known, search.released))
    known, published = (np.vstack([pairs, pairs[:, ::-1]]).T for pairs in (known, published))
    graph = incidence(published[0], published[1], (count, count))
    friends = incidence(-1 - known[0], known[1], (len(search.targets), count))
    return _closest(search, friends @ graph, graph, ruled_out=friends)


def _closest(
    search: Search,
    known: sparse.csr_array,
    accounts: sparse.csr_array,
    ruled_out: sparse.csr_array | None = None,
) -> pd.DataFrame:
    present = np.unique(search.version.account[search.owner])
    likeness = cosine(known, accounts[present])

    def scorer(rows: slice) -> np.ndarray:
        scores = likeness(rows)
        if ruled_out is not None:
            scores[ruled_out[rows][:, present].nonzero()] = -1
        return scores

    return exposure.account_exposure(search.version, search.targets, scorer, pd.Index(present))
