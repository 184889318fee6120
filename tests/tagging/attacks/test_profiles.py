import pandas as pd
import pytest

from ppfm import Folksonomy
from ppfm.tagging.attacks.profiles import SPANS, Profiles, resource_path
from ppfm_studies.attack_figures import outline


def one_user(**columns):
    return Profiles(Folksonomy(pd.DataFrame({"user": "u", "resource": "r", "tag": "t"} | columns)))


def test_the_papers_war_and_election():
    profiles = one_user(tag=["war", "election"])
    assert profiles.classes(1).of("u").to_dict() == {"military_action.n.01": 1, "vote.n.02": 1}
    assert profiles.classes(2).of("u").to_dict() == {"group_action.n.01": 2}


def test_tags_that_the_lexicon_lacks_stay_apart():
    profiles = one_user(tag=["xkcd", "XKCD", "瀑布"])
    assert profiles.classes(3).of("u").to_dict() == {"unknown/xkcd": 2, "unknown/瀑布": 1}


def test_a_number_and_its_text_are_one_tag():
    frame = pd.DataFrame({"user": ["u"], "resource": "r"})
    sides = (Folksonomy(frame.assign(tag=tag)) for tag in (2012, "2012"))
    assert Profiles(*sides).tags.matrix.toarray().tolist() == [[1], [1]]


def test_a_tie_between_emotions_is_shared_and_an_unknown_tag_has_none():
    counts = one_user(tag=["interaction", "xkcd"]).emotions().of("u")
    assert counts.to_dict() == dict.fromkeys(["daring", "upset", "offensive", "shy"], 0.25)


def test_a_node_weighs_all_below_it():
    urls = ["http://a.com/x", "https://www.a.com/x/y", "b.com", "a.org"]
    tree = one_user(resource=urls).resource_tree().of("u")
    assert outline(tree, nodes=4).splitlines() == [
        " 75% com",
        " 50% │ a",
        " 50% │ │ x",
        " 25% │ │ │ y",
    ]


@pytest.mark.parametrize(
    "resource", ["", "/", "http://", "http://[", "a/" * 10_000, 1.5, (1, 2)], ids=range(7)
)
def test_any_resource_has_a_path_of_bounded_depth(resource):
    assert 1 <= len(resource_path(resource)) <= 33


def test_times_and_places_skip_what_is_missing():
    profiles = one_user(
        tag=list("abcd"),
        time=pd.to_datetime(["2010-03-21 09:00", "2011-03-02 22:00", None, "2010-07-01 09:00"]),
        latitude=[48.858, -18.1, 48.858, None],
        longitude=[2.294, 178.4, 2.294, None],
    )
    assert profiles.times("year").of("u").to_dict() == {2: 2, 6: 1}
    assert profiles.places("day").of("u").to_dict() == {(9, "Paris"): 1, (22, "Nasinu"): 1}


def test_a_times_position_in_each_span():
    profiles = one_user(time=pd.to_datetime(["2011-05-31 18:30"]))
    assert [profiles.times(span).of("u").index.item() for span in SPANS] == [4, 30, 10, 1, 18]
