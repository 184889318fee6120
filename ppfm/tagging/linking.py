"""`ppfm.link`: which released account belongs to each known person?"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ppfm.errors import InputError, Seed, one_of, random_source, share, whole_number
from ppfm.tagging import protocol
from ppfm.tagging.arrays import ranks_within
from ppfm.tagging.attacks.base import Attack
from ppfm.tagging.attacks.learned import LearnedLinker, in_content_order
from ppfm.tagging.attacks.ssib import SSIB
from ppfm.tagging.attacks.stbui import STBUI
from ppfm.tagging.folksonomy import Folksonomy, require_tags
from ppfm.tagging.protocol import draw_users, restrict, splittable

ATTACKS: dict[str, Callable[[], Attack]] = {"learned": LearnedLinker, "stbui": STBUI, "ssib": SSIB}


def link(
    known: Folksonomy,
    released: Folksonomy,
    attack: str | Attack = "learned",
    top: int = 5,
    within: float | None = None,
    seed: Seed = None,
    *,
    split: str | None = None,
) -> pd.DataFrame:
    """The `top` likeliest accounts of each known user: user, rank, candidate and score (0 to 1).

    An attack given by name is first trained on `released`, as `train` describes; an attack object
    is used as it is. `within=d` makes it d-identification: `top` accounts at random among those
    whose distance, 1 − score, is below d. A user with none has no row.
    """
    require_tags(known, "known")
    require_tags(released, "released")
    top = whole_number(top, "top")
    random = random_source(seed)
    within = None if within is None else share(within, "within", zero=False)
    if not isinstance(attack, Attack):
        attack = train(_as_seen_by(known, released), attack, random, split=split)
    elif split is not None:
        raise InputError("split= is for training, and an attack object is not trained again.")

    found = []
    for block, columns, scores in attack.candidates(known, released, top):
        rows, ranks, at = identify(scores, top, within, random)
        found.append((rows + block.start, ranks, columns[rows, at], scores[rows, at].astype(float)))
    rows, ranks, columns, score = map(np.concatenate, zip(*found, strict=True))
    users, accounts = known.users[rows], released.users[columns]
    return pd.DataFrame({"user": users, "rank": ranks, "candidate": accounts, "score": score})


def train(
    released: Folksonomy,
    attack: str | Attack = "learned",
    seed: Seed = None,
    *,
    split: str | None = None,
) -> Attack:
    """An attack fitted on splits of `released` alone, as a real attacker could fit it.

    `split` says how the attacker's knowledge relates to the release. By default they do not know,
    and prepare for each of the attack's `training_splits`. One that the data does not allow gives
    way to "disjoint", or to "overlap" if nobody has two posts.
    """
    require_tags(released, "released")
    if not isinstance(attack, Attack):
        attack = ATTACKS[one_of(attack, "attack", ATTACKS)]()
    if split is not None and not len(splittable(released, split)):
        raise InputError(
            f"No released user has the two posts (dated, if temporal) that split={split!r} needs. "
            "Leave split out."
        )
    released = in_content_order(released)
    random, trials = random_source(seed), []
    for wanted in attack.training_splits:
        choices = (split or wanted, "disjoint", "overlap")
        how = next(choice for choice in choices if len(splittable(released, choice)))
        users = draw_users(splittable(released, how), attack.training_users, random)
        # A fifth are never targets, so that they can be anchors.
        targets = users[len(users) // 5 :][: attack.training_targets]
        sample = restrict(released, users)
        trials.append(protocol.split(sample, how, targets, random, attack.training_shares))
    attack.fit(*trials)
    return attack


def identify(
    scores: np.ndarray, top: int, within: float | None, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, rank and column of each suspect, best first and with ties broken at random.

    Suspects are a row's `top` best (Top-K, Definition 5) or, given `within`, `top` at random of
    those nearer than that (d-identification, Definition 6).
    """
    if within is None:
        place = min(top, scores.shape[1])
        rows, columns = np.nonzero(scores >= np.partition(scores, -place, axis=1)[:, [-place]])
    else:
        rows, columns = np.nonzero(1 - scores.astype(float) < within)  # as `link` reports them
    luck = random.random(len(rows))
    distance = -scores[rows, columns]
    kept = np.flatnonzero(ranks_within(rows, distance if within is None else luck, luck) < top)
    kept = kept[np.lexsort([luck[kept], distance[kept], rows[kept]])]
    return rows[kept], ranks_within(rows[kept]) + 1, columns[kept]


def _as_seen_by(known: Folksonomy, released: Folksonomy) -> Folksonomy:
    """`released` without what `known` lacks, so that no weight is learned for that."""
    columns = known.to_pandas().dropna(axis="columns", how="all").columns
    friends = None if known.friends is None else released.friends
    return Folksonomy(released.to_pandas().filter(columns), friends)
