"""`ppfm.audit`: who can be re-identified in a folksonomy, or in a release of it?"""

import json
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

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
from ppfm.tagging.exposure import MEASURES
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
ACTIVITY = {  # the fewest and the most posts of a group's users
    EVERYBODY: (1, np.inf),
    "1 post": (1, 1),
    "2–9 posts": (2, 9),
    "10–49 posts": (10, 49),
    "50 or more posts": (50, np.inf),
    ACTIVE: (10, np.inf),
}
# What tells attackers apart, with its default. `clue` is set if an attack uses only that kind.
ATTACKER = {"knows": "", "attack": "", "trained_on": "nothing", "clue": "", "posts_known": 0}
COVERAGE = [
    "all attacks",
    "not drawn for the slower attacks",
    "too few published posts for the other attacks",
    "nothing published",
]
NAMES = {"stbui": "STBUI", "ssib": "SSIB", "learned": "learned linker"}
POSTS_KNOWN = np.array([1, 2, 5, 10, 20])
COHORT = 40  # a curve goes on while it has this many users, or a quarter of the targets
RATE = ["value", "low", "high"]
GROUPS = [*ACTIVITY, WORST_TENTH]
Case = tuple[str, Knowledge]  # with the name of what the attacker knows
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
    advice: str  # what to try if people are re-identified

    @property
    def versions(self) -> list[str]:
        """The last is the one to be published."""
        return list(self.results["version"].cat.categories)

    @property
    def risk(self) -> pd.DataFrame:
        """For each version and measure, the worst result among all the attacks."""
        return self.worst()

    def worst(self, *by: str) -> pd.DataFrame:
        """`risk`, broken down by "group" or any keys of ATTACKER, as in `worst("knows")`."""
        by = tuple(one_of(name, "by", ["group", *ATTACKER]) for name in dict.fromkeys(by))
        names = ["version", "measure", *by]
        table = self.results[(self.results["posts_known"] > 0) == ("posts_known" in names)]
        if "group" not in names:
            table = table[table["group"] == EVERYBODY]
        if "clue" in names:
            table = table[table["clue"] != ""]
        table = table.loc[table.groupby(names, observed=True)["value"].idxmax()].set_index(names)
        return table.filter([*RATE, "chance", "users", "knows", "attack", "trained_on"])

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
            return (
                f"Do not publish {subject}: these attacks re-identify people, since {found}, "
                f"so try {self.advice}."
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
        if share.max() > 1:
            cost += " A share above 100% includes false tags."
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
        rates = 100 * risk[RATE].unstack("version").reindex(risk.index.unique("measure"))
        value, low, high = (rates[name] for name in RATE)
        errors = np.abs([(value - low).T, (high - value).T]).swapaxes(0, 1)
        axes = value.plot.barh(xerr=errors, figsize=(5.2, 3.8), width=0.8)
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

    __repr__ = headline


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
    return percent(row["value"]) + ("" if low == high else f" ({low} to {high})")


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
    versions: dict[str, Release | None] = {UNPROTECTED: None}
    if release:
        versions = {PROTECTED: release} if brief else {UNPROTECTED: None, PROTECTED: release}
    notes: list[str] = []
    utility = _utility(tags, release, random, notes) if release else None
    drawn = draw_users(splittable(tags, "disjoint"), most, random)
    cases = list(_cases(tags, drawn, random))  # the same for every version
    if cases and not brief:
        cases.append((OTHER, _curve(tags, cases[0][1])))

    attacks: Attacks = {("BM25", "nothing"): SSIB()}  # a floor, for data too small to train on
    results, users, inference = {}, {}, {}
    for version, each in versions.items():
        published = Published(tags, each)
        on = "release" if each else "original"
        if each and each.protection.uses_tokens:
            share = percent(published.has_token.mean())
            notes.append(f"In {share} of the posts, a random token replaces the resource's name.")
        for name in tqdm(linking.ATTACKS, "Training", leave=False, disable=None):
            try:
                attacks[NAMES.get(name, name), on] = linking.train(published.tags, name, random)
            except InputError:
                notes.append(f"The {on} gave {NAMES.get(name, name)} too little to learn from.")
        running = _findings(published, drawn, cases, attacks, random, notes)
        found = pd.concat(list(tqdm(running, "Auditing", leave=False, disable=None)))
        found = found.fillna(ATTACKER).astype({"posts_known": int})
        results[version] = _rates(found, tags.codes.posts_per_user)
        users[version] = _users(found[found["posts_known"] == 0], published, drawn)
        if cases and not brief and (guesses := exposure.inference(published, cases[0][1], random)):
            inference[version] = guesses

    if len(tags.users) < FEW_USERS:
        notes.append(
            f"With under {FEW_USERS} users the figures are rough, and the attacks have "
            "little to learn from. Go by the upper end of each interval."
        )
    table = pd.concat(results, names=["version"]).reset_index()
    for name, order in (("version", versions), ("measure", MEASURES), ("group", GROUPS)):
        table[name] = pd.Categorical(table[name], list(order))
    return Audit(
        table,
        pd.concat(users, names=["version"]),
        pd.DataFrame.from_dict(inference, "index").rename_axis("version") if inference else None,
        utility,
        release.kept if release else None,
        release.title if release else None,
        tuple(dict.fromkeys(notes)),
        release.protection.advice if release else Protection.advice,
    )


def _utility(
    tags: Folksonomy, release: Release, random: np.random.Generator, notes: list[str]
) -> pd.DataFrame:
    kept = Utility(tags, random, users=UTILITY_USERS).kept(release)
    rows = {"posts": (*[release.posts_kept] * 3, len(tags.users))}
    if kept.empty:
        notes.append(f"Utility was not measured, because nobody has {MIN_POSTS} posts.")
    for kind, mean in kept.mean().dropna().items():
        rows[kind] = (mean, *map(float, rate_interval(mean, len(kept))), len(kept))
    return pd.DataFrame.from_dict(rows, orient="index", columns=[*RATE, "users"])


def _cases(tags: Folksonomy, drawn: pd.Index, random: np.random.Generator) -> Iterator[Case]:
    """What the attackers with unpublished posts know of the users drawn."""
    for knows, how in ((OTHER, "disjoint"), (LATER, "temporal")):
        able = drawn[drawn.isin(splittable(tags, how))]
        # Friendships give people away only through others whom the attacker can recognise.
        parts = 2 if tags.friends is not None and 2 * len(able) > len(tags.users) else 1
        for part in range(min(parts, len(able))):
            yield knows, other_posts(tags, how, able[part::parts], random)


def _curve(tags: Folksonomy, knowledge: Knowledge) -> Knowledge:
    """The same users at every point, or the curve would mix knowledge with activity."""
    authors = tags.codes.post_user[knowledge.posts]
    known = np.bincount(authors)
    enough = min(COHORT, np.count_nonzero(known) / 4)
    counts = POSTS_KNOWN[(known >= POSTS_KNOWN[:, None]).sum(axis=1) >= enough]
    in_cohort = known[authors] >= counts[-1]
    point, at = np.nonzero((ranks_within(authors) < counts[:, None]) & in_cohort)
    return Knowledge(knowledge.posts[at], knowledge.hidden, posts_known=counts[point])


def _findings(
    published: Published,
    drawn: pd.Index,
    cases: list[Case],
    attacks: Attacks,
    random: np.random.Generator,
    notes: list[str],
) -> Iterator[pd.DataFrame]:
    """Each attacker's findings, with the columns of ATTACKER that differ from their defaults."""
    told = {"knows": "the account", "attack": "none needed"}
    yield exposure.handed(published).assign(**ATTACKER | told)
    kinds = [kind for kind in published.clues if kind in COLUMNS]
    for clue in ["", *kinds]:  # looking a post up is cheap enough for everybody
        found = exposure.looked_up(published, [clue] if clue else kinds, random)
        name = f"exact match of {clue}" if clue else "exact match"
        yield found.assign(knows=PUBLISHED, attack=name, clue=clue)
    for knows, knowledge in [(PUBLISHED, one_post(published, drawn, random)), *cases]:
        search = Search(knowledge, published)
        on_curve = search.posts_known.any()
        if not len(search.targets):
            continue
        if not on_curve:
            yield exposure.ranked_posts(search).assign(knows=knows)
        if knows == PUBLISHED:  # whose account was looked up above
            continue
        for name, clue, scorer in exposure.similar_accounts(search):
            found = exposure.ranked_accounts(search, scorer)
            yield found.assign(knows=knows, attack=name, clue=clue)
        for (name, on), attack in attacks.items():
            # STBUI compares every target with every account, which is too slow for a curve.
            if on_curve and name == NAMES["stbui"]:
                continue
            try:
                found = exposure.linked(search, attack)
                yield found.assign(knows=knows, attack=name, trained_on=on)
            except InputError:
                notes.append(f"{name} found none of its features on both sides.")


def _rates(found: pd.DataFrame, posts_per_user: np.ndarray) -> pd.DataFrame:
    """A row for each group of users, attacker and measure."""
    keys = [*ATTACKER, "measure"]
    posts = posts_per_user[found["user"]]
    groups = {name: (least <= posts) & (posts <= most) for name, (least, most) in ACTIVITY.items()}
    values = found.groupby(keys)["value"]
    ahead = values.rank(method="first", ascending=False) - 1
    groups[WORST_TENTH] = (ahead < values.transform("size") / 10).to_numpy()
    columns = {"value": ("value", "mean"), "chance": ("chance", "mean"), "users": ("user", "size")}
    rates = {}
    for name, rows in groups.items():
        rates[name] = found[rows].groupby(keys, sort=False).agg(**columns)
    table = pd.concat(rates, names=["group"])
    table["low"], table["high"] = rate_interval(table["value"], table["users"].to_numpy())
    return table


def _users(found: pd.DataFrame, published: Published, drawn: pd.Index) -> pd.DataFrame:
    """A row a user, with their worst value of each measure. What was not measured is NaN."""
    source, codes = published.source.codes, published.tags.codes
    users = len(published.home)
    table = found.pivot_table("value", "user", "measure", "max")
    table = table.reindex(range(users), columns=list(MEASURES)).rename_axis(columns=None)
    posts = np.bincount(published.author, minlength=users)
    linked = table.index.isin(found["user"][found["knows"].isin([OTHER, LATER])])
    passed_over = ~source.users.isin(drawn) & (source.posts_per_user > 1)
    assessed = np.select([linked, posts == 0, passed_over], [0, 3, 1], 2)
    table.insert(0, "posts", posts)
    table.insert(1, "assessed", pd.Categorical.from_codes(assessed, COVERAGE))
    # The three published tags that each user gives often and few others give, by TF-IDF.
    uses = count_matrix(published.author[published.post], codes.tag, (users, len(codes.tags)))
    scores = np.log1p(uses.data) * np.log((users + 1) / np.bincount(uses.indices))[uses.indices]
    ranked = codes.tags.to_numpy(object)[uses.indices[np.lexsort([-scores, uses.tocoo().row])]]
    table["telling_tags"] = [tuple(tags[:3]) for tags in np.split(ranked, uses.indptr[1:-1])]
    return table.set_axis(source.users)
