import subprocess
import sys

import pandas as pd
import pytest
from advice import follow

from ppfm import InputError, read_tags
from ppfm.tagging.generator import generate_tags


@pytest.fixture
def save(tmp_path):
    def save(text, name="tags.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def rows(tags):
    return tags.to_pandas().to_numpy().tolist()


@pytest.mark.parametrize(
    "write",
    [
        lambda frame, path: frame.to_csv(path),
        lambda frame, path: frame.to_csv(path, sep="\t", index=False, date_format="%d/%m/%Y %X"),
        lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
        lambda frame, path: frame.to_parquet(path),
        lambda frame, path: frame.set_index("user").to_parquet(path),
        lambda frame, path: frame.assign(
            time=frame["time"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
        ).to_parquet(path),
    ],
)
def test_a_saved_folksonomy_comes_back(tmp_path, write):
    frame = generate_tags("flickr", users=30).to_pandas()
    write(frame, tmp_path / "tags")
    pd.testing.assert_frame_equal(read_tags(tmp_path / "tags").to_pandas(), frame)


@pytest.mark.parametrize(
    "header",
    [
        "userId,movieId,tag,timestamp,lat,lon",
        "USER_ID,URL,Tag Name,Date Taken,Latitude,LNG",
        "# owner,photo-id,tags,created_at,LAT,long",
    ],
)
def test_usual_names_and_awkward_labels(save, header):
    tags = read_tags(save(f"{header}\n007,NA,null,1290983340000,1.5,2\n"))
    assert rows(tags) == [["007", "NA", "null", pd.Timestamp("2010-11-28 22:29"), 1.5, 2.0]]


def test_a_url_and_a_text_beat_ids(save):
    tags = read_tags(save("tagID,tag,itemID,url,user\n1,war,2,http://a.example,u\n"))
    assert rows(tags) == [["u", "http://a.example", "war"]]


def test_columns_names_the_rest_and_switches_roles_off(save):
    path = save("Export\nWho,user,Word,time,lat\nu,r,t,never,1\n")
    columns = {"user": "who", "resource": "user", "tag": "Word", "time": None, "latitude": None}
    assert rows(read_tags(path, columns=columns)) == [["u", "r", "t"]]


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("Date,Time", "28/11/2010,22:09"),
        ("day,month,year,hour,minute,second", "28,11,2010,22,9,0"),
        ("date,time", "2010-11-28,23:09:00+01:00"),
        ("date,time", "2010-11-28 22:09,"),
        ("date,timestamp", "2010-11-28,1290982140"),
    ],
)
def test_a_time_spread_over_columns(save, names, cells):
    tags = read_tags(save(f"user,item,tag,{names}\nu,r,t,{cells}\n"))
    assert rows(tags) == [["u", "r", "t", pd.Timestamp("2010-11-28 22:09")]]


@pytest.mark.parametrize(
    ("names", "cells", "time"),
    [
        ("year,month,hour", "2010,11,22", []),
        ("month,day,hour", "11,28,22", []),
        ("year,month,day,second", "2010,11,28,22", [pd.Timestamp("2010-11-28")]),
    ],
)
def test_no_part_of_a_time_stands_in_for_a_missing_one(save, names, cells, time):
    tags = read_tags(save(f"user,item,tag,{names}\nu,r,t,{cells}\n"))
    assert rows(tags) == [["u", "r", "t", *time]]


def test_ambiguous_dates_need_dayfirst(save):
    path = save("user,item,tag,date\n\nu,r,t,01/02/2024\n")
    times = [read[0][3] for read in follow(lambda: read_tags(path))]
    assert times == [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-01-02")]


def test_what_is_dropped_is_counted_on_standard_error(save):
    path = save(
        "user,item,tag,time,lat,lon\nu,r,a,1934-00-01,1,2\nu,r,,,,\nu,s,b,2011-02-30,95,2\n"
    )
    code = "import sys, ppfm; print(len(ppfm.read_tags(sys.argv[1])))"
    run = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert run.stdout == "2\n"
    assert run.stderr.splitlines() == [
        "tags.csv: 1 of 3 rows has no tag, and so cannot be used (first: row 3).",
        "tags.csv: 2 of 2 rows have an impossible time, treated as missing (first: row 2).",
        "tags.csv: 1 of 2 rows has an impossible place, treated as missing (first: row 4).",
    ]


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("user,item,tag,lat\nu,r,t,1\n", None, "names no longitude"),
        ("user,item,tag\nu,r,t\n", {"time": "when"}, "no column 'when'"),
        ("user,item,tag\nu,r,t\n", {"owner": "user"}, "must map roles"),
        ("user,item,tag\n", None, "no assignments"),
        ("user,item,tag\nu,r,\n", None, "no assignments"),
    ],
)
def test_bad_tables(save, text, columns, message):
    with pytest.raises(InputError, match=message):
        read_tags(save(text), columns=columns)


