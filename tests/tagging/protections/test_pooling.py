import dataclasses
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppfm
from ppfm.tagging.attacks.profiles import administrative_centres
from ppfm.tagging.exposure import Exposure
from ppfm.tagging.folkrank import FolkRank
from ppfm.tagging.generator import generate_tags
from ppfm.tagging.protections.pooling import Pooling, conditions, grouping
from ppfm.tagging.protections.pooling.coded import Coded
from ppfm.tagging.protections.pooling.favourites import Favourites
from ppfm.tagging.utility import Utility, overlap
from ppfm_studies.controls import OneAccount, RandomPools


def folksonomy(rows):
    return ppfm.Folksonomy(pd.DataFrame(rows, columns=["user", "resource", "tag"]))


def assert_pooled(source, release, k):
    """The guarantees, counted with sets; and nothing invented, and no post emptied unnoticed."""
    published, origin = release.tags.to_pandas(), release.origin
    posts, people = defaultdict(set), defaultdict(set)
    rows = list(zip(origin.user, origin.resource, published.tag, strict=True))
    for account, (user, resource, tag) in zip(published.user, rows, strict=True):
        assert release.accounts[user] == account
        posts[account].add((user, resource))
        people[tag].add(user)
    for own in posts.values():
        supplied = Counter(user for user, _ in own)
        assert k <= len(supplied) <= 2 * k - 1
        assert max(supplied.values()) * k <= 2 * len(own)
    assert min(map(len, people.values())) >= k
    given_rows = source.to_pandas()[["user", "resource", "tag"]].itertuples(index=False)
    assert not Counter(rows) - Counter(map(tuple, given_rows))
    assert set(release.accounts.index) == set(origin.user)


@pytest.fixture(scope="module")
def flickr():
    tags = generate_tags("flickr", 400, seed=1)
    return tags, ppfm.protect(tags, seed=0)


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(1, 40), st.sampled_from([None, 0]))
def test_any_data_is_pooled_or_refused(seed, k, users, floor):
    random = np.random.default_rng(seed)
    who = np.repeat(np.arange(users), np.minimum(random.zipf(1.6, users), 60))
    tags = folksonomy(np.c_[who, random.integers(50, size=len(who)), random.zipf(1.3, len(who))])
    try:
        release = ppfm.protect(tags, k=k, pair_utility=floor, seed=seed)
    except ppfm.InputError as error:
        assert "no tag is used by" in str(error)
        assert tags.to_pandas().groupby("tag").user.nunique().max() < k
    else:
        assert_pooled(tags, release, k)


def test_the_default_is_pooling_with_ten(flickr):
    assert_pooled(*flickr, 10)


def test_rare_resources_get_tokens_that_say_nothing():
    rows = [(user, "token0", "x") for user in range(10)]
    rows += [(user, "nine", "x") for user in range(9)]
    rows += [(user, f"own{user}", "x") for user in range(10)]
    names = []
    for _ in range(2):
        release = ppfm.protect(folksonomy(rows))
        pairs = set(zip(release.origin.resource, release.tags.to_pandas().resource, strict=True))
        names.append(dict(pairs))
        assert len(pairs) == len(names[-1]) == len(set(names[-1].values())) == 12
        assert [old for old, new in pairs if new in names[-1]] == ["token0"]
    assert names[0] != names[1]


def test_a_resource_is_counted_after_the_withholding():
    rows = [(user, "page", "x" if user else "rare") for user in range(10)]
    release = ppfm.protect(folksonomy([*rows, (0, "other", "x")]))
    assert "page" not in set(release.tags.to_pandas().resource)


def test_times_places_and_friends(flickr):
    tags, release = flickr
    published = release.tags.to_pandas()
    posts = tags.to_pandas().drop_duplicates(["user", "resource"])
    before = release.origin.merge(posts, how="left")
    assert published.time.equals(before.time.dt.to_period("M").dt.to_timestamp().dt.as_unit("us"))
    assert published.latitude.isna().equals(before.latitude.isna())
    centres = administrative_centres()[["latitude", "longitude"]].to_numpy()
    for row in published.dropna().index[:20]:
        north, east = np.radians(before.loc[row, ["latitude", "longitude"]].to_numpy(float))
        up, across = np.radians(centres).T
        near = np.sin(north) * np.sin(up) + np.cos(north) * np.cos(up) * np.cos(east - across)
        assert published.loc[row, ["latitude", "longitude"]].tolist() == [*centres[near.argmax()]]
    assert tags.friends is not None and release.tags.friends is None


def test_times_and_places_can_be_coarser(flickr):
    quick = {"k": 30, "pair_utility": None, "seed": 0}
    years = ppfm.protect(flickr[0], times="year", places="none", **quick).tags.to_pandas()
    assert set(years.time.dropna().dt.month) == {1} and "latitude" not in years
    assert "time" not in ppfm.protect(flickr[0], times="none", **quick).tags.to_pandas()


def test_the_notes_account_for_all_that_was_withheld(flickr):
    tags, release = flickr
    said = [int(note.split()[0].replace(",", "")) for note in release.notes[:3]]
    frame = tags.to_pandas()
    assert said[0] == (frame.groupby("tag").user.transform("nunique") < 10).sum()
    assert sum(said) == len(tags) - len(release.tags)


