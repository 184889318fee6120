import io
import json

import pandas as pd
import pytest
from click.testing import CliRunner

import ppfm
from ppfm.cli import main

SHOP = "tea,milk\ntea\njam,tea,milk\njam\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.csv").write_text(SHOP * 2000)
    return lambda line, *more: CliRunner().invoke(
        main, [*line.split(), *map(str, more)], catch_exceptions=False
    )


def supports(text):
    frame = pd.read_csv(io.StringIO(text))
    return dict(zip(frame.itemsets.map(json.loads).map(frozenset), frame.support, strict=True))


def test_mine_prints_only_results_on_standard_output(run):
    result = run("mine shop.csv --min-support 0.5 --max-size 1")
    assert supports(result.stdout) == {
        frozenset([k]): v for k, v in {"tea": 0.75, "jam": 0.5, "milk": 0.5}.items()
    }
    assert "3 itemsets" in result.stderr


def test_distort_then_mine_recovers_the_supports(run, tmp_path):
    (tmp_path / "items.txt").write_text("tea\nmilk\njam\nsalt\n")
    assert (
        "NOT PRIVATE" not in run("distort shop.csv n.ppfm --p 0.8 --q 0.9 --items items.txt").stderr
    )
    assert ppfm.read_baskets("n.ppfm").items == ("tea", "milk", "jam", "salt")
    assert run("mine n.ppfm --min-support 0.4 -o out.csv").stdout == ""
    truth = supports(run("mine shop.csv --min-support 0.4").stdout)
    assert supports((tmp_path / "out.csv").read_text()) == pytest.approx(truth, abs=0.07)


def test_seeded_output_says_that_it_is_not_private(run):
    assert "NOT PRIVATE" in run("distort shop.csv n.ppfm --item-epsilon 2 --seed 0").stderr
    assert "NOT PRIVATE" in run("mine n.ppfm --top 2").stderr


def test_distort_then_mine_on_retail(run, real_data):
    retail = real_data / "baskets/retail.dat"
    assert run("distort --p 0.5 --q 0.97 --seed 0", retail, "n.ppfm").exit_code == 0
    truth = supports(run("mine --top 5", retail).stdout)
    found = supports(run("mine n.ppfm --min-support 0.02").stdout)
    assert {itemset: found[itemset] for itemset in truth} == pytest.approx(truth, abs=0.02)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("mine none.csv --top 1", "Cannot read"),
        ("mine shop.csv", "exactly one"),
        ("mine shop.csv --top 1 -o ./shop.csv", "is an input"),
        ("mine shop.csv --top 1 -o nowhere/out.csv", "Cannot write"),
        ("distort shop.csv shop.csv --p 0.5 --q 0.97", "is an input"),
        ("distort shop.csv n.csv --p 0.5 --q 0.97", "must end in .ppfm"),
        ("distort shop.csv n.ppfm --p 0.5 --q 0.5", "nothing can be recovered"),
        ("reproduce nope", "Unknown notebook"),
        ("reproduce 1 --set sed=1", "Did you mean seed"),
        ("reproduce 1 --set seed", "NAME=VALUE"),
        ("reproduce 1 --data nowhere", "not a folder"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(run, tmp_path, line, message):
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [SHOP * 2000]
