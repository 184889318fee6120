import gzip
import zipfile

import pandas as pd
import pytest
from click.testing import CliRunner
from toy import ROOT

import ppfm
from ppfm import compendium as cp
from ppfm.cli import main
from ppfm.compendium import data as datasets
from ppfm.compendium.data import DELICIOUS, LASTFM, lay_out
from ppfm_studies import summaries

PHOTO = (
    '<photo date_taken="2012-05-0{0} 10:00:00" id="90{0}" latitude="{1}" longitude="{1}" '
    'tags="{2}" title="" username="{3}" />'
)


def write_zip(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def photos(*rows):
    return f"<photos>{''.join(PHOTO.format(*row) for row in rows)}</photos>"


def test_delicious_keeps_its_urls_times_and_friends(tmp_path):
    members = {
        "user_taggedbookmarks-timestamps.dat": "userID\tbookmarkID\ttagID\ttimestamp\r\n"
        "8\t1\t1\t1289255362000\r\n9\t1\t2\t1289255363000\r\n",
        "tags.dat": "id\tvalue\r\n1\tcafé\r\n2\tnull\r\n".encode("latin-1"),
        "bookmarks.dat": "id\tmd5\ttitle\turl\r\n1\tab\tA title\thttp://example.org/a\r\n",
        "user_contacts.dat": "userID\tcontactID\r\n8\t9\r\n9\t8\r\n",
    }
    write_zip(tmp_path / DELICIOUS, members)
    states = lay_out(tmp_path, tmp_path / "data")
    files = [tmp_path / "data/tagging" / n for n in ("delicious.csv.gz", "delicious-friends.csv")]
    laid, original = ppfm.read_tags(*files), ppfm.read_tags(tmp_path / DELICIOUS)
    pd.testing.assert_frame_equal(laid.to_pandas(), original.to_pandas())
    assert list(laid.to_pandas().tag) == ["café", "null"]
    assert len(laid.friends) == len(original.friends) > 0
    assert "reduced copy" in states["tagging/delicious.csv.gz"]
    assert states["baskets/retail.dat"] == "missing"


def test_flickr_has_each_tagged_photo_once_and_no_user_name(tmp_path):
    first, second = (1, 48.84216, "tower paris", "Ann"), (2, 0, "café", "Bob")
    write_zip(tmp_path / "div/devset/xml.zip", {"xml/old_bridge.xml": photos(first, second)})
    (tmp_path / "div/Tall Tower.xml").write_text(photos(first, (3, 1, "", "Cy")))
    (tmp_path / "div/topics.xml").write_text("<topics><topic/></topics>")
    lay_out(tmp_path, tmp_path / "data")
    rows = ppfm.read_tags(tmp_path / "data/tagging/flickr.csv.gz").to_pandas()
    assert rows[["user", "resource", "tag"]].to_numpy().tolist() == [
        ["u0", "tall-tower/0", "tower"],
        ["u0", "tall-tower/0", "paris"],
        ["u1", "old-bridge/1", "café"],
    ]
    assert rows.latitude.fillna(-1).tolist() == [48.842, 48.842, -1]
    assert rows.time.dt.day.tolist() == [1, 1, 2]


@pytest.mark.parametrize(
    ("name", "message"),
    [("other", "none of"), (LASTFM, "Fetch it"), ("div/a.xml", "not XML"), ("div/a", "no XML")],
)
def test_a_bad_download_is_named(tmp_path, name, message):
    (tmp_path / "div" if "/" in name else tmp_path).mkdir(exist_ok=True)
    (tmp_path / name).write_text("Not found")
    with pytest.raises(ppfm.InputError, match=message):
        lay_out(tmp_path, tmp_path / "data")


def test_real_files_come_out_with_the_published_checksums(real_data, tmp_path):
    lastfm = {file.name: file.read_bytes() for file in (real_data / "tagging/lastfm").iterdir()}
    write_zip(tmp_path / LASTFM, lastfm | {"user_artists.dat": ""})
    (tmp_path / "retail.dat").write_bytes((real_data / "baskets/retail.dat").read_bytes())
    (tmp_path / "chess.dat").write_text("1 2\n")
    states = lay_out(tmp_path, tmp_path / "data")
    assert states["tagging/lastfm"] == states["baskets/retail.dat"] == "as in the published run"
    assert "not the published" in states["baskets/chess.dat"]


def test_the_docs_give_every_files_source():
    page = (ROOT / "docs/reproducing.md").read_text("utf-8")
    assert [path for path in datasets.CHECKSUMS if path.rpartition("/")[2] not in page] == []


@pytest.mark.parametrize(("is_ours", "checks"), [(True, [True]), (False, [True]), (True, [])])
def test_only_a_verdict_on_our_reduced_copy_is_marked(monkeypatch, is_ours, checks):
    name, shown = "tagging/delicious.csv.gz", []
    monkeypatch.setitem(cp.page.hashes, name, datasets.CHECKSUMS[name] if is_ours else "full")
    monkeypatch.setattr(cp, "emit", lambda kind, row, html: shown.append(row))
    cp.claim("s", "s", measured="m", test="t", checks=checks, uses=["flickr"])
    assert not shown.pop()["reduced"]
    cp.claim(paper="P", source="s", says="s", measured="m", test="t", checks=checks)
    table = summaries.claims_html(
        summaries.claims([{"page": "p", "url": "", "exhibits": [], "claims": shown}])
    )
    assert ("†" in table) == (is_ours and bool(checks))


def test_no_file_is_replaced_and_a_refusal_writes_nothing(tmp_path):
    (tmp_path / "chess.dat").write_text("1 2\n")
    lay_out(tmp_path, tmp_path / "data")
    lay_out(tmp_path, tmp_path / "data")
    (tmp_path / "data/baskets/chess.dat").write_text("mine")
    (tmp_path / "retail.dat").write_text("3 4\n")
    with pytest.raises(ppfm.InputError, match=r"chess\.dat exists"):
        lay_out(tmp_path, tmp_path / "data")
    assert [file.read_text() for file in tmp_path.glob("data/*/*")] == ["mine"]


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chess.dat").write_text("1 2\n")
    assert CliRunner().invoke(main, ["data", "~", "~/data"]).exit_code == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["chess.dat", "data"]


def test_online_retails_days_are_joined_in_order_under_one_header(tmp_path):
    (tmp_path / "by-day").mkdir()
    for day, row in [("2011-01-04", "2,NA,"), ("2010-12-01", "1,007,17850.0")]:
        (tmp_path / f"by-day/{day}.csv").write_text(f"InvoiceNo,StockCode,CustomerID\n{row}\n")
    lay_out(tmp_path, tmp_path / "data")
    joined = gzip.decompress((tmp_path / "data/baskets/online_retail.csv.gz").read_bytes())
    assert joined.split() == [b"InvoiceNo,StockCode,CustomerID", b"1,007,17850.0", b"2,NA,"]
