import pandas as pd
import pytest
from click.testing import CliRunner

from ppfm.cli import main

SECRET = "<script>secret$^$</script>"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    rows = [
        (f"secret{u}", f"secret/{u}-{p}", tag)
        for u in range(8)
        for p in range(3)
        for tag in (SECRET, f"=secret{u}")
    ]
    pd.DataFrame(rows, columns=["who", "url", "tag"]).to_csv(tmp_path / "tags.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def audit(*arguments):
    return CliRunner().invoke(main, ["audit", "tags.csv", *arguments])


def test_the_report_names_nobody_and_the_table_is_apart(folder):
    result = audit("--column", "user=who", "--out", "out", "--users", "out/users.csv")
    assert result.exit_code == 0, result.output
    assert result.stdout.startswith("Do not publish")
    assert sorted(path.name for path in (folder / "out").iterdir()) == ["audit.html", "users.csv"]
    html = (folder / "out" / "audit.html").read_text()
    assert "Post exposure" in html
    for private in ("secret", "<script", str(folder)):
        assert private not in html + result.stdout
    assert pd.read_csv(folder / "out" / "users.csv")["hit"].tolist() == [1] * 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--users", "tags.csv"], "would be overwritten"),
        (["--users", "audit.html"], "ends in .csv"),
        (["--users", "nowhere/users.csv"], "does not exist"),
        (["--k", "5"], "--k needs --protect"),
        (["--protect", "pool", "--sigma", "0.5"], "no setting sigma"),
        (["--column", "who"], "ROLE=NAME"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(folder, arguments, message):
    result = audit(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert [path.name for path in folder.iterdir()] == ["tags.csv"]


def test_the_private_table_replaces_no_file_unasked(folder):
    (folder / "mar.csv").write_text("a raw log")
    result = audit("--users", "mar.csv")
    assert result.exit_code == 2 and "--force" in result.stderr
    assert (folder / "mar.csv").read_text() == "a raw log"
