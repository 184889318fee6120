import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ppfm.tagging.attacks import base
from ppfm.tagging.attacks.stbui import STBUI
from ppfm.tagging.generator import generate_tags
from ppfm.tagging.protocol import draw
from ppfm_studies import evaluation


def test_an_advantage_is_a_paired_t_interval():
    first, second = [0.5, 0.7, 0.9, 0.6], [0.55, 0.72, 0.97, 0.61]
    rows = {"site": "s", "name": list("aaaabbbb"), "draw": [*range(4)] * 2, "value": first + second}
    found = evaluation.advantage(pd.DataFrame(rows), "a", "b", ["site"]).loc["s"]
    expected = stats.ttest_rel(first, second).confidence_interval()
    assert (found["low"], found["high"]) == pytest.approx(expected)


def test_one_draw_says_nothing_of_the_interval():
    found = evaluation.intervals(pd.DataFrame({"x": [1], "value": [0.4]}), ["x"])
    assert found.iloc[0].tolist() == [1, 0.4, 0, 1]


def test_the_oracle_is_the_binomial_likelihood():
    tags = generate_tags("flickr", 40)
    trial = draw(tags, users=30, targets=10, seed=0).test
    whole, known = (
        pd.crosstab(f["user"], f["tag"]) for f in (tags.to_pandas(), trial.known.to_pandas())
    )
    known = known.reindex(trial.known.users, columns=whole.columns, fill_value=0).to_numpy()
    whole = whole.loc[trial.origin[trial.released.users]].to_numpy()
    expected = stats.binom.logpmf(known[:, None], whole, 0.7).sum(axis=2)
    np.testing.assert_allclose(evaluation.oracle(trial, tags), expected, rtol=1e-5)


def test_the_sweeps_agree_with_the_full_attack():
    drawn = draw(generate_tags("flickr", 100), targets=30, seed=0)
    full = pd.DataFrame(evaluation.compare_attacks(drawn, {})).query("measure == 'top' and x == 1")
    full = full.set_index("name")["value"]
    choices = pd.DataFrame(evaluation.lexical_choices(drawn.test, 1))
    choices = choices.set_index(["measure", "name", "x"])["value"]
    assert choices["dimensions", "classes", 1] < choices["dimensions", "classes", 0]
    assert choices["top", "noun senses", 0] == full["emotion"]
    assert full["chance"] == pytest.approx(1 / 100)

    sized = pd.DataFrame(evaluation.trees_by_size(drawn)).query("name == 'with the trees'")
    sizes = drawn.test.known.to_pandas()["user"].value_counts()
    users = pd.cut(sizes, [0, 19, 99, 10**9], labels=list(evaluation.SIZES)).value_counts()
    attack = STBUI(features=["emotion", "classes", "trees"]).fit(drawn.training)
    scores = attack.scores(drawn.test.known, drawn.test.released).to_numpy()
    expected = base.top_k_hits(scores, drawn.test.answers, 1).sum()
    assert sized["value"] @ sized["x"].map(users) == pytest.approx(expected)


def test_equal_sizes_keeps_that_many_rows_of_each_user_who_has_them():
    tags = generate_tags("flickr", 60)
    sizes = tags.to_pandas()["user"].value_counts()
    kept = evaluation.equal_sizes(tags, 20, seed=0).to_pandas()["user"].value_counts()
    assert kept.to_dict() == dict.fromkeys(sizes.index[sizes >= 20], 20)
