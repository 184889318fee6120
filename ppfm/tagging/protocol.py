"""The experiment of section 4.1: whom to train on, whom to test on, and a control."""

from typing import NamedTuple

import pandas as pd

from ppfm.errors import InputError, Seed, random_source, whole_number
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.splits import Trial, draw_users, restrict, split, splittable

MIN_POSTS = {"overlap": 1, "disjoint": 10, "temporal": 10}


class Draw(NamedTuple):
    training: Trial
    test: Trial


def draw(
    tags: Folksonomy,
    how: str = "overlap",
    *,
    users: int = 3000,
    targets: int = 100,
    training_targets: int = 300,
    min_posts: int | None = None,
    seed: Seed = None,
) -> Draw:
    """Take up to `users` users, and test on `targets` of them.

    The training trial is split in the same way, from the others: it holds no assignment and no
    friendship of a test target. `min_posts` (by default MIN_POSTS[how]) applies to the whole crowd,
    or the targets would stand out by their size.
    """
    users, targets = whole_number(users, "users"), whole_number(targets, "targets")
    training_targets = whole_number(training_targets, "training_targets")
    random = random_source(seed)
    least = MIN_POSTS.get(how, 1) if min_posts is None else min_posts
    crowd = draw_users(splittable(tags, how, least), users, random)
    if len(crowd) < targets + 2:
        raise InputError(
            f"{targets} targets need {targets + 2} users, but the {how} split has {len(crowd)} "
            f"with {least} or more posts (dated, if temporal). Lower targets or min_posts."
        )
    tested, others = crowd[:targets], crowd[targets:]
    trained = others[: min(training_targets, len(others) // 2)]
    sample = restrict(tags, crowd)
    return Draw(
        split(restrict(sample, others), how, trained, random), split(sample, how, tested, random)
    )


def shuffle_identities(trial: Trial, seed: Seed = None) -> Trial:
    """A control: the released ids, and their places in the row order, go to other people's data.

    An attack that still beats chance is reading ids or row order.
    """
    random = random_source(seed)
    ids = trial.released.users
    new_id = pd.Series(random.permutation(ids), ids)
    frame, friends = trial.released.to_pandas(), trial.released.friends
    frame["user"] = frame["user"].map(new_id)
    frame = frame.iloc[ids.get_indexer(frame["user"]).argsort(kind="stable")]
    if friends is not None:
        friends = friends.apply(lambda ends: ends.map(new_id))
    return Trial(trial.known, Folksonomy(frame, friends), trial.truth, trial.origin)
