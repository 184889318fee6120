import re

import pandas as pd
import pytest
from click.testing import CliRunner

import ppfm
from ppfm.cli import main
from ppfm.tagging.generator import generate_tags


def run(*arguments):
    return CliRunner().invoke(main, ["protect", *map(str, arguments)])


@pytest.fixture
def source(tmp_path):
    frame = generate_tags("flickr", 60, seed=0).to_pandas()
    frame["tag"] = frame.tag.replace(frame.groupby("tag").user.nunique().idxmax(), "=1+1")
    frame.rename(columns={"user": "who"}).assign(email="x").to_csv(tmp_path / "in.csv", index=False)
    return tmp_path / "in.csv"


def test_it_writes_the_release_alone_and_prints_its_risk(source):
    out = source.with_name("out.csv")
    result = run(source, out, "--k", 3, "--column", "user=who", "--seed", 0)
    assert result.exit_code == 0, result.output
    assert sorted(file.name for file in out.parent.iterdir()) == ["in.csv", "out.csv"]
    tags = ppfm.read_tags(source, columns={"user": "who"})
    expected = ppfm.protect(tags, k=3, seed=0).tags.to_pandas()
    pd.testing.assert_frame_equal(ppfm.read_tags(out).to_pandas(), expected)
    assert "=1+1" in set(expected.tag) and ",=1+1" not in out.read_text("utf-8")
    assert "withheld" in result.stderr and "do not publish" in result.stderr
    assert "pool (k = 3" in result.stdout and "Post exposure" in result.stdout


def test_the_figures_are_for_the_method_used(source):
    options = ["--method", "suppression", "--sigma", 0.2, "--column", "user=who"]
    result = run(source, source.with_name("out.parquet"), *options)
    assert "suppression (sigma = 0.2)" in result.stdout


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("in.csv", [], "is an input"),
        ("link.csv", [], "is an input"),
        ("old.xlsx", [], "ends in .csv"),
        ("no/out.csv", [], "folder does not exist"),
        ("old.csv", [], "--force"),
        ("new.csv", ["--sigma", 0.5], "no setting sigma"),
        ("old.csv", ["--force"], "user"),
        ("old.csv", ["--force", "--column", "user=who", "--k", 61], "Lower k"),
    ],
)
def test_a_refusal_changes_no_file(source, out, options, message):
    source.with_name("link.csv").symlink_to(source)
    source.with_name("old.csv").write_text("kept")
    before = {file: file.read_bytes() for file in source.parent.iterdir()}
    result = run(source, source.parent / out, *options)
    assert result.exit_code == 2 and message in result.stderr
    assert before == {file: file.read_bytes() for file in source.parent.iterdir()}


def test_the_report_is_of_the_very_release_and_no_key_is_left(source):
    out, report = source.with_name("out.csv"), source.with_name("report")
    result = run(source, out, "--k", 3, "--column", "user=who", "--report", report)
    assert result.exit_code == 0, result.output
    files = sorted(file.name for file in source.parent.rglob("*.*"))
    assert files == ["audit.html", "in.csv", "out.csv"]
    html, counts = (report / "audit.html").read_text("utf-8"), ppfm.read_tags(out).counts()
    assert all(f"<td>{counts[name]}</td>" in html for name in ("posts", "assignments", "tags"))
    assert "re-identify people" in result.stdout and "The release keeps" in result.stdout
    assert not set(re.findall(r"\w+", html)) & set(pd.read_csv(source).who)
