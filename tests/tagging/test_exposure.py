from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppfm
from ppfm.tagging import exposure
from ppfm.tagging.exposure import Exposure, among_top
from ppfm.tagging.generator import generate_tags
from ppfm.tagging.protections.base import Draft, Protection
from ppfm.tagging.published import Knowledge, Published, Search, one_post, other_posts


@dataclass(frozen=True, kw_only=True)
class Merge(Protection):
    """Users 0 to size - 1 share an account, and so on. Those below `withheld` lose every post."""

    size: int = 1
    withheld: int = 0

    def draft(self, tags, random):
        rows = tags.to_pandas().query("user >= @self.withheld")
        return Draft(rows, tags.friends, groups=rows["user"].to_numpy() // self.size)


def folksonomy(rows, friends=None):
    return ppfm.Folksonomy(pd.DataFrame(rows, columns=["user", "resource", "tag"]), friends)


SIGNED = folksonomy([(u, f"{u}-{p}", f"t{u}") for u in range(20) for p in range(10)])
ALIKE = folksonomy([(u, f"{u}-{p}", "same") for u in range(20) for p in range(10)])


@given(st.lists(st.integers(0, 2), min_size=1, max_size=6), st.integers(1, 6))
def test_among_top_is_the_mean_over_all_ways_to_break_ties(scores, own):
    orders = [sorted(o, key=lambda i: -scores[i]) for o in permutations(range(len(scores)))]
    expected = np.mean([sum(i < own for i in order[:5]) for order in orders])
    assert among_top(np.array(scores[:own]), np.array(scores)) == pytest.approx(expected)


def test_renaming_changes_nothing():
    attacker = Exposure(SIGNED, 0)
    plain, renamed = attacker.of(), attacker.of(ppfm.protect(SIGNED, Merge(), 0))
    pd.testing.assert_frame_equal(plain, renamed)
    assert (plain[list(exposure.MEASURES)] == 1).all(axis=None)


def test_merging_lowers_account_exposure_but_not_post_exposure():
    found = Exposure(SIGNED, 0).of(ppfm.protect(SIGNED, Merge(size=4), 0)).mean()
    assert found[["hit", "account", "handed", "post"]].tolist() == [1, 0.25, 0.25, 1]
    handed = exposure.handed(Published(SIGNED, ppfm.protect(SIGNED, Merge(size=4), 0)))
    assert handed["chance"].tolist() == pytest.approx([1 / 20] * 20)


def test_withheld_users_do_not_dilute_the_risk():
    found = Exposure(SIGNED, 0).of(ppfm.protect(SIGNED, Merge(withheld=15), 0))
    assert sorted(found.index) == [15, 16, 17, 18, 19]
    assert (found["account"] == 1).all()


def test_posts_that_say_nothing_are_found_by_chance_alone():
    attacker, release = Exposure(ALIKE, 0), ppfm.protect(ALIKE, Merge(size=4), 0)
    assert attacker.of(release)["hit"].mean() == pytest.approx(1 / 5)
    found = exposure.ranked_posts(Search(attacker.knowledge, Published(ALIKE, release)))
    assert found["value"].tolist() == pytest.approx(found["chance"].tolist())
    left = np.bincount(ALIKE.codes.post_user[~attacker.knowledge.hidden])
    crowds = {"post": left.sum(), "post_handed": left.reshape(5, 4).sum(axis=1).repeat(4)}
    for measure, crowd in crowds.items():
        chance = found[found["measure"] == measure].groupby("user")["chance"].mean()
        assert chance.tolist() == pytest.approx(5 * left / crowd / np.minimum(left, 5))


def test_with_nobody_to_attack_there_are_no_rows():
    found = Exposure(SIGNED, 0, min_posts=11).of()
    assert found.empty and list(found) == list(exposure.MEASURES)


def test_a_release_of_other_tags_is_refused():
    other = ppfm.protect(folksonomy([(1, "r", "t")]), Merge(), 0)
    with pytest.raises(ppfm.InputError, match="other tags"):
        Exposure(SIGNED, 0).of(other)


@pytest.mark.parametrize("how", ["disjoint", "temporal"])
def test_known_posts_are_the_targets_own_and_are_not_released(how):
    tags = generate_tags("flickr", 60)
    targets = np.flatnonzero(tags.codes.posts_per_user >= 4)[:10]
    knowledge = other_posts(tags, how, tags.users[targets], np.random.default_rng(0))
    search = Search(knowledge, Published(tags))
    known, released = (side.to_pandas() for side in search.sides)
    author = tags.to_pandas().groupby("resource")["user"].first()
    assert author[known["resource"]].tolist() == tags.users[targets[-1 - known["user"]]].tolist()
    assert set(known["resource"]).isdisjoint(released["resource"])
    assert search.sides[0].users.tolist() == list(range(-1, -11, -1))
    assert search.sides[1].users.tolist() == search.accounts.tolist()


def test_a_known_post_is_one_that_was_published():
    release = ppfm.protect(SIGNED, "suppression", 0, sigma=0.8)
    known = one_post(Published(SIGNED, release), SIGNED.users, np.random.default_rng(0)).posts
    assert len(known) == 20
    assert set(SIGNED.to_pandas()["resource"][known]) <= set(release.origin["resource"])


def test_each_point_of_a_curve_has_its_own_posts():
    posts, points = np.array([20, 40, 20, 21, 22]), np.array([1, 1, 3, 3, 3])
    knowledge = Knowledge(posts, np.isin(np.arange(200), posts), posts_known=points)
    search = Search(knowledge, Published(SIGNED))
    tags = search.sides[0].to_pandas().groupby("user", sort=False)["tag"].agg(list).tolist()
    assert tags == [["t2"], ["t4"], ["t2"] * 3]
    assert search.targets.tolist() == [2, 4, 2]
    assert search.posts_known.tolist() == [1, 1, 3]


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=1, max_size=25))
def test_looking_up_a_post_agrees_with_the_obvious_search(rows):
    posts = {}
    for user, resource, tag in rows:
        posts.setdefault(user, {}).setdefault(resource, set()).add(tag)

    def hit(user, tags):
        shares = {u: list(own.values()).count(tags) / len(own) for u, own in posts.items()}
        best = [u for u in shares if shares[u] == max(shares.values())]
        return (user in best) / len(best)

    expected = [np.mean([hit(u, tags) for tags in own.values()]) for u, own in posts.items()]
    published = Published(folksonomy(rows))
    found = exposure.looked_up(published, ["tags"], np.random.default_rng(0))
    assert found["value"][found["measure"] == "hit"].tolist() == pytest.approx(expected)


