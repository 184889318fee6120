import dataclasses
from collections import Counter, defaultdict
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ppfm
from ppfm.tagging.attacks.profiles import administrative_centres
from ppfm.tagging.exposure import Exposure
from ppfm.tagging.folkrank import FolkRank
from ppfm.tagging.generator import generate_tags
from ppfm.tagging.protections.pooling import Pooling, broken_conditions
from ppfm.tagging.protections.tag_sets import _options, tag_ranks
from ppfm.tagging.utility import Utility
from ppfm_studies.controls import RandomPools


def folksonomy(rows):
    return ppfm.Folksonomy(pd.DataFrame(rows, columns=["user", "resource", "tag"]))


def assert_pooled(source, release, k):
    """The conditions, counted with sets as a reader sees the posts, and nothing invented."""
    published, origin = release.tags.to_pandas(), release.origin
    posts, uses = defaultdict(list), defaultdict(set)
    for row, author in zip(published.itertuples(index=False), origin.user, strict=True):
        posts[row.user, row.resource].append((author, repr(row[2:])))
        uses[release.accounts[author], row.tag].add(author)
    authors = defaultdict(Counter)
    for rows in posts.values():
        (author,) = {author for author, _ in rows}
        authors[tuple(sorted(shown for _, shown in rows))][author] += 1
    for supplied in authors.values():
        assert len(supplied) >= k and max(supplied.values()) * k <= 2 * supplied.total()
    assert all(k <= size <= 2 * k - 1 for size in Counter(release.accounts).values())
    assert all(len(uses[pair]) >= min(3, k) for pair in release.interests.items())
    rows = Counter(zip(origin.user, origin.resource, published.tag, strict=True))
    given_rows = source.to_pandas()[["user", "resource", "tag"]].itertuples(index=False)
    assert not rows - Counter(set(map(tuple, given_rows)))
    assert set(release.accounts.index) == set(origin.user)
    assert set(release.accounts) == set(published.user)


@pytest.fixture(scope="module")
def flickr():
    tags = generate_tags("flickr", 400, seed=1)
    return tags, ppfm.protect(tags, seed=0)


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(1, 40))
def test_any_data_is_pooled_or_refused(seed, k, users):
    random = np.random.default_rng(seed)
    who = np.repeat(np.arange(users), np.minimum(random.zipf(1.6, users), 60))
    tags = folksonomy(np.c_[who, random.integers(8, size=len(who)), random.zipf(1.3, len(who))])
    try:
        release = ppfm.protect(tags, k=k, seed=seed)
    except ppfm.InputError as error:
        assert "too few people use the same tags" in str(error)
        assert tags.to_pandas().groupby("tag").user.nunique().max() < k
    else:
        assert_pooled(tags, release, k)


@pytest.mark.parametrize("details", [0, 2])
def test_the_candidates_are_all_the_subsets_that_k_people_have(details):
    random, items = np.random.default_rng(0), np.full((40, 10 + details), -1)
    for row in items:
        tags = random.permutation(8)[: random.integers(9)]
        row[: len(tags)] = tags
        row[10:] = [random.choice(values) for values in ([-1, 8, 9], [-1, 10])[:details]]
    authors, worth = random.integers(12, size=40), random.random(items.shape)
    having = defaultdict(set)
    for post, row in enumerate(items):
        for size in range(1, 8):
            for subset in combinations(sorted(row[row >= 0]), size):
                if 1 <= sum(item < 8 for item in subset) <= 5:
                    having[subset].add(post)
    expected = [sorted(posts) for posts in having.values() if len({*authors[[*posts]]}) >= 3]
    options = _options(items, worth, authors, 3)
    assert sorted(options.groupby(["size", "set"])["post"].agg(sorted)) == sorted(expected)
    chosen = options["bits"].to_numpy()[:, None] >> np.arange(10 + details) & 1
    assert (worth[options["post"]] * chosen).sum(axis=1) == pytest.approx(
        options["worth"].to_numpy()
    )


def test_the_default_is_pooling_with_ten(flickr):
    assert_pooled(*flickr, 10)


def test_rare_resources_get_tokens_that_say_nothing():
    rows = [(user, "token0", "x") for user in range(10)]
    rows += [(user, "nine", "x") for user in range(9)]
    rows += [(user, f"own{user}", "x") for user in range(300)]
    names = []
    for _ in range(2):
        release = ppfm.protect(folksonomy(rows))
        pairs = set(zip(release.origin.resource, release.tags.to_pandas().resource, strict=True))
        names.append(dict(pairs))
        assert len(pairs) == len(names[-1]) == len(set(names[-1].values())) == 302
        assert [old for old, new in pairs if new in names[-1]] == ["token0"]
    assert names[0] != names[1]


def test_a_resource_is_counted_after_the_withholding():
    rows = [(user, "page", "x" if user else "rare") for user in range(10)]
    release = ppfm.protect(folksonomy(rows + [(user, user, "x") for user in range(300)]))
    assert "page" not in set(release.tags.to_pandas().resource)


