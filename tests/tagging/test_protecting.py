import dataclasses

import pandas as pd
import pytest
from scipy.stats import spearmanr

import ppfm
from ppfm.tagging.generator import generate_tags
from ppfm.tagging.protecting import METHODS
from ppfm.tagging.protections.base import Draft, Protection


@dataclasses.dataclass(frozen=True, kw_only=True)
class Unchanged(Protection):
    def draft(self, tags, random):
        return Draft(tags.to_pandas().assign(email="a@example.org"), tags.friends)


@pytest.fixture(scope="module")
def tags():
    return generate_tags("delicious", 60, seed=0)


def test_a_release_is_renamed_shuffled_and_has_known_columns_only(tags):
    release, source = ppfm.protect(tags, Unchanged(), seed=0), tags.to_pandas()
    published = release.tags.to_pandas()
    assert list(published) == list(source)
    assert not set(published.user) & set(source.user)
    assert published.user.tolist() == release.origin.user.map(release.accounts).tolist()
    restored = published.assign(user=release.origin.user)
    places = restored.merge(source.reset_index(), how="left")["index"]
    assert sorted(places) == list(range(len(source)))
    assert abs(spearmanr(places, range(len(places))).statistic) < 0.05
    numbers = release.accounts[tags.users].str.removeprefix("account").astype(int)
    assert abs(spearmanr(numbers, range(len(numbers))).statistic) < 0.4


def test_friendships_follow_the_new_names_in_no_telling_order():
    frame = pd.DataFrame({"user": [1, 2, 3], "resource": "r", "tag": "x"})
    tags = ppfm.Folksonomy(frame, friends=[(1, 2), (2, 1), (3, 2), (3, 99)])
    release = ppfm.protect(tags, Unchanged())
    expected = sorted(sorted(release.accounts[pair]) for pair in ([1, 2], [2, 3]))
    assert release.tags.friends.to_numpy().tolist() == expected


def test_only_a_seed_repeats_a_release(tags):
    first, second, third, fourth = (
        ppfm.protect(tags, seed=seed).tags.to_pandas() for seed in (1, 1, None, None)
    )
    assert first.equals(second) and not third.equals(fourth)


def test_a_release_shows_counts_and_no_name(tags):
    release = ppfm.protect(tags, seed=0)
    posts = len(release.origin.drop_duplicates())
    assert release.posts_kept == posts / tags.counts()["posts"]
    assert f"{tags.counts()['posts'] - posts:,} withheld" in repr(release)
    assert not set(repr(release).split()) & {*tags.users, *release.accounts}


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["blur"], {}, "Choose from pool, ctupps"),
        (["pool"], {"sigma": 0.5}, "no setting sigma"),
        ([Unchanged()], {"k": 5}, "to the protection object"),
        (["pool", -1], {}, "seed"),
    ],
)
def test_bad_arguments(tags, arguments, settings, message):
    with pytest.raises(ppfm.InputError, match=message):
        ppfm.protect(tags, *arguments, **settings)


def test_a_frame_is_not_a_folksonomy(tags):
    with pytest.raises(ppfm.InputError, match="must be a Folksonomy"):
        ppfm.protect(tags.to_pandas())


def test_a_draft_without_rows_blames_the_setting_and_not_the_input(tags):
    with pytest.raises(ppfm.InputError, match="withhold every row"):
        Draft(tags.to_pandas()[:0])


def test_a_protection_can_be_added_by_name(tags, monkeypatch):
    monkeypatch.setitem(METHODS, "mine", Unchanged)
    assert ppfm.protect(tags, "mine").method == ppfm.protect(tags, Unchanged()).method == "mine"
    monkeypatch.setattr("ppfm.tagging.linking.ATTACKS", {})
    assert ppfm.audit(tags, "mine", brief=True).verdict().startswith("Do not publish")


def test_a_file_holds_no_friendships_and_its_counts_say_so(tags):
    release = ppfm.protect(tags, Unchanged()).without_friends()
    assert release.tags.friends is None
    assert release.kept.loc["friendships"].tolist() == [tags.counts()["friendships"], 0]