def test_real_post_exposure_is_at_least_a_plain_search_finds(real_data):
    tags = ppfm.read_tags(real_data / "tagging" / "delicious.csv.gz")
    found = Exposure(tags, 0).of().mean()
    assert found["hit"] == pytest.approx(0.84, abs=0.05)
    assert found["post"] >= 0.34


def test_post_exposure_is_never_below_chance():
    """Nobody repeats a tag, so the posts most like the known ones are all other people's."""
    tags = folksonomy([(u, p, p) for u in range(20) for p in range(10)])
    found = rankings(tags)
    assert Exposure(tags, 0).of()["post"].mean() == pytest.approx(found["blind guessing"])
    assert found["blind guessing"] > found["tags"]


def test_each_post_exposure_takes_its_own_best_ranking(monkeypatch):
    best = {"one": {"post": 0.5, "post_handed": 0.6}, "other": {"post": 0.25, "post_handed": 0.75}}
    rows = [(a, u, *each) for a in best for each in best[a].items() for u in range(20)]
    found = pd.DataFrame(rows, columns=["attack", "user", "measure", "value"])
    monkeypatch.setattr(exposure, "ranked_posts", lambda *_: found)
    assert Exposure(SIGNED, 0).of()[["post", "post_handed"]].mean().tolist() == [0.5, 0.75]


@dataclass(frozen=True, kw_only=True)
class PassOn(Protection):
    """Everybody's posts are shown in the next person's account."""

    def draft(self, tags, random):
        users = tags.codes.user
        return Draft(tags.to_pandas(), groups=users, dealt=(users + 1) % 20)


def test_posts_count_in_whichever_account_they_were_dealt_to():
    release = ppfm.protect(SIGNED, PassOn(), 0)
    found = Exposure(SIGNED, 0).of(release).mean()
    assert found[["hit", "account", "handed", "post", "post_handed"]].tolist() == [0, 1, 0, 1, 0]
    published = Published(SIGNED, release)
    found = exposure.looked_up(published, ["tags"], np.random.default_rng(0))
    assert found.groupby("measure")["value"].mean()[["hit", "account"]].tolist() == [0, 1]


def rankings(tags, release=None):
    knowledge = Exposure(tags, 0, min_posts=2).knowledge
    found = exposure.ranked_posts(Search(knowledge, Published(tags, release)))
    means = found[found["measure"] == "post"].groupby("attack")["value"].mean()
    return {name.removeprefix("post ranking by "): mean for name, mean in means.items()}


def test_named_resources_give_away_a_circle_whose_tags_say_nothing():
    found = rankings(folksonomy([(u, f"{u // 4}-{p}", "x") for u in range(80) for p in range(12)]))
    assert found["tags"] == pytest.approx(found["blind guessing"])
    assert found["named resources"] > 10 * found["tags"]


def test_the_posts_on_a_persons_own_resources_are_not_given_to_the_attacker():
    found = rankings(ALIKE)
    assert max(found.values()) == pytest.approx(found["blind guessing"])


def test_an_attacker_who_knows_the_method_sees_through_a_recoding():
    @dataclass(frozen=True, kw_only=True)
    class Recode(Protection):
        def draft(self, tags, random):
            return Draft(tags.to_pandas().assign(tag=lambda rows: "new " + rows.tag))

    release = ppfm.protect(SIGNED, Recode(), 0)
    assert Exposure(SIGNED, 0).of(release, sees_edits=False).post.mean() < 0.1
    found = rankings(SIGNED, release)
    assert found["tag sets"] == 1 and found["tags"] == pytest.approx(found["blind guessing"])


@pytest.mark.parametrize("method", [None, Merge()])
@pytest.mark.parametrize(("circle", "control"), [(1, 0), (50, 1)])
def test_inference_counts_only_what_a_persons_own_posts_give_away(method, circle, control):
    """Everybody has a mark and 60 further tags, which are their own or their whole circle's."""
    rows = [
        (u, f"{u}-{p}", f"{u // circle}-{tag}")
        for u in range(100)
        for p in range(60)
        for tag in ("mark", p)
    ]
    tags = folksonomy(rows)
    published = Published(tags, method and ppfm.protect(tags, method, 0))
    found = exposure.inference(published, Exposure(tags, 0).knowledge, np.random.default_rng(0))
    assert found["users"] == 10
    assert [found["members"], found["control"]] == pytest.approx([1, control], abs=0.1)
    assert found["excess"] == pytest.approx(1 - control, abs=0.1)