@pytest.mark.parametrize(
    "text",
    [
        "user,thing,tag\nu,r,war\nv,r,vote\n",
        "u,r,war\nv,r,vote\n",
        "user,item,tag,tag\nu,r,a,war\nv,r,a,vote\n",
        "reader,url,tag,author\nu,r,war,a\nv,r,vote,a\n",
        "email,url,tag,owner\nu,r,war,a\nv,r,vote,a\n",
        "saved_by,url,tag,user\nu,r,war,a\nv,r,vote,a\n",
        "id,url,author,saved_by,tag\n1,r,a,u,war\n2,r,a,v,vote\n",
    ],
)
def test_unclear_columns_get_advice_that_reads_them(save, text):
    assert [["u", "r", "war"], ["v", "r", "vote"]] in follow(lambda: read_tags(save(text)))


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *(("tag", cell) for cell in ('"war,vote"', "war|vote", "<war><vote>", '"war\nvote"')),
        ("tag", "\"['war', 'vote']\""),
        ("keywords", "war vote"),
    ],
)
def test_lists_of_tags_get_advice_that_reads_them(save, name, cell):
    listed, whole = follow(lambda: read_tags(save(f"user,item,{name}\nu,r,{cell}\n")))
    assert (listed, whole) == (
        [["u", "r", "war"], ["u", "r", "vote"]],
        [["u", "r", cell.strip('"')]],
    )


def test_a_header_of_unknown_names_is_not_taken_for_a_row(save):
    path = save("who,what,word\n1,10,war\n2,10,vote\n")
    assert follow(lambda: read_tags(path))[0] == [["1", "10", "war"], ["2", "10", "vote"]]


def test_one_line_says_what_was_read(save, caplog):
    caplog.set_level("INFO", "ppfm")
    read_tags(save("owner,url,tag\nu,r,café\nv,r,café\nv,r,war\n"))
    assert caplog.messages == [
        "Read tags.csv (utf-8 text, table of tags, user column 'owner', resource "
        "column 'url', tag column 'tag'): 3 assignments by 2 users, most often ['café', 'war']."
    ]


@pytest.mark.parametrize(
    ("cell", "split"),
    [
        ("war, cafe\u0301,", ","),
        ("war  café", "space"),
        ('""war"" café', "space"),
        ("['war', 'café']", ","),
        ("['war' 'café']", "space"),
        ('c(""war"", ""café"")', "comma"),
        ('{""war"",café}', ","),
        ("<war><café>", "><"),
    ],
)
def test_a_post_a_row(save, cell, split):
    text = f'user,url,tags,time\nu,r,"{cell}",2020-05-13\nv,s,war,2021-05-13\n'
    read = read_tags(save(text), split=split).to_pandas()
    assert list(zip(read.user, read.resource, read.tag, read.time.dt.year, strict=True)) == [
        ("u", "r", "war", 2020),
        ("u", "r", "café", 2020),
        ("v", "s", "war", 2021),
    ]


def test_a_list_can_be_one_tag(save):
    tags = read_tags(save('user,url,tag\nu,r,"war, peace"\n'), split="")
    assert tags.to_pandas().tag.tolist() == ["war, peace"]


def test_an_author_is_the_user_where_no_other_column_could_be(save):
    text = "author,author_name,url,tag\nu,Ann,r,t\nu,Ann,s,t\nv,Bo,r,t\n"
    assert list(read_tags(save(text)).users) == ["u", "v"]
    text = "user,author,url,tag\nu,a,r,t\nu,b,s,t\n"
    assert list(read_tags(save(text)).users) == ["u"]


