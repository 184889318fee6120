import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ppfm import Folksonomy, InputError
from ppfm.tagging.attacks.stbui import at_most
from ppfm.tagging.generator import generate_tags
from ppfm.tagging.protocol import SPLITS, split, splittable

USERS, TARGETS = 120, list(range(0, 120, 2))


@pytest.fixture(scope="module")
def tags():
    """Each user has 20 posts of 2 tags. A tag names its row, so rows can be traced."""
    rows = np.arange(USERS * 40)
    frame = pd.DataFrame({"user": rows // 40, "resource": rows // 2 % 20, "tag": rows})
    frame["time"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame["resource"] * 7 % 20, "D")
    ring = [(user, (user + step) % USERS) for user in range(USERS) for step in (1, 2, 3, -1)]
    return Folksonomy(frame, ring)


def traced(trial):
    frames = [side.to_pandas() for side in (trial.known, trial.released)]
    return [frame.assign(user=frame["user"].map(trial.origin)) for frame in frames]


def friendships(side, trial):
    return {frozenset(trial.origin[list(pair)]) for pair in side.friends.to_numpy()}


@pytest.mark.parametrize("how", SPLITS)
def test_the_truth_is_true_and_neither_ids_nor_order_tell_it(tags, how):
    trial = split(tags, how, TARGETS, seed=0)
    for frame in traced(trial):
        assert (frame["user"] == frame["tag"] // 40).all()
    assert trial.origin[trial.truth.index].tolist() == trial.origin[trial.truth].tolist()
    assert sorted(trial.origin[trial.known.users]) == TARGETS
    assert not set(trial.known.users) & set(trial.released.users)
    assert not set(trial.known.friends.to_numpy().ravel()) & set(trial.truth)
    assert stats.spearmanr(trial.truth.index, trial.truth).pvalue > 0.01
    assert stats.spearmanr(range(len(TARGETS)), trial.answers).pvalue > 0.01


def test_overlap_draws_twice_independently_and_leaves_the_others_whole(tags):
    known, released = traced(split(tags, "overlap", TARGETS, seed=0))
    theirs, rows = released[released["user"] % 2 == 0], 40 * len(TARGETS)
    shares = [len(known) / rows, len(theirs) / rows, known["tag"].isin(theirs["tag"]).sum() / rows]
    assert shares == pytest.approx([0.7, 0.7, 0.49], abs=0.03)
    assert len(released) - len(theirs) == rows


@pytest.mark.parametrize("how", ["disjoint", "temporal"])
def test_posts_and_friendships_go_to_one_side_and_everybody_shrinks(tags, how):
    trial = split(tags, how, TARGETS, seed=0)
    known, released = traced(trial)
    assert known.merge(released, on=["user", "resource"]).empty
    held, kept = known.groupby("user").size(), released.groupby("user").size()
    assert (held + kept[TARGETS] == 40).all()
    assert kept.between(12, 28).all()
    assert held.nunique() > 5
    theirs, public = friendships(trial.known, trial), friendships(trial.released, trial)
    assert not theirs & public
    assert theirs | public == set(map(frozenset, tags.friends.to_numpy()))
    assert len(theirs) / (2.5 * USERS) == pytest.approx(0.5, abs=0.1)


def test_the_attacker_knows_the_later_posts(tags):
    known, released = traced(split(tags, "temporal", TARGETS, seed=0))
    assert (
        known.groupby("user")["time"].min() > released.groupby("user")["time"].max()[TARGETS]
    ).all()


def test_who_can_be_split():
    tags = Folksonomy(
        pd.DataFrame({"user": list("aabb"), "resource": list("xyzz"), "tag": list("stuv")})
    )
    assert [list(splittable(tags, how)) for how in SPLITS] == [["a", "b"], ["a"], []]
    for how, targets in [
        ("disjoint", ["b"]),
        ("temporal", ["a"]),
        ("overlap", ["c"]),
        ("overlap", []),
    ]:
        with pytest.raises(InputError, match="splittable"):
            split(tags, how, targets)


def test_a_smaller_trial_keeps_its_targets_accounts():
    tags = generate_tags("flickr", 60)
    trial = split(tags, "overlap", tags.users[:30], seed=0)
    small = at_most(trial, 5, 12)
    assert (len(small.known.users), len(small.released.users)) == (5, 12)
    assert list(small.released.users[small.answers]) == list(trial.truth[small.known.users])
