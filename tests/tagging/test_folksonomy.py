import pandas as pd
import pyarrow as pa
import pytest

from ppfm import Folksonomy, InputError


def frame(**more):
    columns = {"user": [7, 7, 3], "resource": ["a", "a", "b"], "tag": ["<b>x", "NA", "NA"]}
    return pd.DataFrame(columns | more, index=[9, 9, 4])


@pytest.mark.parametrize(
    "users", [[7, 7, 3], ["007", "007", "7"], [1, 1, "1"], [(1, 2), (1, 2), 5]]
)
def test_labels_come_back_as_given(users):
    tags = Folksonomy(frame(user=users, note="left out"))
    assert tags.to_pandas().to_dict("list") == frame(user=users).to_dict("list")
    assert tags.to_pandas().index.tolist() == [0, 1, 2]
    assert tags.users.tolist() == users[1:]
    assert (len(tags), tags.friends) == (3, None)


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_polars_and_arrow_tables(library):
    convert = pa.table if library == "pyarrow" else pytest.importorskip("polars").from_pandas
    given = frame(time=pd.to_datetime(["2020-01-01", None, "2021-05-06"])).reset_index(drop=True)
    given["tag"] = given["tag"].astype("category")
    friends = pd.DataFrame({"friend": [3], "user": [7]})
    found, expected = Folksonomy(convert(given), convert(friends)), Folksonomy(given, friends)
    pd.testing.assert_frame_equal(found.to_pandas(), expected.to_pandas())
    assert found.friends.to_dict("list") == {"user": [7], "friend": [3]}


def test_the_codes_lead_back_to_the_labels():
    given = pd.DataFrame({"user": list("bab"), "resource": list("xxx"), "tag": list("sst")})
    tags = Folksonomy(given, [("a", "b"), ("b", "a"), ("a", "a"), ("a", "nobody")])
    codes = tags.codes
    for label in given:
        assert getattr(codes, f"{label}s")[getattr(codes, label)].tolist() == given[label].tolist()
    assert (codes.post.tolist(), codes.post_row.tolist()) == ([0, 1, 0], [0, 1])
    assert (codes.post_user.tolist(), codes.posts_per_user.tolist()) == ([0, 1], [1, 1])
    assert tags.friendships.tolist() == [[0, 1]]
    with pytest.raises(ValueError, match="read-only"):
        codes.user[0] = 1


def test_nothing_outside_can_change_it():
    given, friends = frame(), pd.DataFrame({"user": [7], "friend": [3]})
    tags = Folksonomy(given, friends)
    for table in (given, friends, tags.to_pandas(), tags.friends):
        table.iloc[0, 0] = 99
    assert tags.to_pandas()["user"].tolist() == [7, 7, 3]
    assert tags.friends.to_numpy().tolist() == [[7, 3]]


def test_unused_categories_are_not_users():
    tags = Folksonomy(frame(user=pd.Categorical([7, 7, 3], [3, 5, 7])))
    assert tags.to_pandas()["user"].value_counts().to_dict() == {7: 2, 3: 1}


def test_times_and_places_are_checked_as_a_files_are(caplog):
    given = frame(time=[86_400, 0, None], latitude=[1, 2, 95], longitude=[4, 5, 6])
    tags = Folksonomy(given)
    assert tags.to_pandas()["time"].tolist() == [pd.Timestamp("1970-01-02"), pd.NaT, pd.NaT]
    assert tags.to_pandas()["longitude"].isna().tolist() == [False, False, True]
    assert len(caplog.messages) == 2
    pd.testing.assert_frame_equal(Folksonomy(tags.to_pandas()).to_pandas(), tags.to_pandas())
    assert len(caplog.messages) == 2


def test_it_shows_counts_and_no_labels():
    tags = Folksonomy(frame(), friends=[(7, 3), (3, 7), (3, 3)])
    expected = {
        "users": 2,
        "resources": 2,
        "tags": 2,
        "posts": 2,
        "assignments": 3,
        "friendships": 1,
    }
    assert tags.counts() == expected
    for shown in (repr(tags), tags._repr_html_()):
        assert "friendships" in shown
        assert "<b>" not in shown
        assert "NA" not in shown


def test_it_can_be_empty():
    tags = Folksonomy(frame(time="2020-01-01", latitude="1", longitude="2").iloc[:0], friends=[])
    assert set(tags.counts().values()) == {0}


@pytest.mark.parametrize(
    ("given", "friends", "message"),
    [
        ("tags.csv", None, "use read_tags"),
        (frame().drop(columns="tag"), None, r"named 'tag'. Its columns are \['user', 'resource'\]"),
        (frame(latitude=1.0), None, "named 'longitude'"),
        (frame(tag=["a", "b", None]), None, "row 4: the tag is missing"),
        (frame(tag=[["a"], ["b"], ["c"]]), None, "explode"),
        (frame(), "friends.csv", "list of pairs"),
        (frame(), frame(), "named 'friend'"),
    ],
)
def test_bad_frames(given, friends, message):
    with pytest.raises(InputError, match=message):
        Folksonomy(given, friends)
