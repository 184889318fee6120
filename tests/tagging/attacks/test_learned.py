from copy import copy
from itertools import product

import numpy as np
import pandas as pd
import pytest

import ppfm
from ppfm.tagging import protocol
from ppfm.tagging.attacks import learned
from ppfm.tagging.attacks.learned import (
    LearnedLinker,
    mix_scenarios,
    one_account_each,
    shapley_values,
)
from ppfm.tagging.generator import generate_tags
from ppfm.tagging.linking import train
from ppfm_studies import evaluation
from ppfm_studies.evaluation import shuffle_identities


def half_queried(tags, how, min_posts=2):
    users = protocol.splittable(tags, how, min_posts)
    return protocol.split(protocol.restrict(tags, users), how, users[::2], seed=0)


def hit_rate(trial, attack="learned", known=None, top=1):
    found = ppfm.link(known or trial.known, trial.released, attack, top, seed=0)
    return (found["candidate"] == found["user"].map(trial.truth)).mean() * top


def changed(tags, **columns):
    return ppfm.Folksonomy(tags.to_pandas().assign(**columns), tags.friends)


@pytest.fixture(scope="module")
def tags():
    return generate_tags("flickr", 400)


@pytest.fixture(scope="module")
def trial(tags):
    return half_queried(tags, "temporal")


@pytest.fixture(scope="module")
def linker(trial):
    return train(trial.released, seed=0)


@pytest.mark.parametrize("how", protocol.SPLITS)
def test_one_fit_serves_every_split_of_other_people(linker, how):
    other = half_queried(generate_tags("flickr", 300, seed=1), how)
    assert hit_rate(other, linker) >= max(0.9, hit_rate(other, "ssib"))


def test_labels_and_row_order_change_no_score(trial, linker):
    random = np.random.default_rng(0)
    labels = trial.origin.index
    renamed = pd.Series([f"p{n}" for n in random.permutation(len(labels))], labels)

    def disguised(side):
        frame = side.to_pandas().sample(frac=1, random_state=1)
        friends = side.friends.sample(frac=1, random_state=1).map(renamed.get)
        return ppfm.Folksonomy(frame.assign(user=frame["user"].map(renamed)), friends)

    known, released = disguised(trial.known), disguised(trial.released)
    before = linker.scores(trial.known, trial.released).rename(index=renamed, columns=renamed)
    after = train(released, seed=0).scores(known, released)
    np.testing.assert_allclose(after.reindex_like(before), before, atol=1e-4)


