from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ppfm
from ppfm.tagging.protections import rivals

LABELS = ["user", "resource", "tag"]


@pytest.fixture(scope="module")
def tags():
    """Even posts are about "a" and odd ones about "b", each with six tags to choose from."""
    random = np.random.default_rng(0)
    rows = [
        (post // 10, post, f"{'ab'[post % 2]}{number}")
        for post in range(100)
        for number in random.choice(6, 3, replace=False)
    ]
    return ppfm.Folksonomy(pd.DataFrame(rows, columns=LABELS))


def released(tags, seed, **settings):
    release = ppfm.protect(tags, "pritop", seed, **settings)
    return release.tags.to_pandas().assign(**release.origin).sort_values(LABELS, ignore_index=True)


def test_it_repeats_when_seeded_and_only_then(tags):
    first = released(tags, 1)
    assert first.equals(released(tags, 1))
    assert not first.equals(released(tags, 2))
    assert not first.duplicated().any()
    assert (first["user"] == first["resource"] // 10).all()


def test_lda_finds_planted_topics(tags):
    counts, names = rivals.topic_counts(tags, 2, np.random.default_rng(0)), tags.to_pandas()["tag"]
    assert counts.sum(axis=1) == pytest.approx(names.value_counts()[names.unique()].to_numpy())
    topics = pd.Series(counts.argmax(axis=1)).groupby([name[0] for name in names.unique()])
    assert sorted(topics.mean()) == [0, 1]


def test_a_huge_epsilon_changes_nothing(tags):
    original = tags.to_pandas().sort_values(LABELS, ignore_index=True)
    assert released(tags, 0, epsilon=1e9, topics=2).equals(original)


def test_the_counts_get_laplace_noise_of_a_quarter_of_epsilon(monkeypatch):
    monkeypatch.setattr(rivals, "swap", lambda tags, *_: tags)
    rows = np.arange(1000 * 60)
    frame = pd.DataFrame({"user": rows // 60, "resource": rows, "tag": rows % 500})
    counts, random = np.full((500, 1), 120.0), np.random.default_rng(0)
    draft = rivals.PriTop(epsilon=0.5).perturb(ppfm.Folksonomy(frame), counts, random)
    changes = draft.rows["user"].value_counts() - 60
    assert (
        stats.kstest(changes + random.uniform(-0.5, 0.5, len(changes)), "laplace", (0, 8)).pvalue
        > 0.01
    )


def test_swaps_follow_the_exponential_mechanism_within_the_topic():
    shares = np.array([[1, 0], [0, 1], [0.9, 0.1], [0.6, 0.4]])
    asked = np.tile([0, 1, 3], 200_000)
    swapped = rivals.swap(asked, shares.argmax(axis=1), shares, 8, np.random.default_rng(0))
    assert set(swapped[asked == 1]) == {1}
    for tag in (0, 3):
        distances = np.linalg.norm(shares[[0, 2, 3]] ** 0.5 - shares[tag] ** 0.5, axis=1) / 2**0.5
        chances = np.exp(-8 * distances / 2)
        seen = np.bincount(swapped[asked == tag])[[0, 2, 3]]
        assert stats.chisquare(seen, 200_000 * chances / chances.sum()).pvalue > 0.01


def test_one_user_with_one_tag():
    tags = ppfm.Folksonomy(pd.DataFrame([("ann", "r", "dog")], columns=LABELS))
    assert released(tags, 0, epsilon=Fraction(100)).equals(tags.to_pandas())


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"epsilon": 0}, "above 0"), ({"epsilon": 1e-9}, "Raise epsilon"), ({"topics": 0}, "topics")],
)
def test_refusals(tags, settings, message):
    with pytest.raises(ppfm.InputError, match=message):
        ppfm.protect(tags, "pritop", **settings)
