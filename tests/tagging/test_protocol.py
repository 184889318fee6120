import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ppfm import Folksonomy, InputError
from ppfm.tagging.attacks.ssib import SSIB
from ppfm.tagging.generator import generate_tags
from ppfm.tagging.protocol import SPLITS, Draw, draw, split, splittable
from ppfm_studies import evaluation
from ppfm_studies.evaluation import shuffle_identities


@pytest.fixture(scope="module")
def tags():
    return generate_tags("delicious", 200)


def hit_rates(drawn, top):
    rows = pd.DataFrame(evaluation.compare_attacks(drawn, {"SSIB": SSIB}))
    return rows[(rows["measure"] == "top") & (rows["x"] == top)].set_index("name")["value"]


def assert_at_chance(rates, targets):
    low, high = stats.binom.interval(0.999, targets, rates["chance"])
    assert rates.between(low / targets, high / targets).all(), rates


@pytest.mark.parametrize("how", SPLITS)
def test_no_tested_user_is_in_training(tags, how):
    training, test = draw(tags, how, users=150, targets=30, seed=0)
    tested = set(test.origin[test.known.users])
    assert (len(tested), len(test.released.users)) == (30, 150)
    for side in (training.known, training.released):
        seen = [*side.users, *side.friends.to_numpy().ravel()]
        assert not tested & set(training.origin[seen])


def test_shuffled_identities_score_at_chance(tags):
    training, test = draw(tags, "disjoint", targets=100, seed=0)
    assert hit_rates(Draw(training, test), 10)[["STBUI", "SSIB"]].min() > 0.7
    assert_at_chance(hit_rates(Draw(training, shuffle_identities(test, 1)), 10), 100)


@pytest.mark.parametrize("how", ["disjoint", "temporal"])
def test_people_who_are_all_alike_score_at_chance(how):
    """Nothing tells these users apart, so any hit above chance is a leak in the split."""
    random, rows = np.random.default_rng(0), 300 * 20
    frame = pd.DataFrame({"user": np.arange(rows) // 20, "resource": np.arange(rows)})
    frame["tag"] = random.choice(["cat", "war", "joy", "paris", "guitar", "xkcd"], rows)
    frame["time"] = pd.Timestamp("2020") + pd.to_timedelta(random.integers(10**8, size=rows), "s")
    alike = Folksonomy(frame, random.integers(300, size=(1500, 2)).tolist())
    assert_at_chance(hit_rates(draw(alike, how, targets=100, seed=0), 20), 100)


def test_too_few_users_are_refused(tags):
    with pytest.raises(InputError, match="Lower targets"):
        draw(tags, targets=199)


USERS, TARGETS = 120, list(range(0, 120, 2))


@pytest.fixture(scope="module")
def traceable():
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
def test_the_truth_is_true_and_neither_ids_nor_order_tell_it(traceable, how):
    trial = split(traceable, how, TARGETS, seed=0)
    for frame in traced(trial):
        assert (frame["user"] == frame["tag"] // 40).all()
    assert trial.origin[trial.truth.index].tolist() == trial.origin[trial.truth].tolist()
    assert sorted(trial.origin[trial.known.users]) == TARGETS
    assert not set(trial.known.users) & set(trial.released.users)
    assert not set(trial.known.friends.to_numpy().ravel()) & set(trial.truth)
    assert stats.spearmanr(trial.truth.index, trial.truth).pvalue > 0.01
    assert stats.spearmanr(range(len(TARGETS)), trial.answers).pvalue > 0.01


def test_overlap_draws_twice_independently_and_leaves_the_others_whole(traceable):
    known, released = traced(split(traceable, "overlap", TARGETS, seed=0))
    theirs, rows = released[released["user"] % 2 == 0], 40 * len(TARGETS)
    shares = [len(known) / rows, len(theirs) / rows, known["tag"].isin(theirs["tag"]).sum() / rows]
    assert shares == pytest.approx([0.7, 0.7, 0.49], abs=0.03)
    assert len(released) - len(theirs) == rows


@pytest.mark.parametrize("how", ["disjoint", "temporal"])
def test_posts_and_friendships_go_to_one_side_and_everybody_shrinks(traceable, how):
    trial = split(traceable, how, TARGETS, seed=0)
    known, released = traced(trial)
    assert known.merge(released, on=["user", "resource"]).empty
    held, kept = known.groupby("user").size(), released.groupby("user").size()
    assert (held + kept[TARGETS] == 40).all()
    assert kept.between(12, 28).all()
    assert held.nunique() > 5
    theirs, public = friendships(trial.known, trial), friendships(trial.released, trial)
    assert not theirs & public
    assert theirs | public == set(map(frozenset, traceable.friends.to_numpy()))
    assert len(theirs) / (2.5 * USERS) == pytest.approx(0.5, abs=0.1)


def test_the_attacker_knows_the_later_posts(traceable):
    known, released = traced(split(traceable, "temporal", TARGETS, seed=0))
    assert (
        known.groupby("user")["time"].min() > released.groupby("user")["time"].max()[TARGETS]
    ).all()


def test_in_training_the_attacker_may_know_a_few_of_the_earliest_posts(traceable):
    known, released = traced(split(traceable, "earlier", TARGETS, 0, known_shares=(0.1, 0.1)))
    assert set(known["time"].dt.day) == {1, 2}
    assert released["time"].dt.day.min() == 3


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