@pytest.mark.parametrize(("tag", "time"), [("y", "2020-01-05"), ("x", "2021-06-05")])
def test_a_name_is_shown_only_with_what_k_posts_show_on_it(tag, time):
    rows = [(user, "page", "x", "2020-01-05") for user in range(10)]
    rows += [(user, "page", tag, time) for user in (10, 11)]
    rows += [(user, f"own{user}", tag, time) for user in range(600)]
    tags = ppfm.Folksonomy(pd.DataFrame(rows, columns=["user", "resource", "tag", "time"]))
    release = ppfm.protect(tags, times="month", seed=0)
    names = release.tags.to_pandas().resource.set_axis(release.origin.user)
    names = names[release.origin.resource.to_numpy() == "page"]
    assert sorted(names.index[names == "page"]) == [*range(10)]
    assert names[10] == names[11] != "page"


def test_two_posts_on_one_resource_never_merge():
    tags = folksonomy([(user, "page", tag) for user in range(20) for tag in ("x", user % 2)])
    release = ppfm.protect(tags, seed=0)  # two accounts for twenty posts
    assert_pooled(tags, release, 10)
    assert release.tags.counts()["posts"] == 20


def test_times_places_and_friends_are_withheld_by_default(flickr):
    tags, release = flickr
    assert list(release.tags.to_pandas()) == ["user", "resource", "tag"]
    assert tags.friends is not None and release.tags.friends is None


@pytest.mark.parametrize(("times", "period"), [("month", "M"), ("year", "Y")])
def test_times_and_places_are_shown_only_where_k_people_share_them(flickr, times, period):
    tags, place = flickr[0], ["latitude", "longitude"]
    release = ppfm.protect(tags, k=3, times=times, places="centre", seed=0)
    assert_pooled(tags, release, 3)
    published = release.tags.to_pandas()
    before = release.origin.merge(tags.to_pandas().drop_duplicates(["user", "resource"]), "left")
    dated = published.time.notna()
    assert 0 < dated.mean() < 1
    assert (published.time == before.time.dt.to_period(period).dt.to_timestamp())[dated].all()
    centres = administrative_centres()[place].to_numpy()
    for row in published.dropna(subset=place).index[np.arange(20)]:
        north, east = np.radians(before.loc[row, place].to_numpy(float))
        up, across = np.radians(centres).T
        near = np.sin(north) * np.sin(up) + np.cos(north) * np.cos(up) * np.cos(east - across)
        assert published.loc[row, place].tolist() == [*centres[near.argmax()]]


def test_a_posts_account_does_not_depend_on_its_author():
    """Six circles of like people, who all also post {x}, one circle after another in the log."""
    rows = [
        (user, f"{user}/{n}", f"{user // 10}-{n % 4}" if n < 20 else "x")
        for user in range(60)
        for n in range(30)
    ]
    release = ppfm.protect(folksonomy(rows), seed=0)
    published = release.tags.to_pandas()
    homes, shared = release.origin.user.map(release.accounts), published.tag == "x"
    assert (published.user == homes)[~shared].mean() > 0.9  # by their tags, these do go home
    table = pd.crosstab(homes[shared], published.user[shared])
    assert table.shape == (6, 6) and stats.chi2_contingency(table).pvalue > 0.01


def test_like_posts_are_dealt_alike_whoever_wrote_them(flickr):
    """Swapping authors among the posts that show one set sends as many posts to their home."""
    release, random = flickr[1], np.random.default_rng(0)
    rows = release.tags.to_pandas().assign(home=release.origin.user.map(release.accounts))
    posts = rows.groupby(["user", "resource", "home"]).tag.agg(frozenset).reset_index()
    sets, at_home = pd.factorize(posts.tag)[0], (posts.user == posts.home).sum()
    accounts = posts.user.to_numpy()[np.argsort(sets)]
    homes = posts.home.to_numpy()
    swapped = [
        (accounts == homes[np.lexsort([random.random(len(sets)), sets])]).sum() for _ in range(200)
    ]
    assert abs(at_home - np.mean(swapped)) < 3 * np.std(swapped) < at_home


def test_the_order_of_rows_and_tokens_says_nothing(flickr):
    release = flickr[1]
    authors = pd.Series(flickr[0].users.get_indexer(release.origin.user))
    tokens = release.tags.to_pandas().resource.str.removeprefix("token").astype(int)
    for order in (tokens.drop_duplicates(), pd.Series(authors.index)):
        assert stats.spearmanr(order, authors[order.index]).pvalue > 0.001


