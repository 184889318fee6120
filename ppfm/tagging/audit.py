"""`ppfm.audit`: who can be re-identified in a folksonomy, or in a release of it?"""

import json
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from tqdm import tqdm

from ppfm.errors import InputError, Seed, one_of, random_source, whole_number
from ppfm.files import StrPath, atomic, check_output, guard_formulas
from ppfm.tagging import exposure, linking
from ppfm.tagging.arrays import count_matrix, ranks_within, rate_interval
from ppfm.tagging.attacks.base import Attack
from ppfm.tagging.attacks.ssib import SSIB
from ppfm.tagging.exposure import CHANCE, MEASURES
from ppfm.tagging.folksonomy import Folksonomy, require_tags
from ppfm.tagging.protecting import protect
from ppfm.tagging.protections.base import MIN_POSTS, Protection, Release
from ppfm.tagging.protocol import draw_users, splittable
from ppfm.tagging.published import COLUMNS, Knowledge, Published, Search, one_post, other_posts
from ppfm.tagging.utility import Utility

LIMIT = 0.2  # an exposure above this counts as re-identification
TARGETS, BRIEF_TARGETS, UTILITY_USERS, FEW_USERS = 1000, 300, 300, 100
UNPROTECTED, PROTECTED = "unprotected", "protected"
OTHER, LATER, PUBLISHED = "other posts", "later posts", "one published post"
EVERYBODY, ACTIVE, WORST_TENTH = "everybody", "10 or more posts", "worst tenth"
ACTIVITY = {"1 post": 1, "2–9 posts": 2, "10–49 posts": 10, "50 or more posts": 50}
GROUPS = [EVERYBODY, *ACTIVITY, ACTIVE, WORST_TENTH]
BREAKDOWNS = ("knows", "group", "trained_on", "attack", "clue", "posts_known")
COVERAGE = [
    "all attacks",
    "not drawn for the slower attacks",
    "too few published posts for the other attacks",
    "nothing published",
]
NAMES = {"stbui": "STBUI", "ssib": "SSIB", "learned": "learned linker"}
POSTS_KNOWN = np.array([1, 2, 5, 10, 20])
COHORT = 40  # a curve goes on while it has this many users, or a quarter of the targets


class Attacker(NamedTuple):
    knows: str
    attack: str
    trained_on: str = "nothing"
    clue: str = ""  # the one kind of clue that the attack uses, if it uses only one
    posts_known: int = 0  # on a curve; otherwise 0


Outcome = tuple[Attacker, pd.DataFrame]  # a frame of `exposure`
Attacks = dict[tuple[str, str], Attack]  # by name, and by what they were trained on