@pytest.mark.parametrize(
    ("rows", "promise"),
    [
        ([(user, "r", "x") for user in range(2)], "holds 3 to 5"),
        ([(user, "r", "x") for user in range(6)], "holds 3 to 5"),
        ([(0, n, "x") for n in range(5)] + [(1, 0, "x"), (2, 0, "x")], "more than 2/3"),
        ([(user, "r", "x") for user in range(3)] + [(0, "r", "y")], "each tag"),
    ],
)
def test_a_broken_promise_stops_the_release(rows, promise):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Careless(Pooling):
        draft = OneAccount.draft

    with pytest.raises(ppfm.InputError, match=promise):
        ppfm.protect(folksonomy(rows), Careless(k=3))


def test_too_few_people_are_refused():
    with pytest.raises(ppfm.InputError, match="Lower k"):
        ppfm.protect(folksonomy([(user, "r", "x") for user in range(9)]))


@pytest.mark.parametrize("users", [10, 19, 20, 35])
def test_identical_people_are_all_kept(users):
    tags = folksonomy([(user, page, "x") for user in range(users) for page in "ab"])
    release = ppfm.protect(tags, seed=0)
    assert_pooled(tags, release, 10)
    assert release.posts_kept == 1


@pytest.mark.parametrize(
    "wrong",
    [{"k": 1}, {"k": 2.5}, {"k": True}, {"pair_utility": 64}, {"times": "day"}, {"places": None}],
)
def test_bad_settings(wrong):
    with pytest.raises(ppfm.InputError, match=next(iter(wrong))):
        Pooling(**wrong)


@given(st.lists(st.integers(1, 300), min_size=2, max_size=19), st.integers(2, 19))
def test_the_cap_is_the_highest_that_holds(volumes, k):
    k, volumes = min(k, len(volumes)), np.array(volumes)
    holds = [c for c in range(1, volumes.max() + 1) if c * k <= 2 * np.minimum(volumes, c).sum()]
    assert grouping.cap(volumes, np.arange(len(volumes)), k) == max(holds)


@given(st.lists(st.integers(0, 7), min_size=1, max_size=8).filter(lambda sizes: sum(sizes) >= 4))
def test_groups_are_refilled(sizes):
    groups = np.repeat(np.arange(len(sizes)), 7)
    volumes = np.concatenate([np.arange(7) < size for size in sizes]) * np.arange(
        1, len(groups) + 1
    )
    refilled = conditions.refill(groups, volumes, 4)
    assert ((refilled >= 0) == (volumes > 0)).all()
    assert set(Counter(refilled[volumes > 0]).values()) <= {4, 5, 6, 7}


def test_planted_circles_are_found():
    tags = folksonomy(
        [(user, f"{user}/{n}", f"{user % 6}-{n % 5}") for user in range(60) for n in range(10)]
    )
    accounts = ppfm.protect(tags, seed=0).accounts
    assert (accounts.groupby(accounts.index % 6).nunique() == 1).all()


def test_favourites_are_mostly_folkranks(flickr):
    rows = Coded.of(flickr[0].to_pandas())
    graph, best = FolkRank(folksonomy(np.c_[rows.user, rows.resource, rows.tag])), Favourites(rows)
    asked, none = np.arange(200), np.full(200, -1)
    for found, query in ((best.of_users(), (asked, none)), (best.of_resources(), (none, asked))):
        truth = graph.tags.to_numpy()[graph.top(*query)[0]]
        assert overlap(truth, found[:200]).mean() > 0.8


def test_thinning_trades_pair_utility_for_post_exposure():
    tags = generate_tags("delicious", 150, seed=0)
    utility, exposure = Utility(tags, 0), Exposure(tags, 0)
    plain = ppfm.protect(tags, k=3, pair_utility=None, seed=0)
    floor = utility.kept(plain).pair.mean() - 0.12
    thinned = ppfm.protect(tags, k=3, pair_utility=floor, seed=0)
    assert utility.kept(thinned).pair.mean() == pytest.approx(floor, abs=0.05)
    assert exposure.of(thinned).post.mean() < 0.75 * exposure.of(plain).post.mean()
    assert thinned.posts_kept == plain.posts_kept


def test_random_pools_keep_the_guarantees_but_less(flickr):
    tags, pooled = flickr
    control, utility = ppfm.protect(tags, RandomPools(), seed=0), Utility(tags, 0)
    assert_pooled(tags, control, 10)
    assert control.posts_kept < pooled.posts_kept
    assert utility.kept(control).personal.mean() < utility.kept(pooled).personal.mean()


@pytest.mark.parametrize(("name", "post_exposure"), [("delicious", 0.5), ("flickr", 0.95)])
def test_the_targets_on_real_data(real_data, name, post_exposure):
    tags = ppfm.read_tags(real_data / f"tagging/{name}.csv.gz")
    release, exposure = ppfm.protect(tags, seed=0), Exposure(tags, 0)
    kept, found = Utility(tags, 0, users=1000).kept(release).mean(), exposure.of(release).mean()
    assert release.posts_kept >= 0.9 and kept.pair >= 0.6 and kept.personal >= 0.4
    assert found.account <= 0.1 and found.post <= post_exposure * exposure.of().post.mean()


def test_an_unset_clock_is_not_blamed_on_the_input(caplog):
    frame = pd.DataFrame({"user": range(10), "resource": "r", "tag": "x", "time": "1970-01-02"})
    assert ppfm.protect(ppfm.Folksonomy(frame)).tags.to_pandas().time.isna().all()
    assert not caplog.records
