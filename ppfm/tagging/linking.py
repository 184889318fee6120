"""`ppfm.link`: which released account belongs to each known person?"""

from collections.abc import Callable
from numbers import Real

import numpy as np
import pandas as pd

from ppfm.errors import InputError, Seed, one_of, random_source, whole_number
from ppfm.tagging import protocol
from ppfm.tagging.attacks.base import Attack, identify
from ppfm.tagging.attacks.learned import LearnedLinker
from ppfm.tagging.attacks.ssib import SSIB
from ppfm.tagging.attacks.stbui import STBUI
from ppfm.tagging.folksonomy import Folksonomy, require_tags

ATTACKS: dict[str, Callable[[], Attack]] = {"learned": LearnedLinker, "stbui": STBUI, "ssib": SSIB}
TRAINING_USERS, TRAINING_TARGETS = 1500, 300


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
    top, random = whole_number(top, "top"), random_source(seed)
    if within is not None and not (isinstance(within, Real) and 0 < float(within) <= 1):
        raise InputError(f"within must be a distance above 0 and at most 1, not {within!r}.")
    if not isinstance(attack, Attack):
        attack = train(_as_seen_by(known, released), attack, random, split=split)
    elif split is not None:
        raise InputError("split= is for training, and an attack object is not trained again.")

    users, candidates = known.users, released.users
    found = []
    for block, columns, scores in attack.candidates(known, released, top):
        rows, ranks, at = identify(scores, top, within, random)
        found.append((rows + block.start, ranks, columns[rows, at], scores[rows, at].astype(float)))
    rows, ranks, columns, score = map(np.concatenate, zip(*found, strict=True))
    return pd.DataFrame(
        {"user": users[rows], "rank": ranks, "candidate": candidates[columns], "score": score}
    )


def train(
    released: Folksonomy,
    attack: str | Attack = "learned",
    seed: Seed = None,
    *,
    split: str | None = None,
) -> Attack:
    """An attack fitted on splits of `released` alone, as a real attacker could fit it.

    `split` says how the attacker's knowledge relates to the release. By default they do not know,
    and the learned linker prepares for every split. The others learn from both "disjoint" and
    "temporal", or from "overlap" if nobody has two posts.
    """
    require_tags(released, "released")
    random = random_source(seed)
    if not isinstance(attack, Attack):
        attack = ATTACKS[one_of(attack, "attack", ATTACKS)]()
    if split is not None and not len(protocol.splittable(released, split)):
        raise InputError(
            f"No released user has the two posts (dated, if temporal) that split={split!r} needs. "
            "Leave split out."
        )
    if isinstance(attack, LearnedLinker):
        return attack.rehearse(released, random, split)
    ways = ["disjoint", "temporal"] if split is None else [split]
    able = {how: users for how in ways if len(users := protocol.splittable(released, how))}
    able = able or {"overlap": released.users}

    trials = []
    for how, users in able.items():
        users = protocol.draw_users(users, TRAINING_USERS, random)
        sample = protocol.restrict(released, users)
        # Half at most, so that the others can be anchors.
        targets = users[: min(TRAINING_TARGETS // len(able), (len(users) + 1) // 2)]
        trials.append(protocol.split(sample, how, targets, random))
    return attack.fit(*trials)


def _as_seen_by(known: Folksonomy, released: Folksonomy) -> Folksonomy:
    """`released` without what `known` lacks, so that no weight is learned for that."""
    columns = known.to_pandas().dropna(axis="columns", how="all").columns
    frame = released.to_pandas()
    friends = None if known.friends is None else released.friends
    return Folksonomy(frame[frame.columns.intersection(columns)], friends)