@dataclass(frozen=True, repr=False, eq=False)
class Audit:
    """Rates run from 0 to 1, each with a 95% interval (`low`, `high`) and its `chance` level.

    A *version* is "unprotected" or "protected". Only `users` names anybody.
    """

    results: pd.DataFrame  # every attack's rate, for each version, measure and group of users
    users: pd.DataFrame  # private: for each version and user, their risk and most telling tags
    inference: pd.DataFrame | None  # by version: right guesses of tags, and of a control group
    utility: pd.DataFrame | None  # the posts, pair utility and personal utility that are kept
    kept: pd.DataFrame | None  # the release's counts, before and after
    method: str | None  # the protection with its settings, such as "pool (k = 10)"
    notes: tuple[str, ...]  # what limits these figures

    @property
    def versions(self) -> list[str]:
        """The last is the one to be published."""
        return list(self.results["version"].cat.categories)

    @property
    def risk(self) -> pd.DataFrame:
        """For each version and measure, the worst result among all the attacks."""
        return self.worst()

    def worst(self, *by: str) -> pd.DataFrame:
        """`risk`, broken down by any of BREAKDOWNS, as in `worst("knows", "group")`."""
        names = ["version", "measure", *(one_of(n, "by", BREAKDOWNS) for n in dict.fromkeys(by))]
        table = self.results[(self.results["posts_known"] > 0) == ("posts_known" in names)]
        if "group" not in names:
            table = table[table["group"] == EVERYBODY]
        if "clue" in names:
            table = table[table["clue"] != ""]
        table = table.loc[table.groupby(names, observed=True)["value"].idxmax()].set_index(names)
        return table.filter(["value", "low", "high", "chance", "users", *Attacker._fields[:3]])

    @property
    def coverage(self) -> pd.DataFrame:
        """How many users met all the attacks, and why the others did not: a column a version."""
        counts = {v: self.users.loc[v, "assessed"].value_counts(sort=False) for v in self.versions}
        return pd.DataFrame(counts)

    def verdict(self) -> str:
        """One sentence on the version to be published. It never calls a release safe."""
        subject = f"this release by {self.method}" if self.method else "this data as it is"
        rates = self.worst("group").loc[self.versions[-1]].reset_index()
        rates = rates.query("measure in ['account', 'post', 'post_handed']")
        rates = rates.sort_values("value", ascending=False)
        overall = rates[rates["group"] == EVERYBODY]
        # Many users with a post or two must not hide a clear risk to the others.
        groups = rates[(rates["group"] != WORST_TENTH) & (rates["low"] > LIMIT)]
        over = pd.concat([overall[overall["value"] > LIMIT], groups])
        # An attack that is told the account is quoted only if no other passes the limit.
        worst = pd.concat([over[over["measure"] != "post_handed"], over, overall]).iloc[0]
        whom = "a person" if worst["group"] == EVERYBODY else f"a person with {worst['group']}"
        found = (
            f"{percent(worst['value'])} of the posts that the best attack picks for {whom} are "
            f"theirs, against a limit of {LIMIT:.0%}"
        )
        if len(over):
            pooled = subject.startswith("this release by pool ")
            advice = "a larger k, or more users' tags" if pooled else "pooling, the default method"
            return (
                f"Do not publish {subject}: these attacks re-identify people, since {found}, "
                f"so try {advice}."
            )
        if "post" not in set(overall["measure"]):
            return "These attacks cannot judge the data, because nobody has two published posts."
        if (high := overall["high"].max()) > LIMIT:
            return (
                f"It is not certain whether these attacks re-identify people in {subject}: "
                f"{found}, but so few people were attacked that it could be {percent(high)}, so "
                "attack more (with --report, or more targets) or give more users' tags."
            )
        return f"These attacks do not re-identify people in {subject}: {found}."

    def summary(self) -> list[str]:
        """The verdict and then the whole cost, after a warning if almost nothing is left."""
        if self.kept is None or self.utility is None:
            return [self.verdict()]
        kept = self.kept[self.kept["before"] > 0]
        share = kept["after"] / kept["before"]
        names = {"assignments": "assignments (single uses of a tag)", "tags": "distinct tags"}
        names |= {"with a time": "times", "with a place": "places"}
        parts = [f"{percent(part)} of the {names.get(str(n), n)}" for n, part in share.items()]
        cost = f"The release keeps {', '.join(parts[:-1])} and {parts[-1]}."
        cost += " A share above 100% includes false tags." * bool(share.max() > 1)
        if "pair" in self.utility.index:
            pair, personal = map(percent, self.utility["value"][["pair", "personal"]])
            cost += (
                f" A tag recommender keeps {pair} of its advice on a user and a resource (pair "
                f"utility), and {personal} of its advice on a user alone (personal utility)."
            )
        if share["posts"] >= 0.5 and share["assignments"] >= 0.1:
            return [self.verdict(), cost]
        warning = (
            f"Little of the data survives: only {percent(share['posts'])} of the posts and "
            f"{percent(share['assignments'])} of all uses of a tag are left, so the release may "
            "be of little use."
        )
        return [warning, self.verdict(), cost]

    def headline(self) -> str:
        """The summary and the main figures for the version to be published, as plain text."""
        rates = self.worst("group").loc[self.versions[-1]]
        # An average over many users with a post or two can hide the risk of the others.
        table = rates["value"].map(percent).unstack("group").filter([ACTIVE, WORST_TENTH])
        table.insert(0, EVERYBODY, rates.xs(EVERYBODY, level="group").apply(with_interval, axis=1))
        table = table.fillna("-").rename(index=MEASURES).rename_axis(index=None, columns=None)
        terms = (
            "A post is one person's tags on one resource. Account exposure is a person's share "
            "of the account that an attacker picks, and post exposure their share of the five "
            "posts picked. Naming a person's account harms nobody if few of its posts are theirs. "
            "Here is the worst of all attacks, with 95% intervals. The worst tenth is the people "
            "against whom an attack did best."
        )
        texts = [textwrap.fill(text, 100) for text in (*self.summary(), *self.notes, terms)]
        return "\n\n".join([*texts, table.to_string()])

    def plot(self) -> Figure:
        """The worst result for each measure, as bars with 95% intervals."""
        risk = self.risk.rename(index=MEASURES).rename(index=lambda name: textwrap.fill(name, 24))
        value, low, high = (
            risk[name].unstack("version").reindex(risk.index.unique("measure"))
            for name in ("value", "low", "high")
        )
        errors = np.abs([(value - low).T, (high - value).T]).swapaxes(0, 1)
        axes = (100 * value).plot.barh(xerr=100 * errors, figsize=(5.2, 3.8), width=0.8)
        axes.axvline(100 * LIMIT, color="black", linestyle=":", label="limit for exposure")
        axes.set(xlim=(0, 100), xlabel="worst result of any attack (%)", ylabel="")
        axes.invert_yaxis()
        axes.legend(loc="lower center", bbox_to_anchor=(0.3, 1), ncols=3)
        return axes.figure

    def save_users(self, path: StrPath) -> None:
        """Write the private table as CSV that only its owner may read, and that has no formula."""
        check_output(path, [".csv"])
        table = self.users.reset_index().round(4)
        table["user"] = table["user"].map(str).map(guard_formulas)
        # JSON keeps any tag whole. In a European locale a raw ";" would start a cell.
        table["telling_tags"] = [
            json.dumps(list(map(str, tags)), ensure_ascii=False).replace(";", r"\u003b")
            for tags in table["telling_tags"]
        ]
        with atomic(path) as scratch:
            if scratch.is_file():  # and not a device
                scratch.chmod(0o600)
            # With any other line ending, a carriage return in a name would not be quoted.
            table.to_csv(scratch, index=False, encoding="utf-8-sig", lineterminator="\r\n")

    def __repr__(self) -> str:
        return self.headline()

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self.headline())}</pre>"


