"""`ppfm.audit`: who can be re-identified in a folksonomy, or in a release of it?"""

from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from ppfm.errors import InputError, Seed, random_source, whole_number
from ppfm.tagging import linking, protocol
from ppfm.tagging.folksonomy import Folksonomy, require_tags
from ppfm.tagging.protecting import protect
from ppfm.tagging.protections.base import Protection
from ppfm.tagging.protections.release import Release
from ppfm.tagging.risk.assessment import LATER, OTHER, Assessment, Findings, Trained, train
from ppfm.tagging.risk.knowledge import Knowledge, other_posts
from ppfm.tagging.risk.people import people
from ppfm.tagging.risk.rates import interval, rates
from ppfm.tagging.risk.results import Audit
from ppfm.tagging.risk.versions import Source, Version
from ppfm.tagging.risk.wording import PROTECTED, UNPROTECTED
from ppfm.tagging.utility import MIN_POSTS, Utility

TARGETS, BRIEF_TARGETS, UTILITY_USERS = 1000, 300, 300
FEW_USERS = 100
SPLITS = {OTHER: "disjoint", LATER: "temporal"}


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
    random, meet the slower attacks too. `brief` attacks only the version to be published, and
    draws no curve. docs/audit.md defines each figure.
    """
    require_tags(tags, "tags")
    random = random_source(seed)
    most = whole_number(
        (BRIEF_TARGETS if brief else TARGETS) if targets is None else targets, "targets"
    )

    # No delay: on large data the first step alone takes minutes.
    with tqdm(desc="Auditing", total=1, unit="step", leave=False, disable=None) as bar:
        release = _release(tags, protection, settings, random)
        releases: dict[str, Release | None] = {} if brief and release else {UNPROTECTED: None}
        releases |= {PROTECTED: release} if release else {}
        notes: list[str] = []
        # First, so that FolkRank's memory does not come on top of the attacks' caches.
        utility = _utility(tags, release, random, notes) if release else None
        source = Source(tags)
        drawn = protocol.draw_users(protocol.splittable(source.outline, "disjoint"), most, random)
        cases = _cases(source, drawn.to_numpy(), random)
        bar.total = len(releases) * (len(linking.ATTACKS) + len(cases) + 2) + 1
        bar.update()
        attacks: Trained = {}
        findings, users = {}, {}
        for title, each in releases.items():
            version = Version(source, each)
            for name in linking.ATTACKS:
                on = "original" if each is None else "release"
                attacks |= train(version.tags, name, on, random, notes)
                bar.update()
            findings[title] = _assess(version, drawn.to_numpy(), cases, attacks, brief, random, bar)
            users[title] = people(version, findings[title], drawn.to_numpy())
            notes += findings[title].notes
            del version  # what comes next needs the memory

    if len(source.users) < FEW_USERS:
        notes.append(
            f"With under {FEW_USERS} users the figures are rough, and the attacks have "
            "little to learn from. Go by the upper end of each interval."
        )
    table = pd.concat(users, names=["version"])
    method = release.title if release else None
    return Audit(rates(findings, source.sizes), table, utility, method, tuple(dict.fromkeys(notes)))


def _release(
    tags: Folksonomy, protection: object, settings: dict[str, Any], random: np.random.Generator
) -> Release | None:
    if isinstance(protection, str | Protection):
        return protect(tags, protection, random, **settings)
    if protection is not None and not isinstance(protection, Release):
        raise InputError(
            f"protection must be a method's name, such as 'pool', or a release from ppfm.protect, "
            f"not a {type(protection).__name__}."
        )
    if settings:
        raise InputError(
            f"{', '.join(settings)} can only be set for a method, as in protection='pool', k=20."
        )
    return protection


def _cases(
    source: Source, drawn: np.ndarray, random: np.random.Generator
) -> list[tuple[str, Knowledge]]:
    """What the attackers know of the users drawn: the same for every version."""
    cases = []
    for knows, how in SPLITS.items():
        able = drawn[np.isin(drawn, protocol.splittable(source.outline, how))]
        # Friendships give people away only through others whom the attacker can recognise.
        crowded = source.tags.friends is not None and 2 * len(able) > len(source.users)
        for part in np.array_split(able, 2 if crowded else 1):
            if len(part):
                cases.append((knows, other_posts(source, how, part, random)))
    return cases


def _assess(
    version: Version,
    drawn: np.ndarray,
    cases: list[tuple[str, Knowledge]],
    attacks: Trained,
    brief: bool,
    random: np.random.Generator,
    bar: tqdm,
) -> Findings:
    assessment = Assessment(version, random)
    assessment.published_post(drawn)
    bar.update()
    for knows, knowledge in cases:
        assessment.other_posts(knows, knowledge, attacks)
        bar.update()
    if cases and not brief:
        # STBUI compares every query with every account, which would take most of the time.
        assessment.curves(cases[0][1], {key: a for key, a in attacks.items() if key[0] != "STBUI"})
    bar.update()
    return assessment.findings


def _utility(
    tags: Folksonomy, release: Release, random: np.random.Generator, notes: list[str]
) -> pd.DataFrame:
    kept = Utility(tags, random, users=UTILITY_USERS).kept(release)
    rows = {"posts": (*[release.posts_kept] * 3, len(tags.users))}
    if kept.empty:
        notes.append(f"Utility was not measured, because nobody has {MIN_POSTS} posts.")
    else:
        for kind, mean in kept.mean().items():
            rows[kind] = (mean, *map(float, interval(mean, np.array(len(kept)))), len(kept))
    return pd.DataFrame.from_dict(rows, orient="index", columns=["value", "low", "high", "users"])
