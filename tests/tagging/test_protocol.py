import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ppfm import Folksonomy, InputError
from ppfm.tagging.generator import generate_tags
from ppfm.tagging.protocol import SPLITS, Draw, draw
from ppfm_studies import evaluation
from ppfm_studies.evaluation import shuffle_identities


@pytest.fixture(scope="module")
def tags():
    return generate_tags("delicious", 200)


def hit_rates(drawn, top):
    rows = pd.DataFrame(evaluation.compare_attacks(drawn))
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