def percent(rate: float) -> str:
    """Rounded, but never to 0% or 100% unless it is that.

    >>> [percent(rate) for rate in (0, 0.00004, 0.0312, 0.5, 0.9962, 0.99999, 1)]
    ['0%', '0.1%', '3.1%', '50%', '99.6%', '99.9%', '100%']
    """
    if 0 < rate < 0.0995 or 0.99 < rate < 1 - 1e-6:
        return f"{np.clip(rate, 0.001, 0.999):.1%}"
    return f"{rate:.0%}"


def with_interval(row: pd.Series) -> str:
    """A rate, and its interval unless both ends would read the same."""
    low, high = percent(row["low"]), percent(row["high"])
    return percent(row["value"]) + f" ({low} to {high})" * (low != high)


def audit(
    tags: Folksonomy,
    protection: str | Protection | Release | None = None,
    seed: Seed = None,
    *,
    targets: int | None = None,
    brief: bool = False,
    **settings: Any,
) -> Audit:
    """Run every attack on `tags` and, given a `protection`, on the release that it makes.

    `protection` is a method of `ppfm.protect` with its `settings`, or a finished release of
    `tags`. Everybody is looked up by one published post, and up to `targets` users, drawn at
    random, meet the slower attacks too. `brief` attacks only the version to be published, with no
    curve and no control group. docs/releasing-tags.md defines each figure.
    """
    require_tags(tags, "tags")
    random = random_source(seed)
    default = BRIEF_TARGETS if brief else TARGETS
    most = whole_number(default if targets is None else targets, "targets")
    if protection is not None and not isinstance(protection, Release):
        protection = protect(tags, protection, random, **settings)
    elif settings:
        raise InputError(f"{', '.join(settings)} can only be set for a method, such as 'pool'.")
    release = protection
    versions: dict[str, Release | None] = {} if brief and release else {UNPROTECTED: None}
    versions |= {PROTECTED: release} if release else {}
    notes: list[str] = []
    utility = _utility(tags, release, random, notes) if release else None
    drawn = tags.users.get_indexer(draw_users(splittable(tags, "disjoint"), most, random))
    cases = list(_cases(tags, drawn, random))  # the same for every version

    attacks: Attacks = {("BM25", "nothing"): SSIB()}  # a floor, for data too small to train on
    results, users, inference = {}, {}, {}
    for version, each in versions.items():
        published, on = Published(tags, each), "release" if each else "original"
        if each and each.protection.uses_tokens:
            share = percent(published.renamed[published.row].mean())
            notes.append(f"In {share} of the posts, a random token replaces the resource's name.")
        for name in tqdm(linking.ATTACKS, "Training", leave=False, disable=None):
            try:
                attacks[NAMES.get(name, name), on] = linking.train(published.tags, name, random)
            except InputError:
                notes.append(f"The {on} gave {NAMES.get(name, name)} too little to learn from.")
        running = _outcomes(published, drawn, cases, attacks, random, notes)
        outcomes = list(tqdm(running, "Auditing", leave=False, disable=None, unit=" attacks"))
        if cases and not brief:
            outcomes += _curves(published, cases[0][1], attacks, notes)
            inference[version] = exposure.inference(published, cases[0][1], random)
        results[version] = _rates(outcomes, tags.codes.posts_per_user)
        users[version] = _users(published, outcomes, drawn)

    if len(tags.users) < FEW_USERS:
        notes.append(
            f"With under {FEW_USERS} users the figures are rough, and the attacks have "
            "little to learn from. Go by the upper end of each interval."
        )
    table = pd.concat(results, names=["version"]).reset_index("version").reset_index(drop=True)
    table["low"], table["high"] = rate_interval(table["value"], table["users"].to_numpy())
    for name, order in (("version", versions), ("measure", MEASURES), ("group", GROUPS)):
        table[name] = pd.Categorical(table[name], list(order))
    inference = {version: row for version, row in inference.items() if row}
    return Audit(
        table,
        pd.concat(users, names=["version"]),
        pd.DataFrame.from_dict(inference, "index").rename_axis("version") if inference else None,
        utility,
        release.kept if release else None,
        release.title if release else None,
        tuple(dict.fromkeys(notes)),
    )


