from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import ppfm
from ppfm.tagging.attacks.profiles import Profiles
from ppfm.tagging.generator import generate_tags
from ppfm.tagging.protections.ctupps import FALLBACK_D, heaviest
from ppfm.tagging.protections.editing import Editor
from ppfm.tagging.protections.safe_classes import feature_of

LABELS = ["user", "resource", "tag"]
WORDS = ["war", "battle", "election", "dog", "cat", "joy", "fear", "blue", "zzqx", "toread"]


def folksonomy(rows):
    return ppfm.Folksonomy(pd.DataFrame(rows, columns=LABELS))


def under_own_names(release):
    return release.tags.to_pandas().assign(**release.origin)


def assignments(frame):
    return Counter(map(tuple, frame[LABELS].to_numpy().tolist()))


def widest(frame, feature, users):
    """A diameter by scipy, from STBUI's own counts."""
    profiles, (kind, _, span) = Profiles(ppfm.Folksonomy(frame)), feature.partition("/")
    counts = {
        "classes": profiles.classes,
        "emotion": profiles.emotions,
        "tags": lambda: profiles.tags,
        "time": lambda: profiles.times(span),
        "place": lambda: profiles.places(span),
    }[kind]()
    rows = counts.matrix[counts.users.get_indexer(users)].toarray()
    if len(rows) > 1 and not rows.any(axis=1).all():
        return 1  # an empty profile is at 1 from all
    apart = np.nan_to_num(pdist(rows, "jensenshannon"))  # the root of a rounding error below 0
    return max(apart, default=0) / np.sqrt(np.log(2))


def check_promises(tags, release):
    before, after, protection = tags.to_pandas(), under_own_names(release), release.protection
    reports = [*release.report.environment, release.report]
    for report in reports:
        assert set(report.members.index) == set(tags.users) == set(release.accounts.index)
        for label, members in report.members.groupby("class"):
            size, diameter, safe = report.classes.loc[label, ["size", "diameter", "safe"]]
            assert size == len(members)
            assert diameter == pytest.approx(widest(after, report.feature, members.index), abs=2e-6)
            assert safe == (size >= protection.members and diameter <= report.d)
            assert (label in report.unsafe.index) != safe
        assert not report.edits["user"].isin(report.members.query("safe_before").index).any()

    first = reports[0]  # the others start from edited rows

    def was_safe(users):
        apart = widest(before, first.feature, users)
        return len(users) >= protection.members and apart <= first.d + 2e-6

    spared = first.members.query("safe_before")
    assert all(map(was_safe, spared.groupby("class").groups.values()))
    for users in first.members.groupby("cluster").groups.values():
        assert users.isin(spared.index).all() or not was_safe(users)

    edits = pd.concat([report.edits for report in reports])
    added, deleted = (
        assignments(after) - assignments(before),
        assignments(before) - assignments(after),
    )
    assert added == assignments(edits[edits["edit"] == "add"])
    assert deleted == assignments(edits[edits["edit"] == "delete"])
    assert not added & assignments(before)
    assert set(added.values()) <= {1}
    assert {row[:2] for row in added} <= {row[:2] for row in assignments(before)}
    sizes = Counter(before["user"])
    for user, count in Counter(edits["user"]).items():
        assert count <= protection.alpha * sizes[user] + 1e-9


@settings(max_examples=50)
@given(
    users=st.integers(4, 24),
    members=st.integers(2, 4),
    alpha=st.sampled_from([0, 0.3, 1, np.inf]),
    d=st.sampled_from([None, 0, 0.3, 0.6, 0.8, 1]),
    feature=st.sampled_from(["classes", "emotion", "tags"]),
    seed=st.integers(0, 999),
)
def test_every_promise_holds_in_the_released_rows(users, members, alpha, d, feature, seed):
    random = np.random.default_rng(seed)
    tastes = random.dirichlet(np.full(len(WORDS), 0.4), size=3)
    rows = [
        (user, random.integers(6), random.choice(WORDS, p=tastes[user % 3]))
        for user in range(users)
        for _ in range(random.integers(1, 16))
    ]
    tags = folksonomy([*rows, (0, 0, "war")])
    options = {"members": members, "alpha": alpha, "d": d, "feature": feature}
    release = ppfm.protect(tags, "ctupps", seed, **options)
    check_promises(tags, release)
    were_safe = release.report.members.query("safe_before")
    assert release.report.classes.loc[were_safe["class"], "safe"].all()


@pytest.fixture(scope="module")
def flickr():
    return generate_tags("flickr", users=70)


def test_the_defaults_follow_stbui_and_the_clusters(flickr):
    release = ppfm.protect(flickr, "ctupps", seed=0)
    report = release.report
    check_promises(flickr, release)
    assert report.feature == report.weights[["classes", "emotion"]].idxmax()
    clusters = report.members.groupby("cluster").groups.values()
    diameters = [widest(flickr.to_pandas(), report.feature, users) for users in clusters]
    assert report.mean_diameter == pytest.approx(np.mean(diameters))
    assert release.tags.counts()["friendships"] == flickr.counts()["friendships"]
    assert ppfm.protect(flickr, "ctupps", seed=0).tags.to_pandas().equals(release.tags.to_pandas())


