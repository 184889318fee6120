import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from scipy.spatial.distance import jensenshannon

from ppfm import Folksonomy, InputError
from ppfm.tagging.attacks import base
from ppfm.tagging.attacks.base import top_k_hits
from ppfm.tagging.attacks.profiles import lineage, token_matrix
from ppfm.tagging.attacks.stbui import (
    FEATURES,
    PLACES,
    STBUI,
    TIMES,
    Communities,
    at_most,
    jensen_shannon,
    learn_weights,
    tree_distance,
)
from ppfm.tagging.generator import generate_tags
from ppfm.tagging.protocol import draw, split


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


def people(users, friends):
    return Folksonomy(pd.DataFrame({"user": users, "resource": "r", "tag": "t"}), friends)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("k", "radius"), [(1, 2), (2, 2), (3, 3)])
def test_members_equal_networkxs_cores(seed, k, radius):
    graph = nx.random_partition_graph([8, 8, 8], 0.4, 0.01, seed=seed)
    known = [0, 1, 8, 16]
    released = [node for node in graph if node not in known]
    theirs = [edge for edge in graph.edges if set(edge) & set(known)]
    public = [edge for edge in graph.edges if edge not in theirs]
    repeats = [(b, a) for a, b in public[:5]] + [(5, 5)]
    members = Communities(people(known, theirs), people(released, public + repeats)).members(
        k, radius
    )
    for user, row in zip(known, members, strict=True):
        near = nx.ego_graph(graph, user, radius)
        core = nx.k_core(near, min(k, nx.core_number(near)[user]))
        assert row.tolist() == [node in core for node in released]


def test_a_known_users_label_is_no_anchor():
    known, released = people(["a", "b"], [("a", "b")]), people(["a", "b"], [("a", "b")])
    assert not Communities(known, released).members(1).any()


counts = arrays(float, (6, 4), elements=st.integers(0, 3).map(float), fill=st.nothing())


@given(counts)
def test_jensen_shannon_equals_scipys(matrix):
    def slow(p, q):
        return np.nan if not p.any() else jensenshannon(p, q, base=2) if q.any() else 1

    found = jensen_shannon(sparse.csr_array(matrix[:3]), sparse.csr_array(matrix[3:]))(slice(1, 3))
    expected = [[slow(p, q) for q in matrix[3:]] for p in matrix[1:3]]
    np.testing.assert_allclose(found, expected, atol=1e-7)


@given(counts)
def test_tree_distance_equals_the_formula(leaves):
    leaves[:, 0] += 1
    paths = [("a",), ("a", "b", "c"), ("a", "d"), ("e", "f")]
    membership, nodes = token_matrix(map(lineage, paths))
    below = np.array([[path[: len(node)] == node for node in nodes] for path in paths])
    shares, depths = leaves @ below / leaves.sum(1, keepdims=True), [len(n) for n in nodes]
    expected = [[abs(w - v) @ depths / ((w + v) @ depths) for v in shares[2:]] for w in shares[:2]]
    tree = sparse.csr_array(leaves @ membership)
    found = tree_distance(tree[:2], tree[2:], nodes)(slice(None))
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_the_weights_that_chose_the_answers_are_recovered():
    random = np.random.default_rng(0)
    distances = random.random((4, 3000, 30))
    distances[3, ::2] = np.nan
    answers = (
        random.gumbel(size=(3000, 30)) - 6 * distances[0] - 2 * distances[1] + distances[2]
    ).argmax(1)
    weights = learn_weights(list("abcd"), [dict(zip("abcd", distances, strict=True))], [answers])
    assert weights.tolist() == pytest.approx([0.75, 0.25, 0, 0], abs=0.03)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)


def test_a_smaller_trial_keeps_its_targets_accounts():
    tags = generate_tags("flickr", 60)
    trial = split(tags, "overlap", tags.users[:30], seed=0)
    small = at_most(trial, 5, 12)
    assert (len(small.known.users), len(small.released.users)) == (5, 12)
    assert list(small.released.users[small.answers]) == list(trial.truth[small.known.users])
