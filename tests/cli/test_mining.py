import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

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


@pytest.mark.parametrize("out", ["", "-o -"])
def test_mine_prints_only_results_on_standard_output(run, out):
    result = run(f"mine shop.csv --min-support 0.5 --max-size 1 {out}")
    assert supports(result.stdout) == {
        frozenset([k]): v for k, v in {"tea": 0.75, "jam": 0.5, "milk": 0.5}.items()
    }
    assert "3 itemsets" in result.stderr


def test_mining_plain_text_imports_neither_pandas_nor_pyarrow(run):
    script = (
        "import sys; from ppfm.cli import main\n"
        "main('mine shop.csv --top 3 -o out.csv'.split(), standalone_mode=False)\n"
        "print({'pandas', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_closed_and_maximal(run):
    assert len(supports(run("mine shop.csv --min-support 0.5").stdout)) == 4
    for option, expected in [("closed", "tea, tea milk, jam"), ("maximal", "tea milk, jam")]:
        found = supports(run(f"mine shop.csv --min-support 0.5 --{option}").stdout)
        assert set(found) == {frozenset(each.split()) for each in expected.split(", ")}


def test_rules_on_standard_output_and_in_a_file(run):
    result = run("rules shop.csv --min-support 0.5 --min-confidence 0.9")
    (rule,) = pd.read_csv(io.StringIO(result.stdout)).itertuples()
    assert (rule.antecedents, rule.consequents, rule.confidence) == ('["milk"]', '["tea"]', 1)
    assert "1 rules from 4 itemsets" in result.stderr
    assert run("rules shop.csv --min-support 0.5 -o rules.parquet").stdout == ""
    assert pd.read_parquet("rules.parquet").confidence.tolist() == pytest.approx([1, 2 / 3])


def test_mining_distorted_baskets_says_how_many_itemsets_may_be_false(run):
    run("distort shop.csv n.ppfm --p 0.8 --q 0.9 --seed 0")
    result = run("mine n.ppfm --min-support 0.4")
    assert "about 0 of them are expected to be false" in result.stderr
    assert "NOT PRIVATE" in result.stderr
    truth = supports(run("mine shop.csv --min-support 0.4").stdout)
    assert supports(result.stdout) == pytest.approx(truth, abs=0.03)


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
        ("mine shop.csv --top 1 -o out.pdf", "ends in .csv or .tsv"),
        ("mine shop.csv --min-support 10", "0.01 for 1%"),
        ("mine shop.csv --top 1 --closed --maximal", "not both"),
        ("mine shop.csv --min-count 1 --max-itemsets 3", "--max-itemsets"),
        ("rules shop.csv --min-support 0.1 --min-confidence 50", "from 0 to 1"),
        ("rules shop.csv --min-support 0.1 --max-rules 1", "--max-rules"),
        ("rules shop.csv --min-support 0.1 -o shop.csv", "is an input"),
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


def test_the_top_closed_itemsets_are_closed_in_the_data(run, tmp_path):
    (tmp_path / "abc.csv").write_text("a,b,c\n" * 3 + "d\n")
    found = supports(run("mine abc.csv --top 4 --closed").stdout)
    assert found == {frozenset("abc"): 0.75, frozenset("d"): 0.25}


def test_rules_are_chosen_and_tested_from_the_command_line(run):
    options = "--right MILK --right jam --left tea --min-lift 1.1 --drop-redundant --p-values"
    rules = pd.read_csv(io.StringIO(run(f"rules shop.csv --min-count 1 {options}").stdout))
    assert rules[["antecedents", "consequents", "count"]].values.tolist() == [
        ['["jam", "tea"]', '["milk"]', 2000],
        ['["tea"]', '["milk"]', 4000],
    ]
    assert (rules.p_adjusted < 1e-9).all()


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/null and SIGTERM")
def test_dev_null_takes_output_and_sigterm_leaves_no_scratch_file(run, tmp_path):
    assert run("mine shop.csv --top 1 -o /dev/null").exit_code == 0
    assert Path("/dev/null").is_char_device()
    killed_while_writing = (
        "import signal; from ppfm.baskets import export; from ppfm.cli import main\n"
        "export._WRITERS['.csv'] = lambda *_: signal.raise_signal(signal.SIGTERM)\n"
        "main('mine shop.csv --top 1 -o out.csv'.split())"
    )
    ended = subprocess.run([sys.executable, "-c", killed_while_writing], capture_output=True)
    assert (ended.returncode, ended.stderr.split()[-1]) == (1, b"Aborted!")
    assert [path.name for path in tmp_path.iterdir()] == ["shop.csv"]
