import numpy as np
import pandas as pd
import pytest

from ppfm import Folksonomy, InputError
from ppfm.tagging.attacks import base
from ppfm.tagging.attacks.base import top_k_hits
from ppfm.tagging.attacks.stbui import FEATURES, PLACES, STBUI, TIMES
from ppfm.tagging.generator import generate_tags
from ppfm.tagging.protocol import draw


@pytest.fixture(scope="module")
def drawn():
    return draw(generate_tags("flickr", 150), targets=30, seed=0)


def test_every_feature_ranks_the_right_account_above_most(drawn):
    attack = STBUI().fit(drawn.training)
    assert list(attack.weights.index) == list(FEATURES)
    for name, scores in attack.scores_by_feature(drawn.test.known, drawn.test.released).items():
        assert 0 <= scores.min() <= scores.max() <= 1
        assert top_k_hits(scores, drawn.test.answers, 5).mean() > 4 * 5 / 150, name


def test_blocks_change_nothing(drawn, monkeypatch):
    attack, sides = STBUI().fit(drawn.training), (drawn.test.known, drawn.test.released)
    whole = attack.scores_by_feature(*sides)["STBUI"]
    monkeypatch.setattr(base, "_PAIRS_AT_ONCE", 7 * 150)
    assert np.array_equal(attack.scores(*sides), whole)


def only_one_column_tells(column):
    random = np.random.default_rng(0)
    user = np.repeat(np.arange(24), 12)
    frame = pd.DataFrame({"user": user, "resource": np.arange(len(user))})
    frame["tag"] = random.choice(["cat", "war", "joy", "paris"], len(user))
    frame[column] = {
        "tag": [f"xq{u}" for u in user],
        "resource": [f"http://site{u}.example/{n}" for n, u in enumerate(user)],
        "time": pd.Timestamp("2020-01-01") + pd.to_timedelta(user, "h"),
    }[column]
    return draw(Folksonomy(frame), "disjoint", targets=4, seed=0)


def test_the_telling_tree_gets_lambda():
    assert STBUI().fit(only_one_column_tells("tag").training).tag_tree_share > 0.9
    assert STBUI().fit(only_one_column_tells("resource").training).tag_tree_share < 0.1


def test_the_telling_feature_gets_the_weight_and_those_lacking_get_none():
    attack = STBUI().fit(only_one_column_tells("time").training)
    assert attack.weights.idxmax() == "time/day"
    assert attack.absent == [*TIMES[:4], *PLACES, "community"]


def test_weights_learned_elsewhere_serve_data_that_lacks_their_features():
    attack = STBUI().fit(only_one_column_tells("time").training)
    test = only_one_column_tells("resource").test
    scores = attack.scores(test.known, test.released).to_numpy()
    assert np.ptp(scores, axis=1).min() > 0


def test_misuse_is_explained():
    training, test = only_one_column_tells("tag")
    for misuse, message in [
        (lambda: STBUI().scores(test.known, test.released), "Call fit"),
        (lambda: STBUI().fit(test.known), "trials"),
        (lambda: STBUI(features=["community"]).fit(training), "none of the features"),
        (lambda: STBUI(features=PLACES).fit(training), "none of the features"),
        (lambda: STBUI(features=["mood"]), "Choose from emotion"),
        (lambda: STBUI(steps=-1), "steps"),
    ]:
        with pytest.raises(InputError, match=message):
            misuse()