@pytest.mark.parametrize(
    ("rows", "change", "condition"),
    [
        ([], {"accounts": pd.Series(["a", "a", "b"])}, "stands for 3 to 5"),
        ([(0, 0, "y")], {}, "3 people show"),
        ([(0, 0, "x")], {}, "3 people show"),  # a repeated row
        ([(1, 0, "x")], {}, "one author"),
        ([(0, n, "x") for n in range(3, 7)], {}, "over 2/3"),
        ([], {"origin": pd.DataFrame({"user": range(3), "resource": [100, 1, 2]})}, "named"),
        ([], {"interests": pd.Series({"a": "unused"})}, "interests"),
        ([(0, 9, "y")], {"interests": pd.Series({"a": "y"})}, "interests"),
    ],
)
def test_a_broken_condition_stops_the_release(rows, change, condition):
    def release_of(rows):
        frame = folksonomy([(user, user, "x") for user in range(3)] + rows).to_pandas()
        return dataclasses.replace(
            ppfm.protect(ppfm.Folksonomy(frame), k=3),
            tags=ppfm.Folksonomy(frame.assign(user="a", resource=frame.resource + 100)),
            origin=frame[["user", "resource"]],
            accounts=pd.Series(["a"] * 3),
            interests=pd.Series({"a": "x"}),
        )

    assert not broken_conditions(release_of([]), 3)
    with pytest.raises(ppfm.InputError, match=condition):
        Pooling(k=3).check(dataclasses.replace(release_of(rows), **change))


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
    [{"k": 1}, {"k": 2.5}, {"k": True}, {"times": "day"}, {"places": None}],
)
def test_bad_settings(wrong):
    with pytest.raises(ppfm.InputError, match=next(iter(wrong))):
        Pooling(**wrong)


@given(st.lists(st.integers(1, 60), min_size=4, max_size=12), st.integers(2, 4))
@settings(max_examples=15)
def test_with_one_tag_nearly_as_many_posts_stay_as_can(volumes, k):
    tags = folksonomy([(u, f"{u}/{n}", "x") for u, size in enumerate(volumes) for n in range(size)])
    most = max(
        kept for cap in range(1, 61) if cap * k <= 2 * (kept := np.minimum(volumes, cap).sum())
    )
    assert 0.95 * most <= len(ppfm.protect(tags, k=k, seed=0).tags) <= most


def test_a_post_gives_up_a_tag_so_that_others_are_not_alone():
    rows = [(user, user, tag) for user in range(13) for tag in "xy"]
    tags = folksonomy(rows + [(user, user, "x") for user in range(13, 20)])
    published = ppfm.protect(tags, seed=0).tags.to_pandas()
    assert Counter(published.groupby("resource").tag.agg(frozenset)) == {
        frozenset("xy"): 10,
        frozenset("x"): 10,
    }


def test_planted_circles_are_found():
    tags = folksonomy(
        [(user, f"{user}/{n}", f"{user % 6}-{n % 5}") for user in range(60) for n in range(10)]
    )
    accounts = ppfm.protect(tags, seed=0).accounts
    assert (accounts.groupby(accounts.index % 6).nunique() == 1).all()


def test_the_first_ranks_are_mostly_folkranks(flickr):
    codes, graph = flickr[0].codes, FolkRank(flickr[0])
    asked, none = np.arange(200), np.full(200, -1)
    queries = (codes.user, (asked, none)), (codes.resource, (none, asked))
    for ranks, (owner, query) in zip(tag_ranks(codes), queries, strict=True):
        truth = codes.tags.get_indexer(graph.tags)[graph.top(*query)[0]]
        rows = np.flatnonzero((ranks < 5) & (owner < 200))
        assert (truth[owner[rows]] == codes.tag[rows, None]).any(axis=1).mean() > 0.8


def test_random_pools_keep_the_guarantees_but_less(flickr):
    tags, pooled = flickr
    control, utility = ppfm.protect(tags, RandomPools(), seed=0), Utility(tags, 0)
    assert_pooled(tags, control, 10)
    assert utility.kept(control).personal.mean() < utility.kept(pooled).personal.mean()


@pytest.mark.parametrize("name", ["delicious", "flickr"])
def test_the_targets_on_real_data(real_data, name):
    tags = ppfm.read_tags(real_data / f"tagging/{name}.csv.gz")
    release = ppfm.protect(tags, seed=0)
    # Pair utility is within a point or two of its target, so it takes thousands of questions.
    kept = pd.concat(Utility(tags, seed, users=1500).kept(release) for seed in range(3))
    found = Exposure(tags, 0, targets=200, min_posts=2).of(release).mean()
    assert release.posts_kept >= 0.8 and kept.personal.mean() >= 0.4
    assert kept.pair.mean() >= 0.35
    assert found[["account", "post", "post_handed"]].max() <= 0.2


def test_an_unset_clock_is_not_blamed_on_the_input(caplog):
    frame = pd.DataFrame({"user": range(10), "resource": "r", "tag": "x", "time": "1970-01-02"})
    assert ppfm.protect(ppfm.Folksonomy(frame), times="month").tags.to_pandas().time.isna().all()
    assert not caplog.records
