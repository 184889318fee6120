import dataclasses

import pandas as pd
import pytest

import ppfm
from ppfm.tagging.generator import generate_tags
from ppfm.tagging.protections.base import Draft, Protection
from ppfm.tagging.utility import Utility
from ppfm_studies.controls import OneAccount
from ppfm_studies.frontier import Frontier, at_exposure


@dataclasses.dataclass(frozen=True, kw_only=True)
class Without(Protection):
    users: tuple = ()

    def draft(self, tags, random):
        rows = tags.to_pandas().query("user not in @self.users")
        return Draft(rows, resources="hidden " + rows.resource)


@pytest.fixture(scope="module")
def tags():
    return generate_tags("delicious", 80, seed=0)


def test_renaming_costs_nothing_and_withholding_everything(tags):
    utility = Utility(tags, 0)
    posts = tags.to_pandas().groupby("user").resource.nunique()
    assert set(utility.users) == set(posts.index[posts >= 10])
    assert utility.kept(ppfm.protect(tags, Without())).mean().min() > 0.99
    gone = utility.users[0]
    assert utility.kept(ppfm.protect(tags, Without(users=(gone,)))).loc[gone].tolist() == [0, 0]


def test_it_equals_the_lists_of_folkrank(tags):
    release, utility = ppfm.protect(tags, k=4, seed=0), Utility(tags, 0, users=25)
    names = release.tags.to_pandas().resource.groupby(release.origin.resource).first()
    expected = []
    for user, resource in zip(utility.users, utility.resources, strict=True):
        before = ppfm.folkrank(tags, [(user, resource), (user, None)]).tag
        asked = [(release.accounts[user], each) for each in (names.get(resource), None)]
        after = ppfm.folkrank(release.tags, asked, reference=tags).tag
        pair, personal = (len({*before[at : at + 5]} & {*after[at : at + 5]}) / 5 for at in (0, 5))
        expected.append([pair * (resource in names), personal])
    assert utility.kept(release).to_numpy().tolist() == expected


def test_with_nobody_to_ask_there_are_no_rows(tags):
    assert Utility(tags, 0, min_posts=10**6).kept(ppfm.protect(tags, OneAccount())).empty


def test_one_account_is_as_private_as_chance(tags):
    frontier = Frontier(tags, 0)
    plain, one = frontier.point(None), frontier.point(OneAccount())
    assert plain["post_handed"] == plain["pair"] == 1
    assert one["account"] == pytest.approx(1 / 80, rel=0.3) and one["post"] == plain["post"]
    assert one["personal low"] < one["personal"] < one["personal high"] < one["pair"]


def test_a_method_that_never_gets_low_enough_is_marked():
    points = pd.DataFrame(
        [
            ("a", 0.5, 0.9, 0.9),
            ("a", 0.1, 0.6, 0.3),
            ("a", 0.05, 0.5, 0.4),
            ("b", 0.8, 0.7, 0.7),
            ("b", 0.3, 0.2, 0.1),
        ],
        columns=["method", "account", "pair", "personal"],
    ).assign(post=0.01)
    assert at_exposure(points, 0.1).to_numpy().tolist() == [
        [0.1, 0.6, 0.4, True],
        [0.3, 0.2, 0.1, False],
    ]
    assert at_exposure(points, 0.3).loc["a", "pair"] == pytest.approx(0.75)
    assert not at_exposure(points.assign(post=0.9), 0.3).reaches.any()