def _utility(
    tags: Folksonomy, release: Release, random: np.random.Generator, notes: list[str]
) -> pd.DataFrame:
    kept = Utility(tags, random, users=UTILITY_USERS).kept(release)
    rows = {"posts": (*[release.posts_kept] * 3, len(tags.users))}
    if kept.empty:
        notes.append(f"Utility was not measured, because nobody has {MIN_POSTS} posts.")
    else:
        for kind, mean in kept.mean().items():
            rows[kind] = (mean, *map(float, rate_interval(mean, len(kept))), len(kept))
    return pd.DataFrame.from_dict(rows, orient="index", columns=["value", "low", "high", "users"])


def _cases(
    tags: Folksonomy, drawn: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[str, Knowledge]]:
    """What the attackers with unpublished posts know of the users drawn."""
    for knows, how in ((OTHER, "disjoint"), (LATER, "temporal")):
        able = drawn[np.isin(drawn, tags.users.get_indexer(splittable(tags, how)))]
        # Friendships give people away only through others whom the attacker can recognise.
        crowded = tags.friends is not None and 2 * len(able) > len(tags.users)
        for part in filter(len, np.array_split(able, 2 if crowded else 1)):
            yield knows, other_posts(tags, how, part, random)


def _outcomes(
    published: Published,
    drawn: np.ndarray,
    cases: list[tuple[str, Knowledge]],
    attacks: Attacks,
    random: np.random.Generator,
    notes: list[str],
) -> Iterator[Outcome]:
    kinds = [kind for kind in published.clues if kind in COLUMNS]
    yield Attacker("the account", "none needed"), exposure.handed(published)
    for clue in ["", *kinds]:  # looking a post up is cheap enough for everybody
        found = exposure.looked_up(published, published.classes([clue] if clue else kinds), random)
        yield Attacker(PUBLISHED, f"exact match{clue and ' of '}{clue}", clue=clue), found
    for knows, knowledge in [(PUBLISHED, one_post(published, drawn, random)), *cases]:
        search = Search(knowledge, published)
        if not len(search.targets):
            continue
        for name, found in exposure.post_exposures(search).items():
            yield Attacker(knows, name), found
        if knows != PUBLISHED:
            for name, clue, found in exposure.similar_accounts(search):
                yield Attacker(knows, name, clue=clue), found
            yield from _linked(search, knows, attacks, notes)