def test_the_heaviest_is_chosen_among_those_present():
    weights = pd.Series({"trees": 0.6, "classes": 0.1, "emotion": 0.3})
    assert heaviest(weights, ("classes", "emotion")) == "emotion"
    assert heaviest(weights, ("time/day",)) is None


def test_section_3_3(flickr):
    release = ppfm.protect(flickr, "ctupps", seed=0, environment=True, members=10, d=0.8)
    check_promises(flickr, release)
    time, place = release.report.environment
    assert (time.feature.split("/")[0], place.feature.split("/")[0]) == ("time", "place")
    assert len(time.edits) > 0 < len(place.edits)
    assert release.tags.friends is None
    published = release.tags.to_pandas()["resource"]
    for folder in set(published) - {"*"}:
        below = release.origin["resource"].str.startswith(f"{folder}/")
        assert release.origin["user"][below].nunique() >= 10


@pytest.mark.parametrize("feature", ["time/day", "place/week"])
def test_the_same_edits_level_times_and_places(flickr, feature):
    options = {"feature": feature, "members": 10, "d": 0.9, "alpha": np.inf}
    release = ppfm.protect(flickr, "ctupps", seed=0, **options)
    check_promises(flickr, release)
    classes = release.report.classes
    assert (classes["safe"] & (classes["diameter_before"] > 0.9)).any()


def test_a_newcomer_moves_to_fit_a_safe_class():
    rows = [(user, post, "dog") for user in range(6) for post in range(3)]
    tags = folksonomy(rows + [("odd", post, "war") for post in range(4)])
    options = {"members": 3, "d": 0.3, "feature": "tags"}
    report = ppfm.protect(tags, "ctupps", 0, alpha=2, **options).report
    assert report.classes[["size", "safe"]].to_numpy().tolist() == [[7, True]]
    assert set(report.edits["user"]) == {"odd"}
    assert report.edits["tag"].tolist() == ["dog"] * 4 + ["war"] * 4

    capped = ppfm.protect(tags, "ctupps", 0, alpha=0.25, **options).report
    assert capped.classes[["size", "safe"]].to_numpy().tolist() == [[6, True], [1, False]]
    assert "1 of 2 classes are not safe, with 1 of 7 users" in repr(capped)


def test_a_newcomer_who_cannot_fit_costs_the_others_nothing():
    rows = [(user, post, "dog") for user in range(8) for post in range(3)]
    near = [("near", post, "dog" if post < 20 else "cat") for post in range(21)]
    editor = Editor(
        frame := folksonomy([*rows, *near, ("far", 0, "war")]).to_pandas().assign(edit=""),
        feature_of(frame, "tags"),
        allowed=np.array([0] * 8 + [21, 0]),
    )
    assert editor.level(np.array([8, 9]), np.arange(8), d=0.2).tolist() == [True, False]
    assert editor.finish(np.random.default_rng(0))[1].empty


def test_any_real_number_serves_as_a_setting():
    tags = folksonomy([(user, post, WORDS[user]) for user in range(4) for post in range(4)])
    exact, rounded = (
        ppfm.protect(tags, "ctupps", 0, members=2, feature="tags", d=half, alpha=half).report.edits
        for half in (Fraction(1, 2), 0.5)
    )
    assert len(exact)
    assert exact.equals(rounded)


@pytest.mark.parametrize("words", [["dog"], ["zzqx"], ["dog", "war", "blue"]])
def test_identical_users_are_one_safe_class(words):
    tags = folksonomy([(user, "r", word) for user in range(64) for word in words])
    report = ppfm.protect(tags, "ctupps", seed=0).report
    assert report.classes[["size", "diameter", "safe"]].to_numpy().tolist() == [[64, 0, True]]
    assert report.edits.empty


def test_users_with_one_tag_each_and_nothing_in_common():
    tags = folksonomy([(user, user, f"zq{user}") for user in range(30)])
    release = ppfm.protect(tags, "ctupps", seed=0)
    check_promises(tags, release)
    assert (release.report.mean_diameter, release.report.d) == (1, FALLBACK_D)
    assert len(release.report.edits)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs 30 users, but the data has 2"),
        ({"members": 2, "feature": "time/day"}, "nothing to count in time/day"),
        ({"alpha": -0.1}, "alpha"),
        ({"alpha": float("nan")}, "alpha"),
        ({"d": 1.5}, "d is 1.5"),
        ({"feature": "trees"}, "feature"),
        ({"members": 1}, "members"),
        ({"environment": "no"}, "True or False"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ppfm.InputError, match=message):
        ppfm.protect(folksonomy([(1, "r", "dog"), (2, "r", "cat")]), "ctupps", **options)
