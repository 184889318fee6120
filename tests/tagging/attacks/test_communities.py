import networkx as nx
import pandas as pd
import pytest

from ppfm import Folksonomy
from ppfm.tagging.attacks.stbui import Communities


def people(users, friends):
    return Folksonomy(pd.DataFrame({"user": users, "resource": "r", "tag": "t"}), friends)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("k", [1, 2, 3])
def test_members_equal_networkxs_cores(seed, k):
    graph = nx.random_partition_graph([8, 8, 8], 0.4, 0.01, seed=seed)
    known = [0, 1, 8, 16]
    released = [node for node in graph if node not in known]
    theirs = [edge for edge in graph.edges if set(edge) & set(known)]
    public = [edge for edge in graph.edges if edge not in theirs]
    repeats = [(b, a) for a, b in public[:5]] + [(5, 5)]
    members = Communities(people(known, theirs), people(released, public + repeats)).members(k)
    for user, row in zip(known, members, strict=True):
        core = nx.k_core(graph, min(k, nx.core_number(graph)[user]))
        assert row.tolist() == [n in nx.node_connected_component(core, user) for n in released]


def test_a_known_users_label_is_no_anchor():
    known, released = people(["a", "b"], [("a", "b")]), people(["a", "b"], [("a", "b")])
    assert not Communities(known, released).members(1).any()