def test_a_tag_with_a_space_can_be_vouched_for(save):
    path = save("user,item,tags\nu,r,new york\n")
    assert rows(read_tags(path, columns={"tag": "tags"})) == [["u", "r", "new york"]]


def test_bad_paths(tmp_path):
    for path, message in ((tmp_path / "no.csv", "Cannot read"), (tmp_path, "folder"), (7, "int")):
        with pytest.raises(InputError, match=message):
            read_tags(path)


@pytest.mark.parametrize("header", ["user;friend", "userID;contactID", "Source;Target"])
def test_friends(save, header):
    friends = save(f"{header}\n007;NA\n007;\n", "friends.csv")
    tags = read_tags(save("user,item,tag\n007,r,t\n"), friends)
    assert tags.friends.to_dict("list") == {"user": ["007"], "friend": ["NA"]}


@pytest.mark.parametrize(
    ("text", "message"), [("007,8\n8,007\n", "header row"), ("user,friend\n7,8\n", "same ids")]
)
def test_bad_friends(save, text, message):
    with pytest.raises(InputError, match=message):
        read_tags(save("user,item,tag\n007,r,t\n"), save(text, "friends.csv"))


@pytest.mark.parametrize(
    ("name", "users", "assignments"),
    [("delicious.csv.gz", 1837, 271_417), ("flickr.csv.gz", 6533, 530_616)],
)
def test_real_tables_agree_with_pandas(real_data, name, users, assignments):
    tags = read_tags(real_data / "tagging" / name)
    assert (len(tags.users), len(tags)) == (users, assignments)
    plain = pd.read_csv(real_data / "tagging" / name, dtype=str, na_filter=False)
    assert tags.to_pandas()["tag"].equals(plain["tag"])


def test_an_accent_stored_apart_makes_no_second_user_or_tag(save):
    tags = read_tags(
        save("user,url,tag\nzoë,a,cafe\u0301\nzoe\u0308,b,cafe\u0301\nbob,a,x\n"),
        save("user,friend\nbob,zoe\u0308\n", "friends.csv"),
    )
    assert rows(tags) == [["zoë", "a", "café"], ["zoë", "b", "café"], ["bob", "a", "x"]]
    assert tags.friends.to_numpy().tolist() == [["bob", "zoë"]]


def test_tags_in_both_forms_stay_as_typed(save):
    tags = read_tags(save("user,url,tag\nann,a,café\nbob,a,cafe\u0301\n"))
    assert tags.to_pandas()["tag"].tolist() == ["café", "cafe\u0301"]


def test_ids_saved_as_floats_still_meet_but_a_tag_keeps_its_point(save):
    tags = read_tags(
        save("user,item,tag\n1,7.0,2.0\n2,80.0,3.0\n"),
        save("user,friend\n1,2.0\n2,\n", "friends.csv"),
    )
    assert rows(tags) == [["1", "7", "2.0"], ["2", "80", "3.0"]]
    assert tags.friends.to_numpy().tolist() == [["1", "2"]]


def test_a_friend_in_another_letter_case_is_counted(save, caplog):
    friends = save("user,friend\nann,stranger\nann,BOB\n", "friends.csv")
    read_tags(save("user,url,tag\nann,a,x\nbob,a,y\n"), friends)
    assert "1 of 2 rows has a name that matches" in caplog.text
    assert "row 3" in caplog.text


@pytest.mark.parametrize("second", ["tag", "Tag"])
def test_two_columns_of_tags_are_refused(save, second):
    ways = follow(lambda: read_tags(save(f"user,url,tag,{second}\nu,r,a,b\nv,r,c,d\n")))
    assert [[row[2] for row in way] for way in ways] == [["a", "c"], ["b", "d"]]


def test_lists_are_noticed_where_a_post_has_several_rows(save):
    ways = follow(lambda: read_tags(save("user,url,tag\nu,r,a|b\nu,r,c|d\n")))
    assert [[row[2] for row in way] for way in ways] == [list("abcd"), ["a|b", "c|d"]]
