import networkx as nx
import pandas as pd
import pytest

from ppfm import Folksonomy
from ppfm.tagging.generator import generate_tags
from ppfm_studies.statistics import describe, sizes, thin

SMALL = Folksonomy(
    pd.DataFrame(
        [
            ("a", "x", "wars", "2020-01-01 10:00"),
            ("a", "x", "qzx", "2020-01-01 10:00"),
            ("a", "y", "qzx", "2020-01-01 11:00"),
            ("a", "y", "wars", "2020-01-01 11:00"),
            ("a", "z", "wars", "2020-03-01 11:00"),
            ("b", "x", "New York", "2020-03-01 12:00"),
        ],
        columns=["user", "resource", "tag", "time"],
    )
)


def test_a_small_case_worked_out():
    assert describe(SMALL).to_dict() == pytest.approx(
        {
            "users": 2,
            "assignments": 6,
            "distinct tags": 3,
            "posts of a user, mean": 2,
            "posts of a user, median": 2,
            "users with 10 posts or more, %": 0,
            "tags in a post, mean": 1.5,
            "distinct tags of a user, median": 1.5,
            "posts of a resource, mean": 4 / 3,
            "tags used once, %": 100 / 3,
            "assignments of the top 100 tags, %": 100,
            "assignments of a WordNet word, %": 400 / 6,
            "posts that repeat their user's tag set, %": 25,
            "posts within a day of the last, %": 50,
        }
    )
    assert sizes(SMALL)["uses of a tag"].tolist() == [3, 2, 1]


def test_friendships_agree_with_networkx():
    tags = generate_tags("flickr", users=80)
    graph, facts = nx.Graph(tags.friends.to_numpy().tolist()), describe(tags)
    assert facts["friends of a user, mean"] == pytest.approx(2 * graph.number_of_edges() / 80)
    closed = facts["two friends of a user are friends, %"]
    assert closed == pytest.approx(100 * nx.transitivity(graph))


def test_thinning_drops_rare_tags_and_whole_posts():
    assert thin(SMALL, min_uses=3).to_pandas()["tag"].tolist() == ["wars"] * 3
    tags = generate_tags(users=40)
    before, after = (
        each.to_pandas().groupby(["user", "resource"]).size()
        for each in (tags, thin(tags, posts=0.8))
    )
    assert after.equals(before[after.index])
    assert len(after) / len(before) == pytest.approx(0.8, abs=0.03)