def test_resource_numbers_given_in_sequence_and_shuffled_identities_leave_chance(trial, linker):
    assert hit_rate(shuffle_identities(trial, 0), linker) < 0.05
    frame = pd.DataFrame({"user": np.arange(800) // 8, "resource": range(800), "tag": "same"})
    assert hit_rate(half_queried(ppfm.Folksonomy(frame), "disjoint")) < 0.1


def test_a_single_query_is_answered_as_in_a_crowd(trial, linker):
    frame, users = trial.known.to_pandas(), trial.known.users[-12:]
    alone = [ppfm.Folksonomy(frame[frame["user"] == user], trial.known.friends) for user in users]
    together = ppfm.Folksonomy(frame[frame["user"].isin(users)], trial.known.friends)
    mean = np.mean([hit_rate(trial, linker, known) for known in alone])
    assert mean >= max(0.8, hit_rate(trial, linker, together) - 0.1)


def test_times_alone_can_give_people_away():
    users = np.arange(1200) // 12
    minutes = users * 10_000 + np.random.default_rng(0).integers(300, size=1200)
    frame = pd.DataFrame({"user": users, "resource": range(1200), "tag": "same"})
    frame["time"] = pd.Timestamp("2010") + pd.to_timedelta(minutes, "min")
    trial = half_queried(ppfm.Folksonomy(frame), "temporal")
    linker = train(trial.released, seed=0)
    assert hit_rate(trial, linker) == 1
    assert linker.weights.idxmax() == "dates"
    assert linker.weights.sum() == pytest.approx(1)
    assert {"places", "friends"} <= set(linker.absent)


def test_times_are_compared_as_finely_as_the_coarser_side_has_them(trial, linker):
    def month(frame):
        return frame["time"].dt.to_period("M").dt.start_time

    known, released = (changed(side, time=month) for side in (trial.known, trial.released))
    expected = linker.scores(known, released)
    np.testing.assert_allclose(linker.scores(trial.known, released), expected, atol=1e-4)


def test_a_fitted_linker_does_without_columns_that_it_learned_from(trial, linker):
    bare = ppfm.Folksonomy(trial.known.to_pandas()[["user", "resource", "tag"]])
    assert hit_rate(trial, linker, bare) >= hit_rate(trial, "ssib")


def test_fitting_on_trials(tags, trial):
    small = half_queried(generate_tags("flickr", 30), "disjoint")
    assert hit_rate(trial, LearnedLinker().fit(half_queried(tags, "disjoint"), small)) > 0.8
    with pytest.raises(ppfm.InputError, match="Call fit"):
        LearnedLinker().scores(trial.known, trial.released)


def test_training_on_a_sample(trial, monkeypatch):
    monkeypatch.setattr(LearnedLinker, "training_users", 80)
    assert hit_rate(trial) > 0.85


def test_more_candidates_than_the_shortlist_holds(trial, linker):
    found = ppfm.link(trial.known, trial.released, linker, learned.SHORTLIST + 5, seed=0)
    assert set(found.groupby("user")["candidate"].nunique()) == {learned.SHORTLIST + 5}
    np.testing.assert_allclose(found.groupby("user")["score"].sum(), 1, rtol=1e-4)


@pytest.mark.parametrize("posts", [1, 2, 5])
@pytest.mark.parametrize("users", [2, 3, 12])
def test_tiny_releases(users, posts):
    def side(name):
        rows = [
            (f"{name}{user}", f"{name}{user}-{post}", tag)
            for user in range(users)
            for post in range(posts)
            for tag in ("photo", chr(0x4E00 + user))
        ]
        return ppfm.Folksonomy(pd.DataFrame(rows, columns=["user", "resource", "tag"]))

    found = ppfm.link(side("k"), side("r"), top=1, seed=0)
    assert found["candidate"].tolist() == [f"r{user}" for user in range(users)]


@pytest.mark.parametrize("tag", ["nothing alike", "", "☃", 2012])
def test_sides_with_nothing_in_common_still_give_scores(tag):
    known = pd.DataFrame({"user": ["a"], "resource": [1], "tag": [tag]})
    released = pd.DataFrame({"user": [1, 2], "resource": ["x", "y"], "tag": ["war", "war"]})
    found = ppfm.link(ppfm.Folksonomy(known), ppfm.Folksonomy(released), seed=0)
    assert found["score"].tolist() == pytest.approx([0.5, 0.5])


def test_it_misses_a_third_as_often_as_tuned_ssib_on_real_users(real_data):
    folder, ratios = real_data / "tagging", []
    for name, friends, how in [
        ("delicious.csv.gz", folder / "delicious-friends.csv", "disjoint"),
        ("flickr.csv.gz", None, "temporal"),
        ("lastfm", None, "temporal"),
    ]:
        trial = half_queried(ppfm.read_tags(folder / name, friends), how, min_posts=10)
        linker = train(trial.released, seed=0)
        alone = copy(linker)
        alone.joint = False
        attacks = linker, alone, train(trial.released, "ssib", 0, split=how)
        misses = np.array([1 - hit_rate(trial, attack) for attack in attacks])
        ratios.append(misses[:2] / misses[2])
    assert np.max(ratios) < 1
    assert (np.mean(ratios, axis=0) <= [1 / 3, 0.45]).all()


def test_it_is_no_worse_than_ssib_where_both_sides_sample_the_same_rows(real_data):
    trial = half_queried(ppfm.read_tags(real_data / "tagging/lastfm"), "overlap", min_posts=1)
    assert hit_rate(trial) >= hit_rate(trial, "ssib")


def test_it_finds_many_real_users_whose_tags_are_hidden(real_data):
    """Training on shortlists that lack the right account would bring this down to about 37%."""
    hidden = changed(ppfm.read_tags(real_data / "tagging/lastfm"), tag="hidden")
    assert hit_rate(half_queried(hidden, "temporal", min_posts=10)) >= 0.44


def test_the_notebooks_contest(trial):
    rows = pd.DataFrame(evaluation.misses(trial, "temporal")).set_index(["measure", "name"])
    misses = rows.loc["misses", "value"]
    assert 0 <= misses[evaluation.LEARNED] <= misses["SSIB"] < 0.5
    assert rows.loc["weight", "value"].sum() == pytest.approx(1)


@pytest.mark.parametrize("split", [None, *protocol.SPLITS])
def test_gaps_in_times_places_and_friends(split):
    def side(users, year):
        rows = [
            (user, f"{year}/{n}{post}", tag, f"{year}-0{n + 1}-0{post + 1}" if n and post else None)
            for n, (user, tag) in enumerate(zip(users, ["war", "jazz", "bread"], strict=True))
            for post in range(3)
        ]
        frame = pd.DataFrame(rows, columns=["user", "resource", "tag", "time"])
        place = [1.5] + [None] * 8
        friends = [(users[0], (2, 2)), (users[1], "nobody"), (users[1], users[1])]
        return ppfm.Folksonomy(frame.assign(latitude=place, longitude=place), friends)

    known, released = side("abc", 1950), side([(0, 0), (1, 1), (2, 2)], 2011)
    found = ppfm.link(known, released, top=1, seed=0, split=split)
    assert found["candidate"].tolist() == [(0, 0), (1, 1), (2, 2)]


def test_one_released_user_leaves_nothing_to_weigh():
    alone = ppfm.Folksonomy(pd.DataFrame({"user": ["a"], "resource": "r", "tag": "t"}))
    assert train(alone, seed=0).weights.empty


def test_parts_that_tell_the_same_story_share_the_credit():
    inputs = np.zeros((2, 1, 4))
    inputs[0, 0, 0] = np.log(3)  # each part that reads this triples the first candidate's odds
    telling, idle = np.array([[1.0, 0]]), np.array([[0.0, 1]])
    gains = shapley_values({"one": telling, "twin": telling, "idle": idle}, inputs)
    assert gains.to_dict() == pytest.approx({"one": 0.25, "twin": 0.25, "idle": 0})


def test_competing_for_accounts_gives_the_exact_chances_on_a_chain():
    chances = np.array([[0.3, 0.7], [0.8, 0.2], [0.6, 0.4]])
    columns, rows = np.array([[0, 1], [1, 2], [2, 3]]), np.arange(3)
    exact = np.zeros_like(chances)
    for picks in product(range(2), repeat=3):
        if len(set(columns[rows, picks])) == 3:
            exact[rows, picks] += chances[rows, picks].prod()
    np.testing.assert_allclose(
        one_account_each(chances, columns), exact / exact[0].sum(), atol=0.005
    )


def test_one_user_has_no_rival():
    chances = np.array([[0.5, 0.3, 0.2]])
    np.testing.assert_allclose(one_account_each(chances, np.array([[4, 0, 2]])), chances)


def test_people_who_plainly_share_an_account_keep_it():
    chances, columns = np.array([[0.99, 0.01]] * 3), np.array([[0, 1], [0, 2], [0, 3]])
    np.testing.assert_allclose(one_account_each(chances, columns), chances)


def test_the_scenario_that_most_queries_show_settles_a_doubtful_one():
    doubtful, plain = [[0.4, 0], [0, 0.6]], [[1, 0], [0, 0]]
    assert mix_scenarios(np.transpose([doubtful], (2, 0, 1))).argmax() == 1
    assert mix_scenarios(np.transpose([doubtful] + [plain] * 20, (2, 0, 1)))[0, 0] > 0.9