def _linked(search: Search, knows: str, attacks: Attacks, notes: list[str]) -> Iterator[Outcome]:
    for (name, on), attack in attacks.items():
        try:
            yield Attacker(knows, name, on), exposure.attacked(search, attack)
        except InputError:
            notes.append(f"{name} found none of its features on both sides.")


def _curves(
    published: Published, knowledge: Knowledge, attacks: Attacks, notes: list[str]
) -> Iterator[Outcome]:
    """The same users at every point, or the curve would mix knowledge with activity."""
    authors = published.source.codes.post_user[knowledge.posts]
    known = np.bincount(authors, minlength=len(published.home))
    enough = min(COHORT, np.count_nonzero(known) / 4)
    counts = POSTS_KNOWN[(known >= POSTS_KNOWN[:, None]).sum(axis=1) >= enough]
    in_cohort = known[authors] >= counts[-1]
    turn, at = np.nonzero((ranks_within(authors) < counts[:, None]) & in_cohort)
    queries = turn * len(known) + authors[at]
    search = Search(Knowledge(knowledge.posts[at], knowledge.hidden, queries=queries), published)
    if not len(search.targets):
        return
    # STBUI compares every query with every account, which would take most of the time.
    quick = {key: attack for key, attack in attacks.items() if key[0] != NAMES["stbui"]}
    similar = Attacker(OTHER, "similar posts"), next(exposure.similar_accounts(search))[2]
    for attacker, found in [similar, *_linked(search, OTHER, quick, notes)]:
        for place, count in enumerate(counts):
            yield attacker._replace(posts_known=count), found[search.queries // len(known) == place]


def _rates(outcomes: list[Outcome], posts_per_user: np.ndarray) -> pd.DataFrame:
    """A row for each attacker, measure and group of users."""
    rows = []
    for attacker in dict(outcomes):
        found = pd.concat([frame for each, frame in outcomes if each == attacker])
        sizes = posts_per_user[found.index]
        band = np.digitize(sizes, list(ACTIVITY.values())) - 1
        groups = [sizes > 0, *(band == n for n in range(len(ACTIVITY))), sizes >= MIN_POSTS]
        for measure in found.columns.intersection(list(MEASURES)):
            pairs = found[[measure, measure + CHANCE]].to_numpy()
            tenth = np.argsort(-pairs[:, 0], kind="stable")[: -(-len(pairs) // 10)]
            for group, users in zip(GROUPS, [*groups, tenth], strict=True):
                if count := len(pairs[users]):
                    rows.append((*attacker, measure, group, *pairs[users].mean(axis=0), count))
    columns = [*Attacker._fields, "measure", "group", "value", "chance", "users"]
    return pd.DataFrame(rows, columns=columns)


def _users(published: Published, outcomes: list[Outcome], drawn: np.ndarray) -> pd.DataFrame:
    """A row a user, with their worst value of each measure. What was not measured is NaN."""
    everybody, sizes = np.arange(len(published.home)), published.posts_per_user
    risks = pd.DataFrame(np.nan, everybody, list(MEASURES))
    linked = np.zeros(len(everybody), bool)
    for attacker, found in outcomes:
        if not attacker.posts_known:
            risks = np.fmax(risks, found.reindex_like(risks))
            linked[found.index] |= attacker.knows in (OTHER, LATER)
    passed_over = ~np.isin(everybody, drawn) & (published.source.codes.posts_per_user > 1)
    assessed = pd.Categorical.from_codes(
        np.select([linked, sizes == 0, passed_over], [0, 3, 1], 2), COVERAGE
    )
    # The three published tags that each user gives often and few others give, by TF-IDF.
    codes = published.tags.codes
    shape = len(everybody), len(codes.tags)
    uses = count_matrix(published.author[published.post], codes.tag, shape).tocoo()
    scores = np.log1p(uses.data) * np.log((shape[0] + 1) / np.bincount(uses.col))[uses.col]
    rank, labels = ranks_within(uses.row, -scores), codes.tags.tolist()
    best = np.full((shape[0], 3), -1)
    best[uses.row[rank < 3], rank[rank < 3]] = uses.col[rank < 3]
    telling = [tuple(labels[tag] for tag in row if tag >= 0) for row in best.tolist()]
    table = pd.DataFrame({"posts": sizes, "assessed": assessed, **risks, "telling_tags": telling})
    return table.set_axis(published.source.users)
