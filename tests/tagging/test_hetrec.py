import shutil

import pandas as pd
import pytest

from ppfm import InputError, read_tags

# Invented rows in the published layouts.
DELICIOUS = {
    "user_taggedbookmarks-timestamps.dat": "userID|bookmarkID|tagID|timestamp\n"
    "8|1|1|1289255362000\n9|2|2|1289255362000\n",
    "user_taggedbookmarks.dat": "userID|bookmarkID|tagID|day|month|year|hour|minute|second\n"
    "8|1|1|8|11|2010|23|29|22\n9|2|2|8|11|2010|23|29|22\n",
    "tags.dat": 'id|value\n1|"café\n2|null\n',
    "bookmarks.dat": "id|md5|title|url|md5Principal|urlPrincipal\n"
    '1|f|"A, b|http://a.example/x|f|a.example\n2|e|c"|http://b.example/|e|b.example\n',
    "user_contacts-timestamps.dat": "userID|contactID|timestamp\n8|9|1286151259000\n",
}
LASTFM = {
    "user_taggedartists.dat": "userID|artistID|tagID|day|month|year\n"
    "2|5|1|1|4|2009\n2|6|1|1|4|2009",
    "tags.dat": "tagID|tagValue\n1|new wave\n",
    "artists.dat": "id|name|url|pictureURL\n5|A|http://l.example/music/A|\n",
    "user_friends.dat": "userID|friendID\n2|3\n",
}


def publish(folder, files):
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.replace("|", "\t").replace("\n", "\r\n").encode("latin-1"))
    return folder


def without(name):
    return {key: text for key, text in DELICIOUS.items() if key != name}


@pytest.mark.parametrize(
    "form",
    [
        lambda folder: folder,
        lambda folder: folder.parent,
        lambda folder: folder / "user_taggedbookmarks-timestamps.dat",
        lambda folder: shutil.make_archive(folder.parents[1] / "flat", "zip", folder),
        lambda folder: shutil.make_archive(folder.parents[1] / "nested", "zip", folder.parent),
    ],
)
def test_delicious_in_every_packing(tmp_path, form):
    tags = read_tags(form(publish(tmp_path / "outer" / "set", DELICIOUS)))
    time = pd.Timestamp("2010-11-08 22:29:22")
    assert tags.to_pandas().to_numpy().tolist() == [
        ["8", "http://a.example/x", '"café', time],
        ["9", "http://b.example/", "null", time],
    ]
    assert tags.friends.to_numpy().tolist() == [["8", "9"]]


def test_the_table_without_timestamps_serves_too(tmp_path):
    tags = read_tags(publish(tmp_path / "set", without("user_taggedbookmarks-timestamps.dat")))
    assert tags.to_pandas()["time"][0] == pd.Timestamp("2010-11-08 23:29:22")


def test_an_artist_outside_the_catalogue_keeps_its_id(tmp_path):
    frame = read_tags(publish(tmp_path / "set", LASTFM)).to_pandas()
    assert frame["resource"].tolist() == ["http://l.example/music/A", "6"]
    assert frame.loc[0, ["tag", "time"]].tolist() == ["new wave", pd.Timestamp("2009-04-01")]


def test_a_set_saved_again_with_quotes(tmp_path):
    files = LASTFM | {"tags.dat": '"tagID"|"tagValue"\n"1"|"new wave"\n'}
    assert read_tags(publish(tmp_path / "set", files)).to_pandas()["tag"][0] == "new wave"


def test_a_friends_file_replaces_the_sets_own(tmp_path):
    (tmp_path / "friends.csv").write_text("user,friend\n2,4\n")
    tags = read_tags(publish(tmp_path / "set", LASTFM), tmp_path / "friends.csv")
    assert tags.friends.to_numpy().tolist() == [["2", "4"]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (without("tags.dat"), "lacks tags.dat"),
        (DELICIOUS | {"tags.dat": "id|value\n1|x\n"}, "row 3: tags.dat has no tag '2'"),
        (DELICIOUS | {"tags.dat": "id|text\n1|x\n"}, "names no text"),
    ],
)
def test_damaged_sets(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_tags(publish(tmp_path / "set", files))


def test_two_sets_in_one_folder(tmp_path):
    publish(tmp_path / "a", DELICIOUS)
    publish(tmp_path / "b", LASTFM)
    with pytest.raises(InputError, match="several HetRec sets: a, b"):
        read_tags(tmp_path)


def test_lastfm_matches_its_readme(real_data):
    tags = read_tags(real_data / "tagging/lastfm")
    counts = tags.counts()
    assert [counts[key] for key in ("users", "assignments", "friendships")] == [1892, 186479, 12717]
    assert "español" in set(tags.to_pandas()["tag"].unique())
