import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import ppfm
from ppfm.kernels import in_threads
from ppfm.tagging.attacks.base import Attack
from ppfm.tagging.generator import generate_tags
from ppfm.tagging.linking import ATTACKS, train
from ppfm.tagging.protocol import draw

each_attack = pytest.mark.parametrize("attack", ["learned", "stbui", "ssib"])


@pytest.fixture(scope="module")
def trial():
    return draw(generate_tags("delicious", 80), "disjoint", targets=20, seed=0).test


def tagged(*rows):
    return ppfm.Folksonomy(pd.DataFrame(rows, columns=["user", "resource", "tag"]))


@each_attack
def test_link_finds_most_targets(trial, attack):
    found = ppfm.link(trial.known, trial.released, attack, top=3, seed=0)
    assert list(found) == ["user", "rank", "candidate", "score"]
    assert found["rank"].tolist() == [1, 2, 3] * 20
    best = found[found["rank"] == 1]
    assert (best["candidate"] == best["user"].map(trial.truth)).mean() >= 0.7


@each_attack
def test_within_keeps_exactly_the_near_accounts(trial, attack):
    fitted = train(trial.released, attack, seed=0)
    scores = fitted.scores(trial.known, trial.released).stack().astype(float)
    d = 1 - scores.quantile(0.9)
    found = ppfm.link(trial.known, trial.released, fitted, top=1000, within=d)
    assert set(found.set_index(["user", "candidate"]).index) == set(scores[1 - scores < d].index)


@each_attack
@pytest.mark.parametrize("labels", [("a", "b"), (7, "7"), ((1, 2), (3, 4)), (2**60 + 1, 2**60)])
def test_labels_come_back_as_given_and_equal_labels_mislead_nobody(attack, labels):
    a, b = labels
    known = tagged((a, "x", "guitar"), (b, "y", "war"))
    released = tagged((a, "p", "war"), (b, "q", "guitar"))
    found = ppfm.link(known, released, attack, top=1, seed=0)
    assert found[["user", "candidate"]].to_numpy().tolist() == [[a, b], [b, a]]


@each_attack
def test_one_row_on_each_side(attack):
    found = ppfm.link(tagged(("a", "r", "xkcd")), tagged(("b", "r", "xkcd")), attack)
    assert found[["user", "rank", "candidate"]].to_numpy().tolist() == [["a", 1, "b"]]


def test_columns_that_the_attacker_lacks_play_no_part(trial):
    known, bare = (
        ppfm.Folksonomy(side.to_pandas().drop(columns="time"))
        for side in (trial.known, trial.released)
    )
    assert ppfm.link(known, trial.released, seed=0).equals(ppfm.link(known, bare, seed=0))


def test_columns_that_the_release_lacks_play_no_part(trial):
    bare, released = (
        ppfm.Folksonomy(side.to_pandas().drop(columns="time"))
        for side in (trial.known, trial.released)
    )
    assert ppfm.link(trial.known, released, seed=0).equals(ppfm.link(bare, released, seed=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attack": "magic"}, "Choose from learned, stbui, ssib"),
        ({"top": 0}, "top must"),
        ({"within": float("nan")}, "within is nan"),
        ({"seed": -1}, "seed must"),
        ({"split": "temporal"}, "Leave split out"),
        ({"known": "tags.csv"}, "known must be a Folksonomy"),
    ],
)
def test_bad_arguments(options, message):
    tags = tagged(("a", "r", "t"))
    with pytest.raises(ppfm.InputError, match=message):
        ppfm.link(**{"known": tags, "released": tags} | options)


def test_an_attack_added_by_name_is_trained_and_used(trial, monkeypatch):
    class Busiest(Attack):
        def fit(self, *trials):
            self.sign = len(trials) / 2  # a disjoint and a temporal one

        def scorer(self, known, released):
            sizes = self.sign * released.codes.posts_per_user / len(released)
            return lambda rows: np.tile(sizes, (len(known.users[rows]), 1))

    monkeypatch.setitem(ATTACKS, "busiest", Busiest)
    found = ppfm.link(trial.known, trial.released, "busiest", top=1)
    posts = trial.released.to_pandas().groupby("user")["resource"].nunique()
    assert set(found["candidate"]) == {posts.idxmax()}
    assert set(found["score"]) == {posts.max() / len(trial.released)}


SCRIPT = """
import sys, pandas, ppfm
from ppfm.tagging.protocol import draw

tags = pandas.read_pickle(sys.argv[1])
test = draw(tags, targets=20, seed=0).test
for attack in ("learned", "stbui", "ssib"):
    print(ppfm.link(test.known, test.released, attack, seed=0).to_csv())
"""


def test_results_are_identical_across_runs_and_hash_seeds(tmp_path):
    pd.to_pickle(generate_tags("flickr", 80), tmp_path / "tags.pickle")
    command = [sys.executable, "-c", SCRIPT, tmp_path / "tags.pickle"]
    first, second = in_threads(
        lambda seed: subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}),
        "12",
    )
    assert first == second
    assert first.count(b"\n") > 200
